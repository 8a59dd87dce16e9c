package dev.mylock;

import static dev.mylock.Arguments.require;

import dev.mylock.MysqlUrl.SslMode;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/** Collects what a URL says, by the spellings in {@code url-options.txt}, which has the rules. */
final class UrlOptions {
    private static final Map<String, String> MEANINGS = meanings();

    private final Map<String, String> fields = new HashMap<>();
    private final Set<String> seen = new HashSet<>();
    private final EnumSet<SslMode> modes = EnumSet.noneOf(SslMode.class);
    private final TreeSet<SslMode> floors = new TreeSet<>(), lowered = new TreeSet<>();
    private boolean isStrict;
    /** Whether what looks like an option may be the rest of a password that is not encoded. */
    private boolean mayBePassword;

    private static Map<String, String> meanings() {
        Map<String, String> meanings = new HashMap<>();
        String meaning = null;
        for (String line :
                Sql.file("url-options.txt").replaceAll("(?m)^ *(#.*)?\n", "").split("\n", 0)) {
            if (line.startsWith(" ")) {
                for (String spelling : line.trim().split(" +", 0)) {
                    meanings.put(spelling, meaning);
                }
            } else {
                meaning = line;
            }
        }
        return meanings;
    }

    /** Returns null for an unknown scheme. */
    static String dialect(String scheme) {
        String meaning = MEANINGS.get(scheme.toLowerCase(Locale.ROOT) + "://");
        return meaning == null ? null : meaning.substring("dialect=".length());
    }

    String get(String field) {
        return fields.get(field);
    }

    /** An empty value sets nothing. */
    void set(String field, String value) {
        String before = value.isEmpty() ? null : fields.put(field, value);
        require(before == null || before.equals(value), "the URL gives " + field + " twice; keep one");
    }

    void read(String dialect, String query) {
        mayBePassword = query.contains("@");
        for (String option : query.split("&", -1)) {
            if (!option.isEmpty()) {
                String[] parts = option.split("=", 2);
                read(dialect, parts[0], parts.length == 1 ? null : parts[1]);
            }
        }
        String certOrCa = fields.remove("ssl-cert-or-ca");
        if (certOrCa != null) {
            apply(get("ssl-key") != null ? "set=ssl-cert" : "set=ssl-ca floor=VERIFY_CA", "sslcert", certOrCa);
        }
    }

    private void read(String dialect, String name, String encoded) {
        if ("ignore".equals(meaning(dialect, name, "true"))) {
            return;
        }
        String value = encoded == null ? "" : UrlText.decode(encoded);
        String meaning = meaning(dialect, name, word(encoded == null ? null : value));
        if (meaning == null) {
            require(meaning(dialect, name, "true") == null, "the URL option " + name + " must be true or false");
            boolean canShow = encoded != null && name.matches("[\\w.-]+") && !mayBePassword;
            throw new IllegalArgumentException("the URL has an unknown option" + (canShow ? " " + name : "")
                    + "; remove it, or check its spelling, and write a & in a value as %26");
        }
        require(!meaning.startsWith("refuse "), "the URL option " + name + meaning.replaceFirst("^refuse", ""));
        require(seen.add(plain(name)), "the URL gives " + name + " twice; keep one");
        mayBePassword |= meaning.equals("set=password");
        apply(meaning, name, value);
    }

    /** Whether it asks for TLS, or names a file or a socket. A null value is that of a bare option. */
    static boolean isSafeguard(String name, String value) {
        return String.valueOf(meaning("mysql", name, word(value)))
                .matches("(set=(ssl-|socket|password-file)|mode=(REQUIRED|VERIFY)).*");
    }

    private static String word(String value) {
        String word = value == null ? "true" : value.toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]", "");
        return word.replaceAll("^(yes|on|1)$", "true").replaceAll("^(no|off|0)$", "false");
    }

    private static String plain(String name) {
        return name.toLowerCase(Locale.ROOT).replaceAll("[-_]", "");
    }

    private static String meaning(String dialect, String name, String word) {
        return Stream.of(name.toLowerCase(Locale.ROOT), plain(name))
                .filter(it -> it.matches("[\\w.-]+"))
                .flatMap(it -> Stream.of(dialect + "/" + it + "=" + word, dialect + "/" + it, it + "=" + word, it))
                .map(MEANINGS::get)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private void apply(String meaning, String name, String value) {
        for (String effect : meaning.split(" ", 0)) {
            String argument = effect.substring(effect.indexOf('=') + 1);
            if (effect.startsWith("set=")) {
                require(
                        !value.isEmpty() || argument.equals("password"),
                        "the URL option " + name + " is empty; give it a value");
                set(argument, argument.equals("socket") ? value.replaceFirst("^\\((.+)\\)$", "$1") : value);
            } else if (effect.startsWith("cleartext=")) {
                set("enable-cleartext-plugin", argument);
            } else if (effect.startsWith("mode=")) {
                modes.add(SslMode.valueOf(argument));
            } else if (effect.startsWith("floor=")) {
                floors.add(SslMode.valueOf(argument));
            } else if (effect.startsWith("lowers=")) {
                lowered.add(SslMode.valueOf(argument));
            }
            isStrict |= effect.equals("strict");
        }
    }

    SslMode sslMode() {
        if (modes.contains(SslMode.DISABLED)) {
            require(
                    modes.size() == 1,
                    "one of the URL's options turns TLS off, and another asks for it (allowPublicKeyRetrieval=false asks for it too); keep one");
            return SslMode.DISABLED;
        }
        floors.add(!isStrict ? SslMode.PREFERRED : lowered.isEmpty() ? SslMode.VERIFY_IDENTITY : lowered.first());
        floors.addAll(modes);
        return floors.last();
    }
}
