package dev.mylock.spring;

import dev.mylock.Guard;

/**
 * The lock of the {@link DistributedLock} method that this thread is running. Outside one, each method throws {@link
 * IllegalStateException}.
 */
public final class CurrentLock {
    private CurrentLock() {}

    /** Returns the fencing token of the innermost call's first name. */
    public static long token() {
        return guard().token(LockedCall.innermost().firstName);
    }

    /** Returns the guard of the innermost call's first name. Do not close it. */
    public static Guard guard() {
        return guard(LockedCall.innermost().firstName);
    }

    /** Returns the guard of a name that this call or an outer one has. Do not close it. */
    public static Guard guard(String name) {
        return LockedCall.open().stream()
                .flatMap(call -> call.holds.stream())
                .filter(hold -> hold.names.contains(name))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("no @DistributedLock call of this thread has that name"))
                .guard;
    }
}
