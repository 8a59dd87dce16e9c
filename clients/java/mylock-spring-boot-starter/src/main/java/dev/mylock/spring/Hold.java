package dev.mylock.spring;

import dev.mylock.Guard;
import dev.mylock.LockLostException;
import dev.mylock.Mylock;
import java.util.Set;

/** A guard that one thread's calls and transactions share. The last of them to end releases it. */
final class Hold {
    final Mylock client;
    final Set<String> names;
    final int limit;
    final Guard guard;
    private int users;

    Hold(Mylock client, Set<String> names, int limit, Guard guard) {
        this.client = client;
        this.names = names;
        this.limit = limit;
        this.guard = guard;
    }

    void enter() {
        users++;
    }

    /** Returns the lock's loss, or null if it was held until now. */
    LockLostException leave() {
        try {
            if (--users == 0) {
                guard.close();
            } else {
                guard.check();
            }
            return null;
        } catch (LockLostException loss) {
            return loss;
        }
    }
}
