"""URLs, and what each driver makes of them."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import traceback
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import mysql.connector
import MySQLdb
import pymysql
import pytest
from cryptography import x509
from support import DRIVERS, ROOT, STORES, until, url_for

import mylock
from mylock._drivers import connectors
from mylock._errors import Error, code, is_outage
from mylock._sql import run
from mylock._url import parse

SECRET = "hunter2"
PASSWORD = " pä€😀#@/?%:+ "
# It means 127.0.0.1, under which name MariaDB's library 3.4 skips the check of the name.
ANOTHER_NAME = "127.1"


@pytest.mark.parametrize(
    ("scheme", "driver"),
    [
        ("mysql", "pymysql"),
        ("MariaDB", "pymysql"),
        ("mysql+pymysql", "pymysql"),
        ("mysql+aiomysql", "pymysql"),
        ("mariadb+asyncmy", "pymysql"),
        ("mariadb+mysqldb", "mysqldb"),
        ("MYSQL+MySQLConnector", "mysqlconnector"),
    ],
)
def test_the_scheme_chooses_the_driver(scheme, driver):
    assert parse(f" {scheme}://u@h/db\n").driver == driver


def meaning(text):
    """Returns what a URL means, in the words of the shared cases."""
    url = parse(text)
    assert SECRET not in repr(url)
    return {
        "hosts": [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in url.hosts],
        "password": url.password or None,
        "cleartext": url.allows_cleartext,
        **{key: getattr(url, key) for key in ("user", "password_file", "database", "socket", "ssl_mode")},
        **{f"ssl_{key}": url.ssl_files.get(key) for key in ("ca", "capath", "cert", "key")},
        "max_connections": url.max_connections,
    }


def assert_refused(url, message):
    with pytest.raises(ValueError, match=re.escape(message)) as refusal:
        parse(url)
    assert SECRET not in "".join(traceback.format_exception(refusal.value))
    assert refusal.value.__context__ is None


def test_each_shared_url_has_its_meaning_or_is_refused_without_its_password():
    shared = json.loads((ROOT / "conformance/urls.json").read_text(encoding="utf-8"))
    for case in shared["cases"]:
        print(url := case.pop("url"))
        if "refusal" in case:
            assert_refused(url, case["refusal"])
        else:
            assert meaning(url) == shared["defaults"] | case


def test_the_defaults():
    url = parse("mysql://u@h")
    assert (url.database, url.max_connections, url.ssl_mode) == (None, 4, "PREFERRED")


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ("ssl_mode=required", "REQUIRED"),
        ("ssl-ca=c", "VERIFY_CA"),
        ("ssl-ca=c&ssl-mode=REQUIRED", "VERIFY_CA"),
        ("ssl-ca=c&ssl-mode=DISABLED", "DISABLED"),
        ("ssl_ca=c&ssl_verify_cert=false", "VERIFY_CA"),
        ("ssl_ca=c", "VERIFY_IDENTITY"),
        ("ssl_ca=c&ssl_check_hostname=false", "VERIFY_CA"),
        ("ssl_ca=c&ssl_verify_identity=false", "VERIFY_CA"),
        ("ssl_ca=c&ssl_mode=VERIFY_CA", "VERIFY_CA"),
        ("ssl_ca=c&ssl_mode=VERIFY_IDENTITY&ssl_check_hostname=false", "VERIFY_IDENTITY"),
        ("ssl_verify_identity=True", "VERIFY_IDENTITY"),
        ("ssl_check_hostname=1", "VERIFY_IDENTITY"),
        ("ssl_check_hostname=false", "REQUIRED"),
        ("ssl_cert=c&ssl_key=k", "REQUIRED"),
        ("ssl-cert=c&ssl-key=k", "PREFERRED"),
        ("ssl_disabled=true", "DISABLED"),
        ("ssl_disabled=false", "PREFERRED"),
    ],
)
def test_the_strongest_mode_that_an_option_asks_for_holds(options, mode):
    assert parse(f"mysql://u@h/db?{options}").ssl_mode == mode


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "no known kind"),
        ("u:{}@h/db", "no known kind"),
        ("postgresql://u:{}@h/db", "no known kind"),
        ("mysql+ssh://u:{}@h/db", "no known kind"),
        ("sqlite::memory:", "SQLite"),
        ("sqlite:///locks.db", "SQLite"),
        *((f"mysql://u:{text}@h/db", "percent-encode") for text in ("{}#x", "x@{}", "1/{}", "x?{}", "{}%", "{}%ff")),
        ("mysql://u:{}%00@h/db", "NUL"),
        ("mysql://u:{}/db", "no user"),
        ("mysql://u:{}@/db", "no host"),
        *((f"mysql://u:{{}}@{host}/db", "bad host") for host in ("h:x", "h:0", "h:65536", "a,", "::1", "[::1", "a..b")),
        ("mysql://u:{}@h/db?pasword={}", "unknown option 'pasword'"),
        ("mysql://u:{}@h/db?ssl_cipher=x", "ciphers"),
        ("mysql://u:{}@h/db?socket=a&unix_socket=b", "twice"),
        ("mysql://u:{}@a,b/db?socket=s", "several hosts"),
        ("mysql://u:{}@h/db?password-file=f", "both a password"),
        ("mysql://u:{}@h/db?ssl-ca=", "empty"),
        ("mysql://u:{}@h/db?ssl-cert=c", "give both"),
        ("mysql://u:{}@h/db?ssl-mode=on", "must be one of"),
        ("mysql://u:{}@h/db?ssl-mode=VERIFY_CA", "needs ssl-ca"),
        ("mysql://u:{}@h/db?ssl_verify_cert=true", "needs ssl-ca"),
        ("mysql://u:{}@h/db?ssl_verify_cert=maybe", "true or false"),
        ("mysql://u:{}@h/db?ssl_disabled=true&ssl-mode=REQUIRED", "turns TLS off"),
        ("mysql://u:{}@h/db?ssl-mode=DISABLED&ssl_verify_identity=true", "turns TLS off"),
        *((f"mysql://u:{{}}@h/db?max-connections={limit}", "1 to 1000") for limit in ("0", "1001", "x")),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, message):
    assert_refused(url.replace("{}", SECRET), message)


def test_a_missing_driver_is_named():
    program = "from mylock import _drivers, _url; _drivers.connectors(_url.parse('mysql+mysqldb://u@h/db'), 1)"
    # Without the site's packages, no driver is installed.
    environment = {"PYTHONPATH": str(Path(__file__).parents[1] / "src")}
    result = subprocess.run([sys.executable, "-S", "-c", program], env=environment, capture_output=True, check=False)
    assert b"pip install mysqlclient" in result.stderr


@pytest.fixture(scope="module")
def servers(store, certificates):
    """Servers of these tests' own, one with TLS and one without."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mylock"
    installed = {
        "mysql9": cache / "mysql-9/bin/mysqld",
        "mysql84": cache / "mysql-8.4/bin/mysqld",
        "mysql80": cache / "mysql-8.0.28/bin/mysqld",
        "maria11": cache / "mariadb-11.8/bin/mariadbd",
    }
    program = Path(os.environ.get(f"MYLOCK_TEST_{store.upper()}_SERVER") or installed.get(store, "/usr/sbin/mariadbd"))
    common = ["--no-defaults", "--innodb-use-native-aio=OFF", *(["--user=root"] if os.geteuid() == 0 else [])]
    if store.startswith("maria"):
        common += ["--innodb-log-file-size=16M", "--character-set-server=utf8mb4"]
        initialise = [
            program.parents[1] / "bin/mariadb-install-db",
            *common,
            "--auth-root-authentication-method=normal",
        ]
        initialise += ["--skip-test-db"]
    else:
        common += ["--loose-innodb-redo-log-capacity=16M", "--mysqlx=OFF", "--performance-schema=OFF"]
        initialise = [program, *common, "--initialize-insecure"]
    files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
    with_tls = [f"--ssl-{option}={certificates / file}" for option, file in files.items()]
    without_tls = "--tls-version=" if store in {"mysql9", "mysql84"} else "--skip-ssl"
    with ExitStack() as stack:
        # A socket's path must be short, and a disk makes initialising slow.
        memory = "/dev/shm" if os.path.isdir("/dev/shm") else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=memory)))
        subprocess.run([*initialise, f"--datadir={folder}/tls"], check=True, capture_output=True)
        shutil.copytree(folder / "tls", folder / "plain")
        yield SimpleNamespace(
            tls=stack.enter_context(serving([program, *common, *with_tls], folder / "tls")),
            plain=stack.enter_context(serving([program, *common, without_tls], folder / "plain")),
        )


