"""The binary event stream of AWS. A frame is two lengths, their checksum, headers, a payload and a checksum."""

import struct
from binascii import crc32
from functools import lru_cache
from typing import Any

from extproc.dialects.document import TooLarge, Unreadable, dumps
from extproc.dialects.framing import Frame, Framer

EVENT_STREAM_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE = struct.Struct(">III")
_OVERHEAD = _PRELUDE.size + 4
_STRING = 7
#: The size of a header's value by its type. None: two bytes give the size.
_VALUE_SIZES = (0, 0, 1, 2, 4, 8, None, None, 8, 16)
_MAX_REMEMBERED_HEADERS = 256


def _event_type(headers: bytes) -> str:
    name, position = b"", 0
    try:
        while position < len(headers):
            key_end = position + 1 + headers[position]
            key, size = headers[position + 1 : key_end], _VALUE_SIZES[headers[key_end]]
            position = key_end + 1
            if size is None:
                size = headers[position] << 8 | headers[position + 1]
                position += 2
            if key == b":event-type":
                name = headers[position : position + size]
            position += size
    except IndexError:
        position = -1
    if position != len(headers):
        raise Unreadable("an event-stream frame has malformed headers")
    return name.decode("utf-8", "replace")


# A stream repeats the same few blocks of headers.
_usual_event_type = lru_cache(maxsize=256)(_event_type)


def _wrap(headers: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _OVERHEAD + len(headers) + len(payload), len(headers))
    body = lengths + crc32(lengths).to_bytes(4) + headers + payload
    return body + crc32(body).to_bytes(4)


class EventStream(Framer):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        #: The buffer holds no frame until it is this long.
        self._awaited = 0

    def feed(self, data: bytes) -> list[Frame]:
        if self.buffer:
            self.buffer += data
            if len(self.buffer) < self._awaited:
                return []
            data = bytes(self.buffer)
            self.buffer.clear()
        frames = []
        start = size = 0
        while len(data) - start >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(data, start)
            if crc32(data[start : start + 8]) != checksum or size < _OVERHEAD + headers_size:
                raise Unreadable("an event-stream frame has a corrupt length")
            if size > self.limit:
                raise TooLarge
            if len(data) - start < size:
                break
            raw = data[start : start + size]
            if crc32(raw[:-4]) != int.from_bytes(raw[-4:]):
                raise Unreadable("an event-stream frame fails its checksum")
            headers = raw[_PRELUDE.size : _PRELUDE.size + headers_size]
            name = (_usual_event_type if headers_size <= _MAX_REMEMBERED_HEADERS else _event_type)(headers)
            frames.append(Frame.of(raw, raw[_PRELUDE.size + headers_size : -4] or None, name, headers))
            start, size = start + size, 0
        if start < len(data):
            self.buffer += data[start:]
            self._awaited = size
        return frames

    def finish(self) -> list[Frame]:
        # No client can read a frame that breaks off.
        self.buffer.clear()
        return []

    def render(self, frame: Frame) -> bytes:
        return _wrap(frame.head, frame.payload())

    def event(self, value: Any, name: str = "") -> bytes:
        """Return an exception frame: clients skip events that they don't know."""
        fields = {":message-type": "exception", ":exception-type": name, ":content-type": "application/json"}
        headers = b"".join(
            struct.pack(f">B{len(key)}sBH{len(text)}s", len(key), key.encode(), _STRING, len(text), text.encode())
            for key, text in fields.items()
        )
        return _wrap(headers, dumps(value))
