"""Envoy's other body modes: guarded where that leaks nothing, and otherwise closed with the reason."""

import json

import pytest

from tests.support.client import post
from tests.support.play import AWS_KEY, CHAT, SSN, chat, chat_answer, chat_stream, control, every, policy, streamed_text
from tests.support.stack import Sidecar, envoy_alone, eventually, http_filter
from tests.support.upstream import stream, whole

RULES = policy(control("pii", ["input", "output"], "redact"), control("secrets", ["input", "output"], "block"))
DUPLEX = "FULL_DUPLEX_STREAMED"


@pytest.fixture(scope="module")
def sidecar():
    with Sidecar(RULES) as running:
        yield running


def envoy(upstream, sidecar, request_mode, response_mode, **options):
    modes = {"request_body_mode": request_mode, "response_body_mode": response_mode}
    return envoy_alone(upstream, sidecar.addresses, **modes, **options)


def paced(frames):
    return [step for frame in frames for step in (frame, 0.002)]


@pytest.mark.parametrize(
    "modes",
    [
        ("BUFFERED", DUPLEX),
        ("BUFFERED", "BUFFERED"),
        ("STREAMED", "STREAMED"),
        ("BUFFERED_PARTIAL", "BUFFERED_PARTIAL"),
    ],
)
def test_a_mode_that_can_be_guarded(upstream, sidecar, modes):
    with envoy(upstream, sidecar, *modes) as proxy:
        url = proxy.url + CHAT
        upstream.reply(whole(chat_answer(SSN)))
        assert post(url, body=every(9, json.dumps(chat(SSN)).encode())).json() == chat_answer("[US_SSN]")
        assert upstream.last.json() == chat("[US_SSN]")

        upstream.reply(stream(*paced(chat_stream(*every(3, f"It is {SSN}.")))))
        assert streamed_text(post(url, chat(SSN)).body) == "It is [US_SSN]."
        assert upstream.last.json() == chat("[US_SSN]")

        upstream.reply(stream(*paced(chat_stream(*every(3, f"It is {AWS_KEY} and more.")))))
        retracted = post(url, chat("hi"))
        assert (retracted.events()[-1]["error"]["retract"], retracted.complete) == (True, True)
        assert "It is ".startswith(streamed_text(retracted.body))

        upstream.reply(whole(chat_answer(AWS_KEY)))
        assert AWS_KEY not in post(url, chat("hi")).text

        assert post(url, chat(AWS_KEY)).status == 403
        assert all(AWS_KEY.encode() not in request.body for request in upstream.requests)


@pytest.mark.parametrize(("modes", "why"), [(("NONE", DUPLEX), "request"), ((DUPLEX, "NONE"), "response")])
def test_a_body_that_envoy_does_not_send_is_refused(upstream, sidecar, modes, why):
    with envoy(upstream, sidecar, *modes) as proxy:
        reply = post(proxy.url + CHAT, chat(SSN))
    assert (reply.status, upstream.requests) == (500, [])
    assert f"{why}_body_mode is NONE" in reply.json()["error"]["message"]


def test_a_body_that_outgrows_a_partial_buffer_is_refused(upstream, sidecar):
    def small_buffer(config):
        config["static_resources"]["listeners"][0]["per_connection_buffer_limit_bytes"] = 4096

    with envoy(upstream, sidecar, "BUFFERED_PARTIAL", DUPLEX, edit=small_buffer) as proxy:
        reply = post(proxy.url + CHAT, chat("word " * 200_000 + SSN))
    assert (reply.status, upstream.requests) == (500, [])
    assert "BUFFERED_PARTIAL" in reply.json()["error"]["message"]


def test_skipped_headers_close_the_exchange(upstream, sidecar):
    def skip(config):
        http_filter(config, "ext_proc")["processing_mode"]["response_header_mode"] = "SKIP"

    upstream.reply(whole(chat_answer(SSN)))
    with envoy(upstream, sidecar, "BUFFERED", "BUFFERED", edit=skip) as proxy:
        assert SSN not in post(proxy.url + CHAT, chat("hi")).text
    eventually(lambda: "response_header_mode must be SEND" in sidecar.logs)
