package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.execute;
import static dev.mylock.testkit.Database.uniqueName;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mylock.testkit.Database;
import dev.mylock.testkit.Driver;
import java.io.IOException;
import java.io.InputStream;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class ArgumentsTest {
    @Test
    void aBadArgumentIsRefusedBeforeAnyRoundTrip() throws Exception {
        try (Mylock locks = Mylock.connect(anyDatabase().url());
                Guard guard = locks.mutex(uniqueName()).acquire()) {
            LockSpec spec = locks.mutex("unused");
            List<String> tooMany =
                    IntStream.rangeClosed(0, 1000).mapToObj(String::valueOf).toList();
            List<ThrowingCallable> calls = List.of(
                    () -> locks.mutex(null),
                    () -> locks.mutex(""),
                    () -> locks.mutex("é".repeat(257)),
                    () -> locks.mutex("half " + Character.highSurrogate(0x1F512)),
                    () -> locks.semaphore("s", 0),
                    () -> locks.multi(),
                    () -> locks.multi("a", null),
                    () -> locks.multi(tooMany),
                    () -> locks.election(""),
                    () -> locks.election("e").campaign("v".repeat(4097)),
                    () -> locks.reentrantLock(null),
                    () -> spec.acquire(null),
                    () -> spec.acquire(ofSeconds(-1)),
                    () -> spec.minHold(Duration.ofDays(3651)),
                    () -> spec.minHold(ofSeconds(-1)),
                    () -> spec.maxHold(Duration.ZERO),
                    () -> guard.token("another"),
                    () -> guard.onLost(null),
                    () -> guard.fence(null),
                    () -> guard.raiseMinHold(null),
                    () -> Mylock.builder().ttl(ofMillis(999)),
                    () -> Mylock.builder().ttl(ofSeconds(Long.MAX_VALUE)),
                    () -> Mylock.builder().holder("h".repeat(256)),
                    () -> Mylock.builder().database(""),
                    () -> Mylock.connect((String) null),
                    () -> Mylock.connect((DataSource) null));
            calls.forEach(call -> assertThatIllegalArgumentException().isThrownBy(call));
            assertThat(locks.statistics().failed()).isZero();
            guard.check();
        }
    }

    @OnEachDriver
    void theLargestArgumentsWork(Database database) throws Exception {
        String name = uniqueName();
        List<String> names = IntStream.range(0, 1000)
                .mapToObj(i -> (name + i + "x".repeat(512)).substring(0, 512))
                .toList();
        Duration longest = ofSeconds(Long.MAX_VALUE);
        try (Mylock locks = Mylock.builder().holder("🔒".repeat(255)).connect(database.url());
                Guard all = locks.multi(names).maxHold(longest).acquire(longest);
                Connection connection = database.connect()) {
            connection.setAutoCommit(false);
            all.fence(connection);
            connection.commit();
            assertThat(database.claims(name)).isEqualTo(1000);
            assertThat(all.token(names.get(0))).isEqualTo(all.token());
        }
        assertThat(database.claims(name)).isZero();
    }

    @OnEachDriver
    void g9_textStaysTextUnderAnySession(Database database) throws Exception {
        String name = uniqueName() + "'\"\\{fn x}%s?锁🔒";
        String value = "锁 '\\ \0 🔒".repeat(100);
        Connector hostile = () -> {
            Connection connection = database.connect();
            // MariaDB's driver allows only UTF-8.
            execute(connection, "SET NAMES " + (database.driver() == Driver.MARIADB ? "utf8mb3" : "latin1"));
            execute(connection, "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', sql_safe_updates = 1");
            connection.setAutoCommit(false);
            return connection;
        };
        try (Mylock locks = Mylock.builder().connect(hostile);
                Mylock plain = Mylock.connect(database.url());
                Guard leading = locks.election(name).campaign(value)) {
            assertThat(plain.mutex(name).tryAcquire()).isEmpty();
            assertThat(plain.election(name).leader()).contains(value);
            assertThat(locks.election(name).leader()).contains(value);
        }
    }

    @Test
    void aNameCannotForgeALineOfALog() {
        try (Mylock locks = Mylock.connect(anyDatabase().url())) {
            assertThat(locks.mutex("a\nb").toString()).isEqualTo("lock \"a?b\"");
        }
    }

    @Test
    void theJarIsForJava8() throws IOException {
        try (InputStream bytes = Mylock.class.getResourceAsStream("Mylock.class")) {
            assertThat(bytes.readNBytes(8)[7]).isEqualTo((byte) 52);
        }
    }
}
