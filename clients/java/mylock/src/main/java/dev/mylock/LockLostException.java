package dev.mylock;

import java.util.Optional;

/** The lock is no longer held, so someone else may hold it. Stop the work that it protects. */
public final class LockLostException extends MylockException {
    private static final long serialVersionUID = 1;

    /** Why a lock was lost. Later versions may add reasons. */
    public enum Reason {
        /** The lease was not renewed in time. */
        EXPIRED("its lease was not renewed in time"),
        /** Someone took it away, with {@code mylock break}. */
        BROKEN("it was broken"),
        /** The server lost commits, as in a failover or a restore. */
        FORGOTTEN("the server has lost commits"),
        /** Its client was closed. */
        CLOSED("its client was closed"),
        /** Its {@linkplain LockSpec#maxHold maximum hold} has passed. */
        MAX_HOLD("its maximum hold has passed"),
        /** Its guard was closed before this use of it. */
        RELEASED("it has been released"),
        /** The server refused a {@linkplain Guard#fence fence} while the client still trusted the lock. */
        REFUSED("the fence was refused");

        final String text;

        Reason(String text) {
            this.text = text;
        }
    }

    private final Reason reason;
    private final String brokenBy;
    private final String breakReason;

    /** Makes one with a cause, which may be null. */
    public LockLostException(Reason reason, String message, Throwable cause) {
        super(message, cause);
        this.reason = reason;
        brokenBy = null;
        breakReason = null;
    }

    LockLostException(String message, String brokenBy, String breakReason) {
        super(message, null);
        reason = Reason.BROKEN;
        this.brokenBy = brokenBy;
        this.breakReason = breakReason;
    }

    /** Returns why the lock was lost. */
    public Reason reason() {
        return reason;
    }

    /** Returns the label of whoever {@linkplain Reason#BROKEN broke} the lock, if that happened and they are known. */
    public Optional<String> brokenBy() {
        return Optional.ofNullable(brokenBy);
    }

    /** Returns what they gave to {@code mylock break --reason}, if anything. */
    public Optional<String> breakReason() {
        return Optional.ofNullable(breakReason);
    }
}
