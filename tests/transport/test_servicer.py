"""The servicer under grpcio-testing, as transcripts of Envoy's messages."""

import asyncio
import json
from unittest.mock import AsyncMock, Mock

import grpc
import grpc_testing
import pytest

from extproc.dialects.openai_chat import OpenAIChat
from extproc.transport import ext_proc_pb2 as pb
from extproc.transport.server import Servicer
from tests.support.envoy_messages import body, chunk, headers
from tests.support.play import CHAT, SSN, chat, chat_chunk, control, policy, runtime_for, streamed_text

SERVICE = pb.DESCRIPTOR.services_by_name["ExternalProcessor"]
MASK = policy(control("pii", ["input", "output"], "redact"))


class Synchronous:
    """grpcio-testing has no asyncio, so this runs the one servicer on a loop and hands it the test's messages."""

    def __init__(self, runtime):
        self._servicer = Servicer(runtime)

    def Process(self, requests, context):
        loop = asyncio.new_event_loop()
        handed_over = asyncio.Queue()

        class Context:
            async def read(self):
                return await asyncio.to_thread(next, requests, grpc.aio.EOF)

            async def write(self, reply):
                await handed_over.put(pb.ProcessingResponse.FromString(reply))
                await handed_over.join()

            async def abort(self, code, details):
                context.set_code(code)
                context.set_details(details)

        call = loop.create_task(self._servicer.process(None, Context()))
        call.add_done_callback(lambda _: handed_over.put_nowait(None))
        while (reply := loop.run_until_complete(handed_over.get())) is not None:
            yield reply
            handed_over.task_done()
        loop.close()


class Rpc:
    def __init__(self, rules):
        self.runtime = runtime_for(rules)
        server = grpc_testing.server_from_dictionary(
            {SERVICE: Synchronous(self.runtime)}, grpc_testing.strict_real_time()
        )
        self._rpc = server.invoke_stream_stream(SERVICE.methods_by_name["Process"], (), None)
        self.take = self._rpc.take_response

    def send(self, *messages):
        for message in messages:
            self._rpc.send_request(message)

    def close(self):
        self._rpc.requests_closed()
        return self._rpc.termination()[1]

    def open_stream(self):
        self.send(headers("request", {":path": CHAT}), body("request", json.dumps(chat("hi")).encode(), True))
        self.send(headers("response", {":status": "200", "content-type": "text/event-stream"}))
        kinds = [self.take().WhichOneof("response") for _ in range(3)]
        assert kinds == ["request_headers", "request_body", "response_headers"]
        return self


def test_a_request_is_held_whole_and_may_end_in_an_empty_message():
    rpc, data = Rpc(MASK), json.dumps(chat(SSN)).encode()
    rpc.send(headers("request", {":path": CHAT}), body("request", data[:50]), body("request", data[50:]))
    rpc.send(body("request", b"", True))
    first, (sent, end) = rpc.take(), chunk(rpc.take())
    (length,) = first.request_headers.response.header_mutation.set_headers
    assert (json.loads(sent), end, int(length.header.raw_value)) == (chat("[US_SSN]"), True, len(sent))
    assert first.dynamic_metadata["guardrails"]["outcome"] == "redacted"
    rpc.close()


def test_a_refusal_is_json():
    rpc = Rpc(policy(control("pii", "input", "block")))
    rpc.send(headers("request", {":path": CHAT}), body("request", json.dumps(chat(SSN)).encode(), True))
    refusal = rpc.take().immediate_response
    sent = {each.header.key: each.header.raw_value for each in refusal.headers.set_headers}
    assert (refusal.status.code, sent["content-type"], sent["x-should-retry"]) == (403, b"application/json", b"false")
    assert rpc.close() is grpc.StatusCode.OK


def test_a_last_chunk_that_comes_twice_is_handled_once():
    rpc = Rpc(MASK).open_stream()
    last = body("response", chat_chunk(SSN), True)
    rpc.send(last, last)
    data, end = chunk(rpc.take())
    assert (streamed_text(data), end) == ("[US_SSN]", True)
    assert rpc.close() is grpc.StatusCode.OK
    with pytest.raises(ValueError, match="No more responses"):
        rpc.take()
    assert len(rpc.runtime.journal.reports) == 1


def test_a_stream_may_begin_with_the_response():
    rpc = Rpc(MASK)
    rpc.send(headers("response", {":status": "401", "content-type": "application/json"}))
    rpc.send(body("response", json.dumps({"error": SSN}).encode(), True))
    rpc.take()
    assert chunk(rpc.take()) == (b'{"error":"[US_SSN]"}', True)
    assert rpc.close() is grpc.StatusCode.OK


def test_the_rpc_never_ends_with_ok_while_a_body_is_open():
    assert Rpc(MASK).open_stream().close() is grpc.StatusCode.INTERNAL


def test_an_exception_aborts_the_rpc(monkeypatch):
    rpc = Rpc(MASK).open_stream()
    monkeypatch.setattr(OpenAIChat, "read_event", lambda *_: 1 / 0)
    rpc.send(body("response", chat_chunk(SSN)))
    assert rpc.close() is grpc.StatusCode.INTERNAL
    assert rpc.runtime.journal.reports[0].outcome == "not_evaluated"


def test_a_finished_rpc_is_reported_and_then_left_for_envoy_to_reset(monkeypatch):
    """grpcio leaks memory with each status that it can't send."""
    monkeypatch.setattr("extproc.transport.server._LINGER_S", 60)
    messages = [headers("request", {":path": CHAT}, True), headers("response", {":status": "204"}, True)]
    context = Mock(read=AsyncMock(side_effect=messages), write=AsyncMock())
    servicer = Servicer(runtime_for(MASK))

    async def scenario():
        call = asyncio.create_task(servicer.process(None, context))
        await asyncio.sleep(0.05)
        assert (len(servicer.runtime.journal.reports), servicer.sessions, call.done()) == (1, set(), False)

    asyncio.run(scenario())
