package dev.mylock.springtest;

import static dev.mylock.springtest.Locks.loseCurrent;
import static dev.mylock.springtest.Locks.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.mylock.Ending;
import dev.mylock.Guard;
import dev.mylock.LockBusyException;
import dev.mylock.LockLostException;
import dev.mylock.LockUnavailableException;
import dev.mylock.Mylock;
import dev.mylock.spring.CurrentLock;
import dev.mylock.spring.DistributedLock;
import dev.mylock.testkit.Database;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;

/** What the annotation's attributes mean, apart from transactions. */
class AnnotationTest {
    private static ConfigurableApplicationContext app;

    private final String name = Database.uniqueName();
    private final Locks locks = new Locks(App.SERVER);
    private final Mylock client = app.getBean(Mylock.class);
    private final Locked locked = app.getBean(Locked.class);
    private final Methods methods = app.getBean(Methods.class);

    public record Order(String customer) {}

    interface Contract<T> {
        @DistributedLock(name = "#{#p0}")
        void inherited(T name, Runnable work);
    }

    @Retention(RetentionPolicy.RUNTIME)
    @DistributedLock(name = "#{#name}")
    @interface LockedByName {}

    @EnableAsync(proxyTargetClass = true)
    static class Methods implements Contract<String> {
        @DistributedLock(name = "#{#name}/${test.region}/#{#key}", waitFor = "${test.wait}")
        public void template(String name, Object key, Runnable work) {
            work.run();
        }

        @DistributedLock(name = "#{#name + '/' + #order.customer}")
        public void concatenated(String name, Order order, Runnable work) {
            work.run();
        }

        @DistributedLock(name = {"#{#p0}/from", "#{#p0}/#{#to ?: 'nobody'}"})
        public void two(String name, String to, Runnable work) {
            work.run();
        }

        @DistributedLock(name = "#{#name}", shared = true, waitFor = "0")
        public void read(String name, Runnable work) {
            work.run();
        }

        @DistributedLock(name = "#{#name}", limit = 2, waitFor = "0")
        public void limited(String name, Runnable work) {
            work.run();
        }

        @DistributedLock(name = "#{#name}", skipIfBusy = true, minHold = "10m")
        public Optional<String> oncePerPeriod(String name, Supplier<String> work) {
            return Optional.of(work.get());
        }

        @DistributedLock(name = "#{#name}", maxHold = "50ms")
        public void bounded(String name, Runnable work) {
            work.run();
        }

        @DistributedLock(name = "#{#name}", recorded = true)
        public void recorded(String name, Runnable work) {
            work.run();
        }

        @DistributedLock(name = "#{#name}")
        public void interruptible(String name) throws InterruptedException {}

        @Async
        @DistributedLock(name = "#{#name}")
        public CompletableFuture<Thread> async(String name, Supplier<CompletableFuture<Thread>> work) {
            return work.get();
        }

        @LockedByName
        void composed(String name, Runnable work) {
            work.run();
        }

        @Override
        public void inherited(String name, Runnable work) {
            work.run();
        }
    }

    @BeforeAll
    static void start() {
        app = App.on(App.SERVER).set("test.region=eu", "test.wait=300ms").start(Locked.class, Methods.class);
    }

    @AfterAll
    static void stop() {
        app.close();
    }

    @AfterEach
    void nothingStays() {
        assertThat(client.statistics().held()).isZero();
        assertThatIllegalStateException().isThrownBy(CurrentLock::guard);
    }

