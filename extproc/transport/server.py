"""The gRPC server of one worker."""

import asyncio
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from extproc import metrics
from extproc.exchange.runtime import Runtime
from extproc.transport.ext_proc_pb2 import DESCRIPTOR, ProcessingRequest
from extproc.transport.session import Session

SERVICE = DESCRIPTOR.services_by_name["ExternalProcessor"].full_name
TICK_S = 0.5
_LINGER_S = 0.25
_ROOM_FOR_THE_ENVELOPE = 1 << 20


class Servicer:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.sessions: set[Session] = set()
        self.tasks: set[asyncio.Task[None]] = set()

    async def process(self, _messages: Any, context: Any) -> None:
        session = Session(self.runtime, context, self.tasks)
        self.sessions.add(session)
        try:
            await session.run()
        finally:
            self.sessions.discard(session)
        # Envoy is about to reset the RPC, which cancels this. A status sent now would fail, and grpcio never frees
        # a failed send. Envoy's flag for a graceful close is no way out: 1.40 can crash with it.
        await asyncio.sleep(_LINGER_S)

    async def keep_time(self) -> None:
        """One clock for all the sessions, so that no streamed event pays for a timer."""
        while True:
            await asyncio.sleep(TICK_S)
            for session in list(self.sessions):
                session.tick()
            metrics.OPEN_STREAMS.set(len(self.sessions))
            self.runtime.publish()
            # Apart from this task, so that a failure there does not stop the clock.
            asyncio.get_running_loop().call_soon(self.runtime.warm_up)


class Server:
    def __init__(self, runtime: Runtime, address: str) -> None:
        """`address` is HOST:PORT or unix:PATH. Raise OSError if it can't be bound."""
        self._servicer = Servicer(runtime)
        self._health = health.aio.HealthServicer()
        self._clock: asyncio.Task[None] | None = None
        # A body over the limit must still arrive, to be refused in the caller's dialect.
        largest = min(2 * runtime.settings.max_body_bytes + 64 * _ROOM_FOR_THE_ENVELOPE, 2**31 - 1)
        self._server = grpc.aio.server(
            options=[
                ("grpc.max_receive_message_length", largest),
                ("grpc.max_send_message_length", -1),
                ("grpc.so_reuseport", 0),
                # Past its default of 1,000, gRPC drops new streams at random during a burst.
                ("grpc.server.max_pending_requests", 100_000),
                ("grpc.server.max_pending_requests_hard_limit", 100_000),
            ]
        )
        # Replies are serialised by `messages`, which keeps the common ones ready.
        process = grpc.stream_stream_rpc_method_handler(self._servicer.process, ProcessingRequest.FromString)
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, {"Process": process})])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        try:
            self.port: int = self._server.add_insecure_port(address)
        except RuntimeError:
            raise OSError(f"can't listen on {address}") from None

    async def start(self) -> None:
        await self._health.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()
        self._clock = asyncio.create_task(self._servicer.keep_time())

    async def stop(self, grace_s: float) -> None:
        """Take no new exchange, and let the open ones finish. Those that outlast the grace are aborted."""
        await self._health.enter_graceful_shutdown()
        await self._server.stop(grace_s)
        if self._clock is not None:
            self._clock.cancel()
        if self._servicer.tasks:
            await asyncio.wait(self._servicer.tasks, timeout=min(grace_s, 2))
