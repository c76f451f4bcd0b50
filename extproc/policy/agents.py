"""Agents from the file, from the store, and drafts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from extproc.policy.compiled import AgentPolicy
from extproc.policy.compiler import Compiler
from extproc.policy.errors import Location, PolicyError, Problem
from extproc.policy.reading import plain_copy
from extproc.policy.schema import AgentSpec, PolicySpec
from extproc.policy.validation import validated

STORE = "the store"


class Agent(NamedTuple):
    written: dict[str, Any]
    spec: AgentSpec
    policy: AgentPolicy
    #: What was left out of a saved agent, because it no longer validates.
    dropped: tuple[Problem, ...] = ()

    @property
    def needs_key(self) -> bool:
        """An agent whose keys were dropped is closed, not open to all."""
        return bool(self.written.get("keys"))


def validate_agent(compiler: Compiler, name: str, config: Any, file: str) -> AgentSpec:
    """Validate one agent's name and keys without building a check. Key paths begin inside the agent."""
    document = {"agents": {name: plain_copy(config, file)}}
    try:
        return validated(PolicySpec, document, file, compiler.deployment).agents[name]
    except PolicyError as error:
        raise PolicyError(replace(problem, location=problem.location[2:]) for problem in error.errors) from None


def claimed_keys(spec: AgentSpec, name: str, holders: Mapping[str, str], file: str, at: Location) -> Iterator[Problem]:
    for index, key in enumerate(spec.keys):
        if holders.get(key, name) != name:
            yield Problem(file, (*at, "keys", index), "another agent has this key")


def salvage(compiler: Compiler, name: str, config: Any) -> Agent | tuple[Problem, ...]:
    """Compile a saved agent without the controls and keys that no longer validate, or say why it can't be."""
    dropped: list[Problem] = []
    remaining = dict(config) if isinstance(config, dict) else config
    positions = list(range(len(controls))) if isinstance(controls := _controls_of(config), list) else []
    while True:
        try:
            spec = validate_agent(compiler, name, remaining, STORE)
            return Agent(config, spec, compiler.compile(spec, STORE, ()), tuple(dropped))
        except PolicyError as error:
            problems = error.errors
        bad_controls, bad_keys = set(), set()
        for problem in problems:
            location = problem.location
            match location:
                case ("controls", int(index), *rest) if "controls" in remaining:
                    bad_controls.add(index)
                    location = ("controls", positions[index], *rest)
                case ("controls", *_) if "controls" not in remaining:
                    bad_keys.add("allow")
                case (str(key), *_):
                    bad_keys.add(key)
            dropped.append(replace(problem, location=("agents", name, *location)))
        if not bad_controls and not any(key in remaining for key in bad_keys):
            return tuple(dropped)
        if bad_controls:
            positions = [position for index, position in enumerate(positions) if index not in bad_controls]
            remaining["controls"] = [config["controls"][position] for position in positions]
        remaining = {key: value for key, value in remaining.items() if key not in bad_keys}


def _controls_of(config: Any) -> Any:
    return config.get("controls") if isinstance(config, dict) else None
