"""The kinds of lock, each as a context manager, an async context manager and a decorator."""

import asyncio
import copy
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from mylock import _arguments, _endings
from mylock._arguments import Seconds
from mylock._blocks import Block, per_block
from mylock._clock import NEVER
from mylock._engine import PATIENCE
from mylock._entries import Entered, Entries, Entry, OwnedEntries, wait_for_releases
from mylock._errors import Busy, Unavailable
from mylock._held import Held
from mylock._request import SHARED, Request, Spec
from mylock._sender import Sender
from mylock._sql import Row

Function = TypeVar("Function", bound=Callable[..., Any])


class Source(Protocol):
    """What a lock needs of its client."""

    _entered: Entered

    def _sender(self) -> Sender: ...
    def _holders(self, name: str) -> list[Row]: ...


class _NotAcquired(RuntimeError, AttributeError):
    """Tools that list an object's attributes pass over an AttributeError."""


class Lock:
    """Says which lock to take, and takes it. Threads and tasks can share one.

        with locks.lock("invoice/42", timeout=5) as held:
            send_invoice(held.token)

    Entering raises `Busy` once `timeout` is over, and `Unavailable` if the database cannot say. Without a timeout it
    waits through outages too. A wait that is interrupted or cancelled leaves nothing behind.

    Leaving raises `Lost` if the lock had been lost, unless the block raised. It waits up to five seconds for the
    database, and after that, or a cancellation, the release goes on in the background.
    """

    _UNHELD: type[Exception] = RuntimeError

    def __init__(self, client: Source, spec: Spec, timeout: float, skips: bool) -> None:
        self._client, self._spec, self._timeout, self._skips = client, spec, timeout, skips
        self._entries = Entries()

    def __enter__(self) -> Held:
        return self._take(self._wait_of_block(), Block.starting(self))

    async def __aenter__(self) -> Held:
        return await self._take_async(self._wait_of_block(), Block.starting(self))

    @per_block
    def __exit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None = None,
        *_: object,
        block: Block | None = None,
    ) -> None:
        request = self._let_go(block, raised, is_quiet=kind is not None)
        wait_for_releases([request] if request else [])
        if request and request.lost and not kind:
            raise request.loss(request.lost)

    @per_block
    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        raised: BaseException | None = None,
        *_: object,
        block: Block | None = None,
    ) -> None:
        request = self._let_go(block, raised, is_quiet=kind is not None)
        # A coroutine that is being closed cannot wait.
        if request and request.is_released and kind is not GeneratorExit:
            await request.left.wait_async(PATIENCE)
        if request and request.lost and not kind:
            raise request.loss(request.lost)

    def __call__(self, function: Function) -> Function:
        """Makes a function or a coroutine function run under the lock. With `on_busy="skip"` it may return None."""
        _arguments.decorated(function)
        lock = copy.copy(self)
        lock._skips = False

        @functools.wraps(function)
        def run(*arguments: Any, **keywords: Any) -> Any:
            held = None
            try:
                with lock as held:
                    result = function(*arguments, **keywords)
                    if inspect.iscoroutine(result):
                        result.close()
                        raise TypeError(
                            "the coroutine would run after the release; put the lock right above `async def`"
                        )
                    return result
            except Busy:
                if held or not self._skips:
                    raise
                return None

        @functools.wraps(function)
        async def run_async(*arguments: Any, **keywords: Any) -> Any:
            held = None
            try:
                async with lock as held:
                    return await function(*arguments, **keywords)
            except Busy:
                if held or not self._skips:
                    raise
                return None

        return cast(Function, run_async if inspect.iscoroutinefunction(function) else run)

    def acquire(self, blocking: bool = True, timeout: Seconds | None = -1) -> bool:
        """As in `threading`. It returns False only to a call that has `blocking=False` or a timeout of its own.

        Without those it waits as `with` does, and so raises `Busy` if the lock was made with a timeout.
        """
        wait, is_try = self._wait_of_call(blocking, timeout)
        try:
            self._take(wait)
        except Busy:
            if is_try:
                return False
            raise
        return True

    async def acquire_async(self, blocking: bool = True, timeout: Seconds | None = -1) -> bool:
        """As `acquire`. It is safe to cancel."""
        wait, is_try = self._wait_of_call(blocking, timeout)
        try:
            await self._take_async(wait)
        except Busy:
            if is_try:
                return False
            raise
        return True

    def release(self) -> None:
        """Releases the caller's latest acquisition, or else the oldest. It raises `Lost` if that had been lost."""
        # From a `finally`, an exception that is on its way out is how the run has ended.
        self.__exit__(None, sys.exc_info()[1])

    async def release_async(self) -> None:
        """As `release`."""
        await self.__aexit__(None, sys.exc_info()[1])

    def locked(self) -> bool:
        """Whether anyone holds it, in any process. Unless this object does, that takes a round trip."""
        is_held_here = any(entry.held.is_held for entry in self._entries.candidates())
        return is_held_here or any(self._client._holders(name) for name in self._spec.names)

    @property
    def held(self) -> Held:
        """What the calling thread or task holds, as after `acquire` or in a decorated function."""
        if entry := self._entries.own():
            return entry.held
        raise _NotAcquired(f"this thread or task has not acquired {self._spec}")

    def __repr__(self) -> str:
        return f"<mylock.{type(self).__name__}: {self._spec}>"

    def _wait_of_block(self) -> float:
        if self._skips:
            raise ValueError('on_busy="skip" is for decorators, since `with` cannot skip; use timeout=0 and catch Busy')
        return self._timeout

    def _wait_of_call(self, blocking: bool, timeout: Seconds | None) -> tuple[float, bool]:
        if timeout is None or timeout == -1:
            return (self._timeout, False) if blocking else (0, True)
        if not blocking:
            raise ValueError("a call with blocking=False cannot have a timeout")
        return _arguments.seconds(timeout, "timeout"), True

    def _take(self, wait: float, block: Block | None = None) -> Held:
        entry = self._new_entry(wait, None)
        try:
            entry.ask().answered.wait()
            if block:
                block.own(entry)
            return entry.accept()
        except BaseException as failure:
            if entry.drop(is_unused=True).is_released and not isinstance(failure, Unavailable):
                # The process may be about to end, with no exit handler.
                entry.held._request.left.wait(1)
            raise

    async def _take_async(self, wait: float, block: Block | None = None) -> Held:
        entry = self._new_entry(wait, asyncio.get_running_loop())
        try:
            await entry.ask().answered.wait_async()
            if block:
                block.own(entry)
            return entry.accept()
        except BaseException as failure:
            if entry.drop(is_unused=True).is_released and isinstance(failure, Busy):
                await entry.held._request.left.wait_async(1)
            raise

    def _new_entry(self, wait: float, loop: asyncio.AbstractEventLoop | None) -> Entry:
        sender = self._client._sender()
        return Entry(self._entries, Held(sender, Request(next(sender.ids), self._spec, wait), loop))

    def _let_go(
        self, block: Block | None = None, raised: BaseException | None = None, is_quiet: bool = False
    ) -> Request | None:
        release, of_block, entry = block or object(), block.entry if block else None, None
        try:
            entry = self._entries.choose(release, of_block)
            if entry:
                entry.ending = _endings.of_block(raised)
            request = entry.drop() if entry else None
        except BaseException:
            # An interrupt must not keep the lock.
            if entry := entry or self._entries.choose(release, of_block):
                entry.drop()
            raise
        if block:
            block.backstop = None
        if not request and not is_quiet:
            raise self._UNHELD(f"cannot release {self._spec}, which was not acquired")
        return request

    # For threading.Condition, which must get the lock back whatever its timeout.

    def _is_owned(self) -> bool:
        return bool(self._entries.candidates())

    def _release_save(self) -> list[Entry]:
        entries = list(self._entries.candidates()[0].siblings)
        self._repeat(self.release, entries)
        return entries

    def _acquire_restore(self, entries: list[Entry]) -> None:
        self._repeat(lambda: self._take(NEVER), entries)

    def _repeat(self, step: Callable[[], object], entries: list[Entry]) -> None:
        try:
            for _ in entries:
                step()
        except BaseException:
            if not self._entries.own():
                # For the caller's block to release, which would otherwise take another thread's.
                self._entries.add(Entry(self._entries, entries[0].held))
            raise


