package dev.mylock.testkit;

import java.net.URI;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** One of the shared servers that {@code scripts/test} starts. */
public enum Server {
    MYSQL9,
    MYSQL84,
    MYSQL80,
    MARIA11,
    MARIADB;

    /** Returns those that {@code MYLOCK_TEST_STORES} names, or else all that were started. */
    public static List<Server> chosen() {
        String stores = System.getenv("MYLOCK_TEST_STORES");
        List<Server> chosen = Arrays.stream(values())
                .filter(server -> stores == null
                        ? System.getenv(server.variable()) != null
                        : stores.toUpperCase(Locale.ROOT).contains(server.name()))
                .toList();
        if (chosen.isEmpty()) {
            throw new IllegalStateException("no server is up; run scripts/test, or source its --serve file");
        }
        return chosen;
    }

    /** Returns the newest MySQL and the oldest MariaDB of those chosen. */
    public static List<Server> vendors() {
        Stream<Server> mysql = chosen().stream().filter(server -> !server.isMariaDb());
        Stream<Server> mariaDb = chosen().stream().filter(Server::isMariaDb).sorted(Comparator.reverseOrder());
        return Stream.concat(mysql.limit(1), mariaDb.limit(1)).toList();
    }

    /** Returns whether it is a version of MariaDB. */
    public boolean isMariaDb() {
        return this == MARIA11 || this == MARIADB;
    }

    /** Returns its vendor's driver. */
    public Driver driver() {
        return isMariaDb() ? Driver.MARIADB : Driver.CONNECTOR_J;
    }

    private String variable() {
        return "MYLOCK_TEST_" + name() + "_URL";
    }

    URI address() {
        String variable = variable();
        String url = System.getenv(variable);
        if (url == null) {
            throw new IllegalStateException(variable + " is not set; run scripts/test, or source its --serve file");
        }
        return URI.create(url);
    }
}
