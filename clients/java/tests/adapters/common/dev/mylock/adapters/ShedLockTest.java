package dev.mylock.adapters;

import static java.time.Duration.ZERO;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.Guard;
import dev.mylock.LockUnavailableException;
import dev.mylock.shedlock.MylockLockProvider;
import dev.mylock.shedlock.RecordingTaskExecutor;
import dev.mylock.shedlock.SchedulerLockRecording;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockExtender;
import net.javacrumbs.shedlock.core.LockExtender.LockCanNotBeExtendedException;
import net.javacrumbs.shedlock.core.LockingTaskExecutor.Task;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import net.javacrumbs.shedlock.support.KeepAliveLockProvider;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.MapPropertySource;

class ShedLockTest extends TwoClients {
    private LockConfiguration times(Duration atMost, Duration atLeast) {
        return new LockConfiguration(Instant.now(), name, atMost, atLeast);
    }

    private Optional<SimpleLock> lock(Duration atMost, Duration atLeast) {
        return new MylockLockProvider(client).lock(times(atMost, atLeast));
    }

    private void runJob(Duration atMost, Task job) throws Throwable {
        new DefaultLockingTaskExecutor(new MylockLockProvider(client)).executeWithLock(job, times(atMost, ZERO));
    }

    @Test
    void aLockKeepsOutItsOwnThreadTooUntilItIsUnlocked() {
        SimpleLock lock = lock(HOUR, ZERO).orElseThrow();
        assertThat(lock(HOUR, ZERO)).isEmpty();
        assertThat(isFree()).isFalse();
        lock.unlock();
        assertThat(isFree()).isTrue();
    }

    @Test
    void aNestedJobOfTheSameNameRunsUnderTheOuterLock() throws Throwable {
        AtomicBoolean ran = new AtomicBoolean();
        runJob(HOUR, () -> {
            runJob(HOUR, () -> ran.set(true));
            assertThat(isFree()).isFalse();
        });
        assertThat(ran).isTrue();
    }

    @Test
    void lockAtLeastForOutlivesTheUnlock() throws Exception {
        long start = System.nanoTime();
        lock(HOUR, A_WHILE).orElseThrow().unlock();
        takeOver();
        assertThat(since(start)).isGreaterThanOrEqualTo(A_WHILE);
    }

    @Test
    void lockAtMostForEndsALiveHoldersLockAndItsUnlockSparesTheNext() throws Exception {
        SimpleLock late = lock(Duration.ofMillis(50), ZERO).orElseThrow();
        // The time itself is under test: the first try after it must succeed.
        Thread.sleep(51);
        assertThat(late.extend(HOUR, HOUR)).isEmpty();
        SimpleLock next = lock(HOUR, ZERO).orElseThrow();
        late.unlock();
        assertThat(isFree()).isFalse();
        next.unlock();
        assertThat(isFree()).isTrue();
        assertThat(database.history("outcome", name)).containsExactly("stopped", "ok");
    }

    @Test
    void aTaskThatThrowsReadsFailedAndOneThatRecoversDoesNot() throws Throwable {
        MylockLockProvider provider = new MylockLockProvider(client);
        var executor = new RecordingTaskExecutor(new DefaultLockingTaskExecutor(provider));
        Runnable failing = () -> {
            throw new ArithmeticException();
        };
        Runnable recovering = () -> {
            for (String inner : List.of(name, name + "/inner")) {
                var times = new LockConfiguration(Instant.now(), inner, HOUR, ZERO);
                assertThatThrownBy(() -> executor.executeWithLock(failing, times))
                        .isInstanceOf(ArithmeticException.class);
            }
        };
        executor.executeWithLock(recovering, times(HOUR, ZERO));
        Task extended = () -> {
            LockExtender.extendActiveLock(HOUR, ZERO);
            throw new IOException();
        };
        assertThatThrownBy(() -> executor.executeWithLock(extended, times(HOUR, ZERO)))
                .isInstanceOf(IOException.class);
        assertThat(executor.executeWithLock(() -> 7, times(HOUR, ZERO)).getResult())
                .isEqualTo(7);
        provider.withoutHistory().lock(times(HOUR, ZERO)).orElseThrow().unlock();
        assertThat(database.history("outcome", name)).containsExactly("ok", "failed", "ok", "failed");
    }

    @EnableSchedulerLock(defaultLockAtMostFor = "1h")
    @Import(SchedulerLockRecording.class)
    static class Job {
        @SchedulerLock(name = "${job}")
        public Optional<Integer> divide(int divisor) {
            return Optional.of(6 / divisor);
        }
    }

