package dev.mylock;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;

/** Live counts of one client's locks, for metrics. None is kept by name, so they take no more memory over time. */
public final class Statistics {
    final LongAdder waiting = new LongAdder();
    private final LongAdder granted = new LongAdder();
    private final LongAdder released = new LongAdder();
    final LongAdder busy = new LongAdder();
    final LongAdder failed = new LongAdder();
    final LongAdder lost = new LongAdder();
    private final LongAdder waitedMicros = new LongAdder();
    private final LongAdder heldMicros = new LongAdder();

    Statistics() {}

    void countGrant(long askedAt, CompletableFuture<?> over) {
        long grantedAt = System.nanoTime();
        waitedMicros.add((grantedAt - askedAt) / 1000);
        granted.increment();
        CompletableFuture<?> unused = over.thenRun(() -> {
            heldMicros.add((System.nanoTime() - grantedAt) / 1000);
            released.increment();
        });
    }

    /** Returns how many callers are waiting now. */
    public long waiting() {
        return waiting.sum();
    }

    /** Returns how many locks are held now. */
    public long held() {
        long ended = released.sum();
        return granted.sum() - ended;
    }

    /** Returns how many requests have been granted. */
    public long granted() {
        return granted.sum();
    }

    /** Returns how many locks have ended, by a release or a loss. */
    public long released() {
        return released.sum();
    }

    /** Returns how many requests have found their lock busy. */
    public long busy() {
        return busy.sum();
    }

    /** Returns how many requests have failed or been interrupted. */
    public long failed() {
        return failed.sum();
    }

    /** Returns how many locks have been lost. */
    public long lost() {
        return lost.sum();
    }

    /** Returns how long the {@linkplain #granted granted} requests waited, in all. */
    public Duration timeWaited() {
        return Duration.ofNanos(1000).multipliedBy(waitedMicros.sum());
    }

    /** Returns how long the {@linkplain #released ended} locks were held, in all. */
    public Duration timeHeld() {
        return Duration.ofNanos(1000).multipliedBy(heldMicros.sum());
    }
}
