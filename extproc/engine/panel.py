"""The controls that apply to one kind of text, and the scan of a text by the local ones."""

import logging
import secrets
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast
from weakref import WeakValueDictionary

import re2

from extproc.checks.base import Context, Finding, NotEvaluated, compile_pattern, pattern_options
from extproc.engine.control import Control
from extproc.engine.folding import fold, without_surrogates
from extproc.engine.memory import Memory
from extproc.engine.rewrite import Rewrite, back_through
from extproc.keyring import Keyring
from extproc.vocabulary import Action

log = logging.getLogger(__name__)

STAND_IN = r"\[[A-Z][A-Z0-9_]{0,47}_[0-9a-f]{12}\]"
OPEN_STAND_IN = r"\[(?:[A-Z][A-Z0-9_]{0,47}(?:_[0-9a-f]{0,12})?)?"
_STAND_IN = compile_pattern(STAND_IN)


class Hit(NamedTuple):
    control: Control
    finding: Finding

    @property
    def action(self) -> Action:
        action, cap = self.control.action, self.finding.at_most
        return cap if cap.strength < action.strength else action


class Failure(NamedTuple):
    """A control that could not judge a text."""

    control: Control
    reason: str
    #: Not an outage but a fault, such as a local check that raised, which `fail_open` does not forgive.
    fault: bool = False


class Verdict(NamedTuple):
    hits: Sequence[Hit] = ()
    failures: Sequence[Failure] = ()
    #: Stand-ins that the text held already.
    stand_ins: Sequence[str] = ()


CLEAN = Verdict()
_NO_TRIGGER: list[str | None] = [None]
VERDICTS = Memory[Verdict](20_000)
Gate = Callable[[str | bytes], list[int] | None]
#: Each takes megabytes, so panels share them, and they go with the last policy that uses them.
_GATES = WeakValueDictionary[tuple[str, ...], Gate]()


def gate_for(patterns: tuple[str, ...]) -> Gate:
    """Return a function that says which of the patterns match a text, in one pass."""
    if not patterns:
        return lambda _text: None
    if (gate := _GATES.get(patterns)) is None:
        compiled = re2.Set.SearchSet(pattern_options())
        for pattern in patterns:
            compiled.Add(pattern)
        compiled.Compile()
        gate = _GATES[patterns] = cast(Gate, compiled.Match)
    return gate


def checked(findings: Iterable[Finding], length: int) -> list[Finding]:
    """Hold a check's answer to the interface. An empty span is no finding."""
    kept = []
    for finding in findings:
        if finding.start is not None:
            if finding.end is None or not 0 <= finding.start <= finding.end <= length:
                raise ValueError("a span outside the text")
            if finding.start == finding.end and length:
                continue
        kept.append(finding)
    return kept


def moved(finding: Finding, views: Sequence[Rewrite]) -> Finding:
    if finding.start is None or finding.end is None or not views:
        return finding
    return finding._replace(start=back_through(views, finding.start), end=back_through(views, finding.end, True))


class Sieve:
    """Drops the findings that are masks, or that the operator allows."""

    def __init__(self, controls: Iterable[Control], keyring: Keyring) -> None:
        self._keyring = keyring
        self._allowed = {
            control: frozenset(value.casefold() for value in getattr(control.check.settings, "allow", ()))
            for control in controls
        }
        masks = {"[REDACTED]", *(mask for control in self._allowed for mask in control.check.masks if mask)}
        self.masks = sorted(masks, key=lambda mask: (-len(mask), mask))

    @cached_property
    def _mask(self) -> Any:
        return compile_pattern("|".join([STAND_IN, *map(re2.escape, self.masks)]))

    def sift(self, control: Control, text: str, findings: list[Finding]) -> list[Finding]:
        allowed = self._allowed.get(control)
        masked = [match.span() for match in self._mask.finditer(text)] if self._may_hold_mask(text) else []
        kept = []
        for finding in findings:
            if finding.start is not None and finding.end is not None:
                nearest = bisect_right(masked, (finding.start, len(text))) - 1
                if nearest >= 0 and finding.end <= masked[nearest][1]:
                    continue
                value = text[finding.start : finding.end]
                if allowed and (value.casefold() in allowed or self._keyring.fingerprint(value) in allowed):
                    continue
            kept.append(finding)
        return kept

    def _may_hold_mask(self, text: str) -> bool:
        return "[" in text or any(mask in text for mask in self.masks if mask[0] != "[")


