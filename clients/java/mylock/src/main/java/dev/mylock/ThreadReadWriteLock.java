package dev.mylock;

import java.util.concurrent.locks.ReadWriteLock;

/** A {@link ReadWriteLock} whose sides are {@link ThreadLock}s. */
public final class ThreadReadWriteLock implements ReadWriteLock {
    private final ThreadLock read;
    private final ThreadLock write;

    ThreadReadWriteLock(ThreadLock read, ThreadLock write) {
        this.read = read;
        this.write = write;
    }

    @Override
    public ThreadLock readLock() {
        return read;
    }

    @Override
    public ThreadLock writeLock() {
        return write;
    }
}
