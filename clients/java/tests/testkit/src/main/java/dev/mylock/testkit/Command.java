package dev.mylock.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** The real {@code mylock} command. */
public record Command(String program, Database database) {
    public static Command current(Database database) {
        String program = System.getenv("MYLOCK_TEST_PROGRAM");
        return new Command(
                Objects.requireNonNull(program, "MYLOCK_TEST_PROGRAM is not set; run scripts/test"), database);
    }

    /** As {@code need_release} in {@code scripts/lib.sh} has built it. */
    public static Command firstRelease(Database database) {
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", System.getenv("HOME") + "/.cache");
        return new Command(Path.of(cache, "mylock", "release-45994cf", "mylock").toString(), database);
    }

    public Process start(String... arguments) throws IOException {
        List<String> line = new ArrayList<>(List.of(program));
        line.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(line).redirectErrorStream(true);
        builder.environment().put("MYLOCK_URL", database.plainUrl());
        return builder.start();
    }

    /** Returns its output, once it has succeeded. */
    public String run(String... arguments) throws IOException, InterruptedException {
        Process process = start(arguments);
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        return output;
    }
}
