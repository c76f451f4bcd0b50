"""Run controls over one text, outside any exchange: for `extproc scan` and the console."""

from collections.abc import Sequence
from typing import NamedTuple

from extproc.dialects.segments import ANSWER, DOCUMENT, PERSON, RESULT, Segment
from extproc.engine.control import Control
from extproc.engine.hearing import hear
from extproc.engine.jobs import Steps
from extproc.engine.plan import Plan
from extproc.engine.review import Review
from extproc.engine.texts import answer_cases, apply, case_for
from extproc.keyring import Keyring
from extproc.vocabulary import Decision, Outcome, Stage

_KINDS = {Stage.INPUT: PERSON, Stage.RETRIEVAL: DOCUMENT, Stage.TOOL_RESULT: RESULT, Stage.OUTPUT: ANSWER}


class Found(NamedTuple):
    check: str
    control: str
    category: str
    start: int | None
    end: int | None


class Trial(NamedTuple):
    #: The strongest decision, enforced or not.
    outcome: Outcome
    text: str
    findings: list[Found]
    decisions: list[Decision]


async def try_text(
    controls: Sequence[Control],
    text: str,
    stage: Stage,
    *,
    keyring: Keyring,
    fail_open: bool = True,
    timeout_ms: int = 2000,
    block_message: str = "",
) -> Trial:
    return await try_plan(
        Plan(controls, keyring, fail_open=fail_open, timeout_ms=timeout_ms), text, stage, block_message
    )


async def try_plan(plan: Plan, text: str, stage: Stage, block_message: str = "") -> Trial:
    review = Review(plan, restores=stage is not Stage.OUTPUT)
    box = [text]
    segment = Segment(box, 0, text, _KINDS[stage])
    cases = [case_for(segment, review), *answer_cases([(segment.kind, text)], review)]

    def steps() -> Steps[None]:
        yield from hear(cases, review)
        apply(cases, [segment], review)

    review.jobs.start(steps())
    await review.jobs.run_all()
    findings = [
        Found(control.check.name, control.name, finding.category, finding.start, finding.end)
        for case in cases
        for control, finding in case.hits
        if (control.name, control.stage) in review.decisions
    ]
    findings.sort(key=lambda found: (found.start is None, found.start or 0))
    decisions = list(review.decisions.values())
    outcome = max([review.outcome, *(each.outcome for each in decisions)], key=lambda each: each.strength)
    return Trial(outcome, block_message if review.block else box[0], findings, decisions)
