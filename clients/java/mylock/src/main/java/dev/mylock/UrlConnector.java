package dev.mylock;

import dev.mylock.MysqlUrl.SslMode;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.security.GeneralSecurityException;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;

/** Connects to one host of a {@code mysql://} URL. Only the host and port go into the JDBC URL, so no text can add an option. */
final class UrlConnector implements Connector {
    /** Any other could undo what the URL says, or be undone by it. */
    private static final List<String> PROPERTIES = Arrays.asList("user", "password", "connectTimeout", "socketTimeout");

    private static final long TRY_TLS_AGAIN_AFTER = 60_000;

    private final MysqlUrl url;
    private final Vendor vendor;
    private final Driver driver;
    private final String jdbcUrl;
    private final Properties given;
    /** A server blocks a host that drops a hundred handshakes with no login between, so failing logins seldom ask again. */
    private volatile long lacksTlsUntil = Long.MIN_VALUE;

    private UrlConnector(MysqlUrl url, Vendor vendor, Driver driver, InetSocketAddress host, Properties given) {
        this.url = url;
        this.vendor = vendor;
        this.driver = driver;
        this.jdbcUrl = vendor.scheme + "://address=(host=" + host.getHostString() + ")(port=" + host.getPort() + ")/";
        this.given = given;
    }

    /** Where there are both drivers, the scheme chooses. */
    static List<Connector> forEachHost(MysqlUrl url, Properties given) {
        for (String key : given.stringPropertyNames()) {
            Arguments.require(
                    PROPERTIES.contains(key),
                    "the driver's property " + key + " needs a JDBC URL; use one, or this URL's own options");
        }
        for (Vendor vendor : url.namesMariaDb
                ? Arrays.asList(Vendor.MARIADB, Vendor.CONNECTOR_J)
                : Arrays.asList(Vendor.CONNECTOR_J, Vendor.MARIADB)) {
            Driver driver = vendor.load(url);
            if (driver != null) {
                // It would hang in closing the connection.
                Arguments.require(
                        vendor != Vendor.MARIADB || url.socket == null || url.sslMode.compareTo(SslMode.PREFERRED) <= 0,
                        "MariaDB's driver cannot use TLS over a socket; remove the TLS options, or name a host");
                return url.hosts.stream()
                        .map(host -> new UrlConnector(url, vendor, driver, host, given))
                        .collect(Collectors.toList());
            }
        }
        throw new IllegalArgumentException(
                url.socket == null
                        ? "the URL needs a JDBC driver; add com.mysql:mysql-connector-j, or"
                                + " org.mariadb.jdbc:mariadb-java-client 3 or later, to the class path"
                        : "no JDBC driver can use a Unix socket by itself; add"
                                + " com.kohlschutter.junixsocket:junixsocket-mysql and junixsocket-core beside"
                                + " Connector/J, or net.java.dev.jna:jna beside MariaDB's driver, or name a host");
    }

    @Override
    public Connection open() throws SQLException {
        if (vendor == Vendor.CONNECTOR_J || url.sslMode != SslMode.PREFERRED) {
            return open(url.sslMode);
        }
        // MariaDB's driver has no such mode. Only a server that offers no TLS goes without, not one whose TLS fails.
        if (url.socket == null && Moment.millis() > lacksTlsUntil) {
            try {
                return open(SslMode.REQUIRED);
            } catch (SQLException e) {
                if (!Failures.lacksTls(e)) {
                    throw e;
                }
                lacksTlsUntil = Moment.millis() + TRY_TLS_AGAIN_AFTER;
            }
        }
        Connection plain = open(SslMode.DISABLED);
        lacksTlsUntil = Long.MIN_VALUE;
        return plain;
    }

    /** A server that refuses the client's certificate may hang up while it writes. Once, that can be an outage. */
    private Connection open(SslMode mode) throws SQLException {
        for (int attempt = 1; ; attempt++) {
            try {
                return logIn(mode);
            } catch (SQLException e) {
                if (url.sslCert == null || mode == SslMode.DISABLED || !Failures.wasCutOffWhileSending(e)) {
                    throw e;
                } else if (attempt == 2) {
                    throw new MylockException(
                            "the server hung up on the client's certificate; check ssl-cert and its CA", e);
                }
            }
        }
    }

    private Connection logIn(SslMode mode) throws SQLException {
        try (LoginFiles files = new LoginFiles(url)) {
            Properties properties = (Properties) given.clone();
            properties.setProperty("user", url.user);
            properties.setProperty("password", files.password());
            // For the first caching_sha2_password login without TLS.
            properties.setProperty("allowPublicKeyRetrieval", "true");
            properties.setProperty("fallbackToSystemKeyStore", "false");
            properties.setProperty("fallbackToSystemTrustStore", "false");
            vendor.configure(properties, url, mode, files);
            return driver.connect(jdbcUrl, properties);
        } catch (SQLException e) {
            if (url.socket != null && e.getErrorCode() == Failures.ACCESS_DENIED) {
                throw new MylockException(
                        e.getMessage()
                                + "; check the login. On a socket without TLS, only MariaDB's driver, from 3.5.11, can make a"
                                + " caching_sha2_password account's first login: name a host for that",
                        e);
            }
            throw e;
        } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
            throw new MylockException("cannot use a file for the login: " + e + "; check those that the URL names", e);
        }
    }
}
