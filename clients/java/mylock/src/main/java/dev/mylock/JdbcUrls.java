package dev.mylock;

import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Turns a JDBC URL into a connector for each of its hosts. */
final class JdbcUrls {
    /** Also behind a wrapper's prefix, as in jdbc:p6spy:mysql:loadbalance. To MariaDB's driver, failover is loadbalance. */
    private static final Pattern SPREADING =
            Pattern.compile("(?i)jdbc:[^/?]*(:load[-_]?balance[\\w-]*|:replication|:failover|:aurora|\\+srv):?//");

    private static final Pattern SRV_OPTION = Pattern.compile("(?i)[?&]dnsSrv=(true|yes)");
    private static final Pattern MALFORMED =
            Pattern.compile("(?i)jdbc:(mysql|mariadb):(?!([a-z-]+:)?//)|jdbc:mariadb:[^?]*@");
    private static final Pattern HOST_LIST =
            Pattern.compile("(?is)(jdbc:(?:mysql|mariadb):)(?:sequential:)?//((?:\\([^)]*+\\)|[^/?(@]++)++)([/?].*)?");
    private static final Pattern OPTION = Pattern.compile("[?&]([^=&?]+)(?:=([^&]*))?");
    private static final Pattern USER_OR_DATABASE = Pattern.compile("//[^/?]*/[^?]*|[?&]user=[^&]*");
    private static final String SAFEGUARDS_OF_CONNECTOR_J =
            "(sslMode|useSSL|requireSSL|verifyServerCertificate|allowPublicKeyRetrieval)=.*";
    private static final String MARIADB_USES_SSL = "useS(sl|SL)(=true|=1|=)?";
    private static final String SAFEGUARDS_OF_MARIADB =
            MARIADB_USES_SSL + "|(?i:sslMode|serverSslCert|localSocket|allowPublicKeyRetrieval)=.*";
    private static final String COMMA_OUTSIDE_BRACKETS = ",(?![^(\\[]*[)\\]])";

    private JdbcUrls() {}

    /** A driver would stay with the first host that answers, even a replica, so each host gets a URL of its own. */
    static List<Connector> connectors(String url, Properties properties) {
        Arguments.require(
                !SPREADING.matcher(url).lookingAt() && !SRV_OPTION.matcher(url).find(),
                "this kind of URL spreads calls over servers; for locks, list the hosts in a plain one, as in"
                        + " jdbc:mysql://db1,db2/database");
        // A driver's own complaint would show the password.
        Arguments.require(
                !MALFORMED.matcher(url).lookingAt(),
                "the URL is malformed; write it as in jdbc:mariadb://host:3306/database?user=app&password=secret");
        for (Matcher name = USER_OR_DATABASE.matcher(url); name.find(); ) {
            UrlText.requireNoPassword(name.group().replaceFirst("^//[^/]*", ""));
        }
        Driver driver;
        try {
            // Unlike getConnection, this keeps the URL and its password out of the message.
            driver = DriverManager.getDriver(url);
        } catch (SQLException e) {
            throw new IllegalArgumentException(
                    "no JDBC driver takes the URL; jdbc:mysql: needs com.mysql:mysql-connector-j on the class path,"
                            + " and jdbc:mariadb: needs org.mariadb.jdbc:mariadb-java-client",
                    e);
        }
        refuseWhatTheDriverWouldSkip(url, driver);
        Matcher parts = HOST_LIST.matcher(url);
        String[] hosts = parts.matches() ? parts.group(2).split(COMMA_OUTSIDE_BRACKETS, -1) : new String[1];
        List<Connector> connectors = new ArrayList<>();
        for (String host : hosts) {
            String own = hosts.length == 1 ? url : parts.group(1) + "//" + host + Objects.toString(parts.group(3), "");
            connectors.add(() -> driver.connect(own, (Properties) properties.clone()));
        }
        return connectors;
    }

    /** mylock's other clients obey these options in a JDBC URL too, and a driver skips what it does not know. */
    private static void refuseWhatTheDriverWouldSkip(String url, Driver driver) {
        String vendor = driver.getClass().getName();
        String ofMariaDb = SAFEGUARDS_OF_MARIADB;
        if (url.matches("(?s).*[?&](" + MARIADB_USES_SSL + "|sslMode=verify-full)(&.*)?")) {
            // It skips these, but does what they ask.
            ofMariaDb += "|(requireSSL|verifyServerCertificate)=.*";
        }
        for (Matcher option = OPTION.matcher(url); option.find(); ) {
            String name = option.group(1), whole = option.group().substring(1);
            boolean isKnown = (!vendor.startsWith("org.mariadb.") && whole.matches(SAFEGUARDS_OF_CONNECTOR_J))
                    || (!vendor.startsWith("com.mysql.") && whole.matches(ofMariaDb));
            Arguments.require(
                    isKnown || !UrlOptions.isSafeguard(name, option.group(2)),
                    "the JDBC driver would skip the option " + name + "; spell it as the driver does, or use a"
                            + " mysql:// URL");
        }
    }
}
