"""The readers of JSON, of escapes and of compressed bodies."""

import gzip
import json
import random
import re
import zlib
from compression import zstd

import brotli

from extproc.dialects.document import MAX_DEPTH, TooLarge, Unreadable, dumps, parse
from extproc.engine.folding import fold
from extproc.engine.json_text import JsonCursor
from extproc.engine.rewrite import Edit, Rewrite
from extproc.exchange.encoding import Inflater
from fuzz.target import Target, cut

_ROOM = 1 << 14
_CODINGS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}
_JSON = [b'{"a":"x\\u0040y \\"z\\"\\\\","b":[-1.5e3,true,null,{"c":4111111111111111}]}', b'["\\ud83d\\ude42",{}]']
_ESCAPES = [
    b"\\u0040",
    b"\\ud83d",
    b"\\ude42",
    b"\\\\",
    b'\\"',
    b"\\n",
    b"NaN",
    b"1e9",
    *map(str.encode, "＠\u200b﹪𝟙"),
]


def _reference(data: bytes | str) -> str | None:
    """What the standard library reads, in one spelling. None if it is no JSON."""
    try:
        return json.dumps(json.loads(data))
    except ValueError, RecursionError:
        return None


def check_document(data: bytes) -> None:
    """We read what the standard library reads, and write back the same values."""
    try:
        value, ambiguous = parse(data)
    except Unreadable:
        assert _reference(data) is None or data.count(b"[") + data.count(b"{") >= MAX_DEPTH, "valid JSON is refused"
        return
    assert _reference(dumps(value)) == _reference(data) is not None, "a value has changed"
    assert not parse(dumps(value))[1] or ambiguous, "a key twice went unnoticed"


def check_fold(data: bytes) -> None:
    text = data.decode("utf-8", "surrogateescape")
    if (folded := fold(text)) is None:
        return
    folded.text.encode()
    starts = [folded.back(at) for at in range(len(folded.text) + 1)]
    assert starts == sorted(starts) and 0 <= starts[0] <= starts[-1] <= len(text), "offsets leave the text"
    for at, character in enumerate(folded.text):
        source = text[starts[at] : folded.back(at + 1, is_end=True)]
        assert character in (fold(source) or Rewrite.of(source, ())).text, "a span does not cover its character"


def check_json_cursor(data: bytes) -> None:
    """Whatever is masked in JSON, it stays JSON. Spans come from the folded text, as a check's do."""
    text = data.decode("utf-8", "replace")
    if not text.startswith(("{", '["', "[{")) or _reference(text) is None or re.search("NaN|Infinity", text):
        return
    chance, folded = random.Random(zlib.crc32(data)), fold(text) or Rewrite.of(text, ())
    places = sorted(chance.sample(range(len(folded.text) + 1), 2 * chance.randint(1, min(3, len(folded.text) // 2))))
    edits: list[Edit] = []
    for start, end in zip(places[::2], places[1::2], strict=True):
        edit = Edit(folded.back(start), folded.back(end, is_end=True), chance.choice(("[X]", '"\\\n', "")))
        if not edits or edits[-1].end < edit.start:
            edits.append(edit)
    cursor = JsonCursor(lambda start, end: text[start:end], True)
    masked = Rewrite.of(text, list(cursor.fit(edits))).text
    assert _reference(masked) is not None, f"{text!r} with {edits} became {masked!r}"


def _inflate(coding: str, chunks: list[bytes]) -> bytes | None:
    inflater, plain = Inflater([coding]), b""
    try:
        for chunk in chunks:
            plain += inflater.feed(chunk, _ROOM - len(plain))
            assert len(plain) <= _ROOM, "it inflates past the limit"
        inflater.finish()
    except Unreadable, TooLarge:
        return None
    return plain


def check_inflaters(data: bytes) -> None:
    plain = data * (1 + zlib.crc32(data) % 40)
    for coding, compress in _CODINGS.items():
        assert _inflate(coding, [data]) == _inflate(coding, cut(data, data)), f"{coding} depends on the cuts"
        expected = plain if len(plain) <= _ROOM else None
        assert _inflate(coding, cut(compress(plain), data)) == expected, f"{coding} gives other bytes"


TARGETS = {
    "document": Target(check_document, [*_JSON, b'\xef\xbb\xbf{"a":NaN,"a":1e400}'], _ESCAPES),
    "fold": Target(check_fold, _JSON, _ESCAPES),
    "json_cursor": Target(check_json_cursor, _JSON, _ESCAPES),
    "inflaters": Target(check_inflaters, [compress(b"ab" * 300) * 2 for compress in _CODINGS.values()]),
}
