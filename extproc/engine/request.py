"""Guard a prompt under the history rule: all of it is masked, the same each turn; only what is new counts."""

from collections.abc import Iterator, Sequence
from time import perf_counter

from ahocorasick_rs import AhoCorasick, MatchKind

from extproc.dialects.conversation import Conversation
from extproc.dialects.segments import DOCUMENT, OPERATOR, PERSON, Segment
from extproc.engine.case import WITHHELD, Case, Span, open_case, spans_of
from extproc.engine.folding import without_surrogates
from extproc.engine.hearing import hear
from extproc.engine.jobs import HEAVY_CHARS, Steps, heavy
from extproc.engine.json_text import escaped
from extproc.engine.panel import CLEAN, VERDICTS, Verdict
from extproc.engine.plan import Moment
from extproc.engine.review import Review
from extproc.engine.tags import documents
from extproc.engine.texts import Changes, apply, case_for, is_escaped, plain_verdict, value_of
from extproc.vocabulary import Author, Stage

_MAX_VALUE_CHARS = 512
#: A thread costs more than it saves until the scans have taken this long, or there are this many tags or matches.
_LIGHT_S, _LIGHT_PIECES = 0.015, 1000


def guard_request(found: Conversation, review: Review) -> Steps[bool]:
    """Guard a request, and say whether it changed. A refusal is left in the review."""
    plan = review.plan
    review.describe(found.model if type(found.model) is str else None, found.message_count)
    review.structured = found.structured
    cases = yield from _open(found, review)
    if not plan.per_request.idle:
        verdict = plan.per_request.examine("", review.context(PERSON, None))
        if verdict is not CLEAN or plan.per_request.remote:
            cases.append(Case("", PERSON, None, plan.per_request, verdict))
            cases[-1].refuses = True
    changes: Changes = {}
    if cases:
        if review.stand_ins and found.answer_turns:
            _hide_restored_values(cases, found, review)
        yield from hear(cases, review)
        if review.block:
            return False
        regions = [case for case in cases if case.parent]
        _note_typed(cases, regions, review)
        for region in regions:
            assert region.parent is not None
            spans = [Span(0, len(region.text), WITHHELD)] if region.withheld else region.spans
            region.parent.spans += [span.shifted(region.offset) for span in spans]
        changes = apply(cases, found.segments, review)
    if plan.needs_sources:
        review.describe(review.model, found.message_count, _sources(found, changes, review))
    dropped = bool(found.signed_blocks) and found.drop_signed_from(_first_difference(found, cases, review))
    return dropped or bool(changes)


def _open(found: Conversation, review: Review) -> Steps[list[Case]]:
    """Return a case for each text that needs one. Most are known to be clean, and cost one look-up."""
    plan = review.plan
    panel_for, recall, last_answer = plan.panel, VERDICTS.recent.get, found.last_answer
    as_new, as_history = Moment.NEW, Moment.HISTORY
    tagged = (PERSON, OPERATOR) if plan.tags and (Stage.RETRIEVAL in plan.stages or plan.pseudonymizes) else ()
    cases: list[Case] = []
    light, light_until = True, perf_counter() + _LIGHT_S
    for segment in found.segments:
        text, kind = segment.text, segment.kind
        panel = panel_for(kind, segment.tool, as_new if segment.turn > last_answer else as_history)
        has_regions = kind in tagged and "<" in text
        known = recall(hash(text) ^ len(text) ^ panel.salt)
        if not has_regions and ((known is CLEAN and not panel.remote) or panel.idle):
            continue
        if light and (perf_counter() > light_until or _is_heavy(text, known, has_regions)):
            light = False
            yield heavy
        verdict = plain_verdict(segment, panel, review)
        if verdict is CLEAN and not has_regions:
            continue
        new = segment.turn > last_answer
        case = case_for(segment, review, new, verdict)
        if case.refuses and found.turn and Stage.OUTPUT not in kind.stages:
            case.refuses = new and kind is PERSON and segment is found.last_said
        regions = list(_regions(case, review)) if has_regions else []
        if regions or case.hits or case.failures or case.restored or panel.remote:
            cases += case, *regions
    if light and cases and sum(1 + len(case.hits) for case in cases) > _LIGHT_PIECES:
        yield heavy
    return cases


def _is_heavy(text: str, known: Verdict | None, has_regions: bool) -> bool:
    return len(text) > HEAVY_CHARS and (known is None or (has_regions and text.count("<") > _LIGHT_PIECES))


def _regions(prompt: Case, review: Review) -> Iterator[Case]:
    assert review.plan.tags is not None
    panel = review.plan.panel(DOCUMENT, None, Moment.NEW if prompt.new else Moment.HISTORY)
    hidden: list[Span] = []
    for start, end in documents(prompt.text, review.plan.tags):
        region = open_case(prompt.text[start:end], DOCUMENT, None, panel, review)
        region.parent, region.offset, region.new = prompt, start, prompt.new
        hidden += [span.shifted(start) for span in spans_of(region.hits)]
        yield region
    prompt.hidden = hidden