class Semaphore(Lock):
    """A lock with several holders, which stands in for `threading.BoundedSemaphore`."""

    _UNHELD = ValueError

    def release(self, n: int = 1) -> None:
        """Releases `n` of the permits that were acquired through this object."""
        if _arguments.count(n, "n") > len(self._entries.candidates()):
            raise ValueError(f"cannot release more permits of {self._spec} than were acquired")
        requests = [request for _ in range(n) if (request := self._let_go(raised=sys.exc_info()[1]))]
        wait_for_releases(requests)
        for request in requests:
            if request.lost:
                raise request.loss(request.lost)


class RLock(Lock):
    """A lock that a thread or task owns, and may enter again. All those of one client and name are the same lock.

    Entering a lost lock again raises `Lost`.
    """

    _entries: OwnedEntries

    def __init__(self, client: Source, spec: Spec, timeout: float, skips: bool) -> None:
        super().__init__(client, spec, timeout, skips)
        self._entries = OwnedEntries(client._entered, spec.names[0])

    def _new_entry(self, wait: float, loop: asyncio.AbstractEventLoop | None) -> Entry:
        # Several names come only from Django's `atomic`, which sees to it that the caller has all or none.
        first = self._entries.first()
        if not first or first.held._is_inherited:
            return super()._new_entry(wait, loop)
        if self._spec.limit == SHARED or first.held._request.spec.limit != SHARED:
            return Entry(self._entries, first.held, first.siblings)
        problem = f"{self._spec} would wait for its caller, who reads it"
        raise Busy(problem) if wait == 0 else RuntimeError(problem)
