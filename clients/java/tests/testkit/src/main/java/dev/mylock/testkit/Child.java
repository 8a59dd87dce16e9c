package dev.mylock.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;

/** Another JVM, which gets real signals. Closing it kills it. */
public final class Child implements AutoCloseable {
    /** How long a test waits for what must happen, on the busiest machine. */
    public static final Duration PATIENCE = Duration.ofMinutes(2);

    private final Process process;
    private final List<String> lines = new CopyOnWriteArrayList<>();

    /** Runs {@code java} with these arguments. */
    public Child(Map<String, String> environment, List<String> arguments) throws IOException {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        List<String> command = new ArrayList<>(List.of(java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
        command.addAll(arguments);
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().putAll(environment);
        process = builder.start();
        Thread reader = new Thread(() -> {
            try {
                process.inputReader(UTF_8).lines().forEach(lines::add);
            } catch (UncheckedIOException killed) {
                lines.add(killed.toString());
            }
        });
        reader.setDaemon(true);
        reader.start();
    }

    /** Runs a class of the test's own class path. */
    public static Child start(Class<?> main, String... arguments) throws IOException {
        return start(Map.of(), main, arguments);
    }

    public static Child start(Map<String, String> environment, Class<?> main, String... arguments) throws IOException {
        List<String> all = new ArrayList<>(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
        all.addAll(List.of(arguments));
        return new Child(environment, all);
    }

    public Process process() {
        return process;
    }

    /** Returns what it has written so far. */
    public List<String> lines() {
        return List.copyOf(lines);
    }

    /** Waits for a line that contains {@code text}, and returns the first. */
    public String awaitLine(String text) {
        await().atMost(PATIENCE).untilAsserted(() -> assertThat(lines).anyMatch(line -> line.contains(text)));
        return lines.stream().filter(line -> line.contains(text)).findFirst().orElseThrow();
    }

    public void send(String line) throws IOException {
        process.getOutputStream().write((line + "\n").getBytes(UTF_8));
        process.getOutputStream().flush();
    }

    /** Sends a signal such as {@code STOP}, {@code CONT} or {@code TERM}. */
    public void signal(String name) throws IOException, InterruptedException {
        Process kill = new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start();
        assertThat(kill.waitFor()).isZero();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
