package dev.mylock;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;

/** Reads the SQL files in the jar, and writes values into their statements. */
final class Sql {
    private Sql() {}

    /** Returns the text of a file under {@code dev/mylock/sql}. */
    static String file(String path) {
        try {
            URLConnection file = Sql.class.getResource("sql/" + path).openConnection();
            // A cached jar is shared with other class loaders, and closes when any of them does.
            file.setUseCaches(false);
            try (Scanner text = new Scanner(file.getInputStream(), "UTF-8")) {
                return text.useDelimiter("\\A").next().replace("\r\n", "\n");
            }
        } catch (IOException e) {
            throw new UncheckedIOException("cannot read mylock's own " + path + "; check its jar", e);
        }
    }

    /** Returns a file's statements, each of which starts at a line with its name. */
    static Map<String, String> named(String path) {
        Map<String, String> statements = new HashMap<>();
        for (String block : file(path).split("(?m)^-- name: ", -1)) {
            String[] nameAndText = block.split("\n", 2);
            statements.put(
                    nameAndText[0], nameAndText[1].replaceAll("(?m)^--.*\n", "").trim());
        }
        return statements;
    }

    static String identifier(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    /** Hex means the same under every character set and {@code sql_mode}. */
    static String hex(String text) {
        StringBuilder hex = new StringBuilder();
        for (byte octet : text.getBytes(StandardCharsets.UTF_8)) {
            hex.append(Character.forDigit((octet >> 4) & 15, 16)).append(Character.forDigit(octet & 15, 16));
        }
        return hex.toString();
    }
}
