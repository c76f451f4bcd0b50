"""A false alarm's fingerprint goes into `allow`: at once for a saved agent, else as lines to paste."""

from collections.abc import Mapping

from fastapi import APIRouter
from pydantic import BaseModel, Field

from extproc.checks import registry
from extproc.checks.base import Check
from extproc.console.access import Owner
from extproc.console.deployment import Here
from extproc.console.drafts import Config, as_yaml
from extproc.console.errors import ApiError
from extproc.console.policies import commit, written
from extproc.policy import Policy
from extproc.store import events
from extproc.store.events import Event

router = APIRouter(tags=["journal"])


class Allowance(BaseModel):
    saved: bool = Field(description="False if the policy is in the file, which the API never changes.")
    message: str
    paste: str | None = Field(None, description="YAML for the place that `message` names.")


def is_allowable(event: Event, checks: Mapping[str, type[Check]]) -> bool:
    return bool(event.fingerprint) and event.check in checks and "allow" in checks[event.check].Settings.model_fields


@router.post("/events/{event_id}/allow")
def allow_value(who: Owner, here: Here, event_id: int) -> Allowance:
    """Add a row's fingerprint to its agent's `allow`, and change nothing else."""
    event = events.find(here.store, event_id, who.scope)
    if event is None:
        raise ApiError(404, "There is no such decision.")
    who.require(event.agent)
    if not is_allowable(event, registry.known()):
        raise ApiError(409, "This decision has no fingerprint, or its check has no `allow` list.")
    policy = here.policy.current
    if _came_from_the_floor(event, policy):
        return Allowance(
            saved=False,
            message=f"The floor made this decision, and no agent can loosen it. Add this to the floor's "
            f"{event.check} control for {event.stage}, beside any values that it already allows.",
            paste=as_yaml({"settings": {"allow": [event.fingerprint]}}),
        )
    if event.agent is None or event.agent not in policy.agents:
        return Allowance(
            saved=False,
            message="This traffic is under the top-level policy, which only the policy file can change. "
            "Put this at the top level of the file that --policy names, in place of any allow key there. "
            "It then holds for every agent.",
            paste=as_yaml(_extended(policy.written(), event)),
        )
    version, config = written(here, who, event.agent)
    allow = _extended(config, event)
    if event.agent in policy.file_agents:
        return Allowance(
            saved=False,
            message=f"{event.agent} is defined in the policy file. Give it this allow key there, "
            "in place of any that it has, and leave its other keys.",
            paste=as_yaml({"agents": {event.agent: allow}}),
        )
    # The rest is not validated again: a control that no longer validates must not stand in the way.
    if config | allow != config:
        commit(here, who, event.agent, config | allow, version)
    subject = "The first match's value" if event.match_count > 1 else "This value"
    return Allowance(saved=True, message=f"{subject} is now allowed for {event.agent}. A rollback undoes it.")


def _extended(config: Config, event: Event) -> Config:
    allowed = config.get("allow") or []
    return {"allow": allowed if event.fingerprint in allowed else [*allowed, event.fingerprint]}


def _came_from_the_floor(event: Event, policy: Policy) -> bool:
    agent = policy.agents.get(event.agent or "", policy.default)
    alike = [
        control
        for controls in agent.controls.values()
        for control in controls
        if (control.check.name, control.stage) == (event.check, event.stage)
    ]
    # The policy may have changed since the row was written.
    return any(control.floor for control in [each for each in alike if each.name == event.control] or alike)
