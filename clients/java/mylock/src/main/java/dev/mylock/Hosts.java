package dev.mylock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Semaphore;

/** Where connections come from. Of several hosts, it finds the one that takes writes. */
final class Hosts {
    /** For the first, which in a new JVM must load the driver. */
    static final int LOGIN_TIMEOUT = 30_000;
    /** How long a hung host can hold up one that has answered. */
    private static final long STRAGGLERS = 500;

    private static final int KEPT_LOGINS = 2;

    private final List<Connector> connectors;
    /** Whether a connection may be a pool's. Then the client takes only one, and leaves its session as it is. */
    final boolean pooled;

    /** The newest first. Only the thread that connects uses them. */
    private final List<Login> logins = new ArrayList<>();

    private final Semaphore ended = new Semaphore(0);

    /** How many connections waiters may block on. */
    int waitConnections;

    volatile String database;
    volatile Connector current;

    Hosts(List<Connector> connectors, boolean pooled, String database) {
        this.connectors = connectors;
        this.pooled = pooled;
        this.database = database;
        waitConnections = pooled ? 0 : 3;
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

    /** Gives up the logins that are under way. */
    void giveUp() {
        logins.forEach(Login::discard);
        logins.clear();
    }

    /** Returns null if another client has just chosen another node. */
    private Link survey(Call greeting, int timeout) throws Exception {
        ended.drainPermits();
        List<Login> fresh = new ArrayList<>();
        for (Connector host : connectors) {
            fresh.add(new Login(host, pooled, database, greeting, timeout, ended::release));
        }
        logins.addAll(0, fresh);
        long deadline = Moment.millis() + timeout;
        while (fresh.stream().anyMatch(this::isAwaited)) {
            if (logins.stream().anyMatch(it -> it.rank() == 0)) {
                deadline = Math.min(deadline, Moment.millis() + STRAGGLERS);
            }
            if (!ended.tryAcquire(deadline - Moment.millis(), MILLISECONDS)) {
                break;
            }
        }
        Login best = Collections.min(
                logins, Comparator.comparingLong(Login::rank).thenComparing(it -> connectors.indexOf(it.host)));
        if (best.link == null) {
            throw failure(best, fresh);
        }
        try {
            requireOneInstallation(best.link);
            if (fresh.size() > 1
                    && best.link.greeting.text("choose") != null
                    && !choose(best.link, fresh, greeting, timeout)) {
                return null;
            }
            logins.remove(best);
            current = best.host;
            database = best.link.database;
            return best.link;
        } finally {
            giveUp();
        }
    }

    private boolean isAwaited(Login login) {
        return !login.hasEnded && logins.stream().noneMatch(it -> it.host.equals(login.host) && it.link != null);
    }

    /** A login may be slower than a call may be, so the latest few go on, for the next survey to take. */
    private Exception failure(Login best, List<Login> fresh) {
        Exception failure = best.failure;
        fresh.stream().map(it -> it.failure).filter(it -> !it.equals(failure)).forEach(failure::addSuppressed);
        logins.removeIf(it -> it.hasEnded && it.link == null);
        while (logins.size() > KEPT_LOGINS * connectors.size()) {
            logins.remove(logins.size() - 1).discard();
        }
        return failure;
    }

    /** Writes that conflict between Galera nodes can stall a cluster, so all clients must follow to the new one. */
    private static boolean choose(Link link, List<Login> others, Call greeting, int timeout) throws Exception {
        for (Login other : others) {
            // A node that is merely full still works.
            if (Failures.isTooManyConnections(other.failure)) {
                throw other.failure;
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

    private void requireOneInstallation(Link best) {
        String installation = best.greeting.text("installation");
        if (logins.stream()
                .anyMatch(it ->
                        it.link != null && !Objects.equals(installation, it.link.greeting.text("installation")))) {
            throw new MylockException(
                    "the URL's hosts have different installations of mylock; list only servers that replicate each other",
                    null);
        }
    }
}
