package dev.mylock.migrations;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.List;
import java.util.stream.Stream;
import liquibase.Liquibase;
import liquibase.database.jvm.JdbcConnection;
import liquibase.resource.DirectoryResourceAccessor;
import org.flywaydb.core.Flyway;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Flyway and Liquibase, with their default settings, run what {@code mylock init --print} prints. */
class MigrationsTest {
    @TempDir
    Path folder;

    static List<Server> vendors() {
        return Server.vendors();
    }

    static Stream<Arguments> toolsAndVendors() {
        return Stream.of("flyway", "liquibase")
                .flatMap(tool -> vendors().stream().map(server -> Arguments.of(tool, server)));
    }

    @ParameterizedTest
    @MethodSource("toolsAndVendors")
    void installsTheSchema(String tool, Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            migrate(tool, database, 1, Command.current(database).run("init", "--print", "--format", tool));

            assertThat(Command.current(database).run("doctor")).doesNotContain("shared");
        }
    }

    @ParameterizedTest
    @MethodSource("toolsAndVendors")
    void upgradesTheReleaseAndKeepsItsLocks(String tool, Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            Command release = Command.firstRelease(database);
            Command current = Command.current(database);
            // Flyway takes on only a database that it found empty.
            migrate(tool, database, 1, "DO 0;");
            release.run("init", "--compat");
            String token = release.run("acquire", "--no-expiry", "job").trim();

            migrate(tool, database, 2, current.run("init", "--print", "--compat", "--format", tool));

            current.run("doctor");
            current.run("release", "job", token);
            String next = current.run("acquire", "-n", "--no-expiry", "job").trim();
            assertThat(Long.parseLong(next)).isGreaterThan(Long.parseLong(token));
        }
    }

    @ParameterizedTest
    @MethodSource("vendors")
    void flywayRunsThePlainScriptToo(Server server) throws Exception {
        try (Database database = Database.empty(server)) {
            migrate("flyway", database, 1, Command.current(database).run("init", "--print"));

            Command.current(database).run("doctor");
        }
    }

    private void migrate(String tool, Database database, int version, String text) throws Exception {
        String file = "V" + version + "__mylock.sql";
        Files.writeString(folder.resolve(file), text);
        if (tool.equals("flyway")) {
            Flyway.configure()
                    .dataSource(database.url(), database.user(), database.password())
                    .locations("filesystem:" + folder)
                    .load()
                    .migrate();
        } else {
            update(database, folder, file);
        }
    }

    /** Liquibase keeps global state. */
    private static synchronized void update(Database database, Path folder, String file) throws Exception {
        try (Connection connection = database.connect();
                Liquibase liquibase =
                        new Liquibase(file, new DirectoryResourceAccessor(folder), new JdbcConnection(connection))) {
            liquibase.update();
        }
    }
}
