package dev.mylock;

import dev.mylock.Batch.Keep;
import dev.mylock.LockLostException.Reason;
import dev.mylock.Request.Stage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One lease with all its claims: what to send next, and what a reply means. It does no I/O, and the engine's monitor
 * guards it.
 */
final class Lease {
    /** What a reply means beyond the lease. */
    interface Events {
        void joined(Claim claim);

        void granted(Request request);

        void released();

        void failed(Request request, Supplier<RuntimeException> failure);

        void broken(Request request, Row row);

        void leaseLost(Reason reason);

        /** Returns whether a {@code mylock_wait} has been started. */
        boolean block(Claim claim);
    }

    /** Before an op is sent again that met a locked row. */
    private static final long RETRY = 50;
    /** Only waiters this near their turn block on a connection. */
    private static final long NEAR = 20;

    final String id;
    final long ttl;
    final Map<Long, Request> requests = new LinkedHashMap<>();
    final Polls polls = new Polls();
    boolean mustRenew;
    /** When it was given up. */
    long endedAt = Moment.NEVER;

    private final Events events;
    /** The engine's, since they outlive a lease. */
    private final Set<Request> joins;

    private final Set<Request> leaves = new LinkedHashSet<>();
    private final List<Keep> keeps = new ArrayList<>();
    private final Set<Request> timedOut = new LinkedHashSet<>();
    /** By name. Those behind one need no news until its leave is sent, which brings a watch along. */
    private final Map<String, Claim> exclusiveHolders = new HashMap<>();
    /** Items for the history that are yet to be sent, in order. */
    private final List<String> records = new ArrayList<>();

    private boolean isSendingRecords;
    private Moment trustedUntil;
    private long opsDue;
    private long answeredSeq;
    /** It may have been applied, so it is sent again as it is until it is answered. */
    private Call unanswered;

    private Batch unansweredBatch;
    private boolean repeatIsNext;

    Lease(Row opened, Moment sent, Set<Request> joins, Events events) {
        this.id = String.valueOf(opened.number("lease"));
        this.ttl = opened.number("ttl_ms");
        this.trustedUntil = sent.plus(opened.number("ms"));
        this.joins = joins;
        this.events = events;
    }

    /** Returns 0 or less once trust has ended. */
    long trustLeft() {
        return endedAt == Moment.NEVER ? trustedUntil.millisLeft() : 0;
    }

    void sendWithin(long millis) {
        opsDue = Math.min(opsDue, Moment.millis() + millis);
    }

    Keep keep(Request request, long millis) {
        Keep keep = new Keep(request, millis);
        keeps.add(keep);
        sendWithin(0);
        return keep;
    }

    void record(List<String> items) {
        if (records.addAll(items)) {
            sendWithin(0);
        }
    }

    /**
     * Once it is given up, its records go in calls of their own. Those are queued one at a time, since a retry could
     * otherwise put a start after the item that takes it back.
     */
    void sendLeftoverRecords(Consumer<Call> queue) {
        if (endedAt == Moment.NEVER || isSendingRecords || records.isEmpty()) {
            return;
        }
        Batch batch = new Batch();
        batch.takeRecords(records);
        Runnable goOn = () -> {
            isSendingRecords = false;
            sendLeftoverRecords(queue);
        };
        Call call = new Call("sync", id, "NULL", batch.ops(), "NULL").then(rows -> goOn.run());
        call.onGivenUp = failure -> goOn.run();
        isSendingRecords = true;
        queue.accept(call);
    }

    /** Only a fresh look can tell busy from granted (G8). */
    void lookOnceMore(Request request) {
        if (request.hasJoined() && request.stage == Stage.WAITING) {
            timedOut.add(request);
        }
    }

    /** Takes an ended request out of its queues, as soon as its tokens are known (G7). */
    void leave(Request request) {
        if (unansweredBatch != null && unansweredBatch.joins.contains(request)) {
            return;
        }
        timedOut.remove(request);
        if (endedAt != Moment.NEVER || !request.hasJoined()) {
            requests.remove(request.id);
            request.left.complete(null);
        } else if (requests.containsKey(request.id)) {
            request.claims.forEach(polls::remove);
            leaves.add(request);
            sendWithin(0);
        }
    }

    /** Grants the next waiter without the server, if nobody can be between it and this exclusive holder (G1, G5). */
    void handOff(Claim released) {
        Claim next = polls.first(released.name);
        if (next != null && next.request.handsOff && next.ahead != 0 && next.ahead <= released.token) {
            next.request.wasHanded = true;
            hold(next);
        }
    }

    CompletableFuture<Void> deletesAhead(Claim claim) {
        return CompletableFuture.allOf(requests.values().stream()
                .flatMap(request -> request.claims.stream())
                .filter(other -> other.token != 0 && other.token < claim.token && other.name.equals(claim.name))
                .map(other -> other.request.deleted)
                .toArray(CompletableFuture<?>[]::new));
    }

