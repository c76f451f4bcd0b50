"""The operator's own regular expression."""

import re2
from pydantic import Field, field_validator

from extproc.checks.base import MAX_FIXED_WINDOW, Check, CheckSettings, Context, Finding, compile_pattern
from extproc.checks.cursor import Cursor
from extproc.checks.prefixes import prefixes
from extproc.vocabulary import Stage

# A larger pattern would slow the prefilter that every check shares.
_MAX_SHARED_PROGRAM = 20_000


class PatternSettings(CheckSettings):
    pattern: str = Field(
        min_length=1,
        max_length=10_000,
        coerce_numbers_to_str=True,
        description="A regular expression in RE2 syntax, which has no lookaround and no backreferences.",
    )
    replacement: str = Field(
        "[REDACTED]",
        max_length=200,
        coerce_numbers_to_str=True,
        description="What replaces a match. It is plain text: groups are not expanded.",
    )
    max_length: int = Field(
        256,
        ge=1,
        le=MAX_FIXED_WINDOW,
        description="The longest match, in characters, and so the most that a stream holds back.",
    )

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            compile_pattern(pattern)
        except re2.error as error:
            # RE2 goes on to quote the pattern, which can be confidential.
            reason = error.args[0].decode(errors="replace").partition(":")[0]
            raise ValueError(f"not an RE2 pattern: {reason}") from None
        return pattern


class Pattern(Check):
    name = "pattern"
    label = "Pattern"
    description = "Finds text that matches your regular expression."
    Settings = PatternSettings
    reports_spans = True
    reads_context = False
    reads_raw = True

    def __init__(self, settings: PatternSettings) -> None:
        super().__init__(settings)
        self._regex = compile_pattern(settings.pattern)
        self.max_match = settings.max_length
        self.masks = (settings.replacement,) if settings.replacement else ()
        self.trigger = _shareable(settings.pattern)
        try:
            self.unfinished = _shareable(prefixes(settings.pattern))
        except RecursionError:
            self.unfinished = None

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        """Search in windows: with the whole text in view, RE2 could read to its end for every match."""
        cursor = Cursor(text)
        findings = []
        start = 0
        longest = stride = self.max_match
        while start < len(text):
            span = cursor.search(self._regex, start, start + stride + longest)
            if span is None or span[0] > start + stride:
                start += stride
                stride *= 2
                continue
            start, stride = span[0], longest
            if span[1] - start > longest:
                span = cursor.search(self._regex, start, start + longest)
            if span and span[0] == start < span[1]:
                findings.append(Finding("PATTERN", *span, self.settings.replacement))
                start = span[1]
            else:
                start += 1
        return findings

    def hold(self, tail: str) -> int:
        if self.unfinished is None:
            return super().hold(tail)
        span = Cursor(tail).search(self._unfinished, max(0, len(tail) - self.max_match))
        return len(tail) - span[0] if span else 0


def _shareable(pattern: str) -> str | None:
    """Return `pattern` if it can stand in a group, in the shared prefilter."""
    try:
        return pattern if compile_pattern(f"(?:{pattern})").programsize <= _MAX_SHARED_PROGRAM else None
    except re2.error:
        return None
