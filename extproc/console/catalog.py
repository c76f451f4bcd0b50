"""What a policy can be made of, and what an editor needs to start from."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field, ValidationError

from extproc.checks import registry
from extproc.checks.base import Check
from extproc.console.access import Anyone, Owner
from extproc.console.bodies import Body, Name
from extproc.console.deployment import Deployment, Here
from extproc.console.drafts import ADMIN_KEYS, Config, as_yaml, validating, without
from extproc.console.policies import POLICY_BODY, Document, inherited_by, written
from extproc.console.reach import admin_settings
from extproc.policy import parse_policy, policy_from
from extproc.policy.json_schema import json_schema
from extproc.policy.reading import plain_copy
from extproc.policy.schema import AgentSpec
from extproc.vocabulary import Action, Stage

router = APIRouter(tags=["editing"])

#: Stands for the top level where a draft needs an agent's name.
DRAFT = "(draft)"
_NOT_IMPORTED = (*ADMIN_KEYS, "agents", "floor", "identity", "routes")


class CheckEntry(BaseModel):
    name: str
    label: str
    description: str
    stages: list[Stage]
    actions: list[Action]
    settings: dict[str, Any] = Field(description="A JSON Schema.")
    needs_settings: bool = Field(description="Its defaults alone are not valid.")
    admin_settings: list[str] = Field(description="The settings that only an admin can give a new value.")
    latency_hint: str
    remote: bool
    needs: str | None = Field(description="A variable that must be set before the check can be used.")


class Claim(BaseModel):
    check: str
    stage: Stage
    action: Action


class Floor(BaseModel):
    controls: list[Claim]
    keys: list[str] = Field(description="The keys that it writes, without their values.")


class Catalog(BaseModel):
    enabled: bool = Field(description="False under GUARDRAILS_ENABLED=false, when no policy runs.")
    checks: list[CheckEntry]
    floor: Floor = Field(description="Its checks, stages and actions, never its settings.")


class Editable(BaseModel):
    version: int = Field(description="0 for a policy in the file, which is read-only.")
    written: Config
    inherited: Config = Field(description="What holds for each key that is left out.")


class Imported(BaseModel):
    policy: Config
    left_out: list[str] = Field(description="The file's keys that an import does not take.")


class Export(Body):
    agent_id: Name | None = Field(None, description="Left out: the policy is the file's top level.")
    policy: Config


def defaults(here: Deployment) -> Config:
    """What the top level gets for the keys that it leaves out."""
    return policy_from({}, here.settings.model_copy(update={"floor": None})).written(inherited=True)


def _needs_settings(check: type[Check]) -> bool:
    try:
        check.Settings.model_validate({})
    except ValidationError:
        return True
    return False


def _entry(check: type[Check], here: Deployment) -> CheckEntry:
    return CheckEntry(
        name=check.name,
        label=check.label,
        description=check.description,
        stages=[stage for stage in Stage if stage in check.stages],
        actions=[action for action in Action if action in check.actions()],
        settings=check.Settings.model_json_schema(),
        needs_settings=_needs_settings(check),
        admin_settings=admin_settings(check),
        latency_hint=check.latency_hint,
        remote=bool(check.remote),
        needs="GUARDRAILS_JUDGE_URL" if check.name == "policy" and not here.settings.judge_url else None,
    )


@router.get("/catalog")
def list_checks(_: Anyone, here: Here) -> Catalog:
    """The checks that this deployment allows, and what the floor claims."""
    policy = here.policy.current
    claims = [Claim(**claim._asdict()) for claim in dict.fromkeys(policy.floor_claims)]
    return Catalog(
        enabled=here.settings.enabled,
        checks=[_entry(check, here) for check in registry.available(here.settings).values()],
        floor=Floor(controls=claims, keys=sorted(policy.floor_keys)),
    )


@router.get("/schema")
def read_schema(_: Anyone, here: Here) -> dict[str, Any]:
    """The JSON Schema of an agent's policy."""
    return json_schema(registry.available(here.settings), AgentSpec)


@router.get("/policy")
def open_policy(who: Owner, here: Here, agent_id: str | None = None) -> Editable:
    """An agent's policy, or with no `agent_id` the top level, beside what it inherits."""
    policy = here.policy.current
    if agent_id is None:
        who.require(None)
        return Editable(version=0, written=policy.written(), inherited=defaults(here))
    version, config = written(here, who, agent_id)
    return Editable(version=version, written=config, inherited=inherited_by(policy, who, None))


@router.post("/import", openapi_extra=POLICY_BODY)
def import_policy(_: Owner, here: Here, document: Document, agent_id: str | None = None) -> Imported:
    """Turn a policy file of any form into a draft. Nothing is saved.

    From a file with `agents` it takes `agent_id`, else an agent that is all of the file, else the top level.
    """
    with validating():
        config = parse_policy(document)
        if isinstance(agents := config.get("agents"), dict):
            alone = next(iter(agents)) if len(config) == len(agents) == 1 else None
            chosen = agents.get(agent_id if agent_id in agents else alone, config) or {}
            config = chosen if isinstance(chosen, dict) else config
        draft = without(config, *_NOT_IMPORTED)
        here.policy.current.validate_agent(DRAFT, draft)
    return Imported(policy=draft, left_out=[key for key in _NOT_IMPORTED if key in config])


@router.post("/export", response_class=PlainTextResponse)
def export_policy(_: Owner, body: Export) -> str:
    """Write a draft as a YAML policy file."""
    with validating():
        policy = plain_copy(body.policy, "")
    if body.agent_id:
        return as_yaml({"agents": {body.agent_id: policy}})
    return "# The top level's rules only. Keep your file's agents, floor, identity and routes.\n" + as_yaml(policy)
