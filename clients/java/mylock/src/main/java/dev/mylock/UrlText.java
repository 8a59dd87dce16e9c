package dev.mylock;

import static dev.mylock.Arguments.require;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the small parts of a URL. No message quotes one, since it could be a piece of a mistyped password. */
final class UrlText {
    static final String FORMS = "write it as mysql://user:password@host:port/database, mariadb://… or jdbc:mysql://…";
    static final String ENCODE = "percent-encode # @ / ? % in the user and password, as %23 %40 %2F %3F %25";

    /** It goes into a JDBC URL, so it must have nothing that means something there. */
    private static final Pattern ADDRESS =
            Pattern.compile("([\\w.-]*|\\[[\\p{XDigit}.]*:[\\p{XDigit}:.]+])(?::(\\d{1,5})?)?");

    private UrlText() {}

    /** A server would quote the name of a user or a database in its refusal. */
    static void requireNoPassword(String name) {
        Arguments.require(
                !name.matches("(?is).*passw(or)?d=.*"),
                "the URL has an option inside its user or database; begin the options with ?, and join them with &");
    }

    /** Some readers of .env files keep the quotes. */
    static String unquoted(String url) {
        return url.trim().replaceFirst("(?s)^([\"'])(.*)\\1$", "$2");
    }

    /** Looks up no name. */
    static InetSocketAddress address(String text) {
        String bad = "the URL has a bad host or port; " + FORMS;
        Matcher parts = ADDRESS.matcher(text);
        require(parts.matches(), bad);
        int port = Integer.parseInt(Objects.toString(parts.group(2), "3306"));
        require(port <= 65535, bad);
        String host = parts.group(1).isEmpty() ? "localhost" : parts.group(1);
        try {
            // Connector/J compares an IPv6 address with a certificate's as text, in this long form.
            return InetSocketAddress.createUnresolved(
                    host.startsWith("[") ? InetAddress.getByName(host).getHostAddress() : host, port);
        } catch (UnknownHostException e) {
            throw new IllegalArgumentException(bad);
        }
    }

    /** Unlike URLDecoder, it keeps a plus, and refuses what is not UTF-8. */
    static String decode(String text) {
        String bad = "the URL has a % that does not encode UTF-8 text; " + ENCODE;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        String[] pieces = text.split("%", -1);
        for (int i = 0; i < pieces.length; i++) {
            if (i > 0) {
                require(pieces[i].matches("(?s)\\p{XDigit}{2}.*"), bad);
                bytes.write(Integer.parseInt(pieces[i].substring(0, 2), 16));
            }
            byte[] plain = pieces[i].substring(i > 0 ? 2 : 0).getBytes(UTF_8);
            bytes.write(plain, 0, plain.length);
        }
        try {
            return UTF_8.newDecoder()
                    .decode(ByteBuffer.wrap(bytes.toByteArray()))
                    .toString();
        } catch (CharacterCodingException e) {
            throw new IllegalArgumentException(bad);
        }
    }
}
