"""Fixtures on the servers of `scripts/test`. Each test has lock names of its own."""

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
