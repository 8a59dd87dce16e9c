package dev.mylock.shedlock;

import dev.mylock.Ending;
import dev.mylock.Guard;
import net.javacrumbs.shedlock.core.LockingTaskExecutor.TaskWithResult;

/**
 * One call of ShedLock for a job. ShedLock tells no provider of a job's exception, but it locks and runs on one thread,
 * so that is how the lock and the exception meet.
 */
final class Attempt implements AutoCloseable {
    /** Set only until the job starts, so that a lock which the job itself takes is not mistaken for its own. */
    private static final ThreadLocal<Attempt> LOCKING = new ThreadLocal<>();

    /** Stays null for a job of another provider, and for one that runs under an outer job's lock. */
    private Guard guard;

    private Attempt() {}

    static Attempt begin() {
        Attempt attempt = new Attempt();
        LOCKING.set(attempt);
        return attempt;
    }

    /** Returns whether the job's exception will be seen. */
    static boolean granted(Guard guard) {
        Attempt attempt = LOCKING.get();
        if (attempt != null) {
            attempt.guard = guard;
        }
        return attempt != null;
    }

    <T> T run(TaskWithResult<T> job) throws Throwable {
        LOCKING.remove();
        try {
            return job.call();
        } catch (Throwable thrown) {
            if (guard != null) {
                guard.setEnding(Ending.FAILED);
            }
            throw thrown;
        }
    }

    @Override
    public void close() {
        LOCKING.remove();
    }
}
