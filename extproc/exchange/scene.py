"""What the two legs of an exchange share: who is calling, in which dialect, and what has been decided."""

import math
import time
from collections import deque
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from extproc.dialects import catalog
from extproc.dialects.base import Dialect
from extproc.dialects.document import dumps
from extproc.dialects.generic import Generic
from extproc.engine.jobs import Jobs
from extproc.engine.review import Block, Review
from extproc.exchange.commands import Command, Respond
from extproc.exchange.runtime import Runtime
from extproc.keyring import JUDGE_PASS_HEADER
from extproc.limits.message import Ticket
from extproc.vocabulary import Action, Decision, Outcome, Refusal, Report, Stage

_NO_FIELDS: Mapping[str, str] = {}


class Scene:
    #: The client has its whole answer, or a refusal.
    done = False
    #: The checks that caused a retraction.
    retracted_by = ""
    #: What the request has spent of the agent limits.
    ticket: Ticket | None = None

    def __init__(self, runtime: Runtime, headers: Mapping[str, str], metadata: Mapping[str, Any]) -> None:
        policy = runtime.policy()
        self.started_ns = time.time_ns()
        self.runtime = runtime
        self.headers = headers
        self.caller, self.agent = policy.identify(headers, metadata)
        self.commands: deque[Command] = deque()
        self.jobs = Jobs()
        #: Added to the response, or to a refusal.
        self.response_headers: dict[str, str | None] = {}
        self.path = catalog.plain_path(headers.get(":path", "/"))
        route = next((r for r in policy.routes if _on_route(self.path, r.path)), None) if policy.routes else None
        known = catalog.DIALECTS.get(route.dialect) if route else catalog.by_request(self.path, headers)
        #: The path is one that we know, so its bodies are read whatever their content type.
        self.known = known is not None
        self._routed = route is not None
        self.left_alone = (
            not self.agent.enabled
            or (route is not None and known is None)
            or (JUDGE_PASS_HEADER in headers and runtime.keyring.accepts(headers[JUDGE_PASS_HEADER]))
        )
        self.speak(known or Generic, route.fields if route else _NO_FIELDS)
        if self.left_alone:
            self.review.reach(Outcome.NOT_EVALUATED)

    def speak(self, dialect: type[Dialect], fields: Mapping[str, str] = _NO_FIELDS) -> None:
        self.dialect = dialect(self.path, self.headers, fields)
        self.dialect.from_person = self.caller.is_person
        self.review = Review(
            self.runtime.plan(self.agent, dialect.traffic),
            self.caller,
            self.headers.get("x-request-id", "")[:128],
            restores=self.dialect.restores,
            keeps_samples=self.runtime.settings.store_scanned_text,
            jobs=self.jobs,
        )

    def confirm_dialect(self, answer: Any) -> None:
        """Fall back to `generic` if the answer shows that the dialect was a wrong guess."""
        if not self._routed and not self.dialect.owns_answer(answer):
            self.known = False
            self.speak(Generic)

    @property
    def guards(self) -> bool:
        """Say whether there is a control to keep a body from, should that body be out of its reach."""
        return not self.agent.monitor_only and bool(self.review.plan.stages or self.review.plan.bound_stages)

    @property
    def counts_tokens(self) -> bool:
        return self.ticket is not None and self.ticket.message.root is not None

    @property
    def needs_response(self) -> bool:
        review = self.review
        return not self.left_alone and bool(review.stand_ins or review.plan.stages & self.dialect.response_stages)

    @property
    def binds_response(self) -> bool:
        return bool(self.review.stand_ins or self.review.plan.bound_stages & self.dialect.response_stages)

    @property
    def trust_headers(self) -> dict[str, str]:
        return {"x-guardrails-trust": "low", "x-guardrails-flags": ",".join(self.review.flags)}

    def note_unread(self, stage: Stage, why: str) -> None:
        enforced = not self.agent.monitor_only
        self.review.decide(Decision(stage, "body", "body", Action.BLOCK, Outcome.NOT_EVALUATED, enforced, detail=why))

    def note_partly_read(self, stage: Stage, why: str) -> None:
        """Part of a body can't be inspected, and `fail_open` decides."""
        self.note_unread(stage, why)
        if self.guards and not self.agent.fail_open:
            self.review.stop(Block("body", stage, ("body",)))

    def refuse(self, refusal: Refusal) -> None:
        self.review.reach(Outcome.BLOCKED)
        reply = self.dialect.refuse(refusal)
        headers = {"content-type": "application/json", **self.response_headers, **reply.headers}
        if refusal.retry_after_s is None:
            headers["x-should-retry"] = "false"
        else:
            headers["retry-after"] = str(max(math.ceil(refusal.retry_after_s), 1))
        self.done = True
        self.commands.append(Respond(reply.status, headers, dumps(reply.body), refusal.code))

    def refuse_for(self, block: Block) -> None:
        self.refuse(Refusal(403, "request_blocked", block.message or self.agent.block_message, block.control))

    def report(self) -> Report:
        review, headers = self.review, self.headers
        return Report(
            review.request_id,
            self.dialect.name,
            review.outcome,
            self.caller,
            self.agent.version,
            list(review.decisions.values()),
            self.started_ns,
            headers.get("traceparent"),
        )


def _on_route(path: str, pattern: str) -> bool:
    return fnmatchcase(path, catalog.plain_path(pattern.replace("?", "%3F")))
