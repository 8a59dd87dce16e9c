package dev.mylock;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** One of the installer's connections. */
final class SchemaSession implements AutoCloseable {
    /** No statement takes this long unless the server has hung. */
    private static final int TIMEOUT_MS = 120_000;

    private static final Map<String, String> STATEMENTS = Sql.named("schema.sql");

    static {
        STATEMENTS.putAll(Sql.named("install.sql"));
        STATEMENTS.put("server", Sql.named("statements.sql").get("server"));
    }

    private final Connector connector;
    private final boolean pooled;
    private final Connection connection;

    SchemaSession(Connector connector, boolean pooled) throws SQLException {
        this.connector = connector;
        this.pooled = pooled;
        connection = connector.open();
        connection.setAutoCommit(true);
    }

    SchemaSession another() throws SQLException {
        return new SchemaSession(connector, pooled);
    }

    static String sql(String name) {
        return STATEMENTS.get(name);
    }

    /** Selects the database, and the settings that a procedure keeps from its creation. */
    void use(String database) throws SQLException {
        query("USE " + Sql.identifier(database));
        runEach(Sql.file("session.sql"));
    }

    /** Runs one statement, and returns its rows if it has any. */
    List<String[]> query(String sql) throws SQLException {
        connection.setNetworkTimeout(Runnable::run, TIMEOUT_MS);
        List<String[]> rows = new ArrayList<>();
        try (Statement statement = connection.createStatement()) {
            statement.setEscapeProcessing(false);
            ResultSet result = statement.execute(sql) ? statement.getResultSet() : null;
            while (result != null && result.next()) {
                String[] row = new String[result.getMetaData().getColumnCount()];
                for (int i = 0; i < row.length; i++) {
                    row[i] = result.getString(i + 1);
                }
                rows.add(row);
            }
        }
        return rows;
    }

    /** Returns a query's one value, with 0 for NULL. */
    long number(String sql) throws SQLException {
        String value = query(sql).get(0)[0];
        return value == null ? 0 : Long.parseLong(value);
    }

    /** Runs one statement, and returns 0, or the error's number if it is one of those expected. */
    int runUnless(String sql, int... expected) throws SQLException {
        try {
            query(sql);
            return 0;
        } catch (SQLException e) {
            return Arrays.stream(expected)
                    .filter(it -> it == e.getErrorCode())
                    .findAny()
                    .orElseThrow(() -> e);
        }
    }

    /** Runs statements that each end a line with a semicolon. */
    void runEach(String script, int... expected) throws SQLException {
        for (String sql : script.replaceAll("(?m)^ *--.*\n", "").trim().split(";\n", -1)) {
            runUnless(sql.trim(), expected);
        }
    }

    /** A pool must not hand out a connection with the installer's settings and lock. */
    @Override
    public void close() throws SQLException {
        if (pooled) {
            Link.destroy(connection);
        } else {
            connection.close();
        }
    }
}
