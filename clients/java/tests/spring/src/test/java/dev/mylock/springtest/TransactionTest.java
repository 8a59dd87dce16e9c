package dev.mylock.springtest;

import static dev.mylock.springtest.Locks.loseCurrent;
import static dev.mylock.springtest.Locks.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.Mylock;
import dev.mylock.MylockException;
import dev.mylock.spring.CurrentLock;
import dev.mylock.springtest.Counter.Access;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** How locks and transactions meet, with each way to reach the data on each vendor's server. */
@ParameterizedClass
@MethodSource("setUps")
class TransactionTest {
    private static ConfigurableApplicationContext app;

    private final String name = Database.uniqueName();
    private final String second = name + "/2";
    private final Locked locked = app.getBean(Locked.class);
    private final Access access;
    private final Database data;
    private final Locks locks;

    TransactionTest(Server server, Access access) {
        this.access = access;
        data = App.data(server);
        locks = new Locks(server);
    }

    static Stream<Arguments> setUps() {
        return Server.vendors().stream()
                .flatMap(it -> Stream.of(Access.values()).map(way -> Arguments.of(it, way)));
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server, Access access) {
        app = (access == Access.JPA ? App.on(server).withJpa() : App.on(server)).start(Locked.class);
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        app.close();
    }

    @BeforeEach
    void makeRow() {
        data.execute("INSERT INTO counter VALUES ('" + name + "', 0)");
    }

    @AfterEach
    void nothingStays() {
        assertThat(app.getBean(Mylock.class).statistics().held()).isZero();
        assertThat(App.connectionsInUse(app)).isZero();
        assertThat(TransactionSynchronizationManager.getResourceMap()).isEmpty();
        until(() -> !locks.isTaken(name));
    }

    private void increment() {
        access.increment(app, name);
    }

    private long total() {
        return data.number("SELECT total FROM counter WHERE name = '" + name + "'");
    }

    private void fencedIncrement() {
        locks.assertFenced(name);
        increment();
    }

