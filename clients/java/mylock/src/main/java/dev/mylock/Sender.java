package dev.mylock;

import java.sql.SQLException;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** The thread that makes a client's calls, one at a time, and the few connections on which waiters block. */
final class Sender {
    private static final long UNUSED_FOR = 10_000;
    private static final long BETWEEN_LOOKS_NANOS = 10_000;
    private static final long LONGEST_GATHER_NANOS = 2_000_000;

    final Engine engine;
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    private final int neededRevision = SchemaFiles.revision();
    private final Hosts hosts;
    private final Semaphore waitSlots;
    private final Deque<Link> waitLinks = new ConcurrentLinkedDeque<>();
    private Link link;

    Sender(Hosts hosts, String holder, long ttl) {
        this.hosts = hosts;
        this.waitSlots = new Semaphore(hosts.waitConnections);
        this.engine = new Engine(holder, ttl, this::block);
    }

    /** Connects, and refuses an installation whose leases are shorter than {@code neededTtl}. */
    void start(long neededTtl) throws Exception {
        connect(Hosts.LOGIN_TIMEOUT);
        long maxTtl = link.greeting.number("max_ttl_ms");
        if (neededTtl > maxTtl) {
            link.close();
            throw new MylockException(
                    "the TTL is above the installation's limit of " + maxTtl / 1000 + " s; lower it, or raise the limit"
                            + " with `mylock init --max-ttl`. Locks are renewed, so it need not outlast the work",
                    null);
        }
        Background.named("mylock").newThread(this::run).start();
    }

    private void connect(int timeout) throws Exception {
        Link fresh = hosts.connect(engine.seen.greeting(), timeout);
        long revision = fresh.greeting.number("revision");
        if (revision < neededRevision) {
            fresh.close();
            throw new SQLException(
                    "the schema has revision " + revision + ", and this client needs " + neededRevision,
                    null,
                    Failures.WRONG_SCHEMA);
        }
        link = fresh;
        engine.seen.server(link.greeting);
    }

    private void run() {
        while (step()) {
            closeWaitLinks(UNUSED_FOR);
        }
        if (link != null) {
            link.close();
        }
        hosts.giveUp();
        ended.complete(null);
        closeWaitLinks(0);
    }

    private boolean step() {
        Call call = Call.PING;
        try {
            call = engine.next();
            if (call == null) {
                return false;
            } else if (link == null) {
                connect(engine.timeout());
            }
            long sent = System.nanoTime();
            engine.answered(call, link.run(call, engine.timeout()));
            if (engine.answered.get() > 1) {
                gather(System.nanoTime() - sent);
            }
        } catch (Throwable failure) {
            // Even after an OutOfMemoryError, since every later lock depends on this thread.
            if (link != null) {
                link.discard(failure);
                link = null;
            }
            closeWaitLinks(0);
            engine.callFailed(call, failure);
        }
        return true;
    }

    /**
     * Callers that are answered together tend to come back together, and waiting while they do keeps them in one commit.
     * They get a part of the time that the last call took, which is what waiting can save.
     */
    private void gather(long took) {
        long start = System.nanoTime();
        long heard = start;
        for (int back = 0; back < engine.answered.get(); ) {
            LockSupport.parkNanos(BETWEEN_LOOKS_NANOS);
            long now = System.nanoTime();
            if (engine.arrived.get() > back) {
                back = engine.arrived.get();
                heard = now;
            }
            if (now - start >= Math.min(took, LONGEST_GATHER_NANOS) || now - heard >= took / 4) {
                return;
            }
        }
    }

    private boolean block(Claim claim) {
        if (!waitSlots.tryAcquire()) {
            return false;
        }
        Call wait = new Call("wait", claim.name, claim.token);
        Background.POOL.execute(() -> {
            Link own = waitLinks.pollFirst();
            List<Row> rows = Collections.emptyList();
            try {
                if (own == null) {
                    own = Link.open(hosts.current, false);
                    own.prepare(hosts.database, (int) Engine.PATIENCE);
                }
                rows = own.run(wait, (int) Engine.PATIENCE);
                waitLinks.addFirst(own);
            } catch (SQLException | RuntimeException onlyAHint) {
                if (own != null) {
                    own.discard(onlyAHint);
                }
            } finally {
                waitSlots.release();
                engine.woken(claim, rows);
            }
            if (ended.isDone()) {
                closeWaitLinks(0);
            }
        });
        return true;
    }

    private void closeWaitLinks(long unusedFor) {
        Link oldest = waitLinks.peekLast();
        while (oldest != null && Moment.millis() - oldest.lastUsed >= unusedFor && waitLinks.remove(oldest)) {
            Background.POOL.execute(oldest::close);
            oldest = waitLinks.peekLast();
        }
    }
}
