package dev.mylock.adapters;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.LockUnavailableException;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.integration.store.SimpleMessageStore;
import org.springframework.integration.support.MessageBuilder;
import org.springframework.integration.util.CheckedRunnable;

@SuppressWarnings("LockNotBeforeTry") // Closing the client releases what a test leaves.
class LockRegistryTest extends TwoClients {
    private Lock obtain() {
        return Registries.on(client).obtain(name);
    }

    @Test
    void aThreadEntersAgainAndKeepsOthersOutUntilItsLastUnlock() throws Exception {
        obtain().lock();
        assertThat(obtain().tryLock()).isTrue();
        assertThat(CompletableFuture.supplyAsync(obtain()::tryLock, task -> new Thread(task).start())
                        .get())
                .isFalse();
        obtain().unlock();
        assertThat(isFree()).isFalse();
        obtain().unlock();
        assertThat(isFree()).isTrue();
        assertThatThrownBy(obtain()::unlock).isInstanceOf(IllegalMonitorStateException.class);
        assertThatThrownBy(() -> Registries.on(client).renewLock(name))
                .isInstanceOf(IllegalMonitorStateException.class);
    }

    @Test
    void aBusyLockIsFalseOrATimeout() throws Exception {
        takeOver();
        assertThat(obtain().tryLock(50, MILLISECONDS)).isFalse();
        assertThatThrownBy(() -> Registries.on(client).executeLocked(name, Duration.ofMillis(50), () -> "ran"))
                .isInstanceOf(TimeoutException.class);
    }

    @Test
    void anOutageIsNeverBusy() throws Exception {
        cable.cut();
        assertThatThrownBy(obtain()::tryLock)
                .isInstanceOf(CannotAcquireLockException.class)
                .hasCauseInstanceOf(LockUnavailableException.class);
    }

    @Test
    void anInterruptedWaiterLeavesTheQueue() throws Exception {
        takeOver();
        interruptWhenQueued();
        assertThatThrownBy(obtain()::lockInterruptibly).isInstanceOf(InterruptedException.class);
        await(() -> database.claims(name) == 1);
    }

    @Test
    void aLostLockCannotBeEnteredOrRenewedAndItsUnlockSaysSo() throws Exception {
        Lock lock = obtain();
        lock.lock();
        Registries.on(client).renewLock(name);
        Guard next = loseInAnOutage();
        assertThatThrownBy(lock::tryLock)
                .isInstanceOf(CannotAcquireLockException.class)
                .hasCauseInstanceOf(LockLostException.class);
        assertThatIllegalStateException().isThrownBy(() -> Registries.on(client).renewLock(name));
        assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
        next.close();
        lock.lock();
        assertThat(isFree()).isFalse();
    }

    @Test
    void executeLockedHoldsTheLockForItsTask() throws Exception {
        var registry = Registries.on(client);
        assertThat(registry.executeLocked(name, () -> isFree())).isFalse();
        assertThat(registry.executeLocked(name, HOUR, () -> isFree())).isFalse();
        assertThat(isFree()).isTrue();
    }

    @Test
    void aTasksOwnExceptionIsNotHiddenByTheLoss() {
        var registry = Registries.on(client);
        CheckedRunnable<Exception> task = () -> {
            registry.renewLock(name, Duration.ofMillis(1));
            takeOver();
            throw new IOException("the task's own");
        };
        assertThatThrownBy(() -> registry.executeLocked(name, task))
                .isInstanceOf(IOException.class)
                .satisfies(own -> assertThat(own.getSuppressed())
                        .singleElement()
                        .isInstanceOf(ConcurrentModificationException.class));
    }

    @Test
    void aNameIsThePrefixAndAKeyThatPrintsItsValue() {
        Registries.on(client).obtain(UUID.fromString(name)).lock();
        assertThat(isFree()).isFalse();
        Registries.on(client, name + "/").obtain(7L).lock();
        assertThat(rival.mutex(name + "/7").tryAcquire()).isEmpty();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Registries.on(client).obtain(new Object()));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Registries.on(client).obtain(null));
    }

    @Test
    void nothingStaysOfAnUnlockedKey() {
        var registry = Registries.on(client);
        WeakReference<Lock> lock = new WeakReference<>(registry.obtain(name));
        registry.obtain(name).lock();
        registry.renewLock(name, HOUR);
        WeakReference<Guard> guard =
                new WeakReference<>(client.reentrantLock(name).guard());
        registry.obtain(name).unlock();
        await(() -> {
            System.gc();
            return lock.get() == null && guard.get() == null;
        });
        assertThat(registry.obtain(name).tryLock()).isTrue();
    }

    @Test
    void itServesAMessageStoreAsABean() {
        try (var context = new AnnotationConfigApplicationContext()) {
            context.registerBean("registry", Registries.TYPE, () -> Registries.on(client));
            context.refresh();
            SimpleMessageStore store = new SimpleMessageStore();
            store.setLockRegistry(context.getBean(Registries.TYPE));
            store.addMessagesToGroup(
                    UUID.fromString(name), MessageBuilder.withPayload("a").build());
            assertThat(client.statistics().granted()).isPositive();
            assertThat(isFree()).isTrue();
        }
    }
}
