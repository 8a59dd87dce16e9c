"""Connections, loss and closing."""

import gc
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import mysql.connector
import MySQLdb
import pymysql
import pytest
from sqlalchemy import create_engine, text
from support import DRIVERS, SHORT_TTL, Proxy, until

import mylock

CONNECT = {
    "pymysql": lambda **login: pymysql.connect(**login, cursorclass=pymysql.cursors.DictCursor),
    "mysqlclient": MySQLdb.connect,
    "connector in C": lambda **login: mysql.connector.connect(**login, collation="utf8mb4_bin", use_pure=False),
    "connector in Python": lambda **login: mysql.connector.connect(
        **login, collation="utf8mb4_bin", use_pure=True, raise_on_warnings=True
    ),
}


@pytest.mark.parametrize("driver", CONNECT)
def test_g8_a_function_of_any_driver_tells_busy_from_granted(database, others, name, driver):
    with mylock.connect(lambda: CONNECT[driver](**database.login), database=database.name) as locks:
        for _ in range(3):
            with others.lock(name) as theirs:
                assert not locks.lock(name).acquire(False)
            with locks.election(name).campaign("é", timeout=0) as ours:
                assert ours.token > theirs.token
                assert locks.election(name).leader() == "é"


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_missing_schema_and_a_wrong_login_name_the_next_step(empty_database, driver):
    url = empty_database.url_for(driver)
    for bad, advice in ((url, "mylock.install"), (url + "x", "create it"), (url.replace("@", "x@"), "check the login")):
        with pytest.raises(mylock.Error, match=advice) as caught:
            mylock.connect(bad)
        assert type(caught.value) is mylock.Error


def test_a_mistake_in_the_function_is_no_outage():
    for function in (lambda: pymysql.connect(hots="db"), dict):
        with pytest.raises(mylock.Error, match="function") as caught:
            mylock.connect(function)
        assert type(caught.value) is mylock.Error


def test_a_ttl_above_the_limit_is_refused(database):
    with pytest.raises(mylock.Error, match="limit of 60 s"):
        mylock.connect(database.url, ttl=61)


def test_it_takes_one_connection_of_a_pool_and_gives_it_back_as_it_was(database, others, name):
    engine = create_engine(database.url_for("pymysql"), pool_size=1, max_overflow=0, pool_timeout=1)
    settings = text("SELECT CONNECTION_ID(), @@autocommit, @@innodb_lock_wait_timeout, @@sql_big_selects")
    with engine.connect() as connection:
        before = connection.execute(settings).one()
    with mylock.connect(engine.raw_connection) as locks, ThreadPoolExecutor(20) as threads:
        with others.lock(name):
            turns = [threads.submit(locks.lock(name)(int)) for _ in range(20)]
            until(lambda: len(database.claims(name)) == 21)
        assert [turn.result() for turn in turns] == [0] * 20
    with engine.connect() as connection:
        assert connection.execute(settings).one() == before
    with mylock.connect(engine.url) as locks:
        assert not locks.lock(name).locked()
    engine.dispose()


def test_a_hundred_waiters_cost_a_few_connections(database, others, name):
    names = [f"{name}/{number}" for number in range(100)]
    waiting = "SELECT COUNT(*) FROM mylock_locks WHERE state = 'waiting' AND name LIKE %s"
    with Proxy(database) as proxy, mylock.connect(proxy.url) as locks, ThreadPoolExecutor(100) as threads:
        with others.multi(*names):
            turns = [threads.submit(locks.lock(each)(int)) for each in names]
            until(lambda: database.query(waiting, name + "%") == [(100,)])
            assert len(proxy.open) <= 4
        assert [turn.result() for turn in turns] == [0] * 100
        locks.close()
        until(lambda: not proxy.open)


def test_of_several_hosts_it_moves_to_one_that_answers(database, name):
    with Proxy(database) as first, Proxy(database) as second:
        url = first.url.replace(f":{first.port}/", f":{first.port},127.0.0.1:{second.port}/")
        with mylock.connect(url, ttl=2 * SHORT_TTL) as locks, locks.lock(name) as held:
            until(lambda: first.open and not second.open)
            first.silence()
            with locks.lock(name + "/next"):
                held.check()


