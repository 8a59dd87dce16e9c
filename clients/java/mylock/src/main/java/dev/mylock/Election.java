package dev.mylock;

import java.util.Collections;
import java.util.Optional;

/**
 * One leader, whom others can find. A dead leader is followed within its TTL and a second.
 *
 * <pre>{@code
 * try (Guard leading = locks.election("scheduler").campaign("10.0.0.7:8080")) {
 *     while (leading.isHeld()) {
 *         scheduleNextJob();
 *     }
 * }
 * }</pre>
 */
public final class Election {
    private final Mylock client;
    private final String name;

    Election(Mylock client, String name) {
        this.client = client;
        this.name = name;
    }

    /**
     * Waits until this caller leads. Closing the guard resigns.
     *
     * @param value what others see of the leader, such as its address: up to 4,096 bytes of UTF-8
     */
    public Guard campaign(String value) throws InterruptedException {
        return candidate(value).acquire();
    }

    /** Returns the lock that {@link #campaign} takes, for a try or a timed wait. */
    public LockSpec candidate(String value) {
        return new LockSpec(client, Collections.singletonList(name), Arguments.text(value, "the value", 0, 4096));
    }

    /**
     * Returns the value of whoever led when the database was read. Whether you lead is a question for your guard.
     *
     * @throws LockUnavailableException if the database does not answer within five seconds
     */
    public Optional<String> leader() {
        return client.engine.query(new Call("queue", Sql.hex(name))).stream()
                .filter(claim -> claim.is("held") && claim.text("value") != null)
                .map(claim -> claim.text("value"))
                .findFirst();
    }
}
