package dev.mylock;

import dev.mylock.LockLostException.Reason;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A granted lock. It is renewed in the background until it is closed, and any thread may use or close it.
 *
 * <p>A lock can be lost, as when the database is out of reach for most of the TTL. Its guard shows that before anyone
 * else is granted it, and never revives. But a process can be frozen just after a {@link #check}, so {@link #fence} the
 * writes that matter, or send the {@link #token} along with them.
 */
public final class Guard implements AutoCloseable {
    private final Mylock client;
    private final Engine engine;
    final Request request;

    private final AtomicBoolean closed = new AtomicBoolean();

    Guard(Mylock client, Request request) {
        this.client = client;
        this.engine = client.engine;
        this.request = request;
    }

    /**
     * Returns the fencing token, which is larger for each exclusive grant of a name. Of several names, the first's. If a
     * {@link ThreadLock} was handed on, this waits, for up to five seconds, until the token can pass a fence.
     */
    public long token() {
        awaitDeletesAhead();
        return request.claims.get(0).token;
    }

    /** Returns the token of one of the lock's names. */
    public long token(String name) {
        int part = request.spec.names.indexOf(name);
        Arguments.require(part >= 0, "that is not a name of " + request.spec);
        awaitDeletesAhead();
        return request.claims.get(part).token;
    }

    /** After a hand-off the server takes this for a waiter, until it has deleted the claims ahead. */
    private boolean awaitDeletesAhead() {
        return !request.wasHanded || Background.awaitUninterruptibly(engine.deletesAhead(request), Engine.PATIENCE);
    }

    private void requireKnownToServer() {
        boolean isKnown = awaitDeletesAhead();
        check();
        if (!isKnown) {
            throw engine.unanswered();
        }
    }

    /** Returns whether {@link #check} would pass. */
    public boolean isHeld() {
        return engine.check(request) > 0;
    }

    /**
     * Makes sure that the lock is still held. It reads the clock, and needs no round trip.
     *
     * @throws LockLostException if it is lost or released
     */
    public void check() {
        if (!isHeld()) {
            throw request.loss(request.lost == null ? Reason.RELEASED : request.lost);
        }
    }

    /** Returns how long the lock is trusted if no renewal gets through: zero once it is lost or released. */
    public Duration trustLeft() {
        return Duration.ofMillis(engine.check(request));
    }

    /**
     * Runs {@code callback} when the lock is lost, or at once if it has been. It does not run for a lock that is
     * released first. Each callback has a thread to itself, so it may block.
     */
    public void onLost(Runnable callback) {
        engine.onLost(request, Arguments.present(callback, "the callback"));
    }

    /**
     * Ties the connection's transaction to the lock: it commits before the next holder is granted, or never commits.
     *
     * <pre>{@code
     * connection.setAutoCommit(false);
     * guard.fence(connection);
     * takeStock(connection);
     * connection.commit();
     * }</pre>
     *
     * <p>Call it first in each transaction. The data must be on the locks' server, in any of its databases. If it fails,
     * it rolls the transaction back; do not go on writing.
     *
     * @throws LockLostException if the lock is lost, or the transaction began to read before the grant
     * @throws MylockException if the call fails, with the driver's exception as its cause
     * @throws IllegalArgumentException if the connection has autocommit on
     */
    public void fence(Connection connection) {
        try {
            Arguments.require(
                    !Arguments.present(connection, "the connection").getAutoCommit(),
                    "a fence needs a transaction; call setAutoCommit(false) on the connection first");
            requireKnownToServer();
            Link.run(connection, new Call("fence", "'" + Claim.list(request.claims) + "'").sql(client.database()));
        } catch (MylockException failure) {
            throw rollBack(connection, failure);
        } catch (SQLException e) {
            throw rollBack(connection, explain(e));
        }
    }

    private MylockException explain(SQLException cause) {
        if (Failures.isInSetUp(cause)) {
            String message = cause.getMessage()
                    + "; a fence needs a connection to the locks' own server, by an account with the grants of `mylock init --print-grants`";
            return new MylockException(message, cause);
        } else if (cause.getErrorCode() != Failures.NOT_HELD) {
            return Failures.explain(cause);
        } else if (!isHeld() && request.lost != null) {
            return request.loss(request.lost);
        }
        String message = "the fence refused " + request.spec + ", and the transaction is rolled back. Either the lock"
                + " is lost, or the transaction read before the lock was granted and so sees old data: take the lock"
                + " before the transaction begins, or use READ COMMITTED";
        return new LockLostException(Reason.REFUSED, message, cause);
    }

    /** The server leaves a read-only transaction open, which must not go back to a pool. */
    private static MylockException rollBack(Connection connection, MylockException failure) {
        try {
            Link.run(connection, new Call("rollback").sql(null));
        } catch (SQLException e) {
            failure.addSuppressed(e);
        }
        return failure;
    }

    /**
     * Keeps the lock taken for at least this long from now, even after a release or a crash. It never shortens a
     * {@linkplain LockSpec#minHold minimum hold}. End the lock's fenced transaction first, which blocks this write.
     *
     * @throws LockLostException if the lock is lost or released
     * @throws LockUnavailableException if the hold was not recorded within five seconds
     */
    public void raiseMinHold(Duration fromNow) {
        long millis = Arguments.minHold(fromNow);
        requireKnownToServer();
        CompletableFuture<Void> kept =
                millis == 0 ? CompletableFuture.completedFuture(null) : engine.keep(request, millis);
        Background.awaitUninterruptibly(CompletableFuture.anyOf(kept, request.over), Engine.PATIENCE);
        boolean isLate = kept.complete(null);
        check();
        if (isLate) {
            String message = "the minimum hold of " + request.spec + " was not recorded in time; end its fenced"
                    + " transaction first, or check the database";
            throw new LockUnavailableException(message, engine.unanswered().getCause());
        }
    }

    /**
     * Makes the lock end this long from now, in place of any earlier {@linkplain LockSpec#maxHold maximum hold}.
     *
     * @throws LockLostException if the lock was lost or released before
     */
    public void setMaxHold(Duration fromNow) {
        if (!engine.limitHold(request, Arguments.maxHold(fromNow))) {
            check();
        }
    }

    /**
     * Says how a {@linkplain LockSpec#recorded recorded} run has ended, in place of {@link Ending#FAILED}. The history
     * gets that as the guard is closed. A lock that was lost or broken is recorded so, whatever is said here, and one that
     * outlasts its maximum hold or its client reads {@code stopped}.
     */
    public void setEnding(Ending ending) {
        Arguments.present(ending, "the ending");
        if (request.run != null) {
            request.run.ending = ending;
        }
    }

    /** Gives a {@linkplain LockSpec#recorded recorded} run an exit code. It does not change the ending. */
    public void setExitCode(int code) {
        if (request.run != null) {
            request.run.exitCode = code;
        }
    }

    /**
     * Releases the lock, also on an interrupted thread. A second call does nothing.
     *
     * <p>It waits until the server has recorded that, but not for a fenced transaction, whose end passes the lock on.
     * If the server is silent for five seconds, it returns, and the release goes on in the background.
     *
     * @throws LockLostException if the lock had been lost, so that the work was not protected to its end
     */
    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        engine.release(request);

        Background.awaitUninterruptibly(request.left, Engine.PATIENCE);
        if (request.lost != null) {
            throw request.loss(request.lost);
        }
    }

    @Override
    public String toString() {
        return request.spec + " with token " + request.claims.get(0).token;
    }
}
