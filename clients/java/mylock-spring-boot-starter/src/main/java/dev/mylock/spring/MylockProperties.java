package dev.mylock.spring;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The settings of the client that the starter makes.
 *
 * @param url URL of the locks' server, as the mylock command takes it or as JDBC does. By default the URL, login and
 *     driver properties are those of the application's data source. With this set, nothing is taken from there.
 * @param username Login for the locks.
 * @param password Password for the locks.
 * @param database Database that keeps the locks, if it is another of the server's than the URL's.
 * @param ttl How long a dead process keeps its locks. It does not limit how long a lock is held. By default 30 seconds.
 * @param holder Label by which listings show this process. By default user@host:pid.
 * @param install Whether to install or upgrade the locks' tables and procedures at start-up.
 */
@ConfigurationProperties("mylock")
public record MylockProperties(
        String url,
        String username,
        String password,
        String database,
        Duration ttl,
        String holder,
        @DefaultValue("false") boolean install) {

    /** Leaves out the URL and the password, which are secrets. */
    @Override
    public String toString() {
        return "MylockProperties[database=%s, ttl=%s, holder=%s, install=%s]".formatted(database, ttl, holder, install);
    }
}
