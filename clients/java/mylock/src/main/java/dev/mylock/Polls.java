package dev.mylock;

import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;

/** A lease's waiting claims, and when to ask after the first of each name. The others cannot be granted before it. */
final class Polls {
    /** The longest pause, which leaves time to take over from a dead holder within a second (G6). */
    static final long SLOWEST = 400;
    /** Polls that are due this soon share a call. */
    private static final long GATHERING = 20;

    private static final class Queue {
        final String name;
        final TreeMap<Long, Claim> waiters = new TreeMap<>();
        long due = Moment.NEVER;

        Queue(String name) {
            this.name = name;
        }
    }

    private final Map<String, Queue> queues = new HashMap<>();
    private final TreeSet<Queue> byDue =
            new TreeSet<>(Comparator.<Queue>comparingLong(it -> it.due).thenComparing(it -> it.name));

    void add(Claim claim) {
        queues.computeIfAbsent(claim.name, Queue::new).waiters.put(claim.token, claim);
        pollWithin(claim.name, SLOWEST);
    }

    void remove(Claim claim) {
        Queue queue = queues.get(claim.name);
        if (queue != null && queue.waiters.remove(claim.token, claim) && queue.waiters.isEmpty()) {
            byDue.remove(queues.remove(claim.name));
        }
    }

    /** Returns null if nothing waits on that name. */
    Claim first(String name) {
        Queue queue = queues.get(name);
        return queue == null ? null : queue.waiters.firstEntry().getValue();
    }

    void pollWithin(String name, long millis) {
        Queue queue = queues.get(name);
        if (queue != null) {
            reschedule(queue, Math.min(queue.due, Moment.millis() + millis));
        }
    }

    /** Each name adds to the pause, so that many idle waiters cost the server little. */
    void pollAfterWaiting(Claim first, long serversLimit) {
        long pause = Math.min(serversLimit, (Moment.millis() - first.since) / 4);
        pollWithin(first.name, first.blocking ? SLOWEST : Math.max(1, pause) + queues.size() / 4);
    }

    long due() {
        return byDue.isEmpty() ? Moment.NEVER : byDue.first().due;
    }

    /** Adds those that are due to a batch, and puts off all that it watches. */
    void fill(Batch batch, long now) {
        if (due() <= now) {
            for (Queue queue : byDue) {
                if (queue.due > now + GATHERING || batch.watched.size() >= Batch.MOST_ITEMS) {
                    break;
                }
                if (batch.watched.add(first(queue.name))) {
                    batch.polled.add(first(queue.name));
                }
            }
        }
        batch.watched.forEach(claim -> reschedule(queues.get(claim.name), now + SLOWEST));
    }

    private void reschedule(Queue queue, long due) {
        byDue.remove(queue);
        queue.due = due;
        byDue.add(queue);
    }
}