    /** Waking up is never a grant; only a row is. */
    void woken(Claim claim, List<Row> rows) {
        if (!rows.isEmpty() && claim.equals(claimOf(rows.get(0)))) {
            apply(claim, rows.get(0));
        } else {
            polls.pollWithin(claim.name, 0);
        }
    }

    /** Gives it up, with its unanswered call. */
    void end() {
        endedAt = Moment.millis();
        if (unansweredBatch != null) {
            records.addAll(0, unansweredBatch.records);
        }
        unansweredBatch = null;
    }

    boolean hasUnanswered() {
        return unanswered != null;
    }

    /** Returns when there is next something to send. */
    long due() {
        if (unanswered != null || !timedOut.isEmpty()) {
            return 0;
        }
        return Math.min(Math.min(opsDue, polls.due()), renewalDue());
    }

    private long renewalDue() {
        return requests.isEmpty() ? Moment.NEVER : mustRenew ? 0 : Moment.millis() + trustLeft() - ttl * 55 / 100;
    }

    /** Returns the call that is due, if any. */
    Call next() {
        boolean renews = renewalDue() <= Moment.millis();
        mustRenew = false;
        Batch batch = new Batch();
        if (unanswered != null) {
            // Bare renewals take turns with it, so that a call which keeps failing costs no lock. Each failure
            // costs a login, which may be slow, so they start early and keep their turn until one is answered.
            boolean isBare = !repeatIsNext && trustLeft() < ttl * 8 / 10;
            repeatIsNext = false;
            return isBare ? sync(batch, answeredSeq, "NULL") : unanswered;
        }
        fill(batch, Moment.millis());
        if (!batch.hasOps() && !renews) {
            return batch.watched.isEmpty() ? null : sync(batch, "NULL", "NULL");
        }
        unansweredBatch = batch;
        unanswered = sync(batch, answeredSeq + 1, batch.ops());
        return unanswered;
    }

    private void fill(Batch batch, long now) {
        if (opsDue <= now) {
            Batch.take(leaves, batch.leaves);
            batch.takeKeeps(keeps);
            Batch.take(joins, batch.joins);
            batch.takeRecords(records);
            boolean isUrgent = !records.isEmpty()
                    || !keeps.isEmpty()
                    || !joins.isEmpty()
                    || leaves.stream().anyMatch(it -> !it.left.isDone());
            opsDue = isUrgent ? now : leaves.isEmpty() ? Moment.NEVER : now + RETRY;
        }
        for (Request request : batch.leaves) {
            request.claims.forEach(claim -> exclusiveHolders.remove(claim.name, claim));
        }
        for (Request request : batch.joins) {
            request.lease = this;
            requests.put(request.id, request);
            if (request.run != null) {
                request.run.joinSent();
            }
        }
        for (Request request : timedOut) {
            request.claims.stream()
                    .filter(claim -> !claim.held)
                    .limit(1)
                    .map(claim -> polls.first(claim.name))
                    .filter(batch::watch)
                    .forEach(first -> batch.lastLooks.put(request, first));
        }
        polls.fill(batch, now);
        // The next waiter is then granted by the same call, and the server need not count those ahead of a join.
        Stream.concat(batch.leaves.stream(), batch.joins.stream())
                .flatMap(request -> request.claims.stream())
                .map(claim -> polls.first(claim.name))
                .filter(Objects::nonNull)
                .forEach(batch::watch);
    }

    private Call sync(Batch batch, Object seq, String ops) {
        return new Call("sync", id, seq, ops, batch.watchList()).then(rows -> apply(batch, rows));
    }

    private void apply(Batch batch, List<Row> rows) {
        Row head = rows.get(0);
        List<Row> news = rows.subList(1, rows.size());
        for (Row row : news) {
            if (row.is("broken") && claimOf(row) != null) {
                events.broken(claimOf(row).request, row);
            }
        }
        if (trustLeft() <= 0) {
            // A late reply revives nothing (G2).
            return;
        } else if (head.is("forgotten") || (head.is("paused") && lacksAClaim(news))) {
            events.leaseLost(Reason.FORGOTTEN);
            return;
        } else if (!head.is("ok") && !head.is("paused")) {
            events.leaseLost(Reason.EXPIRED);
            return;
        }
        Moment until = batch.sent.plus(head.number("ms"));
        trustedUntil = until.millisLeft() > trustLeft() ? until : trustedUntil;
        if (batch.equals(unansweredBatch)) {
            answeredSeq++;
            unanswered = null;
            unansweredBatch = null;
        }
        repeatIsNext = unanswered != null;
        tellRunsOfJoins(batch, news);
        for (Row row : news) {
            Claim claim = claimOf(row);
            if (claim != null && (claim.token != 0 || batch.joins.contains(claim.request))) {
                apply(claim, row);
            }
        }
        finish(batch, news);
    }

    private void tellRunsOfJoins(Batch batch, List<Row> news) {
        if (batch.joins.stream().anyMatch(request -> request.run != null)) {
            Set<Claim> held = claimsIn(news, row -> row.is("held"));
            batch.joins.stream()
                    .filter(request -> request.run != null)
                    .forEach(request -> request.run.joinAnswered(held));
        }
    }

