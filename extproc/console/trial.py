"""Try it: a draft policy on pasted text. Nothing is saved, counted or journalled."""

import asyncio
import threading
from collections.abc import Iterator

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from extproc.console.access import Owner
from extproc.console.bodies import Body, Name
from extproc.console.catalog import DRAFT, defaults
from extproc.console.deployment import Here
from extproc.console.drafts import Config, admit
from extproc.console.errors import ApiError
from extproc.console.policies import written
from extproc.engine.trial import try_text
from extproc.vocabulary import Action, Outcome, Stage, Traffic

router = APIRouter(tags=["editing"])

MAX_CHARS = 100_000
#: A trial must not ask a person for a real decision.
_NEVER_TRIED = {"approval"}
#: A trial keeps a thread for as long as its remote checks take, and the rest of the API needs those too.
MAX_AT_ONCE = 8

_places = threading.Semaphore(MAX_AT_ONCE)


class TrialRequest(Body):
    text: str = Field(max_length=MAX_CHARS)
    stage: Stage = Stage.INPUT
    traffic: Traffic = Traffic.MODEL
    agent_id: Name | None = Field(None, description="Left out: the top level, which needs an admin.")
    policy: Config | None = Field(None, description="A draft. Left out: the policy in force.")


class Match(BaseModel):
    check: str
    control: str
    category: str
    start: int | None
    end: int | None


class Verdict(BaseModel):
    check: str
    control: str
    action: Action
    outcome: Outcome
    enforced: bool
    floor: bool
    categories: list[str]
    score: float | None
    match_count: int
    detail: str


class Trial(BaseModel):
    outcome: Outcome
    text: str = Field(description="The text as it would go on.")
    findings: list[Match] = Field(description="Offsets count the characters of the text that was sent.")
    decisions: list[Verdict]
    tried: list[str] = Field(description="The controls that run at this stage.")
    skipped: list[str] = Field(description="Those that wait for a person, which a trial leaves out.")


def _place() -> Iterator[None]:
    if not _places.acquire(blocking=False):
        raise ApiError(429, f"{MAX_AT_ONCE} trials are already running. Try again shortly.")
    try:
        yield
    finally:
        _places.release()


@router.post("/try", dependencies=[Depends(_place)])
def try_policy(who: Owner, here: Here, body: TrialRequest) -> Trial:
    """Run one stage of a policy, with the floor, on some text. Remote checks are really called."""
    who.require(body.agent_id)
    live = here.policy.current
    if body.policy is not None:
        draft = body.policy if body.agent_id else defaults(here) | body.policy
        _, policy = admit(here, who, body.agent_id or DRAFT, draft)
    elif body.agent_id:
        written(here, who, body.agent_id)
        policy = live.agents.get(body.agent_id, live.default)
    else:
        policy = live.default
    at_stage = [control for control in policy.controls[body.traffic] if control.stage is body.stage]
    controls = [control for control in at_stage if control.check.name not in _NEVER_TRIED]
    # A loop of its own, in this route's thread: a slow scan must not hold up the probes.
    trial = asyncio.run(
        try_text(
            controls,
            body.text,
            body.stage,
            keyring=here.keyring,
            fail_open=policy.fail_open,
            timeout_ms=policy.timeout_ms,
        )
    )
    floor = {control.name for control in controls if control.floor}
    return Trial(
        outcome=trial.outcome,
        text=trial.text,
        # Spans would let an owner read the floor's terms off a pasted word list.
        findings=[
            Match.model_validate(finding, from_attributes=True)
            for finding in trial.findings
            if who.is_admin or finding.control not in floor
        ],
        decisions=[
            Verdict(
                **{name: getattr(decision, name) for name in Verdict.model_fields.keys() - {"floor", "detail"}},
                floor=decision.control in floor,
                # A detail may name a limit or a threshold.
                detail="" if decision.control in floor else decision.detail,
            )
            for decision in trial.decisions
        ],
        tried=[control.name for control in controls],
        skipped=[control.name for control in at_stage if control not in controls],
    )
