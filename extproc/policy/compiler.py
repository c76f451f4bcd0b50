"""One agent's rules, with the top level, the floors and the deployment's settings, to an `AgentPolicy`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from extproc.checks import registry
from extproc.limits import approval  # noqa: F401 (it registers the check of that name)
from extproc.limits.settings import LoopLimits, Section
from extproc.policy.built_in import built_in_controls
from extproc.policy.compiled import AgentPolicy
from extproc.policy.controls import Controls, compile_controls
from extproc.policy.errors import Location, PolicyError, Problem
from extproc.policy.floor import raised_controls, raised_rules
from extproc.policy.reading import plain_copy
from extproc.policy.schema import AgentSpec, Deployment, FloorSpec, PolicySpec, Rules
from extproc.policy.validation import validated
from extproc.settings import Settings
from extproc.vocabulary import Traffic, Webhook

FLOOR_VARIABLE = "GUARDRAILS_FLOOR"


class Compiler:
    """Holds what all agents of one file share."""

    def __init__(self, document: dict[str, Any], settings: Settings, file: str) -> None:
        self.settings = settings
        self.file = file
        self.deployment = _deployment(settings)
        self.spec = validated(PolicySpec, document, file, self.deployment)
        outer_floor = validated(FloorSpec, plain_copy(settings.floor, FLOOR_VARIABLE), FLOOR_VARIABLE, self.deployment)
        floors: list[tuple[FloorSpec, str, Location]] = [
            (outer_floor, FLOOR_VARIABLE, ("controls",)),
            (self.spec.floor, file, ("floor", "controls")),
        ]
        self.floors = [floor for floor, _, _ in floors if floor.model_fields_set]
        self.top = overlaid(self._defaults(), self.spec)

        deployment = self.deployment
        problems: list[Problem] = []
        self._top_controls = noting(
            problems,
            compile_controls,
            self.top.controls,
            deployment,
            file,
            ("controls",),
            allow=self.top.allow,
        )
        of_floors = [
            noting(problems, compile_controls, floor.controls, deployment, source, at, floor=True)
            for floor, source, at in floors
        ]
        if problems:
            raise PolicyError(problems)
        self.floor_controls = {
            traffic: [control for controls in of_floors if controls for control in controls[traffic]]
            for traffic in Traffic
        }
        self._inherited: dict[bool, Controls] = {}

    def compile(self, agent: AgentSpec, file: str, at: Location) -> AgentPolicy:
        """Return the agent's policy, with no version yet. `at` is the agent's key path in `file`."""
        rules = self.inherited_by(agent)
        for floor in reversed(self.floors):
            rules = raised_rules(rules, floor)
        enabled = rules.enabled and self.settings.enabled
        monitor_only = rules.mode == "monitor_only"
        controls = self._controls(agent, rules, file, at)
        loop = rules.loop
        if not enabled:
            controls, loop = dict.fromkeys(Traffic, ()), loop.model_copy(update={"mode": "off"})
        elif monitor_only and loop.mode == "prod":
            loop = loop.model_copy(update={"mode": "shadow"})
        return AgentPolicy(
            version="",
            enabled=enabled,
            monitor_only=monitor_only,
            fail_open=rules.fail_open,
            timeout_ms=rules.timeout_ms,
            block_message=rules.block_message,
            controls=controls,
            loop=loop,
            limits=rules.limits,
            retrieval_tools=frozenset(rules.retrieval.tools),
            retrieval_tags=rules.retrieval.tags,
            webhooks=tuple(Webhook(hook.url, hook.secret_env) for hook in rules.webhooks),
            owner=agent.owner,
        )

    def inherited_by(self, agent: AgentSpec) -> Rules:
        allow = tuple(dict.fromkeys((*self.top.allow, *agent.allow)))
        return overlaid(self.top, agent).model_copy(update={"allow": allow})

    def _defaults(self) -> Rules:
        loop = {"max_depth": self.settings.loop_max_depth, "max_repeats": self.settings.loop_max_repeats}
        defaults: dict[str, Any] = {"loop": LoopLimits.model_validate({k: v for k, v in loop.items() if v})}
        if "controls" not in self.spec.model_fields_set:
            defaults["controls"] = built_in_controls(self.deployment.checks)
        return validated(Rules, defaults, "the built-in set", self.deployment)

    def _controls(self, agent: AgentSpec, rules: Rules, file: str, at: Location) -> Controls:
        enforced = rules.mode == "scan_all"
        if "controls" in agent.model_fields_set or agent.allow:
            own = compile_controls(rules.controls, self.deployment, file, (*at, "controls"), allow=rules.allow)
            return self._under_the_floor(own, enforced)
        # Agents that inherit share one tuple, and so whatever the engine derives from it.
        if enforced not in self._inherited:
            assert self._top_controls is not None
            self._inherited[enforced] = self._under_the_floor(self._top_controls, enforced)
        return self._inherited[enforced]

    def _under_the_floor(self, own: Controls, enforced: bool) -> Controls:
        return {
            traffic: tuple(
                control if enforced else replace(control, enforced=False)
                for control in raised_controls(own[traffic], self.floor_controls[traffic])
            )
            for traffic in Traffic
        }


def overlaid[Kind: Section](base: Kind, over: Section) -> Kind:
    """Return `base` with the keys that `over` writes. A section such as `loop` is inherited key by key."""
    values = dict(base)
    for key in over.model_fields_set & values.keys():
        value = getattr(over, key)
        values[key] = overlaid(values[key], value) if isinstance(value, Section) else value
    return cast(Kind, type(base).model_construct(**values))


def noting[Result](problems: list[Problem], step: Callable[..., Result], *args: Any, **options: Any) -> Result | None:
    """Run `step`, and add its errors to `problems`, so that one run reports as many as it can."""
    try:
        return step(*args, **options)
    except PolicyError as error:
        problems.extend(error.errors)
        return None


def _deployment(settings: Settings) -> Deployment:
    try:
        checks = registry.available(settings)
        return Deployment(checks, frozenset(registry.known().keys() - checks), settings)
    except registry.RegistryError as error:
        raise PolicyError([Problem("", (), str(error))]) from None
