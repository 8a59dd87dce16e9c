package dev.mylock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where connections come from. Of several hosts, it finds the one that takes writes. */
final class Hosts {
    static final int LOGIN_TIMEOUT = 10_000;
    /** How long a hung host can hold up one that has answered. */
    private static final long STRAGGLERS = 500;

    private static final Pattern SPREADING =
            Pattern.compile("(?i)jdbc:(mysql|mysql\\+srv|mariadb):(load-?balance[a-z-]*|replication|failover):");
    private static final Pattern HOST_LIST =
            Pattern.compile("(?is)(jdbc:(?:mysql|mariadb):)(?:sequential:)?//((?:\\([^)]*+\\)|[^/?(@]++)++)([/?].*)?");
    private static final String COMMA_OUTSIDE_BRACKETS = ",(?![^(\\[]*[)\\]])";

    private final List<Connector> connectors;
    /** Whether a connection may be a pool's. Then the client takes only one, and leaves its session as it is. */
    final boolean pooled;

    volatile String database;
    volatile Connector current;

    Hosts(List<Connector> connectors, boolean pooled, String database) {
        this.connectors = connectors;
        this.pooled = pooled;
        this.database = database;
    }

    /** A driver would stay with the first host that answers, even a replica, so each host gets a URL of its own. */
    static List<Connector> connectors(String url, Properties properties) {
        Arguments.require(
                Arguments.present(url, "the URL").regionMatches(true, 0, "jdbc:", 0, 5),
                "the URL must be one for JDBC, as in jdbc:mysql://host:3306/database?user=app&password=secret");
        Arguments.require(
                !SPREADING.matcher(url).lookingAt(),
                "this kind of URL spreads calls over servers; for locks, list the hosts in a plain one, as in"
                        + " jdbc:mysql://db1,db2/database");
        Driver driver;
        try {
            // Unlike getConnection, this keeps the URL and its password out of the message.
            driver = DriverManager.getDriver(url);
        } catch (SQLException e) {
            throw new IllegalArgumentException(
                    "no JDBC driver takes the URL; jdbc:mysql: needs com.mysql:mysql-connector-j on the class path,"
                            + " and jdbc:mariadb: needs org.mariadb.jdbc:mariadb-java-client",
                    e);
        }
        properties.putIfAbsent("connectTimeout", String.valueOf(LOGIN_TIMEOUT));
        properties.putIfAbsent("socketTimeout", String.valueOf(LOGIN_TIMEOUT));
        Matcher parts = HOST_LIST.matcher(url);
        String[] hosts = parts.matches() ? parts.group(2).split(COMMA_OUTSIDE_BRACKETS, -1) : new String[1];
        List<Connector> connectors = new ArrayList<>();
        for (String host : hosts) {
            String own = hosts.length == 1 ? url : parts.group(1) + "//" + host + Objects.toString(parts.group(3), "");
            connectors.add(() -> driver.connect(own, (Properties) properties.clone()));
        }
        return connectors;
    }

    /**
     * Greets every host at once, and returns the first in order that answers well. On Galera, that is the node which
     * other clients use; if it is gone, {@code choose} makes another take its place.
     */
    Link connect(Call greeting, Call choose, int timeout) throws Exception {
        BlockingQueue<Attempt> ended = new LinkedBlockingQueue<>();
        List<Attempt> attempts = new ArrayList<>();
        for (Connector host : connectors) {
            Attempt attempt = new Attempt();
            attempts.add(attempt);
            Background.POOL.execute(() -> {
                attempt.run(host, greeting, timeout);
                ended.add(attempt);
            });
        }
        try {
            long deadline = Moment.millis() + timeout;
            for (int i = 0; i < attempts.size(); i++) {
                Attempt attempt = ended.poll(deadline - Moment.millis(), MILLISECONDS);
                if (attempt != null && attempt.rank() == 0) {
                    deadline = Math.min(deadline, Moment.millis() + STRAGGLERS);
                }
            }
            Attempt best = best(attempts);
            if (best.rank() == 1 && choose != null && attempts.size() > 1) {
                best.link.run(choose, timeout);
            }
            attempts.remove(best);
            current = best.link.host;
            database = best.link.database;
            return best.link;
        } finally {
            attempts.forEach(Attempt::discard);
        }
    }

    private static Attempt best(List<Attempt> attempts) throws Exception {
        Attempt best = attempts.get(0);
        for (Attempt attempt : attempts) {
            best = attempt.rank() < best.rank() ? attempt : best;
        }
        if (best.link == null) {
            Exception failure = best.failure;
            attempts.stream()
                    .map(it -> it.failure)
                    .filter(it -> !it.equals(failure))
                    .forEach(failure::addSuppressed);
            throw failure;
        }
        String installation = best.link.greeting.text("installation");
        for (Attempt other : attempts) {
            if (other.link != null && !Objects.equals(installation, other.link.greeting.text("installation"))) {
                throw new MylockException(
                        "the URL's hosts have different installations of mylock; list only servers that replicate"
                                + " each other",
                        null);
            }
        }
        return best;
    }

    /** A login, which may end long after it has been given up. */
    private final class Attempt {
        volatile Link link;
        volatile Exception failure = new SQLException("no connection was made in time");
        private boolean discarded;

        void run(Connector host, Call greeting, int timeout) {
            Link opened = null;
            try {
                opened = Link.open(host, pooled, database, timeout);
                opened.greeting = opened.first(greeting, timeout);
                synchronized (this) {
                    link = opened;
                    if (discarded) {
                        discard();
                    }
                }
            } catch (SQLException | RuntimeException e) {
                failure = e;
                if (opened != null) {
                    opened.destroy();
                }
            }
        }

        /** Lower is better. While any host might come back, a failure is an outage. */
        long rank() {
            return link != null ? link.greeting.number("elsewhere") : Failures.isOutage(failure) ? 2 : 3;
        }

        synchronized void discard() {
            discarded = true;
            if (link != null) {
                Background.POOL.execute(link::close);
            }
        }
    }
}
