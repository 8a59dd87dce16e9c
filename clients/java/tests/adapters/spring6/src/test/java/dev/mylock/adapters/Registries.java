package dev.mylock.adapters;

import dev.mylock.Mylock;
import dev.mylock.integration.MylockLockRegistry6;

/** Gives the common tests the registry for this version of Spring Integration. */
final class Registries {
    static final Class<MylockLockRegistry6> TYPE = MylockLockRegistry6.class;

    private Registries() {}

    static MylockLockRegistry6 on(Mylock mylock) {
        return new MylockLockRegistry6(mylock);
    }

    static MylockLockRegistry6 on(Mylock mylock, String prefix) {
        return new MylockLockRegistry6(mylock, prefix);
    }
}
