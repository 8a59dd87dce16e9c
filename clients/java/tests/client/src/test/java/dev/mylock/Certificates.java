package dev.mylock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Makes certificates as people do, with {@code openssl}. */
final class Certificates {
    private static final String NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

    private Certificates() {}

    static void makeIn(Path folder) throws IOException, InterruptedException {
        for (String name : new String[] {"ca", "other"}) {
            openssl(folder, "req -x509 %s -subj /CN=%s -keyout %<s.key -out %<s.pem".formatted(NEW_KEY, name));
        }
        Files.writeString(folder.resolve("names"), "subjectAltName=IP:127.0.0.1");
        sign(folder, "server", NEW_KEY, " -extfile names");
        // Without extensions it has version 1, and names no address.
        sign(folder, "plain", NEW_KEY, "");
        sign(folder, "rsa", "-newkey rsa:2048 -nodes", "");
        openssl(folder, "pkey -traditional -in rsa.key -out rsa-old.key");
        openssl(folder, "pkey -traditional -in plain.key -out plain-old.key");
        openssl(folder, "pkey -aes128 -passout pass:secret -in plain.key -out locked.key");
        Files.copy(
                folder.resolve("ca.pem"),
                Files.createDirectory(folder.resolve("cas")).resolve("ca.pem"));
        openssl(folder, "rehash cas");
    }

    private static void sign(Path folder, String name, String key, String more)
            throws IOException, InterruptedException {
        openssl(folder, "req %s -subj /CN=%s -keyout %<s.key -out %<s.csr".formatted(key, name));
        openssl(
                folder,
                "x509 -req -CA ca.pem -CAkey ca.key -CAcreateserial -in %s.csr -out %<s.pem".formatted(name) + more);
    }

    static void openssl(Path folder, String arguments) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(("openssl " + arguments).split(" ", 0))
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
    }
}
