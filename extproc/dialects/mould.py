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
                except (Unreadable, UnicodeDecodeError):
                    pass
        return None

    def cast(self, text: str) -> bytes:
        return self._head + dumps(text)[1:-1] + self._before_padding + self._after_padding


def mould_of(frame: Frame, reading: Reading) -> Mould | None:
    """Return the mould of a frame that holds one delta, if its bytes leave no doubt where that is."""
    segment, raw = reading.segments[0], frame.raw
    if frame.ambiguous or not frame.is_json or type(segment.key) is not str:
        return None
    before, key, after = raw.partition(dumps(segment.key))
    gap = after[: after.find(b'"') + 1]
    match = _TEXT_AND_REST.fullmatch(after, len(gap))
    if match is None or gap not in (b':"', b': "') or key in after or b"\\" in before + match[2]:
        return None
    rest = match[2]
    for pattern, characters in _PADDINGS:
        if padding := pattern.search(rest):
            mould = Mould(before + key + gap, rest[: padding.start(1)], characters, rest[padding.end(1) :])
            return mould if mould.read(raw, 0) == (segment.text, len(raw)) else None
    return None
