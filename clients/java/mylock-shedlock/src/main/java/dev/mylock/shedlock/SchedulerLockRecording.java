package dev.mylock.shedlock;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Method;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.support.AbstractPointcutAdvisor;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;

/**
 * Makes a {@code @SchedulerLock} method that throws read {@code failed} in the history. Spring Boot finds it by itself;
 * without Boot, add {@code @Import(SchedulerLockRecording.class)} beside {@code @EnableSchedulerLock}.
 */
public final class SchedulerLockRecording implements BeanPostProcessor, PriorityOrdered {
    private static final String SHEDLOCKS = "net.javacrumbs.shedlock.spring.aop.MethodProxyScheduledLockAdvisor";

    SchedulerLockRecording() {}

    /** An advisor of our own would tie with ShedLock's and the transaction's for its place, and could miss a failed commit. */
    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (!(bean.getClass().getName().equals(SHEDLOCKS)
                && bean instanceof AbstractPointcutAdvisor advisor
                && advisor.getAdvice() instanceof MethodInterceptor locking)) {
            return bean;
        }
        MethodInterceptor recording = invocation -> {
            try (Attempt attempt = Attempt.begin()) {
                return locking.invoke(new Watched(invocation, attempt));
            }
        };
        DefaultPointcutAdvisor wrapped = new DefaultPointcutAdvisor(advisor.getPointcut(), recording);
        wrapped.setOrder(advisor.getOrder());
        return wrapped;
    }

    /** It has priority, since advisors are made while the other post-processors are. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    private record Watched(MethodInvocation invocation, Attempt attempt) implements MethodInvocation {
        @Override
        public Object proceed() throws Throwable {
            return attempt.run(invocation::proceed);
        }

        @Override
        public Method getMethod() {
            return invocation.getMethod();
        }

        @Override
        public Object[] getArguments() {
            return invocation.getArguments();
        }

        @Override
        public Object getThis() {
            return invocation.getThis();
        }

        @Override
        public AccessibleObject getStaticPart() {
            return invocation.getStaticPart();
        }
    }
}
