package dev.mylock.spring;

import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.LockUnavailableException;
import dev.mylock.MylockException;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTransientException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.springframework.jdbc.datasource.ConnectionHolder;

/** The fences of one transaction. Once one has failed, the transaction cannot commit. */
final class Fence {
    private static final String ELSEWHERE =
            ". Data on another server than the locks cannot be fenced: set fence = false";
    private static final int BAD_CALL = 30064;

    private final ConnectionHolder connection;
    private final List<Guard> guards = new ArrayList<>();
    private RuntimeException failure;

    Fence(ConnectionHolder connection) {
        this.connection = connection;
    }

    boolean has(Guard guard) {
        return guards.contains(guard);
    }

    /** Fences once for each guard, since SERIALIZABLE allows no second fence. A failure is kept, not thrown. */
    void add(Guard guard) {
        if (failure != null || has(guard)) {
            return;
        }
        try {
            fence(guard);
            execute("SAVEPOINT mylock_" + guards.size());
            guards.add(guard);
        } catch (SQLException e) {
            failure = new LockUnavailableException("the transaction failed just after its fence: " + e, e);
        } catch (RuntimeException e) {
            failure = e;
        }
    }

    void throwIfFailed() {
        if (failure != null) {
            throw failure;
        }
    }

    /**
     * Throws unless the coming commit is fenced. A deadlock that the application caught, DDL or a rollback to a savepoint
     * can end a fence behind Spring's back. Each also ends the savepoint that was set with it.
     */
    void confirm() {
        throwIfFailed();
        for (int i = guards.size() - 1; i >= 0; i--) {
            try {
                execute("RELEASE SAVEPOINT mylock_" + i);
            } catch (SQLException ended) {
                fence(guards.get(i));
            }
        }
    }

    private void fence(Guard guard) {
        if (connection == null) {
            throw new MylockException(
                    "a fence needs the transaction's JDBC connection; use a JDBC or JPA transaction manager that is a"
                            + " bean, or set fence = false",
                    null);
        }
        try {
            guard.fence(connection.getConnection());
        } catch (MylockException e) {
            throw withAdvice(e);
        }
    }

    private static MylockException withAdvice(MylockException e) {
        if (e instanceof LockLostException lost) {
            String advice = ", or give the locked method @Transactional(propagation = REQUIRES_NEW)" + ELSEWHERE;
            return lost.reason() == LockLostException.Reason.REFUSED
                    ? new LockLostException(lost.reason(), e.getMessage() + advice, e.getCause())
                    : lost;
        } else if (e instanceof LockUnavailableException) {
            // A server of another kind fails the call in a way that looks like an outage.
            boolean isConnection = e.getCause() instanceof SQLTransientException
                    || e.getCause() instanceof SQLRecoverableException
                    || e.getCause() instanceof SQLNonTransientConnectionException;
            return isConnection ? e : new LockUnavailableException(e.getMessage() + ELSEWHERE, e.getCause());
        } else if (e.getCause() instanceof SQLException cause && cause.getErrorCode() == BAD_CALL) {
            String advice = "; list all names in one @DistributedLock, outside the transaction";
            return new MylockException(cause.getMessage() + advice, cause);
        }
        return new MylockException("the fence failed: " + e.getMessage() + ELSEWHERE, e.getCause());
    }

    /** A driver's own releaseSavepoint may do nothing. */
    private void execute(String sql) throws SQLException {
        try (Statement statement = connection.getConnection().createStatement()) {
            statement.execute(sql);
        }
    }
}
