package dev.mylock.adapters;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.integration.MylockLockRegistry;
import java.time.Duration;
import java.util.ConcurrentModificationException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.integration.support.locks.DistributedLock;
import org.springframework.integration.support.locks.RenewableLockRegistry;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** The TTL arguments of Spring Integration 7. */
@SuppressWarnings("LockNotBeforeTry") // Closing the client releases what a test leaves.
class TtlTest extends TwoClients {
    private RenewableLockRegistry<DistributedLock> registry;
    private DistributedLock lock;

    @BeforeEach
    void obtain() {
        registry = new MylockLockRegistry(client);
        lock = registry.obtain(name);
    }

    @Test
    void aTtlEndsALiveHoldersLock() throws Exception {
        long start = System.nanoTime();
        lock.lock(Duration.ofMillis(500));
        takeOver();
        assertThat(since(start)).isGreaterThanOrEqualTo(Duration.ofMillis(500));
        assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
    }

    @Test
    void aTryHasItsOwnWaitAndTtl() throws Exception {
        assertThat(lock.tryLock(HOUR, Duration.ofMillis(50))).isTrue();
        takeOver();
        assertThatThrownBy(lock::unlock).isInstanceOf(ConcurrentModificationException.class);
        assertThat(lock.tryLock(Duration.ofMillis(50), HOUR)).isFalse();
    }

    @Test
    void aRenewalReplacesTheTtl() throws Exception {
        lock.lock(A_WHILE);
        registry.renewLock(name);
        assertStaysTaken(A_WHILE.plusMillis(500));
        registry.renewLock(name, Duration.ofMillis(50));
        takeOver().check();
    }

    @Test
    void aRenewalSchedulerKeepsALockPastItsTtl() throws Exception {
        registry.setRenewalTaskScheduler(new ThreadPoolTaskScheduler());
        lock.lock(Duration.ofMillis(1));
        assertStaysTaken(Duration.ofMillis(500));
        lock.unlock();
    }

    @Test
    void aBadTtlTakesNoLock() {
        assertThatIllegalArgumentException().isThrownBy(() -> lock.lock(Duration.ZERO));
        assertThatIllegalArgumentException().isThrownBy(() -> lock.tryLock(HOUR, null));
        assertThat(client.statistics().granted()).isZero();
    }
}
