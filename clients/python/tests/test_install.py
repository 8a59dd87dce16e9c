"""The installer, against what `mylock init` does."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import mysql.connector
import MySQLdb
import MySQLdb.cursors
import pymysql
import pytest
import sqlalchemy
from support import Database, until

import mylock
from mylock._errors import Error
from mylock._install import install

# As `need_release` in scripts/lib.sh has built it.
FIRST_RELEASE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "mylock/release-45994cf/mylock")
# None has autocommit on, and each has a setting that the installer must overcome.
DRIVERS = {
    "pymysql": partial(pymysql.connect, cursorclass=pymysql.cursors.DictCursor, sql_mode="ANSI,NO_BACKSLASH_ESCAPES"),
    "mysqlclient": partial(MySQLdb.connect, cursorclass=MySQLdb.cursors.DictCursor, charset="latin1"),
    "connector": partial(mysql.connector.connect, database="information_schema", raise_on_warnings=True),
    "pure-connector": partial(mysql.connector.connect, use_pure=True, init_command="SET completion_type = 'CHAIN'"),
}
SESSION = (
    "SELECT DATABASE(), @@autocommit, @@sql_mode, @@character_set_client, @@character_set_results,"
    " @@collation_connection, @@sql_safe_updates, @@sql_big_selects, @@lock_wait_timeout"
)


def install_in(database, driver="pymysql", **login):
    install(partial(DRIVERS[driver], **database.login | login), database.name)


def objects(database):
    procedure = "ROUTINE_NAME, ROUTINE_COMMENT, SQL_MODE, COLLATION_CONNECTION, ROUTINE_DEFINITION"
    queries = [
        f"{procedure}) FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA",
        "TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, COLUMN_DEFAULT) FROM information_schema.COLUMNS WHERE TABLE_SCHEMA",
        "COLLATION_CONNECTION, VIEW_DEFINITION) FROM information_schema.VIEWS WHERE TABLE_SCHEMA",
    ]
    rows = (row for query in queries for row in database.query(f"SELECT CONCAT_WS(' ', {query} = DATABASE()"))
    # After an ALTER TABLE, MySQL shows an empty default for some columns of the table's views.
    return sorted(text.replace(database.name, "").rstrip() for (text,) in rows)


def assert_installed(database):
    assert re.search("(?m)^ok +schema", database.command("doctor"))


def acquire(cursor, name):
    cursor.execute("CALL mylock_acquire(%s, 'test', 600, 50)", (name,))
    return cursor.fetchone()[0]


def make_outdated(database, *procedures):
    for procedure in procedures:
        database.query(f"ALTER PROCEDURE {procedure} COMMENT 'old'")


def queued_changes(database):
    """Returns the ids of the installer's connections that wait for a metadata lock."""
    return database.query(
        "SELECT ID FROM information_schema.PROCESSLIST"
        " WHERE DB = DATABASE() AND STATE LIKE 'Waiting for%metadata lock' AND INFO NOT LIKE 'CALL%'"
    )


@pytest.fixture(scope="module")
def installed(store):
    """Shared by tests that damage the schema and then repair it."""
    with Database(store) as own:
        own.command("init")
        yield own


@pytest.fixture
def background():
    with ThreadPoolExecutor(len(DRIVERS)) as threads:
        yield threads.submit


@pytest.mark.parametrize("driver", DRIVERS)
def test_installs_what_the_command_does(database, empty_database, driver):
    install_in(empty_database, driver)
    assert objects(empty_database) == objects(database)
    revision = "SELECT schema_version, revision FROM mylock_settings"
    assert empty_database.query(revision) == database.query(revision)
    assert_installed(empty_database)


def test_racing_installers_create_the_database_and_one_schema(empty_database, background):
    empty_database.query(f"DROP DATABASE {empty_database.name}")
    installers = [background(install_in, empty_database, driver) for driver in DRIVERS]
    empty_database.command("init")
    for installer in installers:
        installer.result()
    assert_installed(empty_database)


