package dev.mylock;

/** Lets the adapter report a {@link ThreadLock}'s trust and loss, and still leaves it free to hand off. */
public final class HiddenGuard {
    private HiddenGuard() {}

    public static Guard of(ThreadLock lock) {
        return lock.hiddenGuard();
    }
}
