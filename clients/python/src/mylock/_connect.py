"""Connecting and installing, from a URL or a function."""

from mylock import _arguments, _drivers, _errors, _install, _url
from mylock._arguments import Seconds
from mylock._client import Client
from mylock._engine import PATIENCE
from mylock._hosts import LOGIN_TIMEOUT, Hosts
from mylock._request import Call
from mylock._threads import Signal


def connect(
    source: object,
    *,
    ttl: Seconds | None = None,
    holder: str | None = None,
    database: str | None = None,
) -> Client:
    """Connects to the locks in one MySQL or MariaDB database.

    `source` is a URL, an SQLAlchemy URL, or a function that returns a new DB-API connection. `ttl` is how long a dead
    client's locks stay, by default 30 s; it does not limit how long a lock is held. `holder` labels this client in
    listings. `database` keeps the locks, if that is not the connection's own.

    It raises `Unavailable` if no server that takes writes answers, and `Error` if the login is refused or the schema
    is not installed.
    """
    return Client(lambda timeout: _hosts(source, database, timeout), ttl, holder)


def install(source: object, *, database: str | None = None) -> None:
    """Installs or upgrades the schema, which takes the rights to create tables, views and procedures.

    Any number of processes may do so at every start: held locks stay held, and a newer schema is left alone.
    """
    hosts = _hosts(source, database, timeout=120)
    try:
        link = hosts.connect(Call("find_writer"), LOGIN_TIMEOUT, Signal.wait)
        link.close()
        link.closed.wait(PATIENCE)
        _install.install(link.host, link.database)
    except Exception as failure:
        raise _errors.explain(failure) from failure
    finally:
        hosts.give_up()


def _hosts(source: object, database: str | None, timeout: int) -> Hosts:
    if database is not None:
        database = _arguments.text(database, "database", 1, 3 * 64)
    if hasattr(source, "render_as_string"):
        source = source.render_as_string(hide_password=False)
    if isinstance(source, str):
        url = _url.parse(source)
        if not (database or url.database):
            raise ValueError("the URL names no database; add that of the locks to it")
        return Hosts(_drivers.connectors(url, timeout), database or url.database, True, url.max_connections)
    if not callable(source):
        raise TypeError(f"expected a URL or a function that returns a new connection, not {type(source).__name__}")
    return Hosts([source], database)
