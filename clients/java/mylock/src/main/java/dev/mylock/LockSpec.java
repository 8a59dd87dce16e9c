package dev.mylock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Says which lock to take, and takes it. It is immutable and holds nothing, so threads can share one.
 *
 * <pre>{@code
 * try (Guard guard = locks.mutex("invoice/42").acquire(Duration.ofSeconds(5))) {
 *     sendInvoice(guard.token());
 * }
 * }</pre>
 *
 * <p>Waiters are granted in order, across all processes and languages. There is no re-entry: a thread that asks for a
 * lock which it holds waits behind itself, unless it uses {@link Mylock#reentrantLock}. A request that ends without a
 * guard, by an interrupt too, leaves nothing behind.
 *
 * <p>Every way to acquire throws {@link IllegalStateException} if the client is closed, {@link LockLostException} if
 * someone breaks the waiting claim, and a plain {@link MylockException} if the schema or a privilege has gone.
 */
public final class LockSpec {
    static final long FOR_EVER = Long.MAX_VALUE;
    private static final int SHARED = -1;

    private final Mylock client;
    final List<String> names;
    final int limit;
    /** In milliseconds; 0 for none. */
    final long minHold;
    /** In nanoseconds; 0 for none. */
    final long maxHold;

    final boolean records;
    /** Only for the plain mutex of a {@link ThreadLock}. */
    final boolean handsOff;

    private final String value;

    LockSpec(Mylock client, List<String> names, String value) {
        this(client, names, value, 1, 0, 0, false, false);
    }

    private LockSpec(
            Mylock client,
            List<String> names,
            String value,
            int limit,
            long minHold,
            long maxHold,
            boolean records,
            boolean handsOff) {
        this.client = client;
        this.names = names;
        this.value = value;
        this.limit = limit;
        this.minHold = minHold;
        this.maxHold = maxHold;
        this.records = records;
        this.handsOff = handsOff;
    }

    static LockSpec handingOff(Mylock client, String name) {
        return new LockSpec(client, Collections.singletonList(Arguments.name(name)), null, 1, 0, 0, false, true);
    }

    /** Returns the same lock as a reader, which shares each name with other readers. */
    public LockSpec shared() {
        return new LockSpec(client, names, value, SHARED, minHold, maxHold, records, false);
    }

    /** Returns the same lock as one of at most {@code holders}, who share each name. */
    public LockSpec limit(int holders) {
        Arguments.require(holders >= 1, "a limit must be at least 1, not " + holders);
        return new LockSpec(client, names, value, holders, minHold, maxHold, records, false);
    }

    /**
     * Returns the same lock, but taken for at least this long from its grant, even if its holder releases it or dies.
     * With {@link #tryAcquire()}, that runs a job once in each period.
     *
     * @param hold from zero to ten years
     */
    public LockSpec minHold(Duration hold) {
        return new LockSpec(client, names, value, limit, Arguments.minHold(hold), maxHold, records, false);
    }

    /**
     * Returns the same lock, but lost and released this long after its grant, even if its holder is still at work. That
     * bounds a holder that hangs. One that dies needs no bound, since its lock ends with the TTL.
     */
    public LockSpec maxHold(Duration hold) {
        return new LockSpec(client, names, value, limit, minHold, Arguments.maxHold(hold), records, false);
    }

    /**
     * Returns the same lock, but with a record of each run in the history: who held it and when, how long it waited, and
     * how it ended. A close cannot see an exception, so a run reads {@code failed} unless its work ends with {@link
     * Guard#setEnding setEnding(Ending.OK)}.
     */
    public LockSpec recorded() {
        return new LockSpec(client, names, value, limit, minHold, maxHold, true, false);
    }

    /** Waits until the lock is granted, through outages too. */
    public Guard acquire() throws InterruptedException {
        return take(FOR_EVER, true);
    }

    /**
     * Waits up to {@code wait} for the lock. The server then has five more seconds to say whether it is busy.
     *
     * @throws LockBusyException if someone else still has a claim ahead
     * @throws LockUnavailableException if the database does not answer, or cannot grant
     */
    public Guard acquire(Duration wait) throws InterruptedException {
        return take(Arguments.waitTime(wait), true);
    }

    /**
     * Takes the lock if that needs no wait, and is empty if it is busy. An interrupt does not end it.
     *
     * @throws LockUnavailableException if the database does not answer within five seconds, or cannot grant
     */
    public Optional<Guard> tryAcquire() {
        try {
            return Optional.of(takeUninterruptibly(0));
        } catch (LockBusyException busy) {
            return Optional.empty();
        }
    }

    /** As {@link #acquire(Duration)}, but is empty if the lock is busy. */
    public Optional<Guard> tryAcquire(Duration wait) throws InterruptedException {
        try {
            return Optional.of(acquire(wait));
        } catch (LockBusyException busy) {
            return Optional.empty();
        }
    }

    Guard takeUninterruptibly(long nanos) {
        try {
            return take(nanos, false);
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private Guard take(long nanos, boolean interruptible) throws InterruptedException {
        if (interruptible && Thread.interrupted()) {
            throw new InterruptedException();
        }
        Engine engine = client.engine;
        long start = System.nanoTime();
        Request request = engine.submit(this, nanos == 0);
        engine.statistics.waiting.increment();
        Guard guard = null;
        try {
            if (!await(request, nanos, interruptible)) {
                engine.endWait(request);
                if (!await(request, MILLISECONDS.toNanos(Engine.PATIENCE), interruptible)) {
                    throw engine.unanswered();
                }
            }
            Supplier<RuntimeException> refusal = request.outcome.join();
            if (refusal != null) {
                throw refusal.get();
            }
            guard = new Guard(client, request);
            engine.statistics.countGrant(start, request.over);
            return guard;
        } catch (InterruptedException | RuntimeException e) {
            (e instanceof LockBusyException ? engine.statistics.busy : engine.statistics.failed).increment();
            throw e;
        } finally {
            engine.statistics.waiting.decrement();
            if (guard == null) {
                engine.cancel(request);
            }
        }
    }

    private static boolean await(Request request, long nanos, boolean interruptible) throws InterruptedException {
        return interruptible
                ? Background.await(request.outcome, nanos)
                : Background.awaitUninterruptibly(request.outcome, nanos / 1_000_000);
    }

    String joinKeys(boolean isTry) {
        return (limit == 1 ? "" : ",\"limit\":" + limit)
                + (isTry ? ",\"try\":true" : "")
                + (value == null ? "" : ",\"value\":\"" + Sql.hex(value) + "\"")
                + (records ? ",\"record\":true" : "");
    }

    /** Control characters are replaced, so that a user's text cannot forge a line of a log. */
    static String quoted(String text) {
        return "\"" + text.replaceAll("\\p{Cc}", "?") + "\"";
    }

    /** Names the lock for a message. */
    @Override
    public String toString() {
        String more = names.size() == 1 ? "" : " (with " + (names.size() - 1) + " more)";
        return "lock " + quoted(names.get(0)) + more;
    }
}
