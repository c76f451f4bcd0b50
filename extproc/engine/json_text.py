"""Fit edits to a text that is JSON, so that it stays JSON."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator

from extproc.dialects.document import Unreadable, loads
from extproc.engine.lines import Lines
from extproc.engine.rewrite import Edit

_LOOKS_LIKE = re.compile(r'\s*(?:\{\s*"|\[\s*[{"\[])')
_IS_EXPECTED = re.compile(r'\s*(?:["{]|\[(?![A-Z]))')
_STRUCTURE = re.compile(r'\\.|["{}\[\]]', re.DOTALL)
_IN_STRING = re.compile(r'(?:[^"\\]++|\\.?)++', re.DOTALL)
_BARE = re.compile(r'[^\s,:{}\[\]"]+')
_NUMBER = re.compile(r"[-+.\deE]+")
_LITERALS = ("true", "false", "null")
_HEAD = 256
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_LINE_REACH = 4096


def escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def unescaped(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text


def last_line(text: str, in_string: bool) -> str:
    """Return the last line of a text, or of the JSON string in which it ends."""
    if not in_string:
        return text.rpartition("\n")[2]
    ends = [token.end() for token in _ESCAPE_OR_QUOTE.finditer(text) if token[0] in ('"', "\\n")]
    return unescaped(text[ends[-1] if ends else 0 :])


def is_json(head: str, expected: bool) -> bool:
    """Say, by its first characters, whether a text is JSON. Where none is `expected`, it must be plain."""
    return (_IS_EXPECTED if expected else _LOOKS_LIKE).match(head, 0, _HEAD) is not None


class JsonCursor:
    """Moves forward through a text that may still be growing, and reads only as far as the edits."""

    def __init__(self, read: Callable[[int, int], str], expected: bool) -> None:
        self._read = read
        self._expected = expected
        self._active: bool | None = None
        self._has_ended = False
        self._position = 0
        self._depth = 0
        self._in_string = False

    def fit(self, edits: Iterable[Edit], as_they_are: Container[str] = ()) -> Iterator[Edit]:
        if self._active is None:
            self._active = is_json(self._read(0, _HEAD), self._expected)
        for edit in edits:
            self._advance(edit.start)
            if isinstance(edit.text, Lines):
                earlier = self._read(max(edit.start - _LINE_REACH, 0), edit.start)
                edit = edit._replace(text=edit.text.placed(last_line(earlier, self._active and self._in_string)))
            if self._active and edit.text not in as_they_are and not self._replaces_all(edit):
                yield from self._fit(edit)
            elif not self._is_padding(edit.start, edit.end):
                yield edit

    def _is_padding(self, start: int, end: int) -> bool:
        """Say whether a span is only blank space after the value. Other text after it is prose."""
        if not self._has_ended or not self._read(start, end).isspace():
            return False
        return self._read(max(start - _HEAD, 0), start).rstrip()[-1:] in '}]"'

    def _replaces_all(self, edit: Edit) -> bool:
        if edit.start or self._read(edit.end, edit.end + 1) or not is_json(edit.text, True):
            return False
        try:
            loads(edit.text)
        except Unreadable:
            return False
        return True

    def _advance(self, position: int) -> None:
        if self._active and position > self._position:
            for token in _STRUCTURE.findall(self._read(self._position, position)):
                if token == '"':
                    self._in_string = not self._in_string
                elif not self._in_string:
                    self._depth += (token in "{[") - (token in "}]")
                if self._depth <= 0 and not self._in_string:
                    self._active, self._has_ended = False, True
                    break
            self._position = position

    def _fit(self, edit: Edit) -> Iterator[Edit]:
        """Put the new text in the first string or number that the edit touches, and empty the others."""
        old = self._read(edit.start, edit.end)
        new = escaped(edit.text)
        position = 0
        while position < len(old):
            start = edit.start + position
            self._advance(start)
            if not self._active:
                if not self._is_padding(start, edit.end):
                    yield Edit(start, edit.end, new)
                return
            match = (_IN_STRING if self._in_string else _BARE).match(old, position)
            if match is None:
                position += 1
                continue
            position = match.end()
            end = edit.start + position
            yield Edit(start, end, new if self._in_string else self._for_bare(start, end, match[0], new))
            new = ""

    def _for_bare(self, start: int, end: int, old: str, new: str) -> str:
        before, after = self._read(max(start - 1, 0), start), self._read(end, end + 1)
        if not _BARE.match(before) and not _BARE.match(after):
            return f'"{new}"'
        # The rest of the token may have been sent already, so a number must stay one.
        if _NUMBER.fullmatch(old):
            return re.sub(r"\d+", "1" if after.isdigit() else "0", old)
        return old if any(old in literal for literal in _LITERALS) else new
