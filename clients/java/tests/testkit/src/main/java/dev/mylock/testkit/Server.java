package dev.mylock.testkit;

import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** One of the shared servers that {@code scripts/test} starts. */
public enum Server {
    MYSQL9,
    MYSQL80,
    MARIADB;

    /** Returns those that {@code MYLOCK_TEST_STORES} names, or all. */
    public static List<Server> chosen() {
        String stores = System.getenv("MYLOCK_TEST_STORES");
        return Arrays.stream(values())
                .filter(server ->
                        stores == null || stores.toUpperCase(Locale.ROOT).contains(server.name()))
                .toList();
    }

    /** Returns the first chosen server of each vendor. */
    public static List<Server> vendors() {
        List<Server> chosen = chosen();
        return chosen.stream()
                .filter(server -> server != MYSQL80 || !chosen.contains(MYSQL9))
                .toList();
    }

    /** Returns its vendor's driver. */
    public Driver driver() {
        return this == MARIADB ? Driver.MARIADB : Driver.CONNECTOR_J;
    }

    URI address() {
        String variable = "MYLOCK_TEST_" + name() + "_URL";
        String url = System.getenv(variable);
        if (url == null) {
            throw new IllegalStateException(variable + " is not set; run scripts/test, or source its --serve file");
        }
        return URI.create(url);
    }
}
