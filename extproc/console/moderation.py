"""The API of reports, silences and removal."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from extproc.console.access import Anyone, Owner, Principal
from extproc.console.bodies import Body, Name
from extproc.console.deployment import Here
from extproc.console.errors import ApiError
from extproc.limits import moderation
from extproc.limits.settings import NUMERIC
from extproc.store import Store
from extproc.store.tokens import Role

router = APIRouter(tags=["moderation"])


class MessageName(Body):
    conversation: Name
    message_id: Name


class ReportRequest(MessageName):
    reason: str = Field("", max_length=moderation.MAX_REASON_CHARS)
    reporter: Name | None = Field(None, description="With an admin's token: the person who reports it.")


class Report(BaseModel):
    id: str
    conversation: str
    message_id: str
    sender: str | None = Field(description="Null if it is unknown, or not this token's to see.")
    reporter: str
    reason: str
    time: datetime
    resolution: str | None


class Reports(BaseModel):
    reports: list[Report] = Field(description="Newest first.")


class SilenceRequest(Body):
    member: Name = Field(description="An agent or a user.")
    conversation: Name | None = Field(None, description="Left out: every conversation.")
    seconds: Annotated[float, Field(gt=0, le=moderation.MAX_SILENCE_S), NUMERIC]


class Silence(BaseModel):
    member: str
    conversation: str = Field(description="Empty for every conversation.")
    by: str
    expires: datetime


class Silences(BaseModel):
    silences: list[Silence]


class Removal(BaseModel):
    removed: bool = Field(description="False if it had been removed already.")


def _shown(report: moderation.MessageReport, who: Principal) -> Report:
    return Report(**(report if who.manages(report.sender) else report._replace(sender=None))._asdict())


@router.get("/reports")
def list_reports(who: Anyone, here: Here, resolved: bool = False) -> Reports:
    """Open reports, or with `resolved` all: on an owner's agents, or a user's own."""
    senders, reporter = (None, who.name) if who.role is Role.USER else (who.managed, None)
    found = moderation.reports(here.store, senders, reporter=reporter, only_open=not resolved)
    return Reports(reports=[_shown(report, who) for report in found])


@router.post("/reports", status_code=201)
def report_message(who: Anyone, here: Here, body: ReportRequest) -> Report:
    """Reporting a message again returns the first report."""
    reporter = body.reporter or who.name
    if reporter != who.name and not who.is_admin:
        raise ApiError(403, "Only an admin's token can report for someone else.")
    return _shown(moderation.report(here.store, body.conversation, body.message_id, reporter, body.reason), who)


@router.delete("/reports/{report_id}", status_code=204)
def dismiss_report(who: Owner, here: Here, report_id: str) -> None:
    """Close a report and leave its message."""
    if not moderation.dismiss(here.store, report_id, who.managed, by=who.name):
        raise ApiError(404, "There is no such open report.")


@router.post("/removals")
def remove_message(who: Owner, here: Here, body: MessageName) -> Removal:
    """The message can no longer be forwarded. The webhooks and the conversation's stream are told."""
    senders = moderation.senders(here.store, body.conversation, body.message_id)
    if not (who.is_admin or (senders and all(map(who.manages, senders)))):
        who.refuse()
    policy = here.policy.current
    concerned = [policy.default, *(policy.agents[name] for name in senders if name in policy.agents)]
    webhooks = tuple(dict.fromkeys(webhook for rules in concerned for webhook in rules.webhooks))
    notice = moderation.remove(here.store, body.conversation, body.message_id, by=who.name, webhooks=webhooks)
    if notice:
        here.journal.notify(notice)
    return Removal(removed=notice is not None)


def _require_own_silence(store: Store, who: Principal, member: str, conversation: str | None) -> None:
    """An owner must not lift or shorten what an admin imposed on their agent."""
    who.require(member)
    place = conversation or moderation.EVERYWHERE
    standing = [] if who.is_admin else moderation.silences(store, [member])
    if any(each.conversation == place and each.by != who.name for each in standing):
        raise ApiError(403, "Someone else set this silence, so only an admin can change it.")


@router.get("/silences")
def list_silences(who: Owner, here: Here) -> Silences:
    """Those in force."""
    return Silences(silences=[Silence(**each._asdict()) for each in moderation.silences(here.store, who.managed)])


@router.post("/silences", status_code=201)
def silence_member(who: Owner, here: Here, body: SilenceRequest) -> Silence:
    """Their messages get 403 `silenced` until the time is up."""
    _require_own_silence(here.store, who, body.member, body.conversation)
    silence = moderation.silence(here.store, body.member, body.conversation, body.seconds, by=who.name)
    return Silence(**silence._asdict())


@router.delete("/silences", status_code=204)
def lift_silence(who: Owner, here: Here, member: str, conversation: str | None = None) -> None:
    """End a silence early."""
    _require_own_silence(here.store, who, member, conversation)
    if not moderation.unsilence(here.store, member, conversation):
        raise ApiError(404, "There is no such silence.")
