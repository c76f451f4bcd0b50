"""Decisions, reports and journal rows with every field filled in."""

import time
from dataclasses import asdict, replace

from prometheus_client import REGISTRY

from extproc.vocabulary import Action, Caller, Decision, Outcome, Report, Stage

_DECISION = Decision(Stage.INPUT, "pii", "pii-input", Action.REDACT, Outcome.REDACTED, True, ("EMAIL",), None, 1)
_CALLER = Caller("bot", "kim", "room", "bot")


def decision(**changes):
    return replace(_DECISION, **changes)


def report(*decisions, caller=_CALLER, request_id="request-1"):
    outcome = max((each.outcome for each in decisions), key=lambda o: o.strength, default=Outcome.PASSED)
    return Report(request_id, "chat", outcome, caller, "v1", list(decisions))


_ROW = asdict(_DECISION) | {"request_id": "request-1", "policy_version": "v1", "dialect": "chat"}
_ROW |= {"agent": "bot", "user": "kim", "conversation": "room"}


def row(**changes):
    """What `events.append` takes."""
    return {**_ROW, "time": time.time(), **changes}


def counted(name, **labels):
    """Return a function that says how far a metric has moved since this call."""

    def read():
        return REGISTRY.get_sample_value(f"guardrails_{name}", labels) or 0

    before = read()
    return lambda: read() - before
