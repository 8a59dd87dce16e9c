package dev.mylock.bench;

import java.util.concurrent.locks.Lock;
import java.util.function.Function;

/** One contestant's client, which threads share. */
interface Client {
    /** Waits for the lock. Closing the result releases it, and waits for that. */
    AutoCloseable lock(String name) throws Exception;

    static Client of(Function<String, Lock> locks) {
        return name -> {
            Lock lock = locks.apply(name);
            lock.lock();
            return lock::unlock;
        };
    }
}
