"""A list of banned terms."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from typing import Annotated, Literal

from ahocorasick_rs import AhoCorasick, Implementation
from pydantic import Field, StringConstraints, field_validator

from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.checks.cursor import outermost
from extproc.checks.prefixes import prefixes
from extproc.vocabulary import Stage

MASK = "***"
# A longer list would slow the prefilter that every check shares, so it goes without.
_MAX_SHARED_CHARACTERS = 2_000
_LONG_GAP = re.compile(r"\s{2,}")
_PATTERN_OF = {" ": r"[\s\v\x1c-\x1f\x85\pZ]+"}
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
        spellings = (unicodedata.normalize(form, term) for term in settings.terms for form in ("NFC", "NFD"))
        self._terms = sorted(set(map(self._plain, spellings)))
        self._automaton = AhoCorasick(self._terms, store_patterns=False, implementation=Implementation.ContiguousNFA)
        self.max_match = max(map(len, self._terms))
        if sum(map(len, self._terms)) <= _MAX_SHARED_CHARACTERS:
            either = "|".join(map(self._pattern, self._terms))
            self.trigger = f"(?{'' if settings.case_sensitive else 'i'}:{either})"
            self.unfinished = prefixes(self.trigger)

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        plain = self._plain(text)
        spans = [
            (start, end)
            for _, start, end in self._automaton.find_matches_as_indexes(plain, overlapping=True)
            if not (self._whole_words and (_splits_word(plain, start) or _splits_word(plain, end)))
        ]
        if not spans:
            return []
        place = _places_in(text)
        return outermost(Finding("BANNED_TERM", place(start), place(end), MASK) for start, end in spans)

    def hold(self, tail: str) -> int:
        if self.unfinished:
            return super().hold(tail)
        plain = self._plain(tail)
        starts = _WORD_START if self._whole_words else _ANY_START
        for start in starts.finditer(plain, max(0, len(plain) - self.max_match)):
            begun = plain[start.start() :]
            index = bisect_left(self._terms, begun)
            if index < len(self._terms) and self._terms[index].startswith(begun):
                return len(tail) - _places_in(tail)(start.start())
        return 0

    def _plain(self, text: str) -> str:
        """Fold the case, letter for letter, and make each run of white space one space."""
        if not self.settings.case_sensitive:
            text = text.replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ")
        return " ".join(f"|{text}|".split())[1:-1]

    def _pattern(self, term: str) -> str:
        pattern_of = _PATTERN_OF if self.settings.case_sensitive else _FOLDED_PATTERN_OF
        # RE2's `\b` knows only ASCII, and a folded `i` may stand for a letter that is not.
        first, last = (
            r"\b" if self._whole_words and _ASCII_WORD.match(edge) and edge not in pattern_of else ""
            for edge in (term[0], term[-1])
        )
        return first + "".join(pattern_of.get(char) or re.escape(char) for char in term) + last


def _places_in(text: str) -> Callable[[int], int]:
    """Return the map from a place in the plain form of `text` to the same place in `text`."""
    gaps = [gap.span() for gap in _LONG_GAP.finditer(text)]
    dropped = [0, *accumulate(end - start - 1 for start, end in gaps)]
    spaces = [start - earlier for (start, _), earlier in zip(gaps, dropped, strict=False)]
    return lambda place: place + dropped[bisect_left(spaces, place)]


def _splits_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and _in_word(text[at - 1]) and _in_word(text[at])


def _in_word(char: str) -> bool:
    if char.isalnum():
        return not _UNSPACED.match(char)
    is_accent = unicodedata.category(char) in ("Mn", "Mc") and not "\ufe00" <= char <= "\ufe0f"
    return char == "_" or (is_accent and not _UNSPACED.match(char))
