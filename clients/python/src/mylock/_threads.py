"""Threads, and waiting for them from a thread, a greenlet or an asyncio task."""

import asyncio
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mylock._clock import NEVER, now

Job = Callable[[], object]
_PREFIX = "mylock "
_forks: list[None] = []
# The end of each thread that was started under gevent, and its process.
_with_hubs: dict["Signal", tuple[int, int]] = {}

if sys.platform != "win32":
    os.register_at_fork(after_in_child=partial(_forks.append, None))


def process() -> tuple[int, int]:
    """Tells a child from its ancestors. A process id can come again, and a fork made in C runs no hook."""
    return os.getpid(), len(_forks)


def _gevent() -> Any:
    monkey = sys.modules.get("gevent.monkey")
    return sys.modules["gevent"] if monkey and monkey.is_module_patched("socket") else None


def is_patched() -> bool:
    """Whether gevent ties each socket to the thread that made it."""
    return _gevent() is not None


def caller() -> object:
    """Returns the running task, greenlet or thread."""
    task = None
    with suppress(RuntimeError):
        task = asyncio.current_task()
    return task or (gevent.getcurrent() if (gevent := _gevent()) else threading.current_thread())


def start(name: str, work: Job) -> None:
    """Starts a daemon thread. It is a real one under gevent too, so that a busy greenlet cannot stop renewals."""
    if gevent := _gevent():
        # Has gevent import these parts now: two threads that do so at once deadlock.
        _ = gevent.get_hub().resolver
        # Oracle's connector runs a program at its first login, which gevent lets only the main thread do.
        if connector := sys.modules.get("mysql.connector.utils"):
            connector.get_platform()

        def work_with_own_hub() -> None:
            try:
                work()
            finally:
                gevent.get_hub().destroy(destroy_loop=True)
                del _with_hubs[ended]
                ended.set()

        _with_hubs[ended := Signal()] = process()
        gevent.monkey.get_original("_thread", "start_new_thread")(work_with_own_hub, ())
    else:
        threading.Thread(target=work, name=_PREFIX + name, daemon=True).start()


def is_alone() -> bool:
    """Whether the application has no other thread. Those of gevent are greenlets, which end with this one."""
    me = threading.current_thread()
    return is_patched() or all(thread is me or thread.name.startswith(_PREFIX) for thread in threading.enumerate())


def join_hubs(seconds: float) -> None:
    """A thread that wakes inside its gevent hub while the interpreter shuts down crashes the process."""
    deadline = now() + seconds
    for ended, its_process in _with_hubs.copy().items():
        if its_process == process():
            ended.wait(deadline - now())


def inbox() -> "queue.SimpleQueue[Any]":
    """Returns a queue whose `put` takes no lock, and so is safe in a signal handler or a finalizer."""
    make = gevent.monkey.get_original("queue", "SimpleQueue") if (gevent := _gevent()) else queue.SimpleQueue
    return make()


def runner(loop: asyncio.AbstractEventLoop | None) -> Callable[[Job], object]:
    """Returns a function by which any thread has a job run on `loop`, or else in a new greenlet or thread."""
    if loop:
        return loop.call_soon_threadsafe
    if gevent := _gevent():
        return partial(gevent.get_hub().loop.run_callback_threadsafe, gevent.spawn)
    return partial(start, "callback")


class Signal:
    """Something that happens once. It has no mutex, which an interrupt or a fork could leave locked."""

    def __init__(self) -> None:
        self.is_set = False
        self._listeners: dict[Job, bool] = {}

    def set(self) -> None:
        self.is_set = True
        for listener in self._listeners.copy():
            self._tell(listener)

    def listen(self, listener: Job) -> None:
        self._listeners[listener] = True
        if self.is_set:
            self._tell(listener)

    def _tell(self, listener: Job) -> None:
        if self._listeners.pop(listener, False):
            # The listener's event loop may be closed, or the interpreter may start no more threads.
            with suppress(RuntimeError):
                listener()

    def wait(self, seconds: float = NEVER) -> bool:
        deadline = now() + seconds
        gevent = _gevent()
        gate: Any = sys.modules["gevent.lock"].Semaphore() if gevent else threading.Lock()
        gate.acquire()
        wake = partial(gevent.get_hub().loop.run_callback_threadsafe, gate.release) if gevent else gate.release
        try:
            self.listen(wake)
            # In slices, since Ctrl-C does not end a wait everywhere, and gevent takes an endless one for a deadlock.
            while not self.is_set and (left := deadline - now()) > 0:
                gate.acquire(timeout=min(left, 1))
        finally:
            self._listeners.pop(wake, None)
        return self.is_set

    async def wait_async(self, seconds: float = NEVER) -> bool:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        wake = partial(loop.call_soon_threadsafe, woken.set)
        # Not wait_for, which before Python 3.12 can swallow a cancellation.
        timer = None if seconds == NEVER else loop.call_later(seconds, woken.set)
        try:
            self.listen(wake)
            await woken.wait()
        finally:
            self._listeners.pop(wake, None)
            if timer:
                timer.cancel()
        return self.is_set


class Log:
    """A handler may block, so messages wait for a thread of their own, and are dropped when too many do."""

    def __init__(self) -> None:
        self._messages: queue.SimpleQueue[str | None] | None = None

    def warn(self, message: str) -> None:
        with suppress(RuntimeError):
            if self._messages is None:
                messages = inbox()
                start("log", partial(self._write, messages))
                self._messages = messages
            if self._messages.qsize() < 256:
                self._messages.put(message)

    def close(self) -> None:
        if self._messages:
            self._messages.put(None)

    @staticmethod
    def _write(messages: "queue.SimpleQueue[str | None]") -> None:
        while message := messages.get():
            with suppress(Exception):
                logging.getLogger("mylock").warning("%s", message)
