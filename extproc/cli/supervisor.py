"""The process behind `serve`, `proxy` and `demo`. It takes no traffic itself.

It starts the store, the workers, the admin port and Envoy in that order, and stops Envoy before the workers.
What is slow to import is imported where it is first used, so that it loads while the workers start.
"""

import logging
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from extproc.cli.addresses import Address
from extproc.cli.bootstrap import EnvoyOptions, bootstrap
from extproc.cli.children import Children, ending, stop
from extproc.cli.envoy_process import Envoy, find_envoy
from extproc.cli.failure import CommandError
from extproc.cli.pool import Pool

if TYPE_CHECKING:
    from socket import socket

    from extproc.settings import Settings
    from extproc.store import Store

log = logging.getLogger(__name__)

_POLL_S = 0.02
_WORKERS_PER_ENVOY_THREAD = 4


@dataclass(frozen=True)
class Plan:
    admin: Address
    #: Where the workers listen.
    sidecars: Sequence[Address]
    policy: Path | None = None
    store: str | None = None
    grace_s: float = 30.0
    envoy: EnvoyOptions | None = None


class Supervisor:
    """Made by `supervise`. `listen`, `admin` and `console_link` are set once it is ready."""

    listen: Address
    admin: Address
    console_link: str

    def __init__(self, plan: Plan, children: Children, cleanup: ExitStack) -> None:
        self._plan = plan
        self._children = children
        self._cleanup = cleanup
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._envoy: Envoy | None = None
        self._started = self._stopping = False
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _frame: object) -> None:
        if number in (signal.SIGTERM, signal.SIGINT):
            self._stopping = True
            # A second Ctrl-C cuts the drain short.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        self._signals.put(number)

    def ready(self) -> bool:
        return self._started and not self._stopping and self._pool.any_serving

    def start(self) -> None:
        plan = self._plan
        _prepare_process(self._children.folder)
        admin_socket = self._claim_addresses()
        settings, store = self._open_store_and_policy()
        key = settings.key.get_secret_value() if settings.key else store.secret("key")
        # With the key in hand, a worker can be replaced while the store is down.
        private = {"GUARDRAILS_STORE": plan.store or "", "GUARDRAILS_KEY": key}
        self._pool = Pool(self._children, plan.sidecars, {"--policy": plan.policy, "--grace": plan.grace_s}, private)
        self._serve_admin(admin_socket, settings, store, key)
        while not self._pool.all_serving:
            self._tend(_POLL_S)
        # Envoy comes last, so that its port is never open with nothing behind it.
        self.listen = self._start_envoy(plan.envoy, settings) if plan.envoy else plan.sidecars[0]
        self._started = True

    def _claim_addresses(self) -> socket:
        plan = self._plan
        admin_socket = self._cleanup.enter_context(plan.admin.listen())
        self.admin = plan.admin if plan.admin.path else replace(plan.admin, port=admin_socket.getsockname()[1])
        for address in plan.sidecars:
            address.require_free()
        if plan.envoy:
            find_envoy()
            bootstrap(plan.envoy)
            plan.envoy.listen.require_free()
        return admin_socket

    def _open_store_and_policy(self) -> tuple[Settings, Store]:
        from extproc.policy import LivePolicy
        from extproc.settings import Settings
        from extproc.store import Store

        settings = Settings()
        store = Store(self._plan.store)
        self._cleanup.callback(store.close)
        store.migrate()
        self._policy: LivePolicy = LivePolicy(self._plan.policy, settings, store)
        self._policy.start()
        self._cleanup.callback(self._policy.stop)
        return settings, store

    def _serve_admin(self, listener: socket, settings: Settings, store: Store, key: str) -> None:
        import uvicorn

        from extproc.console.access import admin_token
        from extproc.console.app import create_app
        from extproc.keyring import Keyring

        keyring = Keyring(key)
        app = create_app(store=store, policy=self._policy, settings=settings, keyring=keyring, ready=self.ready)
        self.console_link = f"{self.admin.url}/"
        if not settings.admin_token:
            self.console_link += f"#token={quote(admin_token(store, settings), safe='')}"
        # Not uvloop: with it, this thread would take part in the handling of child processes.
        config = uvicorn.Config(
            app,
            loop="asyncio",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        self._admin_thread = threading.Thread(target=server.run, args=([listener],), name="admin", daemon=True)
        self._admin_thread.start()
        self._cleanup.callback(self._admin_thread.join, 5)
        self._cleanup.callback(setattr, server, "should_exit", True)

    def _start_envoy(self, options: EnvoyOptions, settings: Settings) -> Address:
        namespaces = sorted(self._policy.current.metadata_namespaces)
        options = replace(options, metadata_namespaces=namespaces, max_body_bytes=settings.max_body_bytes)
        threads = math.ceil(len(options.sidecars) / _WORKERS_PER_ENVOY_THREAD)
        self._envoy = Envoy(self._children, bootstrap(options), threads)
        while (address := self._envoy.listening(options.listen)) is None:
            self._tend(_POLL_S)
        return address

    def _tend(self, wait_s: float) -> None:
        from extproc.cli.series import start_series

        with suppress(queue.Empty):
            if self._signals.get(timeout=wait_s) == signal.SIGHUP:
                self._pool.reload()
                self._pool.tend()
                self._policy.reload()
        if self._stopping:
            raise _Stop
        if self._envoy and self._envoy.process.poll() is not None:
            raise CommandError(f"Envoy {ending(self._envoy.process)}")
        if not self._admin_thread.is_alive():
            raise CommandError("the admin port's server stopped")
        self._pool.tend()
        start_series(self._policy.current)

    def announce(self) -> None:
        log.info("ready", extra={"listen": str(self.listen), "admin": str(self.admin)})
        listen = self.listen.url if self._envoy else ", ".join(map(str, self._plan.sidecars))
        # Unbuffered, `print` writes its own line ending apart, and a reader or Envoy's access log could come between.
        print(f"Listening on {listen}\nConsole at {self.console_link}\n", end="", flush=True)

    def run(self) -> None:
        """Keep everything running until a signal stops it."""
        while True:
            self._tend(1 if self._pool.all_serving else _POLL_S)

    def drain(self) -> None:
        self._stopping = True
        if not self._started:
            return
        log.info("stopping; open streams have %g s to finish", self._plan.grace_s)
        patience_s = self._plan.grace_s
        if self._envoy:
            deadline = time.monotonic() + patience_s
            self._envoy.stop_accepting()
            while self._envoy.busy() and time.monotonic() < deadline:
                time.sleep(_POLL_S)
            stop([self._envoy.process], 5)
            patience_s = 0
        self._pool.stop(patience_s)


class _Stop(Exception):
    """A signal has asked us to stop."""


def _prepare_process(folder: Path) -> None:
    import resource

    (folder / "metrics").mkdir()
    # prometheus_client reads this once, when it is first imported.
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder / "metrics")
    # What a replacement worker starts with while the policy file is invalid.
    os.environ["EXTPROC_LAST_GOOD_POLICY"] = str(folder / "last-good-policy")
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # An open stream costs Envoy two descriptors, and the usual soft limit is 1,024.
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@contextmanager
def supervise(plan: Callable[[Path], Plan]) -> Iterator[Supervisor]:
    """Make a supervisor, from a plan drawn up for its private folder. Leaving the block stops everything."""
    with suppress(_Stop), Children() as children, ExitStack() as cleanup:
        supervisor = Supervisor(plan(children.folder), children, cleanup)
        try:
            yield supervisor
        finally:
            supervisor.drain()


def run_until_stopped(plan: Callable[[Path], Plan]) -> int:
    with supervise(plan) as supervisor:
        supervisor.start()
        supervisor.announce()
        supervisor.run()
    return 0
