package dev.mylock.spring;

import dev.mylock.Mylock;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.LockSupport;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.config.DestructionAwareBeanPostProcessor;
import org.springframework.core.PriorityOrdered;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.env.Environment;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Does what the locks need of other beans, as each is made or destroyed. */
final class BeanPreparer implements DestructionAwareBeanPostProcessor, PriorityOrdered {
    private static final Duration LAST_HOLDERS = Duration.ofSeconds(10);
    private final ConfigurableListableBeanFactory beans;
    private final Environment environment;
    private final Map<Class<?>, Boolean> checked = new ConcurrentHashMap<>();

    BeanPreparer(ConfigurableListableBeanFactory beans, Environment environment) {
        this.beans = beans;
        this.environment = environment;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        // Boot gives listener beans only to the managers that it makes itself.
        if (bean instanceof AbstractPlatformTransactionManager manager) {
            Set<TransactionExecutionListener> all = new LinkedHashSet<>(manager.getTransactionExecutionListeners());
            all.add(Transaction.LISTENER);
            manager.setTransactionExecutionListeners(new ArrayList<>(all));
        }
        boolean hasLocks = checked.computeIfAbsent(ClassUtils.getUserClass(bean), this::checkLockedMethods);
        // An executor can finish its tasks as late as its destruction, so the client must close after that.
        if (hasLocks || bean instanceof Executor) {
            for (String client : beans.getBeanNamesForType(Mylock.class, false, false)) {
                beans.registerDependentBean(client, name);
            }
        }
        return bean;
    }

    /** Returns whether there are any, and throws if one cannot be locked. */
    private boolean checkLockedMethods(Class<?> type) {
        Method[] methods = ReflectionUtils.getUniqueDeclaredMethods(
                type,
                ReflectionUtils.USER_DECLARED_METHODS.and(
                        it -> AnnotatedElementUtils.hasAnnotation(it, DistributedLock.class)));
        for (Method method : methods) {
            var unused = new LockedMethod(method, environment);
        }
        return methods.length > 0;
    }

    @Override
    public boolean requiresDestruction(Object bean) {
        return bean instanceof Mylock;
    }

    /** Spring does not wait for work on virtual threads, and closing would pass its locks on while it runs. */
    @Override
    public void postProcessBeforeDestruction(Object bean, String name) {
        long start = System.nanoTime();
        while (bean instanceof Mylock client
                && client.statistics().held() > 0
                && System.nanoTime() - start < LAST_HOLDERS.toNanos()) {
            LockSupport.parkNanos(10_000_000);
        }
    }

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }
}
