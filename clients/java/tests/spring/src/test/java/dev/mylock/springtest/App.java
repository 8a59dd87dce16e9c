package dev.mylock.springtest;

import com.zaxxer.hikari.HikariDataSource;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.boot.Banner;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** Starts Boot applications in the test's own JVM. The data is in one database, and the locks in another beside it. */
final class App {
    /** The tests that need no particular vendor use this. */
    static final Server SERVER = Server.chosen().get(0);

    private static final Map<Server, Database> DATA = new ConcurrentHashMap<>();
    private static final String JPA = String.join(
            ",",
            "org.springframework.boot.autoconfigure.orm.jpa.HibernateJpaAutoConfiguration",
            "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration");

    @EnableAutoConfiguration
    static class Auto {}

    private final List<Class<?>> beans = new ArrayList<>(List.of(Auto.class));
    private final SpringApplicationBuilder builder = new SpringApplicationBuilder()
            .bannerMode(Banner.Mode.OFF)
            .web(WebApplicationType.NONE)
            .registerShutdownHook(false)
            .properties(
                    "logging.level.root=off",
                    "spring.autoconfigure.exclude=" + JPA,
                    "spring.data.jpa.repositories.enabled=false",
                    "spring.datasource.hikari.maximum-pool-size=3");

    /** Returns one that is not told of any database. */
    static App bare() {
        return new App();
    }

    static App on(Server server) {
        return bare().set(
                        "spring.datasource.url=" + data(server).url(),
                        "mylock.database=" + Database.shared(server).name());
    }

    static Database data(Server server) {
        return DATA.computeIfAbsent(server, unused -> {
            Database data = Database.empty(server);
            Runtime.getRuntime().addShutdownHook(new Thread(data::close));
            data.execute("CREATE TABLE counter (name VARCHAR(64) PRIMARY KEY, total INT NOT NULL)");
            return data;
        });
    }

    static int connectionsInUse(ConfigurableApplicationContext app) {
        var pool = app.getBean(HikariDataSource.class).getHikariPoolMXBean();
        return pool == null ? 0 : pool.getActiveConnections();
    }

    App set(String... properties) {
        builder.properties(properties);
        return this;
    }

    App withJpa() {
        return set("spring.autoconfigure.exclude=");
    }

    App withBean(Object bean) {
        builder.initializers(app -> app.getBeanFactory().registerSingleton("given", bean));
        return this;
    }

    App withWebServer() {
        builder.web(WebApplicationType.SERVLET);
        return set("server.address=127.0.0.1", "server.port=0");
    }

    ConfigurableApplicationContext start(Class<?>... more) {
        beans.addAll(List.of(more));
        return builder.sources(beans.toArray(Class<?>[]::new)).run();
    }
}
