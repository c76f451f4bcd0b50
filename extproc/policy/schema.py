"""The keys of a policy file. This one definition gives validation and the JSON Schema."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from extproc.checks.base import Check
from extproc.checks.http import checked_url
from extproc.dialects.names import DIALECT_NAMES
from extproc.limits.settings import NUMERIC, AgentLimits, LoopLimits, Section
from extproc.policy.errors import choices
from extproc.policy.identity import KEY_HEADERS, LONGEST_NAME, RESERVED_PREFIXES, metadata_paths
from extproc.settings import Settings
from extproc.vocabulary import Action, Caller, Part, Stage, Traffic

MAX_CONTROLS = 50


class Deployment(NamedTuple):
    """What validation needs to know beyond the document."""

    checks: Mapping[str, type[Check]]
    disallowed: frozenset[str]
    settings: Settings


def _matching(pattern: str, fault: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(fault)
        return text

    return AfterValidator(check)


def _printable(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("can't hold invisible characters, or begin or end with a space")
    return text


def _agent_name(name: str) -> str:
    if name == Caller().label or name.startswith(RESERVED_PREFIXES):
        raise ValueError("this name is kept for callers that no agent matches")
    return name


def _one_or_more(item: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value,
        json_schema_input_type=item | Annotated[list[item], Field(min_length=1)],
    )


ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME), AfterValidator(_printable)]
_Label = Annotated[
    str, Field(max_length=LONGEST_NAME), _matching(r"[^\x00-\x1f\x7f]+", "must be one line, and not empty")
]
AgentName = Annotated[Name, AfterValidator(_agent_name)]
_Stages = Annotated[tuple[Annotated[Stage, ANY_CASE], ...], Field(min_length=1), _one_or_more(Stage)]
_Parts = Annotated[tuple[Annotated[Part, ANY_CASE], ...], Field(min_length=1), _one_or_more(Part)]
_Traffic = Annotated[tuple[Annotated[Traffic, ANY_CASE], ...], Field(min_length=1), _one_or_more(Traffic)]
_KeyHash = Annotated[
    str,
    ANY_CASE,
    _matching("sha256:[0-9a-f]{64}", "must be `sha256:` and the 64 hex digits of the key's hash, never the key"),
]
_Variable = Annotated[
    str, _matching("[A-Za-z_][A-Za-z0-9_]*", "must be the name of an environment variable, not its value")
]
_Tag = Annotated[str, _matching(r"[^\W\d][\w:.-]{0,63}", "must be a tag's name, without < and >")]
_Header = Annotated[str, ANY_CASE, _matching(r"[a-z0-9!#$%&'*+.^_`|~-]+", "must be a header's name")]
_Path = Annotated[str, _matching(r"[/*]\S*", "must begin with / or *, and hold no space")]


class _Written(Section):
    @model_validator(mode="before")
    @classmethod
    def _leave_out_empty_sections(cls, value: Any) -> Any:
        """A key with only comments under it is left out. For `controls` that could mean two things."""
        if not isinstance(value, dict):
            return {} if value is None else value
        optional = cls.model_fields.keys() - {"controls"}
        return {key: item for key, item in value.items() if item is not None or key not in optional}


class ControlSpec(_Written):
    """One check, at one or more stages, with one action."""

    check: Annotated[str, ANY_CASE]
    stage: _Stages
    action: Annotated[Action, ANY_CASE] = Action.FLAG
    name: _Label | None = Field(None, description="Unique. Left out: `<check>-<stage>`.")
    priority: Annotated[int, Field(ge=-(10**9), le=10**9), NUMERIC] | None = Field(
        None, description="Lower runs first. Left out: 0, or 90 for `max_messages`."
    )
    enabled: bool = True
    shadow: bool = Field(False, description="Record what it would do, and change nothing.")
    parts: _Parts = tuple(Part)
    traffic: _Traffic = Field(tuple(Traffic), description="The kinds of route that it runs on.")
    settings: dict[str, Any] = Field({}, validate_default=True)

    @field_validator("check")
    @classmethod
    def _available(cls, name: str, info: ValidationInfo) -> str:
        deployment = _deployment(info)
        if name in deployment.disallowed:
            raise ValueError(f"GUARDRAILS_CHECKS_ENABLED does not allow `{name}`")
        if name not in deployment.checks:
            raise ValueError(f"unknown check; {choices(name, deployment.checks)}")
        return name

    @field_validator("stage")
    @classmethod
    def _stages_of_the_check(cls, stages: tuple[Stage, ...], info: ValidationInfo) -> tuple[Stage, ...]:
        if (check := _check(info)) and not check.stages.issuperset(stages):
            raise ValueError(f"`{check.name}` runs only at {', '.join(s for s in Stage if s in check.stages)}")
        return tuple(dict.fromkeys(stages))

    @field_validator("action")
    @classmethod
    def _action_of_the_check(cls, action: Action, info: ValidationInfo) -> Action:
        if (check := _check(info)) and action not in check.actions():
            raise ValueError(f"`{check.name}` can only {' or '.join(a for a in Action if a in check.actions())}")
        if action is Action.PSEUDONYMIZE and Stage.OUTPUT in info.data.get("stage", ()):
            raise ValueError("`pseudonymize` does not apply at `output`; use `redact` there")
        return action

    @field_validator("settings")
    @classmethod
    def _settings_of_the_check(cls, settings: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if check := _check(info):
            check.Settings.model_validate(settings)
        return settings

    @model_validator(mode="after")
    def _judge_is_set(self, info: ValidationInfo) -> Self:
        if self.check == "policy" and self.enabled and not _deployment(info).settings.judge_url:
            raise ValueError("a `policy` control needs a judge; set GUARDRAILS_JUDGE_URL")
        return self

    def name_at(self, stage: Stage) -> str:
        return self.name or f"{self.check}-{stage}"


def _deployment(info: ValidationInfo) -> Deployment:
    assert isinstance(info.context, Deployment)
    return info.context


def _check(info: ValidationInfo) -> type[Check] | None:
    return _deployment(info).checks.get(info.data.get("check", ""))


class RetrievalSpec(_Written):
    """Which text counts as retrieved, besides document and search-result blocks."""

    tools: tuple[_Text, ...] = ()
    tags: tuple[_Tag, ...] = Field(("document", "documents", "context"), max_length=50)


class WebhookSpec(_Written):
    url: Annotated[str, AfterValidator(checked_url)]
    secret_env: _Variable | None = Field(None, description="The variable that holds the signing secret.")


class FloorSpec(_Written):
    """A minimum that no agent can loosen. Only the keys that are written bind."""

    enabled: bool = True
    mode: Annotated[Literal["scan_all", "monitor_only"], ANY_CASE] = "scan_all"
    fail_open: bool = Field(True, description="Let text through when a check can't judge it.")
    timeout_ms: Annotated[int, Field(ge=100, le=60_000), NUMERIC] = 2000
    block_message: str = Field("Sorry, I can't help with that request.", min_length=1, max_length=500)
    controls: tuple[ControlSpec, ...] = Field(
        default_factory=tuple,
        max_length=MAX_CONTROLS,
        description="Left out at the top level: the built-in set. An empty list: none.",
    )
    loop: LoopLimits = Field(default_factory=LoopLimits)
    limits: AgentLimits = Field(default_factory=AgentLimits)
    retrieval: RetrievalSpec = Field(default_factory=RetrievalSpec)
    webhooks: tuple[WebhookSpec, ...] = Field((), max_length=20)

    @field_validator("controls", mode="before")
    @classmethod
    def _not_blank(cls, controls: Any) -> Any:
        if controls is None:
            raise ValueError("has no value; write [] for no controls, or remove the key")
        return controls


class Rules(FloorSpec):
    allow: tuple[_Text, ...] = Field(
        (), description="Values and fingerprints, added to the `allow` of every control but the floor's."
    )


class AgentSpec(Rules):
    """One agent's policy. It inherits the keys that it leaves out."""

    keys: tuple[_KeyHash, ...] = Field((), description="With any listed, the agent is reached only with one.")
    owner: Name | None = None


