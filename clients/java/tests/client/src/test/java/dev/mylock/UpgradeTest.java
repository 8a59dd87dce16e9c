package dev.mylock;

import static dev.mylock.Scene.assertInstalled;
import static dev.mylock.testkit.Child.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Driver;
import dev.mylock.testkit.Server;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class UpgradeTest {
    interface Work {
        void run() throws Exception;
    }

    static FutureTask<Void> inBackground(Work work) {
        FutureTask<Void> task = new FutureTask<>(() -> {
            work.run();
            return null;
        });
        new Thread(task).start();
        return task;
    }

    private static long acquire(Statement sql, String name) throws SQLException {
        try (ResultSet row = sql.executeQuery("CALL mylock_acquire('" + name + "', 'test', 600, 50)")) {
            assertThat(row.next()).isTrue();
            return row.getLong(1);
        }
    }

    /** Leaves its transaction open. */
    private static void fence(Statement sql, String name, long token) throws SQLException {
        sql.execute("START TRANSACTION");
        sql.execute("CALL mylock_fence('" + name + "', " + token + ")");
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#chosen")
    void noCallerNoticesThatProceduresAreReplaced(Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            Mylock.install(database.url());
            database.execute(new SchemaFiles()
                    .procedures.keySet().stream()
                            .filter(name -> !SchemaFiles.isCompat(name))
                            .map(name -> "ALTER PROCEDURE " + name + " COMMENT 'old'")
                            .toArray(String[]::new));
            database.execute(
                    "CREATE OR REPLACE VIEW mylock_locks AS SELECT 1 AS name",
                    "CREATE OR REPLACE VIEW mylock_history AS SELECT 1 AS name",
                    "CREATE PROCEDURE acquire_lock() COMMENT 'theirs' DO 1");

            FutureTask<Void> upgrade = inBackground(() -> Mylock.install(database.url()));
            int turns = 0;
            for (; !upgrade.isDone(); turns++) {
                try (Connection connection = database.connect();
                        Statement sql = connection.createStatement()) {
                    for (int i = 0; i < 5; i++) {
                        long token = acquire(sql, "job");
                        fence(sql, "job", token);
                        sql.execute("COMMIT");
                        sql.execute("CALL mylock_release('job', " + token + ")");
                    }
                }
            }
            upgrade.get();
            assertThat(turns).isPositive();
            assertInstalled(database);
            assertThat(database.column("SELECT ROUTINE_COMMENT FROM information_schema.ROUTINES"
                            + " WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME NOT LIKE 'mylock%'"))
                    .containsExactly("theirs");
            assertThat(database.column("SELECT outcome FROM mylock_history")).isEmpty();
        }
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void anOpenFenceDelaysAnUpgradeAndNoCaller(Server server) throws Exception {
        Driver otherVendors = server.isMariaDb() ? Driver.CONNECTOR_J : Driver.MARIADB;
        try (Database database = Database.empty(server).with(otherVendors);
                Connection connection = database.connect();
                Statement sql = connection.createStatement()) {
            Mylock.install(database.url());
            database.execute(
                    "ALTER PROCEDURE mylock_fence COMMENT 'old'",
                    "ALTER TABLE mylock_settings DROP COLUMN keep_history");
            fence(sql, "job", acquire(sql, "job"));
            sql.execute("SELECT * FROM mylock_locks");

            AtomicInteger withdrawals = new AtomicInteger();
            FutureTask<Void> upgrade = inBackground(() -> Tap.install(database, statement -> {
                withdrawals.addAndGet(statement.startsWith("KILL QUERY") ? 1 : 0);
                return statement;
            }));
            await().atMost(PATIENCE).until(() -> {
                database.execute("CALL mylock_acquire(UUID(), 'test', 600, 0)");
                return withdrawals.get() >= 2 || upgrade.isDone();
            });
            assertThat(upgrade).isNotDone();
            sql.execute("COMMIT");
            upgrade.get();
            assertInstalled(database);
            assertThat(database.column("SELECT state FROM mylock_locks WHERE name = 'job'"))
                    .containsExactly("held");
        }
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void anInterruptOrALostConnectionLeavesNoProcedureMissing(Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            Mylock.install(database.url());
            database.execute(
                    "ALTER PROCEDURE mylock_acquire COMMENT 'old'", "ALTER PROCEDURE mylock_renew COMMENT 'old'");
            String replaced = "SELECT COUNT(*) FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()"
                    + " AND ROUTINE_NAME IN ('mylock_acquire', 'mylock_renew') AND ROUTINE_COMMENT <> 'old'";

            Thread installer = Thread.currentThread();
            assertThatThrownBy(() -> Tap.install(database, sql -> {
                        if (sql.matches("(?s)(DROP|.*OR REPLACE) PROCEDURE.*")) {
                            installer.interrupt();
                        }
                        return sql;
                    }))
                    .isInstanceOf(InterruptedException.class);
            await().atMost(PATIENCE).until(() -> database.number(replaced) == 1);

            // On MySQL this comes once the DROP is queued, and before the other connection's CREATE.
            assertThatThrownBy(() -> Tap.install(database, sql -> {
                        if (sql.contains("PROCESSLIST") || sql.startsWith("CALL")) {
                            throw new SQLException("cut off");
                        }
                        return sql;
                    }))
                    .hasMessage("cut off");
            await().atMost(PATIENCE).until(() -> database.number(replaced) == 2);
        }
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void upgradesTheFirstReleaseWhileItsClientsHoldAndWait(Server server) throws Exception {
        List<Process> clients = new ArrayList<>();
        try (Database database = Database.empty(server)) {
            Command released = Command.firstRelease(database);
            released.run("init", "--compat");
            try {
                clients.add(released.start("run", "job", "--", "cat"));
                await().atMost(PATIENCE).until(() -> database.claims("job") == 1);
                for (int i = 0; i < 3; i++) {
                    clients.add(released.start("run", "job", "--", "true"));
                }
                await().atMost(PATIENCE).until(() -> database.claims("job") == 4);

                Mylock.install(database.url());
                assertInstalled(database);
                assertThat(database.column("SELECT state FROM mylock_locks ORDER BY token"))
                        .containsExactly("held", "waiting", "waiting", "waiting");
                assertThat(database.column("SELECT outcome FROM mylock_history"))
                        .isEmpty();
                clients.get(0).getOutputStream().close();
                for (Process client : clients) {
                    assertThat(client.waitFor()).isZero();
                }
            } finally {
                clients.forEach(Process::destroyForcibly);
            }
        }
    }
}
