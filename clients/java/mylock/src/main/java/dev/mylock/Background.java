package dev.mylock;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeoutException;
import org.slf4j.LoggerFactory;

/** Threads that all clients share. They end when idle, and never keep the process alive. */
final class Background {
    /** For whatever may block: the application's callbacks, logins and waits. Each task has a thread to itself. */
    static final Executor POOL =
            new ThreadPoolExecutor(0, Integer.MAX_VALUE, 5, SECONDS, new SynchronousQueue<>(), named("mylock-task"));

    private static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, named("mylock-timer"));

    /** A log handler may block, so messages wait in a queue, and are dropped when that is full. */
    private static final Executor LOG = new ThreadPoolExecutor(
            0,
            1,
            5,
            SECONDS,
            new ArrayBlockingQueue<>(256),
            named("mylock-log"),
            new ThreadPoolExecutor.DiscardPolicy());

    static {
        TIMER.setRemoveOnCancelPolicy(true);
        TIMER.setKeepAliveTime(5, SECONDS);
        TIMER.allowCoreThreadTimeOut(true);
    }

    private Background() {}

    static ThreadFactory named(String name) {
        return task -> {
            Thread thread = new Thread(task, name);
            thread.setDaemon(true);
            return thread;
        };
    }

    /** The task must not block. */
    static Future<?> after(long nanos, Runnable task) {
        return TIMER.schedule(task, nanos, NANOSECONDS);
    }

    static void warn(String message, Throwable cause) {
        LOG.execute(() -> LoggerFactory.getLogger(Mylock.class).warn(message, cause));
    }

    /** Returns whether the future ended in time, well or not. */
    static boolean await(Future<?> future, long nanos) throws InterruptedException {
        try {
            future.get(nanos, NANOSECONDS);
            return true;
        } catch (ExecutionException | TimeoutException failedOrLate) {
            return future.isDone();
        }
    }

    /** The same, but an interrupt only stays set. */
    static boolean awaitUninterruptibly(Future<?> future, long millis) {
        long start = Moment.millis();
        boolean interrupted = false;
        try {
            while (true) {
                try {
                    return await(future, MILLISECONDS.toNanos(millis - (Moment.millis() - start)));
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
