"""Guard whole texts: a response, the complete fields of an event, or (with `request`) a prompt."""

from collections.abc import Iterable, Sequence

from extproc.dialects.conversation import is_speech
from extproc.dialects.reading import Reading
from extproc.dialects.segments import ANSWER, ECHO, Kind, Segment, within
from extproc.engine.case import WITHHELD, Case, Span, open_case, unite, with_restored
from extproc.engine.hearing import hear
from extproc.engine.jobs import Steps
from extproc.engine.json_text import JsonCursor, is_json, last_line, unescaped
from extproc.engine.lines import has_lines, lifted
from extproc.engine.offsets import move_offsets
from extproc.engine.panel import CLEAN, Panel, Verdict
from extproc.engine.plan import Moment
from extproc.engine.review import Review
from extproc.engine.rewrite import Edit, Rewrite
from extproc.vocabulary import Author, Part, Stage

_QUOTED = within(ANSWER, ECHO)
_LINE_REACH = 512
#: What was changed, and how. A text that was withheld has no map.
Changes = dict[Segment, Rewrite | None]


def expects_json(kind: Kind, review: Review) -> bool:
    return kind.part is Part.TOOL_ARGS or (review.structured and kind.author is Author.MODEL)


def value_of(case: Case, span: Span, review: Review) -> str:
    """Return the value that a stand-in replaces, such that restoring it gives the client's own text back.

    A model's JSON and our own packing add a level of escapes, which restoring adds again. Escapes in a
    tool's result are part of the file that it read.
    """
    value = case.text[span.start : span.end]
    in_string = "\\" in value and is_escaped(case, review)
    value = unescaped(value) if in_string else value
    if not has_lines(value):
        return value
    line = last_line(case.text[max(span.start - _LINE_REACH, 0) : span.start], in_string)
    value = lifted((line, value), (last_line(line, True), unescaped(value)))
    return (
        review.stand_ins.origins.get(value, value) if review.stand_ins and case.kind.author is Author.MODEL else value
    )


def is_escaped(case: Case, review: Review) -> bool:
    if case.segment is not None and case.segment.packed:
        return True
    return case.kind.author is Author.MODEL and is_json(case.text, expects_json(case.kind, review))


def rewrite(case: Case, review: Review) -> Rewrite:
    def stand_in(span: Span) -> str:
        assert review.stand_ins is not None
        return review.stand_ins.make(span.category, value_of(case, span, review))

    text = case.text
    edits = with_restored(unite(case.spans, stand_in), case.restored)
    expected = expects_json(case.kind, review) or (case.segment is not None and case.segment.packed)
    # Nothing parses a file that was read, and quotes put around a number's stand-in would be written back.
    is_file = not expected and case.kind.author is not Author.MODEL
    as_they_are = review.stand_ins.values if review.stand_ins and is_file else ()
    return Rewrite.of(text, JsonCursor(lambda start, end: text[start:end], expected).fit(edits, as_they_are))


def plain_verdict(segment: Segment, panel: Panel, review: Review) -> Verdict | None:
    """Return the verdict if the text alone decides it. One that is CLEAN needs no case."""
    text, kind = segment.text, segment.kind
    if panel.remote or (review.stand_ins and Stage.OUTPUT in kind.stages and "[" in text):
        return None
    return CLEAN if panel.idle else panel.verdict(text, review.context(kind, segment.tool))


def _moment(kind: Kind, new: bool) -> Moment:
    return Moment.NEW if new and not kind.echo else Moment.HISTORY


def case_for(segment: Segment, review: Review, new: bool = True, verdict: Verdict | None = None) -> Case:
    kind, tool = segment.kind, segment.tool
    case = open_case(segment.text, kind, tool, review.plan.panel(kind, tool, _moment(kind, new)), review, verdict)
    case.segment, case.new = segment, new and not kind.echo
    return case


def apply(cases: Iterable[Case], segments: Sequence[Segment], review: Review) -> Changes:
    """Write the settled cases back. Withholding one text of a document or a result withholds them all."""
    changes: Changes = {}
    withheld = set()
    for case in cases:
        segment = case.segment
        if segment is None or (segment.kind.signed and Stage.OUTPUT not in segment.kind.stages):
            continue
        if case.withheld:
            withheld.add(id(segment.unit if segment.kind.withholdable and segment.unit is not None else segment))
        elif case.spans or case.restored:
            changes[segment] = changed = rewrite(case, review)
            segment.write(changed.text)
    if withheld:
        for segment in segments:
            if id(segment) in withheld or id(segment.unit) in withheld:
                segment.withhold(WITHHELD)
                changes[segment] = None
    return changes


def guard_segments(segments: Sequence[Segment], review: Review, more: Sequence[Case] = ()) -> Steps[Changes]:
    panel_for = review.plan.panel
    cases = [
        case_for(each, review, verdict=verdict)
        for each in segments
        if (verdict := plain_verdict(each, panel_for(each.kind, each.tool, _moment(each.kind, True)), review))
        is not CLEAN
    ]
    if not cases and not more:
        return {}
    yield from hear([*cases, *more], review)
    return {} if review.block else apply(cases, segments, review)


def answer_cases(texts: Iterable[tuple[Kind, str]], review: Review) -> list[Case]:
    """Return the cases for the controls that judge the finished answer: its prose together, its reasoning too."""
    by_kind: dict[Kind, dict[str, None]] = {}
    for kind, text in texts:
        by_kind.setdefault(kind, {})[text] = None
    panels = {kind: review.plan.panel(kind, None, Moment.ANSWER) for kind in by_kind}
    return [open_case("\n".join(by_kind[k]), k, None, panel, review) for k, panel in panels.items() if not panel.idle]


def is_answer(segment: Segment) -> bool:
    kind = segment.kind
    return kind.author is Author.MODEL and (kind.part is Part.REASONING or (kind is ANSWER and is_speech(segment)))


def guard_response(reading: Reading, review: Review, succeeded: bool = True) -> Steps[bool]:
    """Guard a whole response, and say whether it changed. A block is left in the review."""
    more: Sequence[Case] = ()
    if review.plan.needs_sources and succeeded:
        more = answer_cases(((s.kind, s.text) for s in reading.segments if is_answer(s)), review)
    changes = yield from guard_segments(reading.segments, review, more)
    if changes and reading.offsets:
        move_offsets(reading.offsets, lambda target: changed_text(target, changes))
    emptied = bool(reading.spellings) and empty_spellings(reading, review, bool(changes))
    return emptied or bool(changes)


def changed_text(target: object, changes: Changes) -> Rewrite | None:
    if not isinstance(target, Segment) or target not in changes:
        return None
    return changes[target] or Rewrite.of(target.text, [Edit(0, len(target.text), WITHHELD)])


def empty_spellings(reading: Reading, review: Review, changed: bool) -> bool:
    """Empty logprobs and the like if the text changed, or if a token that was not chosen would be masked."""
    emptied = False
    panel = review.plan.panel(_QUOTED, None, Moment.HISTORY)
    for spelling in reading.spellings:
        if not changed:
            if panel.idle:
                break
            verdict = panel.examine("\n".join(spelling.tokens()), review.context(ANSWER, None))
            if not verdict.hits and not verdict.failures:
                continue
        spelling.holder[spelling.key] = spelling.empty
        emptied = True
    return emptied
