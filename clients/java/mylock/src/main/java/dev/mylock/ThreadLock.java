package dev.mylock;

import java.time.Duration;
import java.util.AbstractMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;

/**
 * A fair, re-entrant {@link Lock} that a thread owns. All those of one client and name are the same lock.
 *
 * <p>It fails in the ways of {@link LockSpec}, and the tries return false only if the lock is busy. Entering a lost lock
 * again throws {@link LockLostException}, and so does its last {@link #unlock}.
 *
 * <p>An unlock hands an exclusive lock straight to this client's next thread, if that is also next in the server's queue
 * and {@link #guard} was not called. Many threads on one name then share commits.
 *
 * <p>A writer may also take the read lock, and then keeps everyone out until it has unlocked both. A reader cannot take
 * the write lock: its tries return false, and its waits throw {@link IllegalStateException}.
 */
public final class ThreadLock implements Lock {
    /** What one thread holds of one name. */
    static final class Hold {
        final Guard guard;
        final boolean exclusive;
        int reads;
        int writes;

        Hold(Guard guard, boolean exclusive) {
            this.guard = guard;
            this.exclusive = exclusive;
        }
    }

    private final LockSpec spec;
    private final boolean exclusive;
    /** The client's, by thread and name. */
    private final Map<Map.Entry<Thread, String>, Hold> holds;

    ThreadLock(LockSpec spec, Map<Map.Entry<Thread, String>, Hold> holds) {
        this.spec = spec;
        this.exclusive = spec.limit == 1;
        this.holds = holds;
    }

    /** Waits for the lock, and keeps its place through interrupts. */
    @Override
    public void lock() {
        if (!enterAgain()) {
            enter(spec.takeUninterruptibly(LockSpec.FOR_EVER));
        }
    }

    @Override
    public void lockInterruptibly() throws InterruptedException {
        throwIfInterrupted();
        if (!enterAgain()) {
            enter(spec.acquire());
        }
    }

    @Override
    public boolean tryLock() {
        return !isUpgrade()
                && (enterAgain() || spec.tryAcquire().map(this::enter).isPresent());
    }

    @Override
    public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
        Duration wait =
                Duration.ofNanos(Math.max(0, Arguments.present(unit, "the unit").toNanos(time)));
        throwIfInterrupted();
        return !isUpgrade()
                && (enterAgain() || spec.tryAcquire(wait).map(this::enter).isPresent());
    }

    /**
     * Leaves the lock once, and releases it if that was the last time.
     *
     * @throws IllegalMonitorStateException if this thread has not taken it
     * @throws LockLostException if that was the last time, and the lock had been lost
     */
    @Override
    public void unlock() {
        Hold hold = ownHold();
        count(hold, -1);
        if (hold.reads + hold.writes == 0) {
            holds.remove(key());
            hold.guard.close();
        }
    }

    /** Not supported: no other process could signal it. */
    @Override
    public Condition newCondition() {
        throw new UnsupportedOperationException("a distributed lock has no conditions");
    }

    /**
     * Returns this thread's guard, for its token, its fence and news of its loss. Leave closing it to {@link #unlock}.
     * The next holder then waits for the server, which alone knows of fences.
     *
     * @throws IllegalMonitorStateException if this thread has not taken the lock
     */
    public Guard guard() {
        Guard guard = hiddenGuard();
        guard.request.handsOff = false;
        return guard;
    }

    Guard hiddenGuard() {
        return ownHold().guard;
    }

    /** Returns how many times this thread has yet to {@link #unlock}, even if the lock is lost. */
    public int getHoldCount() {
        Hold hold = holds.get(key());
        return hold == null ? 0 : exclusive ? hold.writes : hold.reads;
    }

    /** Returns whether this thread has taken the lock, and has not lost it. */
    public boolean isHeldByCurrentThread() {
        return getHoldCount() > 0 && hiddenGuard().isHeld();
    }

    @Override
    public String toString() {
        return spec.toString();
    }

    private Map.Entry<Thread, String> key() {
        return new AbstractMap.SimpleImmutableEntry<>(Thread.currentThread(), spec.names.get(0));
    }

    private Hold ownHold() {
        if (getHoldCount() == 0) {
            throw new IllegalMonitorStateException("this thread has not taken " + spec);
        }
        return holds.get(key());
    }

    private boolean isUpgrade() {
        Hold hold = holds.get(key());
        return hold != null && exclusive && !hold.exclusive;
    }

    private boolean enterAgain() {
        if (isUpgrade()) {
            throw new IllegalStateException(
                    "a reader of " + spec + " would wait for itself; unlock it, and then write");
        }
        Hold hold = holds.get(key());
        if (hold != null) {
            hold.guard.check();
            count(hold, 1);
        }
        return hold != null;
    }

    private Hold enter(Guard guard) {
        Hold hold = new Hold(guard, exclusive);
        count(hold, 1);
        holds.put(key(), hold);
        return hold;
    }

    private void count(Hold hold, int change) {
        hold.writes += exclusive ? change : 0;
        hold.reads += exclusive ? 0 : change;
    }

    private static void throwIfInterrupted() throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
    }
}
