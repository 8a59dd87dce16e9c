"""The clock, and a set of deadlines."""

import heapq
import itertools
import math
import sys
import time
from collections.abc import Hashable
from functools import partial
from typing import Generic, TypeVar

NEVER = math.inf
Key = TypeVar("Key", bound=Hashable)

# Trust must run out while the machine sleeps (G2), and time.monotonic stands still then on these two.
if sys.platform == "linux":
    now = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":
    now = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
else:
    now = time.monotonic


class Deadlines(Generic[Key]):
    """At most one time for each key."""

    def __init__(self) -> None:
        self._current: dict[Key, tuple[float, int, Key]] = {}
        self._heap: list[tuple[float, int, Key]] = []
        self._order = itertools.count()

    def get(self, key: Key) -> float:
        return self._current[key][0] if key in self._current else NEVER

    def set(self, key: Key, due: float) -> None:
        self._current.pop(key, None)
        if due != NEVER:
            self._current[key] = (due, next(self._order), key)
            heapq.heappush(self._heap, self._current[key])
        if len(self._heap) > 2 * len(self._current):
            self._heap = sorted(self._current.values())

    def earliest(self) -> float:
        while self._heap and self._current.get(self._heap[0][2]) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else NEVER

    def pop(self) -> Key:
        self.earliest()
        return self._current.pop(heapq.heappop(self._heap)[2])[2]
