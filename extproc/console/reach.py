"""Settings that reach beyond the text: to a host, a file or the environment. Only an admin adds one.

An owner may keep, move or drop what an admin wrote for their agent or at the top level. A URL and its secret
count as one, so a secret can't be sent somewhere else.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from extproc.checks.base import Check
from extproc.console.errors import Detail
from extproc.policy import Policy
from extproc.policy.schema import AgentSpec

# By name, so that a plug-in's settings are covered too.
_REACHING = re.compile(r"(^|_)(urls?|uri|endpoint|host|address|env|model|paths?|files?|dir|folder|command)$")
#: Values that make a check download its default model.
_LOADS_A_MODEL = {"pii": ("entities", {"PERSON", "LOCATION"})}


def admin_settings(check: type[Check]) -> list[str]:
    return [name for name in check.Settings.model_fields if _REACHING.search(name)]


def overreach(draft: AgentSpec, agent: str, policy: Policy, checks: Mapping[str, type[Check]]) -> Iterator[Detail]:
    """Yield each part of `draft` that reaches where the agent does not already."""
    granted = [policy.written(name, inherited=True) for name in (agent, None)]
    controls = [reach for rules in granted for reach in _reaches(rules["controls"], checks)]
    # A disabled control counts: once saved, it would pass for an admin's.
    for index, control in enumerate(draft.controls):
        reach = _reach(checks[control.check], control.settings)
        if reach and (control.check, reach) not in controls:
            names = " and ".join(f"`{name}`" for name in reach)
            yield Detail(path=f"controls[{index}].settings", message=f"only an admin can choose this {names}")
    webhooks = [webhook for rules in granted for webhook in rules["webhooks"]]
    for index, webhook in enumerate(draft.webhooks):
        if webhook.model_dump() not in webhooks:
            yield Detail(path=f"webhooks[{index}]", message="only an admin can add a webhook")


def _reach(check: type[Check], written: Any) -> dict[str, Any]:
    settings = check.Settings.model_validate(written)
    reach = {name: value for name in admin_settings(check) if (value := getattr(settings, name))}
    if check.name in _LOADS_A_MODEL:
        name, values = _LOADS_A_MODEL[check.name]
        if values.intersection(getattr(settings, name)):
            reach.setdefault("model", None)
    return reach


def _reaches(controls: list[Any], checks: Mapping[str, type[Check]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for control in controls:
        try:
            check = checks[control["check"].strip().lower()]
            yield check.name, _reach(check, control.get("settings") or {})
        except KeyError, ValidationError:
            continue  # A saved control that no longer validates grants nothing.