@pytest.mark.parametrize("has_history", [True, False])
def test_an_applications_account_finds_all_in_place_and_locks(database, name, has_history):
    user = database.name
    database.query(f"CREATE USER {user} IDENTIFIED BY 'secret'")
    try:
        for grant in database.command("init", "--print-grants", user).splitlines():
            if has_history or not re.search("mylock_(run|job|history)", grant):
                database.query(grant)
        install_in(database, user=user, password="secret")
        connect = partial(pymysql.connect, **database.login | {"user": user, "password": "secret"})
        with mylock.connect(connect, database=database.name) as locks, locks.lock(name, record=True):
            assert database.claims(name) == ["held"]
        assert database.query("SELECT outcome FROM mylock_history WHERE name = %s", name) == [("ok",)] * has_history
    finally:
        database.query(f"DROP USER {user}")


def test_finishes_an_interrupted_installation(installed):
    installed.query("DELETE FROM mylock_counter WHERE slot > 16000")
    installed.query("DROP VIEW mylock_locks")
    installed.query("DROP TABLE mylock_break")
    installed.query("DROP PROCEDURE mylock_sync")
    installed.query("UPDATE mylock_settings SET revision = 1")
    install_in(installed, "connector")
    assert installed.query("SELECT COUNT(*) FROM mylock_counter") == [(16384,)]
    assert_installed(installed)


def test_adds_the_history_to_revision_3_which_a_client_refuses(database, installed):
    installed.query("DROP VIEW mylock_history")
    installed.query("DROP TABLE mylock_run, mylock_job")
    installed.query("ALTER TABLE mylock_break DROP broken_by, DROP reason")
    installed.query("ALTER TABLE mylock_settings DROP keep_history")
    installed.query("UPDATE mylock_settings SET revision = 3")
    with pytest.raises(Error, match="revision 3.*mylock init"):
        mylock.connect(installed.url)
    install_in(installed)
    assert set(objects(database)) <= set(objects(installed))
    mylock.connect(installed.url).close()

    # Damage is mended at the same revision too.
    installed.query("CREATE OR REPLACE VIEW mylock_history AS SELECT 1 AS name")
    installed.query("DROP TABLE mylock_job")
    install_in(installed)
    assert set(objects(database)) <= set(objects(installed))


def test_leaves_a_newer_schema_alone_and_refuses_one_without_its_locks(empty_database):
    database = empty_database
    install_in(database)
    database.query("UPDATE mylock_settings SET revision = 1000")
    make_outdated(database, "mylock_fence")
    before = objects(database)
    install_in(database)
    assert database.query("SELECT revision FROM mylock_settings") == [(1000,)]

    database.query("UPDATE mylock_settings SET revision = 2, schema_version = 2")
    with pytest.raises(Error, match="upgrade mylock"):
        install_in(database)
    assert objects(database) == before

    database.query("UPDATE mylock_settings SET schema_version = 1")
    database.query("DROP TABLE mylock_claim")
    with pytest.raises(Error, match="mylock_claim has been dropped"):
        install_in(database)
    assert ("mylock_claim",) not in database.query("SHOW TABLES")


def test_an_sqlalchemy_pool_of_one_is_enough_and_unchanged(installed):
    make_outdated(installed, "mylock_renew")
    url = installed.url_for("pymysql").removesuffix(installed.name)
    engine = sqlalchemy.create_engine(url, pool_size=1, max_overflow=0, pool_timeout=5)

    def settings():
        with engine.connect() as connection:
            return connection.exec_driver_sql(SESSION).one()

    before = settings()
    install(engine.raw_connection, installed.name)
    assert settings() == before
    engine.dispose()
    assert_installed(installed)


