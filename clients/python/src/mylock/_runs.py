"""What the history is told of the requests that record. It does no I/O."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice

from mylock._clock import now
from mylock._errors import Reason
from mylock._request import Call, Claim, Request

Records = dict[Claim, "Run"]

# One item can have 3 KiB, and the other lists of a call can take up most of its 4 MiB.
_MOST_RECORDS = 128
_OUTCOME_OF_LOSS: dict[Reason, str] = {"broken": "broken", "closed": "stopped", "max_hold": "stopped"}


class Run:
    """A request's time on one lease, from when its join is sent: any copy of that may have recorded a start."""

    def __init__(self, request: Request, recorder: Recorder) -> None:
        self._request, self._recorder = request, recorder
        # The request gets new ones on another lease.
        self._claims = request.claims
        self._granted_at = self._ended_at = 0.0
        self._outcome: str | None = None
        self._exit_code: int | None = None

    def start(self, is_recorded: bool) -> None:
        self._granted_at = now()
        if not is_recorded:
            self._recorder.add(self, self._claims)

    def end(self) -> None:
        """A loss counts for more than the holder's word, and that for more than how its block has ended."""
        request = self._request
        if not self._outcome:
            outcome, self._exit_code = request.said_ending or request.ending
            self._outcome = _OUTCOME_OF_LOSS.get(request.lost, "lost") if request.lost else outcome
            self._ended_at = now()
            self._recorder.add(self, self._claims)

    def erase(self) -> None:
        """Its caller never got the lock."""
        if self._outcome != "unused":
            self._outcome = "unused"
            self._recorder.add(self, self._claims)

    def item(self, claim: Claim, holder: str) -> dict[str, object]:
        if self._outcome == "unused":
            return claim.item({"token": None, "outcome": "unused"})
        waited, held = self._granted_at - self._request.asked_at, (self._ended_at or now()) - self._granted_at
        times = {"waited": round(waited * 1000), "ms": round(held * 1000)}
        return claim.item({"holder": holder, **times, "outcome": self._outcome, "exit": self._exit_code})


class Recorder:
    """A lease's unsent records. It outlasts the lease, since a holder that has lost its lock still lets go."""

    def __init__(self, lease_id: int, holder: str) -> None:
        # A record tells its run's latest state, so an ending takes the place of an unsent start.
        self.unsent: Records = {}
        self._lease_id, self._holder = lease_id, holder
        self._send: Callable[[Call], object] | None = None
        self._last_call: Call | None = None

    def add(self, run: Run, claims: list[Claim]) -> None:
        self.unsent.update(dict.fromkeys(claims, run))
        self._send_next()

    def take(self, first: Iterable[Claim] = ()) -> Records:
        """Removes as many as fit in a call."""
        taken: Records = {}
        for claims in (filter(self.unsent.__contains__, first), self.unsent):
            for claim in list(islice(claims, _MOST_RECORDS - len(taken))):
                taken[claim] = self.unsent.pop(claim)
        return taken

    def items(self, records: Records) -> list[dict[str, object]]:
        return [run.item(claim, self._holder) for claim, run in records.items()]

    def go_on_alone(self, send: Callable[[Call], object]) -> None:
        """The lease has ended, so from now on the records need calls of their own."""
        self._send = send
        self._send_next()

    def _send_next(self) -> None:
        """One call at a time: no start then overtakes its erasure, and no backlog holds up a lease's close."""
        if self._send and self.unsent and (not self._last_call or self._last_call.ended.is_set):
            self._last_call = Call("sync", self._lease_id, None, {"record": self.items(self.take())}, None)
            self._last_call.ended.listen(self._send_next)
            self._send(self._last_call)
