"""Personal data. Each module beside this one holds the shapes of one family of identifiers."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from pydantic import Field, field_validator

from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.checks.cursor import Cursor, outermost
from extproc.checks.pii import accounts, addresses, phones
from extproc.checks.shapes import Scanner
from extproc.vocabulary import Stage

Entity = Literal["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IPV4", "IPV6", "IBAN", "PERSON", "LOCATION"]

# Where two entities claim one span, the earlier has it.
_SHAPES = {
    "EMAIL": lambda: [addresses.EMAIL],
    "IBAN": lambda: [accounts.iban_shape()],
    "CREDIT_CARD": lambda: [accounts.CARD],
    "US_SSN": lambda: accounts.SSNS,
    "IPV6": lambda: [addresses.IPV6],
    "IPV4": lambda: [addresses.IPV4],
    "PHONE": lambda: phones.PHONES,
}


class PiiSettings(CheckSettings):
    entities: list[Entity] = Field(
        ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD"],
        min_length=1,
        description="What to find. PERSON and LOCATION need the `models` extra.",
    )
    allow: list[str] = Field([], description="Values to leave alone, or their `fp:` fingerprints from the journal.")
    model: str | None = Field(
        None,
        description="The ONNX model for PERSON and LOCATION, if not the default: a hub name or a folder.",
    )

    @field_validator("entities", mode="before")
    @classmethod
    def _in_any_case(cls, entities: Any) -> Any:
        if not isinstance(entities, list | tuple):
            return entities
        return [entity.strip().upper() if isinstance(entity, str) else entity for entity in entities]


class Pii(Check):
    name = "pii"
    label = "Personal data"
    description = "Finds email addresses, phone numbers, cards, bank accounts, IP addresses, names and places."
    Settings = PiiSettings
    reports_spans = True
    reads_context = False
    max_match = 320

    def __init__(self, settings: PiiSettings) -> None:
        super().__init__(settings)
        entities = tuple(entity for entity in _SHAPES if entity in settings.entities)
        self._scanner = _scanner(entities) if entities else None
        self.masks = [f"[{entity}]" for entity in entities]
        self._passes: list[Check] = []
        if self._scanner:
            self.trigger = self._scanner.trigger
            self.unfinished = self._scanner.unfinished
            self._passes.append(self)
        if not _SHAPES.keys() >= set(settings.entities):
            from extproc.checks.ner import Entities

            self._passes.append(Entities(settings))

    def passes(self) -> Sequence[Check]:
        return self._passes

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        found = self._scanner.find(text, Cursor(text)) if self._scanner else ()
        return outermost(Finding(entity, start, end, f"[{entity}]") for entity, start, end in found)


@cache
def _scanner(entities: tuple[str, ...]) -> Scanner:
    return Scanner([shape for entity in entities for shape in _SHAPES[entity]()])
