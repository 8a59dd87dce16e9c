package dev.mylock;

/** A reading of both clocks, in milliseconds. The monotonic one may skip a suspend, and the wall clock may step back. */
final class Moment {
    static final long NEVER = Long.MAX_VALUE;
    private static final long ORIGIN = System.nanoTime();

    private final long monotonic;
    private final long wall;

    private Moment(long monotonic, long wall) {
        this.monotonic = monotonic;
        this.wall = wall;
    }

    static Moment now() {
        return new Moment(millis(), System.currentTimeMillis());
    }

    /** Returns the monotonic clock alone, for what need only be punctual. */
    static long millis() {
        return (System.nanoTime() - ORIGIN) / 1_000_000;
    }

    Moment plus(long millis) {
        return new Moment(monotonic + millis, wall + millis);
    }

    /** Returns the time until this moment, by whichever clock makes it shorter (G2). */
    long millisLeft() {
        return Math.min(monotonic - millis(), wall - System.currentTimeMillis());
    }
}
