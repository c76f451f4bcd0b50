"""A compiled control: one check, at one stage, with one action."""

from dataclasses import dataclass

from extproc.checks.base import Check
from extproc.vocabulary import Action, Part, Stage


@dataclass(frozen=True, slots=True, eq=False)
class Control:
    name: str
    check: Check
    stage: Stage
    action: Action = Action.FLAG
    priority: int = 0
    #: False in `monitor_only` and for a shadowed control: it records, and changes nothing.
    enforced: bool = True
    parts: frozenset[Part] = frozenset(Part)
    #: The floor's controls run first and take remote slots first.
    floor: bool = False
