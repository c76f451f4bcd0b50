"""Cut a stream's bytes into frames, however the network cut them."""

import codecs
import re
from typing import Any

from msgspec import Struct

from extproc.dialects.document import TooLarge, Unreadable, dumps, parse


class Frame(Struct, eq=False):
    """One event. `raw` is sent on unless its `value` is changed."""

    raw: bytes
    #: A list of one, so that a bare string can be written back too. Empty if the frame has no payload.
    value: list[Any]
    name: str = ""
    #: What the framer needs to wrap a new payload as the old one was.
    head: Any = b""
    tail: bytes = b""
    is_json: bool = False
    ambiguous: bool = False

    @classmethod
    def of(cls, raw: bytes, payload: bytes | None, name: str = "", head: Any = b"", tail: bytes = b"") -> Frame:
        if payload is None:
            return cls(raw, [], name, head, tail)
        # Most streams end with this, and two parsers would each fail on it.
        if payload != b"[DONE]":
            try:
                value, ambiguous = parse(payload)
                if type(value) in (dict, list, str):
                    return cls(raw, [value], name, head, tail, True, ambiguous)
            except Unreadable:
                pass
        return cls(raw, [payload.decode("utf-8", "surrogateescape")], name, head, tail)

    def payload(self) -> bytes:
        return dumps(self.value[0]) if self.is_json else str(self.value[0]).encode("utf-8", "surrogateescape")


class Framer:
    #: Bytes that mean nothing between two frames, to keep a long hold alive.
    keep_alive = b""
    #: Some of the stream has left.
    began = False
    #: How many frames a mould has read since the dialect last saw one.
    moulded = 0
    #: Frames are lines of text, and the last bytes fed ended one.
    between_lines = False

    def __init__(self, limit: int) -> None:
        self.limit = limit
        #: The beginning of a frame that is not complete.
        self.buffer = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        """Return the frames that `data` completes. Raise TooLarge or Unreadable if there can be no more."""
        raise NotImplementedError

    def finish(self) -> list[Frame]:
        """Return what is left at the end of the stream."""
        raise NotImplementedError

    def render(self, frame: Frame) -> bytes:
        return bytes(frame.head) + frame.payload() + frame.tail

    def event(self, value: Any, name: str = "") -> bytes:
        """Return a new frame that holds `value`."""
        return dumps(value) + b"\n"


class _Delimited(Framer):
    _END: re.Pattern[bytes]

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.between_lines = True

    def _frame(self, raw: bytes) -> Frame:
        raise NotImplementedError

    def feed(self, data: bytes) -> list[Frame]:
        buffer = self.buffer
        # Only the last old byte can be part of a delimiter that has not been seen.
        searched = max(len(buffer) - 1, 0)
        buffer += data
        ends = [match.end() for match in self._END.finditer(buffer, searched)]
        frames = [self._frame(bytes(buffer[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
        if ends:
            del buffer[: ends[-1]]
        self.between_lines = not buffer
        if len(buffer) > self.limit:
            raise TooLarge
        return frames

    def finish(self) -> list[Frame]:
        raw = bytes(self.buffer)
        self.buffer.clear()
        if not raw:
            return []
        frame = self._frame(raw)
        # JSON that breaks off is of no use to a client, and its text can't be joined to the text before it.
        broken = frame.value and not frame.is_json and frame.value[0].lstrip().startswith("{")
        return [] if broken else [frame]


class Sse(_Delimited):
    """Server-sent events. A comment would break Google's Python SDK, so a blank line keeps them alive."""

    keep_alive = b"\n"
    _END = re.compile(rb"\n\n|[\r\n]\r\n?|\A\n")
    _USUAL = re.compile(rb"((?:event: ([!-~]*)\r?\n)?data: )([^\r\n]*)(\n\n|\r\n\r\n)")
    _FIELDS = (b"event", b"id", b"retry", b"")

    def feed(self, data: bytes) -> list[Frame]:
        if not self.buffer and (match := self._USUAL.fullmatch(data)):
            head, name, payload, tail = match.groups()
            return [Frame.of(data, payload, name.decode() if name else "", head, tail)]
        return super().feed(data)

    def _frame(self, raw: bytes) -> Frame:
        if match := self._USUAL.fullmatch(raw):
            head, event, payload, tail = match.groups()
            return Frame.of(raw, payload, event.decode() if event else "", head, tail)
        body = raw.rstrip(b"\r\n")
        name, data, kept, stray = "", [], [], []
        for line in body.removeprefix(codecs.BOM_UTF8).splitlines():
            field, _, value = line.partition(b":")
            if field == b"data":
                data.append(value.removeprefix(b" "))
            elif field not in self._FIELDS:
                stray.append(line)
            else:
                kept.append(line + b"\n")
                if field == b"event":
                    name = value.strip().decode("utf-8", "replace")
        # Some providers put a bare JSON error in a stream, and some clients read it.
        head = b"".join(kept) + (b"data: " if data else b"")
        frame = Frame.of(raw, b"\n".join(data or stray) if data or stray else None, name, head, raw[len(body) :])
        frame.ambiguous |= bool(data and stray)
        return frame

    def render(self, frame: Frame) -> bytes:
        payload = frame.payload()
        if frame.head.endswith(b"data: "):
            payload = re.sub(rb"\r\n?|\n", b"\ndata: ", payload)
        return bytes(frame.head) + payload + frame.tail

    def event(self, value: Any, name: str = "") -> bytes:
        return (b"event: %b\n" % name.encode() if name else b"") + b"data: " + dumps(value) + b"\n\n"


class Lines(_Delimited):
    """Newline-delimited JSON."""

    keep_alive = b"\n"
    _END = re.compile(rb"\n")

    def _frame(self, raw: bytes) -> Frame:
        body = raw.rstrip()
        return Frame.of(raw, body or None, tail=raw[len(body) :])


class PlainText(Framer):
    """Text with no frames of its own: each chunk is one, up to its last whole character."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")

    def feed(self, data: bytes) -> list[Frame]:
        return self._frames(self._decoder.decode(data))

    def finish(self) -> list[Frame]:
        return self._frames(self._decoder.decode(b"", final=True))

    def event(self, value: Any, name: str = "") -> bytes:
        return b"\n" + dumps(value)

    def _frames(self, text: str) -> list[Frame]:
        return [Frame(text.encode("utf-8", "surrogateescape"), [text])] if text else []
