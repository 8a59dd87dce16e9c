"""Turns a URL into the arguments of PyMySQL, mysqlclient or Oracle's connector."""

import ssl
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ._errors import CLEARTEXT_ADVICE, Error, code
from ._sql import Connect, Connection
from ._url import Url

_TLS_OPTIONAL = ("DISABLED", "PREFERRED")
# A bit of the capabilities in the server's greeting.
_OFFERS_TLS = 0x800
_PLUGIN_NOT_ALLOWED = 5010


def connectors(url: Url, timeout: int) -> list[Connect]:
    """Returns a function that connects for each of the URL's hosts, in order."""
    name = url.driver if _is_able(url) else "pymysql"
    driver, connect_with = _load(name), _DRIVERS[name][2]

    def connect(host: str, port: int) -> Connection:
        arguments = {"host": host, "port": port, "user": url.user, "password": _password(url)}
        arguments |= _given(database=url.database, unix_socket=url.socket, charset="utf8mb4", autocommit=True)
        arguments |= _given(connect_timeout=timeout, read_timeout=timeout, write_timeout=timeout)
        if url.ssl_files and name != "pymysql":
            # These drivers would report a bad file as they do an outage.
            _context(url)
        return connect_with(driver, url, arguments)

    return [partial(connect, host, port) for host, port in url.hosts]


def _load(name: str) -> Any:
    module, package, _ = _DRIVERS[name]
    try:
        return import_module(module)
    except ImportError as failure:
        raise Error(f"the URL's driver cannot be imported; run `pip install {package}`") from failure


def _is_able(url: Url) -> bool:
    """Whether the URL's driver can log in as safely as the URL asks. PyMySQL always can, and stands in."""
    driver, is_connector = _load(url.driver), url.driver == "mysqlconnector"
    if url.driver == "pymysql":
        return True
    if url.allows_cleartext or "capath" in url.ssl_files:
        return False
    # Over TLS, its pure-Python form adds the system's CAs to ssl-ca, and sends clear text to any server that asks.
    if is_connector and (url.use_pure or not driver.HAVE_CEXT):
        return url.ssl_mode == "DISABLED"
    # Before 3.3, MariaDB's library cannot be kept from sending clear text.
    if not is_connector and driver.get_client_info().startswith(("3.0.", "3.1.", "3.2.", "10.")):
        return False
    is_tls_optional = url.ssl_mode in _TLS_OPTIONAL
    if url.socket and not is_tls_optional:
        return False
    if "ca" in url.ssl_files:
        return True
    # Without a CA, these would log in to a server that has no TLS.
    if is_connector:
        return is_tls_optional
    if _has_mariadbs_library(driver):
        return is_tls_optional and not url.ssl_files
    return url.ssl_mode != "VERIFY_IDENTITY"


def _offers_tls(connection: Connection) -> bool:
    return bool(connection.server_capabilities & _OFFERS_TLS)


def _has_mariadbs_library(mysqldb: Any) -> bool:
    return bool(mysqldb.get_client_info().startswith("3."))


def _pymysql(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    # It would encode text as latin1.
    arguments["password"] = arguments["password"].encode()
    arguments["auth_plugin_map"] = dict.fromkeys(("mysql_clear_password", "dialog"), partial(_guard_cleartext, url))
    if url.ssl_mode not in _TLS_OPTIONAL:
        return driver.connect(**arguments, ssl=_context(url))
    connection = driver.connect(**arguments, ssl_disabled=True, defer_connect=True)
    if url.ssl_mode == "PREFERRED":
        # As an argument, a context makes TLS a must. PyMySQL's own loads the system's CAs, which is slow.
        connection.ssl, connection.ctx = True, _context(url)
    connection.connect()
    return connection


def _guard_cleartext(url: Url, connection: Connection) -> object:
    """Returns PyMySQL's handler for a request for the bare password. With None, it sends it."""
    is_private = url.socket or (url.ssl_mode != "DISABLED" and _offers_tls(connection))

    def refuse(_request: object) -> None:
        raise Error(f"the server asks for the password in clear text; {CLEARTEXT_ADVICE}")

    return None if url.allows_cleartext and is_private else SimpleNamespace(authenticate=refuse)


def _mysqldb(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    # To the C library, "localhost" in lower case means a socket, whatever the port.
    arguments["host"] = "localhost" if url.socket else arguments["host"].replace("localhost", "LOCALHOST")
    if _has_mariadbs_library(driver):
        arguments["read_default_file"] = str(Path(__file__).with_name("logins.cnf"))
    try:
        connection = driver.connect(**arguments, **_given(ssl=url.ssl_files), ssl_mode=url.ssl_mode)
        # To MariaDB's library PREFERRED means no TLS, and REQUIRED is safe only on a server that is known to offer it.
        if url.ssl_mode == "PREFERRED" and _has_mariadbs_library(driver) and _offers_tls(connection):
            connection.close()
            return driver.connect(**arguments, ssl_mode="REQUIRED")
        return connection
    except driver.Error as failure:
        if code(failure) != _PLUGIN_NOT_ALLOWED:
            raise
    # The library's text for that error is garbage, which leaves the exception unsafe to read. So it is not chained.
    raise Error(f"the server asks for a plugin that mysqlclient lacks, or for clear text; {CLEARTEXT_ADVICE}")


def _mysqlconnector(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    arguments |= {f"ssl_{key}": path for key, path in url.ssl_files.items()}
    arguments |= _given(ssl_disabled=url.ssl_mode == "DISABLED", use_pure=url.use_pure)
    # Unless it checks the host's name too, it accepts a server without TLS.
    arguments |= dict.fromkeys(("ssl_verify_cert", "ssl_verify_identity"), "VERIFY" in url.ssl_mode)
    # MariaDB 10.11 lacks the connector's default collation.
    return driver.connect(**arguments, collation="utf8mb4_general_ci")


_DRIVERS = {
    "pymysql": ("pymysql", "PyMySQL", _pymysql),
    "mysqldb": ("MySQLdb", "mysqlclient", _mysqldb),
    "mysqlconnector": ("mysql.connector", "mysql-connector-python", _mysqlconnector),
}


def _context(url: Url) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = url.ssl_mode == "VERIFY_IDENTITY"
    try:
        if "VERIFY" not in url.ssl_mode:
            context.verify_mode = ssl.CERT_NONE
        elif not url.ssl_files.keys() & {"ca", "capath"}:
            context.load_default_certs()
        if "ca" in url.ssl_files:
            context.load_verify_locations(url.ssl_files["ca"])
        if "capath" in url.ssl_files:
            # OpenSSL itself would find only the files that are named by their hash.
            for file in Path(url.ssl_files["capath"]).iterdir():
                with suppress(OSError):
                    context.load_verify_locations(file)
        if "cert" in url.ssl_files:
            # Without a password, OpenSSL would ask on the terminal for that of an encrypted key.
            context.load_cert_chain(url.ssl_files["cert"], url.ssl_files["key"], password="")
    except OSError as failure:
        files = ", ".join(f"ssl-{key}={path}" for key, path in url.ssl_files.items())
        raise Error(f"cannot load {files}: {failure}; give readable PEM files, with no passphrase") from failure
    return context


def _password(url: Url) -> str:
    if not url.password_file:
        return url.password
    try:
        # A UnicodeError would carry the password.
        return Path(url.password_file).read_text("utf-8-sig", errors="replace").partition("\n")[0]
    except OSError as failure:
        raise Error(f"cannot read the password-file: {failure}; check its path and permissions") from failure


def _given(**arguments: object) -> dict[str, object]:
    return {key: value for key, value in arguments.items() if value}
