"""The words that every layer shares. Plain data only."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct


class Stage(StrEnum):
    INPUT = "input"
    RETRIEVAL = "retrieval"
    TOOL_RESULT = "tool_result"
    OUTPUT = "output"


class Part(StrEnum):
    PROSE = "prose"
    REASONING = "reasoning"
    TOOL_ARGS = "tool_args"


class Author(StrEnum):
    PERSON = "person"
    OPERATOR = "operator"
    MODEL = "model"
    TOOL = "tool"


class Traffic(StrEnum):
    """The families of dialects that the built-in set treats differently."""

    MODEL = "model"
    MESSAGES = "messages"
    OTHER = "other"


class _Ranked(StrEnum):
    """Members are listed from weakest to strongest."""

    def __init__(self, _value: str) -> None:
        self.strength = len(type(self).__members__)


class Action(_Ranked):
    FLAG = "flag"
    PSEUDONYMIZE = "pseudonymize"
    REDACT = "redact"
    BLOCK = "block"


class Outcome(_Ranked):
    PASSED = "passed"
    NOT_EVALUATED = "not_evaluated"
    FLAGGED = "flagged"
    REDACTED = "redacted"
    BLOCKED = "blocked"
    RETRACTED = "retracted"
    HALTED = "halted"


class Caller(NamedTuple):
    """Who sent a request, from the sources that the policy trusts."""

    agent: str | None = None
    user: str | None = None
    conversation: str | None = None
    #: The agent's configured name, or "other": the only form that may be a metric's label.
    label: str = "other"
    #: A person has a user and no agent identity. `agent` may still hold the hash of their API key.
    is_person: bool = False


class ToolCall(Struct):
    """A call that has been answered. Both values are text or parsed JSON, as the request had them."""

    name: str
    arguments: Any
    result: Any


@dataclass(slots=True)
class Trajectory:
    """What the loop guard reads: one entry for each tool result, oldest first."""

    calls: list[ToolCall] = field(default_factory=list)
    #: How many of `calls` came before a person last spoke.
    before_person: int = 0


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a request or a whole answer is turned away. A dialect puts it in its own words."""

    status: int
    code: str
    message: str
    blocked_by: str | None = None
    retry_after_s: float | None = None


@dataclass(frozen=True, slots=True)
class Retraction:
    """Why a stream is cut short."""

    message: str
    stage: Stage
    categories: tuple[str, ...]
    checks: tuple[str, ...]


@dataclass(slots=True)
class Decision:
    """What one control did at one stage of one exchange. Only `sample` may hold scanned text."""

    stage: Stage
    check: str
    control: str
    action: Action
    outcome: Outcome
    enforced: bool
    categories: tuple[str, ...] = ()
    score: float | None = None
    match_count: int = 0
    detail: str = ""
    fingerprint: str | None = None
    sample: str | None = field(default=None, repr=False)


class Webhook(NamedTuple):
    url: str
    secret_env: str | None = None


@dataclass(frozen=True, slots=True)
class Notice:
    """An event for the webhooks. Notices with the same `key` are one event, however often they are raised."""

    type: str
    key: str
    data: dict[str, Any]
    webhooks: tuple[Webhook, ...]


@dataclass(slots=True)
class Report:
    """All that the journal is told of one exchange."""

    request_id: str
    dialect: str
    outcome: Outcome
    caller: Caller
    policy_version: str
    decisions: list[Decision]
    #: For a span that joins the request's trace.
    started_ns: int = 0
    traceparent: str | None = None
