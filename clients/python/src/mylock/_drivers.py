"""Turns a URL into the arguments of PyMySQL, mysqlclient or Oracle's connector."""

import ssl
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ._errors import Error
from ._sql import Connect, Connection
from ._url import Url

_TLS_OPTIONAL = ("DISABLED", "PREFERRED")
# A bit of the capabilities in the server's greeting.
_OFFERS_TLS = 0x800


def connectors(url: Url, timeout: int) -> list[Connect]:
    """Returns a function that connects for each of the URL's hosts, in order."""
    module, package, connect_with = _DRIVERS[url.driver]
    try:
        driver = import_module(module)
    except ImportError as failure:
        raise Error(f"the URL's driver cannot be imported; run `pip install {package}`") from failure
    if url.driver != "pymysql" and (lack := _lack(driver, url)):
        raise Error(f"{package} cannot {lack}; start the URL with mysql+pymysql://, which can")

    def connect(host: str, port: int) -> Connection:
        arguments = {"host": host, "port": port, "user": url.user, "password": _password(url)}
        arguments |= _given(database=url.database, unix_socket=url.socket, charset="utf8mb4", autocommit=True)
        arguments |= _given(connect_timeout=timeout, read_timeout=timeout, write_timeout=timeout)
        if url.ssl_files and url.driver != "pymysql":
            # These drivers would report a bad file as they do an outage.
            _context(url)
        return connect_with(driver, url, arguments)

    return [partial(connect, host, port) for host, port in url.hosts]


def _lack(driver: Any, url: Url) -> str | None:
    """Returns what the URL asks of TLS that mysqlclient or Oracle's connector would go without."""
    is_connector = url.driver == "mysqlconnector"
    if url.socket and url.ssl_mode not in _TLS_OPTIONAL:
        return "insist on TLS over a socket"
    if "ca" in url.ssl_files:
        is_pure = is_connector and (url.use_pure or not driver.HAVE_CEXT)
        return "trust only ssl-ca in its pure-Python form" if is_pure else None
    if url.ssl_mode == "VERIFY_IDENTITY":
        return "verify the server without ssl-ca"
    # These would log in to a server without TLS, some with the password in the clear.
    if url.ssl_mode == "REQUIRED" and (is_connector or _has_mariadbs_library(driver)):
        return "insist on TLS without ssl-ca"
    if url.ssl_files and not is_connector and _has_mariadbs_library(driver):
        return "use ssl-cert safely without ssl-ca"
    return None


def _has_mariadbs_library(mysqldb: Any) -> bool:
    return bool(mysqldb.get_client_info().startswith(("3.", "10.")))


def _pymysql(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    # It would encode text as latin1.
    arguments["password"] = arguments["password"].encode()
    if url.ssl_mode not in _TLS_OPTIONAL:
        return driver.connect(**arguments, ssl=_context(url))
    connection = driver.connect(**arguments, ssl_disabled=True, defer_connect=True)
    if url.ssl_mode == "PREFERRED":
        # As an argument, a context makes TLS a must. PyMySQL's own loads the system's CAs, which is slow.
        connection.ssl, connection.ctx = True, _context(url)
    connection.connect()
    return connection


def _mysqldb(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    # To the C library, "localhost" in lower case means a socket, whatever the port.
    arguments["host"] = "localhost" if url.socket else arguments["host"].replace("localhost", "LOCALHOST")
    connection = driver.connect(**arguments, **_given(ssl=url.ssl_files), ssl_mode=url.ssl_mode)
    # To MariaDB's library PREFERRED means no TLS, and REQUIRED is safe only on a server that is known to offer it.
    if url.ssl_mode == "PREFERRED" and _has_mariadbs_library(driver) and connection.server_capabilities & _OFFERS_TLS:
        connection.close()
        return driver.connect(**arguments, ssl_mode="REQUIRED")
    return connection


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
        elif "ca" in url.ssl_files:
            context.load_verify_locations(url.ssl_files["ca"])
        else:
            context.load_default_certs()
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
