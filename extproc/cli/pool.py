"""The worker processes: one for each socket, replaced when it dies."""

import logging
import os
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass

from extproc.cli.addresses import Address
from extproc.cli.children import PYTHON, Children, Process, ending, stop
from extproc.cli.failure import CommandError

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 10.0
#: After its streams end, a worker still writes its last journal rows.
_FLUSH_S = 10
#: A worker that has not answered a health check for this long is hung, and is replaced.
_PROBE_EVERY_S, _HUNG_S = 5, 30
#: glibc would keep a heap for each of gRPC's threads, and after one large body would stop giving memory back.
_TUNING = {"MALLOC_ARENA_MAX": "2", "MALLOC_MMAP_THRESHOLD_": str(1 << 19), "MALLOC_TRIM_THRESHOLD_": str(1 << 21)}


@dataclass
class _Worker:
    address: Address
    process: Process | None = None
    serving: bool = False
    reload_due: bool = False
    start_at: float = 0.0
    retry_s: float = 0.0
    probed_at: float = 0.0
    answered_at: float = 0.0


def _is_serving(address: Address) -> bool:
    if not address.answers():
        return False
    # Imported late, so that the workers start without waiting for it.
    import grpc
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    with grpc.insecure_channel(str(address.local), [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=1)
        except grpc.RpcError:
            return False
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)


class Pool:
    def __init__(
        self, children: Children, addresses: Sequence[Address], options: dict[str, object], private: dict[str, str]
    ) -> None:
        self._children = children
        self._workers = [_Worker(address) for address in addresses]
        # In the environment, since a store's URL can hold a password and anyone can list command lines.
        self._environment = _TUNING | dict(os.environ) | private
        self._options = [f"{name}={value}" for name, value in options.items() if value is not None]
        self._has_started = False
        for worker in self._workers:
            self._start(worker)

    @property
    def any_serving(self) -> bool:
        return any(worker.serving for worker in self._workers)

    @property
    def all_serving(self) -> bool:
        return all(worker.serving for worker in self._workers)

    def _start(self, worker: _Worker) -> None:
        command = [*PYTHON, "extproc.cli.worker", "--listen", str(worker.address), *self._options]
        worker.process = self._children.start(command, env=self._environment)

    def _bury(self, worker: _Worker, process: Process) -> None:
        from prometheus_client import multiprocess

        from extproc.metrics import WORKER_RESTARTS

        if not self._has_started:
            raise CommandError(f"the worker on {worker.address} {ending(process)} while starting")
        multiprocess.mark_process_dead(process.pid)
        WORKER_RESTARTS.inc()
        log.error("worker %d %s; replacing it", process.pid, ending(process))
        worker.retry_s = 0 if worker.serving else min(max(2 * worker.retry_s, _FIRST_RETRY_S), _LAST_RETRY_S)
        worker.process, worker.serving, worker.start_at = None, False, time.monotonic() + worker.retry_s

    def _probe(self, worker: _Worker, process: Process) -> None:
        now = time.monotonic()
        if worker.serving and now < worker.probed_at + _PROBE_EVERY_S:
            return
        worker.probed_at = now
        if _is_serving(worker.address):
            worker.serving, worker.answered_at = True, now
        elif worker.serving and now > worker.answered_at + _HUNG_S:
            log.error("worker %d has not answered for %d s", process.pid, _HUNG_S)
            process.kill()

    def tend(self) -> None:
        for worker in self._workers:
            if worker.process and worker.process.poll() is not None:
                self._bury(worker, worker.process)
            if worker.process is None:
                if time.monotonic() >= worker.start_at:
                    self._start(worker)
                continue
            self._probe(worker, worker.process)
            # Before it serves, a worker may have no handler yet, and the signal would kill it.
            if worker.serving and worker.reload_due:
                worker.reload_due = False
                worker.process.send_signal(signal.SIGHUP)
        self._has_started = self._has_started or self.all_serving

    def reload(self) -> None:
        for worker in self._workers:
            worker.reload_due = True

    def stop(self, grace_s: float) -> None:
        stop((worker.process for worker in self._workers if worker.process), grace_s + _FLUSH_S)
