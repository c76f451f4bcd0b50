"""See through JSON escapes, full-width forms and invisible characters."""

import re
import unicodedata
from functools import lru_cache

from extproc.engine.rewrite import Rewrite

_INVISIBLE = "\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufe00-\ufe0f\ufeff"
_DASHES = "\u2010-\u2013\u2212"
_VARIANTS = "\xa0\u2000-\u200a\u202f\u205f\u3000\ufe50-\ufe6b\uff01-\uff5e\U0001d400-\U0001d7ff"
_SURROGATES = "\ud800-\udfff"
_ODD = f"{_INVISIBLE}{_DASHES}{_VARIANTS}{_SURROGATES}"
# A run of backslashes is one escape, so that JSON inside a JSON string is seen through as well.
_AFTER_BACKSLASH = r'\\*+(?:u[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[bfnrt"/])?'
_IN_ASCII = re.compile(rf"(\\{_AFTER_BACKSLASH})")
_ONLY_ODD = re.compile(f"([{_ODD}])")
# `re` skips quickly to a pattern's first set of characters, but tries an alternation at every place.
_IN_ANY = re.compile(rf"([\\{_ODD}](?:(?<=\\){_AFTER_BACKSLASH})?)")
_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "": "\\"}
_REPLACEMENTS = [
    (re.compile(f"[{_INVISIBLE}]"), ""),
    (re.compile(f"[{_DASHES}]"), "-"),
    (re.compile(f"[{_SURROGATES}]"), "\ufffd"),
]
_BREAK = re.compile(r"[ ,.]")
# One call of `re` holds the interpreter's lock, so a large text goes in slices.
_SLICE = 1 << 17

#: The end of a text that the next characters could make into an escape, for RE2.
OPEN_ESCAPE = r"(?:\\+u[dD][89abAB][0-9a-fA-F]{2}(?:\\+(?:u[0-9a-fA-F]{0,3})?)?|\\+(?:u[0-9a-fA-F]{0,3})?)"


@lru_cache(maxsize=8192)
def _resolve(unit: str) -> str:
    if unit[0] == "\\":
        code = unit.replace("\\", "")
        if not code.startswith("u"):
            return _LETTERS.get(code, code)
        unit = bytes.fromhex(code.replace("u", "")).decode("utf-16-be", "replace")
        if not _ONLY_ODD.match(unit):
            return unit
    for pattern, replacement in _REPLACEMENTS:
        if pattern.match(unit):
            return replacement
    return unicodedata.normalize("NFKC", unit)


def fold(text: str) -> Rewrite | None:
    """Return the text as a reader would take it, or None if that is the text itself."""
    if "\\" in text:
        pattern = _IN_ASCII if text.isascii() else _IN_ANY
    elif text.isascii():
        return None
    else:
        pattern = _ONLY_ODD
    before = pattern.split(text) if len(text) <= _SLICE else _split_in_slices(pattern, text)
    if len(before) == 1:
        return None
    after = before.copy()
    after[1::2] = map(_resolve, before[1::2])
    return Rewrite(before, after)


def _split_in_slices(pattern: re.Pattern[str], text: str) -> list[str]:
    pieces: list[str] = []
    plain: list[str] = []
    start = 0
    while start < len(text):
        end = match.end() if (match := _BREAK.search(text, start + _SLICE)) else len(text)
        first, *rest = pattern.split(text[start:end])
        plain.append(first)
        if rest:
            pieces.append("".join(plain))
            plain = [rest.pop()]
            pieces += rest
        start = end
    return [*pieces, "".join(plain)]


def without_surrogates(text: str) -> str:
    """Return a text of the same length that can be encoded."""
    return text if text.isascii() else _REPLACEMENTS[-1][0].sub("\ufffd", text)
