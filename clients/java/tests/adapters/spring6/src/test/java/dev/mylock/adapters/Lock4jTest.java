package dev.mylock.adapters;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import com.baomidou.lock.annotation.Lock4j;
import com.baomidou.lock.exception.LockException;
import com.baomidou.lock.exception.LockFailureException;
import com.baomidou.lock.spring.boot.autoconfigure.Lock4jProperties;
import com.baomidou.lock.spring.boot.autoconfigure.LockAutoConfiguration;
import dev.mylock.Guard;
import dev.mylock.LockUnavailableException;
import dev.mylock.lock4j.MylockLockExecutor;
import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

class Lock4jTest extends TwoClients {
    static class Orders {
        @Lock4j(name = "order", keys = "#id", acquireTimeout = 50)
        public <T> T pay(String id, Callable<T> work) throws Exception {
            return work.call();
        }

        @Lock4j(name = "order", keys = "#id", acquireTimeout = 0, expire = 2000, autoRelease = false)
        public void submit(String id) {}
    }

    private final AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
    private final String orderLock = "lock4j:order#" + name;
    private LockTemplate template;
    private Orders orders;

    @BeforeEach
    void start() {
        context.registerBean(MylockLockExecutor.class, () -> new MylockLockExecutor(client));
        context.register(AopAutoConfiguration.class, LockAutoConfiguration.class, Orders.class);
        context.refresh();
        template = context.getBean(LockTemplate.class);
        orders = context.getBean(Orders.class);
    }

    @AfterEach
    void stop() {
        context.close();
    }

    @Test
    void anAnnotatedMethodHoldsItsLockWhileItRuns() throws Exception {
        Optional<Guard> meanwhile = orders.pay(name, rival.mutex(orderLock)::tryAcquire);
        assertThat(meanwhile).isEmpty();
        assertThat(rival.mutex(orderLock).tryAcquire()).isPresent();
        assertThatThrownBy(() -> orders.pay(name, () -> "ran")).isInstanceOf(LockFailureException.class);
    }

    @Test
    void aNestedCallOnOneKeyIsBusy() {
        assertThatThrownBy(() -> orders.pay(name, () -> orders.pay(name, () -> "ran")))
                .isInstanceOf(LockFailureException.class);
        assertThat(rival.mutex(orderLock).tryAcquire()).isPresent();
    }

    @Test
    void withoutAutoReleaseALockStaysUntilItsExpiry() throws Exception {
        long start = System.nanoTime();
        orders.submit(name);
        assertThatThrownBy(() -> orders.submit(name)).isInstanceOf(LockFailureException.class);
        rival.mutex(orderLock).acquire();
        assertThat(since(start)).isGreaterThanOrEqualTo(Duration.ofSeconds(2));
    }

    @Test
    void aMethodsOwnExceptionIsNotHiddenByTheLoss() {
        assertThatThrownBy(() -> orders.pay(name, () -> {
                    cable.cut();
                    rival.mutex(orderLock).acquire();
                    throw new IOException("the method's own");
                }))
                .isInstanceOf(IOException.class);
    }

    @Test
    void anExpiryOfZeroOrLessIsRenewedPastTheTtl() throws Exception {
        context.getBean(Lock4jProperties.class).setExpire(1L);
        LockInfo zero = template.lock(name, 0, 0);
        LockInfo negative = template.lock(name + "/2", -1, 0);
        assertStaysTaken(TTL.plusMillis(500));
        assertThat(template.releaseLock(zero)).isTrue();
        assertThat(template.releaseLock(negative)).isTrue();
    }

    @Test
    void theReleaseOfAnExpiredLockIsFalseAndSparesTheNext() throws Exception {
        LockInfo expired = template.lock(name, 50, 0);
        takeOver();
        assertThat(template.releaseLock(expired)).isFalse();
        assertThat(template.lock(name, -1, 0)).isNull();
    }

    @Test
    void aWaiterIsGrantedInItsFirstAttemptAndAnyThreadReleasesOnce() throws Exception {
        Guard earlier = takeOver();
        CompletableFuture<LockInfo> waiter = CompletableFuture.supplyAsync(
                () -> template.lock(name, -1, HOUR.toMillis()), task -> new Thread(task).start());
        await(() -> database.claims(name) == 2);
        earlier.close();
        LockInfo lock = waiter.get();
        assertThat(lock.getAcquireCount()).isOne();
        assertThat(((Guard) lock.getLockInstance()).token()).isGreaterThan(earlier.token());
        assertThat(template.releaseLock(lock)).isTrue();
        assertThat(template.releaseLock(lock)).isFalse();
        assertThat(isFree()).isTrue();
    }

    @Test
    void anOutageIsNeverBusy() throws Exception {
        cable.cut();
        assertThatThrownBy(() -> orders.pay(name, () -> "ran"))
                .isExactlyInstanceOf(LockException.class)
                .hasCauseInstanceOf(LockUnavailableException.class);
    }

    @Test
    void anInterruptedWaiterFailsStaysInterruptedAndLeavesTheQueue() throws Exception {
        takeOver();
        interruptWhenQueued();
        assertThatThrownBy(() -> template.lock(name, -1, HOUR.toMillis()))
                .isExactlyInstanceOf(LockException.class)
                .hasCauseInstanceOf(InterruptedException.class);
        assertThat(Thread.interrupted()).isTrue();
        await(() -> database.claims(name) == 1);
    }
}
