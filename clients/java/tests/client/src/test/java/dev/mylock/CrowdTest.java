package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.inThread;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.testkit.Database;
import dev.mylock.testkit.Proxy;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Alone, since each keeps the machine busy. */
@Isolated
class CrowdTest {
    @OnEachDriver
    void aThousandWaitersOnOneNameUseAtMostFourConnections(Database database) throws Exception {
        String name = uniqueName();
        AtomicInteger holding = new AtomicInteger();
        try (Proxy proxy = new Proxy(database.port());
                Mylock other = Mylock.connect(database.url());
                Mylock locks = Mylock.connect(database.urlVia(proxy.port()))) {
            Guard first = other.mutex(name).acquire();
            var waiters = IntStream.range(0, 1000)
                    .mapToObj(i -> inThread(() -> {
                        try (Guard guard = locks.mutex(name).acquire()) {
                            assertThat(holding.incrementAndGet()).isOne();
                            holding.decrementAndGet();
                            return guard.token();
                        }
                    }))
                    .toList();
            eventually(() -> database.claims(name) == 1001);
            assertThat(locks.statistics().waiting()).isEqualTo(1000);
            first.close();

            List<Long> tokens = new ArrayList<>();
            for (var waiter : waiters) {
                tokens.add(waiter.get());
            }
            assertThat(tokens).doesNotHaveDuplicates().allMatch(token -> token > first.token());
            assertThat(proxy.mostOpen()).isBetween(1, 4);
        }
        assertThat(database.claims(name)).isZero();
    }

    @Test
    void g8_aThousandWaitsThatEndAtOnceAreAllBusy() throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url());
                Guard held = locks.mutex(name).acquire()) {
            var waiters = IntStream.range(0, 1000)
                    .mapToObj(i -> inThread(() -> locks.mutex(name).tryAcquire(ofSeconds(2))))
                    .toList();
            for (var waiter : waiters) {
                assertThat(waiter.get()).isEmpty();
            }
            eventually(() -> anyDatabase().claims(name) == 1);
            assertThat(locks.statistics().busy()).isEqualTo(1000);
        }
    }

    @Test
    void waitersOnManyNamesUseAtMostFourConnections() throws Exception {
        String name = uniqueName();
        List<String> names = IntStream.range(0, 200).mapToObj(i -> name + i).toList();
        try (Proxy proxy = new Proxy(anyDatabase().port());
                Mylock other = Mylock.connect(anyDatabase().url());
                Mylock locks = Mylock.connect(anyDatabase().urlVia(proxy.port()))) {
            Guard all = other.multi(names).acquire();
            var waiters = names.stream()
                    .map(each -> inThread(locks.mutex(each)::acquire))
                    .toList();
            eventually(() -> anyDatabase().claims(name) == 400);
            all.close();
            for (var waiter : waiters) {
                waiter.get().close();
            }
            assertThat(proxy.mostOpen()).isBetween(1, 4);
        }
    }

    @Test
    void namesThatAreUsedOnceLeaveNoMemory() throws Exception {
        try (Mylock locks = Mylock.connect(anyDatabase().url());
                Guard keepsTheLease = locks.mutex(uniqueName()).acquire()) {
            List<WeakReference<String>> used =
                    IntStream.range(0, 5).mapToObj(i -> useOnce(locks)).toList();
            eventually(() -> {
                System.gc();
                return used.stream().allMatch(name -> name.get() == null);
            });
        }
    }

    /** In every way that keeps state by name. */
    private static WeakReference<String> useOnce(Mylock locks) {
        String name = uniqueName();
        ThreadLock lock = locks.reentrantLock(name);
        lock.lock();
        try {
            lock.guard().onLost(() -> System.out.println(name));
            lock.guard().setMaxHold(Duration.ofDays(1));
            assertThat(locks.mutex(name).tryAcquire()).isEmpty();
            assertThatThrownBy(() -> locks.mutex(name).acquire(ofMillis(20))).isInstanceOf(LockBusyException.class);
        } finally {
            lock.unlock();
        }
        locks.mutex(name).minHold(ofMillis(1)).tryAcquire().orElseThrow().close();
        return new WeakReference<>(name);
    }
}
