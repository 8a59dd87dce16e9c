"""The faces of a lock. The conformance scenarios cover what they share with every client."""

import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import pytest
from support import until

import mylock


def in_thread(function, *arguments):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def test_only_a_call_that_asks_for_a_try_gets_false(locks, others, name):
    lock = locks.lock(name, timeout=0)
    with others.lock(name):
        assert lock.locked()
        assert lock.acquire(False) is False
        assert lock.acquire(timeout=timedelta(milliseconds=50)) is False
        with pytest.raises(mylock.Busy):
            lock.acquire()
        with pytest.raises(mylock.Busy), lock:
            pytest.fail("entered")
    assert not lock.locked()
    assert lock.acquire() is True


@pytest.mark.parametrize("kind", ["lock", "rlock", "semaphore"])
def test_it_does_what_its_namesake_in_threading_does(locks, name, kind):
    def outcome(step, lock):
        try:
            return step(lock)
        except (RuntimeError, ValueError) as failure:
            return type(failure)

    steps = [
        lambda lock: lock.release(),
        lambda lock: lock.acquire(False, 1),
        lambda lock: lock.acquire(),
        lambda lock: lock.acquire(blocking=False),
        lambda lock: lock.acquire(timeout=0.05),
        lambda lock: in_thread(lock.acquire, False),
        lambda lock: in_thread(lock.release),
        *[lambda lock: lock.release()] * 4,
        lambda lock: lock.acquire(True, 0),
    ]
    ours, theirs = {
        "lock": (locks.lock(name), threading.Lock()),
        "rlock": (locks.rlock(name), threading.RLock()),
        "semaphore": (locks.semaphore(name, 2), threading.BoundedSemaphore(2)),
    }[kind]
    assert [outcome(step, ours) for step in steps] == [outcome(step, theirs) for step in steps]


@pytest.mark.parametrize("kind", ["lock", "rlock"])
def test_a_condition_works_on_it(locks, database, name, kind):
    condition, news = threading.Condition(getattr(locks, kind)(name)), []

    def tell():
        with condition:
            news.append("ready")
            condition.notify()

    with condition, ThreadPoolExecutor(1) as thread:
        thread.submit(tell)
        assert condition.wait_for(lambda: news, 30) == ["ready"]
        assert database.claims(name) == ["held"]
    assert database.claims(name) == []


def test_a_condition_gets_its_lock_back_whatever_the_timeout(locks, others, database, name):
    def take_over():
        with others.lock(name):
            until(lambda: database.claims(name) == ["held", "waiting"])

    with ThreadPoolExecutor(1) as thread, (lock := locks.lock(name, timeout=0)):
        taken_over = thread.submit(take_over)
        until(lambda: database.claims(name) == ["held", "waiting"])
        assert not threading.Condition(lock).wait(0)
        assert database.claims(name) == ["held"]
    taken_over.result()
    assert database.claims(name) == []


def test_g1_a_condition_whose_lock_is_lost_spares_the_next_holder(locks, database, name):
    lock = locks.lock(name)
    condition = threading.Condition(lock)
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(mylock.Lost), condition as first:
            database.break_lock(name)
            until(lambda: not first.is_held)
            second = thread.submit(lock.__enter__).result()
            condition.wait(0)
        second.check()


def test_g1_a_generator_that_is_collected_keeps_its_lock_to_the_end_of_its_block(locks, name):
    lock, seen = locks.lock(name), []

    def rows(cycle):
        with lock as held:
            try:
                yield
            finally:
                seen.append(held.is_held)

    cycle = []
    cycle.append(rows(cycle))
    next(cycle[0])
    del cycle
    gc.collect()
    assert seen == [True]
    assert not lock.locked()


def test_g1_each_block_releases_its_own_permit_and_nothing_else_does(locks, name):
    semaphore = locks.semaphore(name, 3)

    def rows():
        with semaphore as held:
            yield held

    first, second = rows(), rows()
    with ExitStack() as stack:
        looked_up = semaphore.__exit__
        holds = [stack.enter_context(semaphore), next(first), next(second)]
        del looked_up
        in_thread(list, first)
        assert [held.is_held for held in holds] == [True, False, True]
        second.close()
    assert not semaphore.locked()


def test_g1_threads_that_share_a_semaphore_each_release_their_own_permit(locks, database, name):
    semaphore, inside = locks.semaphore(name, 3), threading.BoundedSemaphore(3)

    def work(_):
        with semaphore as held:
            assert inside.acquire(False)
            assert database.claims(name).count("held") <= 3
            assert semaphore.held is held
            held.check()
            inside.release()
        return held.token

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(work, range(40)))) == 40
    assert semaphore.acquire() and semaphore.acquire()
    with pytest.raises(ValueError):
        semaphore.release(3)
    semaphore.release(2)
    assert database.claims(name) == []


def test_g8_a_holder_that_has_lost_a_shared_object_spares_the_next(locks, database, name):
    lock = locks.lock(name)
    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(mylock.Lost), lock as first:
            database.break_lock(name)
            until(lambda: not first.is_held)
            second = thread.submit(lock.__enter__).result()
        second.check()


