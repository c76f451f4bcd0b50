"""What is compared, each as real processes behind an Envoy of its own."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from extproc.cli.children import Children
from tests.support.stack import Sidecar, envoy_alone, eventually


class Contender(NamedTuple):
    name: str
    url: str
    envoy: int
    #: The processes that do its work, by id.
    workers: tuple[int, ...] = ()
    guards: bool = False
    sidecar: Sidecar | None = None


def cpu_seconds(pid: int) -> float:
    """User and system time of all the threads of a process."""
    if sys.platform == "linux":
        # What clock_getcpuclockid(3) returns. It counts nanoseconds, where /proc counts hundredths of a second.
        return time.clock_gettime(~pid << 3 | 2)
    return sum(psutil.Process(pid).cpu_times()[:2])


@contextmanager
def plain_envoy(provider: str) -> Iterator[Contender]:
    with envoy_alone(provider, []) as envoy:
        yield Contender("Envoy alone", envoy.url, envoy.process.pid)


@contextmanager
def floor(provider: str) -> Iterator[Contender]:
    with Children() as children:
        socket = children.folder / "echo"
        echo = children.start([sys.executable, "-m", "benchmarks.echo", f"unix:{socket}"])
        eventually(socket.exists)
        with envoy_alone(provider, f"unix:{socket}") as envoy:
            yield Contender("echo", envoy.url, envoy.process.pid, (echo.pid,))


@contextmanager
def ours(provider: str, workers: int = 1, policy: dict[str, object] | None = None) -> Iterator[Contender]:
    """`extproc serve` with the built-in controls, with its journal in SQLite."""
    with (
        Children() as children,
        Sidecar(
            policy, listen=f"unix:{children.folder}/guard", workers=workers, env={"GUARDRAILS_LOG_LEVEL": "warning"}
        ) as sidecar,
        envoy_alone(provider, sidecar.addresses) as envoy,
    ):
        yield Contender(
            "extproc", envoy.url, envoy.process.pid, tuple(sidecar.worker_pids), guards=True, sidecar=sidecar
        )
