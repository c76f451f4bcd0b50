"""`extproc serve` behind an Envoy that it does not run."""

import os
import signal
import socket
from tempfile import TemporaryDirectory

import psutil
import pytest

from extproc.cli.children import Children
from tests.support.client import Call, get, post
from tests.support.stack import ANY_PORT, EXTPROC, Sidecar, environment, envoy_alone, eventually
from tests.support.upstream import Gate, sse, stream

CHAT = "/v1/chat/completions"
QUESTION = {"model": "m", "messages": [{"role": "user", "content": "about Acme"}]}
NO_ACME = {"controls": [{"check": "denylist", "stage": "input", "action": "block", "settings": {"terms": ["Acme"]}}]}


@pytest.fixture
def socket_path():
    # pytest's own folders can be too long for a socket's path.
    with TemporaryDirectory() as folder:
        yield f"unix:{folder}/sidecar"


def test_the_addresses_are_announced_in_one_write(socket_path):
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs, Children() as children:
        command = [*EXTPROC, "serve", "--listen", socket_path, "--admin", ANY_PORT]
        children.start(command, env=environment({"PYTHONUNBUFFERED": 1}), stdout=theirs)
        ours.settimeout(90)
        listening, console = ours.recv(1024).decode().splitlines(keepends=True)
    assert listening == f"Listening on {socket_path}\n"
    assert console.startswith("Console at ") and console.endswith("\n")


def test_a_reload_reaches_every_worker_and_a_stop_lets_a_stream_finish(upstream, socket_path):
    with (
        Sidecar(listen=socket_path, workers=2, grace=60) as sidecar,
        envoy_alone(upstream, sidecar.addresses) as envoy,
    ):
        assert sidecar.addresses == [socket_path, f"{socket_path}.1"]
        workers, gate = sidecar.worker_pids, Gate()
        upstream.reply(stream(sse({"choices": []}), gate, sse("[DONE]")))
        call = Call(envoy.url + CHAT, QUESTION | {"stream": True}).read_until(b"choices")

        sidecar.set_policy(NO_ACME)
        assert [post(envoy.url + CHAT, QUESTION).status for _ in range(4)] == [403] * 4
        assert sidecar.worker_pids == workers

        sidecar.process.terminate()
        eventually(lambda: get(sidecar.admin_url + "/readyz").status == 503)
        gate.open()
        assert call.finish().complete
        assert sidecar.process.wait(20) == 0


def test_a_replacement_worker_runs_the_last_good_policy_and_the_same_store(upstream):
    with Sidecar(NO_ACME) as sidecar, envoy_alone(upstream, sidecar.addresses) as envoy:
        [worker] = sidecar.worker_pids
        assert sidecar.store not in " ".join(psutil.Process(worker).cmdline())
        sidecar.write_policy("mdoe: scan_all")
        eventually(lambda: sidecar.metric("guardrails_policy_reload_failed"))

        os.kill(worker, signal.SIGKILL)
        eventually(lambda: get(sidecar.admin_url + "/readyz").status == 503)
        eventually(lambda: get(sidecar.admin_url + "/readyz").status == 200)

        assert post(envoy.url + CHAT, QUESTION).status == 403
        assert eventually(lambda: sidecar.api("events")["events"])[0]["check"] == "denylist"
