package dev.mylock;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** One connection, used by one thread at a time. */
final class Link {
    final Connector host;
    private final boolean pooled;
    final Connection connection;
    private final boolean autoCommitBefore;
    private final int timeoutBefore;
    String database;
    /** The reply to the call by which its host was chosen. */
    Row greeting;

    long lastUsed;

    private Link(Connector host, boolean pooled, Connection connection) throws SQLException {
        this.host = host;
        this.pooled = pooled;
        this.connection = connection;
        autoCommitBefore = connection.getAutoCommit();
        timeoutBefore = connection.getNetworkTimeout();
        if (!autoCommitBefore) {
            connection.setAutoCommit(true);
        }
    }

    /** Returns one with autocommit on. */
    static Link open(Connector host, boolean pooled) throws SQLException {
        Connection connection = host.open();
        try {
            return new Link(host, pooled, connection);
        } catch (SQLException | RuntimeException e) {
            destroy(connection);
            throw e;
        }
    }

    /** Makes it fit for the protocol. A null {@code name} stands for the connection's own database. */
    void prepare(String name, int timeout) throws SQLException {
        if (!pooled) {
            run(new Call("session"), timeout);
        }
        database = name != null ? name : first(new Call("database"), timeout).text("name");
        if (database == null) {
            throw new MylockException("the URL names no database; add that of the locks to it", null);
        }
    }

    Row first(Call call, int timeout) throws SQLException {
        return run(call, timeout).get(0);
    }

    List<Row> run(Call call, int timeout) throws SQLException {
        return run(call.sql(database), timeout);
    }

    List<Row> run(String sql, int timeout) throws SQLException {
        connection.setNetworkTimeout(Runnable::run, timeout);
        lastUsed = Moment.millis();
        return run(connection, sql);
    }

    /** Returns one that sends its text as it is, and cuts no reply short, whatever the URL says. */
    static Statement statement(Connection connection) throws SQLException {
        Statement statement = connection.createStatement();
        statement.setEscapeProcessing(false);
        statement.setMaxRows(0);
        return statement;
    }

    /** Reads a call to its end, since an error can follow its rows. */
    static List<Row> run(Connection connection, String sql) throws SQLException {
        try (Statement statement = statement(connection)) {
            List<Row> reply = new ArrayList<>();
            for (boolean hasRows = statement.execute(sql); hasRows; hasRows = statement.getMoreResults()) {
                try (ResultSet rows = statement.getResultSet()) {
                    while (rows.next()) {
                        reply.add(new Row(rows));
                    }
                }
            }
            return reply;
        }
    }

    /** Gives the connection back as it came. */
    void close() {
        try {
            if (!autoCommitBefore) {
                connection.setAutoCommit(false);
            }
            connection.setNetworkTimeout(Runnable::run, timeoutBefore);
            connection.close();
        } catch (SQLException | RuntimeException e) {
            destroy(connection);
        }
    }

    /**
     * Gives up a connection after a failure. Some pools hand out even a dead one again, so a pool's is ended only if its
     * server must not grant, which is the one way to be given another server's.
     */
    void discard(Throwable failure) {
        boolean mayBeUsed = pooled && Failures.code(failure) != Failures.CANNOT_GRANT;
        Background.POOL.execute(mayBeUsed ? this::close : () -> destroy(connection));
    }

    static void destroy(Connection connection) {
        try (Connection closing = connection) {
            closing.abort(Runnable::run);
            // A pool learns that a connection is dead only from an error.
            Link.run(closing, Call.PING.sql(null));
        } catch (SQLException | RuntimeException expected) {
            // It is gone either way.
        }
    }
}
