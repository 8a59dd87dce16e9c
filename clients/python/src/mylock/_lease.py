"""One lease with all its claims: what to send next, and what a reply means. It does no I/O."""

import math
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from mylock._clock import NEVER, now
from mylock._errors import Busy, Error, Reason, Unavailable
from mylock._polls import SLOWEST, Polls
from mylock._request import Call, Claim, Request, Stage, Trust
from mylock._runs import Recorder, Records, Run
from mylock._sql import Row

# Requests in their order of arrival.
Requests = OrderedDict[Request, None]

# Of each list, unless one request has more names. It keeps a call short, and under 4 MiB.
_MOST_ITEMS = 128
# Before an op is sent again that met a locked row.
_RETRY = 0.05
# Only waiters this near their turn block on a connection.
_NEAR = 20


class Events(Protocol):
    """What a reply means beyond the lease."""

    def joined(self, claim: Claim) -> None: ...
    def granted(self, request: Request) -> None: ...
    def failed(self, request: Request, refusal: Error) -> None: ...
    def broken(self, request: Request) -> None: ...
    def lease_lost(self, reason: Reason) -> None: ...
    def block(self, claim: Claim) -> bool: ...


@dataclass(eq=False)
class Batch:
    """What one mylock_sync asks."""

    # Trust counts from before the first send: the server may have started the TTL at any moment since (G2).
    sent: float = field(default_factory=now)
    keeps: list[Request] = field(default_factory=list)
    leaves: list[Request] = field(default_factory=list)
    joins: list[Request] = field(default_factory=list)
    records: Records = field(default_factory=dict)
    # Each with its place, if it needs no row while that stays the same, which is far cheaper.
    watched: dict[Claim, int | None] = field(default_factory=dict)
    # Waits whose time is up, each with the claim whose row decides it.
    last_looks: dict[Request, Claim] = field(default_factory=dict)

    def watch(self, claim: Claim | None) -> bool:
        if claim and len(self.watched) < _MOST_ITEMS:
            self.watched.setdefault(claim, None)
        return claim in self.watched

    def ops(self, recorder: Recorder) -> dict[str, object]:
        keeps = [claim.item({"ms": math.ceil(it.spec.min_hold * 1000)}) for it in self.keeps for claim in it.claims]
        leaves = [claim.item() for it in self.leaves for claim in it.claims]
        joins = [claim.item(_join_keys(it)) for it in self.joins for claim in it.claims]
        lists = {"keep": keeps, "leave": leaves, "join": joins, "record": recorder.items(self.records)}
        return {op: items for op, items in lists.items() if items}


def _join_keys(request: Request) -> dict[str, object]:
    limit, value = request.spec.limit, request.spec.value
    return {
        "limit": None if limit == 1 else limit,
        "try": request.is_try or None,
        "value": value and value.encode().hex(),
        "record": request.spec.records or None,
    }


def _take(requests: Requests) -> list[Request]:
    """Removes the oldest, as many as fit in a list."""
    taken: list[Request] = []
    items = 0
    while requests and ((items := items + len(next(iter(requests)).claims)) <= _MOST_ITEMS or not taken):
        taken.append(requests.popitem(last=False)[0])
    return taken


