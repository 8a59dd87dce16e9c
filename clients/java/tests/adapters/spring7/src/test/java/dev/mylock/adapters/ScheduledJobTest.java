package dev.mylock.adapters;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ScheduledJobTest {
    private static Stream<Long> runs(Child instance) {
        return instance.lines().stream()
                .filter(line -> line.startsWith("ran in "))
                .map(line -> Long.valueOf(line.substring("ran in ".length())));
    }

    @Test
    void aJobOnThreeInstancesRunsOnceInEachPeriodAlsoWhenOneIsKilled() throws Exception {
        Database database = Database.shared(Server.chosen().get(0));
        String url = database.url();
        try (Child a = Child.start(Instance.class, url);
                Child b = Child.start(Instance.class, url);
                Child c = Child.start(Instance.class, url)) {
            List<Child> instances = List.of(a, b, c);
            instances.forEach(instance -> instance.awaitLine("started"));
            long first = Instance.period() + 1;
            long fatal = first + 1;
            for (Child instance : instances) {
                instance.send(String.valueOf(fatal));
            }

            TwoClients.await(
                    () -> instances.stream().flatMap(ScheduledJobTest::runs).anyMatch(run -> run >= fatal));
            // With SIGKILL, in a job whose lockAtMostFor is an hour.
            instances.stream()
                    .filter(instance -> runs(instance).anyMatch(run -> run >= fatal))
                    .forEach(Child::close);

            // A second run in a period could come at any time before the next period's.
            TwoClients.await(
                    () -> instances.stream().flatMap(ScheduledJobTest::runs).anyMatch(run -> run > fatal + 1));
            assertThat(instances.stream().flatMap(ScheduledJobTest::runs).filter(run -> run >= first))
                    .containsExactlyInAnyOrder(first, fatal, fatal + 1, fatal + 2);
            assertThat(instances)
                    .filteredOn(instance -> instance.process().isAlive())
                    .hasSize(2);
            assertThat(database.history("outcome", "scheduled-job")).containsSequence("ok", "expired", "ok");
        }
    }
}
