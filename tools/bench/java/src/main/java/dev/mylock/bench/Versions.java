package dev.mylock.bench;

import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The versions of the JVM and the contestants, from the names of their jars. */
final class Versions {
    private static final List<Map.Entry<String, String>> JARS = List.of(
            Map.entry("Curator", "curator-recipes"),
            Map.entry("Redisson", "redisson"),
            Map.entry("Spring Integration", "spring-integration-jdbc"),
            Map.entry("ShedLock", "shedlock-core"));

    private Versions() {}

    static String describe() {
        StringJoiner text =
                new StringJoiner(", ").add("Java " + Runtime.version().feature());
        for (Map.Entry<String, String> jar : JARS) {
            Matcher file =
                    Pattern.compile(jar.getValue() + "-([0-9.]+)\\.jar").matcher(System.getProperty("java.class.path"));
            if (file.find()) {
                text.add(jar.getKey() + " " + file.group(1));
            }
        }
        return text.toString();
    }
}
