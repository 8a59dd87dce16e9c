package dev.mylock;

import static dev.mylock.Scene.assertLost;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.execute;
import static dev.mylock.Scene.inThread;
import static dev.mylock.testkit.Database.uniqueName;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.LockLostException.Reason;
import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import java.sql.Connection;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;

@SuppressWarnings("LockNotBeforeTry")
class HandOffTest {
    /** A client whose leaves can be held back, with two threads on one lock, which the first has taken. */
    private static final class Pair implements Tap, AutoCloseable {
        final String name = uniqueName();
        final ExecutorService first = Executors.newSingleThreadExecutor();
        final ExecutorService second = Executors.newSingleThreadExecutor();
        final Database database;
        final Mylock locks;
        final ThreadLock lock;
        volatile CompletableFuture<Void> leavesPass = CompletableFuture.completedFuture(null);

        Pair(Database database) throws Exception {
            this.database = database;
            locks = Mylock.builder().connect(connector(database.url()));
            lock = locks.reentrantLock(name);
            first.submit(lock::lock).get();
        }

        @Override
        public String pass(String sql) {
            if (sql.contains("\"leave\"")) {
                leavesPass.join();
            }
            return sql;
        }

        Future<?> enqueueSecond() {
            long before = database.claims(name);
            Future<?> granted = second.submit(lock::lock);
            eventually(() -> database.claims(name) > before);
            catchUp();
            return granted;
        }

        /** Returns once the client has applied the replies to its earlier calls. */
        void catchUp() {
            locks.mutex(uniqueName()).tryAcquire().orElseThrow().close();
        }

        /** Returns the first thread's unlock, of which the server has not heard. */
        Future<?> handOff() throws Exception {
            Future<?> granted = enqueueSecond();
            leavesPass = new CompletableFuture<>();
            Future<?> unlocked = first.submit(lock::unlock);
            granted.get(4, SECONDS);
            return unlocked;
        }

        void unlockWithoutHandOff(Future<?> granted) throws Exception {
            first.submit(lock::unlock).get();
            catchUp();
            assertThat(granted).isNotDone();
        }

        /** Uses the second thread's guard, and lets the leave ahead through once that waits. */
        <T> T afterHandOff(Function<Guard, Callable<T>> use) throws Exception {
            Future<?> unused = handOff();
            var user = inThread(use.apply(second.submit(lock::guard).get()));
            eventually(() -> user.thread().getState() == Thread.State.TIMED_WAITING);
            leavesPass.complete(null);
            return user.get();
        }

        @Override
        public void close() {
            leavesPass.complete(null);
            locks.close();
            first.shutdown();
            second.shutdown();
        }
    }

    @OnEachDriver
    void g8_theNextThreadIsGrantedAtOnceAndTheUnlockStillHearsTheServer(Database database) throws Exception {
        try (Pair pair = new Pair(database)) {
            String token = database.column("SELECT token FROM mylock_locks WHERE name = '" + pair.name + "'")
                    .get(0);
            Future<?> unlocked = pair.handOff();
            Process breaking = Command.current(database).start("break", pair.name, token);
            eventually(() -> database.number("SELECT COUNT(*) FROM mylock_break AS b JOIN mylock_claim AS c"
                            + " USING (lease_id, claim_id) WHERE c.ticket = " + token)
                    > 0);
            assertThat(unlocked).isNotDone();
            pair.leavesPass.complete(null);
            assertLost(() -> rethrow(unlocked), Reason.BROKEN);
            assertThat(breaking.waitFor()).isZero();
            pair.second.submit(pair.lock::unlock).get();
            assertThat(database.claims(pair.name)).isZero();
        }
    }

    private static void rethrow(Future<?> future) throws Throwable {
        try {
            future.get();
        } catch (ExecutionException e) {
            throw e.getCause();
        }
    }

    @OnEachDriver
    void g4_aLockWhoseGuardWasSeenIsNotHandedOn(Database database) throws Exception {
        try (Pair pair = new Pair(database);
                Connection connection = database.connect()) {
            long token = pair.first.submit(pair.lock::guard).get().token();
            connection.setAutoCommit(false);
            execute(connection, "CALL mylock_fence('" + pair.name + "', " + token + ")");
            Future<?> granted = pair.enqueueSecond();
            pair.unlockWithoutHandOff(granted);
            connection.commit();
            granted.get();
        }
    }

    @OnEachDriver
    void g4_aLockThatWasHandedOnCanBeFencedAndKept(Database database) throws Exception {
        try (Pair byToken = new Pair(database);
                Pair byGuard = new Pair(database);
                Pair kept = new Pair(database);
                Connection connection = database.connect()) {
            connection.setAutoCommit(false);
            long token = byToken.afterHandOff(guard -> guard::token);
            execute(connection, "CALL mylock_fence('" + byToken.name + "', " + token + ")");
            connection.commit();

            byGuard.afterHandOff(guard -> Executors.callable(() -> guard.fence(connection)));
            connection.commit();

            kept.afterHandOff(guard -> Executors.callable(() -> guard.raiseMinHold(Duration.ofMinutes(1))));
            kept.second.submit(kept.lock::unlock).get();
            assertThat(kept.lock.tryLock()).isFalse();
        }
    }

    @OnEachDriver
    void g5_nobodyIsPassed(Database database) throws Exception {
        try (Mylock other = Mylock.connect(database.url())) {
            for (boolean isForeign : new boolean[] {true, false}) {
                try (Pair pair = new Pair(database)) {
                    var between = inThread(
                            (isForeign ? other : pair.locks).mutex(pair.name).shared()::acquire);
                    eventually(() -> database.claims(pair.name) == 2);
                    Future<?> granted = pair.enqueueSecond();
                    pair.unlockWithoutHandOff(granted);
                    between.get().close();
                    granted.get();
                }
            }
        }
    }
}
