"""Forks, signals, exits and gevent, in real processes."""

import itertools
import os
import signal
import sys

import pytest
from support import DRIVERS, SHORT_TTL, Program, until

import mylock

START = """
        import os, sys, mylock
        name = os.environ["NAME"]
        locks = mylock.connect(os.environ["URL"], ttl=float(os.environ.get("TTL", 60)))
"""


@pytest.mark.parametrize("driver", [*DRIVERS, "pure"])
def test_g1_a_forked_child_has_its_own_lease_and_leaves_its_parents_alone(database, name, driver):
    pure = database.url_for("mysqlconnector") + "?use_pure=true&ssl-mode=DISABLED"
    url = pure if driver == "pure" else database.url_for(driver)
    source = """
        import gc, logging
        # The parent would log a connection that the child had closed.
        warnings = []
        logging.getLogger("mylock").addFilter(warnings.append)
        try:
            with locks.rlock(name) as held:
                if child := os.fork():
                    assert os.waitpid(child, 0)[1] == 0
                    with locks.lock(name + "/child", timeout=0):
                        held.check()
                    print("the parent holds")
                    input()
                    assert not warnings, warnings
                else:
                    assert not held.is_held
                    assert not locks.rlock(name + "/child").locked()
                    assert not locks.rlock(name).acquire(timeout=0.1)
                    assert locks.lock(name + "/child").acquire()
        except mylock.Lost as lost:
            print(lost.reason)
            assert not locks.rlock(name).acquire(False)
            locks.close()
            del locks, held
            gc.collect()
    """
    with Program.of(START + source, URL=url, NAME=name) as program:
        assert [program.line(), program.line()] == ["forked", "the parent holds"]
        assert database.claims(name) == ["held"]
        program.go_on()
        assert program.finish() == []
    assert database.claims(name) == []


def test_g6_a_child_does_not_renew_for_its_dead_parent(database, locks, name):
    source = """
        locks.lock(name).acquire()
        if not os.fork():
            with locks.lock(name + "/child") as held:
                print("both hold")
                input()
                print(held.is_held)
            sys.exit()
        os.wait()
    """
    with Program.of(START + source, URL=database.url, NAME=name, TTL=str(SHORT_TTL)) as program:
        assert program.line() == "both hold"
        program.process.kill()
        with locks.lock(name, timeout=30):
            program.go_on()
            assert program.line() == "True"


def test_a_forked_child_is_refused_its_parents_pool(database):
    source = """
        import os, mylock, sqlalchemy
        locks = mylock.connect(sqlalchemy.create_engine(os.environ["URL"]).raw_connection)
        if os.fork():
            os.wait()
            print(locks.lock("pool").locked())
        else:
            try:
                locks.lock("pool").locked()
            except mylock.Error as refusal:
                print(refusal)
            os._exit(0)
    """
    with Program.of(source, URL=database.url_for("pymysql")) as program:
        refusal, answer = program.finish()
    assert "engine.url" in refusal and answer == "False"


WAITS = {
    "with": "with locks.lock(name): pass",
    "acquire": "locks.semaphore(name, 1).acquire(timeout=3600)",
    "asyncio": "import asyncio; asyncio.run(locks.lock(name).acquire_async())",
    "daemon": "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start();"
    " import asyncio; asyncio.run(locks.lock(name).acquire_async())",
    "child": "import multiprocessing, signal; child = multiprocessing.get_context('fork')"
    ".Process(target=locks.lock(name).acquire); child.start(); signal.signal(2, signal.SIG_IGN); child.join()",
}


@pytest.mark.parametrize("wait", WAITS)
def test_g7_ctrl_c_while_waiting_leaves_no_claim(database, locks, name, wait):
    with locks.lock(name), Program.of(f"{START}        {WAITS[wait]}", URL=database.url, NAME=name) as program:
        until(lambda: database.claims(name) == ["held", "waiting"])
        os.killpg(program.process.pid, signal.SIGINT)
        program.process.wait()
        assert database.claims(name) == ["held"]


@pytest.mark.parametrize(("kind", "is_decorator"), [("lock", False), ("rlock", False), ("lock", True)])
def test_g7_an_interrupt_at_any_call_leaves_no_claim(locks, database, name, kind, is_decorator):
    """Python runs a signal's handler as a function starts, and as one in C returns."""

    def interrupt_at(number):
        points = itertools.count()

        def profile(frame, event, _):
            is_ours = frame.f_globals["__name__"].startswith("mylock")
            if is_ours and event in ("call", "c_return") and next(points) == number:
                raise KeyboardInterrupt

        return profile

    def block():
        with lock:
            pass

    lock = getattr(locks, kind)(name)
    work = lock(int) if is_decorator else block
    for number in itertools.count():
        sys.setprofile(interrupt_at(number))
        try:
            work()
        except KeyboardInterrupt:
            assert locks.lock(name, timeout=20)(int)() == 0
        else:
            break
        finally:
            sys.setprofile(None)
    assert number > 50
    assert database.claims(name) == []


