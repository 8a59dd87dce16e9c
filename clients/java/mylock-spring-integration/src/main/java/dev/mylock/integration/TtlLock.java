package dev.mylock.integration;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.mylock.LockLostException;
import java.time.Duration;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.support.locks.DistributedLock;

/** Adds the TTL arguments of version 7, as maximum holds. */
final class TtlLock extends RegistryLock implements DistributedLock {
    private final Registry registry;

    TtlLock(Registry registry, Object key) {
        super(registry.threadLock(key));
        this.registry = registry;
    }

    @Override
    public void lock(Duration ttl) {
        Duration hold = registry.maxHold(ttl);
        lock();
        limit(hold);
    }

    @Override
    public boolean tryLock(Duration wait, Duration ttl) throws InterruptedException {
        Duration hold = registry.maxHold(ttl);
        boolean isGranted = tryLock(NANOSECONDS.convert(wait), NANOSECONDS);
        if (isGranted) {
            limit(hold);
        }
        return isGranted;
    }

    private void limit(Duration hold) {
        try {
            lock.guard().setMaxHold(hold);
        } catch (LockLostException lost) {
            // A caller who sees an exception will not unlock.
            try {
                lock.unlock();
            } catch (LockLostException again) {
                lost.addSuppressed(again);
            }
            throw new CannotAcquireLockException(lost.getMessage(), lost);
        }
    }
}