    @Test
    void aRecordedCallReadsFailedIfItThrowsOrTheTransactionAroundItRollsBack() {
        Runnable failing = () -> {
            throw new IllegalStateException();
        };
        locked.plain(name, () -> {});
        assertThatIllegalStateException().isThrownBy(() -> methods.recorded(name, failing));
        methods.recorded(
                name, () -> assertThatIllegalStateException().isThrownBy(() -> locked.inTransaction(name, failing)));
        assertThatIllegalStateException()
                .isThrownBy(() -> locked.onlyReadCommitted(() -> {
                    methods.recorded(name, () -> {});
                    failing.run();
                }));
        locked.onlyReadCommitted(() -> methods.recorded(name, () -> {}));
        methods.recorded(name, () -> CurrentLock.guard().setEnding(Ending.STOPPED));
        assertThat(locks.database().history("outcome", name))
                .containsExactly("failed", "ok", "failed", "ok", "stopped");
    }

    private Runnable holds(String... endings) {
        return () -> assertThat(locks.names(name))
                .containsExactlyElementsOf(
                        Arrays.stream(endings).map(it -> name + it).toList());
    }

    @Test
    void namesComeFromArgumentsAndProperties() {
        methods.template(name, 42, holds("/eu/42"));
        methods.template(name, List.of("a", "b", "a"), holds("/eu/a", "/eu/b"));
        methods.template(name, new long[] {1, 2}, holds("/eu/1", "/eu/2"));
        methods.concatenated(name, new Order("ann"), holds("/ann"));
        methods.two(name, null, holds("/from", "/nobody"));
    }

    @Test
    void equalKeysGiveOneName() {
        methods.template(
                name, List.of(new BigDecimal("10.0"), new BigDecimal("10.00"), Optional.of(10), 10L), holds("/eu/10"));
        Object proxy = new ProxyFactory(new ArrayDeque<>(List.of(1)).iterator()).getProxy();
        for (Object key : List.of(Optional.empty(), proxy)) {
            assertThatIllegalArgumentException().isThrownBy(() -> methods.template(name, key, Locked::mustNotRun));
        }
    }

    @Test
    void anArgumentsTextStaysText() {
        for (String text : List.of("#{1 + 1}", "${test.region}", "' + #name + '", "null")) {
            methods.template(name, text, holds("/eu/" + text));
            methods.concatenated(name, new Order(text), holds("/" + text));
        }
    }

    @Test
    void aNullKeyIsAnErrorAlsoInAConcatenation() {
        List<Runnable> calls = List.of(
                () -> locked.plain(null, Locked::mustNotRun),
                () -> methods.template(name, null, Locked::mustNotRun),
                () -> methods.template(name, Arrays.asList("a", null), Locked::mustNotRun),
                () -> methods.concatenated(null, new Order("ann"), Locked::mustNotRun),
                () -> methods.concatenated(name, new Order(null), Locked::mustNotRun),
                () -> methods.concatenated(name, null, Locked::mustNotRun));
        calls.forEach(call ->
                assertThatIllegalArgumentException().isThrownBy(call::run).withMessageContaining("null"));
    }

