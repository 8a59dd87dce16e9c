import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.apache.zookeeper.Version;

/**
 * The loop of race.rs for Curator, with a thread for each task.
 *
 * <p>Prints ZooKeeper's version, then runs one race for each line of input, and answers with a line
 * of JSON. One JVM serves all the races, so that its compiled code stays warm.
 */
public final class CuratorRace {
    private record Plan(
            int clients, int tasks, int names,
            long warmUpNanos, long windowNanos, int longHolds, long longHoldMillis) {
        static Plan parse(String line) {
            long[] n = Stream.of(line.split(" ")).mapToLong(Long::parseLong).toArray();
            return new Plan((int) n[0], (int) n[1], (int) n[2], n[3], n[4], (int) n[5], n[6]);
        }
    }

    private record Seat(AtomicBoolean taken, AtomicInteger grants) {
        void occupy(Plan plan) throws InterruptedException {
            if (taken.getAndSet(true)) {
                throw new IllegalStateException("two holders at once");
            }
            if (grants.getAndIncrement() < plan.longHolds()) {
                Thread.sleep(plan.longHoldMillis());
            } else {
                Thread.yield();
            }
            taken.set(false);
        }
    }

    public static void main(String[] arguments) {
        System.out.println(Version.getVersion());
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in))) {
            for (String line; (line = input.readLine()) != null; ) {
                System.out.println(race(arguments[0], Plan.parse(line)));
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            // The race's threads would keep the JVM alive.
            System.exit(1);
        }
    }

    private static List<String> race(String address, Plan plan) throws Exception {
        List<CuratorFramework> clients = new ArrayList<>();
        for (int i = 0; i < plan.clients(); i++) {
            CuratorFramework client =
                    CuratorFrameworkFactory.newClient(address, new ExponentialBackoffRetry(100, 3));
            client.start();
            client.blockUntilConnected();
            clients.add(client);
        }
        List<Seat> seats = Stream.generate(() -> new Seat(new AtomicBoolean(), new AtomicInteger()))
                .limit(plan.names())
                .toList();
        ExecutorService threads = Executors.newFixedThreadPool(plan.tasks());
        ((ThreadPoolExecutor) threads).prestartAllCoreThreads();

        long opens = System.nanoTime() + plan.warmUpNanos();
        List<Callable<String>> tasks = new ArrayList<>();
        for (int task = 0; task < plan.tasks(); task++) {
            int name = task % plan.names();
            InterProcessMutex mutex =
                    new InterProcessMutex(clients.get(task % plan.clients()), "/bench/" + name);
            tasks.add(() -> cycle(mutex, seats.get(name), plan, opens));
        }
        List<String> tallies = new ArrayList<>();
        for (Future<String> tally : threads.invokeAll(tasks)) {
            tallies.add(tally.get());
        }
        threads.shutdown();
        // Each close idles for a tenth of a second.
        List<Thread> closers = clients.stream().map(client -> new Thread(client::close)).toList();
        closers.forEach(Thread::start);
        for (Thread closer : closers) {
            closer.join();
        }
        return tallies;
    }

    private static String cycle(InterProcessMutex mutex, Seat seat, Plan plan, long opens)
            throws Exception {
        long closes = opens + plan.windowNanos();
        long grants = 0;
        List<Double> waitsMillis = new ArrayList<>();
        for (long asked; (asked = System.nanoTime()) < closes; ) {
            mutex.acquire();
            long granted = System.nanoTime();
            try {
                seat.occupy(plan);
            } finally {
                mutex.release();
            }
            if (granted >= opens) {
                waitsMillis.add((granted - Math.max(asked, opens)) / 1e6);
                grants += granted < closes ? 1 : 0;
            }
        }
        return "{\"grants\":" + grants + ",\"waits_ms\":" + waitsMillis + "}";
    }
}
