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
    private final Connection connection;
    private final boolean autoCommitBefore;
    private final int timeoutBefore;
    String database;
    /** The reply to the call by which its host was chosen. */
    Row greeting;

    long lastUsed;

    private Link(Connector host, Connection connection) throws SQLException {
        this.host = host;
        this.connection = connection;
        autoCommitBefore = connection.getAutoCommit();
        timeoutBefore = connection.getNetworkTimeout();
    }

    /** A null {@code database} stands for the connection's own. */
    static Link open(Connector host, boolean pooled, String database, int timeout) throws SQLException {
        Connection connection = host.open();
        try {
            Link link = new Link(host, connection);
            connection.setNetworkTimeout(Runnable::run, timeout);
            if (!link.autoCommitBefore) {
                connection.setAutoCommit(true);
            }
            if (!pooled) {
                link.run(new Call("session"), timeout);
            }
            link.database = database != null
                    ? database
                    : link.first(new Call("database"), timeout).text("name");
            if (link.database == null) {
                throw new MylockException("the URL names no database; add that of the locks to it", null);
            }
            return link;
        } catch (SQLException | RuntimeException e) {
            destroy(connection);
            throw e;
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

    /** Reads a call to its end, since an error can follow its rows. */
    static List<Row> run(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.setEscapeProcessing(false);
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

    /** Ends a connection that has failed. It may be to a former primary, so no pool should hand it out again. */
    void destroy() {
        Background.POOL.execute(() -> destroy(connection));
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
