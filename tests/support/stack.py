"""The real commands as processes: `Stack` is `extproc proxy`, `Sidecar` is `extproc serve`."""

import copy
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
from prometheus_client.parser import text_string_to_metric_families

from extproc.cli.addresses import Address, Upstream
from extproc.cli.bootstrap import EnvoyOptions, bootstrap
from extproc.cli.children import Children
from extproc.cli.envoy_process import Envoy
from tests.support.client import get
from tests.support.ports import free_port

EXTPROC = [sys.executable, "-m", "extproc"]
TOKEN = "admin-token-for-tests"
ANY_PORT = "127.0.0.1:0"


def eventually(condition, timeout=20):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return value


def environment(extra=None):
    """Ours without any setting of the product, plus `extra`, in which None removes a variable."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GUARDRAILS_", "ACE_"))}
    return {name: str(value) for name, value in (kept | (extra or {})).items() if value is not None}


def extproc(*args, env=None, **options):
    """Run a command to its end."""
    command = [*EXTPROC, *map(str, args)]
    return subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=120, **options)


class _Command:
    """`policy` is a mapping or a file's text; `store` a URL or path, by default a fresh SQLite file."""

    def __init__(self, words, policy=None, *, env=None, store=None, workers=1, grace=1, args=()):
        self._words = [*words, "--admin", ANY_PORT, "--workers", workers, "--grace", grace, *args]
        self._policy = {} if policy is None else copy.deepcopy(policy)
        self._env = environment({"GUARDRAILS_ADMIN_TOKEN": TOKEN} | (env or {}))
        self.store = store
        self.token = self._env.get("GUARDRAILS_ADMIN_TOKEN")
        self._final = {}

    def __enter__(self):
        with ExitStack() as cleanup:
            children = cleanup.enter_context(Children())
            self.folder = children.folder
            self.store = str(self.store or self.folder / "store.db")
            self.policy_file = self.folder / "policy.yaml"
            self.write_policy(self._policy)
            words = [*self._words, "--policy", self.policy_file, "--store", self.store]
            with open(self.folder / "out", "ab") as out, open(self.folder / "err", "ab") as err:
                self.process = children.start([*EXTPROC, *map(str, words)], env=self._env, stdout=out, stderr=err)
            cleanup.callback(self._close)
            eventually(lambda: "Console at" in self.output or self.process.poll() is not None, 90)
            found = re.search(r"Listening on (.+)\nConsole at (\S+?)/(?:#token=(.+))?\n", self.output)
            assert found, f"it did not start:\n{self.logs}"
            self.url, self.admin_url, self.token = found[1], found[2], self.token or found[3]
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _close(self):
        with suppress(subprocess.TimeoutExpired):
            self.stop()
        self._final = {name: self._read(name) for name in ("out", "err")}
        # pytest shows this when a test has failed.
        sys.stderr.write(self.logs[-20_000:])

    def stop(self, number=signal.SIGTERM, timeout=30):
        """Signal the supervisor, and return its exit status."""
        self.process.send_signal(number)
        return self.process.wait(timeout)

    def _read(self, name):
        if self._final:
            return self._final[name]
        running = self.process.poll() is None
        text = (self.folder / name).read_text(errors="replace")
        # A running process may be in the middle of a line.
        return text[: text.rfind("\n") + 1] if running else text

    @property
    def output(self):
        """Standard output so far, with the access log if it is on."""
        return self._read("out")

    @property
    def logs(self):
        """Standard error so far, of every process."""
        return self._read("err")

    def _pids(self, word):
        pids = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                pids += [child.pid] * (word in child.cmdline())
        return pids

    @property
    def worker_pids(self):
        return self._pids("extproc.cli.worker")

    @property
    def envoy_pid(self):
        return self._pids("--disable-hot-restart")[0]

    @property
    def auth(self):
        return {"authorization": f"Bearer {self.token}"}

    def api(self, path):
        """GET /api/guardrails/PATH as the admin."""
        return get(f"{self.admin_url}/api/guardrails/{path}", headers=self.auth).json()

    def samples(self, name, **labels):
        families = text_string_to_metric_families(get(f"{self.admin_url}/metrics").text)
        every = (sample for family in families for sample in family.samples)
        return [sample for sample in every if sample.name == name and labels.items() <= sample.labels.items()]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def write_policy(self, policy):
        draft = self.policy_file.with_suffix(".new")
        draft.write_text(policy if isinstance(policy, str) else json.dumps(policy))
        draft.replace(self.policy_file)
        self._policy = copy.deepcopy(policy)

    def set_policy(self, policy):
        """Rewrite the policy, and return once every process runs it."""
        if policy == self._policy:
            return
        before = self._versions()
        self.write_policy(policy)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(now := self._versions()) == 1 and now != before)

    def _versions(self):
        return {sample.labels["version"] for sample in self.samples("guardrails_policy_info") if sample.value}


class Stack(_Command):
    """`extproc proxy` before `upstream`, a URL or a scripted `Upstream`. Send requests to `url`."""

    def __init__(self, upstream, policy=None, **options):
        words = ["proxy", "--upstream", getattr(upstream, "url", upstream), "--listen", ANY_PORT]
        super().__init__(words, policy, **options)


class Sidecar(_Command):
    """`extproc serve`. `addresses` are its workers', for `envoy_alone`."""

    def __init__(self, policy=None, *, listen=None, **options):
        super().__init__(["serve", "--listen", listen or f"127.0.0.1:{free_port()}"], policy, **options)

    @property
    def addresses(self):
        return self.url.split(", ")


@contextmanager
def envoy_alone(upstream, processors, *, edit=None, **options):
    """Yield an Envoy with `.url`, before the processors at these addresses.

    `options` are those of `EnvoyOptions`, such as `response_body_mode="BUFFERED"`.
    `edit(config)` may change the rest.
    """
    listen = Address.parse(ANY_PORT)
    upstreams = [Upstream.parse(getattr(upstream, "url", upstream))]
    sidecars = [Address.parse(each) for each in ([processors] if isinstance(processors, str) else processors)]
    config = bootstrap(EnvoyOptions(listen, upstreams, sidecars, **options))
    if edit:
        edit(config)
    with Children() as children:
        envoy = Envoy(children, config)
        eventually(lambda: envoy.process.poll() is not None or envoy.listening(listen), 60)
        assert envoy.process.poll() is None, "Envoy did not start"
        envoy.url = envoy.listening(listen).url
        yield envoy


def http_filter(config, name):
    """The settings of one HTTP filter in a configuration, for `edit`."""
    manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
    return next(each["typed_config"] for each in manager["http_filters"] if each["name"].endswith(name))
