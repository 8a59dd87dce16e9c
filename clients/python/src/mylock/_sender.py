"""The client's thread, which runs the engine and makes its calls.

Callers only post jobs to it and wait for signals. So an interrupt, a signal handler or a finalizer can come at any
point of theirs, and find nothing half changed.
"""

import atexit
import itertools
import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mylock import _threads
from mylock._clock import NEVER, now
from mylock._engine import PATIENCE, Engine
from mylock._hosts import Hosts
from mylock._link import Link, Reply, Wait
from mylock._request import Call, Claim
from mylock._threads import Log, Signal

# How long closing waits for the holders' callbacks.
TIME_TO_STOP = 2.0
_PING_WHILE_BUSY = 0.25
# Keeps the connection known to firewalls, and replaces a dead one before it is needed.
_PING_WHILE_IDLE = 10.0
_WAIT_LINK_UNUSED_FOR = 10.0
_running: set["Sender"] = set()


class Sender:
    def __init__(self, hosts: Hosts, holder: str, ttl: float) -> None:
        self.process = _threads.process()
        self.hosts = hosts
        self.ids = itertools.count(1)
        self.ended = Signal()
        # The ends of the loss callbacks that have yet to return.
        self.callbacks: set[Signal] = set()
        # Whether closing left locks to run out.
        self.has_left_locks = False
        self.log = Log()
        self.engine = Engine(holder, ttl, self._block, self.log.warn)
        self._jobs = _threads.inbox()
        self._link: Link | None = None
        self._idle_wait_links: list[Link] = []
        self._waits = 0
        self._is_forgotten = False
        self._flushed = Signal()
        self._next_tick = self._release_at = self._stop_at = NEVER

    def connect(self, seconds: float, wait: Wait) -> Link:
        self._link = self.hosts.connect(self.engine.greeting(), seconds, wait)
        self.engine.seen["installation"] = self._link.login.rows[0]["installation"]
        return self._link

    def start(self) -> None:
        _threads.start("client", self._run)

    def post(self, action: Callable[..., object], *arguments: object) -> None:
        """Has the client's thread call `action`. The methods below are for that thread."""
        self._jobs.put(partial(action, *arguments))
        if self.ended.is_set:
            self._run_late_jobs()

    def close(self) -> None:
        if not self.engine.is_closed:
            self.has_left_locks = self.engine.has_claims()
            self._release_at = now() + TIME_TO_STOP
            self.engine.close()

    def forget(self) -> None:
        """Closes it once nothing is held or awaited."""
        self._is_forgotten = True

    def flush(self, flushed: Signal) -> None:
        """Sets `flushed` once there is nothing to send."""
        self._flushed = flushed

    def _run(self) -> None:
        _running.add(self)
        try:
            self._make_calls()
        finally:
            # Also after a MemoryError, say, since callers would otherwise wait for ever.
            self.close()
            self.has_left_locks = self.has_left_locks and self.engine.unclosed is not None
            self.hosts.give_up()
            self._close_wait_links(unused_for=0)
            if self._link:
                self._link.close()
                # A server counts and logs a connection that ends without a goodbye.
                self._link.closed.wait(0.1)
            self.log.close()
            _running.discard(self)
            self.ended.set()
            self._run_late_jobs()

    def _make_calls(self) -> None:
        engine = self.engine
        while now() < self._stop_at and (self._stop_at == NEVER or engine.side_calls):
            last_used = self._link.last_used if self._link else engine.retry_at() - _PING_WHILE_IDLE
            ping_due = last_used + (_PING_WHILE_BUSY if engine.has_claims() else _PING_WHILE_IDLE)
            call_due = engine.due()
            due = max(engine.retry_at(), min(call_due, ping_due))
            if call_due > now():
                self._flushed.set()
            if due <= now():
                self._make_call(is_ping_due=ping_due <= now())
                due = 0
            self._serve_until(due)

    def _run_late_jobs(self) -> None:
        """A closed engine only refuses and ends requests, which any thread can do."""
        with suppress(queue.Empty):
            while True:
                self._jobs.get_nowait()()

    def _tidy(self) -> None:
        if self._is_forgotten and not self.engine.has_claims():
            self.close()
        if self.engine.is_closed and self._stop_at == NEVER and (not self.callbacks or now() >= self._release_at):
            self._stop_at = now() + (PATIENCE if self.has_left_locks else 0.5)
        self.engine.close_lost_leases(at_once=self._stop_at != NEVER)
        self._close_wait_links(unused_for=_WAIT_LINK_UNUSED_FOR)

    def _make_call(self, is_ping_due: bool) -> None:
        call = None
        try:
            link = self._link or self.connect(self.engine.timeout(), self._wait)
            if call := self.engine.next() or (Call("ping") if is_ping_due else None):
                self.engine.answered(call, link.send(call).result(self.engine.timeout(), self._wait))
        except Exception as failure:  # noqa: BLE001 - the drivers' exceptions share no base
            if self._link:
                self._link.close()
            self._link = None
            self._close_wait_links(unused_for=0)
            self.engine.call_failed(call, failure)

    def _wait(self, signal: Signal, seconds: float) -> bool:
        """Goes on serving meanwhile, so that holders are told in time although a call is stuck (G2)."""
        deadline = now() + seconds
        signal.listen(partial(self._jobs.put, lambda: None))
        while not signal.is_set and now() < min(deadline, self._stop_at):
            self._serve_until(deadline)
        return signal.is_set

    def _serve_until(self, deadline: float) -> None:
        """Waits for a job, and runs those that have gathered."""
        # The queue's clock may skip a suspend, so it must not sleep long while there are locks to lose.
        longest = _PING_WHILE_BUSY if self.engine.has_claims() or self.engine.is_closed else _PING_WHILE_IDLE
        with suppress(queue.Empty):
            self._jobs.get(timeout=max(0, min(deadline - now(), self._next_tick - now(), longest)))()
            for _ in range(self._jobs.qsize()):
                self._jobs.get()()
        self._next_tick = self.engine.tick()
        self._tidy()

    def _block(self, claim: Claim) -> bool:
        """Starts a mylock_wait, if a connection may be spent on that."""
        if not self._link or self._waits >= self.hosts.max_connections - 1:
            return False
        call = Call("wait", claim.hex_name, claim.token)
        if self._idle_wait_links:
            link = self._idle_wait_links.pop()
            reply = link.send(call)
        else:
            try:
                link = Link(self._link.host, self.hosts.are_own, self.hosts.database, call)
            except RuntimeError:
                # No thread can be started. Polling will do.
                return False
            reply = link.login
        self._waits += 1
        reply.listen(partial(self.post, self._woken, claim, link, reply))
        return True

    def _woken(self, claim: Claim, link: Link, reply: Reply) -> None:
        self._waits -= 1
        if reply.failure or self.engine.is_closed or not self._link or link.host is not self._link.host:
            link.close()
        else:
            self._idle_wait_links.append(link)
        self.engine.woken(claim, [] if reply.failure else reply.rows)

    def _close_wait_links(self, unused_for: float) -> None:
        while self._idle_wait_links and now() - self._idle_wait_links[0].last_used >= unused_for:
            self._idle_wait_links.pop(0).close()


@atexit.register
def _finish_at_exit() -> None:
    """Sends the last releases. What is still held is released only if no daemon thread could be at work under it."""
    for sender in _running.copy():
        if sender.process == _threads.process():
            if _threads.is_alone():
                sender.post(sender.close)
                sender.ended.wait(TIME_TO_STOP)
            else:
                sender.post(sender.flush, flushed := Signal())
                flushed.wait(TIME_TO_STOP)
    _threads.join_hubs(TIME_TO_STOP)
