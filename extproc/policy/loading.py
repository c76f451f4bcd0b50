"""A whole policy: its agents, its routes and who is calling."""

import copy
import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from types import MappingProxyType
from typing import Any, NamedTuple

from extproc.policy.agents import STORE, Agent, claimed_keys, salvage, validate_agent
from extproc.policy.built_in import built_in_controls
from extproc.policy.compiled import AgentPolicy, Route
from extproc.policy.compiler import Compiler, noting
from extproc.policy.errors import PolicyError, Problem
from extproc.policy.forms import translate
from extproc.policy.identity import Headers, Identifier, Metadata
from extproc.policy.reading import plain_copy, read_document, read_file
from extproc.policy.schema import AgentSpec, Rules
from extproc.settings import Settings
from extproc.vocabulary import Action, Caller, Stage

#: The settings that change what a file means, and so its version.
_BINDING_SETTINGS = {"enabled", "checks_enabled", "floor", "loop_max_depth", "loop_max_repeats"}
_INHERITED = tuple(Rules.model_fields)


class FloorClaim(NamedTuple):
    check: str
    stage: Stage
    action: Action


class _File(NamedTuple):
    """All that is compiled from the file alone."""

    compiler: Compiler
    document: dict[str, Any]
    default: AgentPolicy
    agents: dict[str, Agent]
    keys: dict[str, str]


class Policy:
    """Never changed once made. Get one from `load_policy`, `policy_from` or `LivePolicy.current`."""

    def __init__(self, file: _File, saved: Mapping[str, Agent], unusable: tuple[Problem, ...] = ()) -> None:
        compiler = file.compiler
        self._file = file
        self._agents = {**saved, **file.agents}
        self._keys, contested = _key_holders(file.keys, saved)
        self.version = _version(file, saved)
        self.default = replace(file.default, version=self.version)
        self.agents: Mapping[str, AgentPolicy] = MappingProxyType(
            {name: replace(agent.policy, version=self.version) for name, agent in self._agents.items()}
        )
        #: The agents that the file defines. They can't be changed through the API.
        self.file_agents = frozenset(file.agents)
        #: What saved agents run without, because it no longer validates. Key paths begin `agents.<name>`.
        self.dropped = (
            *unusable,
            *(problem for agent in saved.values() for problem in agent.dropped),
            *contested,
        )
        self.routes = tuple(
            Route(route.path, route.dialect, dict(route.fields.items())) for route in compiler.spec.routes
        )
        self.floor_claims = tuple(
            FloorClaim(control.check, stage, control.action)
            for floor in compiler.floors
            for control in floor.controls
            for stage in control.stage
        )
        #: The keys that a floor writes, such as `mode`, without their values.
        self.floor_keys = frozenset(key for floor in compiler.floors for key in floor.model_fields_set)
        needs_key = {name: agent.needs_key for name, agent in self._agents.items()}
        identifier = Identifier(compiler.spec.identity, needs_key, self._keys)
        self._caller = identifier.caller
        #: The namespaces of dynamic metadata that Envoy must forward.
        self.metadata_namespaces = identifier.metadata_namespaces
        self.uses_metadata = bool(self.metadata_namespaces)

    def identify(self, headers: Headers, metadata: Metadata) -> tuple[Caller, AgentPolicy]:
        """Return who sent a request, and the policy that holds for them. Header names are in lower case."""
        caller = self._caller(headers, metadata)
        return caller, self.agents.get(caller.label, self.default)

    def written(self, name: str | None = None, *, inherited: bool = False) -> dict[str, Any]:
        """Return an agent's keys, or the top level's, as written. Nothing of the floor is in them.

        With `inherited`, every key has the value that the agent gets before the floor applies.
        An agent that does not exist has written nothing, and inherits everything.
        """
        compiler, document = self._file.compiler, self._file.document
        top = {key: document[key] for key in _INHERITED if key in document}
        agent = None if name is None else self._agents.get(name)
        own = top if name is None else agent.written if agent else {}
        if not inherited:
            return copy.deepcopy(own)
        spec = agent.spec if agent else AgentSpec()
        values = compiler.inherited_by(spec).model_dump(mode="json", exclude={"controls"})
        values["controls"] = (top | own).get("controls", built_in_controls(compiler.deployment.checks))
        if name is not None:
            values |= {"keys": list(spec.keys), "owner": spec.owner}
        return copy.deepcopy(values)

    def validate_agent(self, name: str, config: Any) -> AgentSpec:
        """Validate a draft, and build no check: nothing is loaded or contacted. Raise PolicyError."""
        spec = validate_agent(self._file.compiler, name, config, "")
        if problems := list(claimed_keys(spec, name, self._keys, "", ())):
            raise PolicyError(problems)
        return spec

    def compile_agent(self, name: str, config: Any) -> AgentPolicy:
        """Return what a draft would be under this top level and floor. Raise PolicyError."""
        draft = self._file.compiler.compile(self.validate_agent(name, config), "", ())
        return replace(draft, version=self.version)

    def with_saved(self, configs: Mapping[str, Any]) -> Policy:
        """Return this file's policy with these saved agents under it, in place of any that it has."""
        saved: dict[str, Agent] = {}
        unusable: list[Problem] = []
        for name in sorted(configs.keys() - self.file_agents):
            known = self._agents.get(name)
            if known and known.written == configs[name] and not known.dropped:
                saved[name] = known
            elif isinstance(agent := salvage(self._file.compiler, name, configs[name]), Agent):
                saved[name] = agent
            else:
                unusable += agent
        return Policy(self._file, saved, tuple(unusable))


