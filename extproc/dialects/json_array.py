"""A stream that is one JSON array, an element at a time, as Google's APIs send without `alt=sse`."""

import re
from typing import Any

from extproc.dialects.document import TooLarge, Unreadable, dumps
from extproc.dialects.framing import Frame, Framer

_COMMA = b",\r\n"
_GAP = re.compile(rb"[\s\xef\xbb\xbf]*+")
_USUAL = re.compile(rb"(\s*+[\[,]\s*+)(\{.*\})\s*+", re.DOTALL)
# Each stops at what it can't take yet, so no byte is read more than twice.
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|"[^"\\]*+")*+')
_TO_QUOTE = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)


class JsonArray(Framer):
    """A frame is an element with the bracket or comma before it, so that it need not wait for the next.

    A body that is one object, as an error may be, is one frame.
    """

    keep_alive = b"\n"

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._searched = 0
        #: Where in the buffer the unfinished element begins.
        self._start = 0
        self._depth = 0
        self._in_string = False
        #: What may come next between elements.
        self._expected = b"[{"
        self._is_array = True

    def feed(self, data: bytes) -> list[Frame]:
        if not self.buffer and (match := _USUAL.fullmatch(data)) and match[1].strip() in self._expected:
            frame = Frame.of(data, match[2], head=match[1], tail=data[match.end(2) :])
            if frame.is_json:
                self._expected = b",]"
                return [frame]
        buffer = self.buffer
        buffer += data
        frames, taken = [], 0
        while (self._depth or self._find_start()) and self._find_end():
            raw, start = bytes(buffer[taken : self._searched]), self._start - taken
            frames.append(frame := Frame.of(raw, raw[start:], head=raw[:start]))
            if not frame.is_json:
                raise Unreadable("an element of the JSON array is invalid")
            taken = self._searched
        del buffer[:taken]
        self._searched -= taken
        self._start -= taken
        if len(buffer) > self.limit:
            raise TooLarge
        return frames

    def _find_start(self) -> bool:
        buffer = self.buffer
        while True:
            self._searched = _end_of(_GAP, buffer, self._searched)
            if self._searched == len(buffer):
                return False
            mark = bytes(buffer[self._searched : self._searched + 1])
            if mark not in self._expected:
                raise Unreadable("the stream is not a JSON array of objects")
            self._searched += 1
            if mark == b"{":
                self._is_array = self._expected != b"[{"
                self._expected = b",]" if self._is_array else b""
                self._start, self._depth = self._searched - 1, 1
                return True
            self._expected = b"" if mark == b"]" else b"{]"

    def _find_end(self) -> bool:
        buffer = self.buffer
        while self._depth:
            self._searched = _end_of(_TO_QUOTE if self._in_string else _TO_BRACKET, buffer, self._searched)
            mark = bytes(buffer[self._searched : self._searched + 1])
            if mark in (b"", b"\\"):
                return False
            self._searched += 1
            if mark == b'"':
                self._in_string = not self._in_string
            else:
                self._depth += 1 if mark in b"{[" else -1
        return True

    def finish(self) -> list[Frame]:
        # An element that breaks off is of no use to a client, and its text can't be scanned.
        if self._depth or not self.buffer:
            return []
        # The closing bracket is this stream's [DONE]: it waits for the last verdict.
        return [Frame(bytes(self.buffer), ["[DONE]"])]

    def render(self, frame: Frame) -> bytes:
        rendered = super().render(frame)
        # A frame that is sent as two opens the array once.
        frame.head = _COMMA
        return rendered

    def ending(self, *values: Any) -> bytes:
        """Return the last elements of a stream that is cut short, and close the array."""
        if not self._is_array:
            return b"" if self.began else dumps(values[-1])
        return (_COMMA if self.began else b"[") + _COMMA.join(map(dumps, values)) + b"]"


def _end_of(pattern: re.Pattern[bytes], buffer: bytearray, start: int) -> int:
    match = pattern.match(buffer, start)
    return match.end() if match else start
