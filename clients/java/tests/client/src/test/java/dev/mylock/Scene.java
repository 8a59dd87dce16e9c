package dev.mylock;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.LockLostException.Reason;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Driver;
import dev.mylock.testkit.Server;
import java.io.IOException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Arrays;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.awaitility.Awaitility;

/** What the tests of the client share. */
final class Scene {
    /** Short enough to outlast in a test, and long enough for a busy machine to renew. */
    static final Duration SHORT_TTL = ofSeconds(3);

    private Scene() {}

    static Stream<Database> eachDriver() {
        return Server.vendors().stream()
                .flatMap(server -> Arrays.stream(Driver.values()).map(Database.shared(server)::with));
    }

    static Database anyDatabase() {
        return Database.shared(Server.chosen().get(0));
    }

    static Mylock client(String url) {
        return Mylock.builder().ttl(SHORT_TTL).connect(url);
    }

    /** Connects as a client would, by a URL that is not JDBC's. */
    static Connection open(String url) throws SQLException {
        return UrlConnector.forEachHost(new MysqlUrl(url, new Properties()), new Properties())
                .get(0)
                .open();
    }

    static HikariDataSource pool(String url, int size) {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(url);
        pool.setMaximumPoolSize(size);
        return pool;
    }

    static void eventually(Callable<Boolean> condition) {
        Awaitility.await()
                .atMost(Child.PATIENCE)
                .pollInterval(ofMillis(20))
                .pollInSameThread()
                .until(condition);
    }

    /** Work on a thread of its own. Cancelling it does not end the wait for its outcome. */
    record Running<T>(Thread thread, FutureTask<T> outcome) {
        T get() throws Exception {
            return outcome.get();
        }
    }

    static <T> Running<T> inThread(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.start();
        return new Running<>(thread, task);
    }

    /** Returns the first value of its rows, or null. */
    static String execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
            return rows != null && rows.next() ? rows.getString(1) : null;
        }
    }

    /** The doctor compares each procedure's text, mode and comment with its own, as {@code init} does. */
    static void assertInstalled(Database database) throws IOException, InterruptedException {
        assertThat(Command.current(database).run("doctor")).containsPattern("(?m)^ok +schema");
        assertThat(database.number("SELECT revision FROM mylock_settings")).isEqualTo(new SchemaFiles().revision);
    }

    static void assertLost(ThrowingCallable call, Reason reason) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        LockLostException.class,
                        lost -> assertThat(lost.reason()).isEqualTo(reason));
    }
}