def _sources(found: Conversation, changes: Changes, review: Review) -> list[str]:
    sources = []
    for segment in found.segments:
        changed = changes.get(segment)
        if changed is None and segment in changes:
            continue
        text = changed.text if changed else segment.text
        if segment.kind.withholdable:
            sources.append(text)
        elif review.plan.tags is not None and segment.kind.author is not Author.MODEL:
            sources += [text[start:end] for start, end in documents(text, review.plan.tags)]
    return sources


def _stand_ins(case: Case, spans: Sequence[Span], review: Review) -> Iterator[tuple[Span, str]]:
    return ((span, value_of(case, span, review)) for span in spans if span.mask is None)


def _note_typed(cases: Sequence[Case], regions: Sequence[Case], review: Review) -> None:
    """Note which values the person wrote themselves, outside any document in their message."""
    if review.stand_ins is None:
        return
    quoted: dict[Case | None, bytearray] = {}
    for region in regions:
        assert region.parent is not None
        marks = quoted.get(region.parent) or quoted.setdefault(region.parent, bytearray(len(region.parent.text)))
        marks[region.offset : region.offset + len(region.text)] = b"\1" * len(region.text)
    for case in cases:
        if case.kind is PERSON:
            for span, value in _stand_ins(case, case.spans, review):
                if case not in quoted or not quoted[case][span.start]:
                    review.stand_ins.typed.add(review.stand_ins.make(span.category, value))


def _turn(case: Case) -> int:
    segment = (case.parent or case).segment
    return segment.turn if segment else 0


def _first_seen(cases: Sequence[Case], found: Conversation, review: Review) -> dict[str, tuple[int, str]]:
    """Return each value that others than the model sent as a stand-in, with its first turn and category."""
    seen: dict[str, tuple[int, str]] = {}
    for case in cases:
        if _turn(case) not in found.answer_turns:
            enforced = spans_of(hit for hit in case.hits if hit.control.enforced)
            for span, value in _stand_ins(case, enforced, review):
                seen.setdefault(value, (_turn(case), span.category))
    return seen


def _hide_restored_values(cases: list[Case], found: Conversation, review: Review) -> None:
    """Find values that were restored in earlier answers, where no check knows them without their context."""
    answers = [each for each in found.segments if each.turn in found.answer_turns and not each.kind.signed]
    last_turn = answers[-1].turn if answers else 0
    seen = _first_seen([case for case in cases if _turn(case) < last_turn], found, review)
    # A longer value, such as a private key, shows what it is wherever it stands.
    values = [value for value in seen if len(value) <= _MAX_VALUE_CHARS and value == without_surrogates(value)]
    if not values:
        return
    forms = {form: value for value in values for form in (escaped(value), value)}
    searcher = AhoCorasick(list(forms), MatchKind.LeftmostLongest)
    by_segment: dict[Segment | None, Case] = {case.segment: case for case in cases}
    for segment in answers:
        for _, start, end in searcher.find_matches_as_indexes(without_surrogates(segment.text)):
            form = segment.text[start:end]
            turn, category = seen.get(forms.get(form, ""), (segment.turn, ""))
            if turn < segment.turn and _stands_alone(segment.text, start, end):
                if (case := by_segment.get(segment)) is None:
                    case = by_segment[segment] = case_for(segment, review, segment.turn > found.last_answer)
                    case.refuses = False
                    cases.append(case)
                if form == forms[form] or is_escaped(case, review):
                    case.spans.append(Span(start, end, None, category))
                    case.hidden = case.spans


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Say whether a short value is not part of a longer word. A long one is never there by chance."""
    before = start > 0 and text[start - 1].isalnum() and text[start - 2 : start - 1] != "\\"
    return end - start >= 12 or not (before or text[end : end + 1].isalnum())


def _first_difference(found: Conversation, cases: Sequence[Case], review: Review) -> int:
    """Return the position of the first text in an earlier answer that is not as the provider wrote it."""
    seen = _first_seen(cases, found, review)
    edited = set()
    for case in cases:
        if case.segment is not None and not case.kind.signed:
            values = (None if span.mask is not None else value_of(case, span, review) for span in case.spans)
            if case.withheld or any(v not in seen or seen[v][0] > case.segment.turn for v in values):
                edited.add(case.segment)
    masks = review.plan.answer_masks
    for position, segment in enumerate(found.segments):
        if segment.turn in found.answer_turns and (segment in edited or masks[segment.kind.part].search(segment.text)):
            return position
    return len(found.segments)
