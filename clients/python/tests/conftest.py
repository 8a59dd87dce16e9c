"""Fixtures on the servers of `scripts/test`. Each test has lock names of its own."""

import uuid

import pytest
from support import STORES, Database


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
def name():
    return f"test/{uuid.uuid4().hex}"
