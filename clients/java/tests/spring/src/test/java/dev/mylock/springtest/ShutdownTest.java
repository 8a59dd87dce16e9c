package dev.mylock.springtest;

import static dev.mylock.springtest.Locks.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mylock.Mylock;
import dev.mylock.spring.CurrentLock;
import dev.mylock.spring.DistributedLock;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Work that is under way when the application closes keeps its lock to its end. */
class ShutdownTest {
    /** Runs until the closing thread waits for it. */
    static class Work {
        final CompletableFuture<Void> started = new CompletableFuture<>();
        final CompletableFuture<Void> mayEnd = new CompletableFuture<>();
        final CompletableFuture<Boolean> wasHeld = new CompletableFuture<>();

        void run() {
            started.complete(null);
            mayEnd.join();
            wasHeld.complete(CurrentLock.guard().isHeld());
        }
    }

    @RestController
    static class Controller {
        @Autowired
        Work work;

        @GetMapping("/work")
        @DistributedLock(name = "${test.name}")
        public String work() {
            work.run();
            return "done";
        }
    }

    @EnableScheduling
    static class Job {
        @Autowired
        Work work;

        @Scheduled(fixedDelay = 1, timeUnit = TimeUnit.HOURS)
        @DistributedLock(name = "${test.name}", skipIfBusy = true)
        public void work() {
            work.run();
        }
    }

    /** It is made before the client, and so would be destroyed after it. */
    static class Draining {
        @Bean
        static ThreadPoolTaskExecutor draining() {
            ThreadPoolTaskExecutor executor = new ThreadPoolTaskExecutor();
            executor.setWaitForTasksToCompleteOnShutdown(true);
            executor.setAwaitTerminationMillis(Child.PATIENCE.toMillis());
            return executor;
        }
    }

    private final String name = Database.uniqueName();
    private final Work work = new Work();
    private final App settings = App.on(App.SERVER).set("test.name=" + name).withBean(work);

    /** Lets the work end only once the closing thread is in the method that waits for it. */
    private void closeDuringWork(ConfigurableApplicationContext app, String waitingIn) throws Exception {
        Mylock client = app.getBean(Mylock.class);
        Thread closer = new Thread(app::close);
        try {
            until(work.started::isDone);
            closer.start();
            until(() -> closer.getState() == Thread.State.TIMED_WAITING
                    && Arrays.toString(closer.getStackTrace()).contains(waitingIn));
        } finally {
            work.mayEnd.complete(null);
        }
        closer.join();
        assertThat(work.wasHeld).isCompletedWithValue(true);
        assertThat(new Locks(App.SERVER).isTaken(name)).isFalse();
        assertThatIllegalStateException().isThrownBy(() -> client.mutex(name).tryAcquire());
    }

    @Test
    void aRequest() throws Exception {
        try (var app = settings.withWebServer().start(Controller.class)) {
            CompletableFuture<String> reply = new Http(app).send("GET", "/work");
            closeDuringWork(app, "stopBeans");
            assertThat(reply.join()).isEqualTo("200 done");
        }
    }

    @Test
    void aScheduledJob() throws Exception {
        try (var app = settings.start(Job.class)) {
            closeDuringWork(app, "stopBeans");
        }
    }

    @Test
    void workThatSpringDoesNotWaitFor() throws Exception {
        try (var app = settings.start(Locked.class)) {
            Locked locked = app.getBean(Locked.class);
            new Thread(() -> locked.plain(name, work::run)).start();
            closeDuringWork(app, "postProcessBeforeDestruction");
        }
    }

    @Test
    void aTaskOfAnExecutorThatDrainsAsItIsDestroyed() throws Exception {
        try (var app = settings.start(Draining.class, Locked.class)) {
            var executor = app.getBean("draining", ThreadPoolTaskExecutor.class);
            Locked locked = app.getBean(Locked.class);
            executor.execute(() -> locked.plain(name, work::run));
            closeDuringWork(app, "awaitTermination");
        }
    }
}
