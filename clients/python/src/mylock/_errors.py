"""The exceptions, and which of the server's errors no retry can cure."""

import re
from typing import Literal

Reason = Literal["expired", "broken", "forgotten", "closed", "released", "max_hold", "forked", "refused"]

MISUSE = 30064
NOT_HELD = 30076
CONFLICTS = (1205, 1213)
TOO_MANY_CONNECTIONS = (1040, 1203, 1226)
_DRIVERS_OWN = range(2000, 3000)

LACKS_SCHEMA = (
    "the database lacks this version's mylock schema. Check the URL, or install the schema: call mylock.install,"
    " migrate with mylock.django.install, or run `mylock init`"
)
_ADVICE = {
    1049: "check the database's name, or create it and call mylock.install",
    **dict.fromkeys((1054, 1146, 1305, 30078), LACKS_SCHEMA),
    **dict.fromkeys(
        (1044, 1045, 1142, 1143, 1370, 1698),
        "check the login, that the schema is installed, and that the account has the grants of"
        " `mylock init --print-grants`",
    ),
    **dict.fromkeys(
        (1129, 1130, 1251, 1275, 1524, 1820, 1862, 3118, 3159, 3955, 4150, 4151),
        "check the user and ssl-mode, or ask the server's administrator",
    ),
    1102: "check the database's name",
    1665: "set binlog_format to ROW or MIXED",
    **dict.fromkeys((1548, 1558, 1728, 1805), "the server cannot keep stored procedures; run mariadb-upgrade on it"),
    **dict.fromkeys(
        (1064, 1115, 1193, 1235, 1273, 1286, 1289, 8108),
        "mylock needs MySQL 8.0 or MariaDB 10.11, or later, with InnoDB and stored procedures",
    ),
}
CLEARTEXT_ADVICE = "to allow that, add the option enable-cleartext-plugin, and connect over TLS or a socket"
# The drivers give these faults no number, or that of an outage. A handshake that is cut short has none of the words.
_LOGIN_ADVICE = {
    "pynacl": "run `pip install PyNaCl`",
    "mysql_clear_password|plugin 'dialog": f"the server asks for the password in clear text; {CLEARTEXT_ADVICE}",
    "plugin.*(load|not configured|not supported)": (
        "check the user, or choose a driver that has this plugin: mysql+pymysql:// has ed25519, and mysql+mysqldb://"
        " has PARSEC with MariaDB's library 3.4"
    ),
    "ssl is required|ssl.*not support": "turn TLS on in the server, as the URL requires it",
    "certificate|unknown ca": "check ssl-ca and ssl-cert, and that the server's certificate names this host",
    "unsupported protocol|protocol version|alert handshake failure": "the server needs TLS 1.2 or later",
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
    """The lock is no longer held, and `reason` says why.

    After a break, `broken_by` is the label of whoever did it, and `break_reason` their words. Each may be None.
    """

    def __init__(
        self, message: str, reason: Reason = "expired", *, broken_by: str | None = None, break_reason: str | None = None
    ) -> None:
        super().__init__(message)
        self.reason, self.broken_by, self.break_reason = reason, broken_by, break_reason


def code(failure: BaseException | None) -> int:
    """Returns the server's error number in any driver's exception, or 0."""
    # SQLAlchemy's pools wrap the driver's exception.
    arguments = getattr(getattr(failure, "orig", failure), "args", ())
    return arguments[0] if arguments and isinstance(arguments[0], int) else 0


def is_in_set_up(failure: BaseException) -> bool:
    """Whether the server refuses the account, or lacks the schema."""
    return code(failure) in _ADVICE


def _advice(failure: BaseException) -> str | None:
    """Returns the next step, if no retry can cure the failure."""
    number = code(failure)
    # The server's own texts may quote a lock's name.
    if isinstance(failure, Error) or (number > 0 and number not in _DRIVERS_OWN):
        return _ADVICE.get(number)
    # The host's name may have any of the words.
    text = re.sub(r"(server on|server host|server at) '[^']*'", "", str(failure).lower())
    return next((advice for words, advice in _LOGIN_ADVICE.items() if re.search(words, text)), None)


def is_outage(failure: BaseException) -> bool:
    return not (_advice(failure) or code(failure) == MISUSE or isinstance(failure, Error))


def explain(failure: BaseException | None) -> Error:
    """Returns a new exception for a caller, with `failure` as its cause. None stands for no answer."""
    error: Error
    if failure is None:
        error = Unavailable("the database did not answer in time; check it and the network")
    elif is_outage(failure):
        error = Unavailable(f"the database cannot serve locks now: {failure!r}")
    else:
        error = Error(f"{failure}; {advice}" if (advice := _advice(failure)) else str(failure))
    error.__cause__ = failure
    return error
