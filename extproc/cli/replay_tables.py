"""Count what a replay decided, and print it. Only names from the policy and places in the file are printed."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from extproc.vocabulary import Outcome, Report, Stage

_EXAMPLES = 3
_UNWRAPPED = 1000


class Result(NamedTuple):
    report: Report
    #: A hash of the bodies as they would have been sent.
    sent: int


class _Row(NamedTuple):
    control: str
    stage: Stage
    outcome: Outcome
    enforced: bool


@dataclass
class _Cases:
    """Exchanges of one sort."""

    count: int = 0
    places: list[str] = field(default_factory=list)

    def add(self, place: str) -> None:
        self.count += 1
        if len(self.places) < _EXAMPLES:
            self.places.append(place)

    def __str__(self) -> str:
        unit = self.places[0].split()[0] if self.places else ""
        numbers = ", ".join(place.split()[1] for place in self.places)
        return f"{unit} {numbers}{', ...' * (self.count > len(self.places))}".strip()


@dataclass
class _Findings:
    exchanges: Counter[int] = field(default_factory=Counter)
    matches: int = 0
    categories: set[str] = field(default_factory=set)
    #: Under two policies, the exchanges that only one of them has in this row.
    examples: _Cases = field(default_factory=_Cases)


class Tally:
    """Each count is kept by the number of its policy: 0, and 1 for the one that it is compared with."""

    def __init__(self) -> None:
        self.exchanges = 0
        self.dialects = Counter[str]()
        self.outcomes = defaultdict[Outcome, Counter[int]](Counter)
        self.controls = defaultdict[_Row, _Findings](_Findings)
        self.changes = defaultdict[tuple[Outcome, Outcome], _Cases](_Cases)

    def add(self, place: str, results: Sequence[Result]) -> None:
        self.exchanges += 1
        self.dialects[results[0].report.dialect] += 1
        seen = Counter[_Row]()
        for number, (report, _) in enumerate(results):
            self.outcomes[report.outcome][number] += 1
            for decision in report.decisions:
                row = _Row(decision.control, decision.stage, decision.outcome, decision.enforced)
                seen[row] += 1
                findings = self.controls[row]
                findings.exchanges[number] += 1
                findings.matches += decision.match_count
                # Only a failure's detail is sure to be our own words.
                failed = decision.outcome is Outcome.NOT_EVALUATED and decision.detail
                findings.categories.update([decision.detail] if failed else decision.categories)
        for row, times in seen.items():
            if times == 1:
                self.controls[row].examples.add(place)
        after, before = results[0], results[-1]
        if (before.report.outcome, before.sent) != (after.report.outcome, after.sent):
            self.changes[before.report.outcome, after.report.outcome].add(place)


def print_tables(tally: Tally, policies: Sequence[str]) -> None:
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED, markup=False, highlight=False, emoji=False)
    dialects = ", ".join(f"{name} {count:,}" for name, count in sorted(tally.dialects.items()))
    console.print(f"Exchanges: {tally.exchanges:,} ({dialects})")
    for label, name in zip(("Policy", "Against"), policies, strict=False):
        console.print(f"{label}: {name}")
    compared = len(policies) > 1
    counts = ("POLICY", "AGAINST") if compared else ("EXCHANGES",)
    sides = range(len(policies))
    outcomes = [(each, *(tally.outcomes[each][side] for side in sides)) for each in Outcome if each in tally.outcomes]
    _print(console, ("OUTCOME", *counts), outcomes)
    controls = [
        (
            row.control,
            row.stage,
            row.outcome if row.enforced else f"{row.outcome} (not enforced)",
            *([found.exchanges[0], found.exchanges[1]] if compared else [found.exchanges[0], found.matches]),
            _listed(found.categories),
            found.examples,
        )
        for row, found in sorted(tally.controls.items(), key=lambda item: (-item[0].outcome.strength, item[0]))
    ]
    last = (*counts, "FOUND", "DIFFERS AT") if compared else (*counts, "MATCHES", "FOUND", "AT")
    _print(console, ("CONTROL", "STAGE", "OUTCOME", *last), controls, "No control was triggered.")
    if compared:
        changes = [
            (before, f"{after}, but not alike" if after is before else after, cases.count, cases)
            for (before, after), cases in sorted(tally.changes.items(), key=lambda item: -item[1].count)
        ]
        _print(console, ("AGAINST", "POLICY", "EXCHANGES", "AT"), changes, "The two treat every exchange alike.")


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:_EXAMPLES] + ["..."] * (len(ordered) > _EXAMPLES))


def _print(console: Console, headings: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str = "") -> None:
    console.print()
    if not rows:
        console.print(if_empty)
        return
    columns = [
        Column(heading, justify="right" if type(cell) is int else "left", overflow="fold")
        for heading, cell in zip(headings, rows[0], strict=True)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if type(cell) is int else str(cell) or "-") for cell in row))
    console.print(table)