def test_a_signal_handler_can_close_the_client(database, name):
    source = """
        import signal
        signal.signal(signal.SIGTERM, lambda *_: locks.close())
        locks.lock(name).acquire()
        try:
            locks.lock(name).acquire()
        except mylock.Closed:
            print("closed")
    """
    with Program.of(START + source, URL=database.url, NAME=name) as program:
        until(lambda: database.claims(name) == ["held", "waiting"])
        program.process.terminate()
        assert program.finish() == ["closed"]
    assert database.claims(name) == []


@pytest.mark.parametrize(("has_daemon", "left"), [(False, []), (True, ["held"])])
def test_the_exit_releases_unless_a_daemon_thread_may_be_at_work(database, name, has_daemon, left):
    source = f"""
        import threading, time
        locks.lock(name).acquire()
        if {has_daemon}:
            threading.Thread(target=time.sleep, args=[999], daemon=True).start()
    """
    with Program.of(START + source, URL=database.url, NAME=name) as program:
        program.finish()
    assert database.claims(name) == left


def test_g2_a_c_call_that_keeps_the_gil_loses_the_lock_and_the_next_check_says_so(database, locks, name):
    source = """
        import ctypes
        held = locks.lock(name).__enter__()
        print("holding")
        ctypes.PyDLL(None).getchar()
        print(held.is_held)
    """
    with Program.of(START + source, URL=database.url, NAME=name, TTL=str(SHORT_TTL)) as program:
        assert program.line() == "holding"
        with locks.lock(name, timeout=30):
            program.go_on()
            assert program.finish() == ["False"]


PATCH = """
        from gevent import monkey
        monkey.patch_all()
        import gevent
"""


@pytest.mark.parametrize("driver", DRIVERS)
def test_greenlets_take_turns_and_one_that_is_killed_leaves_no_claim(database, name, driver):
    source = """
        turns = []

        def work(number):
            with locks.rlock(name), locks.rlock(name):
                turns.append(number)
                gevent.sleep(0.005)
                turns.append(number)

        with locks.lock(name):
            workers = [gevent.spawn(work, number) for number in range(20)]
            with gevent.Timeout(0.1, False):
                locks.lock(name).acquire()
            workers[7].kill()
        gevent.joinall(workers, raise_error=True)
        assert turns == [number for number in range(20) if number != 7 for _ in "in"], turns
        assert not locks.lock(name).locked()
    """
    with Program.of(PATCH + START + source, URL=database.url_for(driver), NAME=name) as program:
        assert program.finish() == []


def test_under_gevent_no_thread_outlives_the_exit(database, others, name):
    """One that woke while the interpreter shut down would crash it."""
    source = """
        import atexit
        atexit.register(lambda: print(len(mylock._threads._with_hubs)))
    """
    waiting = """
        # A wait that is over before its join is answered starts no third thread.
        waits = (locks.lock(name).acquire(timeout=seconds) for seconds in (0.1, 0.5, 2, 10))
        assert any(len(mylock._threads._with_hubs) >= 3 for _ in waits)
    """
    with others.lock(name), Program.of(PATCH + source + START + waiting, URL=database.url, NAME=name) as program:
        assert program.finish() == ["0"]


def test_under_gevent_a_pool_is_refused_and_stays_usable(database):
    source = """
        import os, mylock, sqlalchemy
        engine = sqlalchemy.create_engine(os.environ["URL"])
        engine.connect().close()
        try:
            mylock.connect(engine.raw_connection)
        except mylock.Error as refusal:
            print(refusal)
        mylock.connect(engine.url).close()
        print(engine.connect().exec_driver_sql("SELECT 1").scalar())
    """
    with Program.of(PATCH + source, URL=database.url_for("pymysql")) as program:
        refusal, answer = program.finish()
    assert "engine.url" in refusal and answer == "1"


def test_g2_a_busy_greenlet_keeps_its_lock_and_is_told_of_a_loss(database, locks, name):
    source = """
        try:
            with locks.lock(name) as held:
                print("holding")
                monkey.get_original("select", "select")([sys.stdin], [], [])
                print(held.is_held)
                work = gevent.spawn(gevent.sleep, 999)
                held.on_lost(work.kill)
                work.join()
        except mylock.Lost as lost:
            print(lost.reason)
    """
    with Program.of(PATCH + START + source, URL=database.url, NAME=name, TTL=str(SHORT_TTL)) as program:
        assert program.line() == "holding"
        with pytest.raises(mylock.Busy):
            locks.lock(name, timeout=1.5 * SHORT_TTL).acquire()
        program.go_on()
        assert program.line() == "True"
        database.break_lock(name)
        assert program.finish() == ["broken"]
