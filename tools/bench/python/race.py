"""The loop of race.rs for the Python client, with a thread for each task. harness.rs describes the input."""

import itertools
import json
import os
import platform
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from typing import TypedDict

import mylock


@dataclass(frozen=True)
class Plan:
    clients: int
    tasks: int
    names: int
    first_order: int
    warm_up_ns: int
    window_ns: int
    long_holds: int
    long_hold_ms: int

    def name_of(self, task: int, cycles: int) -> str:
        if self.first_order:
            return f"order/{self.first_order + cycles * self.tasks + task}"
        return f"bench/{task % self.names}"


class Tally(TypedDict):
    grants: int
    waits_ms: list[float]


class Resource:
    """What a name protects."""

    def __init__(self) -> None:
        self._taken = threading.Lock()
        self._grants = 0

    def occupy(self, plan: Plan) -> None:
        if not self._taken.acquire(blocking=False):
            raise RuntimeError("two holders at once")
        self._grants += 1
        if self._grants <= plan.long_holds:
            time.sleep(plan.long_hold_ms / 1000)
        else:
            os.sched_yield()
        self._taken.release()


class Race:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._resources = [Resource() for _ in range(plan.names)]
        self._start = threading.Barrier(plan.tasks, action=self._start_clock)
        self._opens = 0

    def run(self, url: str) -> list[Tally]:
        plan = self._plan
        with ExitStack() as stack:
            clients = [
                stack.enter_context(mylock.connect(url)) for _ in range(plan.clients)
            ]
            threads = stack.enter_context(ThreadPoolExecutor(plan.tasks))
            tasks = [
                threads.submit(self._cycle, clients[task % plan.clients], task)
                for task in range(plan.tasks)
            ]
            for finished in as_completed(tasks):
                if failure := finished.exception():
                    # The other threads may be waiting for ever.
                    traceback.print_exception(failure)
                    os._exit(1)
        return [task.result() for task in tasks]

    def _start_clock(self) -> None:
        self._opens = time.monotonic_ns() + self._plan.warm_up_ns

    def _cycle(self, client: mylock.Client, task: int) -> Tally:
        plan = self._plan
        with client.lock(f"rehearsal/{task}"):
            pass
        self._start.wait()
        opens, closes = self._opens, self._opens + plan.window_ns
        tally = Tally(grants=0, waits_ms=[])
        for cycles in itertools.count():
            if (asked := time.monotonic_ns()) >= closes:
                break
            with client.lock(plan.name_of(task, cycles)):
                granted = time.monotonic_ns()
                self._resources[task % plan.names].occupy(plan)
            if granted >= opens:
                tally["waits_ms"].append((granted - max(asked, opens)) / 1e6)
                tally["grants"] += granted < closes
        return tally


def main() -> None:
    print(
        f"Python {platform.python_version()}, PyMySQL {version('PyMySQL')}", flush=True
    )
    for line in sys.stdin:
        _, url, *numbers = line.split()
        race = Race(Plan(*map(int, numbers)))
        print(json.dumps(race.run(url)), flush=True)


if __name__ == "__main__":
    main()
