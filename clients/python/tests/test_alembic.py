"""Real Alembic runs what `mylock init --print --format alembic` prints, by the steps of the DBA's page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, doc_blocks

PAGE = "docs/dba.md"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mylock"
RELEASE = CACHE / "release-45994cf/mylock"
(STEPS,) = re.findall(r"(?s)```sh\n(mylock init --print --format alembic.*?)```", (ROOT / PAGE).read_text())


class Project:
    """What `alembic init` makes, with no models."""

    def __init__(self, folder, database, driver):
        self._folder = folder
        programs = [str(Path(program).parent) for program in (os.environ["MYLOCK_TEST_PROGRAM"], sys.executable)]
        path = os.pathsep.join([*programs, os.environ["PATH"]])
        self._environment = os.environ | {"PATH": path, "MYLOCK_URL": database.url}
        self.run("alembic init migrations")
        self.edit("alembic.ini", "driver://user:pass@localhost/dbname", database.url_for(driver))
        self.edit("migrations/env.py", "metadata = None", "metadata = __import__('sqlalchemy').MetaData()")

    def edit(self, file, old, new):
        text = (self._folder / file).read_text()
        assert old in text
        (self._folder / file).write_text(text.replace(old, new))

    def run(self, script):
        command = ["sh", "-ec", script]
        return subprocess.check_output(command, cwd=self._folder, env=self._environment, text=True).strip()


# The next test has PyMySQL.
@pytest.mark.parametrize("driver", ["mysqldb", "mysqlconnector"])
def test_alembic_installs_the_schema(empty_database, tmp_path, driver):
    Project(tmp_path, empty_database, driver).run(STEPS + "mylock doctor")


def test_alembic_upgrades_the_release_and_autogenerate_spares_the_tables(empty_database, tmp_path):
    project = Project(tmp_path, empty_database, "pymysql")
    token = project.run(f"'{RELEASE}' init; '{RELEASE}' acquire --no-expiry job")
    project.run("alembic revision -m earlier\n" + STEPS + f"mylock doctor; mylock release job {token}")
    assert int(project.run("mylock acquire -n --no-expiry job")) > int(token)

    assert "mylock_claim" in project.run("! alembic check 2>&1")
    (include_name,) = doc_blocks(PAGE)
    project.edit("migrations/env.py", "def run_migrations_offline", f"{include_name}\ndef run_migrations_offline")
    project.edit("migrations/env.py", "context.configure(", "context.configure(include_name=include_name,")
    project.run("alembic check")


def test_the_offline_script_runs_in_the_client(empty_database, tmp_path, store):
    program = "mariadb" if store.startswith("maria") else CACHE / "mysql-9/bin/mysql"
    login = " ".join(f"--{option}={value}" for option, value in empty_database.login.items())
    client = f"'{program}' --no-defaults {login} {empty_database.name}"
    steps = STEPS.replace("upgrade head", f"upgrade head --sql >offline.sql; {client} <offline.sql")
    project = Project(tmp_path, empty_database, "pymysql")
    project.run(steps + "mylock doctor")
    assert empty_database.query("SELECT * FROM alembic_version")[0][0].startswith("mylock_")
