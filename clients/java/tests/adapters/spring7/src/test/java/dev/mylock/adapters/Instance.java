package dev.mylock.adapters;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mylock.Mylock;
import dev.mylock.shedlock.MylockLockProvider;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;

/** An application with one scheduled job. Its input names a period in which the job is to hang. */
@Configuration(proxyBeanMethods = false)
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "1h")
class Instance {
    private static volatile long hangsIn;

    static class Job {
        @Scheduled(cron = "*/5 * * * * *")
        @SchedulerLock(name = "scheduled-job", lockAtLeastFor = "2500ms")
        public void run() throws InterruptedException {
            long period = period();
            System.out.println("ran in " + period);
            if (period == hangsIn) {
                new CountDownLatch(1).await();
            }
        }
    }

    @Bean
    LockProvider lockProvider(Mylock mylock) {
        return new MylockLockProvider(mylock);
    }

    /** A timer may fire a moment early. */
    static long period() {
        return (System.currentTimeMillis() + 100) / 5000;
    }

    public static void main(String[] arguments) {
        var context = new AnnotationConfigApplicationContext();
        context.registerBean(
                Mylock.class, () -> Mylock.builder().ttl(Duration.ofSeconds(2)).connect(arguments[0]));
        context.register(Instance.class, Job.class);
        context.refresh();
        System.out.println("started");
        new BufferedReader(new InputStreamReader(System.in, UTF_8))
                .lines()
                .forEach(line -> hangsIn = Long.parseLong(line));
        // The test's process has gone.
        System.exit(1);
    }
}
