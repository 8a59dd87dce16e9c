package dev.mylock.springtest;

import static dev.mylock.springtest.Locks.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.mylock.Guard;
import dev.mylock.Mylock;
import dev.mylock.testkit.Database;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.ApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** The starter in a web application with JPA and Actuator. */
class WebTest {
    private final String name = Database.uniqueName();

    @RestController
    static class Controller {
        private final ApplicationContext app;

        Controller(ApplicationContext app) {
            this.app = app;
        }

        @GetMapping("/read-then-increment")
        int readThenIncrement(String name) {
            int before = Counter.find(app, name).total;
            app.getBean(Locked.class).inTransaction(name, () -> Counter.Access.JPA.increment(app, name));
            return before;
        }

        @GetMapping("/pass-entity")
        int passEntity(String name) {
            Counter counter = Counter.find(app, name);
            int before = counter.total;
            app.getBean(Locked.class).inTransaction(name, () -> counter.total++);
            return before;
        }

        @GetMapping("/change-then-lock")
        String changeThenLock(String name, boolean transactional) {
            Counter.find(app, name).total = 5;
            Locked locked = app.getBean(Locked.class);
            if (transactional) {
                locked.inTransaction(name, () -> Counter.Access.JPA.increment(app, name));
                return "saved";
            }
            return catchThrowable(() -> locked.plain(name, Locked::mustNotRun)).getMessage();
        }

        @GetMapping("/deleted-meanwhile")
        boolean deletedMeanwhile(String name) {
            Counter.find(app, name);
            App.data(App.SERVER).execute("DELETE FROM counter WHERE name = '" + name + "'");
            AtomicBoolean isGone = new AtomicBoolean();
            app.getBean(Locked.class).inTransaction(name, () -> isGone.set(Counter.find(app, name) == null));
            return isGone.get();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/read-then-increment", "/pass-entity"})
    void withOpenInViewAWaiterHoldsNoConnectionAndThenReadsAfresh(String path) throws Exception {
        Database data = App.data(App.SERVER);
        data.execute("INSERT INTO counter VALUES ('" + name + "', 0)");
        try (var app = App.on(App.SERVER).withJpa().withWebServer().start(Controller.class, Locked.class)) {
            Mylock client = app.getBean(Mylock.class);
            CompletableFuture<String> reply;
            try (Guard guard = client.mutex(name).acquire()) {
                reply = new Http(app).send("GET", path + "?name=" + name);
                until(() -> client.statistics().waiting() == 1);
                assertThat(App.connectionsInUse(app)).isZero();
                data.execute("UPDATE counter SET total = 10 WHERE name = '" + name + "'");
            }
            assertThat(reply.join()).isEqualTo("200 0");
            assertThat(data.number("SELECT total FROM counter WHERE name = '" + name + "'"))
                    .isEqualTo(11);
        }
    }

    @Test
    void withOpenInViewNoChangeIsDroppedInSilence() {
        Database data = App.data(App.SERVER);
        data.execute("INSERT INTO counter VALUES ('" + name + "', 0)");
        try (var app = App.on(App.SERVER).withJpa().withWebServer().start(Controller.class, Locked.class)) {
            Http http = new Http(app);
            assertThat(http.get("/change-then-lock?transactional=false&name=" + name))
                    .contains("change them under the lock");
            assertThat(http.get("/change-then-lock?transactional=true&name=" + name))
                    .isEqualTo("200 saved");
            assertThat(data.number("SELECT total FROM counter WHERE name = '" + name + "'"))
                    .isEqualTo(6);
            assertThat(http.get("/deleted-meanwhile?name=" + name)).isEqualTo("200 true");
        }
    }

    @Test
    void healthFollowsTheClient() {
        App settings = App.on(App.SERVER).withWebServer().set("management.endpoint.health.show-details=always");
        try (var app = settings.start()) {
            Mylock client = app.getBean(Mylock.class);
            assertThat(new Http(app).get("/actuator/health/mylock"))
                    .startsWith("200")
                    .contains(client.database());
            client.close();
            assertThat(new Http(app).get("/actuator/health/mylock"))
                    .startsWith("503")
                    .contains("DOWN");
        }
    }

    @Test
    void healthCanBeTurnedOff() {
        try (var app =
                App.on(App.SERVER).set("management.health.mylock.enabled=false").start()) {
            assertThat(app.containsBean("mylockHealthIndicator")).isFalse();
        }
    }

    @Test
    void metricsCountWithoutTags() {
        try (var app = App.on(App.SERVER).start(Locked.class)) {
            MeterRegistry meters = app.getBean(MeterRegistry.class);
            app.getBean(Locked.class).inTransaction(name, () -> {
                assertThat(meters.get("mylock.held").gauge().value()).isEqualTo(1);
                assertThat(app.getBean(Mylock.class).mutex(name).tryAcquire()).isEmpty();
                Locks.loseCurrent();
            });
            assertThat(meters.get("mylock.wait").functionTimer().count()).isEqualTo(1);
            assertThat(meters.get("mylock.hold").functionTimer().count()).isEqualTo(1);
            assertThat(meters.get("mylock.busy").functionCounter().count()).isEqualTo(1);
            assertThat(meters.get("mylock.lost").functionCounter().count()).isEqualTo(1);
            assertThat(meters.getMeters())
                    .filteredOn(meter -> meter.getId().getName().startsWith("mylock."))
                    .hasSize(7)
                    .allMatch(meter -> meter.getId().getTags().isEmpty());
        }
    }
}
