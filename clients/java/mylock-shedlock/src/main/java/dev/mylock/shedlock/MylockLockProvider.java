package dev.mylock.shedlock;

import dev.mylock.Mylock;
import dev.mylock.MylockException;
import java.util.Optional;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;

/**
 * Gives ShedLock 6 or 7 its locks. A job's name is the name of a {@linkplain Mylock#mutex mutex}.
 *
 * <p>{@code lockAtLeastFor} outlives an unlock and a crash. An extension can raise it, but never lowers it. {@code
 * lockAtMostFor} ends the lock of a job that hangs. It can be generous, since a crash frees the job within the client's
 * TTL or {@code lockAtLeastFor}. Both count from the grant.
 *
 * <p>A job whose lock is lost runs on, as with any provider. The loss is logged, and an extension then fails.
 */
public final class MylockLockProvider implements ExtensibleLockProvider {
    private final Mylock mylock;

    /** Makes a provider on a client, which stays the caller's to close. */
    public MylockLockProvider(Mylock mylock) {
        if (mylock == null) {
            throw new IllegalArgumentException("the client is null");
        }
        this.mylock = mylock;
    }

    /**
     * Takes the lock, and is empty if anyone has it, this thread included. An interrupt does not end it.
     *
     * @throws LockException if the database does not answer within five seconds, or cannot grant
     * @throws IllegalArgumentException if {@code lockAtMostFor} is zero, which would protect nothing
     */
    @Override
    public Optional<SimpleLock> lock(LockConfiguration configuration) {
        String name = configuration.getName();
        try {
            return mylock.mutex(name)
                    .minHold(configuration.getLockAtLeastFor())
                    .maxHold(configuration.getLockAtMostFor())
                    .tryAcquire()
                    .map(guard -> new JobLock(name, guard));
        } catch (MylockException e) {
            throw new LockException(e.getMessage(), e);
        }
    }
}
