package dev.mylock.integration;

import dev.mylock.Mylock;
import java.util.concurrent.locks.Lock;
import org.springframework.integration.support.locks.ExpirableLockRegistry;
import org.springframework.integration.support.locks.RenewableLockRegistry;

/** {@link MylockLockRegistry} for Spring Integration 6, which has neither type parameters nor {@code DistributedLock}. */
@SuppressWarnings({"rawtypes", "unchecked"})
public final class MylockLockRegistry6 extends Registry implements RenewableLockRegistry, ExpirableLockRegistry {
    /** Makes a registry whose keys are the locks' names. The client stays the caller's to close. */
    public MylockLockRegistry6(Mylock mylock) {
        this(mylock, "");
    }

    /** Makes a registry that puts a prefix before each key, in place of a region. */
    public MylockLockRegistry6(Mylock mylock, String prefix) {
        super(mylock, prefix);
    }

    /**
     * Returns a key's lock, without taking it. All those of one client and name are the same lock.
     *
     * @param key a {@code String}, a {@code UUID} or a number
     */
    @Override
    public Lock obtain(Object key) {
        return new RegistryLock(threadLock(key));
    }
}
