"""The API of breakers, budgets and approvals."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import AliasChoices, BaseModel, Field, StrictBool

from extproc.console.access import Owner
from extproc.console.bodies import Body, Name
from extproc.console.deployment import Here
from extproc.console.errors import ApiError
from extproc.limits import breakers, feed, holds

router = APIRouter(tags=["agents"])

PREVIEW_CHARS = 4000
_NOT_WAITING = "This is no longer waiting: it was decided, its time ran out, or its sender left."


class Breaker(BaseModel):
    agent: str
    conversation: str
    reason: str
    open_until: datetime


class Happening(BaseModel):
    conversation: str
    agent: str | None
    type: str
    data: dict[str, Any]
    time: datetime


class Breakers(BaseModel):
    breakers: list[Breaker] = Field(description="Those that are open.")
    recent: list[Happening] = Field(description="The latest events of all conversations, newest first.")


class Budget(BaseModel):
    agent: str
    messages: int
    chars: int
    tokens: int
    daily_messages: int
    daily_chars: int
    daily_tokens: int | None


class Budgets(BaseModel):
    budgets: list[Budget] = Field(description="Today's use beside each agent's own limits, busiest first.")
    floor_applies: bool = Field(description="The floor sets limits too, which may be lower.")


class Reset(Body):
    agent_id: Name | None = Field(
        None, validation_alias=AliasChoices("agent_id", "agent"), description="Left out: each agent of this token's."
    )
    conversation: str | None = Field(
        None,
        max_length=1000,
        validation_alias=AliasChoices("conversation", "conversation_id"),
        description="Left out: every conversation.",
    )


class Closed(BaseModel):
    closed: int = Field(description="How many breakers were open.")


class Approval(BaseModel):
    id: str
    agent: str | None
    user: str | None
    conversation: str | None
    request_id: str
    tool: str | None = Field(description="The tool whose arguments `text` is, or null for a message.")
    text: str
    truncated: bool = Field(False, description="Read this one approval for the rest of its text.")
    time: datetime
    deadline: datetime


class Approvals(BaseModel):
    approvals: list[Approval] = Field(description="The one whose time runs out first comes first.")


class Ruling(Body):
    approved: StrictBool


@router.get("/breakers")
def list_breakers(who: Owner, here: Here) -> Breakers:
    """Open breakers, and what has stopped or restarted agents lately."""
    return Breakers(
        breakers=[Breaker(**each._asdict()) for each in breakers.open_breakers(here.store, who.managed)],
        recent=[Happening(**each._asdict()) for each in feed.recent(here.store, who.managed, limit=20)],
    )


@router.post("/reset_guard")
def reset_guard(who: Owner, here: Here, body: Reset) -> Closed:
    """Close the breakers of an agent, of a conversation, or of an agent there. Budgets stay as they are."""
    if body.agent_id is not None:
        who.require(body.agent_id)
        return Closed(closed=breakers.reset_guard(here.store, body.agent_id, body.conversation))
    if body.conversation is None:
        raise ApiError(400, "Name an `agent_id`, a `conversation` or both.")
    return Closed(closed=breakers.reset_conversation(here.store, body.conversation, who.managed))


@router.get("/budgets")
def list_budgets(who: Owner, here: Here) -> Budgets:
    """What agents have spent in this UTC day."""
    policy = here.policy.current
    # As written, because the compiled limits would show the floor's.
    budgets = [
        Budget(**each._asdict(), **policy.written(each.agent, inherited=True)["limits"])
        for each in breakers.spending(here.store, who.managed)
    ]
    return Budgets(budgets=budgets, floor_applies="limits" in policy.floor_keys)


@router.get("/approvals")
def list_approvals(who: Owner, here: Here) -> Approvals:
    """The messages and tool calls that wait for a person."""
    return Approvals(
        approvals=[
            Approval(
                **hold._replace(text=hold.text[:PREVIEW_CHARS])._asdict(),
                truncated=len(hold.text) > PREVIEW_CHARS,
            )
            for hold in holds.pending(here.store, who.managed)
        ]
    )


@router.get("/approvals/{approval_id}")
def read_approval(who: Owner, here: Here, approval_id: str) -> Approval:
    """One that is waiting, with all of its text."""
    for hold in holds.pending(here.store, who.managed):
        if hold.id == approval_id:
            return Approval(**hold._asdict())
    raise ApiError(404, _NOT_WAITING)


@router.post("/approvals/{approval_id}", status_code=204)
def decide_approval(who: Owner, here: Here, approval_id: str, body: Ruling) -> None:
    """Let it go on, or refuse it. Its text is deleted either way."""
    if not holds.decide(here.store, approval_id, body.approved, who.managed, by=who.name):
        raise ApiError(404, _NOT_WAITING)
