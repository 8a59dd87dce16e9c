package dev.mylock.spring;

import dev.mylock.LockBusyException;
import dev.mylock.LockLostException;
import dev.mylock.LockSpec;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a bean's method under a lock, and fences its transactions: lock, begin, fence, work, commit, release.
 *
 * <pre>
 * &#64;DistributedLock(name = "order/#{#id}", waitFor = "3s")
 * &#64;Transactional
 * public void pay(long id) { ... }
 * </pre>
 *
 * <p>Every transaction that the thread begins during the call is fenced. If the call joins a running transaction, that
 * one is fenced, and keeps the lock until it ends. A transaction whose fence is refused cannot commit. A name that an
 * outer call or an open transaction of this thread has is entered again.
 *
 * <p>A call whose lock is lost throws {@link LockLostException}, unless it throws something of its own, or a fenced
 * transaction has protected its work: a caller must not be led to repeat what has committed.
 *
 * <p>As with {@code @Transactional}, only calls through the bean's proxy are locked, and not those on {@code this}. A
 * method that is private, final or static, or whose result stands for work yet to be done, is refused at start-up.
 *
 * <p>Each text may have <code>${placeholders}</code>. Times are written as in Boot's properties, such as {@code 500ms}.
 *
 * @see CurrentLock
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface DistributedLock {
    /**
     * The lock's names, which are taken all at once. In <code>#{...}</code>, SpEL reads the arguments as {@code #id} or
     * {@code #p0}. A collection or an array gives a name for each element. An argument's text is never evaluated, and a
     * null is an {@link IllegalArgumentException}.
     */
    String[] name();

    /** How long to wait before {@link LockBusyException}. The default is 10 s, or none with {@link #skipIfBusy}. */
    String waitFor() default "";

    /** Whether to return without running if the lock is busy. The method must return void or an {@code Optional}. */
    boolean skipIfBusy() default false;

    /** Whether to take the lock as a {@linkplain LockSpec#shared reader}. */
    boolean shared() default false;

    /** How many may {@linkplain LockSpec#limit hold the lock at once}. */
    int limit() default 1;

    /** The {@linkplain LockSpec#minHold minimum hold}. A name that is entered again keeps its first call's. */
    String minHold() default "";

    /** The {@linkplain LockSpec#maxHold maximum hold}. A name that is entered again keeps its first call's. */
    String maxHold() default "";

    /**
     * Whether to {@linkplain LockSpec#recorded record} each call in the history. It reads {@code failed} if the method
     * throws, or a transaction that it has joined rolls back. A name that is entered again is part of its first call's run.
     */
    boolean recorded() default false;

    /**
     * Whether to fence transactions that are not read-only, which needs their data on the locks' server. Without a fence
     * the lock is only checked before each commit, so a process that freezes just then can still commit late.
     */
    boolean fence() default true;
}
