package dev.mylock.testkit;

import static org.awaitility.Awaitility.await;

import dev.mylock.Mylock;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Locale;

/** A server whose global settings a test may change. Its one database has the schema. */
public final class PrivateServer implements AutoCloseable {
    private final Process process;
    private final Thread stopAtExit;
    private final URI address;
    private final Connection root;

    public PrivateServer(Server kind, Path folder) throws IOException, SQLException {
        Path program = Path.of(Command.current(null).program()).resolveSibling("test-servers");
        Path variables = folder.resolve(kind + ".env");
        process = new ProcessBuilder(
                        program.toString(), variables.toString(), kind.name().toLowerCase(Locale.ROOT))
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        stopAtExit = new Thread(process::destroy);
        Runtime.getRuntime().addShutdownHook(stopAtExit);
        await().atMost(Child.PATIENCE).until(() -> Files.exists(variables) || !process.isAlive());
        address = URI.create(Files.readString(variables).replaceFirst("(?s).*MYLOCK_URL=(\\S+).*", "$1"));
        String[] login = address.getUserInfo().split(":", 2);
        String url = kind.driver().url("127.0.0.1:" + address.getPort(), database(), login[0], login[1]);
        Mylock.install(url);
        root = DriverManager.getConnection(url);
    }

    public String database() {
        return address.getPath().substring(1);
    }

    /** Returns a URL for one driver, to which options can be added. */
    public String url(Driver driver, String login) {
        return "%s://%s@127.0.0.1:%d/%s?".formatted(driver.plainScheme(), login, address.getPort(), database());
    }

    /** Makes an account that may use the database. The text follows its name in {@code CREATE USER}. */
    public void addUser(String name, String text) throws SQLException {
        execute("CREATE USER " + name + " " + text);
        execute("GRANT ALL ON " + database() + ".* TO " + name);
    }

    /** Returns the first value of its rows, or null. */
    public String execute(String sql) throws SQLException {
        try (Statement statement = root.createStatement()) {
            ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
            return rows != null && rows.next() ? rows.getString(1) : null;
        }
    }

    @Override
    public void close() throws SQLException {
        process.destroy();
        Runtime.getRuntime().removeShutdownHook(stopAtExit);
        root.close();
    }
}
