"""Refuses bad arguments before any round trip."""

import inspect
from datetime import timedelta
from typing import get_args

from mylock._clock import NEVER
from mylock._endings import EXIT_CODES, Ending, Outcome

Seconds = float | timedelta
TEN_YEARS = 315_360_000


def text(value: object, what: str, fewest_bytes: int, most_bytes: int) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    # Half a surrogate pair raises UnicodeEncodeError, which is a ValueError.
    encoded = value.encode()
    if not fewest_bytes <= len(encoded) <= most_bytes:
        raise ValueError(f"{what} must have {fewest_bytes} to {most_bytes} bytes of UTF-8, not {len(encoded)}")
    # A plain str, whatever a subclass such as an enum does with equality.
    return encoded.decode()


def names(values: tuple[object, ...]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(text(value, "a lock's name", 1, 512) for value in values))
    if not 1 <= len(distinct) <= 1000:
        raise ValueError(f"a lock must have 1 to 1,000 names, not {len(distinct)}")
    return distinct


def seconds(value: object, what: str, least: float = 0, most: float = NEVER) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{what} must be seconds or a timedelta, not {type(value).__name__}")
    if not least <= number <= most:
        allowed = f"at least {least}" if most == NEVER else f"from {least} to {most:,}"
        raise ValueError(f"{what} must be {allowed} seconds, not {number}")
    # A longer time could overflow.
    return NEVER if number > 10 * TEN_YEARS else float(number)


def count(value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{what} must be an int, not {type(value).__name__}")
    if not 1 <= value < 2**32:
        raise ValueError(f"{what} must be from 1 to {2**32 - 1:,}, not {value}")
    return int(value)


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{what} must be True or False, not {type(value).__name__}")
    return value


def ending(outcome: Outcome, exit_code: object) -> Ending:
    if not isinstance(outcome, str) or outcome not in get_args(Outcome):
        raise ValueError(f'the outcome must be "ok", "failed" or "stopped", not {outcome!r}')
    if exit_code is None:
        return Ending(outcome)
    if isinstance(exit_code, bool) or not isinstance(exit_code, int):
        raise TypeError(f"exit_code must be an int, not {type(exit_code).__name__}")
    if int(exit_code) not in EXIT_CODES:
        raise ValueError(f"exit_code must be from {EXIT_CODES[0]:,} to {EXIT_CODES[-1]:,}, not {exit_code}")
    return Ending(outcome, int(exit_code))


def decorated(function: object) -> None:
    """A generator's body, also that of a context manager, would run after the release."""
    if not callable(function):
        raise TypeError(f"a lock decorates a function, not {type(function).__name__}")
    for layer in (function, inspect.unwrap(function)):
        if inspect.isgeneratorfunction(layer) or inspect.isasyncgenfunction(layer):
            raise TypeError("a lock cannot decorate a generator; use `with` inside it")
