"""The framers: any cutting gives the same frames, no byte is lost, and a frame that is written anew reads the same."""

import codecs
import json
from collections.abc import Sequence
from functools import partial

from extproc.dialects.document import TooLarge, Unreadable
from extproc.dialects.event_stream import EventStream
from extproc.dialects.framing import Frame, Framer, Lines, PlainText, Sse
from extproc.dialects.json_array import JsonArray
from fuzz.target import Target, cut
from tests.support import aws
from tests.support.play import anthropic_text, chat_stream

_LIMIT = 1 << 16
_PUNCTUATION = [b"\r\n", b"\n\n", b"data: ", b"event: ", b"id:", b"\xef\xbb\xbf", b'\\"', b'{"a":1}', b"NaN", b"},{"]


def _frames(kind: type[Framer], chunks: Sequence[bytes]) -> tuple[list[Frame], list[Frame]] | None:
    """Return the frames before the end and those at it, or None if the stream is refused."""
    framer = kind(_LIMIT)
    try:
        return [frame for chunk in chunks for frame in framer.feed(chunk)], framer.finish()
    except Unreadable, TooLarge:
        return None


def _meaning(frames: list[Frame]) -> list[tuple[str, bytes]]:
    # Spaces after an array's last element stand for its end, if the cuts leave any there.
    return [(frame.name, frame.payload()) for frame in frames if frame.value and frame.raw.strip()]


def check_framer(kind: type[Framer], data: bytes) -> None:
    whole, pieces = _frames(kind, [data]), _frames(kind, cut(data, data))
    assert (whole is None) == (pieces is None), "whether it is refused depends on the cuts"
    if whole is None:
        return
    assert _meaning(whole[0] + whole[1]) == _meaning(pieces[0] + pieces[1]), "the frames depend on the cuts"
    for frames, last in (whole, pieces):
        sent = b"".join(frame.raw for frame in frames + last)
        assert data.startswith(sent), "bytes were changed"
        assert sent == data or not last, "bytes were lost, and not from a frame that broke off"
        if sent != data:
            assert not _meaning((_frames(kind, [data[len(sent) :]]) or ([], []))[0]), "a whole frame was lost"
    frames = whole[0]
    written = [kind(_LIMIT).render(frame) if frame.value else frame.raw for frame in frames]
    again = _frames(kind, written)
    assert again and _meaning(again[0]) == _meaning(frames), "a frame that is written anew reads differently"


def check_sse(data: bytes) -> None:
    """A client that follows the specification must find no data that we did not."""
    # We skip a byte order mark before any event, and a client only before the first.
    if codecs.BOM_UTF8 in data[1:]:
        _frames(Sse, cut(data, data))
        return
    check_framer(Sse, data)
    frames, last = _frames(Sse, [data])
    lines, theirs, pending = data.removeprefix(codecs.BOM_UTF8).splitlines(), [], []
    for line in lines:
        field, _, value = line.partition(b":")
        if field == b"data":
            pending.append(value.removeprefix(b" "))
        elif not line and pending:
            theirs.append(Frame.of(b"", b"\n".join(pending)).payload())
            pending = []
    ours = iter(payload for _, payload in _meaning(frames + last))
    assert all(payload in ours for payload in theirs), "a client reads an event that we did not"


def check_json_array(data: bytes) -> None:
    check_framer(JsonArray, data)
    try:
        elements = json.loads(data.decode())
    except ValueError, RecursionError:
        return
    if type(elements) is list and all(type(each) is dict for each in elements) and data.count(b"[") < 90:
        frames, _ = _frames(JsonArray, [data])
        assert json.dumps([json.loads(frame.payload()) for frame in frames]) == json.dumps(elements)


def check_event_stream(data: bytes) -> None:
    """As it is, and with the checksums that no fuzzer would guess."""
    check_framer(EventStream, data)
    check_framer(EventStream, b"".join(aws.wrap(*part.partition(b"|")[::2]) for part in data.split(b"||")))


def check_plain_text(data: bytes) -> None:
    frames, last = _frames(PlainText, cut(data, data))
    assert b"".join(frame.raw for frame in frames + last) == data
    assert "".join(frame.value[0] for frame in frames + last) == data.decode("utf-8", "surrogateescape")


TARGETS = {
    "sse": Target(
        check_sse,
        [b"".join(chat_stream("é")), b"".join(anthropic_text("a")), b": hi\r\nid: 1\rdata: a\r\ndata:b\r\n\r\n"],
        _PUNCTUATION,
    ),
    "lines": Target(partial(check_framer, Lines), [b'{"a": "b"}\r\n\n"c"\nplain\n{"d":'], _PUNCTUATION),
    "json_array": Target(check_json_array, [b'[{"a":"}\\""}\n,\r\n{"b":[{}]}\n]', b'{"error":{}}'], _PUNCTUATION),
    "event_stream": Target(
        check_event_stream,
        [b"".join(aws.converse_text("a")), aws.header(":event-type", "chunk") + b'|{"a":1}||\1a\4abcd|text'],
        _PUNCTUATION,
    ),
    "plain_text": Target(check_plain_text, ["é🙂".encode()]),
}
