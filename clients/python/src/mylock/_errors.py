"""The exceptions, and which of the server's errors no retry can cure."""

from typing import Literal

Reason = Literal["expired", "broken", "forgotten", "closed", "released", "max_hold", "forked", "refused"]

MISUSE = 30064
NOT_HELD = 30076
CONFLICTS = (1205, 1213)
TOO_MANY_CONNECTIONS = (1040, 1203, 1226)

_ADVICE = {
    1049: "check the database's name, or create it and call mylock.install",
    **dict.fromkeys(
        (1054, 1146, 1305, 30078),
        "the database lacks this version's mylock schema. Check the URL, or install the schema: call mylock.install,"
        " migrate with mylock.django.install, or run `mylock init`",
    ),
    **dict.fromkeys(
        (1044, 1045, 1142, 1143, 1370, 1698),
        "check the login, that the schema is installed, and that the account has the grants of"
        " `mylock init --print-grants`",
    ),
}


class Error(Exception):
    """The base of mylock's exceptions. It is raised itself for a fault in the set-up, such as a missing schema."""


class Busy(Error):
    """Someone else has the lock, or a claim ahead."""


class Unavailable(Error):
    """The database did not answer in time, or cannot grant now. That says nothing of who has the lock."""


class Closed(Error):
    """The client has been closed."""


class Lost(Error):
    """The lock is no longer held, and `reason` says why."""

    def __init__(self, message: str, reason: Reason = "expired") -> None:
        super().__init__(message)
        self.reason = reason


def code(failure: BaseException | None) -> int:
    """Returns the server's error number in any driver's exception, or 0."""
    # SQLAlchemy's pools wrap the driver's exception.
    arguments = getattr(getattr(failure, "orig", failure), "args", ())
    return arguments[0] if arguments and isinstance(arguments[0], int) else 0


def is_in_set_up(failure: BaseException) -> bool:
    """Whether the schema or a privilege is missing."""
    return code(failure) in _ADVICE


def is_outage(failure: BaseException) -> bool:
    return not (is_in_set_up(failure) or code(failure) == MISUSE or isinstance(failure, Error))


def explain(failure: BaseException | None) -> Error:
    """Returns a new exception for a caller, with `failure` as its cause. None stands for no answer."""
    error: Error
    if failure is None:
        error = Unavailable("the database did not answer in time; check it and the network")
    elif is_outage(failure):
        error = Unavailable(f"the database cannot serve locks now: {failure!r}")
    else:
        error = Error(f"{failure}; {_ADVICE[code(failure)]}" if is_in_set_up(failure) else str(failure))
    error.__cause__ = failure
    return error
