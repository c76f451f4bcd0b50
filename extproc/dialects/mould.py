"""Most events of a stream are the one before with other text in it. A mould reads those without parsing them."""

import re
from string import ascii_letters, digits

from extproc.dialects.document import Unreadable, dumps, loads
from extproc.dialects.framing import Frame
from extproc.dialects.reading import Reading

# The text, and then the rest of the frame.
_TEXT_AND_REST = re.compile(rb'((?:[^"\\\x00-\x1f]++|\\[!-~])*+)("[^\r\n]*+[\r\n]++)')
# Providers pad events to hide the length of the text: OpenAI with a field, Anthropic with spaces.
_PADDINGS = (
    (re.compile(rb'"obfuscation": ?"([A-Za-z0-9]+)"'), (ascii_letters + digits).encode()),
    (re.compile(rb"(?<! )( *+)\}\s*\Z"), b" "),
)
_NUMBER = re.compile(rb'(?<!\\)("sequence_number": ?)(0|[1-9]\d{0,15})([,}])')


class Mould:
    __slots__ = ("_after_padding", "_before_padding", "_head", "_padding")

    def __init__(self, head: bytes, before_padding: bytes, padding: bytes, after_padding: bytes) -> None:
        self._head = head
        self._before_padding = before_padding
        self._padding = padding
        self._after_padding = after_padding

    def read(self, data: bytes, start: int) -> tuple[str, int] | None:
        """Return the text of the frame at `start`, and where that frame ends, if it is of this mould."""
        if data.startswith(self._head, start) and (match := _TEXT_AND_REST.match(data, start + len(self._head))):
            text, rest = match.groups()
            before, after = self._before_padding, self._after_padding
            if rest.startswith(before) and rest[len(before) :].lstrip(self._padding) == after:
                try:
                    return loads(b'"%b"' % text) if b"\\" in text else text.decode(), match.end()
                except Unreadable, UnicodeDecodeError:
                    pass
        return None

    def cast(self, raw: bytes, text: str) -> bytes:
        """Return a frame that this mould has read, with another text in it."""
        return self._head + dumps(text)[1:-1] + self._before_padding + self._after_padding


class _Numbered(Mould):
    """Responses numbers its events. Each is read as if it had the number of the first."""

    __slots__ = ("_field", "_first", "_next")

    def count_from(self, number: re.Match[bytes]) -> None:
        self._first, self._field, self._next = number[0], number[1] + b"%d" + number[3], int(number[2]) + 1

    def read(self, data: bytes, start: int) -> tuple[str, int] | None:
        end = data.find(b"\n\n", start) + 2
        frame = data[start:end].replace(self._field % self._next, self._first, 1)
        if (found := Mould.read(self, frame, 0)) is None or found[1] != len(frame):
            return None
        self._next += 1
        return found[0], end

    def cast(self, raw: bytes, text: str) -> bytes:
        own = _NUMBER.search(raw)
        return super().cast(raw, text).replace(self._first, own[0] if own else self._first, 1)


def mould_of(frame: Frame, reading: Reading) -> Mould | None:
    """Return the mould of a frame that holds one delta, if its bytes leave no doubt where that is."""
    segment, raw = reading.segments[0], frame.raw
    if frame.ambiguous or not frame.is_json or type(segment.key) is not str:
        return None
    before, key, after = raw.partition(dumps(segment.key) + b":")
    gap = after[: after.find(b'"') + 1]
    match = _TEXT_AND_REST.fullmatch(after, len(gap))
    if match is None or gap not in (b'"', b' "') or key in after or b"\\" in before + match[2]:
        return None
    rest = match[2]
    for pattern, characters in _PADDINGS:
        if padding := pattern.search(rest):
            parts = before + key + gap, rest[: padding.start(1)], characters, rest[padding.end(1) :]
            mould = Mould(*parts)
            if mould.read(raw, 0) != (segment.text, len(raw)):
                return None
            if number := _NUMBER.search(raw):
                mould = _Numbered(*parts)
                mould.count_from(number)
            return mould
    return None
