package dev.mylock.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mylock.Guard;
import dev.mylock.LockBusyException;
import dev.mylock.LockLostException;
import dev.mylock.LockUnavailableException;
import dev.mylock.Mylock;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** Serves the requests of {@code conformance/README.md}. Its argument, mysql or mariadb, chooses the driver. */
public final class Adapter {
    private final Executor threads = Executors.newCachedThreadPool();
    private final Map<String, Holder> holders = new ConcurrentHashMap<>();
    private final Map<String, Connection> transactions = new ConcurrentHashMap<>();
    private final String driver;
    private String url;
    private String label;
    private Mylock client;

    private Adapter(String driver) {
        this.driver = driver;
    }

    public static void main(String[] arguments) throws IOException {
        Adapter adapter = new Adapter(arguments[0]);
        System.out.println(
                "mylock read write semaphore multi election reentrant tokenless min-hold trust reasons watch fence");
        new BufferedReader(new InputStreamReader(System.in, UTF_8))
                .lines()
                .forEach(line -> adapter.serve(line.split(" ", -1)));
        System.exit(0);
    }

    private void serve(String[] words) {
        String id = words[0];
        Holder holder = words.length > 2 ? holders.get(words[2]) : null;
        switch (words[1]) {
            case "connect" -> answer(id, () -> connect(URI.create(words[2]), Long.parseLong(words[3]), words[4]));
            case "lock" -> {
                holders.put(id, new Holder(client, label, words));
                threads.execute(holders.get(id)::run);
            }
            case "check" -> answer(id, () -> check(holder.guard));
            case "watch" -> holder.guard.onLost(() -> answer(id, () -> check(holder.guard)));
            case "release" -> holders.remove(words[2]).release(id);
            case "cancel" ->
                answer(id, () -> {
                    if (holders.remove(words[2]) != null) {
                        holder.cancel();
                    }
                    return "ok";
                });
            case "fence" -> threads.execute(() -> answer(id, () -> fence(id, holder.guard)));
            case "commit" -> threads.execute(() -> answer(id, () -> commit(words[2])));
            case "close" ->
                threads.execute(() -> answer(id, () -> {
                    client.close();
                    return "ok";
                }));
            default -> System.out.println(id + " error other unknown verb");
        }
    }

    private String connect(URI address, long ttl, String holder) {
        String[] loginAndHosts = address.getAuthority().split("[:@]", 3);
        url = "jdbc:%s://%s%s?user=%s&password=%s&useSSL=false&allowPublicKeyRetrieval=true"
                .formatted(driver, loginAndHosts[2], address.getPath(), loginAndHosts[0], loginAndHosts[1]);
        label = holder;
        client = Mylock.builder().ttl(Duration.ofMillis(ttl)).holder(holder).connect(url);
        return "ok";
    }

    private static String check(Guard guard) {
        Duration left = guard.trustLeft();
        guard.check();
        return "ok " + left.toMillis();
    }

    private String fence(String id, Guard guard) throws SQLException {
        Connection connection = DriverManager.getConnection(url);
        transactions.put(id, connection);
        connection.setAutoCommit(false);
        guard.fence(connection);
        return "ok";
    }

    private String commit(String fence) throws SQLException {
        try (Connection connection = transactions.remove(fence)) {
            connection.commit();
        }
        return "ok";
    }

    /** A null id asks for no answer. */
    static void answer(String id, Callable<String> work) {
        String text;
        try {
            text = work.call();
        } catch (LockBusyException e) {
            text = "busy";
        } catch (LockLostException e) {
            text = "error lost " + e.reason().name().toLowerCase(Locale.ROOT);
        } catch (LockUnavailableException e) {
            text = "error unavailable " + e.getMessage();
        } catch (IllegalArgumentException e) {
            text = "error invalid " + e.getMessage();
        } catch (IllegalStateException e) {
            text = "error closed " + e.getMessage();
        } catch (InterruptedException cancelled) {
            return;
        } catch (Exception e) {
            text = "error other " + e;
        }
        if (id != null) {
            System.out.println(id + " " + text.replace('\n', ' '));
        }
    }
}
