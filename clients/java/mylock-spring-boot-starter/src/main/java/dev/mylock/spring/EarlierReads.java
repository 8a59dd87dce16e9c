package dev.mylock.spring;

import jakarta.persistence.EntityManager;
import java.util.List;
import java.util.Map;
import org.hibernate.LockMode;
import org.hibernate.engine.spi.EntityEntry;
import org.hibernate.engine.spi.SessionImplementor;
import org.mybatis.spring.SqlSessionHolder;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/**
 * What a thread has read before it took a lock, in a running transaction or with open-in-view. Hibernate and MyBatis
 * would answer with that under the lock, and so lose the last holder's update.
 */
final class EarlierReads {
    private static final boolean HAS_HIBERNATE =
            isPresent("org.springframework.orm.jpa.EntityManagerHolder") && isPresent("org.hibernate.Session");
    private static final boolean HAS_MYBATIS = isPresent("org.mybatis.spring.SqlSessionHolder");

    private EarlierReads() {}

    private static boolean isPresent(String name) {
        return ClassUtils.isPresent(name, EarlierReads.class.getClassLoader());
    }

    /** With open-in-view, an entity manager would keep its connection while the request waits. */
    static void giveConnectionsBack() {
        if (HAS_HIBERNATE) {
            Hibernate.giveConnectionsBack();
        }
    }

    static void readAfresh() {
        if (HAS_HIBERNATE) {
            Hibernate.readAfresh();
        }
        if (HAS_MYBATIS) {
            bound(SqlSessionHolder.class).forEach(it -> it.getSqlSession().clearCache());
        }
    }

    private static <T> List<T> bound(Class<T> type) {
        return TransactionSynchronizationManager.getResourceMap().values().stream()
                .filter(type::isInstance)
                .map(type::cast)
                .toList();
    }

    /** A class of its own, which is loaded only if Hibernate is there. */
    private static final class Hibernate {
        static void giveConnectionsBack() {
            for (EntityManagerHolder holder : bound(EntityManagerHolder.class)) {
                EntityManager entities = holder.getEntityManager();
                if (!holder.isSynchronizedWithTransaction()
                        && !entities.isJoinedToTransaction()
                        && entities.getDelegate() instanceof SessionImplementor session) {
                    session.getJdbcCoordinator().getLogicalConnection().manualDisconnect();
                }
            }
        }

        static void readAfresh() {
            for (EntityManagerHolder holder : bound(EntityManagerHolder.class)) {
                if (holder.getEntityManager().getDelegate() instanceof SessionImplementor session
                        && session.getPersistenceContextInternal().getNumberOfManagedEntities() > 0) {
                    saveChanges(session);
                    refresh(session);
                }
            }
        }

        private static void saveChanges(SessionImplementor session) {
            if (session.isTransactionInProgress()
                    && !TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
                session.flush();
            } else {
                Assert.state(
                        !session.isDirty(),
                        "entities were changed before the lock was taken, and reading them afresh would undo that;"
                                + " change them under the lock, or make the locked method @Transactional");
            }
        }

        /** Clearing would be cheaper, but changes to an entity that the caller passes in would then go nowhere. */
        private static void refresh(SessionImplementor session) {
            for (Map.Entry<Object, EntityEntry> managed :
                    session.getPersistenceContextInternal().reentrantSafeEntityEntries()) {
                EntityEntry entry = managed.getValue();
                // Nobody else can have changed a row that this transaction has written.
                if (entry.getLockMode().lessThan(LockMode.WRITE) && session.contains(managed.getKey())) {
                    if (entry.getPersister().getDatabaseSnapshot(entry.getId(), session) == null) {
                        session.detach(managed.getKey());
                    } else {
                        session.refresh(managed.getKey());
                    }
                }
            }
        }
    }
}
