"""The package as users get it: installed outside the checkout, it runs the first example of the docs."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest
from support import ROOT, STORES, Database, doc_blocks


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def build(checkout, folder, *options):
    output(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, *options, checkout / "clients/python")
    [wheel] = folder.glob("*.whl")
    return wheel


def assert_runs_the_first_example(requirement, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    output(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement, env=environment)

    example = doc_blocks()[0]
    with Database(STORES[0]) as database:
        assert "token" in output(python, "-c", example, cwd=folder, env={**environment, "MYLOCK_URL": database.url})


def test_a_wheel_built_through_the_sdist(tmp_path):
    assert_runs_the_first_example(build(ROOT, tmp_path), tmp_path)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it is now, committed elsewhere."""
    folder = tmp_path_factory.mktemp("repository")
    for path in output("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / path):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, folder / path, follow_symlinks=False)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--message", "Copy the working tree"]):
        output("git", *settings, *command, cwd=folder)
    return folder


def test_a_git_url(repository, tmp_path):
    assert_runs_the_first_example(f"git+{repository.as_uri()}#subdirectory=clients/python", tmp_path)


def test_a_checkout_without_links_as_on_windows(repository, tmp_path):
    output("git", "clone", "--quiet", "--config", "core.symlinks=false", repository, tmp_path / "clone")
    with zipfile.ZipFile(build(tmp_path / "clone", tmp_path, "--wheel")) as wheel:
        assert {"mylock/sql/shared/public/acquire.sql", "mylock/sql/shared/history/view.sql"} <= set(wheel.namelist())
        assert "mylock/sql/shared" not in wheel.namelist()
