"""The fence on each kind of connection. The data is in a database beside that of the locks."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import MetaData, Table, create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker
from support import DRIVERS, Database, until

import mylock


@pytest.fixture(scope="module")
def shop(store):
    with Database(store) as data:
        data.query("CREATE TABLE sales (name VARCHAR(64))")
        yield data


def sales(shop, name):
    return shop.query("SELECT COUNT(*) FROM sales WHERE name = %s", name)[0][0]


@contextmanager
def connected(shop, kind):
    """Gives a connection of that kind, and a function that executes a statement on it."""
    driver = kind if kind in DRIVERS else "pymysql"
    arguments = {"collation": "utf8mb4_bin"} if driver == "mysqlconnector" else {}
    engine = create_engine(shop.url_for(driver), isolation_level="REPEATABLE READ", connect_args=arguments)
    if kind in DRIVERS:
        with closing(engine.raw_connection()) as pooled:

            def execute(statement):
                with closing(pooled.cursor()) as cursor:
                    cursor.execute(statement)
                    return cursor.description and cursor.fetchall()

            yield pooled.driver_connection, execute
    else:
        opened = {"Connection": engine.connect, "Session": lambda: Session(engine)}
        with closing(opened.get(kind, lambda: scoped_session(sessionmaker(engine)))()) as connection:
            yield connection, lambda statement: connection.execute(text(statement))
    engine.dispose()


@pytest.fixture(params=[*DRIVERS, "Connection", "Session", "scoped_session"])
def transaction(request, shop):
    with connected(shop, request.param) as pair:
        yield pair


def test_g4_a_release_does_not_wait_and_the_lock_passes_on_at_the_commit(locks, others, shop, name, transaction):
    connection, execute = transaction
    with locks.multi(name, name + "/second") as held:
        held.fence(connection)
        execute(f"INSERT INTO sales VALUES ('{name}')")
        with locks.lock(name + "/inside", timeout=0):
            pass
    assert not others.lock(name + "/second").acquire(timeout=0.2)
    connection.commit()
    with others.lock(name + "/second", timeout=30):
        assert sales(shop, name) == 1


def test_g4_a_refused_fence_rolls_back_and_leaves_the_connection_fit(locks, shop, name, transaction):
    connection, execute = transaction
    execute("SELECT COUNT(*) FROM sales")
    execute(f"INSERT INTO sales VALUES ('{name}')")
    with locks.lock(name) as held:
        with pytest.raises(mylock.Lost, match="READ COMMITTED") as caught:
            held.fence(connection)
        assert caught.value.reason == "refused"
        held.fence(connection)
        execute(f"INSERT INTO sales VALUES ('{name}')")
        connection.commit()
    assert sales(shop, name) == 1


def test_g4_the_fence_of_a_lost_lock_rolls_back(locks, database, shop, name, transaction):
    connection, execute = transaction
    with pytest.raises(mylock.Lost, match="broken"), locks.lock(name) as held:
        execute(f"INSERT INTO sales VALUES ('{name}')")
        database.break_lock(name)
        until(lambda: not held.is_held)
        held.fence(connection)
    connection.commit()
    assert sales(shop, name) == 0


def test_g4_an_async_session_is_fenced_through_run_sync(locks, others, shop, name):
    async def main():
        engine = create_async_engine(shop.url_for("aiomysql"))
        async with AsyncSession(engine) as session, session.begin():
            async with locks.lock(name) as held:
                with pytest.raises(TypeError, match="run_sync"):
                    held.fence(session)
                await session.run_sync(held.fence)
            assert not await others.lock(name).acquire_async(timeout=0.2)
        assert await others.lock(name).acquire_async(timeout=30)
        await engine.dispose()

    asyncio.run(main())


def test_what_cannot_be_fenced_is_refused(locks, shop, name):
    with locks.lock(name) as held:
        with shop.connect(autocommit=True) as connection, pytest.raises(ValueError, match="autocommit"):
            held.fence(connection)
        with pytest.raises(TypeError, match="Engine"):
            held.fence(create_engine(shop.url_for("pymysql")))
        with pytest.raises(TypeError, match="each engine"):
            held.fence(Session(binds={Table("sales", MetaData()): create_engine(shop.url_for("pymysql"))}))
        with closing(sqlite3.connect(":memory:")) as foreign, pytest.raises(mylock.Error, match="own server"):
            held.fence(foreign)
