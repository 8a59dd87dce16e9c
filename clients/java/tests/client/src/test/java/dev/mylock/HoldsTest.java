package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.assertLost;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.inThread;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mylock.LockLostException.Reason;
import dev.mylock.testkit.Database;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class HoldsTest {
    @OnEachDriver
    void g2_aMaximumHoldEndsALiveHoldersLockAndTellsItFirst(Database database) throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(database.url());
                Mylock other = Mylock.connect(database.url())) {
            CountDownLatch told = new CountDownLatch(1);
            Guard first = locks.mutex(name).maxHold(ofMillis(50)).acquire();
            first.onLost(told::countDown);
            try (Guard second = other.mutex(name).acquire(ofSeconds(20))) {
                assertLost(first::check, Reason.MAX_HOLD);
                told.await();
                assertLost(first::close, Reason.MAX_HOLD);
                assertLost(() -> first.setMaxHold(ofSeconds(60)), Reason.MAX_HOLD);
                assertThat(database.claims(name)).isOne();
            }
        }
    }

    @Test
    void aMaximumHoldCanBeMoved() throws Exception {
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            Guard moved = locks.mutex(uniqueName()).maxHold(ofSeconds(2)).acquire();
            moved.setMaxHold(Duration.ofMinutes(10));
            Guard later = locks.mutex(uniqueName()).maxHold(ofSeconds(2)).acquire();
            eventually(() -> !later.isHeld());
            moved.check();
            moved.setMaxHold(ofMillis(1));
            eventually(() -> !moved.isHeld());
        }
    }

    @OnEachDriver
    void aMinimumHoldCanBeRaisedButNeverShortened(Database database) throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(database.url())) {
            Guard guard = locks.multi(name + 1, name + 2).acquire();
            guard.raiseMinHold(Duration.ofHours(2));
            guard.raiseMinHold(ofMillis(1));
            guard.raiseMinHold(Duration.ZERO);
            guard.close();
            assertLost(() -> guard.raiseMinHold(Duration.ofDays(1)), Reason.RELEASED);
        }
        String minutes = "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), expires_at) FROM mylock_locks WHERE name LIKE '"
                + name + "%'";
        assertThat(database.column(minutes)).hasSize(2).allMatch(left -> left.matches("11[0-9]|120"));
    }

    @Test
    void g8_aHoldThatAFenceBlocksIsAnErrorAndIsNotRecordedLater() throws Exception {
        String name = uniqueName();
        try (Mylock locks = Mylock.connect(anyDatabase().url());
                Connection connection = anyDatabase().connect()) {
            try (Guard guard = locks.mutex(name).acquire()) {
                connection.setAutoCommit(false);
                guard.fence(connection);
                assertThatThrownBy(() -> guard.raiseMinHold(Duration.ofHours(1)))
                        .isInstanceOf(LockUnavailableException.class)
                        .hasMessageContaining("fenced");
                // A call that was already under way must end first.
                locks.ping();
                connection.commit();
                locks.mutex(uniqueName()).acquire().close();
            }
            assertThat(anyDatabase().claims(name)).isZero();
        }
    }

    @OnEachDriver
    void aLeaderIsFoundUntilItResigns(Database database) throws Exception {
        try (Mylock locks = Mylock.connect(database.url())) {
            String name = uniqueName();
            Election election = locks.election(name);
            assertThat(election.leader()).isEmpty();
            Guard first = election.campaign("first");
            var second = inThread(() -> election.campaign(""));
            eventually(() -> database.claims(name) == 2);
            assertThat(election.leader()).contains("first");
            first.close();
            try (Guard leading = second.get()) {
                assertThat(election.leader()).contains("");
            }
            assertThat(election.leader()).isEmpty();
        }
    }

    @Test
    void theStatisticsCountEachOutcome() throws Exception {
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            Statistics counts = locks.statistics();
            LockSpec spec = locks.mutex(uniqueName());
            Guard guard = spec.acquire();
            assertThatThrownBy(() -> spec.acquire(ofMillis(20))).isInstanceOf(LockBusyException.class);
            assertThat(counts.held()).isOne();
            guard.setMaxHold(Duration.ofNanos(1));
            assertThat(guard.isHeld()).isFalse();
            assertThat(counts.held()).isZero();
            assertLost(guard::close, Reason.MAX_HOLD);
            guard.close();
            assertThat(List.of(counts.granted(), counts.busy(), counts.lost(), counts.released()))
                    .containsOnly(1L);
            assertThat(List.of(counts.held(), counts.waiting(), counts.failed()))
                    .containsOnly(0L);
            assertThat(counts.timeHeld()).isGreaterThanOrEqualTo(ofMillis(20));
            assertThat(counts.timeWaited()).isPositive();
        }
    }
}
