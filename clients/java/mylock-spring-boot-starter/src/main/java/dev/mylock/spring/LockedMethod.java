package dev.mylock.spring;

import dev.mylock.Guard;
import dev.mylock.LockSpec;
import dev.mylock.LockUnavailableException;
import dev.mylock.Mylock;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.stream.BaseStream;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.env.PropertyResolver;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.Assert;
import org.springframework.util.ReflectionUtils;

/** What a method's annotation asks for, parsed and checked. */
final class LockedMethod {
    private static final Duration DEFAULT_WAIT = Duration.ofSeconds(10);

    final Method method;
    final DistributedLock annotation;
    private final List<NameTemplate> templates;
    private final Duration waitFor;
    private final Duration minHold;
    private final Duration maxHold;

    LockedMethod(Method method, PropertyResolver properties) {
        this.method = method;
        annotation = AnnotatedElementUtils.findMergedAnnotation(method, DistributedLock.class);
        try {
            templates = Arrays.stream(annotation.name())
                    .map(name -> new NameTemplate(properties.resolveRequiredPlaceholders(name), method))
                    .toList();
            waitFor = time(annotation.waitFor(), properties, annotation.skipIfBusy() ? Duration.ZERO : DEFAULT_WAIT);
            minHold = time(annotation.minHold(), properties, Duration.ZERO);
            maxHold = time(annotation.maxHold(), properties, null);
            check();
        } catch (RuntimeException e) {
            throw new IllegalStateException("@DistributedLock on " + method + ": " + e.getMessage(), e);
        }
    }

    private static Duration time(String text, PropertyResolver properties, Duration byDefault) {
        if (text.isEmpty()) {
            return byDefault;
        }
        Duration time = DurationStyle.detectAndParse(properties.resolveRequiredPlaceholders(text));
        Assert.isTrue(!time.isNegative(), "a time must not be negative");
        return time;
    }

    private void check() {
        Class<?> result = method.getReturnType();
        Assert.isTrue(
                (method.getModifiers() & (Modifier.PRIVATE | Modifier.FINAL | Modifier.STATIC)) == 0,
                "a proxy cannot lock a private, final or static method");
        Assert.isTrue(
                !isLifecycleCallback(),
                "Spring calls it without the proxy that locks; lock a listener for ApplicationReadyEvent, or a method of another bean");
        Assert.isTrue(
                !returnsEarly(result),
                "the lock would end before the work that the result stands for; lock the method that does the work");
        Assert.isTrue(
                !annotation.skipIfBusy() || result == void.class || result == Optional.class,
                "with skipIfBusy the method must return void or an Optional");
        Assert.isTrue(!templates.isEmpty(), "it needs a name");
        Assert.isTrue(annotation.limit() >= 1, "the limit must be at least 1");
        Assert.isTrue(annotation.limit() == 1 || !annotation.shared(), "a shared lock has no limit");
        Assert.isTrue(maxHold == null || !maxHold.isZero(), "maxHold must be positive");
    }

    private boolean isLifecycleCallback() {
        Class<?> type = method.getDeclaringClass();
        return AnnotatedElementUtils.isAnnotated(method, "jakarta.annotation.PostConstruct")
                || AnnotatedElementUtils.isAnnotated(method, "jakarta.annotation.PreDestroy")
                || (InitializingBean.class.isAssignableFrom(type)
                        && method.getName().equals("afterPropertiesSet"))
                || (DisposableBean.class.isAssignableFrom(type)
                        && method.getName().equals("destroy"));
    }

    private boolean returnsEarly(Class<?> result) {
        if (Future.class.isAssignableFrom(result)) {
            return !AnnotatedElementUtils.hasAnnotation(method, Async.class)
                    && !AnnotatedElementUtils.hasAnnotation(method.getDeclaringClass(), Async.class);
        }
        return Callable.class.isAssignableFrom(result)
                || BaseStream.class.isAssignableFrom(result)
                || CompletionStage.class.isAssignableFrom(result)
                || Flow.Publisher.class.isAssignableFrom(result)
                || ReactiveAdapterRegistry.getSharedInstance().getAdapter(result) != null
                || KotlinDetector.isSuspendingFunction(method);
    }

    /** Returns how many holders it tolerates. */
    int limit() {
        return annotation.shared() ? Integer.MAX_VALUE : annotation.limit();
    }

    List<String> names(Object[] arguments) {
        List<String> names =
                templates.stream().flatMap(it -> it.names(arguments).stream()).toList();
        Assert.notEmpty(names, () -> "the arguments of " + method + " give no name to lock");
        return names;
    }

    /** Is empty if the call is to be skipped. */
    Optional<Guard> acquire(Mylock client, Collection<String> names) throws InterruptedException {
        LockSpec lock = client.multi(names).minHold(minHold);
        lock = annotation.shared() ? lock.shared() : lock.limit(annotation.limit());
        lock = maxHold == null ? lock : lock.maxHold(maxHold);
        lock = annotation.recorded() ? lock.recorded() : lock;
        try {
            return annotation.skipIfBusy() ? lock.tryAcquire(waitFor) : Optional.of(lock.acquire(waitFor));
        } catch (InterruptedException e) {
            if (ReflectionUtils.declaresException(method, InterruptedException.class)) {
                throw e;
            }
            Thread.currentThread().interrupt();
            throw new LockUnavailableException("interrupted while waiting for " + lock, e);
        }
    }

    Object resultIfSkipped() {
        return method.getReturnType() == Optional.class ? Optional.empty() : null;
    }
}