class Lease:
    def __init__(self, opened: Row, sent: float, holder: str, joins: Requests, events: Events) -> None:
        self.id = int(opened["lease"])
        self.ttl: float = opened["ttl_ms"] / 1000
        self.trust = Trust(sent + opened["ms"] / 1000)
        self.requests: dict[int, Request] = {}
        self.polls = Polls()
        self.recorder = Recorder(self.id, holder)
        self.must_renew = False
        self.ended_at = NEVER
        # It may have been applied, so it is sent again as it is until it is answered.
        self.unanswered: tuple[Call, Batch] | None = None
        self._events = events
        # The engine's, since they outlive a lease.
        self._joins = joins
        self._keeps, self._leaves, self._timed_out = Requests(), Requests(), Requests()
        self._ops_due = 0.0
        self._answered_seq = 0
        self._repeat_is_next = False

    def trust_left(self) -> float:
        return self.trust.until - now()

    def send_within(self, seconds: float) -> None:
        self._ops_due = min(self._ops_due, now() + seconds)

    def look_once_more(self, request: Request) -> None:
        """Only a fresh look can tell busy from granted (G8)."""
        if request.has_joined and request.stage is Stage.WAITING:
            self._timed_out[request] = None

    def leave(self, request: Request) -> None:
        """Takes an ended request out of its queues, as soon as its tokens are known (G7)."""
        if self.unanswered and request in self.unanswered[1].joins:
            return
        self._timed_out.pop(request, None)
        self._keeps.pop(request, None)
        if self.ended_at != NEVER or not request.has_joined:
            self.requests.pop(request.id, None)
            request.left.set()
        else:
            for claim in request.claims:
                self.polls.remove(claim)
            self._queue(self._leaves, request, 0)

    def woken(self, claim: Claim, rows: list[Row]) -> None:
        """Waking up is never a grant; only a row is."""
        if rows and rows[0]["id"] == claim.request.id:
            self._apply_to_waiter(claim, rows[0], Batch())
        else:
            self.polls.poll_within(claim.hex_name, 0)

    def end(self) -> None:
        if self.unanswered:
            self.recorder.unsent.update(self.unanswered[1].records)
        self.ended_at, self.trust.until, self.unanswered = now(), -NEVER, None

    def due(self) -> float:
        """Returns when there is next something to send."""
        if self.unanswered or self._timed_out or self.recorder.unsent:
            return 0
        return min(self._ops_due, self.polls.due(), self._renewal_due())

    def next(self) -> Call | None:
        renews = self._renewal_due() <= now()
        self.must_renew = False
        batch = Batch()
        if self.unanswered:
            # Bare renewals take turns with it, so that a call which keeps failing costs no lock.
            is_bare = not self._repeat_is_next and self.trust_left() < 0.8 * self.ttl
            self._repeat_is_next = False
            return self._sync(batch, self._answered_seq, None) if is_bare else self.unanswered[0]
        self._fill(batch)
        ops = batch.ops(self.recorder)
        if not ops and not renews:
            return self._sync(batch, None, None) if batch.watched else None
        self.unanswered = (self._sync(batch, self._answered_seq + 1, ops), batch)
        return self.unanswered[0]

    def _renewal_due(self) -> float:
        return NEVER if not self.requests else 0 if self.must_renew else self.trust.until - 0.55 * self.ttl

    def _queue(self, ops: Requests, request: Request, within: float) -> None:
        ops[request] = None
        self.send_within(within)

    def _fill(self, batch: Batch) -> None:
        if self._ops_due <= now():
            batch.keeps, batch.leaves, batch.joins = _take(self._keeps), _take(self._leaves), _take(self._joins)
            is_urgent = self._keeps or self._joins or any(not it.left.is_set for it in self._leaves)
            self._ops_due = 0 if is_urgent else now() + _RETRY if self._leaves else NEVER
        for request in batch.joins:
            self.requests[request.id] = request
            request.run = Run(request, self.recorder) if request.spec.records else None
        if self.recorder.unsent:
            # Until a run has its ending, it reads as expired once its claim has left.
            batch.records = self.recorder.take(first=(claim for request in batch.leaves for claim in request.claims))
        for request in self._timed_out:
            first = self.polls.first(next(claim for claim in request.claims if not claim.is_held).hex_name)
            if first and batch.watch(first):
                batch.last_looks[request] = first
        for claim in self.polls.take_due(_MOST_ITEMS - len(batch.watched)):
            batch.watched.setdefault(claim, claim.standing["place"] if claim.standing["state"] == "waiting" else None)
        # The next waiter is then granted by the same call.
        for claim in (claim for request in batch.leaves for claim in request.claims):
            batch.watch(self.polls.first(claim.hex_name))
        for claim in batch.watched:
            self.polls.put_off(claim.hex_name)

    def _sync(self, batch: Batch, seq: int | None, ops: dict[str, object] | None) -> Call:
        watch = [claim.item({"place": place or None}) for claim, place in batch.watched.items()]
        return Call("sync", self.id, seq, ops, watch or None, then=partial(self._apply, batch))

    def _apply(self, batch: Batch, rows: list[Row]) -> None:
        head = rows[0]
        news = [(self.requests[row["id"]].claims[row["part"] or 0], row) for row in rows if row["id"] in self.requests]
        states: defaultdict[str, set[Claim]] = defaultdict(set)
        for claim, row in news:
            states[row["state"]].add(claim)
            if row.get("broken_by") and not claim.request.breakage:
                claim.request.breakage = row["broken_by"], row["reason"]
        for claim in states["broken"]:
            self._events.broken(claim.request)
        if self.trust_left() <= 0:
            # A late reply revives nothing (G2).
            return
        if head["state"] == "forgotten" or (head["state"] == "paused" and self._lacks_a_claim({it for it, _ in news})):
            return self._events.lease_lost("forgotten")
        if head["state"] not in ("ok", "paused"):
            return self._events.lease_lost("expired")
        self.trust.until = max(self.trust.until, batch.sent + (head["ms"] or 0) / 1000)
        if self.unanswered and batch is self.unanswered[1]:
            self._answered_seq += 1
            self.unanswered = None
        self._repeat_is_next = self.unanswered is not None
        news = [(claim, row) for claim, row in news if claim.token or claim.request in batch.joins]
        for claim, row in sorted(news, key=lambda it: it[1]["token"] or 0):
            if row["token"] and not claim.token:
                claim.token, claim.standing = row["token"], row
                self._events.joined(claim)
                if claim.request.stage is Stage.WAITING:
                    self.polls.add(claim)
        for request in batch.joins:
            if not request.has_joined:
                request.run = None
        for claim, row in news:
            if claim.request.stage is Stage.WAITING and not claim.is_held:
                self._apply_to_waiter(claim, row, batch)
        self._finish(batch, states)

    def _lacks_a_claim(self, listed: set[Claim]) -> bool:
        """During the pause the server lists the lease's claims, since it may have lost some."""
        live = (it for it in self.requests.values() if it.stage is not Stage.ENDED and it.has_joined and not it.lost)
        return any(not listed.issuperset(request.claims) for request in live)

    def _apply_to_waiter(self, claim: Claim, row: Row, batch: Batch) -> None:
        request = claim.request
        if not claim.token:
            if row["state"] in ("busy", "paused"):
                self._refuse(request, is_paused=row["state"] == "paused")
        elif row["state"] != "held":
            claim.standing = row
            self._keep_watching(claim)
        else:
            claim.is_held = True
            self.polls.remove(claim)
            # Nobody is granted behind an exclusive holder, whose leave will bring a watch along.
            self.polls.poll_within(claim.hex_name, SLOWEST if request.spec.limit == 1 else 0)
            if all(each.is_held for each in reversed(request.claims)):
                if request.run:
                    request.run.start(is_recorded=request in batch.joins)
                self._grant(request)

    def _keep_watching(self, claim: Claim) -> None:
        if claim is not self.polls.first(claim.hex_name):
            return
        place = claim.standing["place"] or 0
        is_near = claim.standing["state"] == "waiting" and place - (claim.standing["room"] or 0) <= _NEAR
        is_repeat = claim.is_blocking or (place == claim.blocked_place and now() < claim.blocked_at + 1)
        if is_near and not is_repeat and not claim.request.is_try and self._events.block(claim):
            claim.is_blocking, claim.blocked_place, claim.blocked_at = True, place, now()
        self.polls.poll_after_waiting(claim)

    def _grant(self, request: Request) -> None:
        self._timed_out.pop(request, None)
        if request.spec.min_hold:
            request.stage, request.keeper = Stage.KEEPING, self.id
            self._queue(self._keeps, request, 0)
        else:
            self._events.granted(request)

    def _refuse(self, request: Request, is_paused: bool) -> None:
        pause = "the database grants no new locks for a while, after a failover, crash or restore"
        self._events.failed(request, Unavailable(pause) if is_paused else Busy(f"{request.spec} is busy"))

    def _finish(self, batch: Batch, states: defaultdict[str, set[Claim]]) -> None:
        """Settles each op of an answered batch, or queues it again."""
        for request in batch.joins:
            if request.stage is Stage.ENDED:
                self.leave(request)
            elif not request.has_joined:
                self._queue(self._joins, request, _RETRY)
            elif request.is_try:
                self.look_once_more(request)
        for request in batch.keeps:
            if request.stage is Stage.KEEPING and states["kept"].issuperset(request.claims):
                self._events.granted(request)
            elif request.stage is Stage.KEEPING:
                self._queue(self._keeps, request, _RETRY)
        for request in batch.leaves:
            if states["pinned"].isdisjoint(request.claims):
                del self.requests[request.id]
            else:
                self._queue(self._leaves, request, _RETRY)
            request.left.set()
        for claim, place in batch.watched.items():
            if place:
                self._keep_watching(claim)
        for request, first in batch.last_looks.items():
            is_told = first in states["waiting"] or first in states["paused"]
            if request.stage is Stage.WAITING and is_told and not first.is_held:
                self._refuse(request, is_paused=first in states["paused"])