@contextmanager
def serving(command, data):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    path = f"{data}/socket"
    options = [f"--datadir={data}", f"--socket={path}", f"--port={port}", "--bind-address=127.0.0.1"]

    def root():
        assert process.poll() is None, "the server has ended"
        with suppress(pymysql.OperationalError):
            return pymysql.connect(unix_socket=path, user="root", ssl_disabled=True)

    with subprocess.Popen([*command, *options]) as process:
        try:
            with until(root) as connection:
                connection.query("CREATE DATABASE `dä`")
                yield SimpleNamespace(port=port, socket=path, root=connection)
        finally:
            process.kill()


@pytest.fixture(params=[*DRIVERS, "pure"])
def driver(request):
    return request.param


def has_mariadbs_library(driver):
    return driver == "mysqldb" and MySQLdb.get_client_info().startswith(("3.", "10."))


def url_of(driver, rest):
    return parse(url_for(driver, rest))


@pytest.fixture
def connector(driver, certificates, monkeypatch):
    """Makes a connector with a new account."""
    monkeypatch.chdir(certificates)

    def make(server, options="", host="localhost", password=PASSWORD, require="NONE", timeout=5):
        user = f"ü{uuid.uuid4().hex[:16]}"
        server.root.query(f"CREATE USER `{user}` IDENTIFIED BY '{PASSWORD}' REQUIRE {require}")
        server.root.query(f"GRANT SELECT ON `dä`.* TO `{user}`")
        if driver != "pymysql" and not has_mariadbs_library(driver) and require == "NONE":
            # The others cannot log in to MySQL without TLS until it has cached the password.
            pymysql.connect(unix_socket=server.socket, user=user, password=PASSWORD.encode(), ssl_disabled=True).close()
        url = url_of(driver, f"{user}:{quote(password, safe='')}@{host}:{server.port}/d%C3%A4?{options}")
        return connectors(url, timeout)[0]

    return make


