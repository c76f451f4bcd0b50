"""The HTTP client of remote checks: one pool of connections for each event loop."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from extproc.checks.base import NotEvaluated

if TYPE_CHECKING:
    from aiohttp import ClientSession

MAX_REPLY_BYTES = 1 << 20

_sessions: dict[asyncio.AbstractEventLoop, tuple[ClientSession, AsyncGenerator[ClientSession]]] = {}


class Reply(NamedTuple):
    status: int
    body: bytes


def checked_url(url: str) -> str:
    """Return `url` without surrounding space. The ValueError does not quote it, as it may hold a password."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or any(character.isspace() for character in url):
        raise ValueError("must be an http:// or https:// URL with a host")
    return url


def load_client() -> None:
    """Import aiohttp now, so that the first call does not stall the event loop on it."""
    import aiohttp  # noqa: F401


async def post_json(url: str, body: bytes, headers: Mapping[str, str], *, max_bytes: int = MAX_REPLY_BYTES) -> Reply:
    """Return the reply, whatever its status, or raise NotEvaluated. The deadline is the caller's."""
    import aiohttp

    try:
        try:
            return await _post(url, body, headers, max_bytes)
        except aiohttp.ClientConnectorError:
            raise
        except aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError:
            # A server may close a pooled connection just as we reuse it.
            return await _post(url, body, headers, max_bytes)
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # The error's own words may quote the URL or the reply.
        raise NotEvaluated(f"the call failed ({type(error).__name__})") from None


async def close_sessions() -> None:
    """Close the running loop's connections. A later call opens new ones."""
    if pooled := _sessions.get(asyncio.get_running_loop()):
        await pooled[1].aclose()


async def _post(url: str, body: bytes, headers: Mapping[str, str], max_bytes: int) -> Reply:
    session = await _session()
    async with session.post(url, data=BytesIO(body), headers=headers, allow_redirects=False) as response:
        received = bytearray()
        async for chunk in response.content.iter_any():
            received += chunk
            if len(received) > max_bytes:
                raise NotEvaluated(f"the reply is over {max_bytes} bytes")
        return Reply(response.status, bytes(received))


async def _session() -> ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        lifetime = _session_lifetime(loop)
        _sessions[loop] = await anext(lifetime), lifetime
    return _sessions[loop][0]


async def _session_lifetime(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[ClientSession]:
    """A generator, because `asyncio.run` closes those as it ends: a short-lived loop leaks no sockets."""
    import aiohttp

    session = aiohttp.ClientSession(
        # With a cap, calls to a hung judge would take every connection and other streams would queue.
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None),
        # One caller's cookies must not travel with the next caller's text.
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"content-type": "application/json", "accept-encoding": "identity"},
        auto_decompress=False,
    )
    try:
        yield session
    finally:
        del _sessions[loop]
        await session.close()
