package dev.mylock.spring;

import com.zaxxer.hikari.HikariConfigMXBean;
import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.Mylock;
import java.util.Optional;
import java.util.Properties;
import javax.sql.DataSource;
import org.springframework.boot.jdbc.DataSourceUnwrapper;
import org.springframework.jdbc.datasource.AbstractDriverBasedDataSource;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.ClassUtils;

/**
 * How the application's data source connects, so that the client can do the same outside the pool. They are read from
 * the bean, where every way of setting them ends.
 */
record DataSourceSettings(String url, String username, String password, String catalog, Properties properties) {
    private static final boolean HAS_HIKARI =
            ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", DataSourceSettings.class.getClassLoader());

    /** Of other pools only the URL and login could be read. That would drop their TLS settings in silence. */
    static DataSourceSettings of(DataSource source) {
        return Optional.ofNullable(source)
                .map(DataSourceSettings::read)
                .filter(it -> it.url != null && it.url.matches("(?is)jdbc:[^/]*(mysql|mariadb).*"))
                .orElseThrow(() -> new IllegalStateException("cannot tell where the locks are kept: the application"
                        + " has no single or primary data source that is HikariCP's or Spring's own, with a URL for"
                        + " MySQL or MariaDB; set mylock.url, mylock.username and mylock.password"));
    }

    private static DataSourceSettings read(DataSource source) {
        if (source instanceof DelegatingDataSource wrapper) {
            return read(wrapper.getTargetDataSource());
        } else if (source instanceof AbstractDriverBasedDataSource it) {
            return new DataSourceSettings(
                    it.getUrl(), it.getUsername(), it.getPassword(), it.getCatalog(), it.getConnectionProperties());
        } else if (source == null || source instanceof AbstractRoutingDataSource || !HAS_HIKARI) {
            return null;
        }
        return Hikari.read(source);
    }

    void applyTo(Mylock.Builder builder) {
        if (properties != null) {
            properties.forEach((key, value) -> builder.property(key.toString(), value.toString()));
        }
        Optional.ofNullable(username).ifPresent(it -> builder.property("user", it));
        Optional.ofNullable(password).ifPresent(it -> builder.property("password", it));
        Optional.ofNullable(catalog).ifPresent(builder::database);
    }

    /** A class of its own, which is loaded only if HikariCP is there. */
    private static final class Hikari {
        static DataSourceSettings read(DataSource source) {
            HikariDataSource it = DataSourceUnwrapper.unwrap(source, HikariConfigMXBean.class, HikariDataSource.class);
            if (it == null || it.getDataSource() != null || it.getDataSourceClassName() != null) {
                return null;
            }
            return new DataSourceSettings(
                    it.getJdbcUrl(), it.getUsername(), it.getPassword(), it.getCatalog(), it.getDataSourceProperties());
        }
    }
}