def test_rlocks_of_one_name_are_one_lock_and_a_lost_one_is_not_entered_again(locks, database, name):
    with pytest.raises(mylock.Lost), locks.rlock(name) as outer:
        with locks.rlock(name) as inner:
            assert inner is outer
        assert database.claims(name) == ["held"]
        database.break_lock(name)
        until(lambda: not outer.is_held)
        with pytest.raises(mylock.Lost) as caught:
            locks.rlock(name).acquire()
        assert caught.value.reason == "broken"
    with locks.rlock(name, timeout=30) as again:
        assert again.token > outer.token


def test_a_reentrant_writer_may_read_and_a_reader_cannot_write(locks, others, name):
    both = locks.rwlock(name, reentrant=True)
    with both.write(), both.read():
        assert not others.rwlock(name).read().acquire(False)
    with both.read(), both.read(), others.rwlock(name).read(timeout=0):
        assert not both.write().acquire(False)
        with pytest.raises(RuntimeError, match="wait for its caller"):
            both.write().acquire()


def test_an_election_shows_its_leader(locks, others, name):
    assert others.election(name).leader() is None
    for value in ("it's \\ 主", ""):
        with locks.election(name).campaign(value):
            assert others.election(name).leader() == value


def test_max_hold_ends_a_holder_that_hangs(locks, others, name):
    told = threading.Event()
    with pytest.raises(mylock.Lost) as caught, locks.lock(name, max_hold=0.5) as held:
        held.on_lost(told.set)
        with others.lock(name, timeout=30):
            assert not held.is_held
        assert told.wait(30)
    assert caught.value.reason == "max_hold"


def test_a_decorator_skips_only_for_its_own_lock(locks, others, name):
    lock = locks.lock(name, on_busy="skip")

    @lock
    def work(inner):
        """Its own text."""
        with locks.lock(inner, timeout=0):
            return lock.held.token

    assert work.__doc__ == "Its own text."
    assert work(name + "/inner") > 0
    with others.lock(name):
        assert work(name + "/inner") is None
    with others.lock(name + "/inner"), pytest.raises(mylock.Busy):
        work(name + "/inner")
    assert not lock.locked()


def test_a_decorator_refuses_work_that_would_run_after_the_release(locks, name):
    def generator():
        yield

    async def async_generator():
        yield

    async def coroutine():
        pytest.fail("it ran")

    for function in (generator, async_generator, contextmanager(generator)):
        with pytest.raises(TypeError, match="generator"):
            locks.lock(name)(function)
    with pytest.raises(TypeError, match="async def"):
        locks.lock(name)(lambda: coroutine())()
    assert not locks.lock(name).locked()


BAD_ARGUMENTS = {
    "locks.lock('')": ValueError,
    "locks.lock('é' * 257)": ValueError,
    "locks.lock('\\ud800')": ValueError,
    "locks.lock(b'name')": TypeError,
    "locks.lock('a', timeout=-1)": ValueError,
    "locks.lock('a', timeout=float('nan'))": ValueError,
    "locks.lock('a', timeout='5')": TypeError,
    "locks.lock('a', timeout=True)": TypeError,
    "locks.lock('a', ttl=5)": TypeError,
    "locks.lock('a', min_hold=1e10)": ValueError,
    "locks.lock('a', max_hold=0)": ValueError,
    "locks.lock('a', on_busy='wait')": ValueError,
    "locks.lock('a', on_busy='skip').__enter__()": ValueError,
    "locks.lock('a').acquire(timeout=-2)": ValueError,
    "locks.semaphore('a', 0)": ValueError,
    "locks.semaphore('a', 1.5)": TypeError,
    "locks.multi()": ValueError,
    "locks.multi(['a', 'b'])": TypeError,
    "locks.multi(*map(str, range(1001)))": ValueError,
    "locks.multi('a', shared=True, permits=2)": ValueError,
    "locks.election('a').campaign('v' * 4097)": ValueError,
    "pickle.dumps(locks.lock('a'))": TypeError,
    "mylock.connect(None)": TypeError,
    "mylock.connect(pytest.fail, ttl=0.5)": ValueError,
    "mylock.connect(pytest.fail, holder='h' * 256)": ValueError,
    "mylock.connect(pytest.fail, database='')": ValueError,
}


def test_a_bad_argument_is_refused_before_any_round_trip(locks):
    # A round trip would now raise Closed.
    locks.close()
    for source, kind in BAD_ARGUMENTS.items():
        with pytest.raises(kind):
            eval(source)
            pytest.fail(source)


def test_names_that_are_used_once_leave_no_memory(locks, name):
    def objects_after(numbers):
        def use(number):
            with locks.rlock(f"{name}/{number}", timeout=3600, max_hold=3600) as held:
                held.on_lost(print)

        with ThreadPoolExecutor(16) as threads:
            list(threads.map(use, numbers))
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(100))
    assert objects_after(range(100, 2100)) - before < 1000


def test_an_exception_survives_pickling():
    copy = pickle.loads(pickle.dumps(mylock.Lost("gone", "broken")))
    assert (str(copy), copy.reason) == ("gone", "broken")
