"""Runs a fence in the transaction of a DB-API, SQLAlchemy or Django connection, without importing any of them."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mylock import _sql
from mylock._request import Call


@contextmanager
def transaction_of(connection: Any) -> Iterator[_sql.Connection]:
    """Gives the driver's connection. After an exception, the transaction is rolled back and its owner knows that."""
    if inspect.iscoroutinefunction(getattr(connection, "rollback", None)):
        raise TypeError(
            "fence needs a blocking connection; with SQLAlchemy use `await connection.run_sync(held.fence)`,"
            " and with another async driver execute held.fence_sql()"
        )
    is_django = hasattr(connection, "in_atomic_block")
    if is_django:
        connection.ensure_connection()
        raw = connection.connection
    elif hasattr(connection, "get_bind"):
        session = connection() if callable(connection) else connection
        if getattr(session, "binds", None) or getattr(session, "_Session__binds", None):
            raise TypeError(
                "a session with binds has a transaction for each engine; fence each that you write to, as"
                ' session.connection(bind_arguments={"mapper": Model})'
            )
        raw = session.connection().connection
    elif hasattr(connection, "exec_driver_sql"):
        if not connection.in_transaction():
            connection.begin()
        raw = connection.connection
    elif hasattr(connection, "cursor"):
        raw = connection
    else:
        kind = type(connection).__name__
        raise TypeError(f"fence needs a DB-API, SQLAlchemy or Django connection, or a Session, not {kind}")
    try:
        yield raw
    except BaseException:
        # The server leaves a read-only transaction open, which must not go back to a pool.
        with suppress(Exception):
            _sql.run(raw, Call("rollback").sql())
        if is_django and connection.in_atomic_block:
            # The savepoints have gone too, and Django's error for going back to one would hide the cause.
            connection.savepoint_ids = [None] * len(connection.savepoint_ids)
            connection.set_rollback(True)
        else:
            with suppress(Exception):
                connection.rollback()
        raise
