package dev.mylock;

import static dev.mylock.Scene.execute;
import static dev.mylock.Scene.open;
import static dev.mylock.testkit.Database.uniqueName;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.testkit.Driver;
import dev.mylock.testkit.PrivateServer;
import dev.mylock.testkit.Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** TLS, sockets and login plugins. A server is slow to start, so each vendor's goes through all of its cases. */
class LoginTest {
    @TempDir
    static Path files;

    @BeforeAll
    static void makeCertificates() throws Exception {
        Certificates.makeIn(files);
    }

    /** In a URL, a tilde stands for the folder of the certificates. */
    private static void assertLocks(String url) throws InterruptedException {
        try (Mylock locks = Mylock.connect(url.replace("~", files + "/"))) {
            locks.mutex(uniqueName()).acquire().close();
        }
    }

    private static void assertRefused(String url, String cause) {
        assertThatThrownBy(() -> Mylock.connect(url.replace("~", files + "/")).close(), url)
                .as(url)
                .isExactlyInstanceOf(MylockException.class)
                .hasMessageContaining(cause)
                .hasMessageNotContaining("hunter2");
    }

    private static boolean isEncrypted(String url) throws SQLException {
        try (Connection connection = open(url)) {
            return execute(connection, "SHOW SESSION STATUS WHERE Variable_name = 'Ssl_cipher' AND Value <> ''")
                    != null;
        }
    }

    /** MariaDB 11.8 has one login plugin more, and a certificate that it makes itself. */
    static Stream<Server> servers() {
        return Stream.concat(Server.vendors().stream(), Server.chosen().stream().filter(Server.MARIA11::equals))
                .distinct();
    }

    @ParameterizedTest
    @MethodSource("servers")
    void whatTheVendorsClientCanDoWorksOrIsNamed(Server kind) throws Exception {
        try (PrivateServer server = new PrivateServer(kind, files)) {
            server.addUser("app", "IDENTIFIED BY 'hunter2'");
            if (kind == Server.MARIA11) {
                useParsecAndASelfSignedCertificate(server);
                return;
            } else if (kind.isMariaDb()) {
                useMariaDbsPlugins(server);
            } else {
                server.addUser("certified", "REQUIRE X509");
                for (Driver driver : Driver.values()) {
                    verifyTheServer(server, driver);
                    showACertificate(server, driver);
                }
                server.execute("SET GLOBAL ssl_cert = 'absent'");
                server.execute("ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR");
            }
            for (Driver driver : Driver.values()) {
                goWithoutTls(server, driver);
            }
            if (kind.isMariaDb()) {
                loseTheProcedures(server);
            }
        }
    }

    private static void present(PrivateServer server, String name) throws SQLException {
        server.execute(
                "SET GLOBAL ssl_ca = '%1$s/ca.pem', GLOBAL ssl_cert = '%1$s/%2$s.pem', GLOBAL ssl_key = '%1$s/%2$s.key'"
                        .formatted(files, name));
        server.execute("ALTER INSTANCE RELOAD TLS");
    }

    private static void verifyTheServer(PrivateServer server, Driver driver) throws Exception {
        String url = server.url(driver, "app:hunter2"), refused = "the server's certificate was refused";
        present(server, "plain");
        assertThat(isEncrypted(url)).isTrue();
        assertThat(isEncrypted(url + "ssl-mode=DISABLED")).isFalse();
        assertLocks(url + "ssl-mode=REQUIRED");
        assertLocks(url + "ssl-ca=~ca.pem");
        assertLocks(url + "ssl-capath=~cas");
        assertRefused(url + "ssl-ca=~other.pem", refused);
        assertRefused(url + "ssl-ca=~ca.pem&ssl-mode=VERIFY_IDENTITY", refused);
        assertRefused(url + "ssl-ca=~absent.pem", "absent.pem");
        assertRefused(url + "ssl-ca=~ca.key", "no PEM certificate");
        assertRefused(url + "ssl-capath=~", "openssl rehash");
        String bySocket = url + "socket=" + server.execute("SELECT @@socket");
        server.execute("ALTER USER app IDENTIFIED BY 'hunter2'");
        if (driver == Driver.CONNECTOR_J) {
            assertRefused(bySocket + "&ssl-mode=DISABLED", "first login");
        } else {
            assertThatThrownBy(() -> Mylock.connect(bySocket + "&ssl-mode=REQUIRED"))
                    .hasMessageContaining("TLS over a socket");
        }
        assertLocks(bySocket);

        present(server, "server");
        assertLocks(url + "ssl-ca=~ca.pem&ssl-mode=VERIFY_IDENTITY");
        assertRefused(url + "ssl-mode=VERIFY_IDENTITY", refused);

        // The file is read for each login, and a refusal is no outage to wait out.
        Path rotated = Files.copy(files.resolve("ca.pem"), files.resolve(driver + ".pem"));
        try (Mylock locks = Mylock.connect(url + "ssl-ca=" + rotated)) {
            Files.copy(files.resolve("other.pem"), rotated, StandardCopyOption.REPLACE_EXISTING);
            server.execute(
                    "KILL " + server.execute("SELECT MAX(ID) FROM information_schema.PROCESSLIST WHERE USER = 'app'"));
            assertThatThrownBy(() -> locks.mutex("job").acquire())
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContaining(refused);
        }
    }

