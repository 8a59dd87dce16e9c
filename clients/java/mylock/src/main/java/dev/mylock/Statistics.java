package dev.mylock;

import java.time.Duration;
import java.util.concurrent.atomic.LongAdder;

/** Live counts of one client's locks, for metrics. None is kept by name, so they take no more memory over time. */
public final class Statistics {
    final LongAdder waiting = new LongAdder();
    final LongAdder granted = new LongAdder();
    final LongAdder released = new LongAdder();
    final LongAdder busy = new LongAdder();
    final LongAdder failed = new LongAdder();
    final LongAdder lost = new LongAdder();
    final LongAdder waitedMicros = new LongAdder();
    final LongAdder heldMicros = new LongAdder();

    Statistics() {}

    /** Returns how many callers are waiting now. */
    public long waiting() {
        return waiting.sum();
    }

    /** Returns how many guards are open now. */
    public long held() {
        long closed = released.sum();
        return granted.sum() - closed;
    }

    /** Returns how many requests have been granted. */
    public long granted() {
        return granted.sum();
    }

    /** Returns how many guards have been closed. */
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

    /** Returns how long the {@linkplain #released closed} guards were open, in all. */
    public Duration timeHeld() {
        return Duration.ofNanos(1000).multipliedBy(heldMicros.sum());
    }
}
