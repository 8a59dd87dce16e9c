package dev.mylock.integration;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.mylock.LockLostException;
import dev.mylock.Mylock;
import dev.mylock.ThreadLock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.UUID;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;
import org.springframework.integration.util.CheckedCallable;
import org.springframework.integration.util.CheckedRunnable;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.util.Assert;

/** What the registries for versions 6 and 7 share. It names none of the types in which those differ. */
abstract class Registry {
    private static final Duration NO_TTL = ChronoUnit.FOREVER.getDuration();

    private final Mylock mylock;
    private final String prefix;
    private volatile boolean renewsAll;

    Registry(Mylock mylock, String prefix) {
        Assert.notNull(mylock, "the client is null");
        Assert.notNull(prefix, "the prefix is null");
        this.mylock = mylock;
        this.prefix = prefix;
    }

    /** As {@link #renewLock(Object, Duration)}, but lifts any TTL. A lock without one needs no such call. */
    public void renewLock(Object key) {
        renewLock(key, NO_TTL);
    }

    /**
     * Makes this thread's lock end {@code ttl} from now.
     *
     * @throws IllegalMonitorStateException if this thread has not taken it
     * @throws IllegalStateException if it is lost
     */
    public void renewLock(Object key, Duration ttl) {
        Duration hold = maxHold(ttl);
        try {
            threadLock(key).guard().setMaxHold(hold);
        } catch (LockLostException lost) {
            throw new IllegalStateException(lost.getMessage(), lost);
        }
    }

    /** Renews even the locks that are taken with a TTL, until they are unlocked. The scheduler itself is not used. */
    public void setRenewalTaskScheduler(TaskScheduler scheduler) {
        renewsAll = scheduler != null;
    }

    /** Does nothing, since nothing is kept of a lock that is not held. */
    public void expireUnusedOlderThan(long age) {}

    /** As {@link #executeLocked(Object, CheckedCallable)}. */
    public <E extends Throwable> void executeLocked(Object key, CheckedRunnable<E> task)
            throws E, InterruptedException {
        executeLocked(key, callable(task));
    }

    /** Runs a task under the lock. If it throws and the lock was lost, the loss is added to its exception. */
    public <T, E extends Throwable> T executeLocked(Object key, CheckedCallable<T, E> task)
            throws E, InterruptedException {
        Lock lock = new RegistryLock(threadLock(key));
        lock.lockInterruptibly();
        return callAndUnlock(task, lock);
    }

    /** As {@link #executeLocked(Object, Duration, CheckedCallable)}. */
    public <E extends Throwable> void executeLocked(Object key, Duration wait, CheckedRunnable<E> task)
            throws E, InterruptedException, TimeoutException {
        executeLocked(key, wait, callable(task));
    }

    /**
     * As {@link #executeLocked(Object, CheckedCallable)}, with a limited wait.
     *
     * @throws TimeoutException if the lock is still busy
     */
    public <T, E extends Throwable> T executeLocked(Object key, Duration wait, CheckedCallable<T, E> task)
            throws E, InterruptedException, TimeoutException {
        Lock lock = new RegistryLock(threadLock(key));
        if (!lock.tryLock(NANOSECONDS.convert(wait), NANOSECONDS)) {
            throw new TimeoutException(lock + " is busy");
        }
        return callAndUnlock(task, lock);
    }

    /** Other objects can be equal and yet print differently, which would give one key two holders. */
    ThreadLock threadLock(Object key) {
        Assert.isTrue(
                key instanceof String || key instanceof UUID || key instanceof Number,
                "a lock's key must be a String, a UUID or a number");
        return mylock.reentrantLock(prefix + key);
    }

    Duration maxHold(Duration ttl) {
        Assert.isTrue(ttl != null && ttl.compareTo(Duration.ZERO) > 0, "a TTL must be positive");
        return renewsAll ? NO_TTL : ttl;
    }

    private interface Unlock extends AutoCloseable {
        @Override
        void close();
    }

    private static <T, E extends Throwable> T callAndUnlock(CheckedCallable<T, E> task, Lock lock) throws E {
        try (Unlock unlock = lock::unlock) {
            return task.call();
        }
    }

    private static <E extends Throwable> CheckedCallable<Void, E> callable(CheckedRunnable<E> task) {
        return () -> {
            task.run();
            return null;
        };
    }
}