    @Test
    void aKeyThatNamesNothingIsAnError() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> methods.template(name, new Object(), Locked::mustNotRun))
                .withMessageContaining("use its id");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> methods.template(name, List.of(), Locked::mustNotRun))
                .withMessageContaining("no name");
    }

    @Test
    void anAnnotationCanBeInheritedOrComposed() {
        methods.inherited(name, () -> assertThat(CurrentLock.token()).isPositive());
        methods.composed(name, () -> assertThat(CurrentLock.token()).isPositive());
    }

    @Test
    void aBusyLockThrowsAfterTheWait() throws Exception {
        try (Guard guard = client.mutex(name + "/eu/1").acquire()) {
            long start = System.nanoTime();
            assertThatThrownBy(() -> methods.template(name, 1, Locked::mustNotRun))
                    .isInstanceOf(LockBusyException.class);
            assertThat(Duration.ofNanos(System.nanoTime() - start))
                    .isBetween(Duration.ofMillis(300), Duration.ofSeconds(9));
        }
    }

    @Test
    void aMinimumHoldSkipsTheRestOfThePeriod() {
        assertThat(methods.oncePerPeriod(name, () -> "ran")).contains("ran");
        assertThat(methods.oncePerPeriod(name, () -> "ran again")).isEmpty();
    }

    @Test
    void skippingDoesNotHideTheMethodsOwnBusyLock() {
        assertThatThrownBy(() -> methods.oncePerPeriod(name, () -> {
                    throw new LockBusyException("another lock");
                }))
                .hasMessage("another lock");
    }

    @Test
    void readersShareAndALimitCounts() throws Exception {
        try (Guard first = client.rwlock(name).read().acquire()) {
            methods.read(name, holds("", ""));
            methods.limited(name, holds("", ""));
            try (Guard second = client.rwlock(name).read().acquire()) {
                methods.read(name, holds("", "", ""));
                assertThatThrownBy(() -> methods.limited(name, Locked::mustNotRun))
                        .isInstanceOf(LockBusyException.class);
            }
        }
    }

    @Test
    void aMaximumHoldEndsTheLockAndTheCallerIsTold() {
        assertThatThrownBy(() -> methods.bounded(
                        name, () -> until(() -> !CurrentLock.guard().isHeld())))
                .isInstanceOfSatisfying(
                        LockLostException.class,
                        e -> assertThat(e.reason()).isEqualTo(LockLostException.Reason.MAX_HOLD));
    }

    @Test
    void theUsersExceptionWinsOverALostLock() {
        RuntimeException own = new ArithmeticException();
        Runnable work = () -> {
            loseCurrent();
            throw own;
        };
        assertThatThrownBy(() -> locked.plain(name, work)).isSameAs(own);
        assertThatThrownBy(() -> locked.inTransaction(name, work)).isSameAs(own);
        assertThat(own.getSuppressed()).hasSize(2).hasOnlyElementsOfType(LockLostException.class);
    }

    @Test
    void anInnerCallTakesOnlyTheNamesThatAreMissing() {
        locked.plain(name + "/to", () -> {
            long outer = CurrentLock.token();
            methods.two(name, "to", () -> {
                holds("/from", "/to").run();
                assertThat(CurrentLock.guard(name + "/to").token()).isEqualTo(outer);
                assertThat(CurrentLock.token())
                        .isEqualTo(locks.database()
                                .number("SELECT token FROM mylock_locks WHERE name = '" + name + "/from'"));
            });
            holds("/to").run();
        });
    }

    @Test
    void aLostLockIsNotEnteredAgain() {
        assertThatThrownBy(() -> locked.plain(name, () -> {
                    loseCurrent();
                    locked.plain(name, Locked::mustNotRun);
                }))
                .isInstanceOf(LockLostException.class);
    }

    @Test
    void aWriterMayReadButAReaderMayNotWrite() {
        locked.plain(name, () -> methods.read(name, holds("")));
        assertThatIllegalStateException()
                .isThrownBy(() -> methods.read(name, () -> locked.plain(name, Locked::mustNotRun)))
                .withMessageContaining("stricter lock first");
    }

    @Test
    void anInterruptEndsTheWaitAndIsNotSwallowed() {
        Thread.currentThread().interrupt();
        Throwable failure = catchThrowable(() -> locked.plain(name, Locked::mustNotRun));
        Throwable declared = catchThrowable(() -> methods.interruptible(name));
        assertThat(Thread.interrupted()).isFalse();
        assertThat(failure).isInstanceOf(LockUnavailableException.class).hasCauseInstanceOf(InterruptedException.class);
        assertThat(declared).isInstanceOf(InterruptedException.class);
    }

    @Test
    void anAsyncMethodIsLockedOnTheThreadThatRunsIt() {
        CompletableFuture<Thread> runner = methods.async(name, () -> {
            CurrentLock.guard().check();
            return CompletableFuture.completedFuture(Thread.currentThread());
        });
        assertThat(runner.join()).isNotSameAs(Thread.currentThread());
        assertThatThrownBy(methods.async(name, CompletableFuture::new)::join).hasMessageContaining("unfinished future");
    }
}
