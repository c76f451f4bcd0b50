"""DocsGPT's and Vulnetix's policy files, put in our own form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, ValidationInfo, field_validator

from extproc.limits.settings import NUMERIC, Section
from extproc.policy.errors import Location, PolicyError, Problem
from extproc.policy.reading import read_document
from extproc.policy.schema import ANY_CASE
from extproc.policy.validation import validated


class Translation(NamedTuple):
    document: dict[str, Any]
    #: Takes a key path in `document` to the one in the file.
    locate: Callable[[Location], Location]

    def relocated(self, error: PolicyError, file: str) -> PolicyError:
        return PolicyError(
            replace(problem, location=self.locate(problem.location)) if problem.file == file else problem
            for problem in error.errors
        )


def parse_policy(content: str | bytes, file: str = "") -> dict[str, Any]:
    """Return a policy in any of the three forms as a mapping in ours. Its keys are not yet validated."""
    return translate(read_document(content, file), file).document


def translate(document: Any, file: str) -> Translation:
    if document is None:
        document = {}
    if not isinstance(document, dict):
        raise PolicyError([Problem(file, (), "a policy is a mapping of keys to values, such as `mode: scan_all`")])
    if document.keys() & {"apiVersion", "kind", "spec"}:
        return _from_vulnetix(validated(_VulnetixFile, document, file))
    if "guardrails" in document:
        return _from_docsgpt(validated(_DocsGptFile, document, file))
    return Translation(document, lambda location: location)


class _DocsGptFile(Section):
    guardrails: dict[str, Any]


def _from_docsgpt(file: _DocsGptFile) -> Translation:
    document = {"enabled": False, "controls": []} | file.guardrails
    # Its form saves a cleared message as an empty one.
    if document.get("block_message") == "":
        del document["block_message"]
    return Translation(document, lambda location: ("guardrails", *location))


class _Rule(Section):
    name: str
    ruleType: Annotated[Literal["max_messages", "blocked_pattern", "pii_redact"], ANY_CASE]
    action: Annotated[Literal["block", "redact", "flag"], ANY_CASE]
    pattern: str | None = Field(None, validate_default=True)
    priority: Annotated[int, NUMERIC] | None = None
    enabled: bool = True
    baselineId: str | None = None

    @field_validator("pattern")
    @classmethod
    def _fits_the_type(cls, pattern: str | None, info: ValidationInfo) -> str | None:
        kind, digits = info.data.get("ruleType"), (pattern or "").strip()
        if kind == "max_messages" and not (digits.isascii() and digits.isdigit() and digits.strip("0")):
            raise ValueError("must be a positive whole number for `max_messages`")
        if kind == "blocked_pattern" and not pattern:
            raise ValueError("is required for `blocked_pattern`")
        return pattern

    def control(self) -> dict[str, Any]:
        control = self.model_dump(include={"name", "action", "priority", "enabled"}, exclude_unset=True)
        if self.ruleType == "max_messages":
            limit = int((self.pattern or "").strip().lstrip("0")[:18])
            return {"check": "max_messages", "stage": "input", **control, "settings": {"limit": limit}}
        control["stage"] = ["input", "retrieval", "tool_result"]
        # A `pii_redact` rule with a pattern looks for that pattern.
        if self.pattern:
            return {"check": "pattern", **control, "settings": {"pattern": self.pattern}}
        return {"check": "pii", **control}


class _VulnetixSpec(Section):
    guardrails: list[_Rule] | None = None
    providers: list[dict[str, Any]] | None = None
    models: list[Any] | None = None
    baseline: dict[str, Any] | None = None
    # These two steer Vulnetix's own service, and are no rules.
    prune: bool | None = None
    settings: dict[str, Any] | None = None

    @field_validator("providers")
    @classmethod
    def _none_denied(cls, providers: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
        if any(provider.get("action") not in ("allow", "default") for provider in providers or ()):
            raise ValueError("denying a provider can't be enforced here; leave it out of Envoy's routes")
        return providers

    @field_validator("models")
    @classmethod
    def _no_model_rules(cls, models: list[Any] | None) -> list[Any] | None:
        if models:
            raise ValueError("rules on models can't be enforced here")
        return models

    @field_validator("baseline")
    @classmethod
    def _no_baseline(cls, baseline: dict[str, Any] | None) -> dict[str, Any] | None:
        if baseline and baseline.get("enabled") is not False:
            raise ValueError(
                "the baseline's rules are on Vulnetix's server and can't be enforced here; "
                "export them into `guardrails` and set `enabled: false`"
            )
        return baseline


class _VulnetixFile(Section):
    apiVersion: Literal["vulnetix.com/v1"]
    kind: Literal["AiFirewallPolicy"]
    metadata: dict[str, Any] | None = None
    spec: _VulnetixSpec


_RULE_KEYS: dict[str | int, str] = {"check": "ruleType", "stage": "ruleType", "settings": "pattern"}


def _from_vulnetix(file: _VulnetixFile) -> Translation:
    def locate(location: Location) -> Location:
        return ("spec", "guardrails", *(_RULE_KEYS.get(step, step) for step in location[1:3]))

    return Translation({"controls": [rule.control() for rule in file.spec.guardrails or ()]}, locate)
