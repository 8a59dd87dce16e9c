package dev.mylock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.mylock.LockLostException.Reason;
import dev.mylock.Request.Stage;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * A client's requests and leases. Callers change them and then park on a future, and the {@link Sender} makes the calls
 * that follow. Neither I/O nor the application's code runs under its monitor.
 */
final class Engine implements Lease.Events {
    /** How long the server has to answer what is not a wait. */
    static final long PATIENCE = 5000;

    private static final long PING_WHILE_BUSY = 250;
    /** Keeps the connection known to firewalls, and replaces a dead one before it is needed. */
    private static final long PING_WHILE_IDLE = 10_000;

    private static final int MOST_REFUSALS = 5;

    /** How many callers the last reply, and the hand-offs since, have answered; and how many have come since. */
    final AtomicInteger answered = new AtomicInteger();

    final AtomicInteger arrived = new AtomicInteger();

    final Statistics statistics = new Statistics();
    final Seen seen;
    private final long ttl;
    private final Predicate<Claim> block;
    private final Set<Request> joins = new LinkedHashSet<>();
    /** Lost leases, which stay open while their holders stop. */
    private final List<Lease> closing = new ArrayList<>();
    /** Calls that need no sequence number. */
    private final Deque<Call> sideCalls = new ArrayDeque<>();

    /** Granted requests that owe the history an ending. They may outlast their leases. */
    private final Set<Request> running = new LinkedHashSet<>();

    private CompletableFuture<Void> callbacksEnded = CompletableFuture.completedFuture(null);
    private Lease lease;
    /** The latest lease, until the server has ended it. */
    private Lease lastUnclosed;

    private long lastId;

    private boolean sideCallsTurn;

    private long lastCall = Moment.millis();
    private Retries retries = new Retries();
    private boolean closed;
    /** When the sender gives up. Set once a closed client's holders have been told. */
    private long stopAt = Moment.NEVER;

    Engine(String holder, long ttl, Predicate<Claim> block) {
        this.seen = new Seen(holder);
        this.ttl = ttl;
        this.block = block;
    }

    // What callers do.

    synchronized Request submit(LockSpec spec, boolean isTry) {
        requireOpen();
        // Before the request, so that it does not go on a lease that is about to end.
        expire();
        Request request = new Request(++lastId, spec, isTry, seen.holder);
        joins.add(request);
        arrived.incrementAndGet();
        if (lease != null) {
            lease.sendWithin(0);
        }
        notifyAll();
        return request;
    }

    synchronized void endWait(Request request) {
        request.isTry = true;
        if (request.lease != null) {
            request.lease.lookOnceMore(request);
        }
        notifyAll();
    }

    /** Ends a request whose caller never got the lock, which must then keep no minimum hold (G7). */
    synchronized void cancel(Request request) {
        if (request.stage != Stage.ENDED || request.isGranted()) {
            abandon(request);
        }
        end(request);
    }

    synchronized void release(Request request) {
        boolean isHeld = check(request) > 0;
        end(request);
        arrived.incrementAndGet();
        if (isHeld && request.handsOff) {
            request.lease.handOff(request.claims.get(0));
        }
    }

    /** Completes once the claims that a hand-off has passed are deleted, or the request is no longer held. */
    synchronized Future<?> deletesAhead(Request request) {
        return CompletableFuture.anyOf(request.over, request.lease.deletesAhead(request.claims.get(0)));
    }

    /** Reads the clock, and returns for how many milliseconds the lock is still trusted. */
    synchronized long check(Request request) {
        expire();
        if (request.stage != Stage.HELD) {
            return 0;
        }
        long holdLeft = request.maxHoldTimer == null ? Long.MAX_VALUE : request.maxHoldEnds - System.nanoTime();
        if (holdLeft <= 0) {
            lose(request, Reason.MAX_HOLD);
            end(request);
        }
        return request.lost != null ? 0 : Math.max(1, Math.min(request.lease.trustLeft(), holdLeft / 1_000_000));
    }

    synchronized boolean limitHold(Request request, long nanos) {
        boolean isHeld = check(request) > 0;
        if (isHeld) {
            startMaxHold(request, nanos);
        }
        return isHeld;
    }

    synchronized CompletableFuture<Void> keep(Request request, long millis) {
        notifyAll();
        return check(request) > 0 ? request.lease.keep(request, millis).done : CompletableFuture.completedFuture(null);
    }

    synchronized void onLost(Request request, Runnable callback) {
        check(request);
        CompletableFuture<?> unused = request.over.thenAccept(isLost -> {
            if (isLost) {
                runCallback(callback);
            }
        });
    }

    /** Makes a call for the caller, who parks meanwhile. */
    List<Row> query(Call call) {
        CompletableFuture<List<Row>> reply = new CompletableFuture<>();
        synchronized (this) {
            requireOpen();
            call.onGivenUp = reply::completeExceptionally;
            sideCalls.add(call.then(reply::complete));
            notifyAll();
        }
        if (!Background.awaitUninterruptibly(reply, PATIENCE)) {
            synchronized (this) {
                sideCalls.remove(call);
                throw unanswered();
            }
        }
        try {
            return reply.join();
        } catch (CompletionException refused) {
            throw Failures.explain(refused.getCause());
        }
    }

