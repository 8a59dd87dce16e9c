package dev.mylock.bench;

import java.util.stream.Stream;

/** One race, as in workload.rs. {@code firstOrder} is 0 unless every lock takes a new name. */
record Plan(
        int clients,
        int tasks,
        int names,
        long firstOrder,
        long warmUpNanos,
        long windowNanos,
        int longHolds,
        long longHoldMillis) {
    static Plan parse(String numbers) {
        long[] n = Stream.of(numbers.split(" ")).mapToLong(Long::parseLong).toArray();
        return new Plan((int) n[0], (int) n[1], (int) n[2], n[3], n[4], n[5], (int) n[6], n[7]);
    }

    String nameOf(int task, long cycles) {
        return firstOrder == 0 ? "bench/" + task % names : "order/" + (firstOrder + cycles * tasks + task);
    }
}
