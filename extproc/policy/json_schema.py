"""The policy file's JSON Schema, for editors and forms."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from extproc.checks.base import Check
from extproc.policy.schema import PolicySpec
from extproc.vocabulary import Action, Stage


def json_schema(checks: Mapping[str, type[Check]], model: type[BaseModel] = PolicySpec) -> dict[str, Any]:
    """Return the schema of a policy or an `AgentSpec`, with each check's stages, actions and settings."""
    models = [model, *(check.Settings for check in checks.values())]
    references, schema = models_json_schema([(each, "validation") for each in models])
    definitions = schema["$defs"]
    control = definitions["ControlSpec"]
    control["properties"]["check"]["enum"] = list(checks)
    control["allOf"] = [
        {
            "if": {"properties": {"check": {"const": name}}, "required": ["check"]},
            "then": _rules_of(check, references[check.Settings, "validation"]),
        }
        for name, check in checks.items()
    ]
    root = definitions.pop(references[model, "validation"]["$ref"].rpartition("/")[2])
    return {"$schema": GenerateJsonSchema.schema_dialect, **root, "$defs": definitions}


def _rules_of(check: type[Check], settings: dict[str, Any]) -> dict[str, Any]:
    stage = {"enum": [stage.value for stage in Stage if stage in check.stages]}
    properties = {
        "stage": {"anyOf": [stage, {"type": "array", "items": stage}]},
        "action": {"enum": [action.value for action in Action if action in check.actions()]},
        "settings": settings,
    }
    needs_settings = any(field.is_required() for field in check.Settings.model_fields.values())
    return {"properties": properties} | ({"required": ["settings"]} if needs_settings else {})
