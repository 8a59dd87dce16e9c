package dev.mylock.springtest;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.Mylock;
import dev.mylock.MylockException;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.support.TransactionTemplate;

/** Transactions that are set up in other ways than Boot's default. */
class TransactionManagerTest {

    private final String name = Database.uniqueName();
    private final Locks locks = new Locks(App.SERVER);

    @EnableTransactionManagement(order = 0)
    static class OwnManagers {
        @Bean
        @Primary
        DataSourceTransactionManager main(DataSource dataSource) {
            return new DataSourceTransactionManager(dataSource);
        }

        @Bean
        DataSourceTransactionManager other() {
            return new DataSourceTransactionManager(
                    new DriverManagerDataSource(App.data(App.SERVER).url()));
        }
    }

    @Test
    void theLockStaysOutsideATransactionAdviceWithAnOrderOfItsOwn() throws Exception {
        try (var app = App.on(App.SERVER).set("spring.aop.auto=false").start(OwnManagers.class, Locked.class)) {
            Mylock client = app.getBean(Mylock.class);
            CompletableFuture<Void> caller;
            try (Guard guard = client.mutex(name).acquire()) {
                caller = CompletableFuture.runAsync(
                        () -> app.getBean(Locked.class).inTransaction(name, () -> locks.assertFenced(name)));
                Locks.until(() -> client.statistics().waiting() == 1);
                assertThat(App.connectionsInUse(app)).isZero();
            }
            caller.join();
        }
    }

    @Test
    void anOuterTransactionOfAnotherManagerIsFencedToo() {
        try (var app = App.on(App.SERVER).start(OwnManagers.class, Locked.class)) {
            new TransactionTemplate(app.getBean("other", PlatformTransactionManager.class))
                    .executeWithoutResult(status -> {
                        app.getBean(Locked.class).inTransaction(name, () -> {});
                        locks.assertFenced(name);
                    });
            assertThat(locks.isTaken(name)).isFalse();
        }
    }

    @Test
    void aManagerWithoutSynchronizationIsFenced() {
        try (var app = App.on(App.SERVER).start(OwnManagers.class, Locked.class)) {
            app.getBean(DataSourceTransactionManager.class)
                    .setTransactionSynchronization(DataSourceTransactionManager.SYNCHRONIZATION_NEVER);
            app.getBean(Locked.class).inTransaction(name, () -> locks.assertFenced(name));
            assertThat(locks.isTaken(name)).isFalse();
        }
    }

    @Test
    void aManagerThatIsNoBeanCannotBeJoinedInSilence() {
        try (var app = App.on(App.SERVER).start(Locked.class)) {
            Locked locked = app.getBean(Locked.class);
            var template = new TransactionTemplate(new DataSourceTransactionManager(app.getBean(DataSource.class)));
            assertThatThrownBy(() -> template.executeWithoutResult(status -> locked.plain(name, Locked::mustNotRun)))
                    .hasMessageContainingAll("a bean", "fence = false");
            template.executeWithoutResult(status -> {
                locked.unfenced(name, () -> {});
                assertThat(locks.isTaken(name)).isTrue();
            });
            assertThat(locks.isTaken(name)).isFalse();
        }
    }

    @Test
    void g4_aRollbackToASavepointFromBeforeTheFenceDoesNotLetAStaleCommitThrough() {
        try (var app = App.on(App.SERVER).start(Locked.class)) {
            assertThatThrownBy(() -> app.getBean(TransactionTemplate.class).executeWithoutResult(status -> {
                        Object savepoint = status.createSavepoint();
                        app.getBean(Locked.class).plain(name, () -> {
                            status.rollbackToSavepoint(savepoint);
                            locks.steal(name);
                        });
                    }))
                    .isInstanceOf(LockLostException.class);
        }
    }

    @Test
    void dataOnAnotherServerNamesTheWayOut() {
        Server other = App.SERVER.isMariaDb() ? Server.MYSQL9 : Server.MARIADB;
        App settings = App.bare()
                .set(
                        "spring.datasource.url=" + App.data(other).url(),
                        "mylock.url=" + locks.database().url());
        try (var app = settings.start(Locked.class)) {
            Locked locked = app.getBean(Locked.class);
            Runnable insert = () -> app.getBean(JdbcTemplate.class).update("INSERT INTO counter VALUES (?, 0)", name);
            assertThatThrownBy(() -> locked.inTransaction(name, Locked::mustNotRun))
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContaining("fence = false");
            assertThatThrownBy(() -> locked.plain(name, () -> locked.onlyTransaction(insert)))
                    .hasMessageContaining("fence = false");
            // The key is still free, so the insert above did not commit.
            locked.unfenced(name, insert);
        }
    }
}
