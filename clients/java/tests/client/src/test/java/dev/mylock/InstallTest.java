package dev.mylock;

import static dev.mylock.Scene.assertInstalled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Driver;
import dev.mylock.testkit.Server;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class InstallTest {
    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#chosen")
    void installsWhatTheCommandDoes(Server server) throws Exception {
        try (Database reference = Database.empty(server)) {
            Command.current(reference).run("init");
            for (Driver driver : Driver.values()) {
                try (Database database = Database.empty(server).with(driver)) {
                    Mylock.install(database.url() + "&sessionVariables=sql_mode=ANSI");
                    assertThat(objects(database.with(server.driver()))).isEqualTo(objects(reference));
                    assertInstalled(database);
                }
            }
        }
    }

    @OnEachDriver
    void aServerWithoutProceduresIsNamedAndLeftEmpty(Database shared) {
        try (Database empty = Database.empty(shared.server()).with(shared.driver())) {
            for (String unknown : List.of("CREATE PROCEDURE", "CALL")) {
                Tap cannotParse = sql -> sql.replaceFirst("(?m)^" + unknown, "UNKNOWN");
                assertThatThrownBy(() -> Mylock.builder().install(cannotParse.connector(empty.url())))
                        .isExactlyInstanceOf(MylockException.class)
                        .hasMessageContaining("stored procedures");
                assertThat(objects(empty.with(empty.server().driver()))).isEmpty();
            }
        }
    }

    private static List<String> objects(Database database) {
        List<String> objects = new ArrayList<>();
        for (String query : List.of(
                "ROUTINE_NAME, ROUTINE_COMMENT, SQL_MODE, COLLATION_CONNECTION, ROUTINE_DEFINITION) FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA",
                "TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, COLUMN_DEFAULT) FROM information_schema.COLUMNS WHERE TABLE_SCHEMA",
                "COLLATION_CONNECTION, VIEW_DEFINITION) FROM information_schema.VIEWS WHERE TABLE_SCHEMA")) {
            objects.addAll(database.column("SELECT CONCAT_WS(' ', " + query + " = DATABASE()"));
        }
        return objects.stream()
                .map(it -> it.replace(database.name(), ""))
                .sorted()
                .toList();
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void anApplicationsAccountFindsAllInPlaceInAFewReadsAndNeedsNoGrantOnTheHistory(Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            Command.current(database).run("init", "--compat");
            String user = database.name().substring(0, 30);
            database.execute("CREATE USER " + user + " IDENTIFIED BY 'secret'");
            try {
                database.execute(Command.current(database)
                        .run("init", "--print-grants", user)
                        .split("\n", 0));
                List<String> sent = new ArrayList<>();
                Tap.install(
                        server.driver().url("127.0.0.1:" + database.port(), "", user, "secret"),
                        database.name(),
                        sql -> {
                            sent.add(sql);
                            return sql;
                        });
                assertThat(sent).hasSizeBetween(1, 9).allMatch(sql -> sql.matches("(?s)(SELECT|SET|USE) .*"));

                for (String table : List.of("mylock_run", "mylock_job", "mylock_history")) {
                    database.execute("REVOKE ALL ON " + table + " FROM " + user);
                }
                String url = server.driver().url("127.0.0.1:" + database.port(), database.name(), user, "secret");
                Mylock.install(url);
                try (Mylock locks = Mylock.connect(url)) {
                    locks.mutex("job").recorded().acquire().close();
                }

                assertThat(database.history("outcome", "job")).isEmpty();

                database.execute("UPDATE mylock_settings SET revision = 3");
                assertThatThrownBy(() -> Mylock.connect(url))
                        .isExactlyInstanceOf(MylockException.class)
                        .hasMessageContainingAll("revision 3", "mylock init");
                assertThatThrownBy(() -> Mylock.install(url)).hasMessageContaining("--print-grants");
            } finally {
                database.execute("DROP USER " + user);
            }
        }
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void racingInstallersCreateTheDatabaseAndOneSchema(Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            database.close();
            List<FutureTask<Void>> installers = new ArrayList<>();
            for (Driver driver : List.of(Driver.CONNECTOR_J, Driver.MARIADB, server.driver())) {
                String url = new Database(server, driver, "").url();
                installers.add(UpgradeTest.inBackground(() -> Tap.install(url, database.name(), sql -> sql)));
            }
            Command.current(database).run("init");
            for (FutureTask<Void> installer : installers) {
                installer.get();
            }
            assertInstalled(database);
        }
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void theNextRunFinishesAnInterruptedOne(Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            for (String step : List.of(
                    "EXISTS mylock_claim",
                    "INSERT IGNORE",
                    "EXISTS mylock_job",
                    "VIEW mylock_history",
                    "VIEW mylock_locks",
                    "PROCEDURE mylock_sync(",
                    "CALL mylock_internal_configure",
                    "SET revision")) {
                assertThatThrownBy(() -> Tap.install(database, sql -> {
                            if (sql.contains(step)) {
                                throw new SQLException("cut off");
                            }
                            return sql;
                        }))
                        .as(step)
                        .hasMessage("cut off");
            }
            Mylock.install(database.url());
            assertInstalled(database);
        }
    }

    @ParameterizedTest
    @MethodSource("dev.mylock.testkit.Server#vendors")
    void leavesANewerSchemaAloneAndRefusesOneWithoutItsLocks(Server server) {
        try (Database database = Database.empty(server)) {
            Mylock.install(database.url());
            database.execute(
                    "UPDATE mylock_settings SET revision = 1000", "ALTER PROCEDURE mylock_fence COMMENT 'newer'");
            List<String> before = objects(database);
            Mylock.install(database.url());
            assertThat(database.number("SELECT revision FROM mylock_settings")).isEqualTo(1000);

            database.execute("UPDATE mylock_settings SET revision = 2, schema_version = 2");
            assertThatThrownBy(() -> Mylock.install(database.url()))
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContaining("upgrade mylock");
            assertThat(objects(database)).isEqualTo(before);

            database.execute("UPDATE mylock_settings SET schema_version = 1", "DROP TABLE mylock_claim");
            assertThatThrownBy(() -> Mylock.install(database.url()))
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContaining("mylock_claim has been dropped");
            assertThat(database.column("SHOW TABLES")).doesNotContain("mylock_claim");
        }
    }

    /** The servers are shared, so only their answers are changed. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            VERSION()                                                 | CONCAT('5.7.44-log')      | needs MySQL 8.0
            VERSION()                                                 | CONCAT('10.6.18-MariaDB') | MariaDB 10.11
            @@global.read_only                                        | 1                         | read-only
            @@global.log_bin AND @@global.binlog_format = 'STATEMENT' | TRUE                      | ROW or MIXED
            @@max_allowed_packet                                      | 1048576                   | max_allowed_packet
            """)
    void refusesAServerThatCannotKeepLocks(String fact, String answer, String words) {
        try (Database database = Database.empty(Server.chosen().get(0))) {
            assertThatThrownBy(() -> Tap.install(database, sql -> sql.replace(fact, answer)))
                    .isInstanceOf(MylockException.class)
                    .hasMessageContaining(words);
            assertThat(database.column("SHOW TABLES")).isEmpty();
        }
    }
}
