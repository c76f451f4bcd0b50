"""One agent's controls, sorted once into a panel for each kind of text and each moment."""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import Enum
from functools import lru_cache, partial

from extproc.dialects.segments import Kind
from extproc.engine.control import Control
from extproc.engine.panel import Panel, Sieve
from extproc.keyring import Keyring
from extproc.vocabulary import Action, Part, Stage

MAX_REMOTE = 8


def rank(control: Control) -> tuple[bool, int]:
    return not control.floor, control.priority


def binds(control: Control) -> bool:
    """Say whether a control can change or stop traffic."""
    return control.enforced and control.action is not Action.FLAG


def _reads_answer(control: Control, kind: Kind) -> bool:
    """Say whether a control judges the finished answer, rather than each text in it."""
    check, masks = control.check, control.action in (Action.REDACT, Action.PSEUDONYMIZE)
    return check.whole_text and kind.stages == (Stage.OUTPUT,) and kind.part is not Part.TOOL_ARGS and not masks


class Moment(Enum):
    NEW = "a whole text, seen for the first time"
    HISTORY = "a whole text that came before the last answer"
    MASKS = "what is hidden from remote checks"
    DELTA = "each delta of a stream"
    PASSAGE = "a stream's text, a few sentences at a time"
    CLOSE = "a channel's text, once it is complete"
    ANSWER = "the answer's text together, once it is complete"

    __hash__ = object.__hash__


_DUE: dict[Moment, Callable[[Control, Kind], bool]] = {
    Moment.NEW: lambda c, kind: not _reads_answer(c, kind),
    Moment.HISTORY: lambda c, kind: binds(c) and c.check.cacheable and not _is_slow_echo(c, kind),
    Moment.MASKS: lambda c, _: c.action is not Action.FLAG and c.check.reports_spans and not c.check.remote,
    Moment.DELTA: lambda c, _: binds(c) and not c.check.remote and not c.check.whole_text,
    Moment.PASSAGE: lambda c, _: c.check.remote and not c.check.whole_text,
    Moment.CLOSE: lambda c, kind: (
        not _reads_answer(c, kind) if c.check.whole_text else not (binds(c) or c.check.remote)
    ),
    Moment.ANSWER: _reads_answer,
}


def _is_slow_echo(control: Control, kind: Kind) -> bool:
    return kind.echo and (control.check.remote or not control.check.reports_spans)


class Plan:
    def __init__(
        self,
        controls: Iterable[Control],
        keyring: Keyring,
        *,
        fail_open: bool = True,
        timeout_ms: int = 2000,
        retrieval_tools: frozenset[str] = frozenset(),
        retrieval_tags: Sequence[str] = (),
    ) -> None:
        ordered = [
            replace(control, check=check) for control in sorted(controls, key=rank) for check in control.check.passes()
        ]
        self.keyring = keyring
        self.fail_open = fail_open
        self.timeout_s = timeout_ms / 1000
        self.retrieval_tools = retrieval_tools
        names = "|".join(map(re.escape, retrieval_tags))
        self.tags = re.compile(rf"<(/?)(?:{names})(?:\s[^<>]{{0,1024}})?>", re.IGNORECASE) if names else None
        self.sieve = Sieve(ordered, keyring)
        self.per_request = Panel([control for control in ordered if control.check.per_request], self.sieve)
        self.controls = [control for control in ordered if not control.check.per_request]
        self.stages = frozenset(control.stage for control in self.controls)
        self.bound_stages = frozenset(control.stage for control in ordered if binds(control))
        self.pseudonymizes = any(c.enforced and c.action is Action.PSEUDONYMIZE for c in self.controls)
        self.needs_sources = any(control.check.whole_text for control in self.controls)
        self.crowded = _past_the_slots(self.controls)
        masking = [c for c in self.controls if c.stage is Stage.OUTPUT and c.enforced and c.action is Action.REDACT]
        #: What shows, in an earlier answer, that the client did not get what the provider sent.
        self.answer_masks = {
            part: _any_of({mask for c in masking if part in c.parts for mask in c.check.masks if mask}) for part in Part
        }
        self._panels: dict[tuple[tuple[Control, ...], bool], Panel] = {}
        # Clients choose the names of tools. Without a cycle, a plan is freed as soon as its policy is.
        self.panel = lru_cache(maxsize=2048)(partial(Plan._panel, weakref.proxy(self)))

    def _panel(self, kind: Kind, tool: str | None, moment: Moment) -> Panel:
        stages = set(kind.stages)
        if tool in self.retrieval_tools and Stage.TOOL_RESULT in stages:
            stages.add(Stage.RETRIEVAL)
        if kind.signed and Stage.OUTPUT not in stages and moment is Moment.HISTORY:
            stages.clear()
        controls = tuple(
            control
            for control in self.controls
            if control.stage in stages
            and kind.part in control.parts
            and kind.part in control.check.parts
            and _DUE[moment](control, kind)
            and control.check.applies(control.stage, kind.author, tool)
        )
        notes = self.pseudonymizes and Stage.OUTPUT not in kind.stages and moment in (Moment.NEW, Moment.HISTORY)
        if (controls, notes) not in self._panels:
            self._panels[controls, notes] = Panel(controls, self.sieve, notes)
        return self._panels[controls, notes]


def _past_the_slots(controls: Sequence[Control]) -> frozenset[Control]:
    taken = Counter[Stage]()
    crowded = []
    for control in controls:
        if control.check.remote:
            taken[control.stage] += 1
            if taken[control.stage] > MAX_REMOTE:
                crowded.append(control)
    return frozenset(crowded)


def _any_of(texts: set[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts))) or r"\A(?!)")
