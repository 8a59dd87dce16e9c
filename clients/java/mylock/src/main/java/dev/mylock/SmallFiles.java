package dev.mylock;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Reads the files that URLs name. */
final class SmallFiles {
    private static final int MOST_BYTES = 4 << 20;
    /** A pipe, as from a shell's process substitution, gives its text only once. */
    private static final Map<Path, String> PIPES = new ConcurrentHashMap<>();

    private SmallFiles() {}

    static String read(Path file) throws IOException {
        if (Files.isRegularFile(file)) {
            return readAnew(file);
        }
        // Logins to several hosts start at once, and only one of them gets the text.
        synchronized (file) {
            String text = readAnew(file);
            return PIPES.merge(file, text, (last, fresh) -> fresh.isEmpty() ? last : fresh);
        }
    }

    private static String readAnew(Path file) throws IOException {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        try (InputStream in = new FileInputStream(file.toFile())) {
            byte[] piece = new byte[8192];
            for (int length; (length = in.read(piece)) > 0; ) {
                text.write(piece, 0, length);
                if (text.size() > MOST_BYTES) {
                    throw new IOException(file + " is over 4 MiB");
                }
            }
        }
        return new String(text.toByteArray(), UTF_8);
    }
}
