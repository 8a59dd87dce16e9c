package dev.mylock.springtest;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mylock.Guard;
import dev.mylock.Mylock;
import dev.mylock.testkit.Child;
import dev.mylock.testkit.Database;
import example.stock.Stock;
import example.stock.StockApplication;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** The stock example in a process of its own. */
record StockInstance(Child child) implements AutoCloseable {
    static final String PAUSED = "paused before transaction ";

    /** The example has none of these, so this also shows that the starter needs none. */
    private static final Pattern UNUSED = Pattern.compile(
            "actuator|health|micrometer-(core|metrics|jakarta)|boot-micrometer|hibernate|jpa|persistence|spring-orm"
                    + "|spring-data|boot-data|aspect|mybatis|reactor|reactive");

    static StockInstance start(Database database, String... options) throws IOException {
        String classPath = Stream.concat(
                        Stream.of(System.getProperty("example.resources")),
                        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                                .filter(it -> !it.isEmpty())
                                .filter(it -> !UNUSED.matcher(
                                                Path.of(it).getFileName().toString())
                                        .find()))
                .collect(Collectors.joining(File.pathSeparator));
        List<String> arguments = new ArrayList<>(List.of(
                "-cp", classPath, StockApplication.class.getName(), "--server.address=127.0.0.1", "--server.port=0"));
        arguments.addAll(List.of(options));
        return new StockInstance(new Child(Map.of("SPRING_DATASOURCE_URL", database.url()), arguments));
    }

    /** Waits until it has started. */
    Http http() {
        child.awaitLine("Started StockApplication");
        return new Http(child.awaitLine("Tomcat started on port").replaceFirst(".* on port (\\d+).*", "$1"));
    }

    @Override
    public void close() {
        child.close();
    }

    /** Waits for a line of input before each transaction, so that a signal finds the process just there. */
    static class Pause implements TransactionExecutionListener {
        private final Scanner input = new Scanner(System.in, UTF_8);
        private int pauses;

        @Override
        public synchronized void beforeBegin(TransactionExecution transaction) {
            System.out.println(PAUSED + ++pauses);
            input.nextLine();
        }
    }

    /** The example's own code under the same lock, as other libraries would run it: with no fence. */
    @RestController
    static class Unfenced {
        private final Mylock locks;
        private final TransactionTemplate transaction;
        private final Stock withoutProxy;

        Unfenced(Mylock locks, TransactionTemplate transaction, JdbcTemplate jdbc) {
            this.locks = locks;
            this.transaction = transaction;
            withoutProxy = new Stock(jdbc);
        }

        @PostMapping("/items/{id}/take-unfenced")
        void take(@PathVariable long id) throws InterruptedException {
            try (Guard guard = locks.mutex("item/" + id).acquire()) {
                transaction.executeWithoutResult(status -> withoutProxy.take(id));
            }
        }
    }
}
