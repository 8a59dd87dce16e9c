package dev.mylock;

import static dev.mylock.Scene.assertLost;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.inThread;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.mylock.LockLostException.Reason;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class HistoryTest {
    private final String name = uniqueName();

    /** Keeps the calls that change something, and loses the first reply to each or, on request, all replies. */
    private static final class Wire implements Tap {
        final List<String> changes = new CopyOnWriteArrayList<>();
        final Set<String> repliedTo = ConcurrentHashMap.newKeySet();
        volatile boolean losesFirstReplies;
        volatile boolean losesAllReplies;
        volatile boolean isCut;

        Mylock connect(Database database) {
            return Mylock.builder().holder("o'hare é").ttl(Scene.SHORT_TTL).connect(connector(database.url()));
        }

        @Override
        public String pass(String sql) throws SQLException {
            if (isCut) {
                throw new SQLException("cut off");
            } else if (isChange(sql)) {
                changes.add(sql);
            }
            return sql;
        }

        @Override
        public void replied(String sql) throws SQLException {
            // A repeat cannot say busy (G8), so a try would never end. A short wait may go out as one.
            boolean mayBeLost = losesFirstReplies && !sql.contains("\"try\"");
            if (isChange(sql) && (losesAllReplies || (mayBeLost && repliedTo.add(sql)))) {
                isCut = losesAllReplies;
                throw new SQLException("the reply is lost");
            }
        }

        private static boolean isChange(String sql) {
            return sql.contains("mylock_sync") && sql.contains("'{\"");
        }
    }

    static List<Database> vendors() {
        return Server.vendors().stream().map(Database::shared).toList();
    }

    private void awaitOutcomes(Database database, String... outcomes) {
        eventually(() -> database.history("outcome", name).equals(List.of(outcomes)));
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("vendors")
    void aRunRidesInTheCallsOfItsLockAndReadsAsItEnded(Database database) throws Exception {
        Wire wire = new Wire();
        try (Mylock locks = wire.connect(database)) {
            try (Guard plain = locks.mutex(name).acquire()) {
                plain.setEnding(Ending.OK);
                plain.setExitCode(1);
                assertThatIllegalArgumentException().isThrownBy(() -> plain.setEnding(null));
            }
            assertThat(wire.changes).hasSize(2).noneMatch(sql -> sql.contains("record"));

            LockSpec job = locks.mutex(name).recorded();
            try (Guard guard = job.acquire()) {
                assertThat(database.history("CONCAT_WS(' ', token, holder, outcome)", name))
                        .containsExactly(guard.token() + " o'hare é running");
                assertThat(job.tryAcquire()).isEmpty();
                guard.setEnding(Ending.OK);
            }
            assertThat(wire.changes).hasSize(2 + 3);

            job.acquire().close();
            try (Guard guard = job.acquire()) {
                guard.setEnding(Ending.STOPPED);
                guard.setExitCode(Integer.MIN_VALUE);
            }
            job.maxHold(ofMillis(1)).acquire().setEnding(Ending.OK);
            job.minHold(Duration.ofHours(1)).acquire().setEnding(Ending.OK);
        }
        assertThat(database.history("CONCAT_WS(' ', outcome, exit_code)", name))
                .containsExactly("ok", "failed", "stopped -2147483648", "stopped", "stopped");
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("vendors")
    void aLateGrantAndOneOfManyNamesAreRecordedOnceThoughRepliesAreLost(Database database) throws Exception {
        Wire wire = new Wire();
        wire.losesFirstReplies = true;
        try (Mylock locks = wire.connect(database)) {
            Guard first = locks.mutex(name).recorded().acquire();
            assertThat(locks.mutex(name).recorded().tryAcquire(ofMillis(1))).isEmpty();
            var waiter = inThread(locks.multi(name, name + "/2").recorded()::acquire);
            eventually(() -> database.claims(name) == 3);
            assertThat(database.history("outcome", name)).containsExactly("running");
            first.close();
            try (Guard second = waiter.get()) {
                awaitOutcomes(database, "failed", "running", "running");
                second.setEnding(Ending.OK);
            }
            assertThat(database.history("CONCAT_WS(' ', outcome, waited_seconds > 0)", name))
                    .endsWith("ok 1", "ok 1");
        }

        // More than fit in a call, with the client closed before the last has gone.
        List<String> names = IntStream.rangeClosed(0, 2 * Batch.MOST_ITEMS)
                .mapToObj(i -> name + "/many/" + i)
                .toList();
        try (Mylock locks = Mylock.connect(database.url());
                Guard guard = locks.multi(names).recorded().acquire()) {
            guard.setEnding(Ending.OK);
        }
        assertThat(database.history("outcome", name + "/many/"))
                .hasSameSizeAs(names)
                .containsOnly("ok");
    }

    @ParameterizedTest(autoCloseArguments = false)
    @MethodSource("vendors")
    void aLostLeaseStillDeliversItsEndingsAndTakesBackWhatNobodyHad(Database database) throws Exception {
        Wire wire = new Wire();
        try (Mylock locks = wire.connect(database)) {
            wire.losesAllReplies = true;
            var cancelled = inThread(locks.mutex(name + "/0").recorded()::acquire);
            eventually(() -> wire.isCut);
            assertThat(database.history("outcome", name)).hasSize(1);
            cancelled.thread().interrupt();
            assertThatThrownBy(cancelled::get).hasCauseInstanceOf(InterruptedException.class);
            wire.losesAllReplies = false;
            wire.isCut = false;
            awaitOutcomes(database);

            Guard released = locks.mutex(name + "/1").recorded().acquire();
            Guard lost = locks.mutex(name + "/2").recorded().acquire();
            released.setEnding(Ending.OK);
            lost.setEnding(Ending.OK);
            wire.losesAllReplies = true;
            var unanswered = inThread(locks.mutex(name + "/3").recorded()::acquire);
            eventually(() -> wire.isCut);
            // It returns when the lease is lost, with its ending unsent.
            var releasing = inThread(() -> catchThrowable(released::close));
            eventually(() -> !lost.isHeld());
            wire.losesAllReplies = false;
            wire.isCut = false;
            assertLost(lost::close, Reason.EXPIRED);
            assertThat(releasing.get()).isNull();
            try (Guard again = unanswered.get()) {
                awaitOutcomes(database, "ok", "lost", "running");
                assertThat(database.history("token", name + "/3")).containsExactly(Long.toString(again.token()));
            }
        }
    }

    @OnEachDriver
    void aBrokenHolderAndWaiterAreToldWhoAndWhy(Database database) throws Exception {
        String why = "stuck \"again\"\n😀";
        try (Mylock locks = Scene.client(database.url())) {
            Guard guard = locks.mutex(name).recorded().acquire();
            guard.setEnding(Ending.OK);
            var waiter = inThread(() -> catchThrowable(locks.mutex(name)::acquire));
            eventually(() -> database.claims(name) == 2);
            long waiting = database.number("SELECT MAX(token) FROM mylock_locks WHERE name = '" + name + "'");
            String call = "CALL mylock_internal_break('" + name + "', %d, FALSE, 'zoë', %s)";

            database.execute(call.formatted(waiting, "NULL"));
            assertThat(waiter.get()).isInstanceOfSatisfying(LockLostException.class, loss -> {
                assertThat(loss).hasMessageEndingWith("it was broken by \"zoë\"");
                assertThat(loss.breakReason()).isEmpty();
            });
            database.execute(call.formatted(guard.token(), "UNHEX('" + Sql.hex(why) + "')"));
            assertThatThrownBy(guard::close).isInstanceOfSatisfying(LockLostException.class, loss -> {
                assertThat(loss).hasMessageEndingWith("by \"zoë\", for the reason \"stuck \"again\"?😀\"");
                assertThat(loss.reason()).isEqualTo(Reason.BROKEN);
                assertThat(loss.brokenBy()).contains("zoë");
                assertThat(loss.breakReason()).contains(why);
            });
        }
        assertThat(database.history("CONCAT_WS(' ', outcome, broken_by, reason)", name))
                .containsExactly("broken zoë " + why, "broken zoë");
    }
}