class SourceSpec(_Written):
    """Where a trusted value comes from: a request header, or Envoy's dynamic metadata."""

    header: _Header | None = None
    metadata: str | None = Field(None, description="`namespace:key`, with dots before deeper keys.")

    @field_validator("header")
    @classmethod
    def _not_a_credential(cls, header: str) -> str:
        if header in (*KEY_HEADERS, "cookie", "proxy-authorization"):
            raise ValueError("this header holds a secret, and identities are journalled; use `agents.*.keys`")
        return header

    @field_validator("metadata")
    @classmethod
    def _has_namespace_and_key(cls, source: str) -> str:
        if not metadata_paths(source):
            raise ValueError("must be `namespace:key`, such as envoy.filters.http.jwt_authn:payload.sub")
        return source

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.header is None) == (self.metadata is None):
            raise ValueError("needs either `header` or `metadata`")
        return self


class IdentitySpec(_Written):
    """Only what is named here is trusted."""

    agent: SourceSpec | None = None
    user: SourceSpec | None = None
    conversation: SourceSpec | None = None


class RouteSpec(_Written):
    path: _Path = Field(description="An exact path, or a glob.")
    dialect: Annotated[str, ANY_CASE] = Field(json_schema_extra={"enum": [*DIALECT_NAMES]})
    fields: dict[Literal["id", "conversation", "text", "reply_to", "forwarded_from", "wake"], _Text] = Field(
        {}, description="For `messages`: the route's own names for the body's fields."
    )

    @field_validator("dialect")
    @classmethod
    def _known(cls, dialect: str) -> str:
        if dialect not in DIALECT_NAMES:
            raise ValueError(f"unknown dialect; {choices(dialect, DIALECT_NAMES)}")
        return dialect

    @field_validator("fields")
    @classmethod
    def _only_for_messages(cls, fields: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if fields and info.data.get("dialect", "messages") != "messages":
            raise ValueError("only a route of the dialect `messages` can rename fields")
        return fields


class PolicySpec(Rules):
    """A policy of extproc-guardrails. Every key is optional."""

    agents: dict[AgentName, AgentSpec] = {}
    floor: FloorSpec = Field(default_factory=FloorSpec)
    identity: IdentitySpec = Field(default_factory=IdentitySpec)
    routes: tuple[RouteSpec, ...] = Field((), max_length=1000)
