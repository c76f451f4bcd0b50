"""The parts of an MCP result that clients validate, written back so that they still do."""

import re
from typing import Any

from extproc.dialects.document import loads
from extproc.dialects.segments import Segment

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")


class Uri(Segment):
    def write(self, text: str) -> None:
        self.holder[self.key] = text if _SCHEME.match(text) or not _SCHEME.match(self.text) else "about:withheld"


class _Misfit(Exception):
    """A property that the schema is likely to require is gone."""


def _typed_as(old: Any, new: Any) -> Any:
    """Return `new` with the types that `old` had."""
    if type(old) is dict and type(new) is dict:
        gone = [key for key in old if key not in new]
        if any(key.isidentifier() for key in gone):
            raise _Misfit
        # Other keys are data, in a map whose values are all alike.
        return {key: _typed_as(old.get(key, old[gone[0]] if gone else value), value) for key, value in new.items()}
    if type(old) is list and type(new) is list and len(old) == len(new):
        return list(map(_typed_as, old, new, strict=True))
    if type(old) is type(new):
        return new
    if old is None or isinstance(old, dict | list | str | bool):
        raise _Misfit
    return 0 if type(new) is str else new


class Structured(Segment):
    """`structuredContent`. Clients hold it to the tool's `outputSchema`, unless the result is an error without it."""

    def write(self, text: str) -> None:
        try:
            self.holder[self.key] = _typed_as(self.holder[self.key], loads(text))
        except _Misfit:
            self.withhold(text)

    def withhold(self, note: str) -> None:
        result = self.holder
        result.pop(self.key, None)
        result["isError"] = True
        if not result.get("content"):
            result["content"] = [{"type": "text", "text": note}]
