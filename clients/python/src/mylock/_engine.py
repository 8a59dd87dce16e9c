"""A client's requests and leases. It never blocks, and until it is closed only the client's thread runs it."""

import random
from collections import deque
from collections.abc import Callable
from functools import partial

from mylock._clock import NEVER, Deadlines, now
from mylock._errors import MISUSE, Closed, Error, Reason, code, explain, is_outage
from mylock._lease import Lease, Requests
from mylock._request import Call, Claim, Request, Stage
from mylock._sql import Row

# How long the server has to answer what is not a wait.
PATIENCE = 5.0
# An upgrade can hide the schema for a moment.
_REFUSAL_GRACE = 0.5
_MOST_REFUSALS = 5


def closed() -> Closed:
    return Closed("the mylock client is closed")


class Engine:
    def __init__(self, holder: str, ttl: float, block: Callable[[Claim], bool], warn: Callable[[str], None]) -> None:
        self.block = block
        self.is_closed = False
        # Shown this, a server can tell that it is another, or has lost commits.
        self.seen: dict[str, object] = {}
        # Calls that need no sequence number.
        self.side_calls: deque[Call] = deque()
        # The latest lease, until the server has ended it.
        self.unclosed: Lease | None = None
        # None while calls get through.
        self.last_failure: Exception | None = None
        self._holder, self._ttl, self._warn = holder.encode().hex(), ttl, warn
        self._lease: Lease | None = None
        # Lost leases, which stay open while their holders stop.
        self._closing: list[Lease] = []
        self._joins = Requests()
        # The holders that record and have yet to let go, on whichever lease.
        self._running = Requests()
        # The end of a wait, of the server's time to answer, or of a maximum hold.
        self._deadlines: Deadlines[Request] = Deadlines()
        self._is_side_calls_turn = False
        self._failures, self._retry_at, self._refused_since = 0, 0.0, NEVER

    # What callers ask for.

    def submit(self, request: Request) -> None:
        if self.is_closed:
            return self.failed(request, closed())
        # First, so that the request does not go on a lease that is about to end.
        self._expire()
        self._joins[request] = None
        self._deadlines.set(request, request.wait_ends + (PATIENCE if request.is_try else 0))
        if self._lease:
            self._lease.send_within(0)

    def cancel(self, request: Request) -> None:
        """Ends a request whose caller never got the lock, which must then keep no minimum hold (G7)."""
        self._undo_grant(request)
        self.end(request)

    def end(self, request: Request) -> None:
        if request.stage is Stage.ENDED:
            return
        if request.lost:
            self.lose(request, request.lost)
        request.stage = Stage.ENDED
        request.over.set()
        self._deadlines.set(request, NEVER)
        self._joins.pop(request, None)
        self._end_run(request)
        if lease := next((lease for lease in self._leases() if request.id in lease.requests), None):
            lease.leave(request)
        else:
            request.left.set()

    def lose(self, request: Request, reason: Reason) -> None:
        request.lost = request.lost or reason
        if not request.over.is_set:
            request.over.set()
            self._warn(str(request.loss(request.lost)))

    def withdraw(self, call: Call) -> bool:
        if is_there := call in self.side_calls:
            self.side_calls.remove(call)
        return is_there

    def close(self) -> None:
        """Tells the holders and waiters."""
        self.is_closed = True
        self._expire()
        for request in list(self._joins):
            self.failed(request, closed())
        for request in list(self._running):
            self._end_run(request)

    def has_claims(self) -> bool:
        return bool(self._joins) or any(lease.requests for lease in self._leases())

    # What the thread asks for.

    def tick(self) -> float:
        """Does what is due without the server, and returns when there is more."""
        self._expire()
        while self._deadlines.earliest() <= now():
            self._time_out(self._deadlines.pop())
        return min(self._deadlines.earliest(), self._lease.trust.until if self._lease else NEVER)

    def close_lost_leases(self, at_once: bool) -> None:
        """Sooner would free a lock whose holder is still stopping."""
        for old in [old for old in self._closing if at_once or not old.requests or now() > old.ended_at + old.ttl]:
            self._closing.remove(old)
            self._close_lease(old)

    def due(self) -> float:
        """Returns when there is next a call to make."""
        return 0 if self.side_calls else self._lease_due()

    def retry_at(self) -> float:
        """A client with nothing at stake leaves a failing server in peace."""
        return self._retry_at + (0 if self._failures < 3 or self.is_closed or self.has_claims() else 1)

    def timeout(self) -> float:
        """Long enough for a slow call to get through in the end, but never for it to use up the holders' trust."""
        least = max(0.5, (self._lease.ttl if self._lease else self._ttl) / 4)
        most = min(PATIENCE, self._lease.trust_left() / 2 if self._lease else NEVER)
        return max(least, min(least * (1 << min(self._failures, 4)), most))

    def next(self) -> Call | None:
        # They take turns, so that neither can starve the other.
        is_due = self._lease_due() <= now()
        is_side = bool(self.side_calls) and (self._is_side_calls_turn or not is_due)
        self._is_side_calls_turn = not is_side
        if is_side or not is_due:
            return self.side_calls[0] if is_side else None
        if self._lease:
            return self._lease.next()
        return Call("open", self._holder, f"{self._ttl:.3f}", dict(self.seen), then=partial(self._opened, now()))

    def greeting(self) -> Call:
        return Call("open", self._holder, 0, dict(self.seen) or None)

    def answered(self, call: Call, rows: list[Row]) -> None:
        self._expire()
        self.withdraw(call)
        try:
            call.then(rows)
        except Exception:
            # What is on the lease is no longer known, and only closing it is sure to leave no claim (G7).
            self._end_lease("expired")
            raise
        call.failure = None
        call.ended.set()
        # A renewal that gets through says nothing for the call that keeps failing.
        if not (self._lease and self._lease.unanswered):
            self.last_failure, self._failures, self._retry_at, self._refused_since = None, 0, 0, NEVER

    def call_failed(self, call: Call | None, failure: Exception) -> None:
        if not self.last_failure and self.has_claims():
            self._warn(f"mylock will connect again, after: {failure!r}")
        self.last_failure = failure
        self._retry_at = now() + (random.SystemRandom().uniform(0.02, 0.15) if self._failures else 0)
        self._failures += 1
        self._refused_since = NEVER if is_outage(failure) else min(self._refused_since, now())
        if call and self.withdraw(call):
            call.failure = failure
            call.refusals += not is_outage(failure)
            if call.refusals < _MOST_REFUSALS:
                self.side_calls.append(call)
            else:
                call.ended.set()
        if self._lease:
            self._lease.must_renew = True
        if now() - _REFUSAL_GRACE > self._refused_since:
            for request in [*self._joins, *(self._lease.requests.values() if self._lease else ())]:
                if request.is_awaited:
                    self.failed(request, explain(failure))
            if code(failure) == MISUSE and self._lease and self._lease.unanswered:
                # That call will never be answered, and no leave can overtake it.
                self._end_lease("expired")

    def woken(self, claim: Claim, rows: list[Row]) -> None:
        """A mylock_wait has ended, with no rows if it failed."""
        self._expire()
        claim.is_blocking = False
        if self._lease and claim is self._lease.polls.first(claim.hex_name):
            self._lease.woken(claim, rows)

    # What a lease reports.

    def joined(self, claim: Claim) -> None:
        self.seen.update(name=claim.hex_name, token=claim.token)

    def granted(self, request: Request) -> None:
        assert self._lease
        request.stage, request.trust, request.hold_ends = Stage.HELD, self._lease.trust, now() + request.spec.max_hold
        self._deadlines.set(request, request.hold_ends)
        if request.run:
            self._running[request] = None
        request.answered.set()

    def failed(self, request: Request, refusal: Error) -> None:
        request.refusal = refusal
        self.cancel(request)
        request.answered.set()

    def broken(self, request: Request) -> None:
        if request.is_awaited:
            self.failed(request, request.loss("broken"))
        elif request.is_granted and not request.left.is_set:
            self.lose(request, "broken")

    def lease_lost(self, reason: Reason) -> None:
        # The server disagrees with what was trusted, so a release under way must report that too (G8).
        for request in self._lease.requests.values() if self._lease else ():
            if request.is_granted and not request.left.is_set:
                self.lose(request, reason)
        self.side_calls.appendleft(self.greeting())
        self._end_lease(reason)

    # The life of a lease.

    def _leases(self) -> list[Lease]:
        return [self._lease, *self._closing] if self._lease else self._closing

    def _lease_due(self) -> float:
        return self._lease.due() if self._lease else 0 if self._joins else NEVER

    def _opened(self, sent: float, rows: list[Row]) -> None:
        self._lease = self.unclosed = Lease(rows[0], sent, self._holder, self._joins, self)

    def _expire(self) -> None:
        if lease := self._lease:
            is_idle = not lease.requests and not self._joins
            if self.is_closed or lease.trust_left() <= (0.4 * lease.ttl if is_idle else 0):
                self._end_lease("closed" if self.is_closed and lease.trust_left() > 0 else "expired")

    def _end_lease(self, reason: Reason) -> None:
        if not (old := self._lease):
            return
        for request in old.requests.values():
            if request.stage is Stage.HELD and not request.is_released:
                self.lose(request, reason)
        old.end()
        for request in reversed(list(old.requests.values())):
            if request.stage is Stage.ENDED:
                old.leave(request)
            elif request.is_awaited:
                self._undo_grant(request)
                del old.requests[request.id]
                request.start_again()
                self._joins[request] = None
                self._joins.move_to_end(request, last=False)
        old.recorder.go_on_alone(self.side_calls.append)
        self._lease = None
        self._closing.append(old)

    def _close_lease(self, old: Lease) -> None:
        def note(rows: list[Row]) -> None:
            if rows[0]["more"]:
                self._close_lease(old)
            elif self.unclosed is old:
                self.unclosed = None

        self.side_calls.append(Call("close", old.id, then=note))

    def _end_run(self, request: Request) -> None:
        self._running.pop(request, None)
        if request.run:
            request.run.end()

    def _undo_grant(self, request: Request) -> None:
        """Takes back what the server may keep of a grant that no caller got."""
        if request.run:
            request.run.erase()
        if request.keeper:
            ops = {"abandon": [claim.item() for claim in request.claims]}
            self.side_calls.append(Call("sync", request.keeper, None, ops, None))
            request.keeper = None

    def _time_out(self, request: Request) -> None:
        if request.stage is Stage.HELD:
            self.lose(request, "max_hold")
            self.end(request)
        elif request.is_try:
            self.failed(request, explain(self.last_failure))
        else:
            request.is_try = True
            self._deadlines.set(request, now() + PATIENCE)
            if self._lease:
                self._lease.look_once_more(request)
