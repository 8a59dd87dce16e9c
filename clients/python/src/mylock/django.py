"""Locks and fenced transactions on a Django project's `DATABASES`.

The optional setting `MYLOCK` is a dict with `TTL`, `HOLDER` and `DATABASE`, as in `mylock.connect`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections, transaction

import mylock
from mylock._arguments import Seconds
from mylock._client import Client
from mylock._engine import PATIENCE
from mylock._entries import Entry
from mylock._held import Held
from mylock._hosts import Hosts
from mylock._locks import RLock

__all__ = ["atomic", "client", "install"]

_clients: dict[object, Client] = {}


def client(using: str = DEFAULT_DB_ALIAS) -> Client:
    """Returns the process's client for one of `DATABASES`, for all other kinds of lock. Do not close it."""
    options = _options(using)
    # A test run changes the database's name.
    key = (using, *options.items(), *map(connections[using].settings_dict.get, ("NAME", "HOST", "PORT")))
    if key not in _clients:

        def hosts(timeout: int) -> Hosts:
            return Hosts([partial(_connect, using, timeout)], options.get("DATABASE"), True, max_connections=2)

        _clients.setdefault(key, Client(hosts, options.get("TTL"), options.get("HOLDER")))
    return _clients[key]


def install(apps: object = None, schema_editor: Any = None) -> None:
    """Installs or upgrades the schema. In a migration, it is `migrations.RunPython(mylock.django.install)`."""
    using = schema_editor.connection.alias if schema_editor else DEFAULT_DB_ALIAS
    mylock.install(partial(_connect, using, 120), database=_options(using).get("DATABASE"))


@contextmanager
def atomic(*names: str, timeout: Seconds | None = None, using: str = DEFAULT_DB_ALIAS) -> Iterator[Held]:
    """Locks, begins, fences, commits and releases. It is a context manager and a decorator.

        with mylock.django.atomic("order/7", timeout=3):
            Order.objects.filter(id=7).update(paid=True)

    Inside a running transaction, it fences that, and keeps the lock until that ends. A name that the thread already
    has is entered again. It raises `Busy` once `timeout` is over, and `Lost` only before anything is written.
    """
    connection = connections[using]
    lock = client(using)._make(RLock, names, {"timeout": timeout})
    # A TestCase's transaction never commits, and a fence would keep the name from its class's next test.
    is_in_test = any(getattr(block, "_from_testcase", False) for block in connection.atomic_blocks)
    is_nested = not is_in_test and not connection.get_autocommit()
    held = lock.__enter__()
    release = partial(_release, lock._entries.candidates()[0])
    try:
        # Before the savepoint, since going back to that would end the fence.
        if is_nested:
            held.fence(connection)
        with transaction.atomic(using):
            if not is_nested and not is_in_test:
                held.fence(connection)
            yield held
    finally:
        if is_nested:
            _after_transaction(connection).append(release)
        else:
            release()


def _release(entry: Entry) -> None:
    """A loss is no error by now: whatever was committed passed the fence."""
    if (request := entry.drop()).is_released:
        request.left.wait(PATIENCE)


def _after_transaction(connection: Any) -> list[Callable[[], None]]:
    """Returns what is to run when the transaction ends. Django has a hook for a commit, but none for a rollback."""
    if not hasattr(connection, "_mylock_releases"):
        connection._mylock_releases = []
        for name in ("commit", "rollback", "close"):
            setattr(connection, name, partial(_end_transaction, connection, getattr(connection, name)))
    releases: list[Callable[[], None]] = connection._mylock_releases
    return releases


def _end_transaction(connection: Any, end: Callable[[], None]) -> None:
    try:
        end()
    finally:
        while connection._mylock_releases and (not connection.in_atomic_block or connection.closed_in_transaction):
            connection._mylock_releases.pop()()


def _options(using: str) -> dict[str, Any]:
    if connections[using].vendor != "mysql":
        raise ImproperlyConfigured(f"mylock needs MySQL or MariaDB, and DATABASES[{using!r}] is neither")
    options: dict[str, Any] = getattr(settings, "MYLOCK", {})
    if not isinstance(options, dict) or options.keys() - {"TTL", "HOLDER", "DATABASE"}:
        raise ImproperlyConfigured("the setting MYLOCK must be a dict with no keys but TTL, HOLDER and DATABASE")
    return options


def _connect(using: str, timeout: int) -> Any:
    """Goes straight to the driver, since a backend may have a pool."""
    backend: Any = connections.create_connection(using)
    timeouts = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), timeout)
    return backend.Database.connect(**backend.get_connection_params() | timeouts)
