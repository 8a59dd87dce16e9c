package dev.mylock.adapters;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.Guard;
import dev.mylock.Mylock;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Command;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.io.IOException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** Gives each test a name, a client for its adapter and a rival, on each vendor's server. */
@ParameterizedClass
@MethodSource("dev.mylock.testkit.Server#vendors")
abstract class TwoClients {
    static final Duration TTL = Duration.ofSeconds(5);
    /** Longer than any test waits. */
    static final Duration HOUR = Duration.ofHours(1);
    /** Long enough for a call on a busy machine, and short enough to wait out. */
    static final Duration A_WHILE = Duration.ofSeconds(2);

    @Parameter
    Server server;

    final String name = Database.uniqueName();
    Database database;
    Cable cable;
    Mylock client;
    Mylock rival;

    @BeforeEach
    void connect() {
        database = Database.shared(server);
        cable = new Cable(database);
        client = Mylock.builder().ttl(TTL).connect(cable);
        rival = Mylock.connect(database.url());
    }

    @AfterEach
    void disconnect() {
        cable.mend();
        client.close();
        rival.close();
    }

    boolean isFree() {
        Optional<Guard> guard = rival.mutex(name).tryAcquire();
        guard.ifPresent(Guard::close);
        return guard.isPresent();
    }

    /** Waits until the rival holds the name. */
    Guard takeOver() throws InterruptedException {
        return rival.mutex(name).acquire(Child.PATIENCE);
    }

    /** Fails if the rival is granted the name within that time. */
    void assertStaysTaken(Duration time) throws InterruptedException {
        assertThat(rival.mutex(name).tryAcquire(time)).isEmpty();
    }

    /** Cuts the client off until the rival holds its lock. */
    Guard loseInAnOutage() throws SQLException, InterruptedException {
        cable.cut();
        Guard next = takeOver();
        cable.mend();
        return next;
    }

    /** Runs {@code mylock break}, which returns once the claim has gone. */
    void breakLock() throws IOException, InterruptedException {
        Command.current(database).run("break", name);
    }

    /** Interrupts this thread once it waits in the name's queue, behind one holder. */
    void interruptWhenQueued() {
        Thread waiter = Thread.currentThread();
        new Thread(() -> {
                    await(() -> database.claims(name) == 2);
                    waiter.interrupt();
                })
                .start();
    }

    static void await(Callable<Boolean> condition) {
        Awaitility.await().dontCatchUncaughtExceptions().atMost(Child.PATIENCE).until(condition);
    }

    static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}
