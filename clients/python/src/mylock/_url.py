"""Gathers what a URL asks for. No message quotes a part of it that could be a mistyped password."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ._url_forms import FORM, Parts, cut, decode, is_plain, meaning_of, require, squeeze

_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::([0-9]{1,5}))?")
# From the weakest to the strongest.
_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_OWN_OPTIONS = (
    "ssl-mode, ssl-ca, ssl-capath, ssl-cert, ssl-key, socket, user, password, password-file, database,"
    " enable-cleartext-plugin, max-connections"
)


@dataclass(frozen=True)
class Url:
    driver: str
    hosts: tuple[tuple[str, int], ...]
    user: str
    password: str = field(repr=False)
    database: str | None
    max_connections: int
    use_pure: bool
    socket: str | None
    password_file: str | None
    allows_cleartext: bool
    ssl_mode: str
    # Those of "ca", "capath", "cert" and "key" that are in use.
    ssl_files: dict[str, str] = field(hash=False)


class _Asked:
    def __init__(self) -> None:
        self.fields: dict[str, str] = {}
        # The other words of the options' meanings: for `floor=REQUIRED`, "floor" has "REQUIRED".
        self.words: defaultdict[str, set[str]] = defaultdict(set)

    def obey(self, meaning: str, value: str) -> None:
        for verb, _, what in (word.partition("=") for word in meaning.split()):
            if verb == "set":
                # Prisma writes a socket's path in brackets.
                self.set(what, re.sub(r"\A\((.*)\)\Z", r"\1", value) if what == "socket" else value)
            elif verb == "cleartext":
                self.set("enable-cleartext-plugin", what)
            else:
                self.words[verb].add(what)

    def set(self, name: str, value: str) -> None:
        require("\0" not in value, f"has a NUL in its {name}; remove it")
        require(not value or self.fields.setdefault(name, value) == value, f"gives {name} twice; keep one")

    def ssl_mode(self) -> str:
        modes = self.words["mode"]
        if "DISABLED" in modes:
            require(
                len(modes) == 1,
                "both turns TLS off and asks for it (allowPublicKeyRetrieval=false asks for it too); keep one",
            )
            return "DISABLED"
        floors = {"PREFERRED", *self.words["floor"]}
        if self.words["strict"]:
            floors.add(min({"VERIFY_IDENTITY", *self.words["lowers"]}, key=_MODES.index))
        return max(modes | floors, key=_MODES.index)


def parse(url: str) -> Url:
    """Raises ValueError for a bad URL. It reads none of the files that it names, and asks no server."""
    parts = cut(url)
    asked = _gather(parts)
    fields, mode = asked.fields, asked.ssl_mode()
    socket, limit = fields.get("socket"), fields.get("max-connections", "4")
    advice = "add the options user and password, or password-file" if parts.is_jdbc else FORM
    require("user" in fields, f"names no user; {advice}")
    names = f"{fields['user']}/{fields.get('database')}".lower()
    require(
        not re.search("passw(or)?d=", names),
        "has an option inside its user or database; begin the options with ?, and join them with &",
    )
    addresses = tuple(map(_address, (parts.hosts or "localhost").split(",")))
    require(parts.hosts or socket or parts.is_jdbc, f"names no host or socket; {FORM}")
    require(not socket or len(addresses) == 1, "has both a socket and several hosts; keep one or the other")
    require(
        not socket or parts.dialect not in ("rails", "mysqldb") or addresses[0][0] == "localhost",
        "has both a socket and a host, which its own driver would prefer; keep one or the other",
    )
    require(not fields.keys() >= {"password", "password-file"}, "has both a password and a password-file; keep one")
    require(("ssl-cert" in fields) == ("ssl-key" in fields), "has only one of ssl-cert and ssl-key; give both")
    require(re.fullmatch("[1-9][0-9]{0,2}|1000", limit), "option max-connections must be a number from 1 to 1000")
    if mode == "VERIFY_CA" and not fields.keys() & {"ssl-ca", "ssl-capath"}:
        require(parts.is_jdbc, "needs ssl-ca for VERIFY_CA; give it, or use VERIFY_IDENTITY")
        # Java's drivers then trust the public CAs, which sign for anyone: so check the name too.
        mode = "VERIFY_IDENTITY"
    files = {name.removeprefix("ssl-"): path for name, path in fields.items() if name.startswith("ssl-")}
    return Url(
        driver=parts.dialect if parts.dialect in ("mysqldb", "mysqlconnector") else "pymysql",
        hosts=addresses,
        user=fields["user"],
        password=fields.get("password", ""),
        database=fields.get("database"),
        max_connections=int(limit),
        use_pure=bool(asked.words["pure"]),
        socket=socket,
        password_file=fields.get("password-file"),
        allows_cleartext=fields.get("enable-cleartext-plugin") == "true",
        ssl_mode=mode,
        ssl_files={} if mode == "DISABLED" else files,
    )


def _gather(parts: Parts) -> _Asked:
    asked, seen = _Asked(), set()
    for name, text in parts.fields.items():
        asked.set(name, text)
    # Such an @ may be the end of a password with a stray ? in it.
    is_cut_short = any("@" in (value or "") for name, value in parts.options if name not in ("user", "password"))
    may_be_password = is_cut_short
    for number, (name, written) in enumerate(parts.options, 1):
        if (when_bare := meaning_of(parts.dialect, name, None)) == "ignore":
            continue
        value = written and decode(parts.dialect, written)
        if not (meaning := meaning_of(parts.dialect, name, value)):
            require(not when_bare, f"option {name} must be true or false")
            raise _unknown(None if may_be_password or not is_plain(name) else name, number)
        require(not meaning.startswith("refuse "), f"option {name} {meaning.removeprefix('refuse ')}")
        require(value or not re.match("set=(?!password$)", meaning), f"option {name} is empty; give it a value")
        require(squeeze(name) not in seen, f"gives {name} twice; keep one")
        seen.add(squeeze(name))
        asked.obey(meaning, value or "")
        may_be_password = is_cut_short or meaning == "set=password"
    if path := asked.fields.pop("ssl-cert-or-ca", None):
        asked.obey("set=ssl-cert" if "ssl-key" in asked.fields else "set=ssl-ca floor=VERIFY_CA", path)
    return asked


def _unknown(name: str | None, number: int) -> ValueError:
    hidden = f"(number {number}, not shown: it may be part of a password, in which & and ? must be percent-encoded)"
    return ValueError(
        f"the URL has an unknown option {repr(name) if name else hidden}; correct or remove it."
        f" mylock's own options are {_OWN_OPTIONS}"
    )


def _address(text: str) -> tuple[str, int]:
    if not (host := _HOST.fullmatch(text)) or not 0 < (port := int(host[3] or 3306)) < 65536:
        raise ValueError(f"the URL has a bad host or port; {FORM}")
    return host[1] or host[2], port
