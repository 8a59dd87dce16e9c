"""Fixtures on the servers of `scripts/test`. Each test has lock names of its own."""

import subprocess
import uuid

import pytest
from support import SHORT_TTL, STORES, Database

import mylock


@pytest.fixture(scope="session", params=STORES)
def store(request):
    return request.param


@pytest.fixture(scope="session")
def database(store):
    """A database with the schema, which the tests share."""
    with Database(store) as shared:
        shared.command("init")
        yield shared


@pytest.fixture
def empty_database(store):
    with Database(store) as own:
        yield own


@pytest.fixture
def locks(database):
    # A holder learns of a break with its next renewal.
    with mylock.connect(database.url, ttl=2 * SHORT_TTL) as client:
        yield client


@pytest.fixture
def others(database):
    """A second client, as of another process."""
    with mylock.connect(database.url) as client:
        yield client


@pytest.fixture
def name():
    return f"test/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """Two CAs. The first has signed a client's certificate, and a server's of version 1 for `localhost` only."""
    folder = tmp_path_factory.mktemp("certificates")
    new = "req -newkey rsa:2048 -nodes"
    signed = "-CA ca.pem -CAkey ca.key"
    for command in (
        f"{new} -x509 -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{new} -x509 -subj /CN=other -keyout other.key -out other.pem",
        f"{new} -x509 -subj /CN=client -keyout client.key -out client.pem {signed} -addext basicConstraints=CA:FALSE",
        f"{new} -subj /CN=localhost -keyout server.key -out server.csr",
        f"x509 -req -in server.csr -out server.pem {signed}",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder
