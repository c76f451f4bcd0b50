"""Sends notices to webhooks, from a thread and an event loop of its own."""

import asyncio
import hashlib
import json
import logging
import os
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from extproc import metrics
from extproc.signing import signed_headers
from extproc.store import Store, StoreError
from extproc.store.claims import claim
from extproc.vocabulary import Notice, Webhook

if TYPE_CHECKING:
    from aiohttp import ClientSession

log = logging.getLogger(__name__)

#: Notices with one key are one event for this long.
QUIET_S = 300
RETRY_AFTER_S = (1.0, 5.0, 15.0, 60.0, 300.0)
ATTEMPT_S = 10
CLAIM_S = 2
#: Both are for each URL, so that one receiver can't use up another's share.
MAX_WAITING = 1000
MAX_CONNECTIONS = 8

_REMEMBERED = 10_000
_TRY_AGAIN = frozenset({408, 425, 429, *range(500, 600)})


class Courier:
    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._quiet_until: OrderedDict[str, float] = OrderedDict()
        self._waiting: Counter[str] = Counter()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="webhooks", daemon=True)
        # These belong to the loop.
        self._session: ClientSession | None = None
        self._connections: dict[str, asyncio.Semaphore] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()
        self._grace_s = 0.0

    def send(self, notice: Notice) -> None:
        if not notice.webhooks:
            return
        key = hashlib.sha256(ascii((notice.type, notice.key)).encode()).hexdigest()
        now = time.time()
        with self._lock:
            if self._is_repeat(key, now):
                metrics.WEBHOOKS.labels("duplicate").inc()
                return
            hooks = [hook for hook in dict.fromkeys(notice.webhooks) if self._take_place(hook)]
            if not hooks:
                return
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread.start()
            self._loop.call_soon_threadsafe(self._begin, notice, key, now, hooks)

    def close(self, timeout_s: float) -> None:
        """Give each waiting delivery one last attempt."""
        with self._lock:
            was_open, self._closed = not self._closed, True
        if was_open and self._loop:
            self._grace_s = timeout_s
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(timeout_s + 0.5)

    def _is_repeat(self, key: str, now: float) -> bool:
        if self._quiet_until.get(key, 0) > now:
            return True
        self._quiet_until[key] = now + QUIET_S
        self._quiet_until.move_to_end(key)
        if len(self._quiet_until) > _REMEMBERED:
            self._quiet_until.popitem(last=False)
        return False

    def _take_place(self, hook: Webhook) -> bool:
        if self._closed or self._waiting[hook.url] >= MAX_WAITING:
            metrics.WEBHOOKS.labels("dropped").inc()
            return False
        self._waiting[hook.url] += 1
        return True

    def _finish(self, hook: Webhook, result: str) -> None:
        metrics.WEBHOOKS.labels(result).inc()
        with self._lock:
            self._waiting[hook.url] -= 1

    def _run(self) -> None:
        assert self._loop
        self._loop.run_until_complete(self._serve())
        self._loop.close()

    async def _serve(self) -> None:
        await self._closing.wait()
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=self._grace_s)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        if self._session:
            await self._session.close()

    def _begin(self, notice: Notice, key: str, now: float, hooks: list[Webhook]) -> None:
        event = {
            "type": notice.type,
            "timestamp": datetime.fromtimestamp(now, UTC).isoformat(),
            "data": notice.data,
        }
        body = json.dumps(event, default=str).encode()
        # Workers that can't reach the store may each send the event. They give it the same id.
        message_id = f"msg_{key[:24]}_{int(now // QUIET_S)}"
        ours = asyncio.create_task(self._is_ours(key, now))
        for hook in hooks:
            task = asyncio.create_task(self._deliver(hook, ours, message_id, body))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _is_ours(self, key: str, now: float) -> bool:
        def ask(store: Store) -> bool:
            with store.write() as connection:
                return claim(connection, f"notice:{key}", now, QUIET_S)

        # An alert sent twice is better than one never sent.
        with suppress(StoreError, TimeoutError):
            if self._store:
                return await asyncio.wait_for(asyncio.to_thread(ask, self._store), CLAIM_S)
        return True

    async def _deliver(self, hook: Webhook, ours: Awaitable[bool], message_id: str, body: bytes) -> None:
        result, failure = "failed", "the sidecar stopped"
        try:
            if not await ours:
                result = "duplicate"
                return
            for pause in (*RETRY_AFTER_S, None):
                last = pause is None or self._closing.is_set()
                status, failure = await self._attempt(hook, message_id, body)
                if status is not None and 200 <= status < 300:
                    result = "delivered"
                    return
                if last or not (status is None or status in _TRY_AGAIN):
                    return
                metrics.WEBHOOKS.labels("retried").inc()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), pause)
        except _Unsigned as error:
            failure = str(error)
        finally:
            self._finish(hook, result)
            if result == "failed":
                # The rest of a webhook's URL is often its credential.
                log.warning("A webhook to %s was not delivered: %s.", urlsplit(hook.url).hostname, failure)

    async def _attempt(self, hook: Webhook, message_id: str, body: bytes) -> tuple[int | None, str]:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), trust_env=True
        )
        async with self._connections.setdefault(hook.url, asyncio.Semaphore(MAX_CONNECTIONS)):
            headers = {"content-type": "application/json", **_proof(hook, message_id, body)}
            try:
                async with (
                    asyncio.timeout(ATTEMPT_S),
                    self._session.post(hook.url, data=body, headers=headers, allow_redirects=False) as reply,
                ):
                    return reply.status, f"status {reply.status}"
            except (aiohttp.ClientError, OSError, ValueError) as error:
                return None, type(error).__name__


class _Unsigned(Exception):
    """A webhook that should be signed is never sent without its signature."""


def _proof(hook: Webhook, message_id: str, body: bytes) -> dict[str, str]:
    if hook.secret_env is None:
        return {"webhook-id": message_id, "webhook-timestamp": str(int(time.time()))}
    try:
        return signed_headers(os.environ.get(hook.secret_env, ""), message_id, body)
    except ValueError as error:
        raise _Unsigned(f"in {hook.secret_env}, {error}") from None
