"""Recorded runs, as the view mylock_history shows them, and what a broken holder is told."""

import asyncio
import json
import pickle
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pymysql
import pytest
from support import DRIVERS, SHORT_TTL, Program, until

import mylock


class Tap:
    """A client's way to the database, which notes the ops of each call, and can lose replies or whole calls."""

    def __init__(self, database, **options):
        self.ops = []
        # Each says by a statement's text whether it is lost.
        self.loses_call = self.loses_reply = lambda _: False
        tap = self

        class Connection(pymysql.connections.Connection):
            def query(self, sql, unbuffered=False):
                if tap.loses_call(sql):
                    raise ConnectionError("the call is lost")
                tap.ops += map(json.loads, re.findall(r"mylock_sync\(\d+, \w+, '(\{.+?\})'", sql))
                rows = super().query(sql, unbuffered)
                if tap.loses_reply(sql):
                    raise ConnectionError("the reply is lost")
                return rows

        self.locks = mylock.connect(lambda: Connection(**database.login), database=database.name, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.heal()
        self.locks.close()

    def heal(self):
        self.loses_call = self.loses_reply = lambda _: False

    def cut_off_after(self, text):
        """The next call with that text is applied, and nothing gets through from then on."""

        def is_last(sql):
            if text in sql:
                self.loses_call = lambda _: True
            return text in sql

        self.loses_reply = is_last


def history(database, name, columns="outcome"):
    """Returns the runs of the names that start so, in the order of the names and then of their grants."""
    rows = database.query(f"SELECT {columns} FROM mylock_history WHERE name LIKE %s ORDER BY name, token", name + "%")
    return [row if len(row) > 1 else row[0] for row in rows]


def test_a_block_or_its_holder_says_how_it_has_ended(database, locks, name):
    endings = [
        (None, ("ok", None)),
        (KeyError(), ("failed", None)),
        (KeyboardInterrupt(), ("stopped", None)),
        (SystemExit(), ("ok", 0)),
        (SystemExit(3), ("failed", 3)),
        (SystemExit("no input"), ("failed", 1)),
        (SystemExit(2**31), ("failed", None)),
    ]
    lock = locks.rlock(name, record=True)
    for raised, _ in endings:
        with suppress(KeyError, KeyboardInterrupt, SystemExit), lock:
            with suppress(OSError), lock:
                raise OSError("only the outermost block counts")
            if raised:
                raise raised
    with pytest.raises(ZeroDivisionError):
        lock(lambda: 1 / 0)()
    with lock as held:
        held.set_outcome("failed", exit_code=-(2**31))
        pytest.raises(ValueError, held.set_outcome, "lost")
        pytest.raises(ValueError, held.set_outcome, "ok", exit_code=2**31)
        pytest.raises(TypeError, held.set_outcome, "ok", exit_code="0")
    lock.acquire()
    lock.release()
    pytest.raises(TypeError, locks.lock, name, record="no")

    others = [("failed", None), ("failed", -(2**31)), ("ok", None)]
    assert history(database, name, "outcome, exit_code") == [ending for _, ending in endings] + others


def test_a_coroutine_ends_well_fails_or_is_cancelled(database, locks, name):
    @locks.lock(name, record=True)
    async def work(started, result):
        started.set()
        await result

    async def main():
        for end in (lambda it: it.set_result(1), lambda it: it.set_exception(KeyError), asyncio.Future.cancel):
            task = asyncio.create_task(work(started := asyncio.Event(), result := asyncio.Future()))
            await started.wait()
            end(result)
            await asyncio.gather(task, return_exceptions=True)

    asyncio.run(main())
    assert history(database, name) == ["ok", "failed", "stopped"]


def test_records_ride_in_calls_that_are_made_anyway(database, others, name):
    claim = {"id": 1, "name": name.encode().hex()}
    with Tap(database, holder="é'\\") as tap:
        with tap.locks.lock(name) as held:
            held.set_outcome("failed")
        assert tap.ops == [{"join": [claim]}, {"leave": [claim | {"token": held.token}]}]

        tap.ops.clear()
        with tap.locks.lock(name, record=True) as held:
            assert history(database, name, "outcome, token, holder, ended_at") == [
                ("running", held.token, "é'\\", None)
            ]
        with others.lock(name):
            assert not tap.locks.lock(name, record=True).acquire(False)
    assert [list(ops) for ops in tap.ops] == [["join"], ["leave", "record"], ["join"]]
    assert history(database, name) == ["ok"]


def test_a_later_grant_does_not_wait_for_its_start(database, others, name):
    blocker, is_granted = others.lock(name + "/b"), threading.Event()
    with Tap(database) as tap, ThreadPoolExecutor(1) as thread:
        lock = tap.locks.multi(name + "/a", name + "/b", record=True)
        blocker.acquire()
        assert not lock.acquire(timeout=0.2)
        granted = thread.submit(lock.acquire)
        until(lambda: database.claims(name + "/b") == ["held", "waiting"])
        assert not others.lock(name + "/b").acquire(timeout=0.2)
        assert history(database, name) == []

        tap.loses_call = lambda sql: '"waited"' in sql and not is_granted.is_set()
        blocker.release()
        assert granted.result(10)
        is_granted.set()
        until(lambda: history(database, name) == ["running"] * 2)
        lock.release()
    assert history(database, name, "outcome, waited_seconds >= 0.2") == [("ok", 1)] * 2


def test_each_run_appears_once_although_every_reply_is_lost_once(database, name):
    seen = set()
    with Tap(database) as tap:
        tap.loses_reply = lambda sql: '"name"' in sql and "sync" in sql and sql not in seen and not seen.add(sql)
        # A repeat cannot tell that the second permit is granted.
        with tap.locks.semaphore(name, 2, record=True), pytest.raises(SystemExit):
            tap.locks.semaphore(name, 2, record=True)(sys.exit)(7)
    assert len(seen) >= 4
    assert history(database, name, "outcome, exit_code") == [("ok", None), ("failed", 7)]


def test_a_grant_that_nobody_had_is_erased(database, name):
    async def cancel_a_grant_whose_reply_is_lost(tap):
        tap.cut_off_after('"join"')
        task = asyncio.create_task(tap.locks.lock(name, record=True).acquire_async())
        await asyncio.to_thread(until, lambda: history(database, name) == ["running"])
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        tap.heal()

    async def cancel_a_grant_before_it_is_handed_over(tap):
        task = asyncio.create_task(tap.locks.lock(name, record=True).acquire_async())
        await asyncio.sleep(0)
        # This blocks the loop. The answer shows that the client has had the grant.
        until(lambda: tap.locks.lock(name).locked())
        assert history(database, name) == ["running"]
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    with Tap(database) as tap:
        for cancel in (cancel_a_grant_whose_reply_is_lost, cancel_a_grant_before_it_is_handed_over):
            asyncio.run(cancel(tap))
            until(lambda: not database.claims(name))
            assert history(database, name) == []


def test_the_records_of_a_lost_lease_are_sent_by_themselves(database, name):
    with Tap(database, ttl=SHORT_TTL) as tap, ThreadPoolExecutor(2) as threads:
        early, late, released, waiter = (tap.locks.lock(f"{name}/{part}", record=True) for part in "abcd")
        held, *_ = (lock.__enter__() for lock in (early, late, released))
        tap.cut_off_after('"join"')
        joined = threads.submit(waiter(int))
        until(lambda: tap.loses_call("any"))
        left = threads.submit(released.release)
        assert database.query("SELECT COUNT(*) FROM mylock_history WHERE name = %s", name + "/d") == [(1,)]
        until(lambda: not held.is_held)
        pytest.raises(mylock.Lost, early.release)
        left.result()
        tap.heal()

        # The waiter gets its turn once the old lease has run out, and its first grant is not in the history.
        assert joined.result(30) == 0
        until(lambda: history(database, name) == ["lost", "expired", "ok", "ok"])
        pytest.raises(mylock.Lost, late.release)
        until(lambda: history(database, name) == ["lost", "lost", "ok", "ok"])


def test_an_unanswered_ending_outlives_its_lease(database, name):
    with Tap(database) as tap, ThreadPoolExecutor(1) as thread:
        is_sent = threading.Event()
        tap.loses_call = lambda sql: '"leave"' in sql and not is_sent.set()
        work = thread.submit(tap.locks.lock(name, record=True)(int))
        assert is_sent.wait(30)
        tap.locks.close()
        assert work.result() == 0
    assert history(database, name) == ["ok"]


def test_max_hold_and_closing_stop_a_run(database, locks, name):
    with pytest.raises(mylock.Lost, match="max_hold"), locks.lock(name, record=True, min_hold=0.1, max_hold=1):
        until(lambda: history(database, name) == ["stopped"])
    # More than one call can record.
    names = [f"{name}/{number}" for number in range(130)]
    locks.multi(*names, record=True)(int)()
    locks.multi(*names, record=True).acquire()
    locks.close()
    assert history(database, name) == ["stopped"] + ["ok", "stopped"] * 130


def test_a_forked_child_records_only_its_own_runs(database, name):
    source = """
        import os, sys, mylock
        locks, name = mylock.connect(os.environ["URL"]), os.environ["NAME"]
        with locks.lock(name, record=True) as held:
            if not os.fork():
                held.set_outcome("failed")
                locks.lock(name + "/child", record=True).acquire()
                sys.exit(5)
            os.wait()
            print("the child has ended")
            input()
    """
    with Program.of(source, URL=database.url, NAME=name) as program:
        assert program.line() == "the child has ended"
        assert history(database, name) == ["running", "stopped"]
        program.go_on()
        assert program.finish() == []
    assert history(database, name, "outcome, exit_code") == [("ok", None), ("stopped", None)]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_broken_holder_and_waiter_are_told_who_and_why(database, name, driver):
    by, why = "zoë@ops", "it's stuck\n\x1b[2J 🔒"

    def break_claim(state, reason):
        [(token,)] = database.query("SELECT token FROM mylock_locks WHERE name = %s AND state = %s", name, state)
        database.query("CALL mylock_internal_break(%s, %s, FALSE, %s, %s)", name, token, by, reason)

    with mylock.connect(database.url_for(driver), ttl=2 * SHORT_TTL) as locks, ThreadPoolExecutor(1) as thread:
        with pytest.raises(mylock.Lost) as caught, locks.lock(name, record=True):
            waiter = thread.submit(locks.lock(name, record=True).acquire)
            until(lambda: database.claims(name) == ["held", "waiting"])
            break_claim("waiting", None)
            refusal = waiter.exception(30)
            break_claim("held", why)
        for lost, reason in ((refusal, None), (pickle.loads(pickle.dumps(caught.value)), why)):
            assert (lost.reason, lost.broken_by, lost.break_reason) == ("broken", by, reason)
        assert str(refusal).endswith(f"broken by {by!r}")
        assert str(caught.value).endswith(f"broken by {by!r}, for the reason {why!r}")
    assert history(database, name, "outcome, broken_by, reason") == [("broken", by, why), ("broken", by, None)]


def test_a_release_in_finally_is_no_success_after_an_exception(database, locks, name):
    lock = locks.lock(name, record=True)
    lock.acquire()
    with pytest.raises(KeyError):
        try:
            raise KeyError
        finally:
            lock.release()
    assert history(database, name) == ["failed"]
