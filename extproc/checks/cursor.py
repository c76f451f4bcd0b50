"""RE2 searches over one text, with positions counted in characters."""

from collections.abc import Iterable
from typing import Any

from extproc.checks.base import Finding


class Cursor:
    """Encodes the text once. RE2's own wrapper would encode it, and count from its start, on every call.

    Positions are converted from the last one used, so a walk through the text takes linear time.
    """

    __slots__ = ("_byte", "_char", "_data", "_is_ascii", "_text")

    def __init__(self, text: str) -> None:
        self._text = text
        self._data = text.encode()
        self._is_ascii = len(self._data) == len(text)
        self._char = self._byte = 0

    def search(self, pattern: Any, start: int, end: int | None = None) -> tuple[int, int] | None:
        """Return the first match that lies between `start` and `end`. Anchors see the whole text."""
        if start >= len(self._text):
            return None
        match = pattern.search(self._data, self._to_byte(start), None if end is None else self._to_byte(end))
        if match is None:
            return None
        first, last = match.span()
        return (first, last) if self._is_ascii else (self._to_char(first), self._to_char(last))

    def _to_byte(self, char: int) -> int:
        if self._is_ascii:
            return char
        char = min(char, len(self._text))
        if char >= self._char:
            self._byte += len(self._text[self._char : char].encode())
        else:
            self._byte -= len(self._text[char : self._char].encode())
        self._char = char
        return self._byte

    def _to_char(self, byte: int) -> int:
        # `\B` and `\C` can stop inside a character, which then counts as passed.
        while byte < len(self._data) and self._data[byte] & 0xC0 == 0x80:
            byte += 1
        if byte >= self._byte:
            self._char += len(self._data[self._byte : byte].decode())
        else:
            self._char -= len(self._data[byte : self._byte].decode())
        self._byte = byte
        return self._char


def outermost(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that lie inside no other, in order. Of two with one span, the first stays."""
    kept = []
    reach = 0
    for finding in sorted(findings, key=lambda finding: (finding.start, -(finding.end or 0))):
        if finding.end is not None and finding.end > reach:
            kept.append(finding)
            reach = finding.end
    return kept
