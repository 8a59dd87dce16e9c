package dev.mylock;

import dev.mylock.MysqlUrl.SslMode;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Properties;

/** A JDBC driver, and the properties that make it do what a {@code mysql://} URL says. */
enum Vendor {
    CONNECTOR_J("jdbc:mysql", "com.mysql.cj.jdbc.Driver", "org.newsclub.net.mysql.AFUNIXDatabaseSocketFactoryCJ") {
        @Override
        void configure(Properties to, MysqlUrl url, SslMode mode, LoginFiles files)
                throws IOException, GeneralSecurityException {
            to.setProperty("dbname", url.database);
            to.setProperty("characterEncoding", "UTF-8");
            to.setProperty("sslMode", mode.name());
            // Unasked, it sends a password in clear to any server that offers TLS. Without TLS it never does.
            to.setProperty(
                    "disabledAuthenticationPlugins",
                    url.allowsCleartext ? "mysql_old_password" : "mysql_old_password,mysql_clear_password");
            if (mode.verifies()) {
                to.setProperty("trustCertificateKeyStoreUrl", files.trustStore());
                to.setProperty("trustCertificateKeyStoreType", LoginFiles.STORE_TYPE);
                to.setProperty("trustCertificateKeyStorePassword", files.storePassword);
            }
            if (url.sslCert != null) {
                to.setProperty("clientCertificateKeyStoreUrl", files.keyStore());
                to.setProperty("clientCertificateKeyStoreType", LoginFiles.STORE_TYPE);
                to.setProperty("clientCertificateKeyStorePassword", files.storePassword);
            }
            if (url.socket != null) {
                to.setProperty("socketFactory", socketClass);
                to.setProperty("junixsocket.file", url.socket.toString());
            }
        }
    },

    MARIADB("jdbc:mariadb", "org.mariadb.jdbc.Driver", "com.sun.jna.Platform") {
        @Override
        void configure(Properties to, MysqlUrl url, SslMode mode, LoginFiles files)
                throws IOException, GeneralSecurityException {
            to.setProperty("database", url.database);
            to.setProperty("allowLocalInfile", "false");
            to.setProperty("permitRedirect", "false");
            // It would keep a key for each login's store.
            to.setProperty("disableSslContextCache", "true");
            // Unasked, it too sends a password in clear, and older versions do for PAM's dialog even without TLS.
            boolean mayBeClear = url.allowsCleartext && (mode != SslMode.DISABLED || url.socket != null);
            to.setProperty(
                    "restrictedAuth",
                    "mysql_native_password,caching_sha2_password,client_ed25519,parsec"
                            + (mayBeClear ? ",mysql_clear_password,dialog" : ""));
            to.setProperty("sslMode", mode == SslMode.DISABLED ? "disable" : "trust");
            if (mode.verifies()) {
                to.setProperty("sslMode", mode == SslMode.VERIFY_CA ? "verify-ca" : "verify-full");
                // Even the JVM's: left to find those itself, it starts a login with a server that they do not vouch
                // for.
                to.setProperty("serverSslCert", Pem.text(files.authorities()));
            }
            if (url.sslCert != null) {
                to.setProperty("keyStore", files.keyStore());
                to.setProperty("keyStoreType", LoginFiles.STORE_TYPE);
                to.setProperty("keyStorePassword", files.storePassword);
            }
            if (url.socket != null) {
                to.setProperty("localSocket", url.socket.toString());
            }
        }
    };

    final String scheme;
    /** Of the library that it needs for a Unix socket. Without that, MariaDB's driver would use TCP in silence. */
    final String socketClass;

    private final String driverClass;

    Vendor(String scheme, String driverClass, String socketClass) {
        this.scheme = scheme;
        this.driverClass = driverClass;
        this.socketClass = socketClass;
    }

    abstract void configure(Properties to, MysqlUrl url, SslMode mode, LoginFiles files)
            throws IOException, GeneralSecurityException;

    /** Returns null unless the class path has all that the URL needs. */
    Driver load(MysqlUrl url) {
        try {
            Driver driver = Class.forName(driverClass)
                    .asSubclass(Driver.class)
                    .getConstructor()
                    .newInstance();
            if (url.socket != null) {
                Class.forName(socketClass, false, driver.getClass().getClassLoader());
            }
            // An old driver would ignore the option, and verify nothing.
            boolean hasSslMode = Arrays.stream(driver.getPropertyInfo(scheme + "://localhost/", new Properties()))
                    .anyMatch(option -> option.name.equals("sslMode"));
            return hasSslMode ? driver : null;
        } catch (ReflectiveOperationException | SQLException absent) {
            return null;
        }
    }
}