    private static void showACertificate(PrivateServer server, Driver driver) throws Exception {
        String url = server.url(driver, "certified");
        assertRefused(url, "check the login");
        assertLocks(url + "ssl-cert=~plain.pem&ssl-key=~plain.key");
        assertLocks(url + "ssl-cert=~plain.pem&ssl-key=~plain-old.key");
        assertLocks(url + "ssl-cert=~rsa.pem&ssl-key=~rsa-old.key&ssl-ca=~ca.pem");
        assertRefused(url + "ssl-cert=~plain.pem&ssl-key=~locked.key", "without a passphrase");
        assertRefused(url + "ssl-cert=~plain.pem&ssl-key=~other.key", "not the key of");
        assertRefused(url + "ssl-cert=~other.pem&ssl-key=~other.key", "ssl-cert");
    }

    private static void goWithoutTls(PrivateServer server, Driver driver) throws Exception {
        String url = server.url(driver, "app:hunter2");
        server.execute("ALTER USER app IDENTIFIED BY 'hunter2'");
        assertLocks(url);
        assertThat(isEncrypted(url)).isFalse();
        assertRefused(url + "ssl-mode=REQUIRED", "offers no TLS");
        assertUsesTheSocket(server, url);
        server.execute("ALTER USER app ACCOUNT LOCK");
        assertRefused(url, "check the account");
        server.execute("ALTER USER app ACCOUNT UNLOCK");
    }

    private static void assertUsesTheSocket(PrivateServer server, String url) throws Exception {
        String bySocket = url + "socket=" + server.execute("SELECT @@socket");
        assertLocks(bySocket);
        try (Connection connection = open(bySocket)) {
            assertThat(execute(connection, "SELECT USER()")).isEqualTo("app@localhost");
        }
    }

    private static void useMariaDbsPlugins(PrivateServer server) throws Exception {
        server.execute("INSTALL SONAME 'auth_ed25519'");
        server.addUser("curve", "IDENTIFIED VIA ed25519 USING PASSWORD('hunter2')");
        assertLocks(server.url(Driver.MARIADB, "curve:hunter2"));
        assertRefused(server.url(Driver.CONNECTOR_J, "curve:hunter2"), "mariadb-java-client");
        server.execute("UNINSTALL SONAME 'auth_ed25519'");
        for (Driver driver : Driver.values()) {
            assertRefused(server.url(driver, "curve:hunter2"), "lacks the account's login plugin");
        }
    }

    private static void useParsecAndASelfSignedCertificate(PrivateServer server) throws Exception {
        server.execute("INSTALL SONAME 'auth_parsec'");
        server.addUser("salted", "IDENTIFIED VIA parsec USING PASSWORD('hunter2')");
        assertLocks(server.url(Driver.MARIADB, "salted:hunter2"));
        assertRefused(server.url(Driver.CONNECTOR_J, "salted:hunter2"), "mariadb-java-client");
        for (Driver driver : Driver.values()) {
            assertThat(isEncrypted(server.url(driver, "app:hunter2"))).isTrue();
            assertRefused(server.url(driver, "app:hunter2") + "ssl-mode=VERIFY_IDENTITY", "certificate was refused");
        }
    }

    private static void loseTheProcedures(PrivateServer server) throws SQLException {
        server.execute("CREATE DATABASE empty");
        server.execute("GRANT ALL ON empty.* TO app");
        server.execute("DROP TABLE mysql.proc");
        for (Driver driver : Driver.values()) {
            String url = server.url(driver, "app:hunter2").replace(server.database(), "empty");
            assertRefused(url, "stored procedures");
            assertThatThrownBy(() -> Mylock.install(url))
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContaining("stored procedures");
            assertThat(server.execute("SHOW TABLES FROM empty")).isNull();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "mysql, mysql_clear_password, true, '', false",
        "mysql, mysql_clear_password, true, enable-cleartext-plugin, true",
        "mysql, mysql_clear_password, false, enable-cleartext-plugin, false",
        "mariadb, mysql_clear_password, true, '', false",
        "mariadb, mysql_clear_password, true, enable-cleartext-plugin, true",
        "mariadb, mysql_clear_password, false, enable-cleartext-plugin, false",
        "mariadb, dialog, true, '', false",
        "mariadb, dialog, true, enable-cleartext-plugin, true",
        "mariadb, dialog, false, enable-cleartext-plugin, false"
    })
    void aPasswordGoesInClearOnlyIfAllowedAndOverTls(
            String scheme, String plugin, boolean offersTls, String option, boolean isSent) throws Exception {
        try (ClearTextServer server = new ClearTextServer(plugin, offersTls, files)) {
            String url = "%s://app:hunter2@127.0.0.1:%d/locks?%s".formatted(scheme, server.port(), option);
            assertRefused(url, isSent ? "Access denied" : "enable-cleartext-plugin");
            Scene.eventually(() -> isSent || server.received.contains("(left)"));
            assertThat(server.received.toString().contains("hunter2")).isEqualTo(isSent);
        }
    }
}