def uses_tls(connect):
    with closing(connect()) as connection:
        return bool(run(connection, "SHOW STATUS LIKE 'Ssl_cipher'")[0]["Value"])


def assert_tls_fails(connect):
    with pytest.raises(Exception, match="SSL|TLS") as failure:
        connect()
    assert not is_outage(failure.value)


def test_a_connection_has_autocommit_and_utf8mb4(servers, connector):
    with closing(connector(servers.tls, "charset=latin1&autocommit=false")()) as connection:
        query = "SELECT @@autocommit a, @@character_set_client c, DATABASE() d, '😀' t"
        assert run(connection, query) == [{"a": 1, "c": "utf8mb4", "d": "dä", "t": "😀"}]


def test_each_host_has_a_connector_in_order(servers, driver):
    ports = [servers.plain.port, servers.tls.port]
    url = url_of(driver, f"root@127.0.0.1:{ports[0]},[::ffff:127.0.0.1]:{ports[1]}?")
    for connect, port in zip(connectors(url, 5), ports, strict=True):
        with closing(connect()) as connection:
            assert run(connection, "SELECT @@port p") == [{"p": port}]


def test_a_socket_replaces_the_host(servers, connector, driver):
    # Beside any other host, a URL for mysqlclient may not name a socket.
    host = "localhost" if driver == "mysqldb" else "127.0.0.1"
    for server in servers.tls, servers.plain:
        with closing(connector(server, f"socket={server.socket}", host=host)()) as connection:
            query = "SELECT host h FROM information_schema.processlist WHERE id = CONNECTION_ID()"
            assert run(connection, query) == [{"h": "localhost"}]


def test_tls_is_used_on_a_socket_if_it_is_required(servers, connector):
    assert uses_tls(connector(servers.tls, f"socket={servers.tls.socket}&ssl-mode=REQUIRED"))


def test_the_password_file_is_read_for_each_connection(servers, connector, tmp_path):
    file = tmp_path / "password"
    connect = connector(servers.tls, f"password-file={file}", password="")
    with pytest.raises(Error, match="password-file"):
        connect()
    file.write_text(SECRET)
    with pytest.raises(Exception, match="denied") as failure:
        connect()
    assert code(failure.value) == 1045
    assert SECRET not in "".join(traceback.format_exception(failure.value))
    file.write_bytes(f"\ufeff{PASSWORD}\r\nmore\n".encode())
    connect().close()


def test_by_default_tls_is_used_where_it_is_offered(servers, connector):
    assert uses_tls(connector(servers.tls))
    assert not uses_tls(connector(servers.plain))
    assert not uses_tls(connector(servers.tls, "ssl-mode=DISABLED&ssl-ca=missing.pem"))


def test_required_refuses_a_server_without_tls(servers, connector):
    assert uses_tls(connector(servers.tls, "ssl-mode=REQUIRED"))
    assert_tls_fails(connector(servers.plain, "ssl-mode=REQUIRED"))


