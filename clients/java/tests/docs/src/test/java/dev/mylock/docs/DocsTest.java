package dev.mylock.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mylock.Mylock;
import dev.mylock.spring.DistributedLock;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Server;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.sql.DataSource;
import javax.tools.ToolProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.io.DefaultResourceLoader;

/** An example is a whole program, a bean without its imports, or statements on a client called {@code locks}. */
class DocsTest {
    private static final String IMPORTS = Stream.of(
                    "dev.mylock.*",
                    "dev.mylock.integration.*",
                    "dev.mylock.lock4j.*",
                    "dev.mylock.shedlock.*",
                    "dev.mylock.spring.*",
                    "java.sql.*",
                    "java.time.*",
                    "java.util.*",
                    "net.javacrumbs.shedlock.core.*",
                    "org.springframework.context.annotation.*",
                    "org.springframework.jdbc.core.JdbcTemplate",
                    "org.springframework.scheduling.annotation.*",
                    "org.springframework.stereotype.*",
                    "org.springframework.transaction.annotation.*")
            .collect(Collectors.joining(";\nimport ", "import ", ";\n"));
    private static final String STATEMENTS = """
            public class %s {
                public static void run(Mylock locks, String jdbcUrl, javax.sql.DataSource dataSource) throws Exception {
                    %s
                }
            }
            """;

    @TempDir
    Path folder;

    private final List<String> programs = new ArrayList<>();
    private final List<String> beans = new ArrayList<>();
    private final List<String> snippets = new ArrayList<>();

    @EnableAutoConfiguration
    @EnableSchedulerLock(defaultLockAtMostFor = "1h")
    static class Application {
        @SchedulerLock(name = "throws")
        public void fail() {
            throw new IllegalStateException();
        }
    }

    @Test
    void everyExampleRuns() throws Exception {
        compile("README.md", "docs/java.md");
        assertThat(List.of(programs, beans, snippets)).noneMatch(List::isEmpty);
        try (Database database = Database.empty(Server.chosen().get(0));
                URLClassLoader loader = new URLClassLoader(
                        new URL[] {folder.toUri().toURL()}, getClass().getClassLoader())) {
            database.execute(
                    "CREATE TABLE orders AS SELECT 7 AS id, 'open' AS state",
                    "CREATE TABLE stock AS SELECT 7 AS id, 1 AS units");
            for (String program : programs) {
                loader.loadClass(program).getMethod("main", String[].class).invoke(null, (Object)
                        new String[] {database.plainUrl()});
            }
            try (ConfigurableApplicationContext context = start(database, loader)) {
                Mylock locks = context.getBean(Mylock.class);
                for (String snippet : snippets) {
                    loader.loadClass(snippet)
                            .getMethod("run", Mylock.class, String.class, DataSource.class)
                            .invoke(null, locks, database.url(), context.getBean(DataSource.class));
                }
                // A snippet has left the minimum hold that a bean would meet.
                database.execute("DELETE FROM mylock_claim");
                for (String bean : beans) {
                    callLockedMethods(loader.loadClass(bean), context);
                }
                // Under Boot, the provider's bean is all that this takes.
                assertThatIllegalStateException().isThrownBy(context.getBean(Application.class)::fail);
                assertThat(locks.statistics().held()).isZero();
            }
            assertThat(database.history("name", "")).containsExactly("backup", "cleanup", "report", "throws");
            assertThat(database.history("outcome", "")).containsExactly("ok", "ok", "ok", "failed");
            assertThat(database.column("SELECT state FROM orders")).containsExactly("paid");
            assertThat(database.number("SELECT units FROM stock")).isZero();
        }
    }

    private void compile(String... pages) throws IOException {
        List<String> arguments =
                new ArrayList<>(List.of("-parameters", "-proc:none", "-cp", System.getProperty("java.class.path")));
        for (String page : pages) {
            Matcher block =
                    Pattern.compile("(?s)```java\n(.*?)```").matcher(Files.readString(Path.of("../../../..", page)));
            while (block.find()) {
                String code = block.group(1);
                Matcher type = Pattern.compile("\\bclass (\\w+)").matcher(code);
                boolean isClass = type.find();
                String name = isClass ? type.group(1) : "Snippet" + snippets.size();
                boolean isProgram = code.startsWith("import");
                (isProgram ? programs : isClass ? beans : snippets).add(name);
                String source = isProgram ? code : IMPORTS + (isClass ? code : STATEMENTS.formatted(name, code));
                arguments.add(Files.writeString(folder.resolve(name + ".java"), source)
                        .toString());
            }
        }
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)))
                .isZero();
    }

    private ConfigurableApplicationContext start(Database database, ClassLoader loader) throws ClassNotFoundException {
        SpringApplicationBuilder application =
                new SpringApplicationBuilder(new DefaultResourceLoader(loader), Application.class);
        for (String bean : beans) {
            application.sources(loader.loadClass(bean));
        }
        return application.run("--spring.datasource.url=" + database.url(), "--logging.level.root=warn");
    }

    private static void callLockedMethods(Class<?> type, ConfigurableApplicationContext context)
            throws ReflectiveOperationException {
        for (Method method : type.getDeclaredMethods()) {
            if (method.isAnnotationPresent(DistributedLock.class)) {
                long before = context.getBean(Mylock.class).statistics().granted();
                method.setAccessible(true);
                method.invoke(
                        context.getBean(type), method.getParameterCount() == 0 ? new Object[0] : new Object[] {7L});
                assertThat(context.getBean(Mylock.class).statistics().granted()).isEqualTo(before + 1);
            }
        }
    }
}
