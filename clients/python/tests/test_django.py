"""Runs the tests of a real Django project, with the manual's view and migration in it."""

import json
import shutil
from pathlib import Path

import pytest
from support import Program, write_doc_file

import mylock


@pytest.mark.parametrize(("driver", "options"), [("mysqlclient", []), ("pymysql", ["--parallel=2"])])
def test_a_django_project_passes_its_tests(empty_database, tmp_path, driver, options):
    project = shutil.copytree(Path(__file__).with_name("django_project"), tmp_path / "project")
    settings = {key.upper(): value for key, value in empty_database.login.items()} | {"NAME": empty_database.name}

    def manage(*arguments):
        environment = {"DJANGO_SETTINGS_MODULE": "settings", "DATABASE": json.dumps(settings), "DRIVER": driver}
        with Program("-m", "django", *arguments, cwd=project, **environment) as program:
            return program.finish()

    write_doc_file(project, "shop/views.py")
    manage("makemigrations")
    write_doc_file(project, "shop/migrations/0002_mylock.py")
    manage("migrate")
    mylock.connect(empty_database.url).close()
    assert "Found 15 test(s)." in manage("test", "--noinput", *options)
