"""A policy as traffic uses it: immutable, and swapped whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from extproc.engine.control import Control
from extproc.limits.settings import AgentLimits, LoopLimits
from extproc.vocabulary import Traffic, Webhook


@dataclass(frozen=True, eq=False)
class AgentPolicy:
    """What holds for one agent, with inheritance, the floor and the deployment's settings applied."""

    version: str
    enabled: bool
    monitor_only: bool
    fail_open: bool
    timeout_ms: int
    block_message: str
    #: Enabled controls only. The three entries differ only under the built-in set.
    controls: Mapping[Traffic, tuple[Control, ...]]
    #: Its mode is already `shadow` under `monitor_only`.
    loop: LoopLimits
    limits: AgentLimits
    retrieval_tools: frozenset[str]
    retrieval_tags: tuple[str, ...]
    webhooks: tuple[Webhook, ...]
    owner: str | None


class Route(NamedTuple):
    #: An exact path, or a glob.
    path: str
    #: A dialect's name, or "none".
    dialect: str
    #: For `messages`: our name of a field, and the route's.
    fields: Mapping[str, str]
