"""`extproc proxy` as a proxy: what it forwards, how it starts, and how it stops."""

import datetime
import json
import os
import signal
import ssl
from collections import Counter

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from extproc.cli.addresses import Address
from tests.support.client import Call, get, post
from tests.support.processor import Processor
from tests.support.stack import Stack, envoy_alone, eventually, extproc
from tests.support.upstream import Gate, Reply, Upstream, sse, stream, whole

CHAT = "/v1/chat/completions"
QUESTION = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
UPGRADE = {"connection": "upgrade", "upgrade": "websocket"}
DONE = sse("[DONE]")


def delta(text):
    return sse({"choices": [{"index": 0, "delta": {"content": text}}]})


def open_stream(stack, upstream):
    gate = Gate()
    upstream.reply(stream(delta("First, a few words. "), gate, delta("Then the rest."), DONE))
    return Call(stack.url + CHAT, QUESTION | {"stream": True}).read_until(b"First"), gate


def all_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def family(stack):
    return psutil.Process(stack.process.pid).children(recursive=True)


class TestForwarding:
    def test_a_request_arrives_as_it_was_sent_with_the_upstreams_host_and_an_id(self, guarded, upstream):
        reply = post(guarded().url + CHAT + "?a=b", QUESTION, headers={"authorization": "Bearer test"})
        seen = upstream.last
        assert (reply.status, seen.path, seen.body) == (200, CHAT + "?a=b", json.dumps(QUESTION).encode())
        assert (seen.headers["host"], seen.headers["authorization"]) == (
            f"127.0.0.1:{upstream.port}",
            "Bearer test",
        )
        assert seen.headers["x-request-id"]
        assert not [name for name in (*seen.headers, *reply.headers) if name.startswith(("x-envoy", "x-forwarded"))]

    @pytest.mark.parametrize(
        ("sent", "seen"),
        [
            ("/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Aprofile%2Fus.a-v1%3A0/converse", None),
            ("/model/arn:aws:bedrock:us-east-1::foundation-model%2Fa-v1:0/converse", None),
            ("/v1//other/../chat/%63ompletions", CHAT),
        ],
    )
    def test_paths_are_normalised_but_an_arn_is_kept(self, guarded, upstream, sent, seen):
        post(guarded().url + sent, QUESTION)
        assert upstream.last.path == (seen or sent)

    @pytest.mark.parametrize(
        ("written", "paths"),
        [
            ("{url}/api/", {"/": "/api/", "/a?b=c": "/api/a?b=c", "/../a": "/api/a"}),
            ("/tools={url}/mcp", {"/tools?a": "/mcp?a", "/tools/a": "/mcp/a", "/toolshed": None}),
        ],
    )
    def test_a_base_path_takes_the_place_of_the_prefix(self, upstream, written, paths):
        upstream.default = lambda request: whole({"path": request.path})
        with envoy_alone(written.format(url=upstream.url), []) as envoy:
            replies = {path: get(envoy.url + path) for path in paths}
        assert {path: each.json()["path"] if each.status == 200 else None for path, each in replies.items()} == paths

    def test_a_client_cannot_steer_envoy(self, guarded, upstream):
        upstream.reply(whole({}, before=[0.2]))
        assert post(guarded().url + CHAT, QUESTION, headers={"x-envoy-upstream-rq-timeout-ms": "1"}).status == 200

    def test_javas_offer_of_tls_is_ignored(self, guarded):
        assert get(guarded().url + "/v1/models", headers=UPGRADE | {"upgrade": "TLS/1.2"}).status == 200

    def test_a_websocket_on_a_guarded_path_is_refused(self, guarded, upstream):
        assert get(guarded().url + CHAT, headers=UPGRADE).status == 426
        assert upstream.requests == []

    def test_a_websocket_that_is_left_alone_carries_bytes_both_ways(self, guarded, upstream):
        stack = guarded({"routes": [{"path": "/socket", "dialect": "none"}]})
        upstream.reply(Reply(status=101, headers=UPGRADE))
        call = Call(stack.url + "/socket", method="GET", headers=UPGRADE)
        call.socket.sendall(b"ping")
        assert (call.status, call.socket.recv(4)) == (101, b"ping")
        call.close()


