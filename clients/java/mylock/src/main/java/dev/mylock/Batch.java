package dev.mylock;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** What one {@code mylock_sync} asks. */
final class Batch {
    /** Of each list, unless one request has more names. It keeps a call short, and under 4 MiB. */
    static final int MOST_ITEMS = 128;

    /** A minimum hold that is yet to be recorded. */
    static final class Keep {
        final Request request;
        final long millis;
        final CompletableFuture<Void> done = new CompletableFuture<>();

        Keep(Request request, long millis) {
            this.request = request;
            this.millis = millis;
        }
    }

    /** Trust counts from before the first send: the server may have started the TTL at any moment since (G2). */
    final Moment sent = Moment.now();

    final Set<Request> leaves = new LinkedHashSet<>();
    final Map<Request, Keep> keeps = new LinkedHashMap<>();
    final Set<Request> joins = new LinkedHashSet<>();
    final List<String> records = new ArrayList<>();
    final Set<Claim> watched = new LinkedHashSet<>();
    /** Those of the watched that need no row while they stand in the same place, which is far cheaper. */
    final Set<Claim> polled = new HashSet<>();
    /** Waits whose time is up, each with the claim whose row decides it. */
    final Map<Request, Claim> lastLooks = new HashMap<>();

    /** Moves the oldest requests, as many as fit in a list. */
    static void take(Collection<Request> from, Set<Request> to) {
        int items = 0;
        for (Iterator<Request> each = from.iterator(); each.hasNext(); each.remove()) {
            Request request = each.next();
            items += request.claims.size();
            if (items > MOST_ITEMS && !to.isEmpty()) {
                return;
            }
            to.add(request);
        }
    }

    void takeKeeps(Collection<Keep> waiting) {
        waiting.removeIf(keep -> keep.done.isDone() || keep.request.stage == Request.Stage.ENDED);
        Set<Request> requests = new LinkedHashSet<>();
        Set<Request> taken = new LinkedHashSet<>();
        waiting.forEach(keep -> requests.add(keep.request));
        take(requests, taken);
        waiting.removeIf(keep -> taken.contains(keep.request) && keeps.putIfAbsent(keep.request, keep) == null);
    }

    void takeRecords(List<String> waiting) {
        List<String> oldest = waiting.subList(0, Math.min(waiting.size(), MOST_ITEMS));
        records.addAll(oldest);
        oldest.clear();
    }

    boolean watch(Claim claim) {
        if (watched.size() < MOST_ITEMS) {
            watched.add(claim);
        }
        return watched.contains(claim);
    }

    boolean hasOps() {
        return !leaves.isEmpty() || !keeps.isEmpty() || !joins.isEmpty() || !records.isEmpty();
    }

    String ops() {
        StringJoiner ops = new StringJoiner(",", "'{", "}'");
        add(ops, "keep", keeps.keySet(), claim -> ",\"ms\":" + keeps.get(claim.request).millis);
        add(ops, "leave", leaves, claim -> "");
        add(ops, "join", joins, claim -> claim.request.spec.joinKeys(claim.request.isTry));
        if (!records.isEmpty()) {
            ops.add("\"record\":[" + String.join(",", records) + "]");
        }
        return ops.toString();
    }

    String watchList() {
        return watched.isEmpty() ? "NULL" : "'" + Claim.list(watched.stream(), this::place) + "'";
    }

    private String place(Claim claim) {
        boolean isKnown = polled.contains(claim) && claim.standing.is("waiting") && claim.standing.number("place") > 0;
        return isKnown ? ",\"place\":" + claim.standing.number("place") : "";
    }

    static String abandon(Request request) {
        StringJoiner ops = new StringJoiner(",", "'{", "}'");
        add(ops, "abandon", Collections.singleton(request), claim -> "");
        return ops.toString();
    }

    private static void add(StringJoiner ops, String op, Set<Request> requests, Function<Claim, String> moreKeys) {
        if (!requests.isEmpty()) {
            ops.add("\"" + op + "\":" + Claim.list(requests.stream().flatMap(it -> it.claims.stream()), moreKeys));
        }
    }
}
