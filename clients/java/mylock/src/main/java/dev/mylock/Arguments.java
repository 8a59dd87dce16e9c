package dev.mylock;

import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** Refuses bad arguments before any round trip. */
final class Arguments {
    static final int MOST_NAMES = 1000;
    private static final Duration LONGEST_HOLD = Duration.ofDays(3650);

    private Arguments() {}

    static void require(boolean condition, String message) {
        if (!condition) {
            throw new IllegalArgumentException(message);
        }
    }

    static <T> T present(T value, String what) {
        require(value != null, what + " is null");
        return value;
    }

    static String name(String name) {
        return text(name, "a lock's name", 1, 512);
    }

    /** Half a surrogate pair would be sent as "?", and so make two names one (G9). */
    static String text(String text, String what, int fewestBytes, int mostBytes) {
        int bytes = present(text, what).getBytes(StandardCharsets.UTF_8).length;
        require(
                bytes >= fewestBytes && bytes <= mostBytes,
                what + " must have " + fewestBytes + " to " + mostBytes + " bytes of UTF-8, not " + bytes);
        require(StandardCharsets.UTF_8.newEncoder().canEncode(text), what + " has half of a surrogate pair");
        return text;
    }

    /** Returns milliseconds, rounded up. */
    static long minHold(Duration hold) {
        require(
                !present(hold, "the minimum hold").isNegative() && hold.compareTo(LONGEST_HOLD) <= 0,
                "a minimum hold must be from zero to ten years, not " + hold);
        return hold.plusNanos(999_999).toMillis();
    }

    /** Returns nanoseconds. */
    static long maxHold(Duration hold) {
        require(!present(hold, "the maximum hold").isNegative() && !hold.isZero(), "a maximum hold must be positive");
        return nanos(hold);
    }

    /** Returns nanoseconds. */
    static long waitTime(Duration wait) {
        require(!present(wait, "the wait").isNegative(), "a wait must not be negative");
        return nanos(wait);
    }

    /** A century stands for any longer time, which could overflow. */
    private static long nanos(Duration time) {
        Duration century = LONGEST_HOLD.multipliedBy(10);
        return (time.compareTo(century) < 0 ? time : century).toNanos();
    }
}
