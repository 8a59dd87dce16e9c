package dev.mylock.springtest;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.mylock.Guard;
import dev.mylock.spring.CurrentLock;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;

/** Sees the locks as their server does, and takes them away. */
record Locks(Database database) {
    private static final Set<Integer> ROW_IS_LOCKED = Set.of(1205, 3572);

    Locks(Server server) {
        this(Database.shared(server));
    }

    static void until(Callable<Boolean> condition) {
        await().atMost(Child.PATIENCE)
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(10))
                .until(condition);
    }

    /** Loses the running method's lock in a way that its client knows of. */
    static void loseCurrent() {
        Guard guard = CurrentLock.guard();
        guard.setMaxHold(Duration.ofNanos(1));
        until(() -> !guard.isHeld());
    }

    /** Loses it behind the client's back, so that only the fence can tell. */
    void steal(String name) {
        database.execute("DELETE FROM mylock_claim WHERE name = '" + name + "'");
    }

    List<String> names(String prefix) {
        return database.column("SELECT name FROM mylock_claim WHERE name LIKE '" + prefix + "%' ORDER BY name");
    }

    boolean isTaken(String name) {
        return database.claims(name) > 0;
    }

    void assertFenced(String name) {
        assertThat(isPinned(name)).as("a transaction pins the claim").isTrue();
    }

    void assertNotFenced(String name) {
        assertThat(isTaken(name)).isTrue();
        until(() -> !isPinned(name));
    }

    private boolean isPinned(String name) {
        try {
            database.execute("SELECT 1 FROM mylock_claim WHERE name = '" + name + "' FOR UPDATE NOWAIT");
            return false;
        } catch (IllegalStateException e) {
            if (e.getCause() instanceof SQLException cause && ROW_IS_LOCKED.contains(cause.getErrorCode())) {
                return true;
            }
            throw e;
        }
    }
}
