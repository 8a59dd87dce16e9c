"""When to ask after waiting claims."""

from collections import OrderedDict

from mylock._clock import NEVER, Deadlines, now
from mylock._request import Claim

# The longest pause, which leaves time to take over from a dead holder within a second (G6).
SLOWEST = 0.4
# Polls that are due this soon share a call.
_GATHERING = 0.02


class Polls:
    """A lease's waiters by name. Only the first of each is polled, since the others cannot be granted before it."""

    def __init__(self) -> None:
        self._queues: dict[str, OrderedDict[Claim, None]] = {}
        self._due: Deadlines[str] = Deadlines()

    def add(self, claim: Claim) -> None:
        """Claims must come in the order of their tokens."""
        self._queues.setdefault(claim.hex_name, OrderedDict())[claim] = None
        self.poll_within(claim.hex_name, SLOWEST)

    def remove(self, claim: Claim) -> None:
        if claim in self._queues.get(claim.hex_name, ()):
            del self._queues[claim.hex_name][claim]
            if not self._queues[claim.hex_name]:
                del self._queues[claim.hex_name]
                self._due.set(claim.hex_name, NEVER)

    def first(self, hex_name: str) -> Claim | None:
        return next(iter(self._queues.get(hex_name, ())), None)

    def poll_within(self, hex_name: str, seconds: float) -> None:
        if hex_name in self._queues and now() + seconds < self._due.get(hex_name):
            self._due.set(hex_name, now() + seconds)

    def poll_after_waiting(self, first: Claim) -> None:
        """Each name adds to the pause, so that many idle waiters cost the server little."""
        pause = min((first.standing.get("ms") or 0) / 1000, (now() - first.since) / 4)
        self.poll_within(first.hex_name, SLOWEST if first.is_blocking else max(0.001, pause) + len(self._queues) / 4000)

    def put_off(self, hex_name: str) -> None:
        self._due.set(hex_name, now() + SLOWEST)

    def due(self) -> float:
        return self._due.earliest()

    def take_due(self, most: int) -> list[Claim]:
        firsts: list[Claim] = []
        while len(firsts) < most and self.due() <= now() + (_GATHERING if firsts else 0):
            firsts.append(next(iter(self._queues[self._due.pop()])))
        return firsts
