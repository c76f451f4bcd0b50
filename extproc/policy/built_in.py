"""The controls of a policy that lists none. They never damage a file, a login or ordinary traffic."""

import copy
from collections.abc import Container
from typing import Any

_DETECTORS = {
    "secrets": {"generic": False},
    "pii": {"entities": ["CREDIT_CARD", "US_SSN", "IBAN"]},
}
_INBOUND = ["input", "retrieval", "tool_result"]
#: Where each of the two detectors runs, by the end of the control's name. None leaves the default names.
_PLACES: list[tuple[str | None, dict[str, Any]]] = [
    (None, {"stage": _INBOUND, "action": "pseudonymize", "traffic": ["model"]}),
    (None, {"stage": "output", "action": "redact", "parts": ["prose", "reasoning"], "traffic": ["model"]}),
    ("tool-args", {"stage": "output", "action": "flag", "parts": ["tool_args"], "traffic": ["model"]}),
    # An agent's message passes `output` and a person's does not.
    ("messages", {"stage": "output", "action": "redact", "traffic": ["messages"]}),
    ("other", {"stage": [*_INBOUND, "output"], "action": "flag", "traffic": ["other"]}),
]
_CONTROLS: list[dict[str, Any]] = [
    *(
        {"check": check, **({"name": f"{check}-{ending}"} if ending else {}), **place, "settings": settings}
        for check, settings in _DETECTORS.items()
        for ending, place in _PLACES
    ),
    {
        "check": "injection",
        "stage": ["retrieval", "tool_result"],
        "action": "flag",
        "traffic": ["model", "other"],
    },
    {"check": "injection", "stage": "input", "action": "flag", "traffic": ["messages"]},
    {
        "check": "max_messages",
        "name": "limit-max-turns",
        "stage": "input",
        "action": "flag",
        "traffic": ["model", "other"],
        "settings": {"limit": 200},
    },
]


def built_in_controls(allowed: Container[str] | None = None) -> list[dict[str, Any]]:
    """Return the built-in set as one would write it, less any check that is not among `allowed`."""
    return [copy.deepcopy(control) for control in _CONTROLS if allowed is None or control["check"] in allowed]
