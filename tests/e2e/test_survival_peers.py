"""What is around the sidecar fails: clients, upstreams, the store, the disk and the policy file."""

import itertools
import os
import signal
import threading
import time
from contextlib import closing
from socket import create_connection
from urllib.parse import urlsplit

import psutil
import pytest

from extproc.store import Store, policies
from tests.support.client import Call, get, post
from tests.support.disk import full_disk
from tests.support.play import (
    CHAT,
    SSE,
    SSN,
    chat,
    chat_answer,
    chat_chunk,
    chat_stream,
    control,
    policy,
    streamed_text,
)
from tests.support.stack import Stack, eventually
from tests.support.upstream import DIE, Gate, Reply, stream, whole

MIB = 1 << 20
LIMITS = {"GUARDRAILS_MAX_BODY_BYTES": 16 * MIB, "GUARDRAILS_MAX_BUFFERED_BYTES": MIB}
ENDLESS = chat_chunk("on and on " * 2000)
HALF = chat_chunk(f"{SSN} and "), chat_chunk(SSN[:6])
REST = chat_stream(SSN[6:])[1:]


@pytest.fixture(scope="module")
def shared_limited(shared_upstream):
    with Stack(shared_upstream, env=LIMITS) as stack:
        yield stack


@pytest.fixture
def stack(shared_limited, upstream):
    """Whatever a test does, the worker ends with nothing open or held, and blames none of it on itself."""
    yield shared_limited
    for name in ("guardrails_open_streams", "guardrails_buffered_bytes"):
        eventually(lambda: not shared_limited.metric(name))  # noqa: B023
    assert not shared_limited.metric("guardrails_errors_total")
    assert not shared_limited.metric("guardrails_worker_restarts_total")


def half_way(stack, upstream, *steps, **options):
    upstream.reply(stream(*HALF, *steps))
    return Call(stack.url + CHAT, chat("hi"), **options).read_until(b" and ")


def masks(stack, upstream, name):
    upstream.reply(whole(chat_answer(SSN)))
    return post(stack.url + CHAT, chat("hi"), headers={"x-request-id": name}).json() == chat_answer("[US_SSN]")


def rows_of(stack, name):
    return [row["outcome"] for row in stack.api("events").get("events", ()) if row["request_id"] == name]


def unfinished_upload(stack, size):
    address = urlsplit(stack.url)
    connection = create_connection((address.hostname, address.port), 20)
    head = f"POST {CHAT} HTTP/1.1\r\nhost: a\r\ncontent-length: {size + 1}\r\n\r\n"
    connection.sendall(head.encode() + b" " * size)
    return closing(connection)


def test_a_client_that_vanishes_cancels_the_upstream_and_is_journalled(stack, upstream):
    half_way(stack, upstream, Gate(), headers={"x-request-id": "vanished"}).close()
    assert upstream.last.wait_cancelled()
    assert eventually(lambda: rows_of(stack, "vanished")) == ["redacted"]


def test_an_upstream_that_dies_takes_the_held_text_with_it(stack, upstream):
    gate = Gate()
    call = half_way(stack, upstream, gate, DIE)
    gate.open()
    assert not call.finish().complete
    assert streamed_text(call.body) == "[US_SSN] and "


def test_an_upstream_that_dies_in_a_whole_answer_gives_an_error(stack, upstream):
    upstream.reply(Reply([f'{{"text": "{SSN}', 0.1, DIE], headers={"content-type": "application/json"}))
    reply = post(stack.url + CHAT, chat("hi"))
    assert reply.status >= 500 and SSN not in reply.text


def test_an_upstream_that_stalls_releases_nothing_and_the_stream_is_kept_alive(stack, upstream):
    gate = Gate()
    call = half_way(stack, upstream, gate, *REST).read_until(b"\n\n\n")
    assert streamed_text(call.body) == "[US_SSN] and "
    gate.open()
    assert streamed_text(call.finish().body) == "[US_SSN] and [US_SSN]"


def test_a_client_that_reads_nothing_slows_the_upstream(stack, upstream):
    worker, sent = psutil.Process(stack.worker_pids[0]), []
    before = worker.memory_info().rss
    upstream.reply(Reply((sent.append(len(ENDLESS)) or ENDLESS for _ in itertools.count()), headers=SSE))

    def has_stopped():
        count = len(sent)
        time.sleep(0.7)
        return len(sent) == count

    with closing(Call(stack.url + CHAT, chat("hi"))):
        eventually(has_stopped)
        assert sum(sent) < 64 * MIB
        assert worker.memory_info().rss - before < 64 * MIB
    assert upstream.last.wait_cancelled()


