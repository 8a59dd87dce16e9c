"""Changes objects that clients are using.

A change waits for every open transaction that has used its object, and all new callers queue behind it. So it waits
only briefly, on a connection from which it can be withdrawn, and tries again.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count

from .._errors import CONFLICTS, Unavailable
from .._request import Call
from .._sql import Connect
from .session import SQL, Session

# Short enough for a holder with the least TTL to renew afterwards.
_SHORT_WAIT = 0.15
# Outlasts most overlapping transactions, and leaves a holder with a TTL of 3 s the time to renew.
_LONG_WAIT = 1.2
_BETWEEN_TRIES, _GIVE_UP_AFTER, _POLL_EVERY = 0.5, 60, 0.002

PROCEDURE_EXISTS = 1304
_COLUMN_EXISTS, _NO_PROCEDURE, _WITHDRAWN = 1060, 1305, 1317
# Another installer may just have made the column or the procedure. On Galera, no lock keeps them apart.
_MADE = (0, _COLUMN_EXISTS, PROCEDURE_EXISTS)


class _Worker:
    """A connection with a thread of its own, over which `main` watches."""

    def __init__(self, session: Session, main: Session) -> None:
        self._session = session
        self._main = main
        self._thread = ThreadPoolExecutor(1, "mylock-install")

    def use(self, database: str) -> None:
        self._session.use(database)
        self._id = self._session.number(SQL["connection_id"])

    def start(self, *statements: str) -> "_Worker":
        self._work = self._thread.submit(self._run, statements)
        return self

    def _run(self, statements: tuple[str, ...]) -> int:
        for statement in statements:
            if error := self._session.run_unless(statement, _COLUMN_EXISTS, PROCEDURE_EXISTS, _WITHDRAWN, *CONFLICTS):
                return error
        return 0

    def await_queued(self) -> None:
        """Returns once the work waits for a metadata lock, or is done."""
        while not (self._is_done() or self._is_queued()):
            pass

    def finish(self, patience: float) -> int:
        """Returns the work's error or 0. It is withdrawn if it is still queued after `patience`."""
        started = time.monotonic()
        while not self._is_done():
            if time.monotonic() - started > patience and self._is_queued():
                self._main.query(f"KILL QUERY {self._id}")
                started = time.monotonic()
        return self._work.result()

    def _is_done(self) -> bool:
        return bool(wait([self._work], _POLL_EVERY).done)

    def _is_queued(self) -> bool:
        return bool(self._main.number(SQL["is_queued"].format(id=self._id)))

    def close(self) -> None:
        """Closes once the statements are over, so that a failure elsewhere never parts a DROP from its CREATE."""
        self._thread.submit(self._session.close)
        self._thread.shutdown()


class Changes:
    def __init__(self, main: Session, connect: Connect, database: str) -> None:
        self._main, self._connect, self._database = main, connect, database
        self._workers: list[_Worker] = []
        self._is_mariadb = bool(main.number(SQL["flavour"]))
        self.is_percona_cluster = not self._is_mariadb and bool(main.query(SQL["galera_provider"]))

    def change(self, name: str, *statements: str) -> None:
        """Runs statements that change the object `name`."""
        self._retry(name, lambda patience: self._worker(0).start(*statements).finish(patience) in _MADE)

    def replace(self, name: str, create: str) -> None:
        """No caller may find the procedure missing: released clients take that as final."""
        drop = f"DROP PROCEDURE IF EXISTS {name}"

        # MySQL serves waiting changes before waiting callers, so two that wait for `main` run with no caller between.
        def queue_both(patience: float) -> bool:
            dropper, creator = self._worker(0), self._worker(1)
            self._main.run_each(SQL["hold_procedure"].format(name=name), _NO_PROCEDURE)
            try:
                # The DROP brings a CREATE of its own, in case the other connection fails.
                dropper.start(drop, create).await_queued()
                creator.start(create).await_queued()
            finally:
                # A dead connection has let go already.
                with suppress(Exception):
                    self._main.query(Call("rollback").sql())
            dropped = dropper.finish(patience)
            return creator.finish(_POLL_EVERY) == 0 or dropped in _MADE

        if self._is_mariadb:
            self.change(name, create.replace("CREATE PROCEDURE", "CREATE OR REPLACE PROCEDURE", 1))
        elif self.is_percona_cluster:
            # It aborts whoever is in a change's way, so nothing can be made to queue.
            self.change(name, drop, create)
        else:
            self._retry(name, queue_both)

    def _retry(self, name: str, succeeds_within: Callable[[float], bool]) -> None:
        deadline = time.monotonic() + _GIVE_UP_AFTER
        for failures in count():
            # Callers stand still during a long wait, so most waits are short.
            is_long = failures % 4 == 1 and not self._main.number(SQL["has_short_lease"])
            if succeeds_within(_LONG_WAIT if is_long else _SHORT_WAIT):
                return
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"an open transaction, such as a fenced one, has been using {name} for a minute;"
                    " locks go on working, so install again when it has ended"
                )
            # A withdrawal that came late must not hit the next try.
            self.close()
            time.sleep(_BETWEEN_TRIES)

    def _worker(self, index: int) -> _Worker:
        if index == len(self._workers):
            self._workers.append(_Worker(Session(self._connect), self._main))
            self._workers[index].use(self._database)
        return self._workers[index]

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()
