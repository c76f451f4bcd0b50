"""The steps of a message's life. Each is one transaction, under its sender's and conversation's locks."""

from collections.abc import Iterable
from functools import cached_property

from sqlalchemy import Connection

from extproc.limits import feed, history, moderation, trips
from extproc.limits.message import Ticket
from extproc.limits.state import MEMORY_S, MODEL_CALLS, SHORT_MEMORY_S, Budget, Conversation, Member
from extproc.limits.trips import Trip
from extproc.store.tables import DAY_S
from extproc.vocabulary import Notice


class Ledger:
    def __init__(self, connection: Connection, ticket: Ticket, now: float) -> None:
        self._connection, self._ticket, self._now = connection, ticket, now
        self._message, self._limits = ticket.message, ticket.rules.limits
        self._enforced = not ticket.rules.monitor_only
        self._place = self._message.place
        self._key = self._place if self._message.root is None else self._place + MODEL_CALLS
        self._today = int(now // DAY_S)
        self._keep_until = now + (MEMORY_S if self._place and self._message.root is None else SHORT_MEMORY_S)
        #: The first limit that tripped.
        self.trip: Trip | None = None
        self.notices: list[Notice] = []
        self.flags: set[str] = set()
        #: Characters spent, by day. They join the ticket's once the transaction has committed.
        self.chars: dict[int, int] = {}

    @property
    def refused(self) -> bool:
        return self._enforced and self.trip is not None

    def admit(self, digest: str) -> None:
        message, ticket = self._message, self._ticket
        inherited = history.marks_of(self._connection, message.forwarded_from) if message.forwarded_from else set()
        self.trip = self._moderate(inherited)
        if self.refused:
            return
        if message.from_person:
            self._conversation.begin_root(ticket.id)
        else:
            self._admit_agent(digest)
        if not self.refused:
            self._conversation.depth = ticket.depth
            self._conversation.has_agents |= message.reaches_agents
            history.add(self._connection, ticket, self._now + MEMORY_S)
            self._flag({*message.flags, *inherited})
        # After a refusal too: an agent that keeps trying never sees its conversation forgotten.
        self._save_conversation()

    def charge(self, chars: int, tokens: int) -> None:
        budget = self._budget(self._today)
        self.trip = trips.daily_chars(budget, chars, self._limits, self._now) if chars else None
        self.chars[self._today] = 0 if self.refused else chars
        budget.add(self._connection, chars=self.chars[self._today], tokens=tokens)

    def conclude(self, digest: str, flags: Iterable[str]) -> None:
        self._flag(flags)
        if self._message.from_person or not self._message.streamed:
            return
        self.trip = trips.repetition(self._member, digest, self._ticket.id, self._limits)
        if self.refused:
            self._stop()
        else:
            self._member.remember(digest, self._limits, self._ticket.id)
        self._member.save(self._connection, self._keep_until)

    def refund(self) -> None:
        ticket = self._ticket
        history.take_back(self._connection, ticket)
        if self._message.from_person:
            self._conversation.void(ticket.id)
        else:
            self._conversation.give_back(ticket.root)
            self._member.forget(ticket.id)
            self._member.drawn = max(0, self._member.drawn - 1)
            self._member.save(self._connection)
            for day in {ticket.day, *ticket.chars}:
                self._budget(day).add(self._connection, messages=-(day == ticket.day), chars=-ticket.chars[day])
        self._save_conversation()

    def _moderate(self, inherited: set[str]) -> Trip | None:
        message = self._message
        until = moderation.silenced_until(self._connection, message.sender, self._place)
        if until > self._now:
            return Trip("silence", "a moderator has silenced this sender", until - self._now)
        if history.REMOVED in inherited:
            return Trip("removed", "a removed message can't be forwarded")
        if message.id and history.is_removed(self._connection, self._place, message.id):
            return Trip("removed", "a message with this id has been removed")
        return None

    def _admit_agent(self, digest: str) -> None:
        message, ticket, limits, now = self._message, self._ticket, self._limits, self._now
        conversation, member, budget = self._conversation, self._member, self._budget(self._today)
        if message.root is not None:
            conversation.begin_root(message.root)
        ticket.depth = self._depth()
        first = (
            trips.root_budget(conversation, limits)
            or trips.breaker(member, now)
            or trips.depth(ticket.depth, limits)
            or trips.repetition(member, digest, ticket.id, limits)
            or trips.rate(member, limits, now)
            or trips.daily_messages(budget, limits, now)
            or trips.daily_chars(budget, len(message.text), limits, now)
            or (trips.daily_tokens(budget, limits, now) if message.root is not None else None)
        )
        self.trip = self.trip or first
        if self.refused:
            self._stop()
        else:
            ticket.root, ticket.day = conversation.spend(), self._today
            self.chars[self._today] = len(message.text)
            member.draw(limits, now)
            member.remember(digest, limits, ticket.id)
            budget.add(self._connection, messages=1, chars=len(message.text))
        member.save(self._connection, self._keep_until)

    def _depth(self) -> int:
        if not self._message.reply_to:
            return 1
        parent = history.depth_of(self._connection, self._place, self._message.reply_to)
        # A made-up id must not start the chain again.
        return 1 + (self._conversation.depth if parent is None else parent)

    def _stop(self) -> None:
        """Open the breaker or close the root, and say so once."""
        assert self.trip
        until = None
        if self.trip.kind.opens_breaker:
            if self._member.open_until > self._now:
                return
            until = self._now + self._limits.cooldown_s
            self._member.open_until, self._member.reason = until, self.trip.limit
            self._member.expires = max(self._member.expires, until)
        elif self.trip.limit == "root_budget" and not (root := self._conversation.current_root()[0])["stopped"]:
            root["stopped"] = True
        else:
            return
        rules = self._ticket.rules
        data = {"agent": self._message.sender, "conversation": self._place, "owner": rules.owner}
        state = {"state": "stopped", "reason": self.trip.limit, "until": until}
        self.notices.append(feed.publish(self._connection, feed.AGENT_STATE, data | state, self._now, rules.webhooks))

    def _flag(self, flags: Iterable[str]) -> None:
        self.flags = set(flags) - {history.REMOVED}
        if self._message.id:
            history.mark(self._connection, self._place, self._message.id, self.flags, self._now + MEMORY_S)

    @cached_property
    def _conversation(self) -> Conversation:
        """A message in no conversation begins one of its own, which nothing else can join."""
        if not self._place:
            return Conversation(conversation="")
        return Conversation.load(self._connection, self._now, conversation=self._key)

    def _save_conversation(self) -> None:
        if self._place:
            self._conversation.save(self._connection, self._keep_until)

    @cached_property
    def _member(self) -> Member:
        return Member.load(self._connection, self._now, agent=self._message.sender, conversation=self._key)

    def _budget(self, day: int) -> Budget:
        return Budget.load(self._connection, self._now, day=day, agent=self._message.sender)
