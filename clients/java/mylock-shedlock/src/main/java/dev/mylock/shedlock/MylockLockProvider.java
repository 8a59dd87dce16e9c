package dev.mylock.shedlock;

import dev.mylock.Ending;
import dev.mylock.Guard;
import dev.mylock.LockSpec;
import dev.mylock.Mylock;
import dev.mylock.MylockException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.slf4j.LoggerFactory;

/**
 * Gives ShedLock 6 or 7 its locks. A job's name is the name of a {@linkplain Mylock#mutex mutex}.
 *
 * <p>{@code lockAtLeastFor} outlives an unlock and a crash. An extension can raise it, but never lowers it. {@code
 * lockAtMostFor} ends the lock of a job that hangs. It can be generous, since a crash frees the job within the client's
 * TTL or {@code lockAtLeastFor}. Both count from the grant.
 *
 * <p>A job whose lock is lost runs on, as with any provider. The loss is logged, and an extension then fails.
 *
 * <p>Each run is {@linkplain LockSpec#recorded recorded} in the history. ShedLock tells no provider of a job's exception,
 * so a job that throws reads {@code failed} only under {@link SchedulerLockRecording}, which Spring Boot turns on by itself,
 * or a {@link RecordingTaskExecutor}. Any other reads {@code ok} once it is unlocked.
 */
public final class MylockLockProvider implements ExtensibleLockProvider {
    private final Mylock mylock;
    private final boolean records;
    private final AtomicBoolean hasWarned = new AtomicBoolean();

    /** Makes a provider on a client, which stays the caller's to close. */
    public MylockLockProvider(Mylock mylock) {
        this(mylock, true);
    }

    private MylockLockProvider(Mylock mylock, boolean records) {
        if (mylock == null) {
            throw new IllegalArgumentException("the client is null");
        }
        this.mylock = mylock;
        this.records = records;
    }

    /** Returns a provider on the same client that records no runs. */
    public MylockLockProvider withoutHistory() {
        return new MylockLockProvider(mylock, false);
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
            return (records ? mylock.mutex(name).recorded() : mylock.mutex(name))
                    .minHold(configuration.getLockAtLeastFor())
                    .maxHold(configuration.getLockAtMostFor())
                    .tryAcquire()
                    .map(guard -> start(name, guard));
        } catch (MylockException e) {
            throw new LockException(e.getMessage(), e);
        }
    }

    private SimpleLock start(String name, Guard guard) {
        guard.setEnding(Ending.OK);
        if (!Attempt.granted(guard) && records && !hasWarned.getAndSet(true)) {
            LoggerFactory.getLogger(MylockLockProvider.class)
                    .warn(
                            "the history will read \"ok\" for {} even if its job throws, since ShedLock does not say so; import"
                                    + " SchedulerLockRecording for @SchedulerLock methods, or wrap the executor in a RecordingTaskExecutor",
                            guard);
        }
        return new JobLock(name, guard);
    }
}
