package dev.mylock.adapters;

import dev.mylock.Mylock;
import dev.mylock.integration.MylockLockRegistry;

/** Gives the common tests the registry for this version of Spring Integration. */
final class Registries {
    static final Class<MylockLockRegistry> TYPE = MylockLockRegistry.class;

    private Registries() {}

    static MylockLockRegistry on(Mylock mylock) {
        return new MylockLockRegistry(mylock);
    }

    static MylockLockRegistry on(Mylock mylock, String prefix) {
        return new MylockLockRegistry(mylock, prefix);
    }
}
