import asyncio
import itertools
import signal
import types

import pytest
from support import SHORT_TTL, Program, until, write_doc_file

import mylock


@types.coroutine
def cancelled_at(number, is_late, coroutine):
    """Cancels the task at that await: at once, or just as what it awaits has happened."""
    task, resume, value = asyncio.current_task(), coroutine.send, None
    for count in itertools.count():
        try:
            awaited = resume(value)
        except StopIteration as end:
            return end.value
        if count == number and is_late and awaited:
            awaited.add_done_callback(lambda _: task.cancel())
        elif count == number:
            task.cancel()
        try:
            resume, value = coroutine.send, (yield awaited)
        except asyncio.CancelledError as cancellation:
            resume, value = coroutine.throw, cancellation


async def block(locks, name):
    async with locks.lock(name):
        await asyncio.sleep(0)


async def reentered(locks, name):
    async with locks.rlock(name), locks.rlock(name):
        await asyncio.sleep(0)


async def decorated(locks, name):
    await locks.multi(name, name + "/second")(asyncio.sleep)(0)


async def timed_out(locks, name):
    async with locks.lock(name):
        assert not await locks.lock(name).acquire_async(timeout=0.05)


async def waiting_for_loss(locks, name):
    with pytest.raises(mylock.Lost):
        async with locks.lock(name, max_hold=0.1) as held:
            await held.lost()


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("work", [block, reentered, decorated, timed_out, waiting_for_loss])
def test_g7_a_task_that_is_cancelled_at_any_await_leaves_no_claim(locks, database, name, work, is_late):
    async def main():
        for number in itertools.count():

            async def run(number=number):
                await cancelled_at(number, is_late, work(locks, name))

            task = asyncio.create_task(run())
            await asyncio.wait([task])
            # A later request of the same client is behind whatever the cancelled one has sent.
            async with locks.lock(name, timeout=20):
                until(lambda: database.claims(name) == ["held"])
            if not task.cancelled():
                task.result()
                return number

    assert asyncio.run(main()) >= 2


def test_g7_a_task_that_is_cancelled_at_the_grant_keeps_no_minimum_hold(locks, database, name):
    async def main():
        with pytest.raises(asyncio.CancelledError):
            await cancelled_at(0, True, locks.lock(name, min_hold=3600).acquire_async())

    asyncio.run(main())
    assert locks.lock(name).acquire(timeout=20)


def test_an_rlock_belongs_to_one_task(locks, name):
    async def main():
        async with locks.rlock(name):
            assert await locks.rlock(name).acquire_async(False)
            await locks.rlock(name).release_async()
            assert not await asyncio.create_task(locks.rlock(name).acquire_async(False))

    asyncio.run(main())


@pytest.mark.parametrize("kind", ["rlock", "semaphore"])
def test_g7_a_generator_that_another_task_closes_releases_its_own_lock(locks, database, name, kind):
    lock = locks.rlock(name) if kind == "rlock" else locks.semaphore(name, 2)

    async def rows():
        async with lock as held:
            yield held

    async def finish(generator):
        async for _ in generator:
            pass

    async def main():
        bystander = await lock.__aenter__() if kind == "semaphore" else None
        for end in (finish, lambda generator: generator.aclose()):
            held = await anext(generator := rows())
            await asyncio.ensure_future(end(generator))
            assert not held.is_held
        assert not bystander or bystander.is_held

    asyncio.run(main())
    until(lambda: database.claims(name) == ["held"] * (kind == "semaphore"))


def test_a_blocked_event_loop_keeps_its_lock(database, others, name):
    async def main():
        async with mylock.connect(database.url, ttl=SHORT_TTL) as locks, locks.lock(name) as held:
            assert not others.lock(name).acquire(timeout=1.5 * SHORT_TTL)
            held.check()

    asyncio.run(main())


def test_g2_a_loss_wakes_its_tasks_on_their_loop(locks, database, name):
    async def main():
        async with locks.lock(name) as held:
            told = asyncio.Event()
            held.on_lost(told.set)
            breaking = asyncio.create_task(asyncio.to_thread(database.break_lock, name))
            await told.wait()
            assert (await held.lost()).reason == "broken"
            await breaking

    with pytest.raises(mylock.Lost):
        asyncio.run(main(), debug=True)


def test_g1_a_grant_that_is_lost_before_the_loop_wakes_is_not_entered(locks, database, name):
    async def main():
        entering = asyncio.create_task(locks.lock(name, max_hold=0.2).__aenter__())
        await asyncio.sleep(0)
        locks.lock(name).acquire()
        await entering

    with pytest.raises(mylock.Lost):
        asyncio.run(main())


def test_the_manuals_leader_steps_down_and_is_followed(database, locks, tmp_path):
    write_doc_file(tmp_path, "leader.py")
    election = locks.election("scheduler")

    def candidate(address):
        return Program("leader.py", address, cwd=tmp_path, MYLOCK_URL=database.url)

    with candidate("first") as first:
        assert first.line().startswith("leading")
        with candidate("second") as second:
            until(lambda: database.claims("scheduler") == ["held", "waiting"])
            assert asyncio.run(election.leader_async()) == "first"

            database.break_lock("scheduler")
            until(lambda: first.line() == "no longer leading: broken")
            assert second.line().startswith("leading")
            assert election.leader() == "second"

            second.process.send_signal(signal.SIGINT)
            second.process.wait()
            assert first.line().startswith("leading")
            assert database.claims("scheduler") == ["held"]
