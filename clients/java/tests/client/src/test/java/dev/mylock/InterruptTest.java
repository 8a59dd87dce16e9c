package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.inThread;
import static dev.mylock.testkit.Database.uniqueName;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import java.time.Duration;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;

class InterruptTest {
    @OnEachDriver
    void g7_anInterruptAtAnyPointLeavesNoClaim(Database database) throws Exception {
        String name = uniqueName();
        Random random = new Random(1);
        try (Mylock locks = Mylock.connect(database.url())) {
            for (int i = 0; i < 100; i++) {
                // A guard that is returned keeps its minimum hold, so each round has a name of its own.
                String own = name + "/" + i + "/";
                LockSpec spec = locks.mutex(own).minHold(Duration.ofHours(i % 2));
                var caller = inThread(() -> {
                    try {
                        spec.acquire().close();
                        return true;
                    } catch (InterruptedException e) {
                        return false;
                    }
                });
                LockSupport.parkNanos(1000L << random.nextInt(15));
                caller.thread().interrupt();
                if (!caller.get() || i % 2 == 0) {
                    locks.mutex(own).acquire(Child.PATIENCE).close();
                }
            }
            assertThat(locks.statistics().held()).isZero();
        }
    }

    @Test
    void anInterruptedThreadCanTryAndReleaseAndStaysInterrupted() throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            var caller = inThread(() -> {
                Thread.currentThread().interrupt();
                locks.mutex(name).tryAcquire().orElseThrow().close();
                return Thread.interrupted();
            });
            assertThat(caller.get()).isTrue();
            assertThat(anyDatabase().claims(name)).isZero();
        }
    }

    @Test
    void g5_lockKeepsItsPlaceThroughAnInterrupt() throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            Guard first = locks.mutex(name).acquire();
            var waiter = inThread(() -> {
                ThreadLock lock = locks.reentrantLock(name);
                lock.lock();
                try {
                    assertThat(Thread.currentThread().isInterrupted()).isTrue();
                    return lock.guard().token();
                } finally {
                    lock.unlock();
                }
            });
            eventually(() -> anyDatabase().claims(name) == 2);
            long place = anyDatabase().number("SELECT MAX(token) FROM mylock_locks WHERE name = '" + name + "'");
            waiter.thread().interrupt();
            first.close();
            assertThat(waiter.get()).isEqualTo(place);
        }
    }
}
