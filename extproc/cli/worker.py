"""One worker process: it puts the layers together and serves one socket. The supervisor starts it."""

import argparse
import asyncio
import gc
import logging
import os
import signal
import sys
from pathlib import Path

# Before numpy is imported, which would otherwise start a thread for each core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import uvloop

from extproc.checks.http import close_sessions
from extproc.cli.logs import configure_logging
from extproc.exchange.runtime import Runtime
from extproc.journal import Journal
from extproc.keyring import Keyring
from extproc.limits.approval import Approval
from extproc.limits.limiter import Limiter
from extproc.policy import LivePolicy, PolicyError
from extproc.settings import Settings
from extproc.store import Store, StoreError
from extproc.transport.server import Server

log = logging.getLogger("extproc.cli.worker")


async def _serve(runtime: Runtime, policy: LivePolicy, address: str, grace_s: float) -> None:
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stopping.set)
    loop.add_signal_handler(signal.SIGINT, stopping.set)
    loop.add_signal_handler(signal.SIGHUP, loop.run_in_executor, None, policy.reload)
    server = Server(runtime, address)
    runtime.warm_up()
    # What exists by now stays, so the collector need not walk it during traffic.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)
    await server.start()
    await stopping.wait()
    await server.stop(grace_s)
    await close_sessions()


def _run(args: argparse.Namespace) -> None:
    settings = Settings()
    store = Store(args.store or None)
    keyring = Keyring(settings.key.get_secret_value() if settings.key else store.secret("key"))
    Approval.bind(store)
    policy = LivePolicy(args.policy, settings, store)
    journal = Journal(store, settings)
    policy.start()
    journal.start()
    runtime = Runtime(lambda: policy.current, settings, keyring, journal, Limiter(store, keyring))
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        from extproc.journal.spans import traced

        runtime.journal = traced(journal)
        runtime.traces = runtime.journal is not journal
    # A thread that scans a large body must hand the interpreter back quickly.
    sys.setswitchinterval(0.001)
    try:
        uvloop.run(_serve(runtime, policy, args.listen, args.grace))
    finally:
        policy.stop()
        runtime.journal.close()
        store.close()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m extproc.cli.worker", description=__doc__)
    parser.add_argument("--listen", required=True)
    parser.add_argument("--policy", type=Path)
    parser.add_argument("--store", default=os.environ.get("GUARDRAILS_STORE"))
    parser.add_argument("--grace", type=float, default=30)
    configure_logging()
    try:
        _run(parser.parse_args())
    except (PolicyError, StoreError, OSError) as error:
        log.error("the worker can't start: %s", str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
