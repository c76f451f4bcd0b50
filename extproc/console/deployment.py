"""What the routes work on."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from extproc.journal import Journal
from extproc.keyring import Keyring
from extproc.policy import LivePolicy
from extproc.settings import Settings
from extproc.store import Store

API = "/api/guardrails"


@dataclass(frozen=True)
class Deployment:
    store: Store
    policy: LivePolicy
    settings: Settings
    keyring: Keyring
    #: For webhooks only: the console writes no rows.
    journal: Journal


async def _deployment(request: Request) -> Deployment:
    deployment: Deployment = request.app.state.deployment
    return deployment


Here = Annotated[Deployment, Depends(_deployment)]
