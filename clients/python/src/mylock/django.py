"""Locks and fenced transactions on a Django project's `DATABASES`.

The optional setting `MYLOCK` is a dict with `TTL`, `HOLDER` and `DATABASE`, as in `mylock.connect`.
"""

import inspect
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial, wraps
from typing import Any, cast

from django.conf import settings
from django.core import mail
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections, transaction

import mylock
from mylock import _arguments, _endings, _threads
from mylock._arguments import Seconds
from mylock._client import Client, Options
from mylock._endings import FAILED, OK, STOPPED, Ending
from mylock._entries import Entry, wait_for_releases
from mylock._held import Held
from mylock._hosts import Hosts
from mylock._locks import Function, RLock

__all__ = ["atomic", "client", "install"]

_clients: dict[object, Client] = {}
# By process, since a fork may copy one that is taken.
_connecting: dict[object, threading.Lock] = {}


def client(using: str = DEFAULT_DB_ALIAS) -> Client:
    """Returns the process's client for one of `DATABASES`, for all other kinds of lock. Do not close it."""
    options = _options(using)
    # A test run changes the database's name.
    key = (using, *options.items(), *map(connections[using].settings_dict.get, ("NAME", "HOST", "PORT")))

    def hosts(timeout: int) -> Hosts:
        return Hosts([partial(_connect, using, timeout)], options.get("DATABASE"), True, max_connections=2)

    with _connecting.setdefault(_threads.process(), threading.Lock()):
        if key not in _clients:
            if _is_test_database(using):
                install(using=using)
            _clients[key] = Client(hosts, options.get("TTL"), options.get("HOLDER"))
    return _clients[key]


def install(apps: object = None, schema_editor: Any = None, *, using: str = DEFAULT_DB_ALIAS) -> None:
    """Installs or upgrades the schema. In a migration, it is `migrations.RunPython(mylock.django.install)`."""
    if schema_editor:
        using = schema_editor.connection.alias
        # Parallel tests copy their database by a dump. On MariaDB that hangs, and on MySQL it starts the pause.
        if connections[using].vendor != "mysql" or _is_test_database(using):
            return
    mylock.install(partial(_connect, using, 120), database=_options(using).get("DATABASE"))


class atomic:
    """Locks, begins, fences, commits and releases. It is a context manager and a decorator.

        with mylock.django.atomic("order/7", timeout=3):
            Order.objects.filter(id=7).update(paid=True)

    Inside a running transaction, it fences that, and keeps the lock until that ends. A name that the thread already
    has is entered again. It raises `Busy` once `timeout` is over, and `Lost` only before anything is written.

    With `record`, the history gets the run, which is `ok` only if its transaction commits.
    """

    def __init__(
        self, *names: str, timeout: Seconds | None = None, record: bool = False, using: str = DEFAULT_DB_ALIAS
    ) -> None:
        options = Options(timeout=timeout, record=_arguments.flag(record, "record"))
        self._new_steps = partial(_steps, _arguments.names(names), options, using)
        self._blocks = threading.local()

    def __enter__(self) -> Held:
        steps = self._new_steps()
        held = next(steps)
        vars(self._blocks).setdefault("open", []).append(steps)
        return held

    def __exit__(self, kind: type[BaseException] | None, raised: BaseException | None = None, *_: object) -> None:
        with closing(self._blocks.open.pop()) as steps:
            if kind:
                steps.send(_endings.of_block(raised))
            else:
                next(steps, None)

    def __call__(self, function: Function) -> Function:
        _arguments.decorated(function)
        if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function)):
            raise TypeError("Django has no async transactions; decorate a plain function, and use sync_to_async")

        @wraps(function)
        def run(*arguments: Any, **keywords: Any) -> Any:
            with closing(self._new_steps()) as steps:
                next(steps)
                try:
                    result = function(*arguments, **keywords)
                except BaseException as raised:
                    steps.send(_endings.of_block(raised))
                    raise
                next(steps, None)
            return result

        return cast(Function, run)


