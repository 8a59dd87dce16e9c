package dev.mylock;

import static dev.mylock.Scene.anyDatabase;
import static dev.mylock.Scene.eventually;
import static dev.mylock.testkit.Database.uniqueName;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.mylock.testkit.Database;
import dev.mylock.testkit.Proxy;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** URLs that are not JDBC's. */
class UrlTest {
    @TestFactory
    Stream<DynamicTest> eachMeansWhatItDoesToEveryClient() throws IOException {
        JsonObject file = JsonParser.parseString(Files.readString(Path.of("../../../../conformance/urls.json")))
                .getAsJsonObject();
        return file.getAsJsonArray("cases").asList().stream()
                .map(JsonElement::getAsJsonObject)
                .filter(it -> !it.get("url").getAsString().startsWith("jdbc:"))
                .map(it -> DynamicTest.dynamicTest(it.toString(), () -> check(it, file.getAsJsonObject("defaults"))));
    }

    private static void check(JsonObject given, JsonObject defaults) {
        String text = given.remove("url").getAsString();
        if (given.has("refusal")) {
            assertThatIllegalArgumentException()
                    .as(text)
                    .isThrownBy(() -> new MysqlUrl(text, new Properties()))
                    .withMessageContaining(given.get("refusal").getAsString())
                    .withMessageNotContaining("hunter2")
                    .withNoCause();
            return;
        }
        JsonObject expected = defaults.deepCopy();
        expected.asMap().putAll(given.asMap());
        assertThat(describe(new MysqlUrl(text, new Properties()))).as(text).isEqualTo(expected);
    }

    private static JsonObject describe(MysqlUrl url) {
        JsonObject json = new JsonObject();
        List<String> hosts = url.hosts.stream()
                .map(it -> it.getHostString().replace("0:0:0:0:0:0:0:1", "[::1]") + ":" + it.getPort())
                .toList();
        json.add("hosts", new Gson().toJsonTree(hosts));
        json.addProperty("user", url.user);
        json.addProperty("password", url.password.isEmpty() ? null : url.password);
        json.addProperty("password_file", Objects.toString(url.passwordFile, null));
        json.addProperty("database", url.database);
        json.addProperty("socket", Objects.toString(url.socket, null));
        json.addProperty("ssl_mode", url.sslMode.name());
        json.addProperty("ssl_ca", Objects.toString(url.sslCa, null));
        json.addProperty("ssl_capath", Objects.toString(url.sslCapath, null));
        json.addProperty("ssl_cert", Objects.toString(url.sslCert, null));
        json.addProperty("ssl_key", Objects.toString(url.sslKey, null));
        json.addProperty("cleartext", url.allowsCleartext);
        json.addProperty("max_connections", url.maxConnections);
        return json;
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }

    /** On MySQL this is also a first caching_sha2_password login without TLS. */
    @OnEachDriver
    void noTextBecomesAnOptionOfTheDriver(Database shared) throws Exception {
        String name = uniqueName().substring(0, 8) + "?maxRows=1&a=b", password = "ä€ +%41&user=root#(,)";
        shared.execute(
                "CREATE DATABASE `" + name + "`",
                "CREATE USER `" + name + "` IDENTIFIED BY '" + password + "'",
                "GRANT ALL ON `" + name + "`.* TO `" + name + "`");
        String url = "%s://%s:%s@127.0.0.1:%d/%s?ssl-mode=DISABLED"
                .formatted(shared.driver().plainScheme(), encode(name), encode(password), shared.port(), encode(name));
        try (var connection = Scene.open(url)) {
            assertThat(Scene.execute(connection, "SELECT CONCAT(DATABASE(), ' ', CURRENT_USER())"))
                    .isEqualTo(name + " " + name + "@%");
            assertThat(connection.getMetaData().getURL())
                    .startsWith("jdbc:" + shared.driver().plainScheme());
        } finally {
            shared.execute("DROP USER `" + name + "`", "DROP DATABASE `" + name + "`");
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Mylock.connect(url.replace("127.0.0.1", "127.0.0.1)(sslMode=DISABLED")))
                .withMessageContaining("bad host");
    }

