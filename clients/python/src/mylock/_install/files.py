"""The objects that this version installs, with the marks that `mylock init` gives them."""

import re
import zlib

from .._sql import read

SCHEMA_VERSION = 1
# Tells our `acquire_lock` and `release_lock` from someone else's, in every release.
COMPAT_COMMENT = "mylock"
LOCKS_VIEW, HISTORY_VIEW = "mylock_locks", "mylock_history"


class Files:
    def __init__(self) -> None:
        self.tables = read("shared/tables.sql")
        self.history_tables = read("shared/history/tables.sql")
        views = {LOCKS_VIEW: read("shared/view.sql"), HISTORY_VIEW: read("shared/history/view.sql")}
        self.view_marks = {name: _mark(text) for name, text in views.items()}
        self.views = {name: text.replace("{mark}", self.view_marks[name]) for name, text in views.items()}

        manifest = dict(re.findall(r"(?m)^(\w+) (.+)$", read("shared/manifest.txt")))
        self.revision = int(manifest.pop("revision"))
        # Both by the procedure's name, in the order of installation.
        self.comments: dict[str, str] = {}
        self.procedures: dict[str, str] = {}
        for name, path in manifest.items():
            text = read(f"shared/{path}")
            comment = self.comments[name] = _mark(text) if name.startswith("mylock_") else COMPAT_COMMENT
            self.procedures[name] = text.strip().replace(
                "SQL SECURITY INVOKER", f"SQL SECURITY INVOKER COMMENT '{comment}'", 1
            )

        self.columns, self.history_columns = _columns(self.tables), _columns(self.history_tables)


def _columns(tables: str) -> dict[str, dict[str, str]]:
    """Returns, for each table, the definition of each column by its name."""
    return {
        table: {column: definition for definition, column in re.findall("(?m)^  (([a-z_]+) .+?),?$", body)}
        for table, body in re.findall(r"(?s)CREATE TABLE IF NOT EXISTS (\w+) \((.+?)\n\)", tables)
    }


def _mark(sql: str) -> str:
    """Returns a checksum of SQL without what servers and dumps each keep in their own way: comments, spaces, quotes."""
    essence = re.sub(r"(?am)^ *--.*|[\s']", "", sql.replace("\\r", "").replace("\\n", "\n"))
    return f"mylock {zlib.crc32(essence.encode()):08x}"
