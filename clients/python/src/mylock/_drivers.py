"""Turns a URL into the arguments of PyMySQL, mysqlclient or Oracle's connector."""

import ssl
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ._errors import Error
from ._sql import Connect, Connection, run
from ._url import Url


def connectors(url: Url, timeout: int) -> list[Connect]:
    """Returns a function that connects for each of the URL's hosts, in order."""
    module, package, _ = _DRIVERS[url.driver]
    try:
        driver = import_module(module)
    except ImportError as failure:
        raise Error(f"the URL's driver cannot be imported; run `pip install {package}`") from failure
    return [partial(_connect, driver, url, host, port, timeout) for host, port in url.hosts]


def _connect(driver: Any, url: Url, host: str, port: int, timeout: int) -> Connection:
    arguments: dict[str, Any] = {"host": host, "port": port, "user": url.user, "charset": "utf8mb4", "autocommit": True}
    arguments |= dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), timeout)
    arguments |= _given(password=_password(url), database=url.database, unix_socket=url.socket)
    return _DRIVERS[url.driver][2](driver, url, arguments)


def _pymysql(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    arguments["password"] = arguments.get("password", "").encode()
    if url.ssl_mode not in ("DISABLED", "PREFERRED"):
        return driver.connect(**arguments, ssl=_context(url))
    connection = driver.connect(**arguments, ssl_disabled=True, defer_connect=True)
    if url.ssl_mode == "PREFERRED":
        connection.ssl, connection.ctx = True, _context(url)
    connection.connect()
    return connection


def _mysqldb(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    files = _given(ca=url.ssl_ca, cert=url.ssl_cert, key=url.ssl_key)
    return _checked(url, driver.connect(**arguments, ssl_mode=url.ssl_mode, **_given(ssl=files)))


def _mysqlconnector(driver: Any, url: Url, arguments: dict[str, Any]) -> Connection:
    arguments |= _given(ssl_ca=url.ssl_ca, ssl_cert=url.ssl_cert, ssl_key=url.ssl_key, use_pure=url.use_pure)
    arguments |= _given(ssl_disabled=url.ssl_mode == "DISABLED", ssl_verify_cert="VERIFY" in url.ssl_mode)
    arguments |= _given(ssl_verify_identity=url.ssl_mode == "VERIFY_IDENTITY")
    return _checked(url, driver.connect(**arguments, collation="utf8mb4_general_ci"))


_DRIVERS = {
    "pymysql": ("pymysql", "PyMySQL", _pymysql),
    "mysqldb": ("MySQLdb", "mysqlclient", _mysqldb),
    "mysqlconnector": ("mysql.connector", "mysql-connector-python", _mysqlconnector),
}


def _checked(url: Url, connection: Connection) -> Connection:
    if (
        url.ssl_mode not in ("DISABLED", "PREFERRED")
        and not run(connection, "SHOW STATUS LIKE 'Ssl_cipher'")[0]["Value"]
    ):
        connection.close()
        raise Error("the URL requires TLS, and the server does not offer it")
    return connection


def _context(url: Url) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = url.ssl_mode == "VERIFY_IDENTITY"
    try:
        if "VERIFY" not in url.ssl_mode:
            context.verify_mode = ssl.CERT_NONE
        elif url.ssl_ca:
            context.load_verify_locations(url.ssl_ca)
        else:
            context.load_default_certs()
        if url.ssl_cert:
            context.load_cert_chain(url.ssl_cert, url.ssl_key, password="")
    except OSError as failure:
        raise Error(f"cannot load ssl-ca, ssl-cert or ssl-key: {failure}; check the files") from failure
    return context


def _password(url: Url) -> str:
    if not url.password_file:
        return url.password
    try:
        return Path(url.password_file).read_text("utf-8-sig", "replace").partition("\n")[0]
    except OSError as failure:
        raise Error(f"cannot read the password-file: {failure}; check its path and permissions") from failure


def _given(**arguments: object) -> dict[str, object]:
    return {key: value for key, value in arguments.items() if value}
