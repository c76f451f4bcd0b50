"""When each limit trips, and what the sender is told. Nothing here touches the store."""

from typing import NamedTuple

from extproc.limits.settings import AgentLimits
from extproc.limits.state import Budget, Conversation, Member
from extproc.store.tables import DAY_S
from extproc.vocabulary import Outcome, Refusal

CHECK = "agent_limits"


class _Kind(NamedTuple):
    status: int
    code: str
    outcome: Outcome
    opens_breaker: bool = False


KINDS = {
    "silence": _Kind(403, "silenced", Outcome.BLOCKED),
    "removed": _Kind(403, "message_removed", Outcome.BLOCKED),
    "root_budget": _Kind(429, "rate_limited", Outcome.HALTED),
    "breaker": _Kind(429, "rate_limited", Outcome.HALTED),
    "depth": _Kind(429, "rate_limited", Outcome.HALTED, opens_breaker=True),
    "repetition": _Kind(429, "rate_limited", Outcome.HALTED, opens_breaker=True),
    "rate": _Kind(429, "rate_limited", Outcome.BLOCKED),
    "daily_messages": _Kind(429, "budget_exceeded", Outcome.BLOCKED),
    "daily_chars": _Kind(429, "budget_exceeded", Outcome.BLOCKED),
    "daily_tokens": _Kind(429, "budget_exceeded", Outcome.BLOCKED),
}


class Trip(NamedTuple):
    limit: str
    reason: str
    #: None if waiting does not help.
    frees_in_s: float | None = None

    @property
    def kind(self) -> _Kind:
        return KINDS[self.limit]

    def refusal(self) -> Refusal:
        when = "" if self.frees_in_s is None else f"; it frees in {round(self.frees_in_s, 3):.10g} s"
        message = f"agent limit {self.limit}: {self.reason}{when}"
        return Refusal(self.kind.status, self.kind.code, message, self.limit, self.frees_in_s)


def root_budget(conversation: Conversation, limits: AgentLimits) -> Trip | None:
    if conversation.current_root()[1] < limits.root_messages:
        return None
    reason = f"{limits.root_messages} agent messages since a person last wrote; it frees when a person writes"
    return Trip("root_budget", reason)


def breaker(member: Member, now: float) -> Trip | None:
    if member.open_until <= now:
        return None
    return Trip("breaker", f"the breaker is open after {member.reason}", member.open_until - now)


def depth(reached: int, limits: AgentLimits) -> Trip | None:
    if reached <= limits.depth:
        return None
    return Trip("depth", f"reply depth {reached} exceeds {limits.depth}", limits.cooldown_s)


def repetition(member: Member, digest: str, ticket: str, limits: AgentLimits) -> Trip | None:
    if not digest or (times := member.times_said(digest, limits, ticket)) < limits.repeats:
        return None
    reason = f"the same text {times} times in the last {limits.repeat_window} messages"
    return Trip("repetition", reason, limits.cooldown_s)


def rate(member: Member, limits: AgentLimits, now: float) -> Trip | None:
    if not (wait_s := member.wait_s(limits, now)):
        return None
    return Trip("rate", f"{limits.burst} messages at once, then {limits.per_second:g} a second", wait_s)


def daily_messages(budget: Budget, limits: AgentLimits, now: float) -> Trip | None:
    if budget.messages < limits.daily_messages:
        return None
    return Trip("daily_messages", f"{limits.daily_messages} messages a day", _until_midnight(now))


def daily_chars(budget: Budget, more: int, limits: AgentLimits, now: float) -> Trip | None:
    if budget.chars + more <= limits.daily_chars:
        return None
    if more > limits.daily_chars:
        return Trip("daily_chars", f"this message alone is over the {limits.daily_chars} characters a day")
    return Trip("daily_chars", f"{limits.daily_chars} characters a day", _until_midnight(now))


def daily_tokens(budget: Budget, limits: AgentLimits, now: float) -> Trip | None:
    if limits.daily_tokens is None or budget.tokens < limits.daily_tokens:
        return None
    return Trip("daily_tokens", f"{limits.daily_tokens} tokens a day", _until_midnight(now))


def _until_midnight(now: float) -> float:
    return DAY_S - now % DAY_S
