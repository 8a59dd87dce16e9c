package dev.mylock;

import java.security.cert.CertificateException;
import java.sql.SQLException;
import java.util.regex.Pattern;

/** Sorts the server's and the drivers' errors into outages and those that no retry can cure. */
final class Failures {
    static final int ACCESS_DENIED = 1045;
    static final int MISUSE = 30064;
    static final int CANNOT_GRANT = 30069;
    static final int NOT_HELD = 30076;
    static final int WRONG_SCHEMA = 30078;

    private static final Pattern NO_TLS =
            Pattern.compile("ssl not enabled in the server|SSL Connection required, but not provided by server");
    private static final Pattern CERTIFICATE_ALERT =
            Pattern.compile("Received fatal alert: (\\w*certificate\\w*|unknown_ca|decrypt_error)");
    private static final Pattern CLEAR_PLUGIN = Pattern.compile("plugin [('\"]*(mysql_clear_password|dialog)\\b");

    private Failures() {}

    static int code(Throwable failure) {
        return failure instanceof SQLException ? ((SQLException) failure).getErrorCode() : 0;
    }

    static boolean isTooManyConnections(Throwable failure) {
        return code(failure) == 1040 || code(failure) == 1203 || code(failure) == 1226;
    }

    static boolean isConflict(Throwable failure) {
        return code(failure) == 1205 || code(failure) == 1213;
    }

    static boolean lacksGrant(Throwable failure) {
        return code(failure) == 1044 || code(failure) == 1142 || code(failure) == 1143;
    }

    /** Whether the fault is in the URL, the account, the schema or the kind of server. */
    static boolean isInSetUp(Throwable failure) {
        return advice(failure) != null;
    }

    static boolean isOutage(Throwable failure) {
        return !isInSetUp(failure) && code(failure) != MISUSE && !(failure instanceof MylockException);
    }

    /** Each call makes a new exception, so that it has its thrower's stack. */
    static MylockException explain(Throwable failure) {
        if (failure == null) {
            return new LockUnavailableException("the database did not answer in time; check it and the network", null);
        } else if (isOutage(failure)) {
            return new LockUnavailableException("the database cannot serve locks now: " + failure, failure);
        }
        String advice = advice(failure);
        return new MylockException(failure.getMessage() + (advice == null ? "" : "; " + advice), failure);
    }

    private static String advice(Throwable failure) {
        if (code(failure) > 0 && String.valueOf(failure.getMessage()).contains("mysql.proc")) {
            return "the server cannot run stored procedures until that table is mended; run mariadb-upgrade";
        }
        switch (code(failure)) {
            case 1049:
            case 1102:
                return "check the database's name, or create it and install mylock's schema there";
            case 1054:
            case 1146:
            case 1305:
            case WRONG_SCHEMA:
                return "the database lacks this version's mylock schema. Check the URL, or install the schema: call"
                        + " Mylock.install, set mylock.install=true in Spring Boot, or run `mylock init`";
            case 1044:
            case ACCESS_DENIED:
            case 1142:
            case 1143:
            case 1370:
                return "check the login, that the schema is installed, and that the account has the grants of"
                        + " `mylock init --print-grants`";
            case 1129:
            case 1130:
            case 1698:
            case 1820:
            case 1862:
            case 3118:
            case 3159:
            case 3955:
            case 4150:
            case 4151:
                return "check the account, the hosts that it may come from, and the URL's ssl-mode";
            case 1524:
                return "the server lacks the account's login plugin; load it, or give the account another";
            case 1064:
            case 1193:
            case 1235:
            case 8108:
                return "the server does not take mylock's SQL. That needs MySQL 8.0 or MariaDB 10.11, or later, with"
                        + " stored procedures, which TiDB and Vitess lack";
            case 1665:
                return "set the server's binlog_format to ROW or MIXED";
            case -1:
            case 0:
            case 1251:
                return failure instanceof SQLException ? adviceForDriver(failure) : null;
            default:
                return null;
        }
    }

    /** What a driver itself refuses has no number, and its reason is often deep among the causes. */
    private static String adviceForDriver(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String said = String.valueOf(cause.getMessage());
            if (cause instanceof CertificateException || said.contains("SSL hostname verification failed")) {
                String reason = String.valueOf(failure.getMessage()).contains(said) ? "" : " (" + said + ")";
                return "the server's certificate was refused" + reason
                        + "; check it, ssl-ca, ssl-mode and the host's name";
            } else if (CERTIFICATE_ALERT.matcher(said).find()) {
                return "the server refused the client's certificate; check ssl-cert and ssl-key";
            } else if (lacksTls(cause)) {
                return "the server offers no TLS; turn it on there, or lower ssl-mode";
            } else if (CLEAR_PLUGIN.matcher(said).find()) {
                return "the server wants the password in clear; that needs enable-cleartext-plugin=true in a mysql://"
                        + " URL, and TLS or, with MariaDB's driver, a socket";
            } else if (code(cause) == 1251 || said.contains("Unable to load authentication plugin")) {
                return "this driver lacks the account's login plugin. For ed25519 and PARSEC, add"
                        + " org.mariadb.jdbc:mariadb-java-client and start the URL with mariadb://; or else give the"
                        + " account another plugin";
            }
        }
        return null;
    }

    static boolean wasCutOffWhileSending(Throwable failure) {
        return failure != null
                && (String.valueOf(failure.getMessage()).matches(".*(Broken pipe|reset by peer).*")
                        || wasCutOffWhileSending(failure.getCause()));
    }

    static boolean lacksTls(Throwable failure) {
        return NO_TLS.matcher(String.valueOf(failure.getMessage())).find();
    }
}
