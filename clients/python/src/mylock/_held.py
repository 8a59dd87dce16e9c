"""A granted lock."""

import asyncio
import copy
import inspect
import logging
from collections.abc import Callable
from functools import partial

from mylock import _arguments, _errors, _fence, _sql, _threads
from mylock._clock import now
from mylock._endings import Outcome
from mylock._errors import Error, Lost
from mylock._request import Call, Request
from mylock._sender import Sender
from mylock._threads import Signal


class Held:
    """A granted lock, which is renewed in the background until it is released. Any thread may use it.

    A lock can be lost, as when the database is out of reach for most of the TTL. That shows here before anyone else
    is granted it, and for good. But a process can be frozen just after a `check`, so `fence` the writes that matter,
    or send the `token` along with them.
    """

    def __init__(self, sender: Sender, request: Request, loop: asyncio.AbstractEventLoop | None) -> None:
        self._sender, self._request, self._loop = sender, request, loop
        self._first_part = 0

    @property
    def token(self) -> int:
        """The fencing token, which is larger for each exclusive grant of a name. Of several names, the first's."""
        return self._request.claims[self._first_part].token

    @property
    def tokens(self) -> dict[str, int]:
        """The token of each of the lock's names."""
        return {self._request.spec.names[claim.part]: claim.token for claim in self._request.claims}

    @property
    def trust_left(self) -> float:
        """For how many seconds the lock is trusted if no renewal gets through: 0 once it is lost or released."""
        request = self._request
        if self._is_inherited:
            request.lost = "forked"
        left = min(request.trust.until, request.hold_ends) - now()
        if left <= 0 and not request.lost and not request.is_released:
            # Noted here, so that it stays lost even if the client's thread is just taking in a renewal (G2).
            request.lost = "max_hold" if request.hold_ends <= now() else "expired"
            self._sender.post(self._sender.engine.lose, request, request.lost)
        return 0 if request.lost or request.is_released else left

    @property
    def is_held(self) -> bool:
        """Whether `check` would pass."""
        return self.trust_left > 0

    def check(self) -> None:
        """Raises `Lost` if the lock is lost or released. It reads the clock, and needs no round trip."""
        if not self.is_held:
            raise self._loss()

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Has `callback()` called when the lock is lost, or soon if it has been, but not if it is released first.

        For a lock that was awaited, it runs on that event loop, so `task.cancel` will do. Otherwise it has a thread
        to itself, or under gevent a greenlet.
        """
        if not callable(callback) or inspect.iscoroutinefunction(callback):
            raise TypeError("on_lost needs a plain function; a coroutine can `await held.lost()`")
        run_soon = _threads.runner(None if self._is_inherited else self._loop)
        request, running, ended = self._request, self._sender.callbacks, Signal()

        def call() -> None:
            try:
                callback()
            except Exception:
                logging.getLogger("mylock").exception("a callback for the loss of %s failed", request.spec)
            finally:
                ended.set()

        def start_if_lost() -> None:
            if request.lost:
                running.add(ended)
                ended.listen(partial(self._sender.post, running.discard, ended))
                try:
                    run_soon(call)
                except RuntimeError as failure:
                    ended.set()
                    self._sender.post(self._sender.log.warn, f"cannot run a callback for {request.spec}: {failure}")

        if not self.is_held and request.lost:
            start_if_lost()
        else:
            request.over.listen(start_if_lost)

    async def lost(self) -> Lost:
        """Waits until the lock is lost or released, and returns what `check` would raise. It is safe to cancel."""
        if self.is_held:
            await self._request.over.wait_async()
        return self._loss()

    def set_outcome(self, outcome: Outcome, *, exit_code: int | None = None) -> None:
        """Says how a run with `record=True` has ended, in place of how its block ends: "ok", "failed" or "stopped".

        The history gets that with the release. A lock that was lost or broken is recorded so, whatever is said here.
        """
        ending = _arguments.ending(outcome, exit_code)
        if not self._request.is_released:
            self._request.said_ending = ending

    def fence(self, connection: object) -> None:
        """Ties a transaction to the lock: it commits before the next holder is granted, or never commits.

        Call it first in each transaction, with a DB-API connection, an SQLAlchemy connection or session, or a Django
        connection. The data must be on the locks' server, in any of its databases.

        It raises `Lost` if the lock is lost, or if the transaction began to read before the grant. After any failure
        the transaction has been rolled back; do not go on writing.
        """
        with _fence.transaction_of(connection) as raw:
            statement = self.fence_sql()
            try:
                _sql.run(raw, statement)
            except Exception as failure:
                raise self._explain_refusal(failure) from failure

    def fence_sql(self) -> str:
        """Returns the fence as a statement, for any other driver. Run it first, and roll back if it fails."""
        self.check()
        return Call("fence", [claim.item() for claim in self._request.claims]).sql(self._sender.hosts.database or "")

    def __repr__(self) -> str:
        return f"<mylock.Held: {self._request.spec}, token {self.token}>"

    @property
    def _is_inherited(self) -> bool:
        return self._sender.process != _threads.process()

    def _starting_with(self, name: str) -> "Held":
        """Returns the same lock, but with that name's as its `token`."""
        view = copy.copy(self)
        view._first_part = self._request.spec.names.index(name)
        return view

    def _loss(self) -> Lost:
        return self._request.loss(self._request.lost or "released")

    def _explain_refusal(self, failure: Exception) -> Exception:
        if _errors.code(failure) == _errors.MISUSE:
            return ValueError(f"{failure}; a fence comes first in a transaction, so begin one or turn autocommit off")
        if _errors.is_in_set_up(failure) or not _errors.code(failure):
            return Error(
                f"{failure}; a fence needs a connection to the locks' own server, by an account with the grants of"
                " `mylock init --print-grants`"
            )
        if _errors.code(failure) != _errors.NOT_HELD:
            return _errors.explain(failure)
        if not self.is_held:
            return self._loss()
        return Lost(
            f"the fence refused {self._request.spec}, and the transaction is rolled back. Either the lock is lost, or"
            " the transaction read before the lock was granted and so sees old data: take the lock before the"
            " transaction begins, or use READ COMMITTED",
            "refused",
        )
