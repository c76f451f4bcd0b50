"""The pass of `pii` that needs a model: names of people and places."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from extproc.checks.base import Check, Context, Finding
from extproc.checks.model import Window, load_model
from extproc.vocabulary import Stage

DEFAULT_MODEL = "dslim/distilbert-NER"

#: What token classifiers call each entity, without the B- or I- before it.
_LABELS = {
    "PERSON": {"PER", "PERS", "PERSON", "NAME", "FIRSTNAME", "GIVENNAME", "LASTNAME", "SURNAME"},
    "LOCATION": {"LOC", "LOCATION", "GPE", "CITY", "STREET", "ADDRESS", "STREETADDRESS"},
}
_THRESHOLD = 0.5
_TAG_PREFIX = re.compile(r"^[BIESLU]-|[_ ]")
_INSIDE_A_NAME = re.compile(r"[ \xa0'’-]?")
_WITHOUT_PUNCTUATION = re.compile(r"\w(?:.*[^\s!-/:-@\[-`{-~’”。，、])?", re.DOTALL)


class Entities(Check):
    name = "pii"
    label = "Names and places"
    description = "Finds people and locations with a token classifier."
    reports_spans = True
    remote = True
    in_process = True
    reads_context = False

    def __init__(self, settings: Any) -> None:
        """Take the settings of `pii`. Entities other than PERSON and LOCATION are left to its patterns."""
        super().__init__(settings)
        name = settings.model or DEFAULT_MODEL
        self._model = load_model(name, per_token=True)
        labels = [_TAG_PREFIX.sub("", label.upper()) for label in self._model.labels]
        self._columns = {
            entity: [column for column, label in enumerate(labels) if label in names]
            for entity, names in _LABELS.items()
            if entity in settings.entities
        }
        for entity, columns in self._columns.items():
            if not columns:
                raise ValueError(f"the model {name} has no label for {entity}")

    async def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        words = [word async for window in self._model.windows(text) for word in self._words(window, text)]
        names: list[tuple[str, int, int]] = []
        for entity, start, end in sorted(words):
            if names and names[-1][0] == entity and _continues(text, names[-1][2], start):
                _, start, earlier_end = names.pop()
                end = max(end, earlier_end)
            names.append((entity, start, end))
        names.sort(key=lambda name: name[1:])
        return [Finding(entity, start, end, f"[{entity}]") for entity, start, end in names]

    def _words(self, window: Window, text: str) -> Iterator[tuple[str, int, int]]:
        """Yield whole words, so that no half of a name is left beside its mask."""
        words = [list(pieces) for _, pieces in groupby(window.tokens, lambda token: token.word)]
        for entity, columns in self._columns.items():
            scores = window.scores[:, columns].sum(axis=1)
            for pieces in words:
                # These models are trained to label a word by its first piece.
                if scores[pieces[0].row] >= _THRESHOLD and (
                    word := _WITHOUT_PUNCTUATION.search(text, pieces[0].start, pieces[-1].end)
                ):
                    yield entity, word.start(), word.end()


def _continues(text: str, end: int, start: int) -> bool:
    return start <= end or bool(_INSIDE_A_NAME.fullmatch(text, end, start))
