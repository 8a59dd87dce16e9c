"""Cuts each form of URL into its parts, and looks its words up in the table that all clients share."""

import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote

from ._sql import read

FORM = "write it as mysql://user:password@host:port/database"
_ENCODE = "percent-encode # @ / ? & % in each part, as %23 %40 %2F %3F %26 %25"
_CONNECTOR_J, _MARIADB_JDBC = "jdbc:mysql", "jdbc:mariadb"
# `urlsplit` takes one host only, and its errors may quote the password.
_URL = re.compile(r"(?s)(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@/?#]*)(?:/([^@/?#]*))?(?:\?(.*))?")
_GO = re.compile(r"(?s)(?:(.*)@)?(?:tcp\(([^?]*)\)|unix\(([^?]*)\)|(?<=.@)(?:tcp)?)/([^/?]*)(?:\?(.*))?")
_TRUTH = dict.fromkeys(("yes", "on", "1"), "true") | dict.fromkeys(("no", "off", "0"), "false")


@dataclass
class Parts:
    """A part that the URL lacks is empty."""

    dialect: str
    hosts: str
    # Each option's name, and its value as written unless it is bare.
    options: list[tuple[str, str | None]] = field(repr=False)
    # The user, password, database and socket.
    fields: dict[str, str] = field(repr=False)

    @property
    def is_jdbc(self) -> bool:
        return self.dialect in (_CONNECTOR_J, _MARIADB_JDBC)


def cut(url: str) -> Parts:
    # A reader of `.env` files that knows no quoting leaves the quotes on.
    url = re.sub(r"(?s)\A(['\"])(.*)\1\Z", r"\2", url.strip())
    require(not url.lower().startswith("sqlite:"), f"is for SQLite, which the Python client lacks; {FORM}")
    if not (start := re.match(r"(?a)[\w.:+-]*://", url)):
        return _cut_go(url)
    scheme = start[0].lower()
    require(
        not re.match(r"jdbc:m.*(balance|replication|failover|aurora|\+srv)", scheme),
        "is of a kind that spreads calls over servers, and locks need the one that takes writes;"
        " list the hosts as jdbc:mysql://host1,host2/database, and mylock finds it",
    )
    require(scheme in _meanings(), f"is of no known kind; {FORM}")
    return _cut_url(_meanings()[scheme].removeprefix("dialect="), url[start.end() :])


def _cut_url(dialect: str, rest: str) -> Parts:
    stray = f"has a stray #, @, / or ?; {_ENCODE}"
    if not (found := _URL.fullmatch(rest)):
        raise ValueError(f"the URL {stray}")
    user, password, hosts, database, query = found.groups("")
    options = _options(query)
    # With this option, it is MariaDB's driver that reads a jdbc:mysql: URL.
    if dialect == _CONNECTOR_J and "permitMysqlScheme" in dict(options):
        dialect = _MARIADB_JDBC
    require(not set(query) & set({_MARIADB_JDBC: "", _CONNECTOR_J: "#"}.get(dialect, "#@")), stray)
    fields = {"user": user, "password": password, "database": database}
    # Django's way to name a socket.
    if hosts.upper().startswith("%2F"):
        fields["socket"], hosts = hosts, ""
    # Go's tools for migrations put its form of address in a URL.
    hosts = re.sub(r"\Atcp\((.*)\)\Z", r"\1", hosts)
    return Parts(dialect, hosts, options, {name: decode(dialect, text) for name, text in fields.items()})


def _cut_go(text: str) -> Parts:
    """Cuts `user:password@tcp(host:port)/database?options`, whose user and password are not encoded."""
    if not (found := _GO.fullmatch(text)):
        raise ValueError(f"the URL is of no known kind; {FORM}")
    account, hosts, socket, database, query = found.groups("")
    user, _, password = account.partition(":")
    if found[2] is None and found[3] is None:
        hosts = "127.0.0.1"
    fields = {"user": user, "password": password, "database": decode("go", database), "socket": socket}
    return Parts("go", hosts, _options(query), fields)


def _options(query: str) -> list[tuple[str, str | None]]:
    options = (option.partition("=") for option in query.split("&") if option)
    return [(name, value if sign else None) for name, sign, value in options]


def decode(dialect: str, text: str) -> str:
    if dialect == _MARIADB_JDBC:
        return text
    if dialect == _CONNECTOR_J:
        text = text.strip().replace("+", " ")
    # A UnicodeError would carry the password.
    decoded = unquote(text, errors="surrogateescape")
    is_bad = re.search("%(?![0-9a-fA-F]{2})", text) or re.search("[\ud800-\udfff]", decoded)
    require(not is_bad, f"has a % that does not encode UTF-8 text; {_ENCODE}")
    return decoded


def meaning_of(dialect: str, name: str, value: str | None) -> str | None:
    """Looks an option up, by the rules in the table's header. `value` is None for a bare one."""
    value = re.sub("[^a-z0-9]", "", "true" if value is None else value.lower())
    spellings = (
        f"{scope}{form}{ending}"
        for form in (name.lower(), squeeze(name))
        for scope in (f"{dialect}/", "")
        for ending in (f"={_TRUTH.get(value, value)}", "")
    )
    return next(filter(None, map(_meanings().get, spellings)), None) if is_plain(name) else None


def squeeze(name: str) -> str:
    """Returns what the spellings `ssl-mode`, `ssl_mode` and `sslMode` have in common."""
    return re.sub("[-_]", "", name.lower())


def is_plain(name: str) -> bool:
    """Whether this looks like the name of an option, and not like one that has run into its value."""
    return bool(re.fullmatch(r"(?a)[\w.-]*", name))


@cache
def _meanings() -> dict[str, str]:
    table = re.sub("(?m)^ *#.*\n", "", read("shared/url-options.txt"))
    blocks = re.findall(r"(?m)^(\S.*)((?:\n .*)+)", table)
    return {spelling: meaning for meaning, spellings in blocks for spelling in spellings.split()}


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"the URL {fault}")
