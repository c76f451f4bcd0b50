"""Envoy's body modes other than full duplex, in which every message must get exactly one reply."""

from extproc.exchange.commands import HeaderChanges, SendBody, SendHeaders, SendTrailers, Side
from extproc.transport import messages
from extproc.transport.ext_proc_pb2 import ProtocolConfiguration as Modes

# Changes that may be lost without harm, once Envoy has sent the headers on.
_ADVISORY = ("content-length", "x-guardrails-", "x-ace-", "etag")


class Unguardable(Exception):
    """Envoy's mode leaves no safe way on. The message says why, for the operator."""


class Lockstep:
    """Gathers one side's commands, and gives them out as the replies that Envoy is waiting for."""

    def __init__(self, side: Side, mode: int) -> None:
        self.side = side
        self.mode = mode
        #: What Envoy has sent and awaits a reply to: "headers", "trailers", or a number of body pieces.
        self._awaits_headers = self._awaits_trailers = False
        self._pieces = 0
        self._last_has_come = False
        self._sent: HeaderChanges = {}
        self._changes: dict[str, str | None] = {}
        self._data: list[bytes] = []
        self._complete = False
        self._trailers: HeaderChanges = {}

    def got_headers(self) -> None:
        self._awaits_headers = True

    def got_body(self, end: bool) -> bool:
        """Return whether this is the last of the body. A buffered one is, even if trailers follow."""
        if self.mode == Modes.BUFFERED_PARTIAL and not end:
            raise Unguardable("the body is larger than Envoy's buffer, and its mode is BUFFERED_PARTIAL")
        self._pieces += 1
        self._last_has_come = end or self.mode != Modes.STREAMED
        return self._last_has_come

    def got_trailers(self) -> None:
        self._awaits_trailers = self._last_has_come = True

    def take(self, command: SendHeaders | SendBody | SendTrailers) -> None:
        if isinstance(command, SendHeaders):
            self._changes.update(command.changes)
        elif isinstance(command, SendBody):
            self._data.append(command.data)
            self._complete = command.end
        else:
            self._trailers, self._complete = command.changes, True

    def replies(self, early: HeaderChanges, has_body: bool) -> list[bytes]:
        """`early` is what is known to change in the headers before the body has been seen."""
        replies = []
        if self._awaits_headers:
            self._awaits_headers = False
            unknown_length = {"content-length": None} if has_body and self.mode == Modes.STREAMED else {}
            self._sent = {**early, **self._changes, **unknown_length}
            replies.append(messages.headers_reply(self.side, self._sent))
        while self._pieces > (self._last_has_come and not self._complete and not self._awaits_trailers):
            self._pieces -= 1
            data, self._data = b"".join(self._data), []
            replies.append(messages.body_reply(self.side, data, self._late_changes() if data else {}))
        if self._awaits_trailers and self._complete:
            if any(self._data):
                raise Unguardable("trailers came while text was held, and Envoy's mode is STREAMED")
            self._awaits_trailers = False
            replies.append(messages.trailers_reply(self.side, self._trailers))
        return replies

    def _late_changes(self) -> HeaderChanges:
        late = {name: value for name, value in self._changes.items() if self._sent.get(name, "") != value}
        self._changes = {}
        if self.mode != Modes.STREAMED:
            return late
        if not all(name.startswith(_ADVISORY) for name in late):
            raise Unguardable("a header must change after Envoy has sent it, as its mode is STREAMED")
        return {}
