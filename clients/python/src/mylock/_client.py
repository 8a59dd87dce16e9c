"""The client, which hands out locks."""

from __future__ import annotations

import getpass
import math
import os
import socket
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypedDict, TypeVar

from mylock import _arguments, _errors, _threads
from mylock._arguments import TEN_YEARS, Seconds
from mylock._clock import NEVER
from mylock._engine import PATIENCE, closed
from mylock._entries import Entered
from mylock._errors import Error, Unavailable
from mylock._hosts import LOGIN_TIMEOUT, Hosts
from mylock._locks import Lock, RLock, Semaphore
from mylock._request import SHARED, Call, Spec
from mylock._sender import TIME_TO_STOP, Sender
from mylock._sql import Row
from mylock._threads import Signal

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Kind = TypeVar("Kind", bound=Lock)
_DEFAULT_TTL = 30.0
# An earlier schema refuses the calls of a lock that records.
_LEAST_REVISION = 4


class Options(TypedDict, total=False):
    """What every kind of lock takes."""

    timeout: Seconds | None
    """How long to wait for the lock, which is never its TTL: 0 only tries, and the default is for ever."""
    min_hold: Seconds
    """The lock stays taken for at least this long from its grant, even if its holder releases it or dies."""
    max_hold: Seconds | None
    """The lock is lost and released this long after its grant, even if its holder is still at work."""
    on_busy: Literal["raise", "skip"]
    """With "skip", a decorated function returns None if the lock is busy, and by default does not wait."""
    record: bool
    """Whether the history gets each run: who held the lock, when, and how that ended."""


