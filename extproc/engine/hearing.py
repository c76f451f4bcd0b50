"""Bring cases to a verdict: the local hits they came with, then the remote checks, then `settle`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from extproc.checks.base import Finding
from extproc.engine.case import Case, refusers, settle, spans_of, unite
from extproc.engine.control import Control
from extproc.engine.folding import fold, without_surrogates
from extproc.engine.jobs import Steps
from extproc.engine.panel import Failure, Hit, moved
from extproc.engine.plan import MAX_REMOTE, Moment, binds
from extproc.engine.remote import Ask, Deadline, answer
from extproc.engine.review import Review
from extproc.engine.rewrite import Rewrite
from extproc.vocabulary import Action


def hear(cases: Sequence[Case], review: Review) -> Steps[None]:
    remote = [case for case in cases if case.panel.remote and not _is_withheld(case)]
    if remote and not refusers(cases, review):
        # A stream waits only for what could change it. A whole body also waits for flags, for its headers.
        waits = binds if review.streaming else lambda control: control.enforced
        watched = [case.fork() for case in remote if not all(map(waits, case.panel.remote))]
        if watched:
            review.jobs.start(_watch(watched, review, lambda control: not waits(control)), background=True)
        yield from _consult(remote, review, waits)
    settle(cases, review)


def _is_withheld(case: Case) -> bool:
    return case.kind.withholdable and any(hit.action is Action.BLOCK and hit.control.enforced for hit in case.hits)


def _watch(cases: Sequence[Case], review: Review, chosen: Callable[[Control], bool]) -> Steps[None]:
    yield from _consult(cases, review, chosen)
    settle(cases, review)


def _consult(cases: Sequence[Case], review: Review, chosen: Callable[[Control], bool]) -> Steps[None]:
    deadline = Deadline(review.plan.timeout_s)
    # Models in this process go first if they mask, so that what they find is sent nowhere.
    for first in (True, False):
        asked = [(case, *ask) for case in cases for ask in _asks(case, review, chosen, first)]
        if open_asks := [ask for _, ask, _ in asked if not ask.recall()]:
            yield partial(answer, open_asks, deadline)
        for case, ask, views in asked:
            if ask.findings is None:
                case.failures.append(Failure(ask.control, ask.failure))
            elif ask.findings:
                findings: list[Finding] = list(ask.findings)
                if ask.control.check.in_process:
                    findings = review.plan.sieve.sift(ask.control, ask.text, findings)
                case.hits += [Hit(ask.control, moved(finding, views)) for finding in findings]


def _asks(
    case: Case, review: Review, chosen: Callable[[Control], bool], first: bool
) -> Iterator[tuple[Ask, list[Rewrite]]]:
    controls = [
        control
        for control in case.panel.remote
        if chosen(control)
        and first == (control.check.in_process and control.check.reports_spans)
        and (control.check.whole_text or case.text.strip())
    ]
    if not controls:
        return
    context = replace(review.context(case.kind, case.tool), judge_pass=review.plan.keyring.judge_pass())
    masked = _masked(case, review)
    folded = fold(masked.text)
    for control in controls:
        if control in review.plan.crowded:
            reason = f"over {MAX_REMOTE} remote checks at this stage"
            case.failures.append(Failure(control, reason))
        elif not control.check.cacheable and not binds(control):
            case.failures.append(Failure(control, "nobody is asked while the control can't block"))
        elif folded and control.check.in_process:
            yield Ask(control, folded.text, context), [masked, folded]
        else:
            yield Ask(control, without_surrogates(masked.text), context), [masked]


def _masked(case: Case, review: Review) -> Rewrite:
    """Return the text as remote checks see it. They see it masked even where the mask is not enforced."""
    panel = review.plan.panel(case.kind, case.tool, Moment.MASKS)
    hits = [*case.hits, *panel.verdict(case.text, review.context(case.kind, case.tool)).hits]
    spans = [*case.hidden, *spans_of(hits)]
    stand_in = review.stand_ins.make if review.stand_ins else review.plan.keyring.stand_in
    return Rewrite.of(case.text, unite(spans, lambda span: stand_in(span.category, case.text[span.start : span.end])))
