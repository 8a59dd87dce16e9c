package dev.mylock;

import dev.mylock.LockLostException.Reason;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Supplier;

/** One caller's lock, from the asking until its claims have left. The engine's monitor guards it. */
final class Request {
    enum Stage {
        WAITING,
        /** Granted, but its minimum hold is not yet recorded. */
        KEEPING,
        HELD,
        ENDED
    }

    final long id;
    final LockSpec spec;
    /** Null unless it records. */
    final Run run;
    /** Completes with null for a grant, or with what the caller is to throw. */
    final CompletableFuture<Supplier<RuntimeException>> outcome = new CompletableFuture<>();
    /** Completes once there is no more that a release could wait for. */
    final CompletableFuture<Void> left = new CompletableFuture<>();

    /** Completes once the server has deleted its claims, which is later if they were pinned. */
    final CompletableFuture<Void> deleted = new CompletableFuture<>();

    /** Completes when it stops being held: with true for a loss, and false for a release. */
    final CompletableFuture<Boolean> over = new CompletableFuture<>();

    Stage stage = Stage.WAITING;
    /** Also set for a wait whose time is up. */
    boolean isTry;
    /** Whether it may give or take a hand-off. That ends once its guard is seen, with which it can be fenced (G4). */
    volatile boolean handsOff;
    /** Whether it was granted by a hand-off, of which the server knows nothing. */
    volatile boolean wasHanded;
    /** Null until its join is sent. */
    Lease lease;

    List<Claim> claims;
    volatile Reason lost;
    /** The row that says who broke it, if any has. */
    volatile Row breakage;
    /** By {@link System#nanoTime}, and only if there is a timer. */
    long maxHoldEnds;

    Future<?> maxHoldTimer;

    Request(long id, LockSpec spec, boolean isTry, String holder) {
        this.id = id;
        this.spec = spec;
        this.isTry = isTry;
        handsOff = spec.handsOff;
        run = spec.records ? new Run(this, holder) : null;
        startAgain();
    }

    /** Forgets its places in the queues. */
    void startAgain() {
        stage = Stage.WAITING;
        lease = null;
        claims = new ArrayList<>();
        for (String name : spec.names) {
            claims.add(new Claim(this, claims.size(), Sql.hex(name)));
        }
    }

    boolean hasJoined() {
        return claims.get(0).token != 0;
    }

    boolean isGranted() {
        return outcome.isDone() && outcome.join() == null;
    }

    boolean isAwaited() {
        return stage == Stage.WAITING || stage == Stage.KEEPING;
    }

    void cancelMaxHold() {
        if (maxHoldTimer != null) {
            maxHoldTimer.cancel(false);
            maxHoldTimer = null;
        }
    }

    LockLostException loss(Reason reason) {
        String message = spec + " is not held: " + explain(reason);
        return reason == Reason.BROKEN && breakage != null
                ? new LockLostException(message, breakage.text("broken_by"), breakage.text("reason"))
                : new LockLostException(reason, message, null);
    }

    String explain(Reason reason) {
        if (reason != Reason.BROKEN || breakage == null) {
            return reason.text;
        }
        String why = breakage.text("reason");
        return reason.text + " by " + LockSpec.quoted(breakage.text("broken_by"))
                + (why == null ? "" : ", for the reason " + LockSpec.quoted(why));
    }
}
