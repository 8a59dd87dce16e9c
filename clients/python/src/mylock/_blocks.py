"""Ties each `with` statement to its own acquisition.

Python looks `__exit__` up just before it calls `__enter__`, and keeps the result until the block has ended. So that
object tells one block from another, whichever task or thread leaves it, as happens in generators. Its end also shows
that the block is over, even if an interrupt came before the first line of `__exit__`.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from mylock._entries import Entry

Method = TypeVar("Method", bound=Callable[..., Any])
_starting = threading.local()


class Block:
    def __init__(self, lock: object, leave: Callable[..., object]) -> None:
        self.entry: Entry | None = None
        self._lock, self._frame, self._leave = id(lock), id(sys._getframe(2)), weakref.ref(leave)

    @staticmethod
    def starting(lock: object) -> "Block | None":
        """Returns the block that is calling `__enter__`, unless that was called by hand."""
        block: Block | None = vars(_starting).pop("block", None)
        return block if block and (block._lock, block._frame) == (id(lock), id(sys._getframe(2))) else None

    def own(self, entry: Entry) -> None:
        if leave := self._leave():
            self.entry = entry
            entry.backstop = weakref.ref(leave, lambda _: entry.falls_to(self) and entry.drop())


class _Exit:
    def __init__(self, method: Callable[..., object]) -> None:
        self._method = method

    def __get__(self, lock: object, kind: type | None = None) -> Callable[..., object]:
        if lock is None:
            return self._method
        leave = partial(self._method, lock)
        leave.keywords["block"] = _starting.block = Block(lock, leave)
        return leave


def per_block(method: Method) -> Method:
    """Has `__exit__` or `__aexit__` called with the keyword `block`."""
    return cast(Method, _Exit(method))
