"""What a database has installed, and how that differs from the files. An application's account can read it."""

from .._errors import Error
from .files import COMPAT_COMMENT, SCHEMA_VERSION, Files
from .session import SQL, Session

_SLOTS = 16384
# An empty table cannot stand in for one of these.
_HOLD_LOCKS = ("mylock_lease", "mylock_claim")


class Catalog:
    def __init__(self, session: Session, files: Files) -> None:
        columns = {(table, column) for table, column in session.query(SQL["columns"])}
        self.tables = {table for table, _ in columns}
        # The clauses of an ALTER TABLE, for each table that is there.
        self.additions = {
            table: [
                f"ADD COLUMN {definition}"
                for column, definition in wanted.items()
                if "DEFAULT" in definition and (table, column) not in columns
            ]
            for table, wanted in files.columns.items()
            if table in self.tables and table not in _HOLD_LOCKS
        }
        self.lacks_tables_or_slots = files.columns.keys() - self.tables or session.number(SQL["count_slots"]) < _SLOTS
        self.lacks_history_tables = bool(files.history_columns.keys() - self.tables)

        # The first revision had no column to say so.
        versions = SQL["versions"].format(revision="revision" if ("mylock_settings", "revision") in columns else 1)
        settings = session.query(versions) if "mylock_settings" in self.tables else []
        # Both are 0 until an installation has been finished.
        self.schema_version, self.revision = map(int, settings[0] if settings else (0, 0))

        rows = session.query(SQL["procedures"])
        self.procedures = {name: comment for name, comment, _ in rows}
        same = {name for name, comment, has_mode in rows if comment == files.comments.get(name) and int(has_mode)}
        compat = {name for name, comment in files.comments.items() if comment == COMPAT_COMMENT}
        changed = files.procedures.keys() - compat - same
        # What has no mark that this account can read is replaced whenever anything else is.
        is_upgrade = self.revision < files.revision or bool(changed)
        if is_upgrade:
            changed |= {name for name in compat if self.procedures.get(name) == COMPAT_COMMENT}
        self.outdated = [name for name in files.procedures if name in changed]
        views = session.query(SQL["views"])
        same_views = {name for name, text in views if (files.view_marks[name] in text if text else not is_upgrade)}
        self.outdated_views = files.views.keys() - same_views

        self.refusal = self._refusal()
        lacks_parts = self.lacks_tables_or_slots or self.lacks_history_tables or any(self.additions.values())
        differs = lacks_parts or self.outdated_views or self.outdated
        # Programs install at every start, and the older of two must undo nothing.
        self.needs_work = self.revision < files.revision or (self.revision == files.revision and bool(differs))

    def _refusal(self) -> Error | None:
        if self.schema_version > SCHEMA_VERSION:
            return Error(
                f"the schema has version {self.schema_version}, too new for this mylock to install over; upgrade mylock"
            )
        for table in _HOLD_LOCKS:
            if self.revision and table not in self.tables:
                return Error(
                    f"{table} has been dropped, so held locks are unknown;"
                    " stop their holders, then run `mylock uninstall` and install again"
                )
        return None
