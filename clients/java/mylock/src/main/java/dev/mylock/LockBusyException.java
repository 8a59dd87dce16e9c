package dev.mylock;

/** Someone else still had a claim ahead when the wait ended. A failure is never reported as this. */
public final class LockBusyException extends MylockException {
    private static final long serialVersionUID = 1;

    /** Makes one, as for a test of the code that handles it. */
    public LockBusyException(String message) {
        super(message, null);
    }
}