    @OnEachDriver
    void thePasswordFileIsReadForEachLoginToEachHost(Database database, @TempDir Path folder) throws Exception {
        String user = uniqueName().substring(0, 8);
        database.execute(
                "CREATE USER `" + user + "` IDENTIFIED BY 'old'",
                "GRANT ALL ON " + database.name() + ".* TO `" + user + "`");
        Path file = folder.resolve("password");
        try (Proxy first = new Proxy(database.port());
                Proxy second = new Proxy(database.port())) {
            String url = "%s://%s@127.0.0.1:%d,127.0.0.1:%d/%s?password-file=%s"
                    .formatted(
                            database.driver().plainScheme(), user, first.port(), second.port(), database.name(), file);
            assertThatThrownBy(() -> Mylock.connect(url))
                    .isExactlyInstanceOf(MylockException.class)
                    .hasMessageContaining(file.toString());
            Files.writeString(file, "old\r\nsecond line\n");
            try (Mylock locks = Mylock.connect(url);
                    Guard guard = locks.mutex(uniqueName()).acquire()) {
                Files.writeString(file, "new\n");
                database.execute("ALTER USER `" + user + "` IDENTIFIED BY 'new'");
                eventually(() -> first.open() + second.open() == 1);
                first.refuse();
                second.cut();
                locks.ping();
                guard.check();
            }
        } finally {
            database.execute("DROP USER `" + user + "`");
        }
    }

    @ParameterizedTest
    @CsvSource({"1", "2"})
    void waitersKeepToMaxConnections(int most) throws Exception {
        String name = uniqueName();
        try (Proxy proxy = new Proxy(anyDatabase().port());
                Mylock holder = Mylock.connect(anyDatabase().plainUrl());
                Guard guard = holder.multi(name + 1, name + 2).acquire();
                Mylock waiter = Mylock.connect(
                        anyDatabase().plainUrl().replace(":" + anyDatabase().port() + "/", ":" + proxy.port() + "/")
                                + "?ssl-mode=DISABLED&max-connections=" + most)) {
            var waiting = Scene.inThread(() -> waiter.multi(name + 1, name + 2).acquire());
            eventually(() -> anyDatabase().claims(name) == 4 && proxy.open() >= most);
            assertThat(waiter.mutex(name + 1).tryAcquire(ofMillis(300))).isEmpty();
            guard.close();
            waiting.get().close();
            assertThat(proxy.mostOpen()).isEqualTo(most);
        }
    }

    @Test
    void aDrainedPipeKeepsItsTextAndAnEndlessFileIsRefused(@TempDir Path folder) throws Exception {
        Path pipe = folder.resolve("pipe");
        assertThat(new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor())
                .isZero();
        var writer = Scene.inThread(() -> Files.writeString(pipe, "secret"));
        assertThat(SmallFiles.read(pipe)).isEqualTo("secret");
        writer.get();
        writer = Scene.inThread(() -> Files.writeString(pipe, ""));
        assertThat(SmallFiles.read(pipe)).isEqualTo("secret");
        writer.get();
        assertThatThrownBy(() -> SmallFiles.read(Path.of("/dev/zero"))).hasMessageContaining("over 4 MiB");
    }

    @Test
    void propertiesGiveTheLoginAndCannotUndoTheUrl() {
        Database database = anyDatabase();
        String url = database.plainUrl().replaceFirst("//.*@", "//other:wrong@");
        Mylock.Builder builder =
                Mylock.builder().property("user", database.user()).property("password", database.password());
        builder.connect(url).close();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> builder.property("sslMode", "DISABLED").connect(url))
                .withMessageContainingAll("sslMode", "JDBC URL");
    }

    @ParameterizedTest
    @CsvSource({
        "mysql, mysql-connector-j, '', ''",
        "mariadb, mariadb-java-client, '', ''",
        "mysql, mysql-connector-j|mariadb-java-client, '', needs a JDBC driver",
        "mariadb, jna|junixsocket, ?socket=absent.sock, net.java.dev.jna:jna"
    })
    void whatIsOnTheClassPathIsUsed(String scheme, String absent, String options, String refusal) throws Exception {
        List<URL> jars = new ArrayList<>();
        for (String jar : System.getProperty("java.class.path").split(File.pathSeparator, 0)) {
            if (!jar.matches(".*(" + absent + ").*")) {
                jars.add(Path.of(jar).toUri().toURL());
            }
        }
        String url = anyDatabase().plainUrl().replaceFirst("^\\w+", scheme) + options;
        try (var loader = new URLClassLoader(jars.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            var connect = loader.loadClass(Mylock.class.getName()).getMethod("connect", String.class);
            if (refusal.isEmpty()) {
                ((AutoCloseable) connect.invoke(null, url)).close();
            } else {
                assertThatThrownBy(() -> connect.invoke(null, url))
                        .cause()
                        .isInstanceOf(IllegalArgumentException.class)
                        .hasMessageContaining(refusal);
            }
        }
    }
}
