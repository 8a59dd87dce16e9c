"""One connection, on a thread of its own. No driver can time out a single call, but the wait for a thread can."""

from collections.abc import Callable
from contextlib import suppress

from mylock import _sql, _threads
from mylock._clock import now
from mylock._errors import Error, is_outage
from mylock._request import Call
from mylock._sql import Connect, Row
from mylock._threads import Signal

# Waits for a signal for some seconds, and says whether it came.
Wait = Callable[[Signal, float], bool]


class Reply(Signal):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.failure: Exception | None = TimeoutError("the database did not answer in time")

    def result(self, seconds: float, wait: Wait) -> list[Row]:
        wait(self, seconds)
        if self.failure:
            raise self.failure
        return self.rows


class Link:
    def __init__(self, host: Connect, is_own: bool, database: str | None, first: Call) -> None:
        """Logs in, and makes a first call. Unless it `is_own`, the session is left as it is, for a pool's sake."""
        self.host, self.database = host, database or ""
        self.last_used = now()
        self.is_from_pool = False
        self.login, self.closed = Reply(), Signal()
        self._is_own, self._is_closing, self._has_failed = is_own, False, False
        self._calls = _threads.inbox()
        self._calls.put((first, self.login))
        _threads.start("connection", self._serve)

    def send(self, call: Call | str) -> Reply:
        reply = Reply()
        self.last_used = now()
        self._calls.put((call, reply))
        return reply

    def close(self) -> None:
        """Closes it as soon as a call that is under way has ended."""
        self._is_closing = True
        self._calls.put(None)

    def rank(self) -> int:
        """Lower is better. While any host might come back, a failure is an outage."""
        failure = self.login.failure
        return int(self.login.rows[0]["elsewhere"]) if not failure else 2 if is_outage(failure) else 3

    def _serve(self) -> None:
        # Only this frame refers to the connection. A forked child never unwinds it, and so never runs the
        # driver's finalizer, which would end the parent's session.
        connection = None
        while job := self._calls.get():
            call, reply = job
            try:
                if connection is None:
                    connection = self._log_in()
                    self._prepare(connection)
                if self._is_closing:
                    break
                reply.rows = _sql.run(connection, call if isinstance(call, str) else call.sql(self.database))
                reply.failure = None
            except Exception as failure:  # noqa: BLE001 - the drivers' exceptions share no base
                reply.failure, self._has_failed = failure, True
            reply.set()
        with suppress(Exception):
            # An SQLAlchemy pool would otherwise hand out the same one, though its server may be read-only for good.
            (connection.invalidate if self._has_failed and self.is_from_pool else connection.close)()  # type: ignore[union-attr]
        self.closed.set()

    def _log_in(self) -> _sql.Connection:
        try:
            return self.host()
        except (ImportError, NameError, TypeError) as mistake:
            if self._is_own:
                raise
            raise Error(f"the function that connects failed: {mistake!r}") from mistake

    def _prepare(self, connection: _sql.Connection) -> None:
        if not hasattr(connection, "cursor"):
            raise Error(f"the function must return a DB-API connection, not {type(connection).__name__}")
        self.is_from_pool = hasattr(connection, "invalidate")
        if self.is_from_pool and _threads.is_patched():
            raise Error("under gevent, a pool's connections cannot go to mylock's thread; pass a URL or engine.url")
        if self._is_own:
            _sql.run(connection, Call("session").sql())
        self.database = self.database or _sql.run(connection, Call("database").sql())[0]["name"]
        if not self.database:
            raise Error("the connection has no database; name that of the locks in the URL, or pass database=")
        if not self._is_own:
            _sql.run(connection, Call("rollback").sql())
