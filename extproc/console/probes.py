"""The open routes. None touches the store or the thread pool that the API's queries can fill."""

import asyncio
import os
from collections.abc import Callable

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest, multiprocess


def _exposition() -> bytes:
    if not os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return generate_latest(registry)


def probes(ready: Callable[[], bool]) -> APIRouter:
    router = APIRouter(tags=["probes"], default_response_class=PlainTextResponse)

    @router.get("/healthz")
    async def healthz() -> str:
        """200 while the process runs."""
        return "ok\n"

    @router.get("/readyz")
    async def readyz() -> Response:
        """200 while the sidecar takes traffic, else 503."""
        if await asyncio.to_thread(ready):
            return PlainTextResponse("ready\n")
        return PlainTextResponse("not ready\n", 503)

    @router.get("/metrics")
    async def metrics() -> Response:
        """Prometheus metrics of every worker."""
        return Response(await asyncio.to_thread(_exposition), media_type=CONTENT_TYPE_LATEST)

    return router
