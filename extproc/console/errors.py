"""Every failure as `{"error", "details"}`. None repeats a value that was sent."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from extproc.store import StoreError

log = logging.getLogger(__name__)


class Detail(BaseModel):
    path: str = Field(description="The key or parameter at fault.")
    message: str


class Problem(BaseModel):
    error: str
    details: Sequence[Detail] = ()


class ApiError(Exception):
    def __init__(self, status: int, message: str, details: Sequence[Detail] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.details = details


def explain(error: Exception) -> JSONResponse:
    match error:
        case ApiError():
            return _reply(error.status, str(error), error.details)
        case RequestValidationError():
            return _reply(400, "The request is not valid.", [_detail(each) for each in error.errors()])
        case HTTPException():
            return _reply(error.status_code, f"{error.detail}.", headers=error.headers)
    # Where the store is, and why it failed, is for the operator: this reply may go to anyone.
    log.warning("%s", error)
    return _reply(503, "The store is unavailable. Try again shortly.", headers={"retry-after": "5"})


def install(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> JSONResponse:
        return explain(error)

    for kind in (ApiError, RequestValidationError, HTTPException, StoreError):
        app.add_exception_handler(kind, handle)


def _detail(error: Mapping[str, Any]) -> Detail:
    path = ".".join(map(str, error["loc"][1:])) if error["type"] != "json_invalid" else ""
    return Detail(path=path or error["loc"][0], message=error["msg"])


def _reply(
    status: int, message: str, details: Sequence[Detail] = (), headers: Mapping[str, str] | None = None
) -> JSONResponse:
    return JSONResponse(Problem(error=message, details=details).model_dump(), status, headers)