class Client:
    """A client, from `mylock.connect`. Make one for the process, and share it among threads and tasks.

    It keeps one connection, on which it takes, renews and releases all locks, so callers cost none and may be inside
    a transaction. In a forked child it starts afresh, with a connection and a lease of its own.

    A name has 1 to 512 bytes of UTF-8, and is compared exactly. All kinds of lock on one name share its queue.
    """

    def __init__(self, make_hosts: Callable[[int], Hosts], ttl: Seconds | None, holder: str | None) -> None:
        self._ttl = _DEFAULT_TTL if ttl is None else _arguments.seconds(ttl, "ttl", 1, 86_400)
        if holder is not None and len(_arguments.text(holder, "holder", 1, 4 * 255)) > 255:
            raise ValueError(f"holder must have 1 to 255 characters, not {len(holder)}")
        self._holder = holder
        self._entered: Entered = {}
        self._is_closed = False
        # The drivers' own timeout only ends a call that has been given up.
        self._first = Sender(make_hosts(max(LOGIN_TIMEOUT, math.ceil(self._ttl / 4))), self._label(), self._ttl)
        self._senders = {self._first.process: self._first}
        try:
            link = self._first.connect(LOGIN_TIMEOUT, Signal.wait)
        except Exception as failure:
            raise _errors.explain(failure) from failure
        finally:
            self._first.hosts.give_up()
        self._has_pool = link.is_from_pool
        self._start(self._first)
        if (revision := link.login.rows[0]["revision"]) < _LEAST_REVISION:
            self.close()
            raise Error(f"the schema has revision {revision}, not {_LEAST_REVISION}; {_errors.LACKS_SCHEMA}")
        if ttl is not None and self._ttl > (max_ttl := link.login.rows[0]["max_ttl_ms"] / 1000):
            self.close()
            raise Error(
                f"the TTL is above the installation's limit of {max_ttl:g} s; lower it, or raise the limit with"
                " `mylock init --max-ttl`. Locks are renewed, so it need not outlast the work"
            )

    def lock(self, name: str, **options: Unpack[Options]) -> Lock:
        """Returns a lock with one holder at a time, which stands in for `threading.Lock`. It has no re-entry."""
        return self._make(Lock, (name,), options)

    def rlock(self, name: str, **options: Unpack[Options]) -> RLock:
        """Returns a lock that its thread or task may enter again, which stands in for `threading.RLock`."""
        return self._make(RLock, (name,), options)

    def semaphore(self, name: str, permits: int, **options: Unpack[Options]) -> Semaphore:
        """Returns a lock with at most `permits` holders.

        The number is each caller's own, so there is nothing to create or resize.
        """
        return self._make(Semaphore, (name,), options, limit=_arguments.count(permits, "permits"))

    def rwlock(self, name: str, *, reentrant: bool = False) -> RWLock:
        """Returns a lock for many readers or one writer. If `reentrant`, a writer may also enter it to read."""
        return RWLock(self, _arguments.names((name,)), RLock if reentrant else Lock)

    def multi(self, *names: str, shared: bool = False, permits: int = 1, **options: Unpack[Options]) -> Lock:
        """Returns a lock on all of 1 to 1,000 names, or none: as a reader of each if `shared`, or with a permit.

        Such locks cannot deadlock each other, in whatever order they list their names.
        """
        if _arguments.count(permits, "permits") != 1 and shared:
            raise ValueError("a lock is shared or has permits, not both")
        return self._make(Lock, names, options, limit=SHARED if shared else permits)

    def election(self, name: str) -> Election:
        """Returns an election, with one leader whom others can find."""
        return Election(self, _arguments.names((name,)))

    def close(self) -> None:
        """Fails the waiters and tells the holders, whose callbacks get two seconds. Then it releases all.

        It raises `Unavailable` if locks could not be released within five seconds. They then end with the TTL.
        """
        if sender := self._start_closing():
            self._finish_closing(sender, sender.ended.wait(TIME_TO_STOP + 2 * PATIENCE))

    async def close_async(self) -> None:
        """As `close`. If it is cancelled, the closing goes on in the background."""
        if sender := self._start_closing():
            self._finish_closing(sender, await sender.ended.wait_async(TIME_TO_STOP + 2 * PATIENCE))

    def __enter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # The block's own exception comes first.
        with suppress(Unavailable) if kind else nullcontext():
            self.close()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with suppress(Unavailable) if kind else nullcontext():
            await self.close_async()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a mylock client cannot be pickled; have each process connect, or inherit a global by fork")

    def _start_closing(self) -> Sender | None:
        self._is_closed = True
        sender = self._senders.get(_threads.process())
        if not sender or sender.ended.is_set:
            return None
        sender.post(sender.close)
        return sender

    @staticmethod
    def _finish_closing(sender: Sender, has_ended: bool) -> None:
        if sender.has_left_locks or not has_ended:
            problem = "the client is closed, but could not release its locks; they end with their TTL"
            raise Unavailable(problem) from sender.engine.last_failure

    def _make(self, kind: type[Kind], names: tuple[str, ...], options: Options, **more: Any) -> Kind:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(
                f"a lock has no option {min(unknown)!r}, only timeout, min_hold, max_hold, on_busy and record"
            )
        on_busy, timeout, max_hold = options.get("on_busy", "raise"), options.get("timeout"), options.get("max_hold")
        if on_busy not in ("raise", "skip"):
            raise ValueError(f'on_busy must be "raise" or "skip", not {on_busy!r}')
        spec = Spec(
            _arguments.names(names),
            min_hold=_arguments.seconds(options.get("min_hold", 0), "min_hold", 0, TEN_YEARS),
            max_hold=NEVER if max_hold is None else _arguments.seconds(max_hold, "max_hold", 0.001),
            records=_arguments.flag(options.get("record", False), "record"),
            **more,
        )
        default_wait = 0 if on_busy == "skip" else NEVER
        wait = default_wait if timeout is None else _arguments.seconds(timeout, "timeout")
        return kind(self, spec, wait, skips=on_busy == "skip")

    def _label(self) -> str:
        user = ""
        # A container's user may have no name.
        with suppress(OSError, KeyError):
            user = getpass.getuser()
        return self._holder or f"{user}@{socket.gethostname()}:{os.getpid()}".encode(errors="replace").decode()[-255:]

    def _start(self, sender: Sender) -> None:
        sender.start()
        weakref.finalize(self, sender.post, sender.forget).atexit = False

    def _sender(self) -> Sender:
        if self._is_closed:
            raise closed()
        if _threads.process() not in self._senders:
            if self._has_pool:
                raise Error("a forked child would share its parent's pooled connections; connect by URL or engine.url")
            child = Sender(replace(self._first.hosts), self._label(), self._ttl)
            child.engine.seen = dict(self._first.engine.seen)
            self._start(child)
            if self._senders.setdefault(child.process, child) is not child:
                child.post(child.close)
        return self._senders[_threads.process()]

    def _holders(self, name: str) -> list[Row]:
        with self._reading(name) as (ended, holders):
            ended.wait(PATIENCE)
        return holders

    @contextmanager
    def _reading(self, name: str) -> Iterator[tuple[Signal, list[Row]]]:
        """Asks who holds a name. The block waits for the signal, and after it the list has the answer."""
        sender, holders = self._sender(), list[Row]()
        call = Call(
            "queue", name.encode().hex(), then=lambda rows: holders.extend(r for r in rows if r["state"] == "held")
        )
        try:
            sender.post(sender.engine.side_calls.append, call)
            yield call.ended, holders
        finally:
            sender.post(sender.engine.withdraw, call)
        if not call.ended.is_set or call.failure:
            raise _errors.explain(call.failure or sender.engine.last_failure)


class RWLock:
    """A lock for many readers or one writer. Waiters are served in order, so neither side starves."""

    def __init__(self, client: Client, names: tuple[str, ...], kind: type[Lock]) -> None:
        self._client, self._names, self._kind = client, names, kind

    def read(self, **options: Unpack[Options]) -> Lock:
        """Returns the side that readers share."""
        return self._client._make(self._kind, self._names, options, limit=SHARED)

    def write(self, **options: Unpack[Options]) -> Lock:
        """Returns the side that one writer has alone."""
        return self._client._make(self._kind, self._names, options)


class Election:
    """One leader, whom others can find. A dead leader is followed within its TTL and a second."""

    def __init__(self, client: Client, names: tuple[str, ...]) -> None:
        self._client, self._names = client, names

    def campaign(self, value: str, **options: Unpack[Options]) -> Lock:
        """Returns the lock whose holder leads. `value`, of up to 4,096 bytes, is what others see of that leader."""
        return self._client._make(Lock, self._names, options, value=_arguments.text(value, "value", 0, 4096))

    def leader(self) -> str | None:
        """Returns the value of whoever led when the database was read. Whether you lead is for `held.check` to say."""
        return _value_among(self._client._holders(self._names[0]))

    async def leader_async(self) -> str | None:
        """As `leader`."""
        with self._client._reading(self._names[0]) as (ended, holders):
            await ended.wait_async(PATIENCE)
        return _value_among(holders)


def _value_among(holders: list[Row]) -> str | None:
    return next((row["value"] for row in holders if row["value"] is not None), None)