@pytest.mark.parametrize("mode", ["VERIFY_CA", "VERIFY_IDENTITY"])
def test_only_the_given_ca_is_trusted(servers, connector, driver, mode, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    ca = tmp_path / "rotated.pem"
    options = f"ssl-mode={mode}&ssl-ca={ca}"
    connect = connector(servers.tls, options)
    with pytest.raises(Error, match="ssl-ca"):
        connect()
    shutil.copy("other.pem", ca)
    assert_tls_fails(connect)
    shutil.copy("ca.pem", ca)
    assert uses_tls(connect)
    assert_tls_fails(connector(servers.plain, options))
    under_another_name = connector(servers.tls, options, host=ANOTHER_NAME)
    if (
        mode == "VERIFY_IDENTITY"
        or (driver == "mysqlconnector" and mysql.connector.HAVE_CEXT)
        or has_mariadbs_library(driver)
    ):
        assert_tls_fails(under_another_name)
    else:
        assert uses_tls(under_another_name)


def test_without_a_ca_verify_identity_trusts_the_system(servers, connector, monkeypatch):
    options = "ssl-mode=VERIFY_IDENTITY"
    assert_tls_fails(connector(servers.tls, options))
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert uses_tls(connector(servers.tls, options))
    assert_tls_fails(connector(servers.tls, options, host=ANOTHER_NAME))
    assert_tls_fails(connector(servers.plain, options))


def test_a_folder_of_cas_is_trusted_alone(servers, connector, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    connect = connector(servers.tls, f"ssl-capath={tmp_path}")
    shutil.copy("other.pem", tmp_path)
    (tmp_path / "README").write_text("Not a certificate.")
    assert_tls_fails(connect)
    shutil.copy("ca.pem", tmp_path)
    assert uses_tls(connect)


def test_a_version_1_certificate_is_taken(servers, connector):
    assert x509.load_pem_x509_certificate(Path("server.pem").read_bytes()).version == x509.Version.v1
    for options in "", "ssl-mode=REQUIRED", "ssl-ca=ca.pem":
        assert uses_tls(connector(servers.tls, options))


def test_a_login_that_no_retry_can_cure_is_no_outage(servers, driver):
    user = f"u{uuid.uuid4().hex[:16]}"
    servers.tls.root.query(f"CREATE USER {user} ACCOUNT LOCK")
    url = url_for(driver, f"{user}@127.0.0.1:{servers.tls.port}/d%C3%A4?")
    with pytest.raises(Error, match="locked") as failure:
        mylock.connect(url)
    assert type(failure.value) is Error


@pytest.mark.parametrize("store", [store for store in STORES if store == "mariadb"], indirect=True)
def test_ed25519_logs_in_or_the_error_says_what_is_missing(servers, driver, monkeypatch):
    root, user = servers.plain.root, f"u{uuid.uuid4().hex[:16]}"
    root.query("INSTALL SONAME 'auth_ed25519'")
    root.query(f"CREATE USER {user} IDENTIFIED VIA ed25519 USING PASSWORD('{SECRET}')")
    url = url_for(driver, f"{user}:{SECRET}@127.0.0.1:{servers.plain.port}?ssl-mode=DISABLED")
    if driver in ("pymysql", "mysqldb"):
        connectors(parse(url), 5)[0]().close()
    else:
        with pytest.raises(Error, match="ed25519.*mysql.pymysql"):
            mylock.connect(url, database="any")
    if driver == "pymysql":
        monkeypatch.setitem(sys.modules, "nacl", None)
        monkeypatch.setattr(pymysql._auth, "_nacl_bindings", False)
        with pytest.raises(Error, match="pip install PyNaCl"):
            mylock.connect(url, database="any")
    root.query("UNINSTALL SONAME 'auth_ed25519'")
    with pytest.raises(Error, match="not loaded") as failure:
        mylock.connect(url, database="any")
    assert (type(failure.value), code(failure.value.__cause__)) == (Error, 1524)


def test_a_client_certificate_is_presented(servers, connector):
    options = "ssl-cert=client.pem&ssl-key=client.key"
    assert not uses_tls(connector(servers.plain, options))
    assert uses_tls(connector(servers.tls, options, require="X509"))
    assert not uses_tls(connector(servers.tls, f"{options}&ssl-mode=DISABLED"))
    with pytest.raises(Exception, match="denied"):
        connector(servers.tls, require="X509")()
    with pytest.raises(Error, match="ssl-key"):
        connector(servers.tls, options.replace("client.key", "other.key"))()


@contextmanager
def timing_out():
    start = time.monotonic()
    with pytest.raises(Exception) as failure:
        yield
    assert is_outage(failure.value)
    assert 0.9 < time.monotonic() - start < 5


def test_a_server_that_never_greets_times_out(driver):
    with socket.create_server(("127.0.0.1", 0)) as silent, timing_out():
        connectors(url_of(driver, f"u@127.0.0.1:{silent.getsockname()[1]}?"), 1)[0]()


def test_a_slow_answer_times_out(servers, connector):
    connection = connector(servers.tls, "read_timeout=60", timeout=1)()
    with timing_out():
        run(connection, "SELECT SLEEP(20)")


def test_a_hosts_name_does_not_make_an_outage_a_refusal():
    text = "Can't connect to MySQL server on 'certificates.internal' ([Errno 111] Connection refused)"
    assert is_outage(pymysql.OperationalError(2003, text))
