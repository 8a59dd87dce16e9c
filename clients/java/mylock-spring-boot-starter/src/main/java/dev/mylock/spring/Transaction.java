package dev.mylock.spring;

import dev.mylock.Ending;
import dev.mylock.Guard;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.jdbc.datasource.JdbcTransactionObjectSupport;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.DefaultTransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.Assert;

/** An open transaction, which keeps the locks that it has worked under until it ends. */
final class Transaction implements TransactionSynchronization {
    static final TransactionExecutionListener LISTENER = new Listener();
    private static final ThreadLocal<List<Transaction>> OPEN = ThreadLocal.withInitial(ArrayList::new);

    final Set<Hold> holds = new LinkedHashSet<>();
    /** Null if its manager has no listener. */
    private final TransactionExecution execution;
    /** Null if it has no JDBC connection, or that is not known. */
    private final ConnectionHolder connection;

    private final Fence fence;
    private final boolean isReadOnly;
    private final List<LockedCall> begunUnder = List.copyOf(LockedCall.open());
    private boolean isEnding;

    private Transaction(TransactionExecution execution, ConnectionHolder connection, boolean isReadOnly) {
        this.execution = execution;
        this.connection = connection;
        this.isReadOnly = isReadOnly;
        fence = new Fence(connection);
    }

    /** Returns this thread's transactions, also the suspended ones. */
    static List<Transaction> open() {
        return OPEN.get();
    }

    /** Ties the call to each transaction that its method can write to, or throws so that the method does not run. */
    static void joinAll(LockedCall call) {
        boolean isActive = TransactionSynchronizationManager.isActualTransactionActive();
        boolean isSynchronized = TransactionSynchronizationManager.isSynchronizationActive();
        if (isActive && isSynchronized && open().stream().noneMatch(Transaction::isCurrent)) {
            new Transaction(null, null, TransactionSynchronizationManager.isCurrentTransactionReadOnly()).register();
        }
        List<Transaction> reachable =
                open().stream().filter(Transaction::isReachable).toList();
        // The writes of an after-commit callback go to the finished transaction's connection. They commit, if at all,
        // when that is given back: after the release.
        Assert.state(
                !call.fence
                        || !isActive
                        || (isSynchronized && reachable.stream().noneMatch(it -> it.isEnding)),
                "a @DistributedLock method was called as its transaction ended, so its writes cannot be fenced; give it"
                        + " @Transactional(propagation = REQUIRES_NEW), or set fence = false");
        for (Transaction transaction : reachable) {
            transaction.join(call);
            transaction.fence.throwIfFailed();
            call.isProtected |= transaction.fences(call);
        }
    }

    private void register() {
        open().add(this);
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(this);
        }
    }

    private boolean isCurrent() {
        return TransactionSynchronizationManager.isSynchronizationActive()
                && TransactionSynchronizationManager.getSynchronizations().contains(this);
    }

    /** Another manager's transaction suspends this one's callbacks, but leaves its connection in use. */
    private boolean isReachable() {
        return isCurrent() || TransactionSynchronizationManager.getResourceMap().containsValue(connection);
    }

    private boolean fences(LockedCall call) {
        return call.fence && !isReadOnly;
    }

    private void join(LockedCall call) {
        for (Hold hold : call.holds) {
            if (holds.add(hold)) {
                hold.enter();
            }
            if (fences(call)) {
                fence.add(hold.guard);
            }
        }
    }

    private void beforeItCommits() {
        fence.confirm();
        holds.stream().map(hold -> hold.guard).filter(it -> !fence.has(it)).forEach(Guard::check);
    }

    @Override
    public void beforeCompletion() {
        isEnding = true;
    }

    @Override
    public void afterCompletion(int status) {
        if (open().remove(this)) {
            begunUnder.forEach(call -> call.isProtected |= status == STATUS_COMMITTED && fences(call));
            if (status != STATUS_COMMITTED) {
                holds.stream()
                        .filter(Transaction::outlastsItsCall)
                        .forEach(hold -> hold.guard.setEnding(Ending.FAILED));
            }
            holds.forEach(Hold::leave);
        }
    }

    /** A call that is still running may yet recover from a rollback. */
    private static boolean outlastsItsCall(Hold hold) {
        return LockedCall.open().stream().noneMatch(call -> call.holds.contains(hold));
    }

    /** Follows every transaction, since a locked method may later join it. */
    private static final class Listener implements TransactionExecutionListener {
        @Override
        public void beforeBegin(TransactionExecution execution) {
            if (execution.isNewTransaction()) {
                LockedCall.open().forEach(call -> call.holds.forEach(hold -> hold.guard.check()));
            }
        }

        /** It must not throw: the manager would leave the transaction open on this thread. */
        @Override
        public void afterBegin(TransactionExecution execution, Throwable failure) {
            if (failure != null || !execution.isNewTransaction()) {
                return;
            }
            ConnectionHolder connection = execution instanceof DefaultTransactionStatus status
                            && status.getTransaction() instanceof JdbcTransactionObjectSupport jdbc
                            && jdbc.hasConnectionHolder()
                    ? jdbc.getConnectionHolder()
                    : null;
            // One with neither is a message broker's, around the database's.
            if (connection != null || TransactionSynchronizationManager.isSynchronizationActive()) {
                Transaction transaction = new Transaction(execution, connection, execution.isReadOnly());
                transaction.register();
                transaction.begunUnder.forEach(transaction::join);
            }
        }

        /** Throwing here rolls back and tells the caller. Rollback-only, set by its owner, would roll back in silence. */
        @Override
        public void beforeCommit(TransactionExecution execution) {
            find(execution).ifPresent(Transaction::beforeItCommits);
        }

        /** This and the next are for a manager that has its synchronization turned off. */
        @Override
        public void afterCommit(TransactionExecution execution, Throwable failure) {
            find(execution).ifPresent(it -> it.afterCompletion(failure == null ? STATUS_COMMITTED : STATUS_UNKNOWN));
        }

        @Override
        public void afterRollback(TransactionExecution execution, Throwable failure) {
            find(execution).ifPresent(it -> it.afterCompletion(STATUS_ROLLED_BACK));
        }

        private static Optional<Transaction> find(TransactionExecution execution) {
            return open().stream().filter(it -> execution.equals(it.execution)).findFirst();
        }
    }
}