def test_an_answer_that_never_ends_is_retracted(stack, upstream):
    upstream.reply(Reply(itertools.repeat(ENDLESS), headers=SSE))
    call = post(stack.url + CHAT, chat("hi"))
    assert call.complete and call.trailers["x-guardrails-retract"] == "body"
    assert b"over the limit of %d bytes" % (16 * MIB) in call.body[-1000:]
    assert upstream.last.wait_cancelled()


def test_past_the_buffer_limit_a_request_gets_503_until_the_stalled_client_leaves(stack, upstream):
    gate = Gate()
    open_stream = half_way(stack, upstream, gate, *REST)
    with unfinished_upload(stack, 2 * MIB):
        eventually(lambda: stack.metric("guardrails_buffered_bytes") >= 2 * MIB)
        refused = post(stack.url + CHAT, chat("hi"))
        assert (refused.status, refused.headers["retry-after"]) == (503, "1")
        assert refused.json()["error"]["code"] == "overloaded"
        gate.open()
        assert streamed_text(open_stream.finish().body) == "[US_SSN] and [US_SSN]"
    eventually(lambda: not stack.metric("guardrails_buffered_bytes"))
    assert len(upstream.requests) == 1
    assert masks(stack, upstream, "recovered")


def test_uploads_that_begin_together_cannot_pass_the_limit_together(stack, upstream):
    begun, done = threading.Barrier(2), threading.Event()

    def late():
        yield b" "
        begun.wait()
        begun.wait()
        yield b" "
        done.wait(20)

    def fill():
        begun.wait()
        eventually(lambda: stack.metric("guardrails_buffered_bytes"))
        with unfinished_upload(stack, 2 * MIB):
            eventually(lambda: stack.metric("guardrails_buffered_bytes") >= 2 * MIB)
            begun.wait()
            done.wait(20)

    threading.Thread(target=fill, daemon=True).start()
    assert Call(stack.url + CHAT, body=late()).finish().status == 503
    done.set()


def test_a_stream_keeps_its_policy_through_a_bad_reload_and_a_good_one(stack, upstream):
    gate = Gate()
    call = half_way(stack, upstream, gate, *REST)
    stack.write_policy("controls: [")
    eventually(lambda: stack.metric("guardrails_policy_reload_failed"))
    assert masks(stack, upstream, "last good")

    stack.set_policy({"controls": []})
    assert not masks(stack, upstream, "new")
    gate.open()
    assert streamed_text(call.finish().body) == "[US_SSN] and [US_SSN]"
    stack.set_policy({})


def test_a_full_disk_delays_the_journal_and_nothing_else(stack, upstream):
    with full_disk(stack.worker_pids):
        assert masks(stack, upstream, "full")
        time.sleep(0.5)
        assert stack.metric("guardrails_journal_backlog") and not rows_of(stack, "full")
        assert masks(stack, upstream, "full")
    assert eventually(lambda: rows_of(stack, "full")[1:]) == ["redacted"]
    assert not stack.metric("guardrails_journal_lost_total")


def test_traffic_and_a_replacement_worker_do_without_a_stopped_store(upstream, postgres):
    url = postgres.new_database()
    with closing(Store(url)) as store:
        policies.save(store, "strict", policy(control("denylist", "input", "block", terms=["Acme"])))
    with Stack(upstream, {"identity": {"agent": {"header": "x-agent-id"}}}, store=url) as stack:
        post(stack.url + CHAT, chat(SSN))
        postgres.stop()
        os.kill(stack.worker_pids[0], signal.SIGKILL)
        eventually(lambda: stack.metric("guardrails_worker_restarts_total"))
        eventually(lambda: get(stack.admin_url + "/readyz").status == 200)

        post(stack.url + CHAT, chat(SSN), headers={"x-request-id": "stopped"})
        before, after = (request.body for request in upstream.requests)
        assert before == after and SSN.encode() not in after
        assert post(stack.url + CHAT, chat("Acme"), headers={"x-agent-id": "strict"}).status == 403
        assert get(f"{stack.admin_url}/api/guardrails/events", headers=stack.auth).status == 503

        postgres.start()
        assert len(eventually(lambda: rows_of(stack, "stopped"))) == 1
