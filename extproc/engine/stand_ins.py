"""The stand-ins of one exchange, and putting their values back in the answer. Nothing here outlives it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from extproc.checks.base import Check, Finding, compile_pattern
from extproc.dialects.segments import Kind
from extproc.engine.control import Control
from extproc.engine.folding import without_surrogates
from extproc.engine.lines import Lines
from extproc.engine.panel import STAND_IN, Hit
from extproc.engine.rewrite import Edit, Rewrite
from extproc.keyring import Keyring
from extproc.vocabulary import Action, Part, Stage

_STAND_IN = re.compile(STAND_IN)
_NOT_IN_NAME = re.compile(r"^[^A-Z]+|[^A-Z0-9_]")
# What comes before a place inside a link: a bare URL, a Markdown target, an HTML attribute, or CSS.
_IN_LINK = compile_pattern(
    rb"""(?i)(?:(?://|\\/\\/|www\.|mailto:|[a-z0-9]\.[a-z]{2,}\\?[/?\#])[^\s"<>]*"""
    rb"""|\]\([^)\n]*|\]:[ \t]*<[^>\n]*|url\([^)]*"""
    rb"""|(?:href|src|srcset|action|poster|data|background|ping)\s*=\s*\\?(?:"[^"]*|'[^']*|[^\s"'>]*))\z"""
)
_LINK_REACH = 2048


class _Unknown(Check):
    name = "stand_in"


_UNKNOWN = Control("unknown-stand-in", _Unknown(None), Stage.OUTPUT, Action.BLOCK)


class Restoration(NamedTuple):
    edits: Sequence[Edit] = ()
    #: The text as local controls see it: restored, but for what the person typed.
    view: Rewrite | None = None
    #: Stand-ins in tool arguments that nobody can resolve.
    unknown: Sequence[Hit] = ()


NOTHING_RESTORED = Restoration()


class StandIns:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self.values: dict[str, str] = {}
        #: Those whose value the person typed, and so may read.
        self.typed: set[str] = set()
        #: Those that the client's own request held.
        self.held: set[str] = set()
        #: For each form in which a value of several lines may have been restored, that value.
        self.origins: dict[str, str] = {}

    def make(self, category: str, value: str) -> str:
        stand_in = self._keyring.stand_in(_NOT_IN_NAME.sub("", category.upper())[:48] or "VALUE", value)
        self.values[stand_in] = value
        if isinstance(value, Lines):
            self.origins.setdefault(value, value)
            self.origins.setdefault(value.unquoted, value)
        return stand_in

    def restore(self, text: str, kind: Kind, before: Callable[[int], str] | None = None, skip: int = 0) -> Restoration:
        """Find the stand-ins in an answer's text.

        `before(n)` gives up to n characters that preceded `text`; the first `skip` are only there as context.
        """
        edits, visible, unknown = [], [], []
        in_arguments = kind.part is Part.TOOL_ARGS and not kind.echo
        for match in _STAND_IN.finditer(text):
            start, end = match.span()
            value = self.values.get(match[0])
            if value is None:
                if in_arguments and match[0] not in self.held:
                    unknown.append(Hit(_UNKNOWN, Finding("UNKNOWN_STAND_IN", start, end)))
            elif not kind.signed and (in_arguments or not _in_link(text, start, before)):
                if start >= skip:
                    edits.append(Edit(start, end, value))
                if match[0] not in self.typed and not kind.echo:
                    visible.append(Edit(start, end, value))
        return Restoration(edits, Rewrite.of(text, visible) if visible else None, unknown)


def _in_link(text: str, position: int, before: Callable[[int], str] | None) -> bool:
    """A client fetches an image or previews a link unasked, which would hand the value to that host."""
    earlier = text[max(position - _LINK_REACH, 0) : position]
    if before and position < _LINK_REACH:
        earlier = before(_LINK_REACH - position) + earlier
    if len(earlier) == _LINK_REACH and len(earlier.split(maxsplit=1)) == 1 and '"' not in earlier:
        # It has run unbroken for so long that its beginning is out of sight.
        return earlier.isascii() and not earlier[-1].isspace()
    return _IN_LINK.search(without_surrogates(earlier).encode()) is not None
