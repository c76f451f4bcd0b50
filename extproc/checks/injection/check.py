"""The check itself."""

from pydantic import Field

from extproc.checks.base import Check, CheckSettings, Context, Finding, compile_pattern
from extproc.checks.injection.rules import RULES
from extproc.vocabulary import Author, Stage

_PATTERNS = {category: compile_pattern(f"(?i){rule}") for category, rule in RULES.items()}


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

    def applies(self, stage: Stage, author: Author, tool_name: str | None) -> bool:
        return not (stage is Stage.INPUT and author is Author.OPERATOR)

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        findings = [
            Finding(category, *match.span())
            for category, pattern in _PATTERNS.items()
            for match in pattern.finditer(text)
        ]
        return findings if len(findings) >= self.settings.min_hits else []
