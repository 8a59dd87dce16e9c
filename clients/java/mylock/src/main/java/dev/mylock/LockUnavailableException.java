package dev.mylock;

/** The database cannot be reached, or cannot grant locks just now. Whether the lock is free is not known. */
public final class LockUnavailableException extends MylockException {
    private static final long serialVersionUID = 1;

    /** Makes one with a cause, which may be null. */
    public LockUnavailableException(String message, Throwable cause) {
        super(message, cause);
    }
}
