"""One RPC: Envoy's messages go to an exchange, and its commands come back as replies.

An RPC that ends with OK while a body is open makes Envoy send the rest unscanned. So every way out of here,
other than the exchange being done, is an abort.
"""

import asyncio
import gc
import logging
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from grpc.aio import EOF

from extproc import metrics
from extproc.engine.jobs import Job
from extproc.exchange.commands import Respond, SendBody, SendHeaders, Side
from extproc.exchange.exchange import FULL_SIGHT, Exchange, Sight
from extproc.exchange.leg import Leg
from extproc.exchange.runtime import Runtime
from extproc.transport import messages
from extproc.transport.ext_proc_pb2 import ProcessingRequest
from extproc.transport.ext_proc_pb2 import ProtocolConfiguration as Modes
from extproc.transport.lockstep import Lockstep, Unguardable

log = logging.getLogger(__name__)

_BLIND_MODES = (Modes.NONE, Modes.GRPC)
# Enough that a few huge bodies don't make the merely large ones queue.
_THREADS = ThreadPoolExecutor(16, "heavy")


class Session:
    _exchange: Exchange | None = None
    _locksteps: dict[Side, Lockstep] | None = None
    _failure: str | None = None
    _connected = True
    #: Both bodies have come and gone, so Envoy has nothing left that it could send unscanned.
    _over = False
    _told = b""
    #: While this runs, a thread has the exchange, and nothing on the loop may drive it.
    _away: asyncio.Task[None] | None = None

    def __init__(self, runtime: Runtime, context: Any, tasks: set[asyncio.Task[None]]) -> None:
        """`tasks` keeps the jobs that outlive the RPC."""
        self._runtime = runtime
        self._context = context
        self._all_tasks = tasks
        self._jobs: dict[asyncio.Task[None], bool] = {}
        self._outbox: deque[bytes] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._writing = False
        self._main: asyncio.Task[Any] | None = None

    async def run(self) -> None:
        context, outbox = self._context, self._outbox
        self._main = asyncio.current_task()
        try:
            while (message := await context.read()) is not EOF:
                while self._away is not None:
                    await asyncio.wait([self._away])
                self._receive(message)
                while (awaited := self._away or self._writer) is not None:
                    # Reading waits for both, so that a slow scan or client slows the upstream and not our memory.
                    await asyncio.wait([awaited])
                self._writing = True
                while outbox:
                    await context.write(outbox.popleft())
                self._writing = False
                if self._over:
                    return
            if self._exchange is not None and self._exchange.scene.done:
                return
            self._failure = "the exchange was cut short"
        except asyncio.CancelledError:
            if self._failure is None:
                raise
        except Exception as error:
            # A write fails when Envoy has just reset the stream, which is no fault of ours.
            self._failure = "the stream was reset" if self._writing else self._blame(error)
        finally:
            self._disconnect()
        await context.abort(grpc.StatusCode.INTERNAL, self._failure)

    def tick(self) -> None:
        if self._exchange is not None and self._away is None:
            try:
                self._exchange.tick()
                self._collect_later()
            except Exception as error:
                self._fail(error)

    def _receive(self, message: ProcessingRequest) -> None:
        what = message.WhichOneof("request")
        exchange = self._exchange or self._begin(message, what)
        if what == "response_body" and exchange.response is not None and self._locksteps is None:
            body = message.response_body
            self._give(exchange, exchange.response, body.body, body.end_of_stream)
        elif what is not None:
            self._dispatch(exchange, what, getattr(message, what))
        if self._away is None:
            self._collect(exchange)

    def _give(self, exchange: Exchange, leg: Leg, data: bytes, end: bool) -> None:
        if leg.is_heavy(data):
            self._send_away(exchange, partial(leg.body, data, end))
        else:
            leg.body(data, end)

    def _begin(self, message: ProcessingRequest, what: str | None) -> Exchange:
        if message.observability_mode:
            raise Unguardable("Envoy ignores the sidecar's replies in observability_mode")
        sight = FULL_SIGHT
        # An Envoy too old to announce its modes is taken to be set up as documented.
        if message.HasField("protocol_config"):
            modes = message.protocol_config.request_body_mode, message.protocol_config.response_body_mode
            if modes != (Modes.FULL_DUPLEX_STREAMED, Modes.FULL_DUPLEX_STREAMED):
                sight = self._adapt(*modes)
        # There are no request headers if an earlier filter has replied.
        headers = messages.read_headers(message.request_headers) if what == "request_headers" else {}
        if self._runtime.traces and (parent := dict(self._context.invocation_metadata()).get("traceparent")):
            # Envoy names its own span here. The header, if there is one, is the client's.
            headers["traceparent"] = parent
        metadata = messages.read_metadata(message) if message.HasField("metadata_context") else {}
        self._exchange = Exchange(self._runtime, headers, metadata, sight)
        if what in ("request_body", "request_trailers"):
            raise Unguardable("Envoy's request_header_mode must be SEND")
        return self._exchange

    def _adapt(self, *modes: int) -> Sight:
        self._locksteps = {
            side: Lockstep(side, mode)
            for side, mode in zip(Side, modes, strict=True)
            if mode != Modes.FULL_DUPLEX_STREAMED
        }
        request, response = (
            f"Envoy's {side.name.lower()}_body_mode is {Modes.BodySendMode.Name(mode)}"
            if mode in _BLIND_MODES
            else None
            for side, mode in zip(Side, modes, strict=True)
        )
        return Sight(request, response, modes[Side.REQUEST] == Modes.STREAMED)

    def _dispatch(self, exchange: Exchange, what: str, part: Any) -> None:
        side = Side.REQUEST if what.startswith("request") else Side.RESPONSE
        lockstep = self._locksteps.get(side) if self._locksteps else None
        if what.endswith("headers"):
            if lockstep:
                lockstep.got_headers()
            if side is Side.REQUEST:
                exchange.begin_request(part.end_of_stream)
            else:
                exchange.begin_response(messages.read_headers(part), part.end_of_stream)
        elif (leg := exchange.leg(side)) is None:
            if not exchange.scene.done:
                raise Unguardable("Envoy's response_header_mode must be SEND")
        elif what.endswith("trailers"):
            if lockstep:
                lockstep.got_trailers()
            leg.trailers()
        else:
            try:
                end = lockstep.got_body(part.end_of_stream) if lockstep else part.end_of_stream
            except Unguardable as error:
                exchange.blind(side, str(error))
                if not exchange.scene.done:
                    leg.ended = leg.finished = True
                    self._outbox.append(messages.body_reply(side, part.body, {}))
            else:
                self._give(exchange, leg, part.body, end)

    def _collect(self, exchange: Exchange) -> None:
        """Start the exchange's jobs, and turn its commands into replies."""
        commands, outbox, due = exchange.commands, self._outbox, exchange.jobs.due
        while due:
            job = due.pop(0)
            self._start(self._work(exchange, job), job.background)
        while commands:
            command = commands.popleft()
            if isinstance(command, Respond):
                self._locksteps = None
                outbox.append(messages.immediate_reply(command) + self._news(exchange))
            elif self._locksteps and command.side in self._locksteps:
                self._locksteps[command.side].take(command)
            elif isinstance(command, SendBody):
                news = self._news(exchange) if command.end and command.side else b""
                outbox.append(messages.chunk_reply(command.side, command.data, command.end, news))
            else:
                make = messages.headers_reply if isinstance(command, SendHeaders) else messages.trailers_reply
                outbox.append(make(command.side, command.changes) + self._news(exchange))
        if self._locksteps:
            for side, lockstep in self._locksteps.items():
                if (leg := exchange.leg(side)) is not None:
                    outbox += [reply + self._news(exchange) for reply in lockstep.replies(leg.changes, not leg.ended)]
        if exchange.scene.done:
            self._over = exchange.delivered and exchange.request.finished and self._locksteps is None
            self._wind_up(exchange)

    def _news(self, exchange: Exchange) -> bytes:
        """Return the dynamic metadata, unless Envoy has it already."""
        scene = exchange.scene
        part = messages.metadata_part(scene.review.outcome, scene.caller.agent, scene.retracted_by)
        told, self._told = self._told, part
        return b"" if part == told else part

    def _collect_later(self) -> None:
        """Collect, when `run` may be waiting for a message and so would not write."""
        assert self._exchange is not None
        self._collect(self._exchange)
        if self._outbox and self._connected and not self._writing and self._writer is None:
            self._writer = asyncio.create_task(self._write())

    async def _write(self) -> None:
        try:
            while self._outbox:
                await self._context.write(self._outbox.popleft())
        except Exception:
            self._abort("the stream was reset")
        finally:
            self._writer = None

    def _start(self, job: Coroutine[None, None, None], background: bool) -> asyncio.Task[None]:
        task = asyncio.create_task(job)
        self._jobs[task] = background
        self._all_tasks.add(task)
        task.add_done_callback(self._job_ended)
        return task

    async def _work(self, exchange: Exchange, job: Job) -> None:
        try:
            await job.work()
            while self._away is not None:
                await asyncio.wait([self._away])
            self._jobs.pop(asyncio.current_task(), None)  # type: ignore[arg-type]
            if job.heavy:
                self._send_away(exchange, partial(exchange.resume, job))
            else:
                exchange.resume(job)
                self._collect_later()
        except Exception as error:
            self._fail(error)

    def _send_away(self, exchange: Exchange, step: Callable[[], None]) -> None:
        # A thread can't be stopped, so this is never cancelled, and the exchange is closed only after it.
        self._away = self._start(self._in_thread(exchange, step), background=True)

    async def _in_thread(self, exchange: Exchange, step: Callable[[], None]) -> None:
        exchange.jobs.in_thread = True
        # A collection holds the interpreter's lock while it walks every object that the step has made.
        gc.disable()
        try:
            await asyncio.get_running_loop().run_in_executor(_THREADS, step)
            self._collect_later()
        except Exception as error:
            self._fail(error)
        finally:
            gc.enable()
            exchange.jobs.in_thread = False
            self._away = None

    def _job_ended(self, task: asyncio.Task[None]) -> None:
        self._jobs.pop(task, None)
        self._all_tasks.discard(task)
        if self._exchange is not None and (self._exchange.scene.done or not self._connected):
            self._wind_up(self._exchange)

    def _wind_up(self, exchange: Exchange) -> None:
        """Cancel the jobs that nothing waits for any more, and report once the others have ended."""
        if not exchange.delivered:
            for task, background in self._jobs.items():
                if not background:
                    task.cancel()
        if not self._jobs:
            exchange.close()

    def _disconnect(self) -> None:
        self._connected = False
        self._main = None
        if self._writer is not None:
            self._writer.cancel()
        if self._exchange is not None:
            self._exchange.scene.done = True
            self._wind_up(self._exchange)

    def _blame(self, error: Exception) -> str:
        if isinstance(error, Unguardable):
            log.error("traffic can't be guarded: %s", str(error))
            why = str(error)
        else:
            log.error("an exchange failed", exc_info=error)
            why = "the guardrail failed"
        metrics.ERRORS.inc()
        if self._exchange is not None:
            self._exchange.failed(why)
        return why

    def _fail(self, error: Exception) -> None:
        self._abort(self._blame(error))

    def _abort(self, why: str) -> None:
        self._failure = why
        if self._main is not None:
            self._main.cancel()
