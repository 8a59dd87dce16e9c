package dev.mylock.integration;

import dev.mylock.Mylock;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/**
 * Gives Spring Integration 7 its locks, also for a {@code LockRegistryLeaderInitiator}. Version 6 needs {@link
 * MylockLockRegistry6}.
 *
 * <p>Each lock is a {@link Mylock#reentrantLock}: fair, owned by a thread, and renewed until it is unlocked. A TTL
 * argument ends it that long after the call, even if its holder is still at work, and replaces any earlier TTL.
 *
 * <p>A try returns false only if the lock is busy. If the database fails, or a lost lock is entered again, it throws
 * {@code CannotAcquireLockException}. A wait without a limit lasts through outages. The last unlock of a lost lock
 * throws {@link java.util.ConcurrentModificationException}.
 */
public final class MylockLockRegistry extends Registry
        implements RenewableLockRegistry<DistributedLock>, ExpirableLockRegistry<DistributedLock> {
    /** Makes a registry whose keys are the locks' names. The client stays the caller's to close. */
    public MylockLockRegistry(Mylock mylock) {
        this(mylock, "");
    }

    /** Makes a registry that puts a prefix before each key, in place of a region. */
    public MylockLockRegistry(Mylock mylock, String prefix) {
        super(mylock, prefix);
    }

    /**
     * Returns a key's lock, without taking it. All those of one client and name are the same lock.
     *
     * @param key a {@code String}, a {@code UUID} or a number
     */
    @Override
    public DistributedLock obtain(Object key) {
        return new TtlLock(this, key);
    }
}
