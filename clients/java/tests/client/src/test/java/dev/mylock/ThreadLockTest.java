package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.assertLost;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.inThread;
import static dev.mylock.testkit.Database.uniqueName;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.LockLostException.Reason;
import java.time.Duration;
import org.junit.jupiter.api.Test;

@SuppressWarnings("LockNotBeforeTry")
class ThreadLockTest {
    @Test
    void aThreadEntersAgainThroughAnyObjectAndOthersStayOut() throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            ThreadLock lock = locks.reentrantLock(name);
            lock.lock();
            assertThat(locks.reentrantLock(name).tryLock()).isTrue();
            assertThat(lock.tryLock(-1, MILLISECONDS)).isTrue();
            assertThat(lock.getHoldCount()).isEqualTo(3);
            assertThat(inThread(() -> lock.tryLock() || lock.tryLock(20, MILLISECONDS) || lock.isHeldByCurrentThread())
                            .get())
                    .isFalse();
            assertThatThrownBy(inThread(() -> {
                        lock.unlock();
                        return null;
                    })::get)
                    .hasCauseInstanceOf(IllegalMonitorStateException.class);

            lock.unlock();
            lock.unlock();
            assertThat(lock.isHeldByCurrentThread()).isTrue();
            assertThat(locks.mutex(name).tryAcquire()).isEmpty();
            lock.unlock();
            assertThat(anyDatabase().claims(name)).isZero();
            assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
        }
    }

    @Test
    void g2_enteringALostLockAgainFails() {
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            ThreadLock lock = locks.reentrantLock(uniqueName());
            lock.lock();
            lock.guard().setMaxHold(Duration.ofNanos(1));
            assertLost(lock::lock, Reason.MAX_HOLD);
            assertLost(lock::lockInterruptibly, Reason.MAX_HOLD);
            assertLost(lock::tryLock, Reason.MAX_HOLD);
            assertLost(() -> lock.tryLock(1, MILLISECONDS), Reason.MAX_HOLD);
            assertThat(lock.isHeldByCurrentThread()).isFalse();
            assertLost(lock::unlock, Reason.MAX_HOLD);

            assertThat(lock.tryLock()).isTrue();
            lock.unlock();
        }
    }

    @Test
    void aReaderEntersAgainPastAWaitingWriterButCannotWrite() throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            ThreadReadWriteLock lock = locks.reentrantReadWriteLock(name);
            lock.readLock().lock();
            locks.rwlock(name).read().tryAcquire().orElseThrow().close();
            var writer = inThread(locks.rwlock(name).write()::acquire);
            eventually(() -> anyDatabase().claims(name) == 2);
            lock.readLock().lock();

            assertThat(lock.writeLock().tryLock()).isFalse();
            assertThatIllegalStateException().isThrownBy(lock.writeLock()::lock);
            assertThatThrownBy(lock.writeLock()::unlock).isInstanceOf(IllegalMonitorStateException.class);
            lock.readLock().unlock();
            assertThat(writer.outcome()).isNotDone();
            lock.readLock().unlock();
            writer.get().close();
        }
    }

    @Test
    void g1_aWriterThatBecomesAReaderLetsNoWriterIn() {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            ThreadReadWriteLock lock = locks.reentrantReadWriteLock(name);
            lock.writeLock().lock();
            lock.readLock().lock();
            lock.writeLock().unlock();
            assertThat(locks.mutex(name).tryAcquire()).isEmpty();
            lock.readLock().unlock();
            assertThat(anyDatabase().claims(name)).isZero();
        }
    }
}