class Panel:
    def __init__(self, controls: Sequence[Control], sieve: Sieve, notes_stand_ins: bool = False) -> None:
        self.controls = controls
        self.sieve = sieve
        self.local = [control for control in controls if not control.check.remote]
        self.remote = [control for control in controls if control.check.remote]
        self.idle = not controls and not notes_stand_ins
        self.reads_raw = any(control.check.reads_raw for control in self.local)
        self.reusable = not any(control.check.reads_context for control in self.local)
        self.salt = secrets.randbits(62)
        self.triggers = tuple(dict.fromkeys(c.check.trigger for c in self.local if c.check.trigger is not None))
        self._gated = all(control.check.trigger is not None for control in self.local)
        self._notes_stand_ins = notes_stand_ins
        self.patterns = (*self.triggers, STAND_IN) if notes_stand_ins else self.triggers

    @cached_property
    def gate(self) -> Gate:
        return gate_for(self.patterns)

    def verdict(self, text: str, context: Context) -> Verdict:
        """`examine`, remembered: clients resend the whole conversation with every turn."""
        if not self.reusable:
            return self.examine(text, context)
        # Python hashes a text's bytes, and "ab" has the same ones as "\u6261". Their lengths differ.
        key = hash(text) ^ len(text) ^ self.salt
        verdict = VERDICTS.get(key)
        if verdict is None:
            verdict = self.examine(text, context)
            if not verdict.failures:
                VERDICTS.put(key, verdict, 1 + 4 * (len(verdict.hits) + len(verdict.stand_ins)))
        return verdict

    def examine(self, text: str, context: Context, restored: Rewrite | None = None) -> Verdict:
        """Scan `text`, or its `restored` form, with the local controls. Spans are in `text`."""
        views = [restored] if restored else []
        written = restored.text if restored else text
        folded = fold(written)
        seen = folded.text if folded else written
        fired = self._fired(seen)
        fired_raw = None
        if folded and self.reads_raw:
            written = without_surrogates(written)
            fired_raw = self._fired(written)
        if self._gated and fired is _NO_TRIGGER and (fired_raw is None or fired_raw is _NO_TRIGGER):
            return CLEAN
        hits: list[Hit] = []
        failures: list[Failure] = []
        for control in self.local:
            check = control.check
            try:
                findings = self._scan(control, seen, context) if check.trigger in fired else []
                if folded:
                    findings = [moved(finding, [folded]) for finding in findings]
                    if check.reads_raw and fired_raw and check.trigger in fired_raw:
                        findings += _unseen(self._scan(control, written, context), findings, folded)
            except NotEvaluated as error:
                failures.append(Failure(control, str(error)))
            except Exception as error:
                log.exception("check %s failed", check.name)
                failures.append(Failure(control, f"the check raised {type(error).__name__}", fault=True))
            else:
                if findings:
                    hits += [Hit(control, moved(finding, views)) for finding in findings]
        stand_ins = set(_STAND_IN.findall(seen)) if self._notes_stand_ins and STAND_IN in fired else ()
        return Verdict(hits, failures, tuple(stand_ins)) if hits or failures or stand_ins else CLEAN

    def _fired(self, text: str) -> list[str | None]:
        """Return the triggers that match. None, the trigger of a check without one, always does."""
        fired = self.gate(text.encode())
        return [None, *(self.patterns[index] for index in fired)] if fired else _NO_TRIGGER

    def _scan(self, control: Control, text: str, context: Context) -> list[Finding]:
        findings = cast(Sequence[Finding], control.check.scan(text, control.stage, context))
        return self.sieve.sift(control, text, checked(findings, len(text))) if findings else []


def _unseen(raw: list[Finding], known: list[Finding], folded: Rewrite) -> list[Finding]:
    """Return what only the text as written shows, each widened so that it cuts no escape in half."""
    spans = sorted((finding.start, finding.end or 0) for finding in known if finding.start is not None)
    unseen = []
    for finding in raw:
        if finding.start is None or finding.end is None:
            if not known:
                unseen.append(finding)
            continue
        start = min(finding.start, folded.back(folded.forward(finding.start)))
        end = max(finding.end, folded.back(folded.forward(finding.end, True), True))
        nearest = bisect_right(spans, (end, -1)) - 1
        if nearest < 0 or spans[nearest][1] <= start:
            unseen.append(finding._replace(start=start, end=end))
    return unseen
