"""Where things listen and where traffic goes, as they are written on a command line."""

import ipaddress
import os
import re
import socket
import stat
from argparse import ArgumentTypeError
from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

from extproc.cli.failure import CommandError

_LAST_PORT = 65535
#: What macOS allows; Linux allows 107.
MAX_SOCKET_PATH = 103
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Address:
    """A host and port, or the `path` of a Unix socket."""

    host: str = ""
    port: int = 0
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> Address:
        if text.startswith("unix:") and (path := text.removeprefix("unix:").removeprefix("//")):
            return cls(path=os.path.abspath(path))
        found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*)):([0-9]{1,5})", text)
        if not found or int(found[3]) > _LAST_PORT:
            raise ArgumentTypeError(f"expected HOST:PORT or unix:PATH, not {text!r}")
        host = found[1] or found[2] or "0.0.0.0"
        return cls("127.0.0.1" if host == "localhost" else host, int(found[3]))

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def local(self) -> Address:
        """How this machine reaches a listener that is bound here."""
        return replace(self, host=_LOOPBACK.get(self.host, self.host))

    @property
    def url(self) -> str:
        return str(self) if self.path else f"http://{self.local}"

    def for_workers(self, count: int) -> list[Address]:
        """One address each: PORT, PORT+1, … or PATH, PATH.1, …"""
        if self.path:
            return [self, *(Address(path=f"{self.path}.{index}") for index in range(1, count))]
        if not 0 < self.port <= _LAST_PORT - count + 1:
            raise CommandError(f"{self}: each worker needs a port of its own, from 1 to {_LAST_PORT}")
        return [Address(self.host, self.port + index) for index in range(count)]

    def connect(self, timeout: float) -> socket.socket:
        if not self.path:
            return socket.create_connection((self.local.host, self.port), timeout)
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(timeout)
            connection.connect(self.path)
        except OSError:
            connection.close()
            raise
        return connection

    def answers(self) -> bool:
        try:
            self.connect(1).close()
        except OSError:
            return False
        return True

    def listen(self) -> socket.socket:
        try:
            if not self.path:
                family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
                return socket.create_server((self.host, self.port), family=family)
            if os.path.exists(self.path) and stat.S_ISSOCK(os.stat(self.path).st_mode) and not self.answers():
                os.unlink(self.path)
            return socket.create_server(self.path, family=socket.AF_UNIX)
        except OSError as error:
            reason = str(error.strerror or error).partition(" (while")[0]
            raise CommandError(f"cannot listen on {self}: {reason}") from None

    def require_free(self) -> None:
        """gRPC would share a port that is taken, or steal a socket's path, without a word."""
        self.listen().close()
        if self.path:
            os.unlink(self.path)


@dataclass(frozen=True)
class Upstream:
    """Requests under `prefix` go to this server, with `base` in the prefix's place."""

    address: Address
    tls: bool = False
    base: str = ""
    prefix: str = ""

    @classmethod
    def parse(cls, text: str) -> Upstream:
        """`URL` or `/PREFIX=URL`. No error repeats the text, as people put keys in URLs."""
        prefix, _, url = text.partition("=") if text.startswith("/") else ("", "", text)
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise ArgumentTypeError("the URL's host or port is not valid") from None
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", host):
            raise ArgumentTypeError("expected http://HOST[:PORT][/PATH] or https://HOST[:PORT][/PATH]")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ArgumentTypeError("the URL may not have a user, a password, a query or a fragment")
        tls = parts.scheme == "https"
        base = quote(parts.path, safe="/%:@!$&'()*+,;=")
        return cls(Address(host, port or (443 if tls else 80)), tls, base, prefix.rstrip("/"))

    @property
    def authority(self) -> str:
        return str(self.address).removesuffix(":443" if self.tls else ":80")