def test_another_pool_gets_its_connections_back_as_they_were(installed):
    make_outdated(installed, "mylock_renew")
    options = {"database": "information_schema", "charset": "latin1", "raise_on_warnings": True, **installed.login}
    pool = mysql.connector.pooling.MySQLConnectionPool(pool_size=3, pool_reset_session=False, **options)

    def settings():
        with pool.get_connection() as connection, connection.cursor() as cursor:
            cursor.execute(f"{SESSION}, RELEASE_ALL_LOCKS()")
            return cursor.fetchall(), connection.raise_on_warnings

    before = settings()
    install(pool.get_connection, installed.name)
    assert [settings() for _ in range(3)] == [before] * 3
    assert_installed(installed)


@pytest.mark.parametrize("driver", DRIVERS)
def test_no_caller_notices_that_procedures_are_replaced(installed, background, name, driver):
    steps = ["acquire", "release", "fence", "internal_take", "internal_join", "internal_fence", "internal_enter"]
    make_outdated(installed, *(f"mylock_{step}" for step in steps))
    installed.query("CREATE OR REPLACE VIEW mylock_locks AS SELECT 1 AS name")
    installed.query("CREATE PROCEDURE IF NOT EXISTS acquire_lock() COMMENT 'theirs' DO 1")

    upgrade = background(install_in, installed, driver)
    while not upgrade.done():
        with installed.connect(autocommit=True) as connection, connection.cursor() as cursor:
            for _ in range(5):
                token = acquire(cursor, name)
                connection.begin()
                cursor.execute("CALL mylock_fence(%s, %s)", (name, token))
                connection.commit()
                cursor.execute("CALL mylock_release(%s, %s)", (name, token))
    upgrade.result()
    assert_installed(installed)
    assert "theirs" in installed.query("SHOW CREATE PROCEDURE acquire_lock")[0][2]


@pytest.mark.parametrize(
    ("damage", "driver"),
    [
        ("ALTER PROCEDURE mylock_fence COMMENT 'old'", "mysqlclient"),
        ("ALTER TABLE mylock_settings DROP COLUMN keep_history", "connector"),
    ],
)
def test_an_open_fence_delays_an_upgrade_and_no_caller(installed, background, name, damage, driver):
    installed.query(damage)
    with installed.connect(autocommit=True) as connection, connection.cursor() as cursor:
        token = acquire(cursor, name)
        connection.begin()
        cursor.execute("CALL mylock_fence(%s, %s)", (name, token))
        cursor.execute("SELECT * FROM mylock_locks")

        upgrade = background(install_in, installed, driver)
        first_try = until(lambda: queued_changes(installed) or upgrade.done())
        assert installed.query("CALL mylock_acquire(UUID(), 'test', 600, 0)") != [(None,)]
        until(lambda: queued_changes(installed) != first_try)
        connection.commit()
    upgrade.result()
    assert_installed(installed)
    assert installed.claims(name) == ["held"]


def test_upgrades_the_first_release_while_its_clients_hold_and_wait(empty_database):
    database = empty_database
    environment = {**os.environ, "MYLOCK_URL": database.url}
    subprocess.run([FIRST_RELEASE, "init", "--compat"], env=environment, check=True)
    with ExitStack() as cleanup:
        clients = []
        for program in ["cat", "true", "true", "true"]:
            command = [FIRST_RELEASE, "run", "job", "--", program]
            clients.append(cleanup.enter_context(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE)))
            cleanup.callback(clients[-1].kill)
            until(lambda: len(database.claims("job")) == len(clients))

        install_in(database)
        assert_installed(database)
        assert database.claims("job") == ["held", "waiting", "waiting", "waiting"]
        clients[0].stdin.close()
        assert [client.wait() for client in clients] == [0] * 4


@pytest.mark.parametrize("unknown", ["CREATE PROCEDURE", "CALL"])
def test_a_server_without_procedures_is_left_empty(empty_database, unknown):
    class CannotParse(pymysql.connections.Connection):
        def query(self, sql, unbuffered=False):
            return super().query(re.sub(f"(?m)^{unknown}", "UNKNOWN", sql), unbuffered)

    with pytest.raises(pymysql.ProgrammingError, match="UNKNOWN"):
        install(partial(CannotParse, **empty_database.login), empty_database.name)
    assert objects(empty_database) == []
