"""The request headers in which MCP repeats a call's name and some of its arguments."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from extproc.dialects.document import Unreadable
from extproc.dialects.embedded import decoded

_ENCODED = re.compile(r"=\?base64\?(.*)\?=")
_PLAIN = re.compile(r"(?:[!-~](?:[ -~]*[!-~])?)?")
_Path = tuple[str, ...]


def mirrors_in(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: _decode(text) for name, text in headers.items() if name.startswith(("mcp-param-", "mcp-name"))}


def _decode(text: str) -> str:
    if match := _ENCODED.fullmatch(text):
        with suppress(Unreadable):
            return decoded(match[1]).decode("utf-8", "replace")
    return text


def _encode(text: str) -> str:
    if _PLAIN.fullmatch(text) and not _ENCODED.fullmatch(text):
        return text
    return f"=?base64?{b64encode(text.encode('utf-8', 'replace')).decode()}?="


def _scalars(node: Any, path: _Path = ()) -> Iterator[tuple[_Path, str]]:
    """Yield each value that a header can repeat, spelled as it would be there."""
    if type(node) is dict:
        for key, value in node.items():
            yield from _scalars(value, (*path, key))
    elif type(node) is bool:
        yield path, str(node).lower()
    elif type(node) is str or type(node) is int:
        yield path, str(node)


class Mirrors:
    """Only a tool's schema says which header repeats which argument, so they are paired by value."""

    def __init__(self, values: dict[str, str], params: Any) -> None:
        self._values = values
        self._paths: dict[str, list[_Path]] = {text: [] for text in values.values()}
        for path, text in _scalars(params):
            if path and text in self._paths:
                self._paths[text].append(path)
        #: Headers that repeat nothing in the body. They are texts of their own.
        self.unpaired = {name: text for name, text in values.items() if not self._paths[text]}

    def changes(self, params: Any) -> dict[str, str | None]:
        now = dict(_scalars(params))
        texts = {name: self._follow(name, old, now) for name, old in self._values.items()}
        return {name: text and _encode(text) for name, text in texts.items() if text != self._values[name]}

    def _follow(self, name: str, old: str, now: Mapping[_Path, str]) -> str | None:
        if name in self.unpaired:
            return self.unpaired[name]
        paths = self._paths[old]
        if name == "mcp-name":
            paths = [path for path in paths if len(path) == 1] or paths
        else:
            paths = [path for path in paths if name == f"mcp-param-{path[-1].lower()}"] or paths
        return next((now.get(path) for path in paths if now.get(path) != old), old)
