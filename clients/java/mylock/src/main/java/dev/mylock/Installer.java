package dev.mylock;

import static dev.mylock.SchemaSession.sql;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Creates what is missing and replaces what differs, as {@code mylock init} does, while clients run. Every step can be
 * repeated, so an interrupted run is simply run again.
 */
final class Installer {
    private static final int NO_DATABASE = 1049;
    /** What {@code try_procedure} raises where it runs. */
    private static final int TRIAL = 30000;

    private static final int LEAST_PACKET = 4 << 20;

    private Installer() {}

    static void install(Connector connector, boolean pooled, String database)
            throws SQLException, InterruptedException {
        SchemaFiles files = new SchemaFiles();
        try (SchemaSession main = new SchemaSession(connector, pooled)) {
            requireUsable(main);
            try {
                main.use(database);
            } catch (SQLException e) {
                if (e.getErrorCode() != NO_DATABASE) {
                    throw e;
                }
                main.query(sql("create_database").replace("{name}", Sql.identifier(database)));
                main.use(database);
            }
            if (new SchemaCatalog(main, files).needsNothing()) {
                return;
            }
            try (SchemaChanges changes = new SchemaChanges(main, database)) {
                // Percona XtraDB Cluster forbids GET_LOCK.
                if (!changes.isPerconaCluster && main.number(sql("install_lock")) != 1) {
                    throw new LockUnavailableException(
                            "another installation of mylock has been running for a minute; try again when it has ended",
                            null);
                }
                try {
                    // Whoever had the lock may have done the work, or installed something newer.
                    SchemaCatalog catalog = new SchemaCatalog(main, files);
                    if (catalog.refusal() != null) {
                        throw new MylockException(catalog.refusal(), null);
                    } else if (!catalog.needsNothing()) {
                        install(main, changes, catalog, files);
                    }
                } finally {
                    // A pool's connection outlives the installation.
                    if (pooled && !changes.isPerconaCluster) {
                        main.query(sql("install_unlock"));
                    }
                }
            }
        }
    }

    private static void requireUsable(SchemaSession main) throws SQLException {
        String[] server = main.query(sql("server")).get(0);
        String[] version = server[0].split("\\D+", -1);
        int release = Integer.parseInt(version[0]) * 100 + Integer.parseInt(version[1]);
        if (release < (server[0].contains("MariaDB") ? 1011 : 800)) {
            throw new MylockException(
                    "the server runs version " + server[0] + "; mylock needs MySQL 8.0 or MariaDB 10.11, or later",
                    null);
        } else if (server[2].equals("1")) {
            throw new LockUnavailableException("the server is read-only; connect to the primary", null);
        } else if (server[3].equals("1")) {
            throw new MylockException(
                    "the server has binlog_format=STATEMENT, which rules out READ COMMITTED; set it to ROW or MIXED",
                    null);
        } else if (Long.parseLong(server[4]) < LEAST_PACKET) {
            throw new MylockException("the server has a max_allowed_packet below 4M; raise it to 4M or more", null);
        }
    }

    private static void install(SchemaSession main, SchemaChanges changes, SchemaCatalog catalog, SchemaFiles files)
            throws SQLException, InterruptedException {
        if (catalog.revision == 1) {
            patchFirstRevision(main, changes, catalog);
        }
        List<String> outdated = new ArrayList<>(catalog.outdated);
        if (catalog.tables.isEmpty() && catalog.procedures.isEmpty()) {
            tryProcedure(main, outdated.remove(0), files);
        }
        if (catalog.lacksTablesOrSlots) {
            main.runEach(files.tables);
        }
        for (Map.Entry<String, List<String>> table : catalog.additions.entrySet()) {
            changes.change(table.getKey(), "ALTER TABLE " + table.getKey() + " " + String.join(", ", table.getValue()));
        }
        installHistory(main, changes, catalog, files);
        String raiseRevision = sql("raise_revision").replace("{revision}", Integer.toString(files.revision));
        // Before the procedures, so that an older program leaves an interrupted upgrade alone.
        if (catalog.revision > 0 && catalog.revision < files.revision) {
            main.runEach(raiseRevision);
        }
        installView(SchemaFiles.LOCKS_VIEW, main, changes, catalog, files);
        for (String name : outdated) {
            if (catalog.procedures.contains(name)) {
                changes.replace(name, files.create(name));
            } else {
                main.runUnless(files.create(name), SchemaChanges.PROCEDURE_EXISTS);
            }
        }
        main.query(sql("configure"));
        if (catalog.revision == 0) {
            main.runEach(raiseRevision);
        }
    }

    private static void installHistory(
            SchemaSession main, SchemaChanges changes, SchemaCatalog catalog, SchemaFiles files)
            throws SQLException, InterruptedException {
        try {
            if (catalog.lacksHistoryTables) {
                main.runEach(files.historyTables);
            }
            installView(SchemaFiles.HISTORY_VIEW, main, changes, catalog, files);
        } catch (SQLException e) {
            // An account without the history's grants cannot see that it is there.
            if (!Failures.lacksGrant(e) || catalog.revision != files.revision) {
                throw e;
            }
        }
    }

    private static void installView(
            String view, SchemaSession main, SchemaChanges changes, SchemaCatalog catalog, SchemaFiles files)
            throws SQLException, InterruptedException {
        if (!catalog.tables.contains(view)) {
            main.query(files.createView(view));
        } else if (catalog.neededViews.contains(view)) {
            changes.change(view, files.createView(view));
        }
    }

    /** Comes before the tables, so that a server which cannot create or call a procedure is left as it was. */
    private static void tryProcedure(SchemaSession main, String name, SchemaFiles files) throws SQLException {
        boolean isOwn = main.runUnless(files.create(name), SchemaChanges.PROCEDURE_EXISTS) == 0;
        try {
            main.runUnless(sql("try_procedure"), TRIAL);
        } catch (SQLException e) {
            if (isOwn && !Failures.isOutage(e)) {
                main.query("DROP PROCEDURE " + name);
            }
            throw e;
        }
    }

    private static void patchFirstRevision(SchemaSession main, SchemaChanges changes, SchemaCatalog catalog)
            throws SQLException, InterruptedException {
        for (String[] patch : main.query(sql("first_revision_patches"))) {
            String name = patch[0];
            String added = patch[1];
            String before = patch[2];
            if (!catalog.procedures.contains(name)) {
                continue;
            }
            String text = main.query("SHOW CREATE PROCEDURE " + name).get(0)[2];
            if (text != null && text.contains("`(") && !text.contains(added)) {
                String rest = text.substring(text.indexOf("`(") + 1).replace(before, added + "; " + before);
                changes.replace(name, "CREATE PROCEDURE " + name + rest);
            }
        }
    }
}
