"""Admits messages. Every method waits on the store, so call it from a thread. None raises StoreError."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable

from extproc import metrics
from extproc.keyring import Keyring
from extproc.limits.ledger import Ledger
from extproc.limits.message import Admission, Message, Rules, Ticket
from extproc.limits.state import Conversation, agent_lock, conversation_lock
from extproc.limits.trips import CHECK
from extproc.store import Store, StoreError
from extproc.vocabulary import Action, Decision, Outcome, Refusal, Stage

log = logging.getLogger(__name__)

_LOG_EVERY_S = 10


class Limiter:
    def __init__(self, store: Store, keyring: Keyring, clock: Callable[[], float] = time.time) -> None:
        self._store, self._keyring, self._clock = store, keyring, clock
        self._log_after = 0.0

    def involves_agents(self, message: Message) -> bool:
        """False in a conversation between people, whose messages no check may read or change.

        When the store can't say, the message is guarded.
        """
        if message.reaches_agents or not message.place:
            return message.reaches_agents
        try:
            with self._store.read() as connection:
                return Conversation.load(connection, self._clock(), conversation=message.place).has_agents
        except StoreError as error:
            self._log(error)
            return True

    def admit(self, message: Message, rules: Rules) -> Admission:
        """Judge a message against every limit and, unless it is refused, spend its budgets."""
        ticket = Ticket(secrets.token_hex(6), message, rules)
        digest = "" if message.streamed else self._digest(message.text)
        admission = self._transact(ticket, lambda ledger: ledger.admit(digest))
        if admission is None:
            return not_evaluated(message, rules)
        if not admission.refusal:
            admission.ticket = ticket
            _fan_out(admission, message, rules)
        return admission

    def charge(self, ticket: Ticket, *, chars: int = 0, tokens: int = 0) -> Admission:
        """Spend characters before they are sent on, or tokens once the provider has counted them.

        Characters that do not fit are refused. Tokens are already used, so they refuse the next call.
        """
        if ticket.message.from_person or not (chars or tokens):
            return Admission()
        admission = self._transact(ticket, lambda ledger: ledger.charge(chars, tokens))
        return admission or _unjudged(ticket, may_refuse=chars > 0)

    def conclude(self, ticket: Ticket, text: str, flags: Iterable[str] = ()) -> Admission:
        """Judge a streamed message's whole text for repetition, and keep flags found after admission."""
        digest = self._digest(text)
        return self._transact(ticket, lambda ledger: ledger.conclude(digest, flags)) or _unjudged(ticket)

    def refund(self, ticket: Ticket) -> None:
        """Undo an admission, once. A person's message stops being a root. Tokens and flags stay."""
        if not ticket.refunded:
            ticket.refunded = True
            self._transact(ticket, Ledger.refund)

    def _transact(self, ticket: Ticket, step: Callable[[Ledger], None]) -> Admission | None:
        message = ticket.message
        locks = [agent_lock(message.sender), *([conversation_lock(message.place)] if message.place else [])]
        try:
            with self._store.write(*locks) as connection:
                # The time is read under the locks, so that it never runs backwards between two messages.
                ledger = Ledger(connection, ticket, self._clock())
                step(ledger)
        except StoreError as error:
            self._log(error)
            return None
        ticket.chars.update(ledger.chars)
        admission = Admission(notices=ledger.notices)
        if trip := ledger.trip:
            admission.refusal = trip.refusal() if ledger.refused else None
            if trip.limit not in ticket.tripped:
                ticket.tripped.add(trip.limit)
                _record(admission, message, ticket.rules, trip.limit, trip.kind.outcome, trip.reason)
        if not ticket.rules.monitor_only:
            admission.flags = tuple(sorted(ledger.flags))
        return admission

    def _digest(self, text: str) -> str:
        """Empty for a message with no text, such as a picture, which repeats nothing."""
        text = text.strip()
        # Set apart from the journal's fingerprints, which more people may read.
        return text and self._keyring.fingerprint(f"message\0{text}")[-16:]

    def _log(self, error: StoreError) -> None:
        if time.monotonic() >= self._log_after:
            self._log_after = time.monotonic() + _LOG_EVERY_S
            log.warning("Agent limits are not being evaluated. %s", str(error))


def not_evaluated(message: Message, rules: Rules) -> Admission:
    """The answer when the store is down, or slower than the caller will wait. `fail_open` decides."""
    admission = _unjudged(Ticket("", message, rules))
    if not admission.refusal:
        admission.flags = () if rules.monitor_only else tuple(sorted(set(message.flags)))
        _fan_out(admission, message, rules)
    return admission


def _unjudged(ticket: Ticket, *, may_refuse: bool = True) -> Admission:
    admission, rules = Admission(), ticket.rules
    if CHECK not in ticket.tripped:
        ticket.tripped.add(CHECK)
        admission.decisions.append(_decision(rules, CHECK, Outcome.NOT_EVALUATED, "the store did not answer"))
    if may_refuse and not (rules.fail_open or rules.monitor_only):
        admission.refusal = Refusal(403, "request_blocked", rules.block_message, CHECK)
    return admission


def _fan_out(admission: Admission, message: Message, rules: Rules) -> None:
    wake, most = tuple(dict.fromkeys(message.wake)), rules.limits.fan_out
    if len(wake) > most:
        _record(
            admission,
            message,
            rules,
            "fan_out",
            Outcome.FLAGGED,
            f"{len(wake)} agents to wake, cut to {most}",
        )
        if not rules.monitor_only:
            admission.wake, admission.deliver_only = wake[:most], wake[most:]


def _record(admission: Admission, message: Message, rules: Rules, limit: str, outcome: Outcome, detail: str) -> None:
    metrics.LIMIT_TRIPS.labels(message.caller.label, limit, "false" if rules.monitor_only else "true").inc()
    admission.decisions.append(_decision(rules, limit, outcome, detail))


def _decision(rules: Rules, limit: str, outcome: Outcome, detail: str) -> Decision:
    action = Action.FLAG if outcome is Outcome.FLAGGED else Action.BLOCK
    categories = () if outcome is Outcome.NOT_EVALUATED else (limit.upper(),)
    return Decision(Stage.INPUT, CHECK, limit, action, outcome, not rules.monitor_only, categories, detail=detail)
