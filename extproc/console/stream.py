"""A conversation's events as server-sent events. They come from the store, so any replica can serve them."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from extproc.console.access import Anyone, Doorkeeper, Principal
from extproc.console.deployment import Here
from extproc.console.errors import ApiError
from extproc.limits import feed
from extproc.store import Store, StoreError
from extproc.store.tokens import Role

router = APIRouter(tags=["agents"])

POLL_S = 0.5
KEEP_ALIVE_S = 15
#: Open streams for one name. Each polls the store.
MAX_STREAMS = {Role.ADMIN: 200, Role.OWNER: 20, Role.USER: 10}

# Threads of their own, so that streams never take those that answer the API.
_pollers = ThreadPoolExecutor(2, "streams")
_open: Counter[tuple[str, str]] = Counter()


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, frames: AsyncIterator[str], who: Principal) -> None:
        super().__init__(frames)
        self._who = who

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        holder, most = (self._who.role, self._who.name), MAX_STREAMS[self._who.role]
        if _open[holder] >= most:
            raise ApiError(429, f"This token already has {most} streams open.")
        _open[holder] += 1
        try:
            await super().__call__(scope, receive, send)
        finally:
            _open[holder] -= 1


class _Follower:
    def __init__(self, store: Store, request: Request, conversation: str, after: int) -> None:
        self._store = store
        self._doorkeeper: Doorkeeper = request.app.state.doorkeeper
        self._secret: str = request.state.secret
        self._conversation = conversation
        self._after = after
        self._spoke = -float("inf")

    async def poll(self) -> str | None:
        """Return what to send now, which may be nothing, or None once the token has been revoked."""
        return await asyncio.get_running_loop().run_in_executor(_pollers, self._poll)

    def _poll(self) -> str | None:
        events = feed.after(self._store, self._conversation, self._after)
        is_quiet = time.monotonic() - self._spoke > KEEP_ALIVE_S
        if not events and not is_quiet:
            return ""
        who = self._doorkeeper.identify(self._secret)
        if who is None:
            return None
        if events and (who.is_admin or feed.takes_part(self._store, self._conversation, [who.name, *who.agents])):
            self._after = events[-1].id
            text = "".join(f"id: {each.id}\nevent: {each.type}\ndata: {json.dumps(each.data)}\n\n" for each in events)
        elif is_quiet:
            text = ": open\n\n"
        else:
            return ""
        self._spoke = time.monotonic()
        return text

    async def frames(self, text: str | None) -> AsyncIterator[str]:
        while text is not None:
            if text:
                yield text
            await asyncio.sleep(POLL_S)
            text = ""
            # Nothing is missed while the store is away: the next poll starts where this one did.
            with suppress(StoreError):
                text = await self.poll()


@router.get("/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def follow_conversation(
    who: Anyone,
    here: Here,
    request: Request,
    conversation: Annotated[str, Query(max_length=1000)],
    last_event_id: Annotated[int, Header(ge=0, description="Send only the events after this one.")] = 0,
) -> StreamingResponse:
    """`agent.state` and `message.removed`, from the oldest that is kept.

    A user or an owner gets them once they, or an agent of theirs, have taken part in the conversation.
    """
    follower = _Follower(here.store, request, conversation, last_event_id)
    return _EventStream(follower.frames(await follower.poll()), who)
