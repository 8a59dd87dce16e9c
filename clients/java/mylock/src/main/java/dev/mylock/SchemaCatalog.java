package dev.mylock;

import static dev.mylock.SchemaSession.sql;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What a database has installed, and how that differs from this version's schema. An application's account can read it. */
final class SchemaCatalog {
    private static final int SLOTS = 16384;

    final Set<String> tables = new HashSet<>();
    final Set<String> procedures = new HashSet<>();

    /** Both are 0 until an installation has been finished. */
    final int schemaVersion, revision;

    final boolean lacksTablesOrSlots, lacksHistoryTables;

    /** The views to create or replace. */
    final Set<String> neededViews = new HashSet<>(Arrays.asList(SchemaFiles.LOCKS_VIEW, SchemaFiles.HISTORY_VIEW));

    /** The clauses of an {@code ALTER TABLE}, for each table that needs one. */
    final Map<String, List<String>> additions = new LinkedHashMap<>();

    /** The procedures to create or replace, in order. */
    final List<String> outdated = new ArrayList<>();

    private final SchemaFiles files;

    SchemaCatalog(SchemaSession session, SchemaFiles files) throws SQLException {
        this.files = files;
        Set<String> columns = new HashSet<>();
        for (String[] row : session.query(sql("columns"))) {
            tables.add(row[0]);
            columns.add(row[0] + "." + row[1]);
        }
        files.columns.forEach((table, wanted) -> wanted.forEach((column, definition) -> {
            boolean canAdd = tables.contains(table) && !holdsLocks(table) && definition.contains("DEFAULT");
            if (canAdd && !columns.contains(table + "." + column)) {
                additions.computeIfAbsent(table, it -> new ArrayList<>()).add("ADD COLUMN " + definition);
            }
        }));
        lacksTablesOrSlots = !tables.containsAll(files.columns.keySet()) || session.number(sql("count_slots")) < SLOTS;
        lacksHistoryTables = !tables.containsAll(files.historyTableNames);

        // The first revision had no column to say so.
        String versions =
                sql("versions").replace("{revision}", columns.contains("mylock_settings.revision") ? "revision" : "1");
        List<String[]> settings = tables.contains("mylock_settings") ? session.query(versions) : new ArrayList<>();
        schemaVersion = settings.isEmpty() ? 0 : Integer.parseInt(settings.get(0)[0]);
        revision = settings.isEmpty() ? 0 : Integer.parseInt(settings.get(0)[1]);

        Map<String, String> comments = new HashMap<>();
        Set<String> same = new HashSet<>();
        for (String[] row : session.query(sql("procedures"))) {
            procedures.add(row[0]);
            comments.put(row[0], row[1]);
            if (files.procedures.containsKey(row[0]) && row[1].equals(files.comment(row[0])) && row[2].equals("1")) {
                same.add(row[0]);
            }
        }
        // What has no mark that this account can read is replaced whenever anything else is.
        boolean isUpgrade = revision < files.revision
                || files.procedures.keySet().stream().anyMatch(it -> !SchemaFiles.isCompat(it) && !same.contains(it));
        for (String name : files.procedures.keySet()) {
            if (SchemaFiles.isCompat(name)
                    ? isUpgrade && SchemaFiles.COMPAT_COMMENT.equals(comments.get(name))
                    : !same.contains(name)) {
                outdated.add(name);
            }
        }
        for (String[] row : session.query(sql("views"))) {
            if (neededViews.contains(row[0])
                    && (row[1].isEmpty() ? !isUpgrade : row[1].contains(files.viewMark(row[0])))) {
                neededViews.remove(row[0]);
            }
        }
    }

    /** An empty table cannot stand in for one of these. */
    private static boolean holdsLocks(String table) {
        return table.equals("mylock_lease") || table.equals("mylock_claim");
    }

    /** Returns why nothing may be installed here, or null. */
    String refusal() {
        if (schemaVersion > SchemaFiles.SCHEMA_VERSION) {
            return "the schema has version " + schemaVersion
                    + ", too new for this mylock to install over; upgrade mylock";
        }
        return files.columns.keySet().stream()
                .filter(table -> revision > 0 && holdsLocks(table) && !tables.contains(table))
                .map(
                        table -> table
                                + " has been dropped, so held locks are unknown; stop their holders, then run `mylock uninstall` and install again")
                .findFirst()
                .orElse(null);
    }

    /** Programs install at every start, and the older of two must undo nothing. */
    boolean needsNothing() {
        boolean isWhole = !lacksTablesOrSlots
                && !lacksHistoryTables
                && neededViews.isEmpty()
                && additions.isEmpty()
                && outdated.isEmpty();
        return refusal() == null && (revision > files.revision || (revision == files.revision && isWhole));
    }
}
