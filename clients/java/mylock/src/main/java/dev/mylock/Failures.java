package dev.mylock;

import java.sql.SQLException;

/** Sorts the server's errors into outages and those that no retry can cure. */
final class Failures {
    private static final int MISUSE = 30064;
    static final int CANNOT_GRANT = 30069;
    static final int NOT_HELD = 30076;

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

    /** Whether the schema or a privilege is missing. */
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
        switch (code(failure)) {
            case 1049:
                return "check the database's name, or create it and install mylock's schema there";
            case 1054:
            case 1146:
            case 1305:
            case 30078:
                return "the database lacks this version's mylock schema. Check the URL, or install the schema: call"
                        + " Mylock.install, set mylock.install=true in Spring Boot, or run `mylock init`";
            case 1044:
            case 1045:
            case 1142:
            case 1143:
            case 1370:
                return "check the login, that the schema is installed, and that the account has the grants of"
                        + " `mylock init --print-grants`";

            default:
                return null;
        }
    }
}
