package dev.mylock;

import java.util.concurrent.ThreadLocalRandom;

/** A run of failed calls, which decides when the next is made and how long it may take. */
final class Retries {
    /** An upgrade can hide the schema for a moment. */
    private static final long REFUSAL_GRACE = 500;

    /** Null while calls get through. */
    Throwable lastFailure;

    private long nextAt;
    private int count;
    private long refusedSince = Moment.NEVER;

    /** Returns whether waiters must fail, since no retry will cure it. */
    boolean failed(Throwable cause) {
        long now = Moment.millis();
        lastFailure = cause;
        nextAt = now + (count++ == 0 ? 0 : ThreadLocalRandom.current().nextInt(20, 150));
        refusedSince = Failures.isOutage(cause) ? Moment.NEVER : Math.min(refusedSince, now);
        return now - REFUSAL_GRACE > refusedSince;
    }

    /** A client with nothing at stake leaves a failing server in peace. */
    long nextAt(boolean isUrgent) {
        return isUrgent || count < 3 ? nextAt : nextAt + 1000;
    }

    /** Long enough for a slow call to get through in the end, but never for it to use up the holders' trust. */
    int timeout(long ttl, long trustLeft) {
        long least = Math.max(500, ttl / 4);
        long most = Math.min(Engine.PATIENCE, trustLeft / 2);
        return (int) Math.max(least, Math.min(least << Math.min(count, 4), most));
    }
}
