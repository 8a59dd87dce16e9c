package dev.mylock;

import static dev.mylock.SchemaSession.sql;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/**
 * Changes objects that clients are using.
 *
 * <p>A change waits for every open transaction that has used its object, and all new callers queue behind it. So it
 * waits only briefly, on a connection from which it can be withdrawn, and tries again. An interrupt counts only between
 * tries, when nothing is half done.
 */
final class SchemaChanges implements AutoCloseable {
    /** Short enough for a holder with the least TTL to renew afterwards. */
    private static final long SHORT_WAIT_MS = 150;

    /** Outlasts most overlapping transactions, and leaves a holder with a TTL of 3 s the time to renew. */
    private static final long LONG_WAIT_MS = 1200;

    private static final long BETWEEN_TRIES_MS = 500, GIVE_UP_AFTER_MS = 60_000, POLL_EVERY_MS = 2;

    /** Another installer has just made the column or the procedure. On Galera, no lock keeps them apart. */
    static final int COLUMN_EXISTS = 1060, PROCEDURE_EXISTS = 1304;

    /** The same, or the change was withdrawn, timed out, or lost a deadlock. */
    private static final int[] NOT_MADE = {COLUMN_EXISTS, PROCEDURE_EXISTS, 1317, 1205, 1213};

    private static final int NO_PROCEDURE = 1305;

    final boolean isPerconaCluster;

    private final boolean isMariaDb;
    private final SchemaSession main;

    private final String database;
    private final List<Worker> workers = new ArrayList<>();

    SchemaChanges(SchemaSession main, String database) throws SQLException {
        this.main = main;

        this.database = database;
        isMariaDb = main.number(sql("flavour")) != 0;
        isPerconaCluster = !isMariaDb && !main.query(sql("galera_provider")).isEmpty();
    }

    /** Runs statements that change {@code object}. */
    void change(String object, String... statements) throws SQLException, InterruptedException {
        retry(object, patience -> isMade(worker(0).start(statements).finish(patience)));
    }

    /** No caller may find the procedure missing: released clients take that as final. */
    void replace(String name, String create) throws SQLException, InterruptedException {
        String drop = "DROP PROCEDURE IF EXISTS " + name;
        if (isMariaDb) {
            change(name, create.replaceFirst("CREATE PROCEDURE", "CREATE OR REPLACE PROCEDURE"));
        } else if (isPerconaCluster) {
            // It aborts whoever is in a change's way, so nothing can be made to queue.
            change(name, drop, create);
        } else {
            // MySQL serves waiting changes before waiting callers, so two that wait for `main` run with no caller
            // between.
            retry(name, patience -> {
                Worker dropper = worker(0), creator = worker(1);
                main.runEach(sql("hold_procedure").replace("{name}", name), NO_PROCEDURE);
                // The DROP brings a CREATE of its own, in case the other connection fails.
                dropper.start(drop, create).awaitQueued();
                creator.start(create).awaitQueued();
                main.query("ROLLBACK");
                int dropped = dropper.finish(patience);
                return creator.finish(POLL_EVERY_MS) == 0 || isMade(dropped);
            });
        }
    }

    private static boolean isMade(int error) {
        return error == 0 || error == COLUMN_EXISTS || error == PROCEDURE_EXISTS;
    }

    private void retry(String object, Attempt attempt) throws SQLException, InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        long started = System.nanoTime(), patience = SHORT_WAIT_MS;
        for (int failures = 1; !attempt.succeedsWithin(patience); failures++) {
            if (System.nanoTime() - started > MILLISECONDS.toNanos(GIVE_UP_AFTER_MS)) {
                throw new LockUnavailableException(
                        "an open transaction, such as a fenced one, has been using " + object
                                + " for a minute; locks go on working, so install again when it has ended",
                        null);
            }
            // A pool may have taken the withdrawal for a timeout, and closed that connection.
            close();
            Thread.sleep(BETWEEN_TRIES_MS);
            // Callers stand still during a long wait, so most waits are short.
            patience = failures % 4 == 1 && main.number(sql("has_short_lease")) == 0 ? LONG_WAIT_MS : SHORT_WAIT_MS;
        }
    }

    private Worker worker(int index) throws SQLException {
        if (index == workers.size()) {
            Worker worker = new Worker(main.another());
            workers.add(worker);
            worker.session.use(database);
            worker.id = worker.session.number(sql("connection_id"));
        }
        return workers.get(index);
    }

    /** Each connection closes once its statements are over, so that a failure here never parts a DROP from its CREATE. */
    @Override
    public void close() {
        workers.forEach(Worker::close);
        workers.clear();
    }

    private interface Attempt {
        boolean succeedsWithin(long patienceMs) throws SQLException, InterruptedException;
    }

    /** A connection with a thread of its own, over which {@code main} watches. */
    private final class Worker {
        final SchemaSession session;
        final ExecutorService thread = Executors.newSingleThreadExecutor(task -> new Thread(task, "mylock-install"));
        long id;
        Future<Integer> work;

        Worker(SchemaSession session) {
            this.session = session;
        }

        Worker start(String... statements) {
            work = thread.submit(() -> {
                int error = 0;
                for (int i = 0; i < statements.length && error == 0; i++) {
                    error = session.runUnless(statements[i], NOT_MADE);
                }
                return error;
            });
            return this;
        }

        /** Returns once the work waits for a metadata lock, or is done. */
        void awaitQueued() throws SQLException {
            while (!work.isDone() && !isQueued()) {
                LockSupport.parkNanos(MILLISECONDS.toNanos(POLL_EVERY_MS));
            }
        }

        /** Returns the work's error or 0. It is withdrawn if it is still queued after {@code patienceMs}. */
        int finish(long patienceMs) throws SQLException, InterruptedException {
            long started = System.nanoTime();
            while (!work.isDone()) {
                if (System.nanoTime() - started > MILLISECONDS.toNanos(patienceMs) && isQueued()) {
                    main.query("KILL QUERY " + id);
                    started = System.nanoTime();
                }
                LockSupport.parkNanos(MILLISECONDS.toNanos(POLL_EVERY_MS));
            }
            try {
                return work.get();
            } catch (ExecutionException e) {
                throw e.getCause() instanceof SQLException
                        ? (SQLException) e.getCause()
                        : new SQLException(e.getCause());
            }
        }

        boolean isQueued() throws SQLException {
            return main.number(sql("is_queued").replace("{id}", Long.toString(id))) != 0;
        }

        void close() {
            thread.execute(session::close);
            thread.shutdown();
        }
    }
}
