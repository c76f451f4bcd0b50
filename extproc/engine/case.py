"""One text under review, from its hits to what is done about them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from extproc.dialects.segments import Kind, Segment
from extproc.engine.control import Control
from extproc.engine.panel import CLEAN, Failure, Hit, Panel, Verdict
from extproc.engine.plan import binds, rank
from extproc.engine.review import Block, Review
from extproc.engine.rewrite import Edit
from extproc.engine.stand_ins import NOTHING_RESTORED
from extproc.vocabulary import Action, Outcome, Stage

WITHHELD = "[This content was withheld by a guardrail.]"


class Span(NamedTuple):
    """Text to be hidden: by `mask`, or without one by a stand-in of that category."""

    start: int
    end: int
    mask: str | None
    category: str = ""

    def shifted(self, offset: int) -> Span:
        return self._replace(start=self.start + offset, end=self.end + offset)


class Case:
    segment: Segment | None = None
    #: For a region of a prompt, the prompt's case.
    parent: Case | None = None
    #: Where `text` begins in its prompt or channel.
    offset = 0
    #: It came after the last answer, so it is journalled.
    new = True
    #: A block refuses the request or ends the answer. Otherwise the match is masked, or the text withheld.
    refuses = False
    withheld = False
    restored: Sequence[Edit] = ()
    #: Masked already by others, and so to be kept from remote checks.
    hidden: Sequence[Span] = ()

    def __init__(self, text: str, kind: Kind, tool: str | None, panel: Panel, verdict: Verdict = CLEAN) -> None:
        self.text = text
        self.kind = kind
        self.tool = tool
        self.panel = panel
        self.hits = list(verdict.hits)
        self.failures = list(verdict.failures)
        self.spans: list[Span] = []

    def fork(self) -> Case:
        """Return the same text as a new case, for controls that nothing waits for."""
        case = Case(self.text, self.kind, self.tool, self.panel)
        case.offset, case.new, case.refuses = self.offset, self.new, self.refuses
        case.hidden = [*self.hidden, *spans_of(self.hits)]
        return case


def open_case(
    text: str, kind: Kind, tool: str | None, panel: Panel, review: Review, verdict: Verdict | None = None
) -> Case:
    """Scan a text with the panel's local controls, unless its `verdict` is known.

    An answer is scanned with its stand-ins restored.
    """
    restoration = NOTHING_RESTORED
    if review.stand_ins and Stage.OUTPUT in kind.stages and "[" in text:
        restoration = review.stand_ins.restore(text, kind)
    if panel.idle:
        verdict = CLEAN
    elif verdict is None:
        context = review.context(kind, tool)
        verdict = panel.examine(text, context, restoration.view) if restoration.view else panel.verdict(text, context)
    case = Case(text, kind, tool, panel, verdict)
    case.restored = restoration.edits
    case.hits += restoration.unknown
    case.refuses = not kind.withholdable and not kind.echo
    if review.stand_ins:
        review.stand_ins.held.update(verdict.stand_ins)
    return case


def spans_of(hits: Iterable[Hit], restorable: bool = True) -> list[Span]:
    """Return what the hits would hide. A stand-in is used only where an answer could restore it."""
    spans = []
    for hit in hits:
        start, end, action = hit.finding.start, hit.finding.end, hit.action
        if action is not Action.FLAG and start is not None and end is not None and hit.control.check.reports_spans:
            mask = None if restorable and action is Action.PSEUDONYMIZE else hit.finding.mask
            spans.append(Span(start, end, mask, hit.finding.category))
    return spans


def unite(spans: Iterable[Span], stand_in: Callable[[Span], str]) -> list[Edit]:
    """Mask overlapping spans as their union. A mask beats a stand-in, and then the longer span wins."""
    edits = []
    ordered = sorted(spans, key=lambda span: span.start)
    position = 0
    while position < len(ordered):
        best = ordered[position]
        start, end = best.start, best.end
        position += 1
        while position < len(ordered) and (span := ordered[position]).start < end:
            end = max(end, span.end)
            if (span.mask is not None, span.end - span.start) > (
                best.mask is not None,
                best.end - best.start,
            ):
                best = span
            position += 1
        text = stand_in(best._replace(start=start, end=end)) if best.mask is None else best.mask
        edits.append(Edit(start, end, text))
    return edits


def with_restored(masks: list[Edit], restored: Sequence[Edit]) -> list[Edit]:
    """Add the restored values that no mask touches."""
    if not restored:
        return masks
    kept = []
    position = 0
    for edit in restored:
        while position < len(masks) and masks[position].end <= edit.start:
            position += 1
        if position == len(masks) or masks[position].start >= edit.end:
            kept.append(edit)
    return sorted(masks + kept)


def _closes(failure: Failure, review: Review) -> bool:
    return binds(failure.control) and (failure.fault or failure.control.check.fails_closed or not review.plan.fail_open)


def refusers(cases: Iterable[Case], review: Review) -> list[Hit | Failure]:
    """Return what would refuse the request or end the answer."""
    found: list[Hit | Failure] = []
    for case in cases:
        if case.refuses:
            found += [hit for hit in case.hits if hit.action is Action.BLOCK and hit.control.enforced]
        if not case.kind.withholdable:
            found += [failure for failure in case.failures if _closes(failure, review)]
    return found


def settle(cases: Sequence[Case], review: Review) -> None:
    """Record the cases' hits, and leave in each case what must be hidden. A block is left in the review."""
    causes = refusers(cases, review)
    last = min((rank(cause.control) for cause in causes), default=None)
    for case in cases:
        if case.hits or case.failures:
            _settle(case, review, last)
    if causes:
        review.stop(_block([cause for cause in causes if rank(cause.control) == last]))


def _block(causes: Sequence[Hit | Failure]) -> Block:
    findings = [cause.finding for cause in causes if isinstance(cause, Hit)]
    first = causes[0]
    return Block(
        first.control.name,
        first.control.stage,
        tuple(dict.fromkeys(cause.control.check.name for cause in causes)),
        tuple(dict.fromkeys(finding.category for finding in findings)),
        first.finding.message if isinstance(first, Hit) else None,
    )


def _outcome(hit: Hit, case: Case, review: Review) -> Outcome:
    action = hit.action
    if action is Action.FLAG:
        return Outcome.FLAGGED
    if action is Action.BLOCK and case.refuses:
        return Outcome.RETRACTED if review.streaming else Outcome.BLOCKED
    maskable = hit.finding.start is not None and hit.control.check.reports_spans
    return Outcome.REDACTED if maskable and not (action is Action.BLOCK and case.kind.withholdable) else Outcome.BLOCKED


def _settle(case: Case, review: Review, last: tuple[bool, int] | None) -> None:
    outcomes = [(hit, _outcome(hit, case, review)) for hit in case.hits]
    stopping: list[Control] = [failure.control for failure in case.failures if _closes(failure, review)]
    stopping += [hit.control for hit, outcome in outcomes if outcome is Outcome.BLOCKED and hit.control.enforced]
    if stopping:
        case.withheld = True
        review.reach(Outcome.BLOCKED if case.new else Outcome.REDACTED)
        last = min([*map(rank, stopping), *([last] if last else [])])
    for hit, outcome in outcomes:
        if case.new and (last is None or rank(hit.control) <= last):
            review.note(hit, outcome, case.text, case.offset)
    for failure in case.failures:
        review.note_failure(failure)
    restorable = review.stand_ins is not None and Stage.OUTPUT not in case.kind.stages
    case.spans += spans_of((hit for hit in case.hits if hit.control.enforced), restorable)
    if case.spans:
        review.reach(Outcome.REDACTED)
