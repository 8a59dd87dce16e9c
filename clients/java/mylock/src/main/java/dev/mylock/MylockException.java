package dev.mylock;

/**
 * A lock could not be taken, kept or used.
 *
 * <p>Its subclasses are the outcomes that a caller may want to handle. One of this very class needs a change to the
 * set-up, such as a missing schema or privilege, and its message says which.
 */
public class MylockException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Makes one with a cause, which may be null. */
    public MylockException(String message, Throwable cause) {
        super(message, cause);
    }
}
