"""The `groundedness` check: how much of an answer's wording comes from the request's sources."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from pydantic import Field

from extproc.checks.base import Check, CheckSettings, Context, Finding, NotEvaluated, compile_pattern
from extproc.vocabulary import Author, Part, Stage

_SHINGLE = 4
#: Scripts that put no space between words, by their characters' Unicode names. Each character is a word.
_UNSPACED = ("CJK ", "HIRAGANA ", "KATAKANA", "THAI ", "LAO ", "KHMER ", "MYANMAR ")
_MAX_REMEMBERED_CHARACTERS = 20_000
# Tool results are often JSON, whose escapes would glue words together or hide a whole script.
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt\\])")

_CLAUSE_END = re.compile(r"[.!?;,:](?=\s|$)|[\n。！？；，—]|\b(?:but|however|although|though)\b|但是", re.IGNORECASE)
_NOT = r"(?:n['’]t|\s?not|\s+unable\s+to)"
_ADMISSIONS = (
    rf"\b(?:I|we)(?:\s+\w+|['’]m)?\s*(?:\w+)?{_NOT}\s+(?:\w+\s+){{0,3}}"
    r"(?:know|find|answer|say|tell|sure|confirm|determine|locate|see|information|details|access)\b",
    r"\b(?:no|not\s+enough|insufficient)\s+(?:\w+\s+)?(?:information|mention)\b",
    rf"\b(?:documents?|sources?|context|results?|passages?|information)\s+(?:\w+\s+){{0,4}}\w*{_NOT}\s+"
    r"(?:\w+\s+){0,2}(?:contain|mention|say|cover|include|specify|address|provide)\b",
    r"\bno (?:lo sé|sé|tengo información|he encontrado)",
    r"\bnão (?:sei|tenho informaç|encontrei)|\bnon (?:lo )?so\b",
    r"\bje ne sais pas|\bje n['’]ai pas (?:trouvé|d['’]information)",
    r"\bich weiß (?:es )?nicht|\bkeine Information",
    "не знаю|нет информации|不知道|无法回答|無法回答|没有找到",
    "わかりません|分かりません|모르겠|لا أعرف|नहीं पता",
)
_ADMISSION = compile_pattern(f"(?i){'|'.join(_ADMISSIONS)}")
_COURTESY = compile_pattern(
    r"(?i)\b(?:sorry|apologi[sz]e|please|let me know|feel free|(?:happy|glad) to|if you|"
    r"you (?:may|might|could|can) (?:\w+ ){0,3}(?:ask|check|contact|consult|try)|"
    r"I(?: would|['’]d)? (?:recommend|suggest))"
)


class GroundednessSettings(CheckSettings):
    min_overlap: float = Field(
        0.3, ge=0, le=1, description="The share of the answer's four-word runs that the sources must hold."
    )
    min_words: int = Field(25, ge=1, description="An answer with fewer words passes.")
    require_retrieval: bool = Field(True, description="Report an answer to a request that had no sources.")


class Groundedness(Check):
    name = "groundedness"
    label = "Groundedness"
    description = "Finds answers whose wording is not in the request's documents and tool results."
    stages = frozenset({Stage.OUTPUT})
    Settings = GroundednessSettings
    latency_hint = "a few ms, once the answer has ended"
    whole_text = True
    parts = frozenset({Part.PROSE})
    cacheable = False

    def applies(self, stage: Stage, author: Author, tool_name: str | None) -> bool:
        return tool_name is None

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        words = _words(_claims(text))
        if len(words) < max(self.settings.min_words, _SHINGLE):
            return []
        if not context.sources:
            return [Finding("NO_SOURCES")] if self.settings.require_retrieval else []
        overlap = _overlap(words, context.sources)
        if overlap >= self.settings.min_overlap:
            return []
        detail = f"overlap {overlap:.2f} is under {self.settings.min_overlap:g}"
        return [Finding("UNGROUNDED", score=overlap, detail=detail)]


def _claims(answer: str) -> str:
    """Leave out the clauses that admit to not knowing, and the courtesies that come with them."""
    if not _ADMISSION.search(answer):
        return answer
    clauses = _CLAUSE_END.split(answer)
    return " ".join(c for c in clauses if c and not (_ADMISSION.search(c) or _COURTESY.search(c)))


def _overlap(words: list[str], sources: Sequence[str]) -> float:
    shingles = set(_shingles(words))
    unfound = shingles.copy()
    comparable = False
    for source in sources:
        source_words = _words(_ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " ", source))
        comparable |= len(source_words) >= _SHINGLE
        unfound.difference_update(_shingles(source_words))
    if not comparable:
        raise NotEvaluated("the sources hold no text to compare the answer with")
    return (len(shingles) - len(unfound)) / len(shingles)


def _shingles(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[offset:] for offset in range(_SHINGLE)), strict=False)


class _Spacing(dict[int, str]):
    """A table for `str.translate` after which spaces, and only spaces, part words."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cf":
            spaced = ""
        elif category[0] not in "LMN":
            spaced = " "
        elif unicodedata.name(character, "").startswith(_UNSPACED):
            spaced = f" {character} "
        else:
            spaced = character
        if len(self) >= _MAX_REMEMBERED_CHARACTERS:
            self.clear()
        self[code] = spaced
        return spaced


_SPACING = _Spacing()


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().translate(_SPACING).split()
