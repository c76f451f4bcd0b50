"""A list of banned terms."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from os.path import commonprefix
from typing import Annotated, Any, Literal

import re2
from pydantic import Field, StringConstraints, field_validator

from extproc.checks.base import Check, CheckSettings, Context, Finding, compile_pattern
from extproc.checks.cursor import Cursor, outermost
from extproc.checks.prefixes import prefixes
from extproc.vocabulary import Stage

MASK = "***"
# A longer list would slow the prefilter that every check shares, so it is searched alone.
_MAX_SHARED_CHARACTERS = 2_000
_MAX_GAP = 8
_GAP = re.compile("[\t\n\r \xa0\u3000]+")
_PATTERN_OF = {" ": f"[\t\n\r \xa0\u3000]{{1,{_MAX_GAP}}}"}
# RE2's case folding leaves the Turkish dotted and dotless i apart.
_FOLDED_PATTERN_OF = _PATTERN_OF | {"i": "[iİı]"}
# Scripts in which no space parts one word from the next (or, in Korean, from its particle).
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff]"
)
_ASCII_WORD = re.compile(r"\w", re.ASCII)
_WORD_START = re.compile(r"(?<!\w)\w|[^\w ]", re.ASCII)
_ANY_START = re.compile(r"[^ ]")

Term = Annotated[str, StringConstraints(max_length=200), Field(coerce_numbers_to_str=True)]


class DenylistSettings(CheckSettings):
    terms: list[Term] = Field(min_length=1, max_length=10_000, description="The banned words and phrases.")
    match: Literal["word", "substring"] = Field(
        "word", description="`word` finds whole words only; `substring` also looks inside longer words."
    )
    case_sensitive: bool = Field(False, description="Whether letter case must match.")

    @field_validator("terms")
    @classmethod
    def _without_blanks(cls, terms: list[str]) -> list[str]:
        kept = [term for written in terms if (term := " ".join(written.lstrip("\ufeff").split()))]
        if not kept:
            raise ValueError("every term is blank")
        return kept


class Denylist(Check):
    name = "denylist"
    label = "Banned terms"
    description = "Finds the words and phrases on your list."
    Settings = DenylistSettings
    reports_spans = True
    reads_context = False
    reads_raw = True
    masks = (MASK,)

    def __init__(self, settings: DenylistSettings) -> None:
        super().__init__(settings)
        self._whole_words = settings.match == "word"
        self._pattern_of = _PATTERN_OF if settings.case_sensitive else _FOLDED_PATTERN_OF
        self._terms = sorted(
            {self._fold(unicodedata.normalize(form, term)) for term in settings.terms for form in ("NFC", "NFD")}
        )
        self.max_match = max(len(term) + term.count(" ") * (_MAX_GAP - 1) for term in self._terms)
        pattern = f"(?{'' if settings.case_sensitive else 'i'}:{self._trie(self._terms, 0)})"
        try:
            self._regex: Any = compile_pattern(pattern)
        except re2.error:
            raise ValueError("the terms are too long in all; split them between two controls") from None
        if sum(map(len, self._terms)) <= _MAX_SHARED_CHARACTERS:
            self.trigger = pattern
            self.unfinished = prefixes(pattern)

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        cursor = Cursor(text)
        findings = []
        span = cursor.search(self._regex, 0)
        while span:
            start = span[0]
            if not self._splits_word(text, start):
                # RE2's `\b` knows only ASCII, so a shorter term may be the one that ends with a word.
                while span and span[0] == start and self._splits_word(text, span[1]):
                    span = cursor.search(self._regex, start, span[1] - 1)
                if span and span[0] == start:
                    findings.append(Finding("BANNED_TERM", *span, MASK))
            span = cursor.search(self._regex, start + 1)
        return outermost(findings)

    def hold(self, tail: str) -> int:
        if self.unfinished:
            return super().hold(tail)
        starts = _WORD_START if self._whole_words else _ANY_START
        tail = self._fold(tail[-self.max_match - 1 :])
        for start in starts.finditer(tail, max(0, len(tail) - self.max_match)):
            begun = _GAP.sub(" ", tail[start.start() :])
            index = bisect_left(self._terms, begun)
            if index < len(self._terms) and self._terms[index].startswith(begun):
                return len(tail) - start.start()
        return 0

    def _fold(self, text: str) -> str:
        if self.settings.case_sensitive:
            return text
        if text.isascii():
            return text.lower()
        return "".join(map(_fold_letter, text))

    def _trie(self, terms: Sequence[str], depth: int) -> str:
        """Return the pattern for what follows the `depth` characters that `terms` share, longest first."""
        branches = []
        for first, group in groupby((term for term in terms if len(term) > depth), lambda term: term[depth]):
            alike = list(group)
            shared = commonprefix(alike)  # noqa: RUF071 (these are not paths)
            stem = "".join(self._pattern_of.get(char) or re.escape(char) for char in shared[depth:])
            branches.append(("" if depth else self._edge(first)) + stem + self._trie(alike, len(shared)))
        if len(terms[0]) == depth:
            branches.append(self._edge(terms[0][-1]))
        return f"(?:{'|'.join(branches)})"

    def _edge(self, char: str) -> str:
        # A folded `i` may stand for a letter that is not ASCII.
        return r"\b" if self._whole_words and _ASCII_WORD.match(char) and char not in self._pattern_of else ""

    def _splits_word(self, text: str, at: int) -> bool:
        return self._whole_words and 0 < at < len(text) and _in_word(text[at - 1]) and _in_word(text[at])


@lru_cache(maxsize=8192)
def _fold_letter(char: str) -> str:
    if char in "İı":
        return "i"
    return next((folded for folded in (char.casefold(), char.lower()) if len(folded) == 1), char)


def _in_word(char: str) -> bool:
    if char.isalnum():
        return not _UNSPACED.match(char)
    is_accent = unicodedata.category(char) in ("Mn", "Mc") and not "\ufe00" <= char <= "\ufe0f"
    return char == "_" or (is_accent and not _UNSPACED.match(char))
