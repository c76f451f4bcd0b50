"""The check itself."""

import math

from pydantic import Field

from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.checks.injection.scorer import Hit, shipped
from extproc.checks.injection.search import search
from extproc.vocabulary import Author, Stage

#: The search stops here, since more could not change the verdict.
MOST_FINDINGS = 32


class InjectionSettings(CheckSettings):
    min_hits: int = Field(1, ge=1, le=10, description="How many suspicious passages a text must hold.")


class Injection(Check):
    name = "injection"
    label = "Prompt injection"
    description = "Finds text that tries to override, extract or forge the model's instructions."
    stages = frozenset(Stage) - {Stage.OUTPUT}
    Settings = InjectionSettings
    lowers_trust = True
    reads_context = False

    def __init__(self, settings: InjectionSettings) -> None:
        super().__init__(settings)
        # Read the weights now, so that no request waits for them.
        shipped()

    def applies(self, stage: Stage, author: Author, tool_name: str | None) -> bool:
        return not (stage is Stage.INPUT and author is Author.OPERATOR)

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        hits: list[Hit] = []
        for hit in search(text):
            # One passage is one hit, however many ways it was found.
            if all(hit.end <= other.start or other.end <= hit.start for other in hits):
                hits.append(hit)
                if len(hits) == MOST_FINDINGS:
                    break
        return [_finding(hit) for hit in sorted(hits)] if len(hits) >= self.settings.min_hits else []


def _finding(hit: Hit) -> Finding:
    score = 1.0 if hit.margin is None else round(1 / (1 + math.exp(-hit.margin)), 3)
    detail = f"disguised by {hit.disguise}" if hit.disguise else ""
    return Finding(hit.category, hit.start, hit.end, score=score, detail=detail)
