"""The whole admin port, as one ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer

from extproc.console import (
    activity,
    allowing,
    catalog,
    errors,
    limits,
    moderation,
    pages,
    policies,
    stream,
    tokens,
    trial,
)
from extproc.console.access import Doorkeeper
from extproc.console.deployment import API, Deployment
from extproc.console.gate import Gate
from extproc.console.probes import probes
from extproc.journal import Journal
from extproc.keyring import Keyring
from extproc.policy import LivePolicy
from extproc.settings import Settings
from extproc.store import Store

_SUBJECTS = (activity, allowing, policies, catalog, trial, limits, stream, moderation, tokens)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    await asyncio.to_thread(app.state.deployment.journal.close, 2)


def create_app(
    *, store: Store, policy: LivePolicy, settings: Settings, keyring: Keyring, ready: Callable[[], bool]
) -> FastAPI:
    # FastAPI's own documentation pages load from a CDN, so the console has one of its own.
    app = FastAPI(
        title="extproc-guardrails",
        version=version("extproc-guardrails"),
        openapi_url=f"{API}/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
    )
    app.state.deployment = Deployment(store, policy, settings, keyring, Journal(None, settings))
    app.state.doorkeeper = Doorkeeper(app.state.deployment)
    # The gate checks the token. This dependency only puts it in the OpenAPI document.
    api = APIRouter(
        prefix=API,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={
            "4XX": {"model": errors.Problem, "description": "The token or the request was refused."},
            503: {"model": errors.Problem, "description": "The store is unavailable."},
        },
    )
    for subject in _SUBJECTS:
        api.include_router(subject.router)
    app.include_router(api)
    app.include_router(probes(ready))
    pages.install(app)
    errors.install(app)
    app.add_middleware(Gate, doorkeeper=app.state.doorkeeper)
    return app
