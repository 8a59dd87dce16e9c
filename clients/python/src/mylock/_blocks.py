"""Ties each `with` statement to its own acquisition.

Python looks `__exit__` up just before it calls `__enter__`, and keeps the result until the block has ended. So that
object tells one block from another, whichever task or thread leaves it, as happens in generators. Its end also shows
that the block is over, even if an interrupt came before the first line of `__exit__`.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from dis import opname
from functools import partial
from typing import Any, TypeVar, cast

from mylock._entries import Entry

Method = TypeVar("Method", bound=Callable[..., Any])
_STARTS_OF_A_BLOCK = ("SETUP_WITH", "BEFORE_WITH", "BEFORE_ASYNC_WITH", "LOAD_SPECIAL")
_starting = threading.local()


class Block:
    def __init__(self, lock: object, leave: Callable[..., object]) -> None:
        self.entry: Entry | None = None
        # Only the block refers to this. So its callback is not called by the collector of cycles, which would do that
        # before it closes a generator, and so before the block's own `finally`.
        self.backstop: object = None
        self._lock, self._leave = id(lock), weakref.ref(leave)

    @staticmethod
    def starting(lock: object) -> "Block | None":
        """Returns the block that is calling `__enter__`, unless that was called by hand."""
        block: Block | None = vars(_starting).pop("block", None)
        return block if block and block._lock == id(lock) else None

    def own(self, entry: Entry) -> None:
        if leave := self._leave():
            self.entry, entry.has_block = entry, True
            self.backstop = weakref.ref(leave, lambda _: entry.falls_to(self) and entry.drop())


class _Exit:
    def __init__(self, method: Callable[..., object]) -> None:
        self._method = method

    def __get__(self, lock: object, kind: type | None = None) -> Callable[..., object]:
        if lock is None:
            return self._method
        leave, caller = partial(self._method, lock), sys._getframe(1)
        if opname[caller.f_code.co_code[caller.f_lasti]] in _STARTS_OF_A_BLOCK:
            leave.keywords["block"] = _starting.block = Block(lock, leave)
        return leave


def per_block(method: Method) -> Method:
    """Has `__exit__` or `__aexit__` called with the keyword `block`."""
    return cast(Method, _Exit(method))
