"""Who sent a request, and what they may see."""

import hmac
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NoReturn

from fastapi import Depends, Request

from extproc.console.deployment import Deployment
from extproc.console.errors import ApiError
from extproc.settings import Settings
from extproc.store import Store, tokens
from extproc.store.events import Scope
from extproc.store.tokens import Role


def admin_token(store: Store, settings: Settings) -> str:
    """Return GUARDRAILS_ADMIN_TOKEN, or else the token that was made at first start."""
    if settings.admin_token:
        # A secret read from a file often ends in a newline, which no header can carry.
        return settings.admin_token.get_secret_value().strip()
    return store.secret("admin_token")


@dataclass(frozen=True)
class Principal:
    role: Role
    name: str
    #: The agents that an owner manages now.
    agents: frozenset[str] = frozenset()

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def scope(self) -> Scope | None:
        return None if self.is_admin else Scope(self.name, self.agents)

    @property
    def managed(self) -> frozenset[str] | None:
        """The agents to narrow a query to. None stands for all."""
        return None if self.is_admin else self.agents

    def manages(self, agent: str | None) -> bool:
        return self.is_admin or agent in self.agents

    def require(self, agent: str | None) -> None:
        if not self.manages(agent):
            self.refuse()

    def refuse(self) -> NoReturn:
        # One reply for another's agent and for none, so that names can't be probed.
        raise ApiError(403, "This token does not manage that agent.")


class Doorkeeper:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    @cached_property
    def _admin_token(self) -> bytes:
        return admin_token(self._deployment.store, self._deployment.settings).encode()

    def identify(self, secret: str) -> Principal | None:
        """Nothing is cached but the first admin token, so a revoked token fails at once on every replica."""
        if hmac.compare_digest(secret.encode(), self._admin_token):
            return Principal(Role.ADMIN, "admin")
        token = tokens.look_up(self._deployment.store, secret)
        if token is None:
            return None
        agents = self._deployment.policy.current.agents if token.role is Role.OWNER else {}
        owned = frozenset(name for name, agent in agents.items() if agent.owner == token.subject)
        return Principal(token.role, token.subject or "admin", owned)


async def _anyone(request: Request) -> Principal:
    principal: Principal = request.state.principal
    return principal


Anyone = Annotated[Principal, Depends(_anyone)]


async def _owner(who: Anyone) -> Principal:
    if who.role is Role.USER:
        raise ApiError(403, "This needs an owner's or an admin's token.")
    return who


async def _admin(who: Anyone) -> Principal:
    if not who.is_admin:
        raise ApiError(403, "This needs an admin's token.")
    return who


#: An owner or an admin.
Owner = Annotated[Principal, Depends(_owner)]
Admin = Annotated[Principal, Depends(_admin)]
