"""Written controls to compiled ones."""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

from pydantic import ValidationError

from extproc.checks.base import Check
from extproc.engine.control import Control
from extproc.policy.errors import Location, PolicyError, Problem
from extproc.policy.schema import ControlSpec, Deployment
from extproc.vocabulary import Traffic

Controls = Mapping[Traffic, tuple[Control, ...]]

_JUDGE_SETTINGS = {"judge_url", "judge_api_key", "judge_model"}

# Compiling patterns and loading models is slow, so a check lives for as long as any policy uses it.
_checks: WeakValueDictionary[tuple[type[Check], str], Check] = WeakValueDictionary()


def compile_controls(
    specs: Sequence[ControlSpec],
    deployment: Deployment,
    file: str,
    at: Location,
    *,
    allow: Sequence[str] = (),
    floor: bool = False,
) -> Controls:
    """Return the enabled controls for each kind of traffic. `at` is the key path of the list."""
    controls: dict[Traffic, list[Control]] = {traffic: [] for traffic in Traffic}
    problems = []
    names: set[str] = set()
    for index, spec in enumerate(specs):
        own_names = {spec.name_at(stage) for stage in spec.stage}
        if taken := own_names & names:
            fault = f"`{min(taken)}` is an earlier control's name too; give this one a `name` of its own"
            problems.append(Problem(file, (*at, index, "name"), fault))
        names |= own_names
        if floor and (spec.shadow or not spec.enabled):
            key = "shadow" if spec.shadow else "enabled"
            problems.append(Problem(file, (*at, index, key), "a floor's control can't be disabled or shadowed"))
        if not spec.enabled:
            continue
        try:
            check = _shared_check(spec, deployment, allow)
        except Exception as error:
            problems.append(Problem(file, (*at, index, "settings"), _why_not_built(error)))
            continue
        priority = check.default_priority if spec.priority is None else spec.priority
        parts = frozenset(spec.parts)
        for stage in spec.stage:
            control = Control(spec.name_at(stage), check, stage, spec.action, priority, not spec.shadow, parts, floor)
            for traffic in set(spec.traffic):
                controls[traffic].append(control)
    if problems:
        raise PolicyError(problems)
    return {traffic: tuple(found) for traffic, found in controls.items()}


def _shared_check(spec: ControlSpec, deployment: Deployment, allow: Sequence[str]) -> Check:
    cls, written = deployment.checks[spec.check], spec.settings
    settings = cls.Settings.model_validate(written)
    if allow and (own := getattr(settings, "allow", None)) is not None:
        settings = cls.Settings.model_validate(written | {"allow": [*own, *allow]})
    # A remote check may take its endpoint from the deployment.
    endpoint = deployment.settings.model_dump(include=_JUDGE_SETTINGS) if cls.remote else None
    key = cls, json.dumps([settings.model_dump(), endpoint], default=_in_full)
    if (check := _checks.get(key)) is None:
        check = cls(settings)
        # A model that can't be loaded must show now, not on the first request.
        check.passes()
        _checks[key] = check
    return check


def _in_full(value: Any) -> Any:
    """Two secrets print alike, and must not share a check."""
    return value.get_secret_value() if hasattr(value, "get_secret_value") else repr(value)


def _why_not_built(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(detail["msg"] for detail in error.errors())
    return str(error) if isinstance(error, ValueError) else f"the check failed to start: {type(error).__name__}"
