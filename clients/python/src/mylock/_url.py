"""Reads a URL. No message quotes a part of it that could be a mistyped password."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

_FORM = "write it as mysql://user:password@host:port/database"
_ENCODE = "percent-encode # @ / ? % in each part, as %23 %40 %2F %3F %25"
# `urlsplit` takes one host only, and its errors may quote the password.
_PARTS = re.compile(r"(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@/?#]*)(?:/([^@/?#]*))?(?:\?([^@#]*))?")
_SCHEME = re.compile(r"(?:mysql|mariadb)(?:\+(?:(mysqldb|mysqlconnector)|pymysql|aiomysql|asyncmy))?")
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::([0-9]{1,5}))?")
# From the weakest to the strongest.
_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_OPTIONS = ("ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "password-file", "max-connections")
_CHECKS = ("ssl-verify-cert", "ssl-verify-identity", "ssl-check-hostname")
_FLAGS = ("use-pure", "ssl-disabled", *_CHECKS)
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
# These shape an application's own queries, and cannot matter to a lock.
_IGNORED = re.compile(
    "charset|collation|use-unicode|binary-prefix|(connect|connection|read|write)-timeout|autocommit|sql-mode|time-zone"
    "|init-command|(allow-)?local-infile|client-flags?|compress|buffered|raw|(get|raise-on)-warnings|program-name"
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
    ssl_mode: str
    # Those of "ca", "cert" and "key" that are in use.
    ssl_files: dict[str, str] = field(hash=False)


def parse(url: str) -> Url:
    """Raises ValueError for a bad URL. It reads no file and asks no server."""
    start, _, rest = url.strip().partition("://")
    _require(not start.lower().startswith("sqlite"), f"is for SQLite, which the Python client lacks; {_FORM}")
    if not (scheme := _SCHEME.fullmatch(start.lower())):
        raise ValueError(f"the URL is of no known kind; {_FORM}, or with mysql+mysqldb or mysql+mysqlconnector")
    if not (parts := _PARTS.fullmatch(rest)):
        raise ValueError(f"the URL has a stray #, @, / or ?; {_ENCODE}")
    user, password, hosts, database, query = parts.groups("")
    _require(user, f"names no user; {_FORM}")
    driver, options = scheme[1] or "pymysql", _options(query)
    socket, password_file = options.get("socket"), options.get("password-file")
    limit = options.get("max-connections", "4")
    _require(hosts or socket, f"names no host or socket; {_FORM}")
    _require(not (socket and "," in hosts), "has both a socket and several hosts; keep one or the other")
    _require(not (password and password_file), "has both a password and a password-file; keep one")
    _require(("ssl-cert" in options) == ("ssl-key" in options), "has only one of ssl-cert and ssl-key; give both")
    _require(re.fullmatch("[1-9][0-9]{0,2}|1000", limit), "option max-connections must be a number from 1 to 1000")
    mode = _ssl_mode(options, f"&{query}" if driver == "pymysql" else "")
    files = {key: path for key in ("ca", "cert", "key") if (path := options.get(f"ssl-{key}")) and mode != "DISABLED"}
    addresses = tuple(map(_address, (hosts or "localhost").split(",")))
    login = _decode(user), _decode(password), _decode(database) or None
    return Url(driver, addresses, *login, int(limit), _is_on(options, "use-pure"), socket, password_file, mode, files)


def _options(query: str) -> dict[str, str]:
    """Returns the options under mylock's spelling, which SQLAlchemy's differs from."""
    options: dict[str, str] = {}
    for option in filter(None, query.split("&")):
        written, _, value = option.partition("=")
        key = written.replace("unix_socket", "socket").replace("_", "-")
        is_known = key in _OPTIONS + _FLAGS or _IGNORED.fullmatch(key)
        _require(is_known, f"has an unknown option {written!r}; the options are {', '.join(_OPTIONS)}")
        _require(key not in options, f"gives {key} twice; keep one")
        _require(value or key not in _OPTIONS, f"option {written} is empty; give it a value")
        _require(value.lower() in _TRUTH or key not in _FLAGS, f"option {written} must be true or false")
        options[key] = _decode(value)
    return options


def _ssl_mode(options: dict[str, str], pymysql_query: str) -> str:
    """Returns the strongest mode that any option asks for."""
    mode = options.get("ssl-mode", "DISABLED" if _is_on(options, "ssl-disabled") else "PREFERRED").upper()
    _require(mode in _MODES, f"option ssl-mode must be one of {', '.join(_MODES)}")
    is_off = mode == "DISABLED" or _is_on(options, "ssl-disabled")
    # On PyMySQL, SQLAlchemy's spellings ask for more than mylock's: ssl_cert for TLS, ssl_ca for the host's name too.
    has_lone_ca = "&ssl_ca=" in pymysql_query and not options.keys() & {"ssl-mode", *_CHECKS}
    if _is_on(options, "ssl-verify-identity", "ssl-check-hostname") or (has_lone_ca and not is_off):
        mode = "VERIFY_IDENTITY"
    elif _is_on(options, "ssl-verify-cert") or ("ssl-ca" in options and not is_off):
        mode = max(mode, "VERIFY_CA", key=_MODES.index)
    elif mode == "PREFERRED" and re.search("&ssl_(cert|check_hostname)=", pymysql_query):
        mode = "REQUIRED"
    _require(mode == "DISABLED" or not is_off, "both turns TLS off and asks for it; keep one")
    _require(mode != "VERIFY_CA" or "ssl-ca" in options, "needs ssl-ca for VERIFY_CA; give it, or use VERIFY_IDENTITY")
    return mode


def _is_on(options: dict[str, str], *flags: str) -> bool:
    return any(_TRUTH[options.get(flag, "false").lower()] for flag in flags)


def _address(text: str) -> tuple[str, int]:
    if not (host := _HOST.fullmatch(text)) or not 0 < (port := int(host[3] or 3306)) < 65536:
        raise ValueError(f"the URL has a bad host or port; {_FORM}")
    return host[1] or host[2], port


def _decode(text: str) -> str:
    # A UnicodeError would carry the password.
    decoded = unquote(text, errors="surrogateescape")
    is_bad = re.search("%(?![0-9a-fA-F]{2})", text) or re.search("[\0\ud800-\udfff]", decoded)
    _require(not is_bad, f"has a NUL, or a % that does not encode UTF-8 text; {_ENCODE}")
    return decoded


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"the URL {fault}")
