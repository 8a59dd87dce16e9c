package dev.mylock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Where connections come from. Of several hosts, it finds the one that takes writes. */
final class Hosts {
    /** For the first, which in a new JVM must load the driver. */
    static final int LOGIN_TIMEOUT = 30_000;
    /** How long a hung host can hold up one that has answered. */
    private static final long STRAGGLERS = 500;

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

    /**
     * Greets every host at once, and returns the first in order that answers well. On Galera, that is the node which
     * other clients use; if it is gone, another takes its place.
     */
    Link connect(Call greeting, int timeout) throws Exception {
        for (int tries = 0; tries < 3; tries++) {
            Link link = survey(greeting, timeout);
            if (link != null) {
                return link;
            }
        }
        throw new SQLException("other clients keep choosing a Galera node that this one cannot reach");
    }

    /** Returns null if another client has just chosen another node. */
    private Link survey(Call greeting, int timeout) throws Exception {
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
            if (attempts.size() > 1
                    && best.link.greeting.text("choose") != null
                    && !choose(best.link, attempts, greeting, timeout)) {
                return null;
            }
            attempts.remove(best);
            current = best.link.host;
            database = best.link.database;
            return best.link;
        } finally {
            attempts.forEach(Attempt::discard);
        }
    }

    /** Writes that conflict between Galera nodes can stall a cluster, so all clients must follow to the new one. */
    private static boolean choose(Link link, List<Attempt> attempts, Call greeting, int timeout) throws Exception {
        for (Attempt attempt : attempts) {
            // A node that is merely full still works.
            if (Failures.isTooManyConnections(attempt.failure)) {
                throw attempt.failure;
            }
        }
        try {
            link.run(link.greeting.text("choose"), timeout);
        } catch (SQLException e) {
            if (!Failures.isConflict(e)) {
                throw e;
            }
        }
        return link.first(greeting, timeout).number("elsewhere") == 0;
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
