"""An HTTP/1.1 client that shows what SDKs hide: chunks as they come, trailers, and a broken transfer."""

import json as jsonlib
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from tests.support.upstream import lower_case


class Call:
    """One request, on a connection of its own. It returns once the response's headers are in.

    `body` is bytes or text, or an iterable of bytes to send chunked. The URL's path is sent as written.
    """

    def __init__(self, url, json=None, *, body=b"", method="POST", headers=None, trailers=None, timeout=20):
        parts = urlsplit(url)
        fields = {"host": parts.netloc}
        if json is not None:
            body, fields["content-type"] = jsonlib.dumps(json), "application/json"
        body = body.encode() if isinstance(body, str) else body
        if not isinstance(body, bytes):
            fields["transfer-encoding"] = "chunked"
        elif body or method == "POST":
            fields["content-length"] = str(len(body))
        target = url.partition(parts.netloc)[2] or "/"
        head = h11.Request(method=method, target=target, headers=list((fields | (headers or {})).items()))

        self.chunks, self.trailers = [], {}
        #: Whether the response ended cleanly. False after `finish()` means a broken transfer.
        self.complete = False
        self._ended = False
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=1 << 20)
        self.socket = socket.create_connection((parts.hostname, parts.port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(self._http.send(head))
        # From a thread, as a refusal may come before the upload ends.
        chunks = [body] if isinstance(body, bytes) else body
        threading.Thread(target=self._upload, args=(chunks, trailers or {}), daemon=True).start()
        while (response := self._next_event()).status_code == 100:
            pass
        self.status, self.headers = response.status_code, lower_case(response.headers)

    def _upload(self, chunks, trailers):
        with suppress(OSError, h11.LocalProtocolError):
            for chunk in filter(None, chunks):
                self.socket.sendall(self._http.send(h11.Data(data=chunk)))
            self.socket.sendall(self._http.send(h11.EndOfMessage(headers=list(trailers.items()))))

    def _next_event(self):
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self.socket.recv(1 << 18))
        return event

    def read(self):
        """The next chunk, or None at the end."""
        if self._ended:
            return None
        with suppress(ConnectionError, h11.RemoteProtocolError):
            event = self._next_event()
            if isinstance(event, h11.Data):
                self.chunks.append(bytes(event.data))
                return self.chunks[-1]
            self.trailers, self.complete = lower_case(event.headers), True
        self.close()
        return None

    def read_until(self, wanted):
        while wanted not in self.body:
            assert self.read() is not None, f"the response ended without {wanted!r}: {self.body[-500:]!r}"
        return self

    def finish(self):
        while self.read() is not None:
            pass
        return self

    def close(self):
        self._ended = True
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()

    @property
    def body(self):
        return b"".join(self.chunks)

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return jsonlib.loads(self.body)

    def events(self):
        """The `data:` lines of an event stream, parsed where they are JSON objects."""
        lines = [line[5:].strip() for line in self.body.splitlines() if line.startswith(b"data:")]
        return [jsonlib.loads(line) if line.startswith(b"{") else line.decode() for line in lines]


def post(url, json=None, **options):
    return Call(url, json, **options).finish()


def get(url, **options):
    return Call(url, method="GET", **options).finish()
