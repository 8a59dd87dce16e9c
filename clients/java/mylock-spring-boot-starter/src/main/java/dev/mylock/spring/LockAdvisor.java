package dev.mylock.spring;

import dev.mylock.Mylock;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.annotation.AnnotationMatchingPointcut;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.transaction.interceptor.BeanFactoryTransactionAttributeSourceAdvisor;
import org.springframework.util.function.SingletonSupplier;

/** Takes the lock, just outside the transaction's advice: a waiter has no connection, and the release follows the commit. */
final class LockAdvisor implements PointcutAdvisor, Ordered, SmartInitializingSingleton {
    static final Pointcut ANNOTATED = new AnnotationMatchingPointcut(null, DistributedLock.class, true);

    private final BeanFactory beans;
    private final Environment environment;
    /** Advisors are made before the data source can be. */
    private final Supplier<Mylock> client;

    private final Map<Method, LockedMethod> methods = new ConcurrentHashMap<>();
    private final MethodInterceptor advice = this::invoke;

    LockAdvisor(BeanFactory beans, Environment environment) {
        this.beans = beans;
        this.environment = environment;
        client = SingletonSupplier.of(() -> beans.getBean(Mylock.class));
    }

    /** Under lazy initialisation, a scheduler's thread that made the client could deadlock with the start-up. */
    @Override
    public void afterSingletonsInstantiated() {
        Mylock unused = client.get();
    }

    private Object invoke(MethodInvocation invocation) throws Throwable {
        Object target = invocation.getThis();
        Method method = AopUtils.getMostSpecificMethod(
                invocation.getMethod(), target == null ? null : AopUtils.getTargetClass(target));
        LockedMethod locked = methods.computeIfAbsent(method, it -> new LockedMethod(it, environment));
        return LockedCall.run(client.get(), locked, invocation);
    }

    @Override
    public Pointcut getPointcut() {
        return ANNOTATED;
    }

    @Override
    public Advice getAdvice() {
        return advice;
    }

    @Override
    public int getOrder() {
        int transactions = beans.getBeanProvider(BeanFactoryTransactionAttributeSourceAdvisor.class).stream()
                .mapToInt(Ordered::getOrder)
                .min()
                .orElse(LOWEST_PRECEDENCE);
        return transactions == HIGHEST_PRECEDENCE ? transactions : transactions - 1;
    }
}
