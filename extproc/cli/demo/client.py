"""The demo's caller. It is built on h11 because the usual clients throw trailers away."""

import json
from dataclasses import dataclass, field
from typing import Any

import h11

from extproc.cli.addresses import Address


@dataclass
class Reply:
    status: int = 0
    body: bytes = b""
    trailers: dict[str, str] = field(default_factory=dict)

    def _objects(self) -> list[dict[str, Any]]:
        """The body, or each event of a stream."""
        lines = (line.removeprefix(b"data: ") for line in self.body.splitlines())
        return [json.loads(line) for line in lines if line.startswith(b"{")]

    @property
    def text(self) -> str:
        choices = (choice for each in self._objects() for choice in each.get("choices", ()))
        return "".join((choice.get("message") or choice["delta"]).get("content") or "" for choice in choices)

    @property
    def error(self) -> str:
        errors = (each["error"] for each in self._objects() if "error" in each)
        return "".join(f"{error.get('code')}: {error.get('message')}" for error in errors)

    @property
    def verdict(self) -> str:
        return f"{self.status} {self.error}".strip()


class Client:
    def __init__(self, proxy: Address) -> None:
        self._proxy = proxy

    def post(self, path: str, body: dict[str, Any], identity: dict[str, str]) -> Reply:
        data = json.dumps(body).encode()
        headers = {"host": "demo", "content-type": "application/json", "content-length": str(len(data))}
        head = h11.Request(method="POST", target=path, headers=list((headers | identity).items()))
        http, reply = h11.Connection(h11.CLIENT), Reply()
        with self._proxy.connect(30) as connection:
            connection.sendall(b"".join(http.send(part) or b"" for part in (head, h11.Data(data))))
            while True:
                match http.next_event():
                    case h11.Response(status_code=status):
                        reply.status = status
                    case h11.Data(data=chunk):
                        reply.body += chunk
                    case h11.EndOfMessage(headers=trailers):
                        reply.trailers = {name.decode(): value.decode() for name, value in trailers}
                        return reply
                    case _:
                        http.receive_data(connection.recv(1 << 16))

    def chat(self, prompt: str, *later: dict[str, Any], stream: bool = False) -> Reply:
        messages = [{"role": "user", "content": prompt}, *later]
        body = {"model": "scripted", "messages": messages, "stream": stream}
        return self.post("/v1/chat/completions", body, {"x-agent-id": "assistant", "x-user-id": "kim"})
