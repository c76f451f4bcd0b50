"""One exchange's record of what its controls decided."""

from collections.abc import Sequence
from typing import NamedTuple

from extproc.checks.base import Context
from extproc.dialects.segments import Kind
from extproc.engine.control import Control
from extproc.engine.folding import fold
from extproc.engine.jobs import Jobs
from extproc.engine.panel import Failure, Hit
from extproc.engine.plan import Plan
from extproc.engine.stand_ins import StandIns
from extproc.vocabulary import Caller, Decision, Outcome, Stage

SAMPLE_CHARS = 200
_MAX_CATEGORIES = 32
_MAX_REMEMBERED_MATCHES = 10_000
_NOBODY = Caller()


class Block(NamedTuple):
    """What refuses the request, or ends the answer."""

    control: str
    stage: Stage
    checks: tuple[str, ...]
    categories: tuple[str, ...] = ()
    message: str | None = None


class Review:
    model: str | None = None
    message_count = 0
    sources: Sequence[str] = ()
    #: The answer is expected to be JSON.
    structured = False
    #: Text is leaving as it is judged, so a block is a retraction.
    streaming = False
    block: Block | None = None
    outcome = Outcome.PASSED

    def __init__(
        self,
        plan: Plan,
        caller: Caller = _NOBODY,
        request_id: str = "",
        *,
        restores: bool = True,
        keeps_samples: bool = False,
        jobs: Jobs | None = None,
    ) -> None:
        self.plan = plan
        self.caller = caller
        self.request_id = request_id
        #: None where no answer follows, or nothing is pseudonymized.
        self.stand_ins = StandIns(plan.keyring) if restores and plan.pseudonymizes else None
        self.jobs = jobs or Jobs()
        self.decisions: dict[tuple[str, Stage], Decision] = {}
        #: The categories that lowered trust.
        self.flags: dict[str, None] = {}
        self._keeps_samples = keeps_samples
        self._contexts: dict[tuple[Kind, str | None], Context] = {}
        self._matches: set[int] = set()

    def describe(self, model: str | None, message_count: int, sources: Sequence[str] = ()) -> None:
        """Set what checks are told of the request."""
        self.model, self.message_count, self.sources = model, message_count, sources
        self._contexts.clear()

    def context(self, kind: Kind, tool: str | None) -> Context:
        context = self._contexts.get((kind, tool))
        if context is None:
            context = self._contexts[kind, tool] = Context(
                self.caller, self.model, self.sources, self.message_count, tool, kind.author, kind.part, self.request_id
            )
        return context

    def reach(self, outcome: Outcome, enforced: bool = True) -> None:
        """Raise the exchange's outcome. What was not enforced only flagged it."""
        if not enforced and outcome.strength > Outcome.FLAGGED.strength:
            outcome = Outcome.FLAGGED
        if outcome.strength > self.outcome.strength:
            self.outcome = outcome

    def decide(self, decision: Decision) -> Decision:
        """Add a decision, or strengthen the one that its control has made already."""
        known = self.decisions.setdefault((decision.control, decision.stage), decision)
        if decision.outcome.strength > known.outcome.strength:
            known.outcome = decision.outcome
            known.detail = decision.detail
        self.reach(decision.outcome, decision.enforced)
        return known

    def _decide(self, control: Control, outcome: Outcome, detail: str) -> Decision:
        name, stage, action = control.check.name, control.stage, control.action
        return self.decide(Decision(stage, name, control.name, action, outcome, control.enforced, detail=detail))

    def note(self, hit: Hit, outcome: Outcome, text: str, offset: int = 0) -> None:
        """Record a hit in `text`, which begins at `offset` in its channel."""
        control, finding = hit
        decision = self._decide(control, outcome, finding.detail)
        value = text if finding.start is None else text[finding.start : finding.end]
        # An API may send one text several times, and that is still one match.
        match = hash((control.name, control.stage, finding.category, offset + (finding.start or 0), value))
        if match in self._matches:
            return
        if len(self._matches) < _MAX_REMEMBERED_MATCHES:
            self._matches.add(match)
        decision.match_count += 1
        if finding.category not in decision.categories and len(decision.categories) < _MAX_CATEGORIES:
            decision.categories += (finding.category,)
        if finding.score is not None:
            decision.score = max(finding.score, decision.score or 0)
        if control.check.lowers_trust and control.enforced:
            self.flags[finding.category] = None
        if decision.match_count == 1:
            value = self.stand_ins.values.get(value, value) if self.stand_ins else value
            if finding.start is not None:
                decision.fingerprint = self.plan.keyring.fingerprint(folded.text if (folded := fold(value)) else value)
            if self._keeps_samples:
                decision.sample = value[:SAMPLE_CHARS]

    def note_failure(self, failure: Failure) -> None:
        self._decide(failure.control, Outcome.NOT_EVALUATED, failure.reason)

    def stop(self, block: Block) -> None:
        if self.block is None:
            self.block = block
            self.reach(Outcome.RETRACTED if self.streaming else Outcome.BLOCKED)
