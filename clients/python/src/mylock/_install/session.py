"""One of the installer's connections."""

import re
from contextlib import suppress
from typing import Any

from .._errors import code
from .._sql import Connect, identifier, named, read, run

SQL = named("shared/schema.sql") | named("shared/install.sql") | {"server": named("shared/statements.sql")["server"]}


class Session:
    def __init__(self, connect: Connect) -> None:
        self._connection = connection = connect()
        self._restore: list[str] = []
        # This takes it out of an SQLAlchemy pool, which may have fewer connections than an upgrade needs.
        if hasattr(connection, "detach"):
            connection.detach()
        # Oracle's driver can be set to raise the warnings of IF NOT EXISTS. Pools pass on no change of an attribute.
        self._driver: Any = getattr(connection, "dbapi_connection", getattr(connection, "_cnx", connection))
        self._silenced = [name for name in ("raise_on_warnings", "get_warnings") if getattr(self._driver, name, False)]
        for name in self._silenced:
            setattr(self._driver, name, False)

    def use(self, database: str) -> None:
        """Selects the database, and the settings that a procedure keeps from its creation."""
        if not self._restore:
            self.query(SQL["save_session"])
            [[before]] = self.query(SQL["current_database"])
            self._restore = _split(SQL["restore_session"]) + ([f"USE {identifier(before)}"] if before else [])
        self.query(f"USE {identifier(database)}")
        self.run_each(read("shared/session.sql"))

    def query(self, statement: str) -> list[list[Any]]:
        return [list(row.values()) for row in run(self._connection, statement)]

    def number(self, statement: str) -> int:
        """Returns a query's one value, with 0 for NULL."""
        return int(self.query(statement)[0][0] or 0)

    def run_unless(self, statement: str, *expected: int) -> int:
        """Returns 0, or the error's number if it is one of those expected."""
        try:
            self.query(statement)
        except Exception as failure:
            if code(failure) not in expected:
                raise
            return code(failure)
        return 0

    def run_each(self, script: str, *expected: int) -> None:
        for statement in _split(script):
            self.run_unless(statement, *expected)

    def close(self) -> None:
        """Leaves the session as it was found, since other pools do not show themselves."""
        # Only a dead connection fails here, and that would hide the cause.
        with suppress(Exception):
            for statement in self._restore:
                self.query(statement)
        for name in self._silenced:
            setattr(self._driver, name, True)
        with suppress(Exception):
            self._connection.close()


def _split(script: str) -> list[str]:
    return re.sub("(?m)^ *--.*\n", "", script).strip().split(";\n")