    synchronized MylockException unanswered() {
        return Failures.explain(retries.lastFailure);
    }

    /** Tells the holders and waiters, and returns the end of the holders' callbacks. */
    synchronized Future<?> startClosing() {
        closed = true;
        expire();
        new ArrayList<>(joins).forEach(request -> failed(request, Engine::closedException));
        return callbacksEnded;
    }

    /** Lets the sender free all locks, and end. */
    synchronized void finishClosing() {
        new ArrayList<>(running).forEach(this::endRun);
        stopAt = Math.min(stopAt, Moment.millis() + PATIENCE);
        notifyAll();
    }

    synchronized boolean hasClaims() {
        return !joins.isEmpty()
                || (lease != null && !lease.requests.isEmpty())
                || closing.stream().anyMatch(old -> !old.requests.isEmpty());
    }

    synchronized boolean isReleasing() {
        return lastUnclosed != null;
    }

    private void requireOpen() {
        if (closed) {
            throw closedException();
        }
    }

    private static RuntimeException closedException() {
        return new IllegalStateException("the mylock client is closed");
    }

    // What the sender does.

    /** Waits until a call is due. Returns null once a closed client has no more to do. */
    synchronized Call next() throws InterruptedException {
        while (true) {
            expire();
            closeLostLeases();
            long now = Moment.millis();
            if (stopAt != Moment.NEVER && (sideCalls.isEmpty() || now >= stopAt)) {
                return null;
            }
            long pingDue = lastCall + (hasClaims() ? PING_WHILE_BUSY : PING_WHILE_IDLE);

            long mainDue = lease != null ? lease.due() : joins.isEmpty() ? Moment.NEVER : 0;
            long due = Math.max(
                    retries.nextAt(closed || hasClaims()), sideCalls.isEmpty() ? Math.min(pingDue, mainDue) : 0);
            if (due > now) {
                wait(due - now);
                continue;
            }
            // They take turns, so that neither can starve the other.
            boolean isSide = !sideCalls.isEmpty() && (sideCallsTurn || mainDue > now);
            sideCallsTurn = !isSide;
            Call call =
                    isSide ? sideCalls.peek() : mainDue > now ? Call.PING : lease != null ? lease.next() : openLease();
            if (call != null) {
                return call;
            }
        }
    }

    synchronized int timeout() {
        return lease == null ? retries.timeout(ttl, Moment.NEVER) : retries.timeout(lease.ttl, lease.trustLeft());
    }

    synchronized void answered(Call call, List<Row> rows) {
        expire();
        sideCalls.remove(call);
        answered.set(0);
        arrived.set(0);
        try {
            call.onReply.accept(rows);
        } catch (RuntimeException | Error halfApplied) {
            // What is on the lease is no longer known, and only closing it is sure to leave no claim (G7).
            if (lease != null) {
                endLease(Reason.EXPIRED);
            }
            throw halfApplied;
        }
        lastCall = Moment.millis();
        // A renewal that gets through says nothing for the call that keeps failing.
        if (lease == null || !lease.hasUnanswered()) {
            retries = new Retries();
        }
    }

    synchronized void callFailed(Call call, Throwable cause) {
        if (retries.lastFailure == null && hasClaims()) {
            Background.warn("mylock will connect again, after: " + cause, null);
        }
        lastCall = Moment.millis();
        if (sideCalls.remove(call)) {
            if (Failures.isOutage(cause) || ++call.refusals < MOST_REFUSALS) {
                sideCalls.add(call);
            } else {
                call.onGivenUp.accept(cause);
            }
        }
        if (lease != null) {
            lease.mustRenew = true;
        }
        if (retries.failed(cause)) {
            List<Request> requests = new ArrayList<>(joins);
            if (lease != null) {
                requests.addAll(lease.requests.values());
            }
            requests.stream().filter(Request::isAwaited).forEach(it -> failed(it, () -> Failures.explain(cause)));
            if (Failures.code(cause) == Failures.MISUSE && lease != null && lease.hasUnanswered()) {
                // That call can be neither answered nor changed, so only the lease's end frees its claims (G7).
                endLease(Reason.EXPIRED);
            }
        }
    }

    /** A {@code mylock_wait} has ended, with no rows if it failed. */
    synchronized void woken(Claim claim, List<Row> rows) {
        expire();
        claim.blocking = false;
        if (lease != null && claim.equals(lease.polls.first(claim.name))) {
            lease.woken(claim, rows);
            notifyAll();
        }
    }

    // The life of a lease.

    private Call openLease() {
        Moment sent = Moment.now();
        return seen.open(ttl).then(rows -> {
            lease = new Lease(rows.get(0), sent, joins, this);
            lastUnclosed = lease;
            watchTrust(lease);
        });
    }

    /** Holders are told in time even while the sender is stuck in a call (G2). */
    private synchronized void watchTrust(Lease watched) {
        expire();
        if (watched.equals(lease)) {
            long pause = Math.min(lease.trustLeft(), PING_WHILE_BUSY);
            Future<?> unused = Background.after(MILLISECONDS.toNanos(pause), () -> watchTrust(watched));
        }
    }