class StuckHandler(logging.Handler):
    def __init__(self):
        super().__init__()
        self.messages, self.go_on = [], threading.Event()

    def emit(self, record):
        self.messages.append(record.getMessage())
        self.go_on.wait()


def test_g2_a_stuck_callback_or_log_handler_holds_up_no_other_lock(database, others, name):
    handler, told = StuckHandler(), threading.Event()
    logging.getLogger("mylock").addHandler(handler)
    with Proxy(database) as proxy, mylock.connect(proxy.url, ttl=SHORT_TTL) as locks:
        try:
            broken, kept = locks.lock(name).__enter__(), locks.lock(name + "/kept").__enter__()
            broken.on_lost(handler.go_on.wait)
            kept.on_lost(lambda: 1 / 0)
            kept.on_lost(told.set)
            database.break_lock(name)
            until(lambda: any("broken" in message for message in handler.messages))
            assert not others.lock(name + "/kept").acquire(timeout=1.5 * SHORT_TTL)
            kept.check()

            proxy.silence()
            with others.lock(name + "/kept"):
                assert told.is_set()
        finally:
            handler.go_on.set()
            proxy.heal()
            logging.getLogger("mylock").removeHandler(handler)


def test_the_exception_of_a_block_hides_the_loss_of_its_lock(locks, database, name):
    with pytest.raises(KeyError), locks.lock(name) as held:
        database.break_lock(name)
        until(lambda: not held.is_held)
        raise KeyError


def test_a_callback_runs_for_an_earlier_loss_but_not_after_a_release(locks, name):
    calls = []
    with locks.lock(name) as released:
        released.on_lost(lambda: calls.append("released"))
    lost = locks.lock(name).__enter__()
    locks.close()
    released.on_lost(lambda: calls.append("released"))
    lost.on_lost(lambda: calls.append("lost"))
    assert until(lambda: calls) == ["lost"]


def test_closing_tells_the_work_before_it_releases(database, name):
    seen = []
    with mylock.connect(database.url) as locks:
        lock = locks.lock(name)
        lock.__enter__().on_lost(lambda: seen.append(database.claims(name)))
    assert (seen, database.claims(name)) == ([["held"]], [])
    with pytest.raises(mylock.Lost, match="closed"):
        lock.release()
    with pytest.raises(mylock.Closed):
        lock.acquire()


def test_closing_during_a_hung_login_gives_up_in_peace(database, name):
    with Proxy(database) as proxy:
        locks = mylock.connect(proxy.url, ttl=60)
        locks.lock(name).acquire()
        proxy.silence()
        for connection in list(proxy.open):
            connection.shutdown(socket.SHUT_RDWR)
        objects = len(gc.get_objects())
        with pytest.raises(mylock.Unavailable, match="end with their TTL"):
            locks.close()
        assert locks._first.ended.is_set
        assert len(gc.get_objects()) - objects < 10_000


def test_a_process_that_can_start_no_more_threads_keeps_its_locks(locks, others, name):
    with others.lock(name), locks.lock(name + "/kept") as kept:
        threading.stack_size(2**62)
        try:
            assert not locks.lock(name).acquire(timeout=0.1)
        finally:
            threading.stack_size(0)
        kept.check()


def test_a_call_that_the_server_always_refuses_does_not_hold_up_the_next(locks, others, name):
    with pytest.raises(mylock.Error, match="mylock:"):
        # No public call lets such a limit through.
        locks._make(mylock.Lock, (name,), {}, limit=0).acquire()
    with locks.lock(name, timeout=30):
        assert others.lock(name).locked()


def test_a_forgotten_client_closes_once_it_holds_nothing(database, others, name):
    with Proxy(database) as proxy:
        mylock.connect(proxy.url)
        mylock.connect(proxy.url).lock(name, max_hold=3).acquire()
        gc.collect()
        assert database.claims(name) == ["held"]
        until(lambda: not proxy.open)
    assert database.claims(name) == []