def issue(name, folder, issuer=None):
    """Write a key and its certificate to one file. With no issuer, it is an authority's."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signer_name = issuer or (key, subject)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    extension = x509.SubjectAlternativeName([x509.DNSName(name)]) if issuer else x509.BasicConstraints(True, None)
    builder = x509.CertificateBuilder(signer_name, subject, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(extension, critical=not issuer).sign(signer, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    (folder / name).write_bytes(certificate.public_bytes(pem) + (private if issuer else b""))
    return key, subject


def tls_upstream(name, authority, folder):
    issue(name, folder, authority)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_cert_chain(folder / name)
    upstream = Upstream(tls=context)
    upstream.names = []
    context.sni_callback = lambda _socket, name, _context: upstream.names.append(name)
    return upstream


class TestHttps:
    def test_only_a_trusted_certificate_for_the_right_name_gets_the_request(self, tmp_path):
        trusted, other = issue("trusted", tmp_path), issue("other", tmp_path)
        with (
            tls_upstream("localhost", trusted, tmp_path) as good,
            tls_upstream("elsewhere.test", trusted, tmp_path) as misnamed,
            tls_upstream("localhost", other, tmp_path) as untrusted,
        ):
            bad = {
                "/misnamed": f"https://localhost:{misnamed.port}",
                "/untrusted": f"https://localhost:{untrusted.port}",
                "/by-address": good.url,
            }
            args = [f"--upstream={prefix}={url}" for prefix, url in bad.items()]
            with Stack(
                f"https://localhost:{good.port}", args=args, env={"SSL_CERT_FILE": tmp_path / "trusted"}
            ) as stack:
                assert post(stack.url + CHAT, QUESTION).status == 200
                assert [post(stack.url + prefix + CHAT, QUESTION).status for prefix in bad] == [503] * 3
        assert (good.names, good.last.headers["host"]) == (["localhost", None], f"localhost:{good.port}")
        assert (misnamed.names, untrusted.names) == (["localhost"], ["localhost"])
        assert (len(good.requests), misnamed.requests, untrusted.requests) == (1, [], [])

    def test_a_bad_file_of_roots_is_named(self, upstream, tmp_path):
        url = f"https://localhost:{upstream.port}"
        result = extproc("proxy", "--upstream", url, env={"SSL_CERT_FILE": tmp_path / "missing"})
        assert (result.returncode, result.stderr.startswith("extproc: SSL_CERT_FILE: ")) == (1, True)


@pytest.fixture(scope="module")
def two_workers(shared_upstream):
    env = {"GUARDRAILS_ADMIN_TOKEN": None, "GUARDRAILS_ACCESS_LOG": "true"}
    with Stack(shared_upstream, workers=2, env=env) as stack:
        yield stack


class TestRunning:
    def test_the_link_carries_a_generated_token_but_never_the_operators(self, two_workers, shared_stack):
        assert "events" in two_workers.api("events")
        assert two_workers.token not in two_workers.logs
        assert shared_stack.token not in shared_stack.output + shared_stack.logs

    def test_every_log_line_is_json(self, shared_stack):
        assert "ready" in [json.loads(line)["message"] for line in shared_stack.logs.splitlines()]

    def test_the_access_log_has_the_outcome_and_no_query(self, two_workers, upstream):
        post(two_workers.url + CHAT + "?key=canary", QUESTION, headers={"x-request-id": "logged"})
        line = eventually(lambda: [line for line in two_workers.output.splitlines() if '"logged"' in line])[0]
        assert (json.loads(line)["path"], json.loads(line)["guardrails"]["outcome"]) == (CHAT, "passed")
        assert "canary" not in two_workers.output

    def test_streams_are_spread_evenly_and_a_death_costs_only_that_workers(self, two_workers, upstream):
        before = two_workers.worker_pids
        streams = [open_stream(two_workers, upstream) for _ in range(8)]
        eventually(lambda: two_workers.metric("guardrails_open_streams") == 8)

        victim = psutil.Process(before[0])
        victim.kill()
        eventually(lambda: not victim.is_running())
        too_large_to_retry = QUESTION | {"user": "word " * 40_000}
        assert {post(two_workers.url + CHAT, too_large_to_retry).status for _ in range(6)} == {200}

        for _, gate in streams:
            gate.open()
        assert Counter(call.finish().complete for call, _ in streams) == {True: 4, False: 4}
        eventually(lambda: len(set(two_workers.worker_pids) - {before[0]}) == 2)
        assert two_workers.metric("guardrails_worker_restarts_total") == 1
        eventually(lambda: two_workers.metric("guardrails_open_streams") == 0)

    def test_a_request_that_cannot_reach_its_worker_goes_to_another(self, upstream, tmp_path):
        def never_avoid_it(config):
            for key in ("health_checks", "outlier_detection"):
                del config["static_resources"]["clusters"][-1][key]

        with (
            Processor() as alive,
            envoy_alone(upstream, [alive.address, f"unix:{tmp_path.parent}/dead"], edit=never_avoid_it) as envoy,
        ):
            assert [post(envoy.url, QUESTION).status for _ in range(4)] == [200] * 4


class TestStopping:
    def test_open_streams_finish_and_nothing_is_left(self, upstream):
        with Stack(upstream, grace=60) as stack:
            children = family(stack)
            assert get(stack.admin_url + "/readyz").status == 200
            call, gate = open_stream(stack, upstream)

            stack.process.terminate()
            eventually(lambda: not Address.parse(stack.url.removeprefix("http://")).answers())
            assert (get(stack.admin_url + "/readyz").status, get(stack.admin_url + "/healthz").status) == (
                503,
                200,
            )
            gate.open()

            assert (call.finish().complete, call.body.endswith(DONE)) == (True, True)
            assert stack.process.wait(20) == 0
            assert all_gone(children)

    def test_after_ctrl_c_a_stream_that_outlasts_the_grace_is_broken_off(self, upstream):
        with Stack(upstream, grace=0.2) as stack:
            call, _ = open_stream(stack, upstream)
            assert stack.stop(signal.SIGINT) == 0
            assert not call.finish().complete

    def test_sigkill_leaves_no_process_and_no_folder(self, upstream):
        with Stack(upstream) as stack:
            children = family(stack)
            folder = os.path.dirname(psutil.Process(stack.worker_pids[0]).environ()["PROMETHEUS_MULTIPROC_DIR"])
            assert os.stat(folder).st_mode & 0o777 == 0o700
            stack.stop(signal.SIGKILL)
            eventually(lambda: all_gone(children))
            assert not os.path.exists(folder)

    def test_it_fails_when_envoy_dies(self, upstream):
        with Stack(upstream) as stack:
            children = family(stack)
            os.kill(stack.envoy_pid, signal.SIGKILL)
            assert stack.process.wait(20) == 1
            assert "extproc: Envoy was killed by signal 9" in stack.logs
            assert all_gone(children)
