"""The objects that this version installs, with the marks that `mylock init` gives them."""

import re
import zlib

from .._sql import read

SCHEMA_VERSION = 1
# Tells our `acquire_lock` and `release_lock` from someone else's, in every release.
COMPAT_COMMENT = "mylock"


class Files:
    def __init__(self) -> None:
        self.tables = read("shared/tables.sql")
        view = read("shared/view.sql")
        self.view_mark = _mark(view)
        self.view = view.replace("{mark}", self.view_mark)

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

        # For each table, the definition of each column by its name.
        self.columns = {
            table: {column: definition for definition, column in re.findall("(?m)^  (([a-z_]+) .+?),?$", body)}
            for table, body in re.findall(r"(?s)CREATE TABLE IF NOT EXISTS (\w+) \((.+?)\n\)", self.tables)
        }


def _mark(sql: str) -> str:
    """Returns a checksum of SQL without what servers and dumps each keep in their own way: comments, spaces, quotes."""
    essence = re.sub(r"(?am)^ *--.*|[\s']", "", sql.replace("\\r", "").replace("\\n", "\n"))
    return f"mylock {zlib.crc32(essence.encode()):08x}"
