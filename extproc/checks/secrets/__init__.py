"""Credentials: vendors' formats, private keys, and values that their name gives away."""

from functools import cache

from pydantic import Field

from extproc.checks.base import Check, CheckSettings, Context, Finding, compile_pattern
from extproc.checks.cursor import Cursor, outermost
from extproc.checks.secrets import generic, private_keys, vendors
from extproc.checks.shapes import Scanner
from extproc.vocabulary import Stage


class SecretsSettings(CheckSettings):
    generic: bool = Field(True, description="Also find the value in `password=…`, `api_key: …` and connection strings.")
    allow: list[str] = Field([], description="Values to leave alone, or their `fp:` fingerprints from the journal.")


class Secrets(Check):
    name = "secrets"
    label = "Secrets"
    description = "Finds API keys, tokens, private keys and passwords."
    Settings = SecretsSettings
    reports_spans = True
    reads_context = False
    masks = ("[REDACTED]",)
    max_match = 8192

    def __init__(self, settings: SecretsSettings) -> None:
        super().__init__(settings)
        self._scanners = [_vendors(), _generic()] if settings.generic else [_vendors()]
        self.trigger = "|".join([private_keys.BEGIN, *(scanner.trigger for scanner in self._scanners)])
        tokens = "|".join([private_keys.UNFINISHED_BEGIN, *(scanner.unfinished for scanner in self._scanners)])
        self._unfinished_token = compile_pattern(rf"(?:{tokens})\z")
        self.unfinished = f"{tokens}|{private_keys.BEGIN}(?s:.*)"

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        cursor = Cursor(text)
        findings = [Finding("PRIVATE_KEY", *span) for span in private_keys.find(text)]
        findings += [Finding(*found) for scanner in self._scanners for found in scanner.find(text, cursor)]
        return outermost(findings)

    def hold(self, tail: str) -> int:
        span = Cursor(tail).search(self._unfinished_token, 0)
        return max(len(tail) - span[0] if span else 0, private_keys.hold(tail))


@cache
def _vendors() -> Scanner:
    return Scanner(vendors.SHAPES)


@cache
def _generic() -> Scanner:
    return Scanner(generic.SHAPES)
