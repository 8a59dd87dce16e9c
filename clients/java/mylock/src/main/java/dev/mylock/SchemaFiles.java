package dev.mylock;

import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;

/** The objects that this version installs, with the marks that {@code mylock init} gives them. */
final class SchemaFiles {
    static final int SCHEMA_VERSION = 1;

    /** Tells our {@code acquire_lock} and {@code release_lock} from someone else's, in every release. */
    static final String COMPAT_COMMENT = "mylock";

    static final String LOCKS_VIEW = "mylock_locks", HISTORY_VIEW = "mylock_history";

    private static final String TABLE = "(?s)CREATE TABLE IF NOT EXISTS (\\w+) \\((.+?)\n\\)";

    final String tables = Sql.file("tables.sql");
    final String historyTables = Sql.file("history/tables.sql");
    final Set<String> historyTableNames = find(TABLE, historyTables, 2).keySet();
    final int revision = revision();

    /** Each one's text by its name, in the order in which they are installed. */
    final Map<String, String> procedures = new LinkedHashMap<>();

    /** For each table of the locks, the definition of each column by its name. */
    final Map<String, Map<String, String>> columns = new LinkedHashMap<>();

    private final Map<String, String> views = new LinkedHashMap<>();

    SchemaFiles() {
        views.put(LOCKS_VIEW, Sql.file("view.sql"));
        views.put(HISTORY_VIEW, Sql.file("history/view.sql"));
        procedures.putAll(manifest());
        procedures.remove("revision");
        procedures.replaceAll((name, file) -> Sql.file(file));
        find(TABLE, tables, 2)
                .forEach((table, body) -> columns.put(table, find("(?m)(?<=^  )([a-z_]+) .+?(?=,?$)", body, 0)));
    }

    static int revision() {
        return Integer.parseInt(manifest().get("revision"));
    }

    private static Map<String, String> manifest() {
        return find("(?m)^(\\w+) (.+)$", Sql.file("manifest.txt"), 2);
    }

    String viewMark(String view) {
        return mark(views.get(view));
    }

    String createView(String view) {
        return views.get(view).replace("{mark}", viewMark(view));
    }

    static boolean isCompat(String procedure) {
        return !procedure.startsWith("mylock_");
    }

    String comment(String procedure) {
        return isCompat(procedure) ? COMPAT_COMMENT : mark(procedures.get(procedure));
    }

    String create(String procedure) {
        return procedures
                .get(procedure)
                .trim()
                .replaceFirst("SQL SECURITY INVOKER", "$0 COMMENT '" + comment(procedure) + "'");
    }

    /** Returns a checksum of SQL without what servers and dumps each keep in their own way: comments, spaces and quotes. */
    static String mark(String sql) {
        String essence = sql.replace("\\r", "").replace("\\n", "\n").replaceAll("(?m)^ *--.*|[\\s']", "");
        CRC32 checksum = new CRC32();
        checksum.update(essence.getBytes(StandardCharsets.UTF_8));
        return String.format("mylock %08x", checksum.getValue());
    }

    /** Returns the given group of each match, by its first group. */
    private static Map<String, String> find(String pattern, String text, int group) {
        Map<String, String> found = new LinkedHashMap<>();
        Matcher match = Pattern.compile(pattern).matcher(text);
        while (match.find()) {
            found.put(match.group(1), match.group(group));
        }
        return found;
    }
}
