"""PEM, OpenSSH and PGP private keys, also quoted in code, in a diff or with line numbers."""

import re
from collections.abc import Iterator

from extproc.checks.prefixes import prefixes
from extproc.checks.shapes import Span

_LABEL = r"(?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)?"
BEGIN = f"-----BEGIN {_LABEL}-----"
UNFINISHED_BEGIN = prefixes(BEGIN)

_BEGIN = re.compile(BEGIN)
_BREAK = r"(?:\r?\n|(?:\\{1,2}r)?\\{1,2}n)"
# Between two lines of a key: breaks, indents, quotes, comment signs and line numbers, but no words.
_MARGIN = r"(?:<br ?/?>)?(?:\\{1,2}[nrt]|[^A-Za-z]){0,80}?"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
# A short line belongs to the key if it is all of its line, or if it is no word.
_SHORT = rf"{_BASE64}{{1,19}}(?={_BREAK}|\Z)|(?=[A-Za-z]?[a-z]{{0,17}}[A-Z0-9+/=](?<=\S\S)){_BASE64}{{4,19}}"
_LINE = re.compile(
    rf"{_MARGIN}(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{1,80}}|{_BASE64}{{20,}}+)"
    rf"|[ \t]{{0,8}}{_BREAK}[ \t]{{0,40}}(?:{_SHORT})"
    # A full line is the key's whatever stands before it, such as grep's file name or a log's prefix.
    rf"|{_BREAK}[^\r\n]{{1,120}}?(?<![A-Za-z0-9+/]){_BASE64}{{60,}}+"
)
_END = re.compile(rf"(?s:(?P<rest>(?:(?!-----).){{0,310}}?))-?-----END {_LABEL}-----")
_STAND_ALONE_BODY = re.compile(r"\s*(?:[A-Za-z0-9+/=.]+\s*\n\s*)*[A-Za-z0-9+/=]{3}[A-Za-z0-9+/=.]*\s*")
# More than the patterns above read past the last line of a key.
_LOOKAHEAD = 400


def find(text: str) -> Iterator[Span]:
    position = 0
    while begin := _BEGIN.search(text, position):
        position, _ = _read(begin)
        if position > begin.end():
            yield begin.start(), position


def hold(tail: str) -> int:
    """Return how much of `tail` is a key that may go on."""
    position = 0
    while begin := _BEGIN.search(tail, position):
        position, closed = _read(begin)
        if not closed and len(tail) - position < _LOOKAHEAD:
            return len(tail) - begin.start()
    return 0


def _read(begin: re.Match[str]) -> tuple[int, bool]:
    """Return where the key ends, and whether with an END line. An opening line alone is no key."""
    text, position = begin.string, begin.end()
    while line := _LINE.match(text, position):
        position = line.end()
    end = _END.match(text, position)
    if end and (position > begin.end() or _STAND_ALONE_BODY.fullmatch(end["rest"])):
        return end.end(), True
    return position, False
