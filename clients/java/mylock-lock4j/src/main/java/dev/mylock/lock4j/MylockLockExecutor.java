package dev.mylock.lock4j;

import com.baomidou.lock.exception.LockException;
import com.baomidou.lock.executor.LockExecutor;
import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.LockSpec;
import dev.mylock.Mylock;
import dev.mylock.MylockException;
import java.time.Duration;

/**
 * Gives lock4j its locks. A key is the name of a {@linkplain Mylock#mutex mutex}, and {@code
 * LockInfo.getLockInstance()} is its {@link Guard}, with the token and the fence.
 *
 * <p>Any thread may release a lock, and none can enter one again. With re-entry, a pooled thread would pass a lock that
 * it had left taken for an earlier request, by {@code autoRelease = false}.
 */
public final class MylockLockExecutor implements LockExecutor<Guard> {
    private final Mylock mylock;

    /** Makes an executor on a client, which stays the caller's to close. */
    public MylockLockExecutor(Mylock mylock) {
        if (mylock == null) {
            throw new IllegalArgumentException("the client is null");
        }
        this.mylock = mylock;
    }

    /** Returns true, so lock4j passes on an expiry of 0 or less, and does not use its {@code lock4j.expire} setting. */
    @Override
    public boolean renewal() {
        return true;
    }

    /**
     * Waits in the lock's queue.
     *
     * @param key the lock's name
     * @param value not used: the guard tells holders apart
     * @param expire the milliseconds after which the lock ends, even if its holder is still at work. With 0 or less, it
     *     is renewed until it is released. Either way, a crash frees it within the client's TTL
     * @param acquireTimeout the milliseconds to wait
     * @return null only if the lock is still busy
     * @throws LockException if the database does not answer or cannot grant, or on an interrupt, which stays set
     */
    @Override
    public Guard acquire(String key, String value, long expire, long acquireTimeout) {
        LockSpec lock = expire > 0 ? mylock.mutex(key).maxHold(Duration.ofMillis(expire)) : mylock.mutex(key);
        try {
            return lock.tryAcquire(Duration.ofMillis(acquireTimeout)).orElse(null);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw failure("interrupted while waiting for " + lock, e);
        } catch (MylockException e) {
            throw failure(e.getMessage(), e);
        }
    }

    /** Releases the lock, and returns whether it was still held. It never touches a later holder's. */
    @Override
    public boolean releaseLock(String key, String value, Guard guard) {
        try (Guard released = guard) {
            return released.isHeld();
        } catch (LockLostException lost) {
            return false;
        }
    }

    private static LockException failure(String message, Exception cause) {
        LockException failure = new LockException(message);
        failure.initCause(cause);
        return failure;
    }
}
