"""The `approval` check: a message or a tool call waits until a person decides."""

import asyncio
import fnmatch
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from extproc.checks.base import Check, CheckSettings, Context, Finding, NotEvaluated
from extproc.checks.registry import register
from extproc.limits.settings import NUMERIC
from extproc.vocabulary import Author, Part, Stage

if TYPE_CHECKING:
    from extproc.limits.holds import Answer, Hold
    from extproc.store import Store

POLL_S = 0.25
#: In one worker.
MAX_WAITING = 200
#: How long past its deadline a hold waits for the store.
STORE_GRACE_S = 2


class ApprovalSettings(CheckSettings):
    timeout_s: Annotated[float, NUMERIC] = Field(
        120, gt=0, le=3600, description="Seconds to wait for a person. No answer is a refusal."
    )
    tools: tuple[Annotated[str, Field(min_length=1)], ...] = Field(
        (),
        max_length=200,
        description="At `output`, hold calls to these tools (globs). With none, hold messages.",
    )


@register
class Approval(Check):
    name = "approval"
    label = "Approval"
    description = "Holds a message, or a call to a named tool, until a person approves it."
    stages = frozenset({Stage.INPUT, Stage.OUTPUT})
    parts = frozenset({Part.PROSE, Part.TOOL_ARGS})
    Settings = ApprovalSettings
    latency_hint = "until a person decides"
    remote = True
    whole_text = True
    cacheable = False
    fails_closed = True

    _desk: ClassVar[_Desk | None] = None

    def __init__(self, settings: ApprovalSettings) -> None:
        super().__init__(settings)
        self._tools = [tool.lower() for tool in settings.tools]
        # Later than `scan` can return: at the engine's deadline, `fail_open` would let the text through.
        self.timeout_s = settings.timeout_s + 2 * STORE_GRACE_S

    @classmethod
    def bind(cls, store: Store | None) -> None:
        """A worker calls this once. Elsewhere, as in `extproc scan`, nothing is held."""
        cls._desk = _Desk(store) if store else None

    def applies(self, stage: Stage, author: Author, tool_name: str | None) -> bool:
        if not self._tools:
            return tool_name is None and author is not Author.OPERATOR
        # At `input`, a tool's name belongs to a call that has already been made.
        return (
            stage is Stage.OUTPUT
            and tool_name is not None
            and any(fnmatch.fnmatchcase(tool_name.lower(), t) for t in self._tools)
        )

    async def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        if self._desk is None:
            raise NotEvaluated("approvals are only asked for in live traffic")
        return await self._desk.ask(text, context, self.settings.timeout_s)


class _Desk:
    """Its methods import the store, which would otherwise slow the start of every command."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting = 0
        # One thread, so that a cancelled hold is deleted after it is written and never before.
        self._thread = ThreadPoolExecutor(1, "approvals")

    async def ask(self, text: str, context: Context, timeout_s: float) -> list[Finding]:
        from extproc.limits.holds import Hold
        from extproc.store import StoreError

        if self._waiting >= MAX_WAITING:
            return [Finding("APPROVAL_UNAVAILABLE", detail=f"{MAX_WAITING} approvals are already waiting")]
        caller, now = context.caller, time.time()
        who = (caller.agent, caller.user, caller.conversation)
        hold = Hold(secrets.token_hex(16), *who, context.request_id, context.tool_name, text, now, now + timeout_s)
        self._waiting += 1
        try:
            async with asyncio.timeout(timeout_s + STORE_GRACE_S):
                answer = await self._wait(hold, timeout_s)
        except StoreError, TimeoutError:
            return [Finding("APPROVAL_UNAVAILABLE", detail="the store did not answer")]
        finally:
            self._waiting -= 1
        if answer is None:
            return [Finding("APPROVAL_TIMED_OUT", detail=f"no one decided within {timeout_s:g} s")]
        if answer.approved:
            return []
        return [Finding("APPROVAL_REJECTED", detail=f"rejected by {answer.decided_by or 'an operator'}")]

    async def _wait(self, hold: Hold, timeout_s: float) -> Answer | None:
        from extproc.limits import holds
        from extproc.store import StoreError

        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout_s
        try:
            await loop.run_in_executor(self._thread, holds.begin, self._store, hold)
            while (left := deadline - loop.time()) > 0:
                await asyncio.sleep(min(POLL_S, left))
                # The store may be back before the deadline.
                with suppress(StoreError):
                    if await loop.run_in_executor(self._thread, holds.is_decided, self._store, hold.id):
                        break
        finally:
            ended = self._thread.submit(holds.end, self._store, hold.id)
        return await asyncio.shield(asyncio.wrap_future(ended))