def load_policy(path: str | PathLike[str] | None, settings: Settings) -> Policy:
    """Return the policy in a file of any of the three forms, or the defaults. Raise PolicyError."""
    if path is None:
        return policy_from({}, settings)
    return policy_from(read_document(read_file(path), str(path)), settings, str(path))


def policy_from(document: Mapping[str, Any] | None, settings: Settings, file: str = "") -> Policy:
    """Return the policy in parsed data of any of the three forms. Raise PolicyError."""
    data = dict(document) if isinstance(document, Mapping) else document
    translation = translate(plain_copy(data, file), file)
    try:
        return Policy(_compile_file(translation.document, settings, file), {})
    except PolicyError as error:
        raise translation.relocated(error, file) from None


def _compile_file(document: dict[str, Any], settings: Settings, file: str) -> _File:
    compiler = Compiler(document, settings, file)
    problems: list[Problem] = []
    agents: dict[str, Agent] = {}
    keys: dict[str, str] = {}
    for name, spec in compiler.spec.agents.items():
        problems += claimed_keys(spec, name, keys, file, ("agents", name))
        keys.update(dict.fromkeys(spec.keys, name))
        if policy := noting(problems, compiler.compile, spec, file, ("agents", name)):
            agents[name] = Agent(document["agents"][name] or {}, spec, policy)
    paths = [route.path for route in compiler.spec.routes]
    problems += [
        Problem(file, ("routes", index, "path"), "an earlier route has this path")
        for index, path in enumerate(paths)
        if path in paths[:index]
    ]
    if problems:
        raise PolicyError(problems)
    return _File(compiler, document, compiler.compile(AgentSpec(), file, ()), agents, keys)


def _key_holders(of_file: Mapping[str, str], saved: Mapping[str, Agent]) -> tuple[dict[str, str], list[Problem]]:
    """The file's agents keep their keys. A key that two saved agents claim reaches neither."""
    claims = Counter(key for agent in saved.values() for key in set(agent.spec.keys))
    holders = {key: name if claims[key] == 1 else "" for name, agent in saved.items() for key in agent.spec.keys}
    holders.update(of_file)
    contested = [
        problem
        for name, agent in saved.items()
        for problem in claimed_keys(agent.spec, name, holders, STORE, ("agents", name))
    ]
    return {key: name for key, name in holders.items() if name}, contested


def _version(file: _File, saved: Mapping[str, Agent]) -> str:
    settings = file.compiler.settings.model_dump(include=_BINDING_SETTINGS)
    content = [file.document, {name: agent.written for name, agent in saved.items()}, settings]
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=repr).encode()).hexdigest()[:12]