    @Test
    void anAnnotatedMethodThatThrowsReadsFailed() throws Exception {
        try (var context = new AnnotationConfigApplicationContext()) {
            context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", Map.of("job", name)));
            context.registerBean(MylockLockProvider.class, () -> new MylockLockProvider(client));
            context.register(Job.class);
            context.refresh();
            Job job = context.getBean(Job.class);
            assertThatThrownBy(() -> job.divide(0)).isInstanceOf(ArithmeticException.class);
            assertThat(job.divide(2)).contains(3);
            takeOver();
            assertThat(job.divide(0)).isEmpty();
        }
        assertThat(database.history("outcome", name)).containsExactly("failed", "ok");
    }

    @Test
    void anExtensionRaisesLockAtLeastForAndNeverLowersIt() {
        SimpleLock raised = lock(HOUR, ZERO).orElseThrow().extend(HOUR, HOUR).orElseThrow();
        raised.extend(HOUR, ZERO).orElseThrow().unlock();
        assertThat(isFree()).isFalse();
    }

    @Test
    void anExtensionCanShortenLockAtMostFor() throws Exception {
        lock(HOUR, ZERO).orElseThrow().extend(Duration.ofMillis(50), ZERO);
        takeOver().check();
    }

    @Test
    void aLockThatIsUnlockedOrExtendedRefusesAllCalls() {
        SimpleLock first = lock(HOUR, ZERO).orElseThrow();
        SimpleLock second = first.extend(HOUR, ZERO).orElseThrow();
        assertThatIllegalStateException().isThrownBy(first::unlock);
        assertThatIllegalStateException().isThrownBy(() -> first.extend(HOUR, ZERO));
        assertThat(isFree()).isFalse();
        second.unlock();
        assertThatIllegalStateException().isThrownBy(second::unlock);
        assertThatIllegalStateException().isThrownBy(() -> second.extend(HOUR, ZERO));
    }

    @Test
    void badTimesChangeNothing() {
        assertThatIllegalArgumentException().isThrownBy(() -> lock(ZERO, ZERO));
        SimpleLock lock = lock(HOUR, ZERO).orElseThrow();
        assertThatIllegalArgumentException().isThrownBy(() -> lock.extend(A_WHILE, HOUR));
        lock.unlock();
        assertThat(isFree()).isTrue();
    }

    @Test
    void lockExtenderKeepsAJobsLockPastItsFirstLimit() throws Throwable {
        runJob(A_WHILE, () -> {
            LockExtender.extendActiveLock(HOUR, ZERO);
            assertStaysTaken(A_WHILE.plusMillis(500));
        });
        assertThat(isFree()).isTrue();
    }

    @Test
    void aJobThatCannotExtendItsLostLockEndsWithThatException() {
        Guard[] next = new Guard[1];
        assertThatThrownBy(() -> runJob(HOUR, () -> {
                    next[0] = loseInAnOutage();
                    LockExtender.extendActiveLock(HOUR, ZERO);
                }))
                .isInstanceOf(LockCanNotBeExtendedException.class);
        next[0].close();
        assertThat(client.statistics().held()).isZero();
    }

    @Test
    void keepAliveExtendsTheLockAndUnlocksItsLastExtension() throws Exception {
        // ShedLock extends no sooner than after 15 s.
        ScheduledThreadPoolExecutor hurried = new ScheduledThreadPoolExecutor(1) {
            @Override
            public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, long delay, long period, TimeUnit unit) {
                return super.scheduleAtFixedRate(task, 10, 10, TimeUnit.MILLISECONDS);
            }
        };
        try {
            SimpleLock lock = new KeepAliveLockProvider(new MylockLockProvider(client), hurried)
                    .lock(times(HOUR, ZERO))
                    .orElseThrow();
            // An extension that failed would be the last.
            await(() -> hurried.getCompletedTaskCount() >= 3);
            assertThat(isFree()).isFalse();
            lock.unlock();
            assertThat(isFree()).isTrue();
        } finally {
            hurried.shutdownNow();
        }
    }

    @Test
    void anOutageIsAnErrorAndNotASkippedJob() throws Exception {
        cable.cut();
        assertThatThrownBy(() -> lock(HOUR, ZERO))
                .isInstanceOf(LockException.class)
                .hasCauseInstanceOf(LockUnavailableException.class);
    }

    @Test
    void anInterruptedThreadLocksAndUnlocks() {
        Thread.currentThread().interrupt();
        lock(HOUR, ZERO).orElseThrow().unlock();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(isFree()).isTrue();
    }
}
