"""A stand-in for a provider. It speaks OpenAI's Chat API, and takes agents' messages on any other path."""

import json
import select
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from extproc.cli.addresses import Address

PIECE_CHARS = 7
_PIECE_S = 0.005


def pieces(text: str) -> list[str]:
    return [text[start : start + PIECE_CHARS] for start in range(0, len(text), PIECE_CHARS)]


def _completion(kind: str, **choice: Any) -> str:
    body = {"id": "demo", "object": kind, "created": 0, "model": "scripted"}
    return json.dumps(body | {"choices": [{"index": 0, "finish_reason": None} | choice]})


def _events(answer: str) -> Iterator[str]:
    for piece in pieces(answer):
        yield _completion("chat.completion.chunk", delta={"content": piece})
    yield _completion("chat.completion.chunk", delta={}, finish_reason="stop")
    yield "[DONE]"


class _Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def _read_body(self) -> bytes:
        if "content-length" in self.headers:
            return self.rfile.read(int(self.headers["content-length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_whole(self, body: str, status: int = 200) -> None:
        self._begin(status, {"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body.encode())

    def _send_stream(self, answer: str) -> None:
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        try:
            for data in _events(answer):
                if select.select([self.connection], [], [], _PIECE_S)[0]:
                    raise ConnectionResetError
                event = f"data: {data}\n\n".encode()
                self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            self.wfile.write(b"0\r\n\r\n")
        except ConnectionError:
            self.close_connection = True
            self.server.cancelled.set()

    def do_POST(self) -> None:
        try:
            request = json.loads(self._read_body())
            is_chat = self.path.endswith("/chat/completions")
            heard = str(request["messages"][-1]["content"] if is_chat else request["text"])
        except ValueError, LookupError, TypeError:
            self._send_whole('{"error": {"message": "The scripted model expects a Chat request."}}', 400)
            return
        answer = self.server.answer(heard)
        if not is_chat:
            self._send_whole('{"delivered": true}')
        elif request.get("stream"):
            self._send_stream(answer)
        else:
            message = {"role": "assistant", "content": answer}
            self._send_whole(_completion("chat.completion", message=message, finish_reason="stop"))


class Model(ThreadingHTTPServer):
    """Unless it is given a line, it repeats what it heard."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = Address("127.0.0.1", self.server_address[1])
        self.cancelled = threading.Event()
        self.prepare()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def prepare(self, line: str | None = None) -> None:
        """Forget the last call, and answer the next with `line`."""
        self._line = line
        self.heard: str | None = None
        self.said = ""
        self.cancelled.clear()

    def answer(self, heard: str) -> str:
        self.heard, self.said, self._line = heard, self._line or f"You said: {heard}", None
        return self.said
