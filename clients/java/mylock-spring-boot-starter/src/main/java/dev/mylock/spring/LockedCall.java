package dev.mylock.spring;

import dev.mylock.Ending;
import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.Mylock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Future;
import org.aopalliance.intercept.MethodInvocation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;

/** One call of an annotated method, from taking its lock to leaving it. */
final class LockedCall {
    private static final Logger LOG = LoggerFactory.getLogger(DistributedLock.class);
    private static final ThreadLocal<Deque<LockedCall>> OPEN = ThreadLocal.withInitial(ArrayDeque::new);

    final String firstName;
    /** The one that it has taken itself, if any, is the last. */
    final List<Hold> holds;

    final boolean fence;
    /** False if it has only entered names again. */
    final boolean tookALock;
    /** Whether a fenced transaction surrounds it, or has committed within it. */
    boolean isProtected;

    private LockedCall(String firstName, List<Hold> holds, boolean fence, boolean tookALock) {
        this.firstName = firstName;
        this.holds = holds;
        this.fence = fence;
        this.tookALock = tookALock;
    }

    /** Returns this thread's calls, innermost first. */
    static Collection<LockedCall> open() {
        return OPEN.get();
    }

    static LockedCall innermost() {
        Assert.state(
                !open().isEmpty(),
                "this thread is in no @DistributedLock method; was it called on `this`, or in a test without the starter?");
        return OPEN.get().element();
    }

    static Object run(Mylock client, LockedMethod method, MethodInvocation invocation) throws Throwable {
        List<String> names = method.names(invocation.getArguments());
        Set<String> missing = new LinkedHashSet<>(names);
        List<Hold> holds = new ArrayList<>();
        for (Hold hold : heldByThread()) {
            if (hold.client == client && missing.removeAll(hold.names)) {
                Assert.state(
                        hold.limit <= method.limit(),
                        () -> "this thread shares " + hold.guard + " with more holders than " + method.method
                                + " allows, and would wait for itself; take the stricter lock first");
                hold.guard.check();
                holds.add(hold);
            }
        }
        if (!missing.isEmpty()) {
            EarlierReads.giveConnectionsBack();
            Optional<Guard> guard = method.acquire(client, missing);
            if (guard.isEmpty()) {
                return method.resultIfSkipped();
            }
            // Said first, so that the method can say otherwise.
            guard.get().setEnding(Ending.OK);
            holds.add(new Hold(client, missing, method.limit(), guard.get()));
        }
        return new LockedCall(names.get(0), holds, method.annotation.fence(), !missing.isEmpty()).proceed(invocation);
    }

    private static Set<Hold> heldByThread() {
        Set<Hold> holds = new LinkedHashSet<>();
        open().forEach(call -> holds.addAll(call.holds));
        Transaction.open().forEach(transaction -> holds.addAll(transaction.holds));
        return holds;
    }

    private Object proceed(MethodInvocation invocation) throws Throwable {
        holds.forEach(Hold::enter);
        OPEN.get().push(this);
        Object result;
        try {
            result = invocation.proceed();
            Assert.state(
                    !(result instanceof Future<?> future) || future.isDone(),
                    () -> invocation.getMethod() + " returned an unfinished future, whose work is not locked");
        } catch (Throwable own) {
            if (tookALock) {
                holds.get(holds.size() - 1).guard.setEnding(Ending.FAILED);
            }
            leave().ifPresent(own::addSuppressed);
            throw own;
        }
        leave().ifPresent(loss -> {
            if (!isProtected) {
                throw loss;
            }
            LOG.warn("{}; the fenced work of {} stands", loss.getMessage(), invocation.getMethod());
        });
        return result;
    }

    private Optional<LockLostException> leave() {
        OPEN.get().pop();
        LockLostException first = null;
        for (Hold hold : holds) {
            LockLostException loss = hold.leave();
            first = first == null ? loss : first;
        }
        return Optional.ofNullable(first);
    }
}
