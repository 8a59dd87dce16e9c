package dev.mylock.shedlock;

import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockingTaskExecutor;

/** Wraps an executor whose locks come from a {@link MylockLockProvider}, so that a task which throws reads {@code failed}. */
public final class RecordingTaskExecutor implements LockingTaskExecutor {
    private final LockingTaskExecutor executor;

    /** Wraps one that locks and runs on its caller's thread, as {@code DefaultLockingTaskExecutor} does. */
    public RecordingTaskExecutor(LockingTaskExecutor executor) {
        if (executor == null) {
            throw new IllegalArgumentException("the executor is null");
        }
        this.executor = executor;
    }

    @Override
    public void executeWithLock(Runnable task, LockConfiguration configuration) {
        try {
            executeWithLock((Task) task::run, configuration);
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable undeclared) {
            // As ShedLock's own executor does.
            throw new IllegalStateException(undeclared);
        }
    }

    @Override
    public void executeWithLock(Task task, LockConfiguration configuration) throws Throwable {
        TaskWithResult<Void> withResult = () -> {
            task.call();
            return null;
        };
        executeWithLock(withResult, configuration);
    }

    @Override
    public <T> TaskResult<T> executeWithLock(TaskWithResult<T> task, LockConfiguration configuration) throws Throwable {
        try (Attempt attempt = Attempt.begin()) {
            TaskWithResult<T> watched = () -> attempt.run(task);
            return executor.executeWithLock(watched, configuration);
        }
    }
}
