package dev.mylock.springtest;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.Guard;
import dev.mylock.Mylock;
import dev.mylock.spring.MylockProperties;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Driver;
import java.io.File;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.SpringBootVersion;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Where the client's connection comes from. */
class SettingsTest {
    private static final Database LOCKS = Database.shared(App.SERVER);
    private static final String URL_WITHOUT_LOGIN = LOCKS.url().replaceFirst("user=.*?&password=.*?&", "");

    private final String name = Database.uniqueName();
    private final Locks locks = new Locks(LOCKS);

    static class WrappedPool {
        @Bean
        DataSource dataSource() {
            HikariDataSource pool = new HikariDataSource();
            pool.setJdbcUrl(LOCKS.url());
            pool.setMinimumIdle(0);
            return new LazyConnectionDataSourceProxy(pool);
        }
    }

    static class NoPool {
        @Bean
        DataSource dataSource() {
            return new DriverManagerDataSource(URL_WITHOUT_LOGIN, LOCKS.user(), LOCKS.password());
        }
    }

    static class Routing {
        @Bean
        DataSource dataSource() {
            AbstractRoutingDataSource routing = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    return "tenant";
                }
            };
            routing.setTargetDataSources(Map.of("tenant", new DriverManagerDataSource(LOCKS.url())));
            return routing;
        }
    }

    static class OwnClient {
        @Bean
        Mylock ownClient() {
            return Mylock.builder().holder("own").connect(LOCKS.url());
        }
    }

    private void assertLocksAndFences(ConfigurableApplicationContext app) {
        app.getBean(Locked.class).inTransaction(name, () -> locks.assertFenced(name));
    }

    private String holder() {
        return LOCKS.column("SELECT holder FROM mylock_locks WHERE name = '" + name + "'")
                .get(0);
    }

    @Test
    void thisIsTheVersionOfBootThatTheBuildMeant() {
        assertThat(SpringBootVersion.getVersion()).isEqualTo(System.getProperty("boot.version"));
    }

    @Test
    void theClientIsOutsideThePoolAndRenewsWhileThatIsExhausted() throws Exception {
        App settings = App.bare()
                .set(
                        "spring.datasource.url=" + URL_WITHOUT_LOGIN,
                        "spring.datasource.username=" + LOCKS.user(),
                        "spring.datasource.password=" + LOCKS.password(),
                        "spring.datasource.hikari.maximum-pool-size=1",
                        "mylock.ttl=4s",
                        "mylock.holder=billing-1");
        try (var app = settings.start();
                Connection only = app.getBean(DataSource.class).getConnection();
                Guard guard = app.getBean(Mylock.class).mutex(name).acquire()) {
            assertThat(holder()).isEqualTo("billing-1");
            assertThat(guard.trustLeft()).isLessThan(Duration.ofSeconds(4));
            String expiry = "SELECT expires_at FROM mylock_locks WHERE name = '" + name + "'";
            var first = LOCKS.column(expiry);
            Locks.until(() -> !LOCKS.column(expiry).equals(first));
        }
    }

    @Test
    void hikarisOwnSettingsReachTheDriver() {
        App settings = App.bare()
                .set(
                        "spring.datasource.url=" + App.data(App.SERVER).url().replaceFirst("\\?.*", ""),
                        "spring.datasource.hikari.catalog=" + LOCKS.name(),
                        "spring.datasource.hikari.username=" + LOCKS.user(),
                        "spring.datasource.hikari.data-source-properties.password=" + LOCKS.password(),
                        "spring.datasource.hikari.data-source-properties.allowPublicKeyRetrieval=true");
        try (var app = settings.start(Locked.class)) {
            assertLocksAndFences(app);
        }
    }

    @Test
    void connectionDetailsWinOverProperties() throws Exception {
        // Boot 4 has moved the interface.
        Class<?> type = Class.forName(
                SpringBootVersion.getVersion().startsWith("3.")
                        ? "org.springframework.boot.autoconfigure.jdbc.JdbcConnectionDetails"
                        : "org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails");
        Map<String, Object> answers = Map.of(
                "getJdbcUrl",
                URL_WITHOUT_LOGIN,
                "getUsername",
                LOCKS.user(),
                "getPassword",
                LOCKS.password(),
                "hashCode",
                1);
        Object details = Proxy.newProxyInstance(
                type.getClassLoader(),
                new Class<?>[] {type},
                (proxy, method, arguments) -> method.isDefault()
                        ? InvocationHandler.invokeDefault(proxy, method, arguments)
                        : answers.get(method.getName()));
        App settings =
                App.bare().set("spring.datasource.url=" + App.data(App.SERVER).url());
        try (var app = settings.withBean(details).start(Locked.class)) {
            assertLocksAndFences(app);
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {WrappedPool.class, NoPool.class})
    void theApplicationsOwnDataSourceIsRead(Class<?> dataSource) {
        try (var app = App.bare().start(dataSource, Locked.class)) {
            assertLocksAndFences(app);
        }
    }

    @Test
    void aDataSourceThatCannotBeReadNeedsTheUrlProperty() {
        assertThatThrownBy(() -> App.bare().start(Routing.class)).hasMessageContaining("set mylock.url");
        App settings = App.bare()
                .set(
                        "mylock.url=" + URL_WITHOUT_LOGIN,
                        "mylock.username=" + LOCKS.user(),
                        "mylock.password=" + LOCKS.password());
        try (var app = settings.start(Routing.class, Locked.class)) {
            assertLocksAndFences(app);
            assertThat(app.getBean(MylockProperties.class).toString()).doesNotContain(LOCKS.password());
        }
    }

    @Test
    void theCommandsEmbeddedStoreIsExplained() {
        assertThatThrownBy(() ->
                        App.on(App.SERVER).set("mylock.url=sqlite:locks.db").start())
                .hasMessageContaining("MYLOCK_URL");
    }

    /** An application without a pool, and so without a data source. */
    static class OnlyLocks {
        public static void main(String[] arguments) {
            try (var app = App.bare().start(Locked.class)) {
                String name = Database.uniqueName();
                app.getBean(Locked.class)
                        .plain(
                                name,
                                () -> System.out.println(
                                        "locked in " + app.getBean(Mylock.class).database()));
            }
        }
    }

    @Test
    void theTeamsVariableIsAllThatAnApplicationNeeds() throws Exception {
        // One Boot has each driver. The scheme is the same for both.
        String absent = SpringBootVersion.getVersion().startsWith("3.") ? "mysql-connector-j" : "mariadb-java-client";
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(it -> !it.matches(".*(" + absent + "|HikariCP|boot-jdbc|boot-sql|jpa|hibernate|mybatis).*"))
                .collect(Collectors.joining(File.pathSeparator));
        Map<String, String> environment =
                Map.of("MYLOCK_URL", LOCKS.with(Driver.CONNECTOR_J).plainUrl());
        try (Child child = new Child(environment, List.of("-cp", classPath, OnlyLocks.class.getName()))) {
            assertThat(child.awaitLine("locked in")).endsWith(LOCKS.name());
        }
    }

    @Test
    void theApplicationsOwnClientIsUsed() {
        try (var app = App.on(App.SERVER).start(OwnClient.class, Locked.class)) {
            assertThat(app.getBeanNamesForType(Mylock.class)).containsExactly("ownClient");
            app.getBean(Locked.class).plain(name, () -> assertThat(holder()).isEqualTo("own"));
        }
    }

    @Test
    void theSchemaIsInstalledOnlyOnRequest() {
        try (Database empty = Database.empty(App.SERVER)) {
            String url = "spring.datasource.url=" + empty.url();
            assertThatThrownBy(() -> App.bare().set(url).start()).hasMessageContaining("mylock.install=true");
            assertThat(empty.column("SHOW TABLES")).isEmpty();
            try (var app = App.bare().set(url, "mylock.install=true").start(Locked.class)) {
                app.getBean(Locked.class).inTransaction(name, () -> new Locks(empty).assertFenced(name));
            }
        }
    }

    @Test
    void theSchemaIsInstalledAfterTheApplicationsOwn(@TempDir Path folder) throws Exception {
        String tablesBefore =
                "CREATE TABLE found AS SELECT COUNT(*) AS n FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME LIKE 'mylock%'";
        Path script = Files.writeString(folder.resolve("schema.sql"), tablesBefore);
        try (Database empty = Database.empty(App.SERVER)) {
            App.bare()
                    .set(
                            "spring.datasource.url=" + empty.url(),
                            "mylock.install=true",
                            "spring.sql.init.mode=always",
                            "spring.sql.init.schema-locations=" + script.toUri())
                    .start(NeedsTheClient.class)
                    .close();
            assertThat(empty.number("SELECT n FROM found")).isZero();
        }
    }

    record NeedsTheClient(Mylock client) {}

    @Test
    void underLazyInitialisationTheClientIsMadeAtTheStart() {
        try (var app =
                App.on(App.SERVER).set("spring.main.lazy-initialization=true").start()) {
            assertThat(app.getBeanFactory().containsSingleton("mylock")).isTrue();
        }
    }

    @Test
    void aTestCanTurnTheLocksOff() {
        try (var app = App.on(App.SERVER).set("mylock.enabled=false").start(Locked.class)) {
            assertThat(app.getBeansOfType(Mylock.class)).isEmpty();
            app.getBean(Locked.class)
                    .inTransaction(name, () -> assertThat(locks.isTaken(name)).isFalse());
        }
    }

    @Test
    void anIdeFindsEachPropertyDescribed() throws Exception {
        var jar = MylockProperties.class.getProtectionDomain().getCodeSource().getLocation();
        try (var loader = new URLClassLoader(new URL[] {jar}, null);
                var metadata = loader.getResourceAsStream("META-INF/spring-configuration-metadata.json")) {
            String text = new String(metadata.readAllBytes(), UTF_8);
            for (var property : MylockProperties.class.getRecordComponents()) {
                assertThat(text).containsPattern("\"mylock\\." + property.getName() + "\",[^}]*\"description\"");
            }
        }
    }
}
