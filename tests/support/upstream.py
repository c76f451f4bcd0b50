"""A scripted model provider on loopback, which records what reaches it.

    with Upstream() as upstream:
        gate = Gate()
        upstream.reply(stream(b"data: one\\n\\n", 0.05, gate, b"data: two\\n\\n"))
        ...
        assert upstream.last.wait_cancelled()

A reply's steps are bytes or text (one chunk each), a number (seconds to wait), a `Gate`, or `DIE`.
"""

import json
import select
import socket
import socketserver
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import h11

#: The step that drops the connection with the body unfinished.
DIE = object()


class Gate(threading.Event):
    """The reply waits here until `open()`, or until it is cancelled."""

    open = threading.Event.set


@dataclass
class Reply:
    steps: Iterable = ()
    status: int = 200
    headers: dict = field(default_factory=dict)
    trailers: dict = field(default_factory=dict)
    #: Steps to take before the status line.
    before: Iterable = ()


def _bytes(data):
    return data.encode() if isinstance(data, str) else data


def whole(body, status=200, headers=None, **more):
    """A body with a content-length. Anything but bytes or text is sent as JSON."""
    data = _bytes(body if isinstance(body, bytes | str) else json.dumps(body))
    defaults = {"content-type": "application/json", "content-length": str(len(data))}
    return Reply([data], status, defaults | (headers or {}), **more)


def stream(*steps, status=200, headers=None, **more):
    """A chunked event stream."""
    return Reply(steps, status, {"content-type": "text/event-stream"} | (headers or {}), **more)


def sse(data, event=None):
    """One server-sent event. Anything but text is sent as JSON."""
    name = f"event: {event}\n" if event else ""
    return f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


def lower_case(fields):
    return {name.decode().lower(): value.decode("latin-1") for name, value in fields}


@dataclass
class Request:
    """Recorded as soon as its headers arrive. `chunks` grows until `complete`."""

    method: str
    path: str
    headers: dict
    raw_headers: list
    chunks: list = field(default_factory=list)
    trailers: dict = field(default_factory=dict)
    complete: bool = False
    #: Whether the peer left before the reply was sent in full.
    cancelled: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def body(self):
        return b"".join(self.chunks)

    def json(self):
        return json.loads(self.body)

    def wait_cancelled(self, timeout=5):
        self.ended.wait(timeout)
        return self.cancelled


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        upstream = self.server.upstream
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.http = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
        request = None
        try:
            if upstream.tls:
                self.request = upstream.tls.wrap_socket(self.request, server_side=True)
            while isinstance(head := self.next_event(), h11.Request):
                raw = list(head.headers.raw_items())
                request = Request(head.method.decode(), head.target.decode(), lower_case(raw), raw)
                upstream.requests.append(request)
                while isinstance(event := self.next_event(), h11.Data):
                    request.chunks.append(bytes(event.data))
                request.trailers, request.complete = lower_case(event.headers), True
                reusable = self.answer(upstream.reply_for(request))
                request.ended.set()
                request = None
                if not reusable:
                    break
                self.http.start_next_cycle()
        except OSError, h11.RemoteProtocolError:
            if request:
                request.cancelled = True
                request.ended.set()
        finally:
            self.request.close()

    def next_event(self):
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.request.recv(1 << 18))
        return event

    def send(self, event):
        self.request.sendall(self.http.send(event))

    def answer(self, reply):
        headers = list(reply.headers.items())
        if reply.status == 101:
            self.send(h11.InformationalResponse(status_code=101, headers=headers))
            while data := self.request.recv(1 << 16):
                self.request.sendall(data)
            return False
        if not self.take(reply.before):
            return False
        self.send(h11.Response(status_code=reply.status, headers=headers))
        if not self.take(reply.steps):
            return False
        self.send(h11.EndOfMessage(headers=list(reply.trailers.items())))
        return self.http.our_state is h11.DONE

    def take(self, steps):
        for step in steps:
            if step is DIE:
                return False
            if isinstance(step, Gate):
                while not step.is_set():
                    self.pause(0.02)
            elif isinstance(step, int | float):
                self.pause(step)
            elif step:
                self.send(h11.Data(data=_bytes(step)))
        return True

    def pause(self, seconds):
        watch = select.poll()
        watch.register(self.request, select.POLLIN)
        if watch.poll(seconds * 1000):
            raise ConnectionResetError


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 4096


class Upstream:
    """Answers with the queued replies in order, then with `default`.

    A reply may also be a function of the `Request`. Status 101 switches to echoing bytes.
    """

    def __init__(self, default=None, *, tls=None):
        self.default = self._first_default = default or whole({"ok": True})
        self.tls = tls
        self.requests = []
        self._queue = deque()
        self._server = _Server(("127.0.0.1", 0), _Connection)
        self._server.upstream = self
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reply(self, *replies):
        self._queue.extend(replies)

    def reply_for(self, request):
        try:
            reply = self._queue.popleft()
        except IndexError:
            reply = self.default
        return reply(request) if callable(reply) else reply

    def reset(self):
        self.default = self._first_default
        self.requests.clear()
        self._queue.clear()

    @property
    def last(self):
        return self.requests[-1]
