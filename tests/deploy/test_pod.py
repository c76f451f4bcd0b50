"""The chart's own commands, policy and environment, as local processes."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from extproc.cli.addresses import Address
from extproc.cli.demo import scenes
from tests.deploy.pod import Pod, local_values
from tests.deploy.programs import example, render
from tests.deploy.traffic import DEMO_POLICY, wrong_rows
from tests.support.client import Call, get, post
from tests.support.judge import FORBIDDEN, ScriptedJudge
from tests.support.play import chat, chat_answer, chat_chunk, streamed_text, user
from tests.support.stack import envoy_alone, eventually, http_filter
from tests.support.upstream import Gate, Upstream, sse, stream, whole

CHAT = "/v1/chat/completions"
WITH_DEMO_POLICY = ("--set-file", f"policy={DEMO_POLICY}")
CARD = "4111 1111 1111 1111"


@pytest.fixture
def upstream():
    with Upstream() as scripted:
        scripted.default = whole(chat_answer("Done."))
        yield scripted


def ask(pod, text, path=CHAT, **options):
    return post(pod.address("http").url + path, chat(user(text)), **options)


def test_the_pod_masks_a_stream_retracts_with_a_trailer_and_halts(tmp_path, model):
    manifests = render(local_values(model.address.url) | {"workers": 2}, *WITH_DEMO_POLICY)
    with Pod(manifests, tmp_path) as pod:
        assert wrong_rows(pod.address("http"), model) == []
        assert all(pod.passes(each["livenessProbe"]) for each in (manifests.sidecar, *manifests.pod["containers"]))
        assert get(f"{pod.address('guard-admin').url}/api/guardrails/events").status == 401
        expected = {"redacted", "retracted", "halted"}
        eventually(lambda: {event["outcome"] for event in pod.api("events")["events"]} == expected)
        assert pod.terminate() == {"envoy": 0, "guardrails": 0, "envoy-config": 0}


def test_a_rollout_cuts_no_stream_and_keeps_the_journal_and_the_key(tmp_path, upstream):
    old_pod, new_pod = (Pod(render(local_values(upstream.url)), tmp_path) for _ in range(2))
    gate = Gate()
    with old_pod, ThreadPoolExecutor() as background:
        ask(old_pod, f"Refund {CARD}")
        stand_in = upstream.last.json()["messages"][0]["content"]
        assert CARD not in stand_in
        first, rest = chat_chunk({"content": "Use the card 5555 5555"}), chat_chunk({"content": " 5555 4444 now."})
        upstream.reply(stream(first, gate, rest, sse("[DONE]")))
        call = Call(old_pod.address("http").url + CHAT, chat(user("Which card?"), stream=True))
        call.read_until(b"Use the")

        with new_pod:
            stopped = background.submit(old_pod.terminate)
            # While the cluster may still send clients here, they are served and told not to come back.
            eventually(lambda: ask(old_pod, "hello").headers.get("connection") == "close")
            eventually(lambda: not old_pod.address("http").answers())
            ask(new_pod, f"Refund {CARD}")
            assert upstream.last.json()["messages"][0]["content"] == stand_in
            time.sleep(1)
            assert not stopped.done()

            gate.open()
            call.finish()
            assert call.complete
            assert streamed_text(call.body) == "Use the card [CREDIT_CARD] now."
            assert set(stopped.result(30).values()) == {0}
            stages = ["input", "input", "output"]
            eventually(lambda: sorted(event["stage"] for event in new_pod.api("events")["events"]) == stages)


def test_values_reach_the_sidecar_as_they_were_written(tmp_path, upstream):
    values = r"""
        floor:
          controls:
            - {check: pattern, stage: input, action: redact, settings: {pattern: '\$$(x)?|€\d+', replacement: $$}}
        policy:
          block_message: "Nein: {{ .Values }} <é🙂>"
          loop: {mode: off}
          limits: {daily_chars: 2000000}
          agents: {bot: {loop: {mode: off}}}
          controls: [{check: denylist, stage: input, action: block, settings: {terms: ["no", "0o14"]}}]
    """
    local = local_values(f"/team={upstream.url}/base")
    with Pod(
        render(values, *(f"--set-json={name}={json.dumps(value)}" for name, value in local.items())), tmp_path
    ) as pod:
        answer = ask(pod, "It costs €40 today", f"/team{CHAT}")
        assert (upstream.last.path, upstream.last.json()["messages"][0]["content"]) == (
            f"/base{CHAT}",
            "It costs $$ today",
        )
        assert "x-ace-multi-agent-depth" not in answer.headers
        assert ask(pod, "0o14", f"/team{CHAT}").json()["error"]["message"] == "Nein: {{ .Values }} <é🙂>"


def test_two_replicas_of_the_fleet_example_share_one_journal(tmp_path, upstream, postgres):
    names = ("admin-token", "key", "judge-api-key", "hook-secret")
    secrets = {
        "guardrails-settings": {name: f"{name}-for-tests" for name in names} | {"store-url": postgres.new_database()}
    }
    upstream.default = whole(chat_answer(f"A {FORBIDDEN} promise."))
    with ScriptedJudge() as judge:

        def replica():
            values = local_values(upstream.url) | {
                "judge": {"url": judge.url},
                "workers": 1,
                "policy": {"webhooks": []},
            }
            return Pod(render(values, *example("fleet")), tmp_path, secrets=secrets)

        with replica() as one, replica() as other:
            assert [ask(pod, "hi", headers={"x-agent-id": "support"}).status for pod in (one, other)] == [403, 403]
            assert judge.calls[0].headers["authorization"] == "Bearer judge-api-key-for-tests"
            eventually(lambda: [len(pod.api("events")["events"]) for pod in (one, other)] == [2, 2])
    assert list(tmp_path.iterdir()) == []


def listening(envoy):
    return Address.parse(envoy.url.removeprefix("http://"))


def test_istios_filters_guard_in_a_real_envoy_and_a_stopping_sidecar_ends_its_stream(tmp_path, model):
    values = local_values() | {"store": {"postgres": None}, "replicas": 1}
    manifests = render(values, *example("istio"), *WITH_DEMO_POLICY)
    patches = manifests.one("EnvoyFilter")["spec"]["configPatches"]
    cluster = f"outbound|{values['ports']['grpc']}||guardrails.guarded.svc.cluster.local"

    def as_istio_would(config):
        sidecar = config["static_resources"]["clusters"][-1]
        sidecar["name"] = sidecar["load_assignment"]["cluster_name"] = cluster
        manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
        del manager["http_filters"][:-1], manager["http_protocol_options"]
        for patch in patches:
            if patch["applyTo"] == "HTTP_FILTER":
                manager["http_filters"].insert(-1, patch["patch"]["value"])
            else:
                manager.update(patch["patch"]["value"]["typed_config"])

    with (
        Pod(manifests, tmp_path) as pod,
        envoy_alone(model.address.url, str(pod.address("grpc")), edit=as_istio_would) as envoy,
    ):
        assert wrong_rows(listening(envoy), model) == []
        line = "and so on " * 400
        model.prepare(line)
        call = Call(envoy.url + CHAT, chat(user("Go on."), stream=True))
        stopping = threading.Thread(target=pod.terminate)
        stopping.start()
        call.finish()
        stopping.join()
        assert call.complete
        assert streamed_text(call.body) == line


def test_envoy_gateways_sidecar_guards_under_the_little_that_its_api_can_set(tmp_path, model):
    manifests = render(local_values(), *example("envoy-gateway"), *WITH_DEMO_POLICY)
    deployment = manifests.one("EnvoyProxy")["spec"]["provider"]["kubernetes"]["envoyDeployment"]
    spec = deployment["patch"]["value"]["spec"]["template"]["spec"] | deployment["pod"] | {"containers": []}

    def as_envoy_gateway_would(config):
        settings = http_filter(config, "ext_proc")
        del settings["allow_content_length_header"]
        # It sets 10 seconds, which must not bound a stream.
        settings["grpc_service"]["timeout"] = "0.01s"

    with Pod(manifests, tmp_path, spec=spec) as pod:
        (mount,) = deployment["container"]["volumeMounts"]
        paths = [each["unix"]["path"] for each in manifests.one("Backend")["spec"]["endpoints"]]
        sockets = [f"unix:{path.replace(mount['mountPath'], str(pod.volumes[mount['name']]))}" for path in paths]
        eventually(lambda: [Address.parse(each).answers() for each in sockets] == [True, True])
        with envoy_alone(model.address.url, sockets, edit=as_envoy_gateway_would, retraction_trailer=False) as envoy:
            wrong = wrong_rows(listening(envoy), model, [scene.play for scene in scenes.SCENES[:7]])
    assert [row.label for row in wrong] == ["and the trailer"]
