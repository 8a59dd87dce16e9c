package dev.mylock.spring;

import jakarta.persistence.EntityManager;
import org.hibernate.engine.spi.SessionImplementor;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/**
 * With open-in-view, one entity manager serves a whole request. Once used, it keeps its pool connection, also while the
 * request waits for a lock. And under the lock it would answer with the entities that it read before.
 */
final class OpenInView {
    private static final boolean HAS_JPA =
            isPresent("org.springframework.orm.jpa.EntityManagerHolder") && isPresent("jakarta.persistence.Entity");
    private static final boolean HAS_HIBERNATE = isPresent("org.hibernate.Session");

    private OpenInView() {}

    private static boolean isPresent(String name) {
        return ClassUtils.isPresent(name, OpenInView.class.getClassLoader());
    }

    /** Makes each entity manager that is between transactions forget its entities, and give its connection back. */
    static void reset() {
        if (!HAS_JPA) {
            return;
        }
        for (Object resource :
                TransactionSynchronizationManager.getResourceMap().values()) {
            if (resource instanceof EntityManagerHolder holder
                    && !holder.isSynchronizedWithTransaction()
                    && !holder.getEntityManager().isJoinedToTransaction()) {
                EntityManager entities = holder.getEntityManager();
                entities.clear();
                if (HAS_HIBERNATE && entities.getDelegate() instanceof SessionImplementor session) {
                    session.getJdbcCoordinator().getLogicalConnection().manualDisconnect();
                }
            }
        }
    }
}