    private Set<Claim> claimsIn(List<Row> news, Predicate<Row> test) {
        return news.stream()
                .filter(test)
                .map(this::claimOf)
                .filter(Objects::nonNull)
                .collect(Collectors.toSet());
    }

    private Claim claimOf(Row row) {
        Request request = requests.get(row.number("id"));
        return request == null ? null : request.claims.get((int) row.number("part"));
    }

    /** During the pause the server lists the lease's claims, since it may have lost some. */
    private boolean lacksAClaim(List<Row> news) {
        Set<Claim> listed = claimsIn(news, row -> true);
        return requests.values().stream()
                .filter(request -> request.stage != Stage.ENDED && request.lost == null && request.hasJoined())
                .anyMatch(request -> !listed.containsAll(request.claims));
    }

    private void apply(Claim claim, Row row) {
        Request request = claim.request;
        if (claim.token == 0 && row.number("token") != 0) {
            claim.token = row.number("token");
            // No hand-off may pass the pause.
            claim.ahead = row.is("paused") ? 0 : row.number("ahead");
            events.joined(claim);
        }
        if (request.stage != Stage.WAITING || claim.held) {
            return;
        } else if (claim.token == 0) {
            if (row.is("busy") || row.is("paused")) {
                refuse(request, row.is("paused"));
            }
        } else if (row.is("held")) {
            hold(claim);
        } else {
            claim.standing = row;
            polls.add(claim);
            keepWatching(claim);
        }
    }

    private void hold(Claim claim) {
        Request request = claim.request;
        claim.held = true;
        polls.remove(claim);
        if (request.spec.limit == 1) {
            exclusiveHolders.put(claim.name, claim);
        } else {
            polls.pollWithin(claim.name, 0);
        }
        if (request.claims.stream().allMatch(each -> each.held)) {
            grant(request);
        }
    }

    private void keepWatching(Claim claim) {
        if (claim.equals(polls.first(claim.name)) && !exclusiveHolders.containsKey(claim.name)) {
            blockIfNear(claim, claim.standing);
            polls.pollAfterWaiting(claim, claim.standing.number("ms"));
        }
    }

    private void blockIfNear(Claim claim, Row row) {
        long place = row.number("place");
        boolean isRepeat = place == claim.blockedPlace && Moment.millis() < claim.blockedAt + 1000;
        boolean isNear = row.is("waiting") && place > 0 && place - row.number("room") <= NEAR;
        if (isNear && !isRepeat && !claim.blocking && !claim.request.isTry && events.block(claim)) {
            claim.blocking = true;
            claim.blockedPlace = place;
            claim.blockedAt = Moment.millis();
        }
    }

    private void grant(Request request) {
        timedOut.remove(request);
        if (request.run != null) {
            record(request.run.start());
        }
        if (request.spec.minHold == 0) {
            events.granted(request);
        } else {
            request.stage = Stage.KEEPING;
            keep(request, request.spec.minHold);
        }
    }

    /** Ends a try or a timed wait that is not granted. */
    private void refuse(Request request, boolean isPaused) {
        events.failed(
                request,
                () -> isPaused
                        ? new LockUnavailableException(
                                "the database grants no new locks for a while, after a failover, crash or restore",
                                null)
                        : new LockBusyException(request.spec + " is busy"));
    }

    /** Settles each op of an answered batch, or queues it again. */
    private void finish(Batch batch, List<Row> news) {
        Set<Claim> kept = claimsIn(news, row -> row.is("kept"));
        Set<Claim> pinned = claimsIn(news, row -> row.is("pinned"));
        Set<Claim> waiting = claimsIn(news, row -> row.is("waiting"));
        Set<Claim> paused = claimsIn(news, row -> row.is("paused"));
        for (Request request : batch.joins) {
            if (request.stage == Stage.ENDED) {
                leave(request);
            } else if (!request.hasJoined()) {
                joins.add(request);
                sendWithin(RETRY);
            } else if (request.isTry) {
                lookOnceMore(request);
            }
        }
        for (Keep keep : batch.keeps.values()) {
            if (!kept.containsAll(keep.request.claims)) {
                keeps.add(keep);
                sendWithin(RETRY);
            } else if (keep.done.complete(null) && keep.request.stage == Stage.KEEPING) {
                events.granted(keep.request);
            }
        }
        for (Request request : batch.leaves) {
            if (request.claims.stream().anyMatch(pinned::contains)) {
                leaves.add(request);
                sendWithin(RETRY);
            } else {
                requests.remove(request.id);
                request.deleted.complete(null);
            }
            if (request.left.complete(null)) {
                events.released();
            }
        }
        batch.polled.forEach(this::keepWatching);
        batch.lastLooks.forEach((request, first) -> {
            if (request.stage == Stage.WAITING && !first.held && (waiting.contains(first) || paused.contains(first))) {
                refuse(request, paused.contains(first));
            }
        });
    }
}
