package dev.mylock.integration;

import dev.mylock.LockLostException;
import dev.mylock.MylockException;
import dev.mylock.ThreadLock;
import java.util.ConcurrentModificationException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.util.CheckedCallable;

/** A {@link ThreadLock} that fails with the exceptions of Spring Integration's own registries. */
class RegistryLock implements Lock {
    final ThreadLock lock;

    RegistryLock(ThreadLock lock) {
        this.lock = lock;
    }

    @Override
    public void lock() {
        enter(() -> {
            lock.lock();
            return true;
        });
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        enter(() -> {
            lock.lockInterruptibly();
            return true;
        });
    }

    @Override
    public boolean tryLock() {
        return enter(lock::tryLock);
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        return enter(() -> lock.tryLock(time, unit));
    }

    @Override
    public void unlock() {
        try {
            lock.unlock();
        } catch (LockLostException lost) {
            throw new ConcurrentModificationException(lost.getMessage(), lost);
        }
    }

    @Override
    public Condition newCondition() {
        return lock.newCondition();
    }

    @Override
    public String toString() {
        return lock.toString();
    }

    /** A lost lock must throw here too: a leader initiator that is told false never unlocks, and so never leads again. */
    private static <E extends Exception> boolean enter(CheckedCallable<Boolean, E> attempt) throws E {
        try {
            return attempt.call();
        } catch (MylockException e) {
            throw new CannotAcquireLockException(e.getMessage(), e);
        }
    }
}
