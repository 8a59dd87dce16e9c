"""Which acquisition a release ends. There is no mutex here, and each step can be repeated after an interrupt."""

from __future__ import annotations

from dataclasses import dataclass, field

from mylock import _threads
from mylock._endings import STOPPED, Ending
from mylock._engine import PATIENCE
from mylock._held import Held
from mylock._request import Request


@dataclass(eq=False)
class Entry:
    """One acquisition."""

    home: Entries
    held: Held
    # All that share its `held` and have not been released, itself included. Only re-entry makes several.
    siblings: list[Entry] = field(default_factory=list)
    owner: object = field(default_factory=_threads.caller)
    # Whether a `with` statement is to release it.
    has_block: bool = False
    # For the history. It stays so only if an interrupt cuts the release short.
    ending: Ending = STOPPED
    _releases: list[object] = field(default_factory=list)

    def ask(self) -> Request:
        if not self.siblings:
            self.held._sender.post(self.held._sender.engine.submit, self.held._request)
        return self.held._request

    def accept(self) -> Held:
        if refusal := self.held._request.refusal:
            raise refusal
        self.held.check()
        self.siblings.append(self)
        self.home.add(self)
        return self.held

    def falls_to(self, release: object) -> bool:
        """Of several calls that release at once, only the first gets it."""
        self._releases.append(release)
        return self._releases[0] is release

    def drop(self, is_unused: bool = False) -> Request:
        """Ends it, and releases the lock if it was the last. If it `is_unused`, its caller never got the lock."""
        sender, request = self.held._sender, self.held._request
        if not is_unused:
            # Reading the clock notes a loss.
            _ = self.held.is_held
        if self in self.siblings:
            self.siblings.remove(self)
        self.home.remove(self)
        if not self.siblings and not self.held._is_inherited:
            request.ending = self.ending
            request.is_released = True
            sender.post(sender.engine.cancel if is_unused else sender.engine.end, request)
        return request


def wait_for_releases(requests: list[Request]) -> None:
    """Waits for the server to record those that their entry's `drop` has released."""
    for request in requests:
        if request.is_released:
            request.left.wait(PATIENCE)


class Entries:
    """Those that were made through one lock object."""

    def __init__(self) -> None:
        self._all: dict[Entry, None] = {}
        # By owner. It only saves a search.
        self._latest: dict[object, Entry] = {}

    def all(self) -> list[Entry]:
        return list(self._all)

    def add(self, entry: Entry) -> None:
        self._all[entry] = None
        self._latest[entry.owner] = entry

    def remove(self, entry: Entry) -> None:
        self._all.pop(entry, None)
        if self._latest.get(entry.owner) is entry:
            self._latest.pop(entry.owner, None)

    def own(self) -> Entry | None:
        """Returns the caller's latest."""
        caller = _threads.caller()
        if latest := self._latest.get(caller):
            return latest
        return next(iter([entry for entry in self.candidates() if entry.owner is caller]), None)

    def candidates(self) -> list[Entry]:
        """Returns them in the order in which the caller would release them. A parent process's are the last resort."""
        entries, caller, process = self.all(), _threads.caller(), _threads.process()
        own = [entry for entry in reversed(entries) if entry.owner is caller]
        ordered = own + sorted([entry for entry in entries if entry.owner is not caller], key=lambda it: it.has_block)
        return [entry for entry in ordered if entry.held._sender.process == process] or ordered

    def choose(self, release: object, of_block: Entry | None) -> Entry | None:
        if of_block and of_block.falls_to(release):
            return of_block
        latest = self._latest.get(_threads.caller())
        if latest and not latest.held._is_inherited and latest.falls_to(release):
            return latest
        for entry in self.candidates():
            if entry.falls_to(release):
                return entry
        return None


# A client's re-entrant locks: the first entry of each, by owner and name.
Entered = dict[tuple[object, str], Entry]


class OwnedEntries(Entries):
    """Those of a re-entrant lock, which only their owner releases, but through any object of that name."""

    def __init__(self, entered: Entered, name: str) -> None:
        super().__init__()
        self._entered, self._name = entered, name

    def first(self) -> Entry | None:
        return self._entered.get((_threads.caller(), self._name))

    def add(self, entry: Entry) -> None:
        super().add(entry)
        for name in entry.held._request.spec.names if len(entry.siblings) == 1 else ():
            self._entered[entry.owner, name] = entry

    def remove(self, entry: Entry) -> None:
        for name in () if entry.siblings else entry.held._request.spec.names:
            if (first := self._entered.get((entry.owner, name))) and first.held is entry.held:
                del self._entered[entry.owner, name]
        super().remove(entry)

    def candidates(self) -> list[Entry]:
        first = self.first()
        return first.siblings[::-1] if first else []
