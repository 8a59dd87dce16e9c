"""What each driver sends to a mock of a server that asks for another way to log in."""

import socket
import ssl
import struct
import tempfile
import threading
from contextlib import suppress

import pytest
from support import DRIVERS, url_for

import mylock

SECRET = "hunter2"
# Long passwords, a database, protocol 4.1 and its passwords, transactions, several results, and plugins.
CAPABILITIES = 0x1 | 0x8 | 0x200 | 0x8000 | 0x2000 | 0x20000 | 0x80000
TLS = 0x800
REQUESTS = {"mysql_clear_password": b"", "dialog": b"\x05Password: ", "no_such_plugin": b""}

pytestmark = pytest.mark.parametrize("driver", [*DRIVERS, "pure"])


class Mock:
    """Asks each client for a plugin, keeps what it hears, and denies access."""

    def __init__(self, plugin, listener, tls):
        self.plugin, self.listener, self.tls, self.heard = plugin, listener, tls, b""

    def serve(self):
        with suppress(OSError):
            while True:
                with self.listener.accept()[0] as client, suppress(OSError):
                    self.talk(client)

    def talk(self, client):
        flags = CAPABILITIES | (TLS if self.tls else 0)
        facts = struct.pack("<HBHHB10x", flags & 0xFFFF, 45, 2, flags >> 16, 21)
        send(client, 0, b"\x0a8.0.40\0\1\0\0\0" + b"s" * 8 + b"\0" + facts + b"s" * 12 + b"\0mysql_native_password\0")
        number, packet = self.receive(client)
        if int.from_bytes(packet[:2], "little") & TLS:
            client = self.tls.wrap_socket(client, server_side=True)
            number, _ = self.receive(client)
        with client:
            send(client, number + 1, b"\xfe" + self.plugin.encode() + b"\0" + REQUESTS[self.plugin])
            number, _ = self.receive(client)
            send(client, number + 1, b"\xff" + struct.pack("<H", 1045) + b"#28000Access denied")

    def receive(self, client):
        if len(header := client.recv(4)) < 4:
            raise ConnectionError
        packet = client.recv(int.from_bytes(header[:3], "little"))
        self.heard += packet
        return header[3], packet


def send(client, number, packet):
    client.sendall(len(packet).to_bytes(3, "little") + bytes([number]) + packet)


@pytest.fixture
def log_in(driver, certificates):
    """Returns whether the mock heard the password, and the error, which must be no outage."""

    def attempt(plugin, way, options=""):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        with tempfile.TemporaryDirectory() as folder:
            if way == "socket":
                listener = socket.create_server(f"{folder}/socket", family=socket.AF_UNIX)
                place = f"/db?socket={folder}/socket"
            else:
                listener = socket.create_server(("127.0.0.1", 0))
                place = f"127.0.0.1:{listener.getsockname()[1]}/db?"
            mock = Mock(plugin, listener, tls if way == "tls" else None)
            server = threading.Thread(target=mock.serve, daemon=True)
            server.start()
            with listener:
                with pytest.raises(mylock.Error) as failure:
                    mylock.connect(url_for(driver, f"app:{SECRET}@{place}&{options}"))
                listener.shutdown(socket.SHUT_RDWR)
                server.join()
        assert type(failure.value) is mylock.Error, failure.value
        assert b"app\0" in mock.heard
        return SECRET.encode() in mock.heard, str(failure.value)

    return attempt


@pytest.mark.parametrize("plugin", ["mysql_clear_password", "dialog"])
def test_the_password_goes_in_clear_text_only_if_allowed_and_over_tls_or_a_socket(log_in, plugin):
    allowed, off = "enable-cleartext-plugin", "ssl-mode=DISABLED"
    for way, options in [
        *((way, options) for way in ("plain", "tls", "socket") for options in ("", off)),
        ("plain", allowed),
        ("tls", f"{allowed}&{off}"),
    ]:
        was_sent, message = log_in(plugin, way, options)
        assert not was_sent and allowed in message, (way, options, message)
    for way in "tls", "socket":
        was_sent, message = log_in(plugin, way, allowed)
        assert was_sent and "Access denied" in message, (way, message)


def test_an_unknown_plugin_is_no_outage(log_in):
    was_sent, message = log_in("no_such_plugin", "plain", "ssl-mode=DISABLED")
    assert not was_sent and "plugin" in message
