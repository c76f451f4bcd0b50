"""A policy that someone has sent: who may write what in it, and how it is written back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from extproc.checks import registry
from extproc.console.access import Principal
from extproc.console.deployment import Deployment
from extproc.console.errors import ApiError, Detail
from extproc.console.reach import overreach
from extproc.policy import AgentPolicy, PolicyError

Config = dict[str, Any]

INVALID = "Invalid config: one or more guardrail controls failed validation."
#: They say whose an agent is, and whose traffic it gets.
ADMIN_KEYS = ("keys", "owner")

_ADMIN_ONLY = "Only an admin can make this change."


@contextmanager
def validating() -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        details = [Detail(path=problem.path, message=problem.message) for problem in error.errors]
        raise ApiError(400, INVALID, details) from None


def admit(here: Deployment, who: Principal, name: str, config: Config) -> tuple[Config, AgentPolicy]:
    """Return a draft as it would be saved, and compiled. No check is built until it is allowed."""
    who.require(name)
    policy = here.policy.current
    with validating():
        if not who.is_admin:
            config = _with_admin_keys(config, policy.written(name), policy.written(name, inherited=True))
            spec = policy.validate_agent(name, config)
            if details := list(overreach(spec, name, policy, registry.available(here.settings))):
                raise ApiError(403, _ADMIN_ONLY, details)
        return config, policy.compile_agent(name, config)


def _with_admin_keys(config: Config, written: Config, in_force: Config) -> Config:
    changed = [key for key in ADMIN_KEYS if config.get(key, in_force[key]) not in (written.get(key), in_force[key])]
    if changed:
        raise ApiError(403, _ADMIN_ONLY, [Detail(path=key, message="must stay as it is") for key in changed])
    return config | {key: written[key] for key in ADMIN_KEYS if key in written}


def without(config: Config, *keys: str) -> Config:
    return {key: value for key, value in config.items() if key not in keys}


class _Representer(SafeRepresenter):
    def represent_str(self, data: str) -> Any:
        # The policy's reader takes these words in any letter case, and only double quotes keep U+0085.
        style = '"' if data.lower() in ("true", "false", "null") or not data.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Representer.add_representer(str, _Representer.represent_str)


def as_yaml(document: Config) -> str:
    writer = YAML(typ="safe", pure=True)
    writer.Representer = _Representer
    writer.default_flow_style = False
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.indent(mapping=2, sequence=4, offset=2)
    # Folding a long line can change its spaces.
    writer.width = 1 << 30
    text = io.StringIO()
    writer.dump(document, text)
    return text.getvalue()