    private static void afterCompletion(Runnable work) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void afterCompletion(int status) {
                work.run();
            }
        });
    }

    @Test
    void waitersHoldNoConnectionAndLoseNoUpdate() throws Exception {
        Mylock client = app.getBean(Mylock.class);
        List<CompletableFuture<Void>> callers = new ArrayList<>();
        try (Guard guard = client.mutex(name).acquire()) {
            for (int i = 0; i < 12; i++) {
                callers.add(CompletableFuture.runAsync(
                        () -> locked.inTransaction(name, this::increment), work -> new Thread(work).start()));
            }
            until(() -> client.statistics().waiting() == 12);
            assertThat(App.connectionsInUse(app)).isZero();
        }
        callers.forEach(CompletableFuture::join);
        assertThat(total()).isEqualTo(12);
    }

    @Test
    void theFenceComesBeforeTheWorkAndTheReleaseAfterTheCommit() {
        List<Object> atCompletion = new ArrayList<>();
        locked.inTransaction(name, () -> {
            fencedIncrement();
            Guard guard = CurrentLock.guard();
            afterCompletion(() -> atCompletion.addAll(List.of(total(), guard.isHeld())));
        });
        assertThat(atCompletion).containsExactly(1L, true);
        assertThat(locks.isTaken(name)).isFalse();
    }

    @Test
    void everyTransactionBegunUnderTheLockIsFenced() {
        var template = new TransactionTemplate(app.getBean(PlatformTransactionManager.class));
        locked.plain(name, () -> {
            template.executeWithoutResult(status -> fencedIncrement());
            locks.assertNotFenced(name);
            locked.onlyTransaction(this::fencedIncrement);
            locked.readOnly(name, () -> locked.onlyNewTransaction(this::fencedIncrement));
        });
        assertThat(total()).isEqualTo(3);
    }

    @Test
    void g4_aTransactionThatTheServerRefusesCannotCommit() {
        assertThatThrownBy(() -> locked.plain(name, () -> {
                    locks.steal(name);
                    locked.onlyTransaction(this::increment);
                }))
                .isInstanceOf(LockLostException.class);
        assertThat(total()).isZero();
    }

    @Test
    void g4_aMethodWhoseFenceIsRefusedDoesNotRun() {
        assertThatThrownBy(() -> locked.plain(name, () -> {
                    locks.steal(name);
                    locked.inTransaction(name, Locked::mustNotRun);
                }))
                .isInstanceOf(LockLostException.class);
    }

    @Test
    void noTransactionBeginsUnderALockThatIsKnownToBeLost() {
        assertThatThrownBy(() -> locked.inTransaction(name, () -> {
                    increment();
                    loseCurrent();
                    locked.onlyNewTransaction(Locked::mustNotRun);
                }))
                .isInstanceOf(LockLostException.class);
        assertThat(total()).isZero();
    }

    @Test
    void g4_aRefusalAfterASnapshotNamesTheWayOutAndDoomsTheTransactionThoughCaught() {
        assertThatThrownBy(() -> locked.onlyTransaction(() -> {
                    increment();
                    assertThatThrownBy(() -> locked.plain(name, Locked::mustNotRun))
                            .isInstanceOf(LockLostException.class)
                            .hasMessageContainingAll("before the transaction begins", "READ COMMITTED", "REQUIRES_NEW");
                    increment();
                }))
                .isInstanceOf(LockLostException.class);
        assertThat(total()).isZero();
    }

    @Test
    void bothWaysOutOfASnapshotWork() {
        locked.onlyReadCommitted(() -> {
            increment();
            locked.inTransaction(name, this::fencedIncrement);
        });
        locked.onlyTransaction(() -> {
            app.getBean(JdbcTemplate.class).execute("SELECT COUNT(*) FROM counter");
            locked.inNewTransaction(name, this::fencedIncrement);
            assertThat(locks.isTaken(name)).isFalse();
        });
        assertThat(total()).isEqualTo(3);
    }

    @Test
    void whatWasReadBeforeTheLockIsReadAfreshUnderIt() {
        locked.onlyReadCommitted(() -> {
            assertThat(access.read(app, name)).isZero();
            data.execute("UPDATE counter SET total = 10 WHERE name = '" + name + "'");
            locked.inTransaction(name, this::increment);
            locked.inTransaction(second, this::increment);
        });
        assertThat(total()).isEqualTo(12);
    }

    @Test
    void aRunningTransactionKeepsTheLockAndEntersItAgain() {
        locked.onlyTransaction(() -> {
            AtomicReference<Guard> first = new AtomicReference<>();
            locked.plain(name, () -> first.set(CurrentLock.guard()));
            assertThat(first.get().isHeld()).isTrue();
            fencedIncrement();
            locked.inTransaction(name, () -> assertThat(CurrentLock.guard()).isSameAs(first.get()));
            locked.inNewTransaction(name, () -> assertThat(CurrentLock.guard()).isSameAs(first.get()));
        });
        assertThat(total()).isEqualTo(1);
    }

    @Test
    void aRollbackReleasesTheLockThatItsTransactionKept() {
        assertThatThrownBy(() -> locked.onlyTransaction(() -> {
                    locked.plain(name, this::increment);
                    throw new ArithmeticException();
                }))
                .isInstanceOf(ArithmeticException.class);
        assertThat(total()).isZero();
    }

    @Test
    void serializableTakesSeveralNamesAndEntersThemAgainWithOneFence() {
        locked.serializable(
                () -> {
                    fencedIncrement();
                    locks.assertFenced(second);
                    locked.inTransaction(second, this::increment);
                },
                name,
                second);
        assertThat(total()).isEqualTo(2);
    }

    @Test
    void aSecondFenceUnderSerializableNamesTheWayOut() {
        assertThatThrownBy(() -> locked.plain(name, () -> locked.serializable(Locked::mustNotRun, second)))
                .isExactlyInstanceOf(MylockException.class)
                .hasMessageContainingAll("SERIALIZABLE", "all names in one @DistributedLock");
    }

    @Test
    void nestedLocksAreAllFenced() {
        locked.plain(
                name,
                () -> locked.inTransaction(second, () -> {
                    locks.assertFenced(second);
                    fencedIncrement();
                }));
        assertThat(total()).isEqualTo(1);
    }

    @Test
    void g4_aFencedTransactionKeepsALostLockAndItsCommitIsReportedAsSuccess() {
        locked.inTransaction(name, () -> {
            increment();
            loseCurrent();
            assertThat(app.getBean(Mylock.class).mutex(name).tryAcquire()).isEmpty();
        });
        locked.plain(name, () -> {
            locked.onlyTransaction(this::increment);
            loseCurrent();
        });
        locked.onlyTransaction(() -> locked.plain(name, () -> {
            increment();
            loseCurrent();
        }));
        assertThat(total()).isEqualTo(3);
    }

    @Test
    void g4_aFenceThatEndedBehindSpringsBackIsSetAgainBeforeTheCommit() {
        // The server does the same to a deadlock's victim.
        Runnable rollBack = () -> app.getBean(JdbcTemplate.class).execute("ROLLBACK");
        locked.inTransaction(name, () -> {
            rollBack.run();
            increment();
        });
        assertThatThrownBy(() -> locked.inTransaction(name, () -> {
                    rollBack.run();
                    locks.steal(name);
                    increment();
                }))
                .isInstanceOf(LockLostException.class);
        assertThat(total()).isEqualTo(1);
    }

    @Test
    void readOnlyTransactionsAndThoseThatOptOutAreNotFenced() {
        locked.readOnly(name, () -> locks.assertNotFenced(name));
        locked.unfenced(name, () -> locks.assertNotFenced(name));
        locked.onlyTransaction(() -> {
            increment();
            locked.unfenced(name, () -> {});
            locks.assertNotFenced(name);
        });
        assertThat(total()).isEqualTo(1);
    }

    @Test
    void withoutAFenceALossThatIsKnownStillStopsTheCommit() {
        assertThatThrownBy(() -> locked.unfenced(name, () -> {
                    increment();
                    loseCurrent();
                }))
                .isInstanceOf(LockLostException.class);
        assertThat(total()).isZero();
    }

    @Test
    void anAfterCommitCallbackNeedsATransactionOfItsOwn() {
        AtomicReference<Throwable> refusal = new AtomicReference<>();
        locked.onlyTransaction(() -> afterCompletion(() -> {
            refusal.set(catchThrowable(() -> locked.plain(name, Locked::mustNotRun)));
            locked.inNewTransaction(name, this::fencedIncrement);
        }));
        assertThat(refusal.get()).isInstanceOf(IllegalStateException.class).hasMessageContaining("REQUIRES_NEW");
        assertThat(total()).isEqualTo(1);
    }
}
