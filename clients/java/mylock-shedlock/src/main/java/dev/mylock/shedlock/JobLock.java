package dev.mylock.shedlock;

import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.MylockException;
import java.time.Duration;
import java.util.Optional;
import net.javacrumbs.shedlock.core.ClockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;

/**
 * A job's lock, until it is unlocked or an extension replaces it.
 *
 * <p>It is no {@code AbstractSimpleLock}, which refuses an unlock after a failed extension. ShedLock makes that call in
 * a {@code finally}, where the refusal would hide the job's own exception.
 */
final class JobLock implements SimpleLock {
    private final String name;
    private final Guard guard;
    private volatile boolean spent;

    JobLock(String name, Guard guard) {
        this.name = name;
        this.guard = guard;
    }

    @Override
    public void unlock() {
        requireUnspent();
        spent = true;
        try {
            guard.close();
        } catch (LockLostException ignored) {
            // The client has logged the loss, and throwing would hide the job's result.
        }
    }

    @Override
    public Optional<SimpleLock> extend(Duration lockAtMostFor, Duration lockAtLeastFor) {
        requireUnspent();
        // ShedLock's own checks of the two times are in this constructor.
        LockConfiguration times = new LockConfiguration(ClockProvider.now(), name, lockAtMostFor, lockAtLeastFor);
        try {
            // First, so that the old limit cannot end the lock during the round trip.
            guard.setMaxHold(times.getLockAtMostFor());
            guard.raiseMinHold(times.getLockAtLeastFor());
        } catch (LockLostException lost) {
            return Optional.empty();
        } catch (MylockException e) {
            throw new LockException(e.getMessage(), e);
        }
        spent = true;
        return Optional.of(new JobLock(name, guard));
    }

    private void requireUnspent() {
        if (spent) {
            throw new IllegalStateException(guard + " has been unlocked, or replaced by its extension");
        }
    }
}
