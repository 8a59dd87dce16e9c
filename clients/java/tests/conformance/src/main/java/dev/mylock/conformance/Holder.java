package dev.mylock.conformance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.stream.Collectors.joining;

import dev.mylock.Guard;
import dev.mylock.HiddenGuard;
import dev.mylock.LockSpec;
import dev.mylock.Mylock;
import dev.mylock.ThreadLock;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** One {@code lock} request. It keeps its thread until the release, since a re-entrant lock belongs to that. */
final class Holder {
    private final Mylock client;
    private final String label;
    private final String[] words;
    /** Completes with the id of the release, or with null for a cancel. */
    private final CompletableFuture<String> letGo = new CompletableFuture<>();

    volatile Guard guard;
    private Runnable unlock;
    private Thread waiting;

    Holder(Mylock client, String label, String[] words) {
        this.client = client;
        this.label = label;
        this.words = words;
    }

    void run() {
        setWaiting(Thread.currentThread());
        Adapter.answer(words[0], () -> {
            try {
                if (letGo.isDone()) {
                    throw new InterruptedException();
                }
                return lock();
            } finally {
                setWaiting(null);
            }
        });
        if (guard != null) {
            Adapter.answer(letGo.join(), () -> {
                unlock.run();
                return "ok";
            });
        }
    }

    void release(String id) {
        letGo.complete(id);
    }

    /** Returns once the client has seen the interrupt. */
    synchronized void cancel() throws InterruptedException {
        letGo.complete(null);
        if (waiting != null) {
            waiting.interrupt();
        }
        while (waiting != null) {
            wait();
        }
    }

    private synchronized void setWaiting(Thread thread) {
        waiting = thread;
        notifyAll();
    }

    private String lock() throws InterruptedException {
        List<String> names = Arrays.stream(words[2].split(",", -1))
                .map(name -> new String(HexFormat.of().parseHex(name.substring(1)), UTF_8))
                .toList();
        long wait = Long.parseLong(words[3]);
        boolean isTokenless = words[4].equals("tokenless");
        if (isTokenless || words[4].equals("reentrant")) {
            ThreadLock lock = client.reentrantLock(names.get(0));
            if (wait < 0) {
                lock.lockInterruptibly();
            } else if (!lock.tryLock(wait, MILLISECONDS)) {
                return "busy";
            }
            guard = isTokenless ? HiddenGuard.of(lock) : lock.guard();
            unlock = lock::unlock;
        } else {
            LockSpec spec =
                    spec(names, Integer.parseInt(words[5])).minHold(Duration.ofMillis(Long.parseLong(words[6])));
            guard = wait < 0 ? spec.acquire() : spec.acquire(Duration.ofMillis(wait));
            unlock = guard::close;
        }
        return isTokenless
                ? "held"
                : names.stream().map(name -> " " + guard.token(name)).collect(joining("", "held", ""));
    }

    private LockSpec spec(List<String> names, int limit) {
        String name = names.get(0);
        return switch (words[4]) {
            case "mutex" -> client.mutex(name);
            case "read" -> client.rwlock(name).read();
            case "write" -> client.rwlock(name).write();
            case "semaphore" -> client.semaphore(name, limit);
            case "election" -> client.election(name).candidate(label);
            case "multi" ->
                limit == 0 ? client.multi(names).shared() : client.multi(names).limit(limit);
            default -> throw new UnsupportedOperationException(words[4]);
        };
    }
}
