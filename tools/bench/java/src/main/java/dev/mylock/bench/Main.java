package dev.mylock.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Runs a race for each line of input, as harness.rs describes. */
public final class Main {
    private record ClientKey(String contestant, String address, int threads, int index) {}

    /** Clients last from race to race, since some take seconds to open. */
    private final Map<ClientKey, Client> clients = new HashMap<>();

    private final Pools pools = new Pools();

    private Main() {}

    public static void main(String[] arguments) {
        Main main = new Main();
        System.out.println(Versions.describe());
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
            for (String line; (line = input.readLine()) != null; ) {
                String[] words = line.split(" ", 3);
                Plan plan = Plan.parse(words[2]);
                System.out.println(new Race(plan).run(main.clients(words[0], words[1], plan)));
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        // The clients' threads would keep the JVM alive.
        System.exit(0);
    }

    private List<Client> clients(String contestant, String address, Plan plan) throws Exception {
        boolean pooled = contestant.equals("jdbc-registry") || contestant.equals("shedlock");
        int threads = pooled ? plan.tasks() / plan.clients() : 0;
        List<Client> chosen = new ArrayList<>();
        for (int index = 0; index < plan.clients(); index++) {
            ClientKey key = new ClientKey(contestant, address, threads, index);
            if (!clients.containsKey(key)) {
                clients.put(key, open(key));
            }
            chosen.add(clients.get(key));
        }
        return chosen;
    }

    private Client open(ClientKey key) throws Exception {
        String address = key.address();
        return switch (key.contestant()) {
            case "java" -> Contestants.mylockGuard(address);
            case "java-lock" -> Contestants.mylockLock(address);
            case "jdbc-registry" -> Contestants.jdbcRegistry(pools.get(address, key.threads(), key.index()));
            case "shedlock" -> Contestants.shedLock(pools.get(address, key.threads(), key.index()));
            case "redisson" -> Contestants.redisson(address);
            case "zookeeper" -> Contestants.curator(address);
            default -> throw new IllegalArgumentException("no contestant is called " + key.contestant());
        };
    }
}
