"""The whole admin port, as one ASGI application."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI

from extproc.console.probes import probes
from extproc.keyring import Keyring
from extproc.settings import Settings


def create_app(
    *, store: Any, policy: Any, settings: Settings, keyring: Keyring, ready: Callable[[], bool]
) -> FastAPI:
    app = FastAPI(title="extproc-guardrails", docs_url=None, redoc_url=None, openapi_url=None)
    app.include_router(probes(ready))
    return app
