"""What every request passes first: the token, then the size of its body. No route can forget either."""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from extproc.console.access import Doorkeeper, Principal
from extproc.console.errors import ApiError, explain
from extproc.console.pages import shell
from extproc.settings import MIB
from extproc.store import StoreError

MAX_REQUEST_BYTES = 2 * MIB

_OPEN = ("/healthz", "/readyz", "/metrics")
_ASSETS = "/static/"
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
}


class Gate:
    def __init__(self, app: ASGIApp, doorkeeper: Doorkeeper) -> None:
        self._app = app
        self._doorkeeper = doorkeeper

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _OPEN:
            return await self._app(scope, receive, send)
        is_asset = scope["path"].startswith(_ASSETS)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({**_HEADERS, "cache-control": "no-cache" if is_asset else "no-store"})
                if message["status"] == 401:
                    headers["www-authenticate"] = "Bearer"
            await send(message)

        if is_asset:
            return await self._app(scope, receive, send_guarded)
        request = Request(scope, receive)
        try:
            request.state.secret = secret = _bearer(request)
            request.state.principal = await self._identify(secret)
            body = await _read(request)
        except (ApiError, StoreError) as error:
            return await _refusal(request, error)(scope, receive, send_guarded)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_guarded)

    async def _identify(self, secret: str) -> Principal:
        if principal := await run_in_threadpool(self._doorkeeper.identify, secret):
            return principal
        raise ApiError(401, "That token is not valid, or has been revoked.")


def _bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise ApiError(401, "Send a token in the header `Authorization: Bearer TOKEN`.")
    return secret.strip()


async def _read(request: Request) -> bytes:
    body = bytearray()
    while True:
        message = await request.receive()
        if message["type"] != "http.request":
            raise ApiError(400, "The request ended early.")
        body += message.get("body", b"")
        if len(body) > MAX_REQUEST_BYTES:
            raise ApiError(413, f"The request is larger than {MAX_REQUEST_BYTES // MIB} MiB.")
        if not message.get("more_body"):
            return bytes(body)


def _refusal(request: Request, error: Exception) -> Response:
    reply = explain(error)
    # A browser can't send a bearer token when it opens a page. The page holds no data, and asks for one.
    return shell(401) if request.scope["path"] == "/" and reply.status_code == 401 else reply
