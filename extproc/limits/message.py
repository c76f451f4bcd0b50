"""What the limiter is asked, and what it answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from extproc.limits.settings import AgentLimits
from extproc.vocabulary import Caller, Decision, Notice, Refusal, Webhook

#: Senders with no identity share one budget.
UNIDENTIFIED = "(unidentified)"


class Rules(Protocol):
    """The part of an agent's policy that the limiter reads."""

    @property
    def limits(self) -> AgentLimits: ...
    @property
    def monitor_only(self) -> bool: ...
    @property
    def fail_open(self) -> bool: ...
    @property
    def block_message(self) -> str: ...
    @property
    def webhooks(self) -> tuple[Webhook, ...]: ...
    @property
    def owner(self) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Message:
    """Only `caller` says who is writing."""

    caller: Caller
    text: str = field(default="", repr=False)
    id: str | None = None
    #: As the body names it. The caller's own, which comes from `identity`, outranks it.
    conversation: str | None = None
    reply_to: str | None = None
    forwarded_from: str | None = None
    wake: Sequence[str] = ()
    #: What the checks found in it, not what the sender says of it.
    flags: Sequence[str] = ()
    #: An agent will read it whatever `wake` says, as with A2A.
    to_agent: bool = False
    #: More text follows, through `Limiter.charge` and `Limiter.conclude`.
    streamed: bool = False
    #: Set for a model call, whose root is in the request rather than in the store.
    root: str | None = None

    @property
    def from_person(self) -> bool:
        return self.caller.is_person and self.root is None

    @property
    def sender(self) -> str:
        caller = self.caller
        return (caller.user if caller.is_person else caller.agent) or UNIDENTIFIED

    @property
    def place(self) -> str:
        """The conversation, or "" for a message in none."""
        return self.caller.conversation or self.conversation or ""

    @property
    def reaches_agents(self) -> bool:
        return not self.from_person or self.to_agent or bool(self.wake)


@dataclass(slots=True)
class Ticket:
    """What an admitted message has spent. It lives as long as the exchange."""

    id: str
    message: Message
    rules: Rules
    day: int = 0
    depth: int = 0
    root: str = ""
    #: By day, since an upload can run past midnight.
    chars: Counter[int] = field(default_factory=Counter)
    refunded: bool = False
    #: The limits that it has tripped, so that each is reported once.
    tripped: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Admission:
    """Under `monitor_only` it holds decisions, and nothing that would change the message."""

    refusal: Refusal | None = None
    #: None if nothing was spent.
    ticket: Ticket | None = None
    #: The message's own flags and those that it inherits. Any flag means low trust.
    flags: tuple[str, ...] = ()
    #: Both are empty unless `wake` was cut.
    wake: tuple[str, ...] = ()
    deliver_only: tuple[str, ...] = ()
    #: For the exchange's report, and for `Journal.notify`.
    decisions: list[Decision] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
