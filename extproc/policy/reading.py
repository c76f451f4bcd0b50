"""YAML or JSON text to plain data, within limits.

The data is built from the YAML parser's events. That stops an oversize structure before it exists, gives a
repeated key its path, and keeps `007`, `1.10` and `off` as they were written.
"""

import re
from collections.abc import Iterator
from os import PathLike
from typing import Any

import jiter
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from extproc.policy.errors import Location, PolicyError, Problem

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
#: These two count keys too, and what an alias stands for each time that it is used.
MAX_VALUES = 100_000
MAX_CHARACTERS = 4 * MAX_BYTES

_TOO_LARGE = f"a policy can be at most {MAX_BYTES >> 20} MiB"
_TOO_MANY = f"over {MAX_VALUES:,} values or {MAX_CHARACTERS >> 20} MiB of text, with aliases expanded"
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,17})?")
#: What editors and copying do to a file.
_SLIPS = [
    (re.compile(r"^ *\t|[:-]\t"), "use spaces, not tabs"),
    (re.compile(r"(^ *|[:-])\xa0"), "a no-break space stands where a space belongs"),
    (re.compile(r"^```"), "remove the Markdown fence"),
    (re.compile(r"^\s*(//|/\*)"), "a comment begins with #"),
]
#: Stands for a plain `<<`. In quotes it is a key like any other.
_MERGE = object()
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_CORE_TAGS = {
    None,
    *_TEXT_TAGS,
    *(f"tag:yaml.org,2002:{kind}" for kind in ("map", "seq", "int", "float", "bool")),
}


def read_file(path: str | PathLike[str]) -> bytes:
    """Return the file's bytes, and never many more than a policy may have."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PolicyError([Problem(str(path), (), f"can't be read: {error.strerror}")]) from None


def read_document(content: str | bytes, file: str) -> Any:
    """Return the data in `content`: None if there is only space and comments."""
    data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
    if len(data) > MAX_BYTES:
        raise PolicyError([Problem(file, (), _TOO_LARGE)])
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PolicyError([Problem(file, (), f"line {line} is not UTF-8; save the file as UTF-8")]) from None
    # YAML parsers are slow and stumble on some JSON. What this refuses, they read or explain.
    try:
        document = jiter.from_json(text.encode(), catch_duplicate_keys=True)
    except ValueError:
        document = _read_yaml(text, file)
    return plain_copy(document, file)


def _read_yaml(text: str, file: str) -> Any:
    try:
        return _Builder(text, file).document()
    except MarkedYAMLError as error:
        raise PolicyError([Problem(file, (), _explain(error, text))]) from None
    except YAMLError, AssertionError:
        fault = "holds a control character or an unknown %YAML version; save the file as plain UTF-8 text"
        raise PolicyError([Problem(file, (), fault)]) from None


def plain_copy(value: Any, file: str) -> Any:
    """Return a copy that shares nothing with `value`, nor one part with another."""
    values = characters = 0

    def copy(node: Any, location: Location) -> Any:
        nonlocal values, characters
        values += 1
        characters += len(node) if isinstance(node, str) else 0
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            raise PolicyError([Problem(file, location[:1], _TOO_MANY)])
        if len(location) > MAX_DEPTH:
            raise PolicyError([Problem(file, location[:4], _TOO_DEEP)])
        if isinstance(node, dict):
            return {copy(str(key), location): copy(item, (*location, str(key))) for key, item in node.items()}
        if isinstance(node, list | tuple):
            return [copy(item, (*location, index)) for index, item in enumerate(node)]
        return node

    return copy(value, ())


def _explain(error: MarkedYAMLError, text: str) -> str:
    # The library's own message quotes the line, which might hold a secret.
    mark = error.problem_mark
    lines = text.split("\n")[: mark.line + 1]
    # The parser often notices a line or two after the cause.
    for number in range(len(lines), max(len(lines) - 4, 0), -1):
        for cause, advice in _SLIPS:
            if cause.search(lines[number - 1]):
                return f"line {number}: not valid YAML or JSON: {advice}"
    return f"line {mark.line + 1}, column {mark.column + 1}: not valid YAML or JSON: {error.problem}"


def _scalar(event: events.ScalarEvent) -> Any:
    text: str = event.value
    if event.tag in _TEXT_TAGS or (event.style and not event.tag):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        # Any other spelling stays text, which the schema still reads as a number where it wants one.
        if str(number) == text:
            return number
    return text


class _Builder:
    def __init__(self, text: str, file: str) -> None:
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._file = file
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, events.NodeEvent) and (value := self._node(event, ())) is not None:
                if found is not None:
                    raise self._error(event, (), "a second document begins; a policy file holds one")
                found = value
        return found

    def _node(self, event: Any, location: Location) -> Any:
        self._count(1, event, location)
        if len(location) > MAX_DEPTH:
            raise self._error(event, location[:4], _TOO_DEEP)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                fault = "an alias with no finished anchor before it; quote text that begins with *"
                raise self._error(event, location, fault)
            return self._anchors[event.anchor]
        if event.tag not in _CORE_TAGS:
            raise self._error(event, location, "YAML tags are not read; quote text that begins with !")
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._node(item, (*location, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _mapping(self, location: Location) -> dict[str, Any]:
        mapping: dict[Any, Any] = {}
        for event in self._children():
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, location, "a key must be text")
            key = _MERGE if event.value == "<<" and not (event.style or event.tag) else event.value
            if key in mapping:
                raise self._error(event, (*location, event.value), "this key is written twice")
            mapping[key] = self._node(next(self._events), (*location, event.value))
        bases = mapping.pop(_MERGE, [])
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise self._error(event, (*location, "<<"), "only a mapping can be merged")
            self._count(len(base), event, location)
            for key, value in base.items():
                mapping.setdefault(key, value)
        return mapping

    def _count(self, values: int, event: Any, location: Location) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise self._error(event, location[:1], _TOO_MANY)

    def _error(self, event: Any, location: Location, message: str) -> PolicyError:
        return PolicyError([Problem(self._file, location, f"line {event.start_mark.line + 1}: {message}")])
