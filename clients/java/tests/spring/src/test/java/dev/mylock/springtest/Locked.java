package dev.mylock.springtest;

import static org.junit.jupiter.api.Assertions.fail;

import dev.mylock.spring.DistributedLock;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

/** Runs a test's work under each mixture of annotations. */
class Locked {
    static void mustNotRun() {
        fail("the method ran");
    }

    @DistributedLock(name = "#{#name}", waitFor = "2m")
    @Transactional
    public void inTransaction(String name, Runnable work) {
        work.run();
    }

    @DistributedLock(name = "#{#name}", waitFor = "2m")
    public void plain(String name, Runnable work) {
        work.run();
    }

    @DistributedLock(name = "#{#name}")
    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public void inNewTransaction(String name, Runnable work) {
        work.run();
    }

    @DistributedLock(name = "#{#names}")
    @Transactional(isolation = Isolation.SERIALIZABLE)
    public void serializable(Runnable work, String... names) {
        work.run();
    }

    @DistributedLock(name = "#{#name}")
    @Transactional(readOnly = true)
    public void readOnly(String name, Runnable work) {
        work.run();
    }

    @DistributedLock(name = "#{#name}", fence = false)
    @Transactional
    public void unfenced(String name, Runnable work) {
        work.run();
    }

    @Transactional
    public void onlyTransaction(Runnable work) {
        work.run();
    }

    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public void onlyNewTransaction(Runnable work) {
        work.run();
    }

    @Transactional(isolation = Isolation.READ_COMMITTED)
    public void onlyReadCommitted(Runnable work) {
        work.run();
    }
}