    private void expire() {
        if (lease == null) {
            return;
        }
        boolean isIdle = lease.requests.isEmpty() && joins.isEmpty();
        if (closed || lease.trustLeft() <= (isIdle ? lease.ttl * 4 / 10 : 0)) {
            endLease(closed ? Reason.CLOSED : Reason.EXPIRED);
        }
    }

    private void endLease(Reason reason) {
        Lease old = lease;
        lease = null;
        old.end();
        closing.add(old);
        List<Request> unsent = new ArrayList<>(joins);
        joins.clear();
        for (Request request : new ArrayList<>(old.requests.values())) {
            if (request.stage == Stage.HELD) {
                lose(request, reason);
            } else if (request.stage == Stage.ENDED) {
                old.leave(request);
            } else {
                abandon(request);
                old.requests.remove(request.id);
                request.startAgain();
                joins.add(request);
            }
        }
        joins.addAll(unsent);
        old.sendLeftoverRecords(sideCalls::add);
        notifyAll();
    }

    /** Sooner would free a lock whose holder is still stopping. */
    private void closeLostLeases() {
        closing.removeIf(old -> {
            boolean isOver =
                    old.requests.isEmpty() || Moment.millis() > old.endedAt + old.ttl || stopAt != Moment.NEVER;
            if (isOver) {
                closeLease(old);
            }
            return isOver;
        });
    }

    private void closeLease(Lease old) {
        sideCalls.add(new Call("close", old.id).then(rows -> {
            lastUnclosed = old.equals(lastUnclosed) ? null : lastUnclosed;
            if (rows.get(0).number("more") != 0) {
                closeLease(old);
            }
        }));
    }

    // The life of a request.

    private void abandon(Request request) {
        if (request.spec.minHold > 0 && request.claims.stream().allMatch(claim -> claim.held)) {
            sideCalls.add(new Call("sync", request.lease.id, "NULL", Batch.abandon(request), "NULL"));
        }
        if (request.run != null && request.lease != null) {
            running.remove(request);
            record(request, request.run.unused());
        }
    }

    private void endRun(Request request) {
        if (running.remove(request)) {
            record(request, request.run.end());
        }
    }

    private void record(Request request, List<String> items) {
        request.lease.record(items);
        request.lease.sendLeftoverRecords(sideCalls::add);
        notifyAll();
    }

    private void end(Request request) {
        if (request.stage != Stage.ENDED) {
            request.stage = Stage.ENDED;
            request.cancelMaxHold();
            request.over.complete(false);
            endRun(request);
            joins.remove(request);
            if (request.lease != null) {
                request.lease.leave(request);
            }
            notifyAll();
        }
    }

    private void lose(Request request, Reason reason) {
        if (request.lost == null) {
            request.lost = reason;
            request.over.complete(true);
            statistics.lost.increment();
            Background.warn(request.spec + " is lost: " + request.explain(reason), null);
        }
    }

    private void runCallback(Runnable callback) {
        CompletableFuture<Void> ended = CompletableFuture.runAsync(callback, Background.POOL)
                .exceptionally(thrown -> {
                    Background.warn("a callback for a lost lock failed", thrown.getCause());
                    return null;
                });
        callbacksEnded = CompletableFuture.allOf(callbacksEnded, ended);
    }

    private void startMaxHold(Request request, long nanos) {
        request.cancelMaxHold();
        request.maxHoldEnds = System.nanoTime() + nanos;
        request.maxHoldTimer = Background.after(nanos, () -> check(request));
    }

    @Override
    public void joined(Claim claim) {
        seen.token(claim);
    }

    @Override
    public synchronized void granted(Request request) {
        request.stage = Stage.HELD;
        if (request.run != null) {
            running.add(request);
        }
        if (request.spec.maxHold > 0) {
            startMaxHold(request, request.spec.maxHold);
        }
        answered.incrementAndGet();
        request.outcome.complete(null);
    }

    @Override
    public void released() {
        answered.incrementAndGet();
    }

    @Override
    public synchronized void failed(Request request, Supplier<RuntimeException> thrown) {
        abandon(request);
        end(request);
        request.outcome.complete(thrown);
    }

    @Override
    public synchronized void broken(Request request, Row row) {
        if (request.breakage == null && row.text("broken_by") != null) {
            request.breakage = row;
        }
        if (request.isAwaited()) {
            failed(request, () -> request.loss(Reason.BROKEN));
        } else if (request.isGranted() && !request.left.isDone()) {
            lose(request, Reason.BROKEN);
        }
    }

    @Override
    public synchronized void leaseLost(Reason reason) {
        // The server disagrees with what was trusted, so a release under way must report that too (G8).
        lease.requests.values().stream()
                .filter(request -> request.stage == Stage.ENDED && request.isGranted() && !request.left.isDone())
                .forEach(request -> lose(request, reason));
        sideCalls.addFirst(seen.greeting());
        endLease(reason);
    }

    @Override
    public boolean block(Claim claim) {
        return block.test(claim);
    }
}
