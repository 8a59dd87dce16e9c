package dev.mylock.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletionService;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** The loop of race.rs, with a thread for each task. */
final class Race {
    /** What a name protects. */
    private record Resource(AtomicBoolean taken, AtomicInteger grants) {}

    private record Tally(long grants, List<Double> waitsMillis) {
        String json() {
            return "{\"grants\":" + grants + ",\"waits_ms\":" + waitsMillis + "}";
        }
    }

    private final Plan plan;
    private final List<Resource> resources;
    private final CyclicBarrier start;
    private long opens;

    Race(Plan plan) {
        this.plan = plan;
        resources = Stream.generate(() -> new Resource(new AtomicBoolean(), new AtomicInteger()))
                .limit(plan.names())
                .toList();
        start = new CyclicBarrier(plan.tasks(), () -> opens = System.nanoTime() + plan.warmUpNanos());
    }

    /** Returns the tasks' tallies as JSON, or throws as soon as one task fails. */
    String run(List<Client> clients) throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(plan.tasks());
        CompletionService<Tally> finished = new ExecutorCompletionService<>(threads);
        for (int index = 0; index < plan.tasks(); index++) {
            int task = index;
            var unused = finished.submit(() -> cycle(clients.get(task % clients.size()), task));
        }
        List<Tally> tallies = new ArrayList<>();
        while (tallies.size() < plan.tasks()) {
            tallies.add(finished.take().get());
        }
        threads.shutdown();
        return tallies.stream().map(Tally::json).toList().toString();
    }

    private Tally cycle(Client client, int task) throws Exception {
        client.lock("rehearsal/" + task).close();
        start.await();
        long closes = opens + plan.windowNanos();
        long grants = 0;
        List<Double> waitsMillis = new ArrayList<>();
        for (long cycles = 0, asked; (asked = System.nanoTime()) < closes; cycles++) {
            long granted;
            try (AutoCloseable held = client.lock(plan.nameOf(task, cycles))) {
                granted = System.nanoTime();
                occupy(resources.get(task % plan.names()));
            }
            if (granted >= opens) {
                waitsMillis.add((granted - Math.max(asked, opens)) / 1e6);
                grants += granted < closes ? 1 : 0;
            }
        }
        return new Tally(grants, waitsMillis);
    }

    // Yielding gives a second holder its chance to show.
    @SuppressWarnings("ThreadPriorityCheck")
    private void occupy(Resource resource) throws InterruptedException {
        if (resource.taken().getAndSet(true)) {
            throw new IllegalStateException("two holders at once");
        }
        if (resource.grants().getAndIncrement() < plan.longHolds()) {
            Thread.sleep(plan.longHoldMillis());
        } else {
            Thread.yield();
        }
        resource.taken().set(false);
    }
}
