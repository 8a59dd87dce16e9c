package dev.mylock;

import java.sql.Connection;
import java.sql.SQLException;

/**
 * Opens connections that the client has to itself, for logins that a URL cannot express.
 *
 * <pre>{@code
 * Mylock.builder().connect(() -> DriverManager.getConnection(url, user, currentPassword()));
 * }</pre>
 *
 * <p>The client changes their session settings, so they must not come from a pool: pass a pool as a {@link
 * javax.sql.DataSource}. Give the driver a {@code connectTimeout} and a {@code socketTimeout}, or each login to a silent
 * server leaves a thread behind.
 */
@FunctionalInterface
public interface Connector {
    /** Returns a new connection. Any thread may call it, and several at once. */
    Connection open() throws SQLException;
}
