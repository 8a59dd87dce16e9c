"""What the tests share."""

import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pymysql

ROOT = Path(__file__).parents[3]
_CHOSEN = os.environ.get("MYLOCK_TEST_STORES", "mysql9,mariadb").replace(",", " ").split()
# One MySQL will do.
STORES = [store for store in _CHOSEN if store != "sqlite" and not (store == "mysql80" and "mysql9" in _CHOSEN)]
# Seconds: long enough for a busy machine, and short enough to wait out.
SHORT_TTL = 3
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

    def break_lock(self, name):
        self.command("break", "--now", name)

    def command(self, *arguments):
        """Runs the `mylock` command, and returns its output."""
        command = [os.environ["MYLOCK_TEST_PROGRAM"], *arguments]
        return subprocess.check_output(command, env={**os.environ, "MYLOCK_URL": self.url}, text=True)


def url_for(driver, rest):
    """`rest` ends in options, or in a `?`. The driver "pure" is Oracle's connector without its extension."""
    return f"mysql+mysqlconnector://{rest}&use_pure=true" if driver == "pure" else f"mysql+{driver}://{rest}"


def until(condition, seconds=30):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def doc_blocks(page="docs/python.md"):
    return re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text())


def write_doc_file(folder, path):
    """Saves the manual's example that starts with a comment naming `path`."""
    (block,) = (block for block in doc_blocks() if block.startswith(f"# {path}\n"))
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(block)


class Program:
    """A Python process, in a group of its own that is killed at the end of its block."""

    def __init__(self, *arguments, cwd=None, **environment):
        self.process = subprocess.Popen(
            [sys.executable, "-u", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=cwd,
            env=os.environ | environment,
            start_new_session=True,
            # A shell's background job would pass on that it ignores Ctrl-C.
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509 - it takes no lock
        )

    @classmethod
    def of(cls, source, **environment):
        return cls("-c", textwrap.dedent(source), **environment)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.__exit__(*details)

    def line(self):
        return self.process.stdout.readline().strip()

    def go_on(self):
        print(file=self.process.stdin, flush=True)

    def finish(self):
        """Returns the remaining lines of a program that succeeds."""
        lines = self.process.stdout.read().splitlines()
        assert self.process.wait() == 0, lines
        return lines


class Proxy:
    """Passes connections on to a database's server, until it is silenced."""

    def __init__(self, database):
        self._target = (database.login["host"], database.login["port"])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._passes = threading.Event()
        self._passes.set()
        self.silence, self.heal = self._passes.clear, self._passes.set
        self.port = self._listener.getsockname()[1]
        self.url = database.url.replace(f":{self._target[1]}/", f":{self.port}/")
        self.open = set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.heal()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._target)
                self.open.add(near)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink):
        with source, suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._passes.wait()
                sink.sendall(data)
        self.open.discard(source)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
