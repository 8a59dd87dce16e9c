package dev.mylock.testkit;

import dev.mylock.Mylock;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** A database on a shared server. */
public record Database(Server server, Driver driver, String name) implements AutoCloseable {
    private static final Map<Server, Database> SHARED = new ConcurrentHashMap<>();

    /** Returns one with the schema, which takes over a second to install. Its tests need names of their own. */
    public static Database shared(Server server) {
        return SHARED.computeIfAbsent(server, unused -> {
            Database database = empty(server);
            Runtime.getRuntime().addShutdownHook(new Thread(database::close));
            Mylock.install(database.url());
            return database;
        });
    }

    /** Returns a new one with nothing in it. Closing it drops it. */
    public static Database empty(Server server) {
        String name = "java_" + UUID.randomUUID().toString().replace("-", "");
        new Database(server, server.driver(), "").execute("CREATE DATABASE " + name);
        return new Database(server, server.driver(), name);
    }

    /** Returns a lock's name that no other test has. */
    public static String uniqueName() {
        return UUID.randomUUID().toString();
    }

    public Database with(Driver other) {
        return new Database(server, other, name);
    }

    public int port() {
        return server.address().getPort();
    }

    public String user() {
        return server.address().getUserInfo().split(":", 2)[0];
    }

    public String password() {
        return server.address().getUserInfo().split(":", 2)[1];
    }

    /** Returns its JDBC URL, with the login. More options can follow, each after an ampersand. */
    public String url() {
        return urlVia(port());
    }

    /** Returns its URL as the command takes it, with the scheme that chooses its driver. */
    public String plainUrl() {
        return "%s://%s:%s@127.0.0.1:%d/%s".formatted(driver.plainScheme(), user(), password(), port(), name);
    }

    public String urlVia(int port) {
        return driver.url("127.0.0.1:" + port, name, user(), password());
    }

    public Connection connect() throws SQLException {
        return DriverManager.getConnection(url());
    }

    public void execute(String... statements) {
        try (Connection connection = connect();
                Statement statement = connection.createStatement()) {
            for (String sql : statements) {
                statement.execute(sql);
            }
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Returns the first column of a query's rows. */
    public List<String> column(String query) {
        try (Connection connection = connect();
                Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery(query)) {
            List<String> values = new ArrayList<>();
            while (rows.next()) {
                values.add(rows.getString(1));
            }
            return values;
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    public long number(String query) {
        return Long.parseLong(column(query).get(0));
    }

    /** Returns how many claims there are on the names that start with {@code prefix}. */
    public long claims(String prefix) {
        return number("SELECT COUNT(*) FROM mylock_claim WHERE name LIKE '" + prefix + "%'");
    }

    /** Returns a column of the history for the names that start with {@code prefix}, by name and then oldest first. */
    public List<String> history(String column, String prefix) {
        return column(
                "SELECT " + column + " FROM mylock_history WHERE name LIKE '" + prefix + "%' ORDER BY name, token");
    }

    @Override
    public void close() {
        execute("DROP DATABASE " + name);
    }

    @Override
    public String toString() {
        return server + " through " + driver;
    }
}
