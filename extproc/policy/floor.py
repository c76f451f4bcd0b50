"""Raises an agent's rules to a floor. Only the keys that the floor writes bind."""

import glob
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from extproc.engine.control import Control
from extproc.limits.settings import AgentLimits, LoopLimits, Section
from extproc.policy.schema import FloorSpec, RetrievalSpec, Rules
from extproc.vocabulary import Action, Part


def _stronger(*weakest_first: str) -> Callable[[str, str], str]:
    return lambda own, floor: max(own, floor, key=weakest_first.index)


def _both(own: Iterable[Any], floor: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys((*floor, *own)))


def _lower(own: float | None, floor: float) -> float:
    return floor if own is None else min(own, floor)


def _raised_loop(own: LoopLimits, floor: LoopLimits) -> LoopLimits:
    loop = _raised(own, floor)
    values = loop.model_dump()
    if floor.max_depth:
        values["max_depth"] = min(loop.depth_limit, floor.max_depth)
    if "polling" in floor.model_fields_set:
        values["polling"] = _both(_exempt_under(floor, own.polling), _exempt_under(own, floor.polling))
    return LoopLimits(**values)


def _exempt_under(limits: LoopLimits, globs: Sequence[str]) -> list[str]:
    """Return those of `globs` that surely match no tool that `limits` would count."""
    everything = "*" in limits.polling
    return [
        pattern
        for pattern in globs
        if everything or pattern in limits.polling or (glob.escape(pattern) == pattern and limits.polls(pattern))
    ]


def _raised[Kind: Section](own: Kind, floor: Section) -> Kind:
    written = {key: value for key in floor.model_fields_set if (value := getattr(floor, key)) is not None}
    stricter = _STRICTER[type(floor)]
    return own.model_copy(
        update={key: stricter[key](getattr(own, key), written[key]) for key in written.keys() & stricter.keys()}
    )


#: For each key, how to take the stricter of an agent's value and the floor's.
_STRICTER: dict[type[Section], dict[str, Callable[[Any, Any], Any]]] = {
    FloorSpec: {
        "mode": _stronger("monitor_only", "scan_all"),
        "fail_open": min,
        "timeout_ms": max,
        "block_message": lambda own, floor: floor,
        "loop": _raised_loop,
        "limits": _raised,
        "retrieval": _raised,
        "webhooks": _both,
    },
    LoopLimits: {
        "mode": _stronger("off", "shadow", "prod"),
        "rule": _stronger("progress", "strict"),
        "max_repeats": min,
    },
    AgentLimits: {
        **dict.fromkeys(AgentLimits.model_fields, _lower),
        **dict.fromkeys(("repeat_window", "cooldown_s", "model_calls"), max),
    },
    RetrievalSpec: {"tools": _both, "tags": _both},
}


def raised_rules(own: Rules, floor: FloorSpec) -> Rules:
    """Return `own` with every value but its controls at least as strict as the floor's."""
    return _raised(own, floor).model_copy(update={"enabled": own.enabled or floor.enabled})


def raised_controls(own: Sequence[Control], floor: Sequence[Control]) -> tuple[Control, ...]:
    """Return the floor's controls and then the agent's.

    Where both have a check at a stage, the floor's settings stand with the stronger action. That is decided
    for each part, so a control that spares tool arguments does not begin to mask them.
    """
    merged = [raised for control in floor for raised in _with_stronger_action(control, own)]
    for control in own:
        if parts := control.parts.difference(*(other.parts for other in floor if _twins(control, other))):
            merged.append(control if parts == control.parts else replace(control, parts=parts))
    return tuple(_named_apart(merged))


def _twins(one: Control, other: Control) -> bool:
    return one.check.name == other.check.name and one.stage is other.stage


def _with_stronger_action(control: Control, own: Sequence[Control]) -> Iterator[Control]:
    twins = [other for other in own if other.enforced and _twins(control, other)]
    parts_by_action: dict[Action, set[Part]] = {}
    for part in sorted(control.parts):
        actions = [each.action for each in (control, *twins) if part in each.parts]
        parts_by_action.setdefault(max(actions, key=lambda action: action.strength), set()).add(part)
    for action, parts in parts_by_action.items():
        yield replace(control, action=action, parts=frozenset(parts))


def _named_apart(controls: Iterable[Control]) -> Iterator[Control]:
    taken = set()
    for control in controls:
        name, count = control.name, 1
        while (name, control.stage) in taken:
            count += 1
            name = f"{control.name}-{count}"
        taken.add((name, control.stage))
        yield control if count == 1 else replace(control, name=name)
