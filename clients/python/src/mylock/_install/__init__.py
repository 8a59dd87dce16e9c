"""Creates what is missing and replaces what differs, as `mylock init` does, while clients run.

Every step can be repeated, so an interrupted run is simply run again.
"""

import re
from contextlib import ExitStack, closing, suppress

from .._errors import Error, Unavailable, code, is_outage
from .._sql import Connect, identifier
from .catalog import Catalog
from .changes import PROCEDURE_EXISTS, Changes
from .files import HISTORY_VIEW, LOCKS_VIEW, Files
from .session import SQL, Session

_NO_DATABASE = 1049
_DENIED = (1044, 1142, 1143)
# What `try_procedure` raises where it runs.
_TRIAL = 30000
_LEAST_PACKET = 4 << 20


def install(connect: Connect, database: str) -> None:
    """An upgrade has up to three connections open at once. The drivers' errors pass through."""
    files = Files()
    with ExitStack() as cleanup:
        main = cleanup.enter_context(closing(Session(connect)))
        _require_usable(main)
        try:
            main.use(database)
        except Exception as failure:
            if code(failure) != _NO_DATABASE:
                raise
            main.query(SQL["create_database"].format(name=identifier(database)))
            main.use(database)
        catalog = Catalog(main, files)
        if not (catalog.needs_work or catalog.refusal):
            return

        changes = Changes(main, connect, database)
        # Percona XtraDB Cluster forbids GET_LOCK.
        if not changes.is_percona_cluster:
            cleanup.callback(_unlock, main)
            if not main.number(SQL["install_lock"]):
                raise Unavailable(
                    "another installation of mylock has been running for a minute; try again when it has ended"
                )
        cleanup.callback(changes.close)
        # Whoever had the lock may have done the work, or installed something newer.
        catalog = Catalog(main, files)
        if catalog.refusal:
            raise catalog.refusal
        if catalog.needs_work:
            _apply(main, changes, catalog, files)


def _unlock(main: Session) -> None:
    """A pool's connection outlives the installation. A dead one has lost the lock already."""
    with suppress(Exception):
        main.query(SQL["install_unlock"])


def _require_usable(main: Session) -> None:
    [[version, _, is_read_only, logs_statements, max_packet]] = main.query(SQL["server"])
    release = tuple(int(part) for part in re.findall(r"\d+", version)[:2])
    if release < ((10, 11) if "MariaDB" in version else (8, 0)):
        raise Error(f"the server runs version {version}; mylock needs MySQL 8.0 or MariaDB 10.11, or later")
    if int(is_read_only):
        raise Unavailable("the server is read-only; connect to the primary")
    if int(logs_statements):
        raise Error("the server has binlog_format=STATEMENT, which rules out READ COMMITTED; set it to ROW or MIXED")
    if int(max_packet) < _LEAST_PACKET:
        raise Error("the server has a max_allowed_packet below 4M; raise it to 4M or more")


def _apply(main: Session, changes: Changes, catalog: Catalog, files: Files) -> None:
    if catalog.revision == 1:
        _patch_first_revision(main, changes, catalog)
    outdated = list(catalog.outdated)
    if not (catalog.tables or catalog.procedures):
        _try_procedure(main, outdated.pop(0), files)
    if catalog.lacks_tables_or_slots:
        main.run_each(files.tables)
    for table, clauses in catalog.additions.items():
        if clauses:
            changes.change(table, f"ALTER TABLE {table} {', '.join(clauses)}")
    _install_history(main, changes, catalog, files)
    raise_revision = SQL["raise_revision"].format(revision=files.revision)
    # Before the procedures, so that an older program leaves an interrupted upgrade alone.
    if 0 < catalog.revision < files.revision:
        main.run_each(raise_revision)
    _install_view(main, changes, catalog, files, LOCKS_VIEW)
    for name in outdated:
        if name in catalog.procedures:
            changes.replace(name, files.procedures[name])
        else:
            main.run_unless(files.procedures[name], PROCEDURE_EXISTS)
    main.query(SQL["configure"])
    if catalog.revision == 0:
        main.run_each(raise_revision)


def _install_history(main: Session, changes: Changes, catalog: Catalog, files: Files) -> None:
    try:
        if catalog.lacks_history_tables:
            main.run_each(files.history_tables)
        _install_view(main, changes, catalog, files, HISTORY_VIEW)
    except Exception as failure:
        # An account without the history's grants cannot see that it is there.
        if code(failure) not in _DENIED or catalog.revision != files.revision:
            raise


def _install_view(main: Session, changes: Changes, catalog: Catalog, files: Files, name: str) -> None:
    if name not in catalog.tables:
        main.query(files.views[name])
    elif name in catalog.outdated_views:
        changes.change(name, files.views[name])


def _try_procedure(main: Session, name: str, files: Files) -> None:
    """Comes before the tables, so that a server which cannot create or call a procedure is left as it was."""
    is_own = not main.run_unless(files.procedures[name], PROCEDURE_EXISTS)
    try:
        main.run_unless(SQL["try_procedure"], _TRIAL)
    except Exception as failure:
        if is_own and not is_outage(failure):
            main.query(f"DROP PROCEDURE {name}")
        raise


def _patch_first_revision(main: Session, changes: Changes, catalog: Catalog) -> None:
    for name, added, before in main.query(SQL["first_revision_patches"]):
        if name not in catalog.procedures:
            continue
        text = main.query(f"SHOW CREATE PROCEDURE {name}")[0][2] or ""
        if "`(" in text and added not in text:
            rest = text.partition("`(")[2].replace(before, f"{added}; {before}", 1)
            changes.replace(name, f"CREATE PROCEDURE {name}({rest}")
