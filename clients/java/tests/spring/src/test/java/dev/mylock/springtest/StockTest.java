package dev.mylock.springtest;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The example as three processes on one database. */
class StockTest {
    @Test
    void g4_twoInstancesSellEachItemOnceAndAFrozenThirdCannotCommit() throws Exception {
        String additions = StockInstance.Pause.class.getName() + "," + StockInstance.Unfenced.class.getName();
        try (Database database = Database.empty(App.SERVER);
                StockInstance first = StockInstance.start(database);
                StockInstance second = StockInstance.start(database);
                StockInstance third =
                        StockInstance.start(database, "--mylock.ttl=3s", "--spring.main.sources=" + additions)) {
            List<Http> both = List.of(first.http(), second.http());
            Http http = both.get(0);
            third.http();
            assertThat(http.send("PUT", "/items/1/250").join()).startsWith("200");

            List<CompletableFuture<String>> replies = IntStream.range(0, 200)
                    .mapToObj(i -> both.get(i % 2).send("POST", "/items/1/take"))
                    .toList();
            assertThat(replies.stream().map(CompletableFuture::join)).containsOnly("200 taken");
            assertThat(http.get("/items/1")).isEqualTo("200 50");

            assertThat(overtakeWhileFrozen(third, 1, "/items/1/take", http))
                    .startsWith("503")
                    .contains("not renewed in time");
            assertThat(http.get("/items/1")).as("only the overtaker committed").isEqualTo("200 49");

            overtakeWhileFrozen(third, 2, "/items/1/take-unfenced", http);
            assertThat(http.get("/items/1")).as("without the fence, both do").isEqualTo("200 47");
        }
    }

    /** Returns the reply of an instance that is frozen between its lock and its transaction, until the lock has passed on. */
    private static String overtakeWhileFrozen(StockInstance frozen, int round, String path, Http other)
            throws Exception {
        Child child = frozen.child();
        CompletableFuture<String> reply = frozen.http().send("POST", path);
        child.awaitLine(StockInstance.PAUSED + round);
        child.signal("STOP");
        assertThat(other.send("POST", "/items/1/take").join()).isEqualTo("200 taken");
        child.send("go on");
        child.signal("CONT");
        return reply.join();
    }
}
