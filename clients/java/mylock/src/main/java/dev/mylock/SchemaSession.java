package dev.mylock;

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

    private final Link link;
    private final boolean pooled;
    /** What {@link #use} found, and so what a pool must get back. */
    private String[] before;

    SchemaSession(Connector connector, boolean pooled) throws SQLException {
        this.link = Link.open(connector, pooled);
        this.pooled = pooled;
    }

    SchemaSession another() throws SQLException {
        return new SchemaSession(link.host, pooled);
    }

    static String sql(String name) {
        return STATEMENTS.get(name);
    }

    /** Selects the database, and the settings that a procedure keeps from its creation. */
    void use(String database) throws SQLException {
        if (pooled && before == null) {
            query(sql("save_session"));
            before = query(sql("current_database")).get(0);
        }
        query("USE " + Sql.identifier(database));
        runEach(Sql.file("session.sql"));
    }

    /** Runs one statement, and returns its rows if it has any. */
    List<String[]> query(String sql) throws SQLException {
        link.connection.setNetworkTimeout(Runnable::run, TIMEOUT_MS);
        List<String[]> rows = new ArrayList<>();
        try (Statement statement = Link.statement(link.connection)) {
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

    @Override
    public void close() {
        try {
            if (before != null) {
                runEach(sql("restore_session"));
                if (before[0] != null) {
                    query("USE " + Sql.identifier(before[0]));
                }
            }
            link.close();
        } catch (SQLException e) {
            Link.destroy(link.connection);
        }
    }
}