def _steps(names: tuple[str, ...], options: Options, using: str) -> Generator[Held, Ending | None, None]:
    """Resuming it commits. Closing or dropping it rolls back, and leaves the block's exception untouched.

    A block that has raised sends its ending, before it closes this.
    """
    connection, locks = connections[using], client(using)
    # A TestCase's transaction never commits, and a fence would keep the name from its class's next test.
    is_in_test = any(getattr(block, "_from_testcase", False) for block in connection.atomic_blocks)
    is_nested = not is_in_test and not connection.get_autocommit()
    parts = [locks._make(RLock, part, options) for part in _by_holder(locks, names)]
    is_outer_fenced = False
    ending, of_block = STOPPED, None

    def entries() -> list[Entry]:
        return [entry for part in parts for entry in part._entries.all()]

    def finish() -> None:
        for entry in entries():
            entry.ending = ending
        if is_outer_fenced and not connection.closed_in_transaction:
            _after_transaction(connection).extend(entries())
        else:
            _release(entries())

    try:
        for part in parts:
            part.acquire()
        for entry in entries():
            # No release of an rlock of that name may take it.
            entry.falls_to(parts)
            # Before the savepoint, since going back to that would end the fence.
            if is_nested:
                entry.held.fence(connection)
        is_outer_fenced = is_nested
        with transaction.atomic(using):
            savepoint = None
            if not is_nested and not is_in_test:
                for entry in entries():
                    entry.held.fence(connection)
                savepoint = connection.savepoint()
            held = entries()[0].held._starting_with(names[0])
            if of_block := (yield held):
                yield held
            is_undone = connection.needs_rollback or connection.closed_in_transaction
            if savepoint and not connection.needs_rollback:
                # This fails if a deadlock that the block caught has ended the fenced transaction.
                connection.savepoint_commit(savepoint)
        ending = FAILED if is_undone else OK
    except BaseException as raised:
        ending = _rolled_back(of_block or _endings.of_block(raised))
        raise
    finally:
        try:
            finish()
        except BaseException:
            # An interrupt must not keep the lock.
            finish()
            raise


def _by_holder(locks: Client, names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Splits names into those of each lock that the thread has, and those that it has yet to take."""
    parts: dict[Entry | None, list[str]] = {}
    for name in names:
        parts.setdefault(locks._entered.get((_threads.caller(), name)), []).append(name)
    return [tuple(part) for part in parts.values()]


def _rolled_back(ending: Ending) -> Ending:
    """Work that is undone has not succeeded, even if it ended by `sys.exit(0)`."""
    return ending._replace(outcome="failed") if ending.outcome == "ok" else ending


def _release(entries: list[Entry]) -> None:
    """A loss is no error by now: whatever was committed passed the fence."""
    requests = [entry.drop() for entry in entries]
    entries.clear()
    wait_for_releases(requests)


def _after_transaction(connection: Any) -> list[Entry]:
    """Returns what is released when the transaction ends. Django has a hook for a commit, but none for a rollback."""

    def call_and_release(name: str, method: Callable[..., None], *arguments: object, **keywords: object) -> None:
        has_committed = False
        try:
            method(*arguments, **keywords)
            has_committed = name in ("commit", "set_autocommit")
        finally:
            has_ended = connection.autocommit if name == "set_autocommit" else not connection.in_atomic_block
            if has_ended or connection.closed_in_transaction:
                for entry in () if has_committed else connection._mylock_entries:
                    entry.ending = _rolled_back(entry.ending)
                _release(connection._mylock_entries)

    if not hasattr(connection, "_mylock_entries"):
        connection._mylock_entries = []
        for name in ("commit", "rollback", "close", "set_autocommit"):
            setattr(connection, name, partial(call_and_release, name, getattr(connection, name)))
    entries: list[Entry] = connection._mylock_entries
    return entries


def _is_test_database(using: str) -> bool:
    """Django's test environment has an outbox."""
    database = connections[using].settings_dict
    return hasattr(mail, "outbox") and database["NAME"].startswith(database["TEST"]["NAME"] or "test_")


def _options(using: str) -> dict[str, Any]:
    if connections[using].vendor != "mysql":
        raise ImproperlyConfigured(f"mylock needs MySQL or MariaDB, and DATABASES[{using!r}] is neither")
    options: dict[str, Any] = getattr(settings, "MYLOCK", {})
    if not isinstance(options, dict) or options.keys() - {"TTL", "HOLDER", "DATABASE"}:
        raise ImproperlyConfigured("the setting MYLOCK must be a dict with no keys but TTL, HOLDER and DATABASE")
    # Tests must not share their locks with the real deployment.
    return options | {"DATABASE": None} if _is_test_database(using) else options


def _connect(using: str, timeout: int) -> Any:
    """Goes straight to the driver, since a backend may have a pool."""
    backend: Any = connections.create_connection(using)
    timeouts = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), timeout)
    return backend.Database.connect(**backend.get_connection_params() | timeouts)
