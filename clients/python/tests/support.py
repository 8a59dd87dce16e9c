"""What the tests share."""

import os
import subprocess
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pymysql

ROOT = Path(__file__).parents[3]
_CHOSEN = os.environ.get("MYLOCK_TEST_STORES", "mysql9,mariadb").replace(",", " ").split()
# One MySQL will do.
STORES = [store for store in _CHOSEN if store != "sqlite" and not (store == "mysql80" and "mysql9" in _CHOSEN)]
DRIVERS = ["pymysql", "mysqldb", "mysqlconnector"]


class Database:
    """A new database on one of the servers, which is dropped at the end of its block."""

    def __init__(self, store):
        server = os.environ[f"MYLOCK_TEST_{store.upper()}_URL"]
        address = urlsplit(server)
        self.name = f"py{uuid.uuid4().hex[:16]}"
        self.url = server + self.name
        self.login = {
            "host": address.hostname,
            "port": address.port,
            "user": address.username,
            "password": address.password,
        }

    def __enter__(self):
        with pymysql.connect(**self.login) as connection:
            connection.query(f"CREATE DATABASE {self.name}")
        return self

    def __exit__(self, *_):
        with pymysql.connect(**self.login) as connection:
            connection.query(f"DROP DATABASE IF EXISTS {self.name}")

    def url_for(self, driver):
        return self.url.replace("mysql://", f"mysql+{driver}://")

    def connect(self, **options):
        return pymysql.connect(**self.login, database=self.name, **options)

    def query(self, statement, *arguments):
        with self.connect(autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(statement, arguments or None)
            return list(cursor.fetchall())

    def claims(self, name):
        """Returns the states of a name's claims, in order."""
        return [state for (state,) in self.query("SELECT state FROM mylock_locks WHERE name = %s ORDER BY token", name)]

    def command(self, *arguments):
        """Runs the `mylock` command, and returns its output."""
        command = [os.environ["MYLOCK_TEST_PROGRAM"], *arguments]
        return subprocess.check_output(command, env={**os.environ, "MYLOCK_URL": self.url}, text=True)


def until(condition, seconds=30):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
