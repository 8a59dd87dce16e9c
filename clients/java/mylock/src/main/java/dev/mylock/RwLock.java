package dev.mylock;

/**
 * Many readers, or one writer. A reader that arrives after a waiting writer waits behind it, so writers never starve. A
 * read lock cannot be upgraded: release it, take the write lock, and read the data again.
 */
public final class RwLock {
    private final LockSpec write;

    RwLock(LockSpec write) {
        this.write = write;
    }

    /** Returns the side that readers share. */
    public LockSpec read() {
        return write.shared();
    }

    /** Returns the exclusive side, which is the same as the name's mutex. */
    public LockSpec write() {
        return write;
    }
}
