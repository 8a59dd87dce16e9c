package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.execute;
import static dev.mylock.Scene.pool;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Driver;
import dev.mylock.testkit.Proxy;
import dev.mylock.testkit.Server;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ConnectingTest {
    @OnEachDriver
    void withNoSchemaTheErrorNamesTheStep(Database shared) {
        try (Database empty = Database.empty(shared.server()).with(shared.driver())) {
            assertThatThrownBy(() -> Mylock.connect(empty.url()))
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContainingAll(empty.name(), "Mylock.install", "mylock init");
            assertThat(empty.column("SHOW TABLES")).isEmpty();
        }
    }

    @OnEachDriver
    void eachFailureToConnectHasItsKindAndHidesThePassword(Database database) throws IOException {
        try (Socket notListening = new Socket()) {
            notListening.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            assertThatThrownBy(() -> Mylock.connect(database.urlVia(notListening.getLocalPort())))
                    .isInstanceOf(LockUnavailableException.class)
                    .hasMessageNotContaining(database.password());
        }
        assertThatThrownBy(() -> Mylock.connect(database.url().replace(database.password(), "wrong")))
                .isExactlyInstanceOf(MylockException.class)
                .hasMessageContaining("check the login");
        assertThatThrownBy(() -> Mylock.connect(database.url().replace(database.name(), "")))
                .isExactlyInstanceOf(MylockException.class)
                .hasMessageContaining("names no database");
        assertThatThrownBy(() -> Mylock.builder().ttl(ofSeconds(61)).connect(database.url()))
                .isExactlyInstanceOf(MylockException.class)
                .hasMessageContaining("--max-ttl");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "app:hunter2@127.0.0.1/locks",
                "jdbc:mariadb://app:hunter2@127.0.0.1:1/locks",
                "jdbc:mariadb:/127.0.0.1:1/locks?password=hunter2",
                "jdbc:mysql://127.0.0.1/locks?password=hunter2&dnsSrv=true",
                "jdbc:mysql:%6coadbalance://127.0.0.1:1/locks?password=hunter2",
                "jdbc:unknown://127.0.0.1/locks?password=hunter2"
            })
    void anUnfitUrlIsRefusedAndNotShown(String url) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Mylock.connect(url))
                .withMessageNotContaining("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "mysql:loadbalance:",
                "mysql:replication:",
                "mysql+srv:",
                "mysql+srv:loadbalance:",
                "mysql+srv:replication:",
                "mariadb:loadbalance:",
                "mariadb:LoadBalance",
                "mariadb:load-balance:",
                "mariadb:load-balance-read:",
                "mariadb:LOAD_BALANCE_READ:",
                "mariadb:replication:",
                "mariadb:failover:",
                "mariadb:aurora:",
                "p6spy:mysql:loadbalance:"
            })
    void g1_aUrlThatSpreadsCallsIsRefused(String form) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Mylock.connect("jdbc:" + form + "//127.0.0.1:1,127.0.0.1:2/locks?password=hunter2"))
                .withMessageContaining("spreads calls")
                .withMessageNotContaining("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "jdbc:mysql://127.0.0.1:1/locks?ssl-mode=VERIFY_IDENTITY",
                "jdbc:mysql://127.0.0.1:1/locks?user=app&sslmode=VERIFY_IDENTITY",
                "jdbc:mysql://127.0.0.1:1/locks?serverSslCert=ca.pem",
                "jdbc:mariadb://127.0.0.1:1/locks?requireSSL=true",
                "jdbc:mariadb://127.0.0.1:1/locks?usessl=true",
                "jdbc:mariadb://127.0.0.1:1/locks?useSSL=yes",
                " 'jdbc:mariadb://127.0.0.1:1/locks?password=hunter2&socket=/missing'\n",
                "jdbc:mariadb://127.0.0.1:1/locks?password-file=secret"
            })
    void aSafeguardThatTheDriverWouldSkipIsRefused(String url) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Mylock.connect(url))
                .withMessageContaining("would skip the option")
                .withMessageNotContaining("hunter2");
    }

    @Test
    void aJdbcUrlIsRefusedOnlyForWhatWouldGoWrong() {
        assertThatThrownBy(() -> Mylock.connect("jdbc:mariadb://127.0.0.1:1/locks?useSSL=true&requireSSL=true"))
                .isInstanceOf(LockUnavailableException.class);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Mylock.connect("jdbc:mysql://127.0.0.1:1/locks?user=app;password=hunter2"))
                .withMessageNotContaining("hunter2");
    }

    @Test
    void g7_aCallThatTheServerTakesForBadInputIsGivenUp() throws Exception {
        String held = uniqueName(), bad = uniqueName();
        Tap spoil = sql -> sql.contains(Sql.hex(bad)) ? sql.replace("\"join\"", "\"unknown\"") : sql;
        try (Mylock locks =
                Mylock.builder().connect(spoil.connector(anyDatabase().url()))) {
            Guard guard = locks.mutex(held).acquire();
            assertThatThrownBy(() -> locks.mutex(bad).acquire())
                    .isExactlyInstanceOf(MylockException.class)
                    .satisfies(it -> assertThat(Failures.code(it.getCause())).isEqualTo(Failures.MISUSE));
            Scene.assertLost(guard::close, LockLostException.Reason.EXPIRED);
            locks.mutex(held).acquire(ofSeconds(20)).close();
        }
    }

    @OnEachDriver
    void aHolderMovesToTheNextHostAndKeepsItsLock(Database database) throws Exception {
        try (Proxy first = new Proxy(database.port());
                Proxy second = new Proxy(database.port())) {
            String hosts = "127.0.0.1:" + first.port() + ",127.0.0.1:" + second.port();
            String url = database.driver().url(hosts, database.name(), database.user(), database.password());
            try (Mylock locks = Mylock.builder().ttl(ofSeconds(8)).connect(url);
                    Guard guard = locks.mutex(uniqueName()).acquire()) {
                eventually(() -> first.open() == 1 && second.open() == 0);
                first.silence();
                eventually(() -> second.open() == 1);
                locks.ping();
                guard.check();
            }
        }
    }

    @Test
    void g1_hostsWithDifferentInstallationsAreRefused() {
        Server server = Server.chosen().get(0);
        try (Database other = Database.empty(server)) {
            Mylock.install(other.url());
            Hosts hosts = new Hosts(List.of(anyDatabase()::connect, other::connect), false, null);
            assertThatThrownBy(() -> {
                        // A host that answers late is not compared.
                        for (int i = 0; i < 10; i++) {
                            hosts.database = null;
                            hosts.connect(new Seen("test").greeting(), Hosts.LOGIN_TIMEOUT)
                                    .close();
                        }
                    })
                    .hasMessageContaining("different installations");
        }
    }

    @OnEachDriver
    void theLoginMayBeGivenApartFromTheUrl(Database database) {
        String url = database.url().replaceFirst("user=[^&]*&password=[^&]*&", "");
        Mylock.Builder builder =
                Mylock.builder().property("user", database.user()).property("password", database.password());
        try (Mylock locks = builder.connect(url)) {
            assertThat(locks.database()).isEqualTo(database.name());
        }
    }

    @OnEachDriver
    void aPoolGetsItsConnectionBackAsItWas(Database database) throws Exception {
        String session =
                "SELECT CONCAT_WS(' ', CONNECTION_ID(), DATABASE(), @@autocommit, @@innodb_lock_wait_timeout, @@wait_timeout,"
                        + " @@lock_wait_timeout, @@sql_mode, @@collation_connection, @@character_set_results)";
        try (Database own = Database.empty(database.server());
                HikariDataSource pool = pool(database.url(), 1)) {
            pool.setAutoCommit(false);
            String before;
            try (Connection connection = pool.getConnection()) {
                before = execute(connection, session);
            }
            Mylock.Builder builder = Mylock.builder().database(own.name());
            assertThatThrownBy(() -> builder.connect(pool)).hasMessageContaining("Mylock.install");
            builder.install(pool);
            try (Mylock locks = builder.connect(pool)) {
                Guard neverClosed = locks.mutex(uniqueName()).acquire();
                neverClosed.check();
            }
            try (Connection connection = pool.getConnection()) {
                assertThat(execute(connection, session)).isEqualTo(before);
                assertThat(execute(connection, "SELECT RELEASE_ALL_LOCKS()")).isEqualTo("0");
                assertThat(connection.getNetworkTimeout()).isZero();
            }
        }
    }

    @OnEachDriver
    void aPoolsDeadConnectionIsReplaced(Database database) throws Exception {
        try (Proxy proxy = new Proxy(database.port());
                HikariDataSource pool = pool(database.urlVia(proxy.port()), 1);
                Mylock locks = Mylock.connect(pool);
                Guard guard = locks.mutex(uniqueName()).acquire()) {
            proxy.cut();
            locks.ping();
            guard.check();
        }
    }

    @Test
    void aLoginThatIsSlowerThanACallIsStillTaken() throws Exception {
        AtomicInteger logins = new AtomicInteger();
        try (Proxy proxy = new Proxy(anyDatabase().port())) {
            // The second login ends only once it has been given up for a third, and no later one ends at all.
            Connector slow = () -> {
                int number = logins.incrementAndGet();
                eventually(() -> number == 1 || (number == 2 && logins.get() > 2));
                return DriverManager.getConnection(anyDatabase().urlVia(proxy.port()));
            };
            try (Mylock locks = Mylock.builder().ttl(ofSeconds(8)).connect(slow)) {
                proxy.cut();
                locks.mutex(uniqueName()).acquire(ofSeconds(30)).close();
                assertThat(logins).hasValueGreaterThan(2);
            }
        }
    }

    @Test
    void aDriverThatCannotLoadIsNamed() {
        Connector broken = () -> {
            throw new NoClassDefFoundError("a/missing/Class");
        };
        assertThatThrownBy(() -> Mylock.builder().connect(broken)).hasMessageContaining("a/missing/Class");
    }

    @Test
    void g8_aLimitOnRowsCutsNoReplyShort() throws Exception {
        String name = uniqueName();
        try (Mylock locks =
                        Mylock.connect(anyDatabase().with(Driver.CONNECTOR_J).url() + "&maxRows=1");
                Guard guard = locks.multi(name + 1, name + 2).acquire(ofSeconds(5))) {
            assertThat(anyDatabase().claims(name)).isEqualTo(2);
        }
    }

    @Test
    void g8_callersFailWhenTheSchemaHasGone() throws Exception {
        try (Database own = Database.empty(Server.chosen().get(0))) {
            Mylock.install(own.url());
            AtomicInteger logins = new AtomicInteger();
            Connector counting = () -> {
                logins.incrementAndGet();
                return own.connect();
            };
            try (Mylock locks = Mylock.builder().connect(counting);
                    Guard held = locks.mutex("held").acquire()) {
                own.execute("DROP PROCEDURE mylock_queue");
                assertThatThrownBy(locks.election("job")::leader)
                        .isExactlyInstanceOf(MylockException.class)
                        .hasMessageContaining("Mylock.install");
                assertThat(logins).hasValueLessThan(10);
                own.execute("DROP PROCEDURE mylock_sync");
                assertThatThrownBy(() -> locks.mutex("job").acquire())
                        .isExactlyInstanceOf(MylockException.class)
                        .hasMessageContaining("Mylock.install");
                Mylock.install(own.url());
                locks.mutex("job").acquire().close();
            }
        }
    }
}
