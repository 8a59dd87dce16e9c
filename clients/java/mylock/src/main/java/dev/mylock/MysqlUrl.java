package dev.mylock;

import static dev.mylock.Arguments.require;
import static dev.mylock.UrlText.ENCODE;
import static dev.mylock.UrlText.FORMS;
import static dev.mylock.UrlText.decode;

import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** What a URL that is not JDBC's means, which is the same to every client. {@code conformance/urls.json} has the cases. */
final class MysqlUrl {
    /** The weakest first. */
    enum SslMode {
        DISABLED,
        PREFERRED,
        REQUIRED,
        VERIFY_CA,
        VERIFY_IDENTITY;

        boolean verifies() {
            return this == VERIFY_CA || this == VERIFY_IDENTITY;
        }
    }

    private static final Pattern SCHEME = Pattern.compile("(?s)([\\w:+.-]+)://(.*)");
    private static final Pattern AFTER_SCHEME =
            Pattern.compile("(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@/?#]*)(?:/([^@/?#]*))?(?:\\?([^@#]*))?");
    /** Its user and password are not encoded. */
    private static final Pattern GO_DSN =
            Pattern.compile("(?s)(?:([^:]*)(?::(.*))?@)?(?:(tcp|unix)\\(([^)]*)\\)|tcp)?/([^@/?]*)(?:\\?(.*))?");

    final boolean namesMariaDb;
    final List<InetSocketAddress> hosts;
    /** The last two may be empty. */
    final String user, password, database;
    /** Any may be null. */
    final Path passwordFile, socket, sslCa, sslCapath, sslCert, sslKey;

    final SslMode sslMode;
    final boolean allowsCleartext;
    final int maxConnections;

    private final UrlOptions options = new UrlOptions();

    /** A user or a password in {@code login} replaces the URL's. */
    MysqlUrl(String url, Properties login) {
        String text = UrlText.unquoted(url);
        namesMariaDb = text.regionMatches(true, 0, "mariadb", 0, 7);
        Matcher scheme = SCHEME.matcher(text);
        List<String> addresses = Arrays.asList(
                (scheme.matches() ? readUrl(scheme.group(1), scheme.group(2)) : readDsn(text)).split(",", -1));
        hosts = addresses.stream().map(UrlText::address).collect(Collectors.toList());
        user = login.getProperty("user", text("user"));
        password = login.getProperty("password", text("password"));
        database = text("database");
        require(!user.isEmpty(), "the URL names no user; " + FORMS);
        require(!(user + database).contains("\0"), "the URL's user or database has a NUL in it; remove it");
        UrlText.requireNoPassword(user + database);

        passwordFile = path("password-file");
        require(passwordFile == null || password.isEmpty(), "there is both a password and a password-file; keep one");
        socket = path("socket");
        require(socket != null || !addresses.contains(""), "the URL names no host or socket; " + FORMS);
        require(
                socket == null || hosts.size() == 1,
                "the URL has both a socket and several hosts; keep one or the other");

        sslMode = options.sslMode();
        boolean hasTls = sslMode != SslMode.DISABLED;
        sslCa = hasTls ? path("ssl-ca") : null;
        sslCapath = hasTls ? path("ssl-capath") : null;
        sslCert = hasTls ? path("ssl-cert") : null;
        sslKey = hasTls ? path("ssl-key") : null;
        require((sslCert == null) == (sslKey == null), "the URL options ssl-cert and ssl-key go together; give both");
        require(
                sslMode != SslMode.VERIFY_CA || sslCa != null || sslCapath != null,
                "ssl-mode=VERIFY_CA needs ssl-ca; give it, or use VERIFY_IDENTITY for a public CA");
        allowsCleartext = text("enable-cleartext-plugin").equals("true");

        String most = Objects.toString(options.get("max-connections"), "4");
        require(
                most.matches("\\+?0*([1-9]\\d{0,2}|1000)"),
                "the URL option max-connections must be a number from 1 to 1000");
        maxConnections = Integer.parseInt(most);
    }

    /** Returns the list of hosts. */
    private String readUrl(String scheme, String rest) {
        String dialect = UrlOptions.dialect(scheme);
        require(dialect != null, "the URL is of no known kind; " + FORMS);
        Matcher parts = AFTER_SCHEME.matcher(rest);
        require(parts.matches(), "the URL has a stray #, @, / or ?; " + ENCODE);
        options.set("user", decode(group(parts, 1)));
        options.set("password", decode(group(parts, 2)));
        options.set("database", decode(group(parts, 4)));
        options.read(dialect, group(parts, 5));
        if (parts.group(3).regionMatches(true, 0, "%2F", 0, 3)) {
            options.set("socket", decode(parts.group(3)));
            return "";
        }
        require(
                !dialect.matches("rails|mysqldb")
                        || text("socket").isEmpty()
                        || parts.group(3).matches("|localhost(:.*)?"),
                "the URL has both a socket and a host, which its own driver would prefer; keep one or the other");
        return parts.group(3).replaceFirst("^tcp\\((.*)\\)$", "$1");
    }

    /** Returns the list of hosts. */
    private String readDsn(String text) {
        Matcher parts = GO_DSN.matcher(text);
        require(parts.matches(), "the URL is of no known kind; " + FORMS);
        options.set("user", group(parts, 1));
        options.set("password", group(parts, 2));
        options.set("database", decode(parts.group(5)));
        options.read("go", group(parts, 6));
        if (group(parts, 3).equals("unix")) {
            options.set("socket", parts.group(4));
            return "";
        }
        return group(parts, 4).isEmpty() ? "127.0.0.1" : parts.group(4);
    }

    private static String group(Matcher match, int number) {
        return Objects.toString(match.group(number), "");
    }

    private String text(String field) {
        return Objects.toString(options.get(field), "");
    }

    private Path path(String field) {
        return options.get(field) == null ? null : Paths.get(options.get(field));
    }
}
