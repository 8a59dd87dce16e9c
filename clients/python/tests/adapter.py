"""Serves the requests of conformance/README.md. Its argument is pymysql, mysqldb or mysqlconnector.

Locks are taken by asyncio tasks, or by threads if the runner connects with `blocking`.
"""

import asyncio
import contextlib
import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import mylock
from mylock import _drivers, _url

CAPABILITIES = "read write semaphore multi election reentrant min-hold blocking trust reasons watch fence fence-sql"


def answer(number, text):
    os.write(1, f"{number} {text}".replace("\n", " ").encode() + b"\n")


@contextlib.contextmanager
def answering_failures(number):
    try:
        yield
    except mylock.Busy:
        answer(number, "busy")
    except mylock.Lost as lost:
        answer(number, f"error lost {lost.reason}")
    except Exception as failure:  # noqa: BLE001 - every failure has an answer
        kinds = {mylock.Unavailable: "unavailable", mylock.Closed: "closed", ValueError: "invalid"}
        answer(number, f"error {kinds.get(type(failure), 'other')} {failure}")


class Adapter:
    def __init__(self, driver):
        self.driver = driver
        self.tasks, self.holds, self.releases, self.transactions = {}, {}, {}, {}

    async def serve(self, number, verb, *words):
        with answering_failures(number):
            text = await getattr(self, verb.replace("-", "_"))(number, *words)
            if text:
                answer(number, text)

    async def connect(self, _, url, ttl, holder, *modes):
        self.url = url.replace("mysql://", f"mysql+{self.driver}://")
        if self.driver == "mysqlconnector":
            # The form that hands an unread row to the next call.
            self.url += "&use_pure=true"
        self.holder, self.is_blocking = holder, "blocking" in modes
        self.client = mylock.connect(self.url, ttl=int(ttl) / 1000, holder=holder)
        return "ok"

    def make_lock(self, names, kind, limit, **options):
        client, name = self.client, names[0]
        return {
            "mutex": lambda: client.lock(name, **options),
            "reentrant": lambda: client.rlock(name, **options),
            "read": lambda: client.rwlock(name).read(**options),
            "write": lambda: client.rwlock(name).write(**options),
            "semaphore": lambda: client.semaphore(name, limit, **options),
            "election": lambda: client.election(name).campaign(self.holder, **options),
            "multi": lambda: client.multi(*names, shared=limit == 0, permits=limit or 1, **options),
        }[kind]()

    async def lock(self, number, hex_names, wait, kind, limit, hold):
        names = [bytes.fromhex(name[1:]).decode() for name in hex_names.split(",")]
        timeout = None if wait == "-1" else int(wait) / 1000
        lock = self.make_lock(names, kind, int(limit), timeout=timeout, min_hold=int(hold) / 1000)
        self.tasks[number] = asyncio.current_task()
        release = self.releases[number] = asyncio.get_running_loop().create_future()
        # A re-entrant lock must be released by the thread or task that took it.
        thread = ThreadPoolExecutor(1) if self.is_blocking else None

        async def call(blocking, awaitable):
            return await (asyncio.wrap_future(thread.submit(blocking)) if thread else awaitable())

        is_held = bool(thread)
        try:
            held = self.holds[number] = await call(lock.__enter__, lock.__aenter__)
            is_held = True
            answer(number, " ".join(["held", *(str(held.tokens[name]) for name in names)]))
            await release
            is_held = False
            with answering_failures(release.result()):
                await call(lock.release, lock.release_async)
                answer(release.result(), "ok")
        except asyncio.CancelledError:
            if is_held:
                with contextlib.suppress(mylock.Lost, RuntimeError, ValueError):
                    await call(lock.release, lock.release_async)
        finally:
            for table in (self.tasks, self.holds, self.releases):
                table.pop(number, None)

    async def check(self, _, lock):
        return self.trust_of(self.holds[lock])

    def trust_of(self, held):
        left = held.trust_left
        held.check()
        return f"ok {int(left * 1000)}"

    async def watch(self, number, lock):
        held = self.holds[lock]

        def report():
            with answering_failures(number):
                answer(number, self.trust_of(held))

        held.on_lost(report)

    async def release(self, number, lock):
        self.releases[lock].set_result(number)

    async def cancel(self, _, lock):
        if lock in self.tasks:
            self.tasks[lock].cancel()
            # The task takes its turn first, so the client has seen this before the next request.
            await asyncio.sleep(0)
        return "ok"

    async def fence(self, number, lock):
        held = self.holds[lock]

        def begin():
            connection = self.transactions[number] = _drivers.connectors(_url.parse(self.url), 120)[0]()
            connection.cursor().execute("START TRANSACTION")
            held.fence(connection)

        await asyncio.to_thread(begin)
        return "ok"

    async def commit(self, _, fence):
        with contextlib.closing(self.transactions.pop(fence)) as connection:
            await asyncio.to_thread(connection.commit)
        return "ok"

    async def fence_sql(self, _, lock):
        return f"ok {self.holds[lock].fence_sql()}"

    async def close(self, _):
        await (asyncio.to_thread(self.client.close) if self.is_blocking else self.client.close_async())
        return "ok"


def main():
    logging.getLogger("mylock").setLevel(logging.ERROR)
    adapter, loop = Adapter(sys.argv[1]), asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    os.write(1, f"mylock {CAPABILITIES}\n".encode())
    for line in sys.stdin:
        asyncio.run_coroutine_threadsafe(adapter.serve(*line.rstrip("\n").split(" ")), loop)
    os._exit(0)


if __name__ == "__main__":
    main()
