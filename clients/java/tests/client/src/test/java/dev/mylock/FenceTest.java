package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.assertLost;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.execute;
import static dev.mylock.Scene.pool;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.LockLostException.Reason;
import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.sql.Connection;
import org.junit.jupiter.api.Test;

class FenceTest {
    /** Returns a table with one row, whose {@code units} are 0. */
    private static String newTable(Database database) {
        String table = database.name() + ".stock_" + uniqueName().replace("-", "");
        database.execute(
                "CREATE TABLE " + table + " (id INT PRIMARY KEY, units INT)",
                "INSERT INTO " + table + " VALUES (1, 0)");
        return table;
    }

    @OnEachDriver
    void g4_theDataMayBeInAnotherDatabaseAndTheReleaseInsideTheTransaction(Database database) throws Exception {
        String name = uniqueName();
        try (Database data = Database.empty(database.server()).with(database.driver());
                Mylock locks = Mylock.builder().database(database.name()).connect(data.url());
                Connection connection = data.connect()) {
            String table = newTable(data);
            connection.setAutoCommit(false);
            try (Guard guard = locks.mutex(name).acquire()) {
                guard.fence(connection);
                execute(connection, "UPDATE " + table + " SET units = 1");
                locks.mutex(uniqueName()).acquire().close();
            }
            assertThat(locks.mutex(name).tryAcquire()).isEmpty();
            connection.commit();
            locks.mutex(name).tryAcquire().orElseThrow().close();
            assertThat(data.number("SELECT units FROM " + table)).isOne();
        }
    }

    @OnEachDriver
    void g4_aRefusalRollsBackAndLeavesTheConnectionFitForItsPool(Database database) throws Exception {
        String name = uniqueName();
        String table = newTable(database);
        // With these, Connector/J skips a rollback that it believes needless.
        String url = database.url() + "&useLocalSessionState=true&useLocalTransactionState=true";
        try (Mylock locks = Mylock.builder().ttl(ofSeconds(60)).connect(database.url());
                HikariDataSource pool = pool(url, 1)) {
            Guard guard = locks.mutex(name).acquire();
            Command.current(database).run("break", "--now", name);
            // The server refuses first, and then the client knows by itself.
            for (int i = 0; i < 2; i++) {
                try (Connection connection = pool.getConnection()) {
                    connection.setAutoCommit(false);
                    execute(connection, "UPDATE " + table + " SET units = units + 100");
                    assertThatThrownBy(() -> guard.fence(connection)).isInstanceOf(LockLostException.class);
                    assertThat(execute(connection, "SELECT units < 100 FROM " + table))
                            .isEqualTo("1");
                }
                try (Connection connection = pool.getConnection()) {
                    execute(connection, "UPDATE " + table + " SET units = units + 1");
                }
                locks.mutex(uniqueName()).acquire().close();
                assertLost(guard::check, Reason.BROKEN);
            }
            assertThat(database.number("SELECT units FROM " + table)).isEqualTo(2);
        }
    }

    @OnEachDriver
    void g4_aSnapshotFromBeforeTheGrantIsRefusedWithTheWayOut(Database database) throws Exception {
        String table = newTable(database);
        try (Mylock locks = Mylock.connect(database.url());
                Connection connection = database.connect()) {
            connection.setAutoCommit(false);
            execute(connection, "SELECT units FROM " + table);
            try (Guard guard = locks.mutex(uniqueName()).acquire()) {
                assertThatThrownBy(() -> guard.fence(connection))
                        .isInstanceOf(LockLostException.class)
                        .hasMessageContaining("before the transaction begins");
                guard.fence(connection);
                connection.commit();
            }
        }
    }

    @OnEachDriver
    void g4_oneFenceHoldsSeveralNamesUnderSerializable(Database database) throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(database.url());
                Connection connection = database.connect()) {
            try (Guard guard = locks.multi(name + 1, name + 2).acquire()) {
                assertThatIllegalArgumentException()
                        .isThrownBy(() -> guard.fence(connection))
                        .withMessageContaining("setAutoCommit");
                connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                connection.setAutoCommit(false);
                guard.fence(connection);
            }
            assertThat(database.claims(name)).isEqualTo(2);
            connection.commit();
            eventually(() -> database.claims(name) == 0);
        }
    }

    @Test
    void g4_dataOnAnotherServerCannotBeFenced() throws Exception {
        Database data = Database.shared(Server.chosen().get(Server.chosen().size() - 1));
        try (Database own = Database.empty(Server.chosen().get(0))) {
            Mylock.install(own.url());
            try (Mylock locks = Mylock.connect(own.url());
                    Guard guard = locks.mutex("job").acquire();
                    Connection connection = data.connect()) {
                // With only one server, this is how another would look.
                own.execute("DROP PROCEDURE mylock_fence_all");
                connection.setAutoCommit(false);
                assertThatThrownBy(() -> guard.fence(connection))
                        .isExactlyInstanceOf(MylockException.class)
                        .hasMessageContaining("the locks' own server");
            }
        }
    }

    @Test
    void g4_aReleasedGuardPassesNoFenceThoughItsClaimStays() throws Exception {
        try (Mylock locks = Mylock.connect(anyDatabase().url());
                Connection connection = anyDatabase().connect()) {
            Guard guard = locks.mutex(uniqueName()).minHold(ofSeconds(60)).acquire();
            guard.close();
            connection.setAutoCommit(false);
            assertLost(() -> guard.fence(connection), Reason.RELEASED);
        }
    }
}
