package dev.mylock;

import static dev.mylock.Scene.SHORT_TTL;
import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.client;
import static dev.mylock.Scene.eventually;
import static dev.mylock.Scene.inThread;
import static dev.mylock.Scene.pool;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Proxy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LossTest {
    /** Returns once a lock that is held now can only have been kept by renewals. */
    private static void outlastTheTtl(Guard guard) {
        Awaitility.await()
                .during(SHORT_TTL.plusMillis(500))
                .atMost(Child.PATIENCE)
                .until(guard::isHeld);
    }

    @OnEachDriver
    void renewalsAndReleasesGoOnWhileThePoolIsExhausted(Database database) throws Exception {
        String name = uniqueName();
        try (HikariDataSource pool = pool(database.url(), 2);
                Mylock locks = Mylock.builder().ttl(SHORT_TTL).connect(pool);
                Connection last = pool.getConnection()) {
            assertThat(pool.getHikariPoolMXBean().getActiveConnections()).isEqualTo(2);
            Guard guard = locks.mutex(name).acquire();
            var waiter = inThread(locks.mutex(name)::acquire);
            outlastTheTtl(guard);
            guard.close();
            waiter.get().close();
            assertThat(pool.getHikariPoolMXBean().getThreadsAwaitingConnection())
                    .isZero();
        }
    }

    @Test
    void g2_aCallbackOrLogHandlerThatBlocksOrThrowsHoldsUpNothing() throws Exception {
        CompletableFuture<Void> end = new CompletableFuture<>();
        CountDownLatch logged = new CountDownLatch(1);
        Logger logger = Logger.getLogger(Mylock.class.getName());
        Handler stuck = new Handler() {
            @Override
            public void publish(LogRecord record) {
                logged.countDown();
                end.join();
                throw new IllegalStateException("a broken handler");
            }

            @Override
            public void flush() {}

            @Override
            public void close() {}
        };
        logger.addHandler(stuck);
        try (Mylock locks = client(anyDatabase().url());
                Guard bystander = locks.mutex(uniqueName()).acquire()) {
            CountDownLatch told = new CountDownLatch(3);
            for (int i = 0; i < 3; i++) {
                Guard lost = locks.mutex(uniqueName()).acquire();
                lost.onLost(() -> {
                    throw new AssertionError("a broken callback");
                });
                lost.onLost(() -> {
                    told.countDown();
                    end.join();
                });
                lost.setMaxHold(ofMillis(1));
            }
            told.await();
            logged.await();
            outlastTheTtl(bystander);
            logger.removeHandler(stuck);
            end.complete(null);
        }
    }

    @Test
    void theUsersExceptionIsTheOneThatTheySee() throws Exception {
        try (Proxy proxy = new Proxy(anyDatabase().port());
                Mylock locks = client(anyDatabase().urlVia(proxy.port()))) {
            assertThatThrownBy(() -> {
                        try (Guard guard = locks.mutex(uniqueName()).acquire()) {
                            proxy.silence();
                            eventually(() -> !guard.isHeld());
                            proxy.cut();
                            throw new IOException("the user's");
                        }
                    })
                    .isInstanceOf(IOException.class)
                    .satisfies(thrown ->
                            assertThat(thrown.getSuppressed()).singleElement().isInstanceOf(LockLostException.class));
        }
    }

    @Test
    void g7_aReleaseInAnOutageReturnsAndGoesOnInTheBackground() throws Exception {
        String name = uniqueName();
        try (Proxy proxy = new Proxy(anyDatabase().port());
                Mylock locks = Mylock.builder()
                        .ttl(ofSeconds(60))
                        .connect(anyDatabase().urlVia(proxy.port()))) {
            Guard guard = locks.mutex(name).acquire();
            AtomicInteger callbacks = new AtomicInteger();
            guard.onLost(callbacks::incrementAndGet);
            proxy.silence();
            guard.close();
            assertThat(anyDatabase().claims(name)).isOne();
            proxy.cut();
            locks.mutex(name).acquire(ofSeconds(20)).close();
            assertThat(callbacks).hasValue(0);
        }
    }

    /** To a process, a suspend is a step of the wall clock alone. */
    @Test
    void g2_aSuspendEndsTrust(@TempDir Path folder) throws Exception {
        Path clock = Files.writeString(folder.resolve("clock"), "+0");
        Map<String, String> faketime = Map.of(
                "LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1",
                "FAKETIME_TIMESTAMP_FILE", clock.toString(),
                "FAKETIME_NO_CACHE", "1",
                "DONT_FAKE_MONOTONIC", "1",
                "FAKETIME_FORCE_MONOTONIC_FIX", "0");
        try (Child child = Child.start(faketime, Holding.class, anyDatabase().url(), uniqueName())) {
            child.awaitLine("holding");
            Files.writeString(clock, "+120");
            child.send("check");
            assertThat(child.awaitLine("held:")).isEqualTo("held: false");
        }
    }

    @Test
    void aForgottenClientDoesNotKeepTheProcessAlive() throws Exception {
        try (Child child = Child.start(Holding.class, anyDatabase().url(), uniqueName())) {
            child.send("check");
            assertThat(child.awaitLine("held:")).isEqualTo("held: true");
            assertThat(child.process().waitFor()).isZero();
        }
    }

    /** Takes a lock, checks it when told to, and ends without closing anything. */
    static final class Holding {
        public static void main(String[] arguments) throws Exception {
            Guard guard = Mylock.connect(arguments[0]).mutex(arguments[1]).acquire();
            System.out.println("holding");
            System.in.read();
            System.out.println("held: " + guard.isHeld());
        }
    }

    @OnEachDriver
    void closingTellsTheWorkThenReleasesThenDisconnects(Database database) throws Exception {
        String name = uniqueName();
        try (Proxy proxy = new Proxy(database.port());
                Mylock other = Mylock.connect(database.url())) {
            Mylock locks = Mylock.connect(database.urlVia(proxy.port()));
            CompletableFuture<Boolean> wasBusy = new CompletableFuture<>();
            locks.mutex(name)
                    .acquire()
                    .onLost(() ->
                            wasBusy.complete(other.mutex(name).tryAcquire().isEmpty()));
            var waiter = inThread(locks.mutex(name)::acquire);
            eventually(() -> database.claims(name) == 2);

            locks.close();
            assertThat(wasBusy).isCompletedWithValue(true);
            assertThat(database.claims(name)).isZero();
            assertThatThrownBy(waiter::get).hasCauseInstanceOf(IllegalStateException.class);
            assertThatIllegalStateException().isThrownBy(locks::ping);
            eventually(() -> proxy.open() == 0);
            locks.close();
        }
    }
}
