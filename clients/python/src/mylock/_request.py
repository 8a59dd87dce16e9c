"""What a caller asks for, and the calls that carry it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from mylock import _sql
from mylock._clock import NEVER, now
from mylock._endings import STOPPED, Ending
from mylock._errors import Error, Lost, Reason
from mylock._sql import Row
from mylock._threads import Signal

if TYPE_CHECKING:
    from mylock._runs import Run

SHARED = -1
_STATEMENTS = _sql.named("client.sql")
_REASONS: dict[Reason, str] = {
    "expired": "it was not renewed in time, as when the database is out of reach or the process is paused",
    "broken": "someone has broken it",
    "forgotten": "the server has lost it, in a failover, crash or restore",
    "closed": "the client has been closed",
    "released": "it has been released",
    "max_hold": "its max_hold is over",
    "forked": "it belongs to the process that this one was forked from",
}


@dataclass(frozen=True)
class Spec:
    """Which lock to take. Times are in seconds."""

    names: tuple[str, ...]
    limit: int = 1
    value: str | None = None
    min_hold: float = 0
    max_hold: float = NEVER
    records: bool = False

    def __str__(self) -> str:
        return f"lock {self.names[0]!r}" + (f" (with {len(self.names) - 1} more)" if self.names[1:] else "")


class Stage(Enum):
    WAITING = auto()
    # Granted, but its minimum hold is not yet recorded.
    KEEPING = auto()
    HELD = auto()
    ENDED = auto()


@dataclass
class Trust:
    """Until when a lease is trusted. The client's thread moves it, and any thread reads it."""

    until: float = -NEVER


@dataclass(eq=False)
class Claim:
    """A request's place in one name's queue."""

    request: Request
    part: int
    hex_name: str
    since: float = field(default_factory=now)
    token: int = 0
    is_held: bool = False
    # Its last row while it waits.
    standing: Row = field(default_factory=dict)
    # Its last mylock_wait: whether that goes on, the place that it was for, and its start.
    is_blocking: bool = False
    blocked_place: int = 0
    blocked_at: float = -NEVER

    def item(self, more: dict[str, object] | None = None) -> dict[str, object]:
        """Returns an item of a JSON list, with its keys in the order that the server reads fastest."""
        keys = {"id": self.request.id, "name": self.hex_name, "part": self.part or None, "token": self.token or None}
        return {key: value for key, value in (keys | (more or {})).items() if value is not None}


class Request:
    """One caller's lock, from the asking until its claims have left.

    Callers only read it, but for its endings, and for `lost` and `is_released`, which must show at once.
    """

    def __init__(self, number: int, spec: Spec, wait: float) -> None:
        self.id = number
        self.spec = spec
        self.asked_at = now()
        self.wait_ends = self.asked_at + wait
        # Also set for a wait whose time is up.
        self.is_try = wait == 0
        self.hold_ends = NEVER
        self.trust = Trust()
        self.refusal: Error | None = None
        self.lost: Reason | None = None
        # Who has broken it, and why.
        self.breakage: tuple[str, str | None] | None = None
        self.is_released = False
        # That of its release, and what its holder has said.
        self.ending = STOPPED
        self.said_ending: Ending | None = None
        # Granted or refused; lost or released; and with no more that a release could wait for.
        self.answered, self.over, self.left = Signal(), Signal(), Signal()
        self.start_again()

    def start_again(self) -> None:
        self.stage = Stage.WAITING
        # The lease on which its minimum hold may have been recorded.
        self.keeper: int | None = None
        # None unless the history may know of it.
        self.run: Run | None = None
        self.claims = [Claim(self, part, name.encode().hex()) for part, name in enumerate(self.spec.names)]

    @property
    def has_joined(self) -> bool:
        return self.claims[0].token != 0

    @property
    def is_awaited(self) -> bool:
        return self.stage in (Stage.WAITING, Stage.KEEPING)

    @property
    def is_granted(self) -> bool:
        return self.answered.is_set and not self.refusal

    def loss(self, reason: Reason) -> Lost:
        if reason != "broken" or not self.breakage:
            return Lost(f"{self.spec} is not held: {_REASONS[reason]}", reason)
        by, why = self.breakage
        message = f"{self.spec} is not held: it was broken by {by!r}" + (f", for the reason {why!r}" if why else "")
        return Lost(message, reason, broken_by=by, break_reason=why)


class Call:
    """A statement of client.sql with its arguments, and what to do with its rows."""

    def __init__(self, name: str, *arguments: object, then: Callable[[list[Row]], object] = lambda rows: None) -> None:
        self._name, self._arguments, self.then = name, arguments, then
        # Answered, or given up.
        self.ended = Signal()
        self.failure: Exception | None = None
        # How often it has failed in a way that is no outage.
        self.refusals = 0

    def sql(self, database: str = "") -> str:
        return _STATEMENTS[self._name].format(*map(_literal, self._arguments), database=_sql.identifier(database))


def _literal(argument: object) -> object:
    """Users' text is always in hex by now, which means the same under every character set and sql_mode."""
    if isinstance(argument, dict | list):
        return "'" + json.dumps(argument, separators=(",", ":")) + "'"
    return "NULL" if argument is None else argument
