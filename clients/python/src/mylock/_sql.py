"""Reads the package's SQL files, and runs their statements on any driver's connection."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.resources import files
from typing import Any

# The drivers share no type, only the DB-API.
Connection = Any
Connect = Callable[[], Connection]
Row = dict[str, Any]


def read(path: str) -> str:
    """Returns the text of a file in the folder `sql`."""
    return files("mylock").joinpath(f"sql/{path}").read_text(encoding="utf-8")


def named(path: str) -> dict[str, str]:
    """Returns a file's statements, each of which starts at a line with its name."""
    blocks = (block.split("\n", 1) for block in re.split("(?m)^-- name: ", read(path))[1:])
    return {name: re.sub("(?m)^--.*\n", "", text).strip() for name, text in blocks}


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def run(connection: Connection, statement: str) -> list[Row]:
    """Reads a statement to its end: a driver may otherwise hand its rows, or its error, to the next."""
    cursor = connection.cursor()
    try:
        cursor.execute(statement)
        rows: list[Row] = []
        while True:
            if cursor.description:
                columns = [column[0] for column in cursor.description]
                for row in cursor.fetchall():
                    values = row.values() if isinstance(row, Mapping) else row
                    rows.append(dict(zip(columns, map(_plain, values), strict=True)))
            if not cursor.nextset():
                return rows
    finally:
        # On a dead connection, this would hide the cause.
        with suppress(Exception):
            cursor.close()


def _plain(value: object) -> object:
    return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else value
