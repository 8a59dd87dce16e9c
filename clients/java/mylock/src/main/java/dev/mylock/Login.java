package dev.mylock;

import java.sql.SQLException;
import java.util.concurrent.FutureTask;

/** One try to connect to a host and greet it, on a thread of its own. It may end long after it has been given up. */
final class Login {
    final Connector host;
    volatile Link link;
    volatile Exception failure = new SQLException("no connection was made in time");
    volatile boolean hasEnded;
    private final FutureTask<Void> task;
    private boolean isDiscarded;

    Login(Connector host, boolean pooled, String database, Call greeting, int timeout, Runnable onEnd) {
        this.host = host;
        task = new FutureTask<>(() -> run(pooled, database, greeting, timeout, onEnd), null);
        Background.POOL.execute(task);
    }

    private void run(boolean pooled, String database, Call greeting, int timeout, Runnable onEnd) {
        Link opened = null;
        try {
            opened = Link.open(host, pooled);
            opened.prepare(database, timeout);
            opened.greeting = opened.first(greeting, timeout);
            synchronized (this) {
                link = opened;
                if (isDiscarded) {
                    Background.POOL.execute(link::close);
                }
            }
        } catch (Throwable e) {
            failure = e instanceof Exception ? (Exception) e : new SQLException(e);
            if (opened != null) {
                opened.discard(e);
            }
        }
        hasEnded = true;
        onEnd.run();
    }

    /** Lower is better. While any host might come back, a failure is an outage. */
    long rank() {
        return link != null ? link.greeting.number("elsewhere") : Failures.isOutage(failure) ? 2 : 3;
    }

    synchronized void discard() {
        isDiscarded = true;
        if (link != null) {
            Background.POOL.execute(link::close);
        } else {
            // That ends a wait for an exhausted pool.
            task.cancel(true);
        }
    }
}
