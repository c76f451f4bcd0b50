"""What Envoy does with each kind of reply from a processor. The sidecar's design rests on these facts."""

import socket
import time

import grpc
import h2.connection
import h2.events
import httpx
import pytest

from extproc.transport import ext_proc_pb2 as pb
from tests.support.client import Call, get, post
from tests.support.processor import (
    Processor,
    body_reply,
    echo,
    echo_until,
    headers_reply,
    immediate,
    kind,
    trailers_reply,
    unchanged,
    whole_body,
)
from tests.support.stack import envoy_alone, eventually, http_filter
from tests.support.upstream import Gate, stream, whole

MIB = 1 << 20
MARK = {"x-guardrails-retract": "secrets"}


@pytest.fixture(scope="module")
def shared_processor():
    with Processor() as processor:
        yield processor


@pytest.fixture
def processor(shared_processor):
    shared_processor.script, shared_processor.received = echo, []
    return shared_processor


@pytest.fixture(scope="module")
def url(shared_upstream, shared_processor):
    with envoy_alone(shared_upstream, shared_processor.address) as envoy:
        yield envoy.url


def ext_proc_with(**fields):
    return lambda config: http_filter(config, "ext_proc").update(fields)


def retract(messages, _context):
    yield from echo_until(messages, "response_body")
    yield body_reply("response", b"retracted", end=True, metadata={"retract": "secrets"})
    for _ in messages:
        pass


class TestModes:
    def test_full_duplex_needs_trailers_to_be_sent(self, upstream, processor):
        def skip_trailers(config):
            http_filter(config, "ext_proc")["processing_mode"]["response_trailer_mode"] = "SKIP"

        with (
            pytest.raises(AssertionError, match="did not start"),
            envoy_alone(upstream, processor.address, edit=skip_trailers),
        ):
            pass

    def test_chunks_can_be_held_past_the_message_timeout_joined_and_split(self, upstream, processor):
        def script(messages, _context):
            first = yield from echo_until(messages, "response_body")
            body = first.response_body.body + whole_body(messages, "response")
            time.sleep(0.8)
            yield body_reply("response", body[:2])
            yield body_reply("response", body[2:], end=True)

        processor.script = script
        upstream.reply(stream("a", 0.05, "b", 0.05, "cd"))
        with envoy_alone(upstream, processor.address, edit=ext_proc_with(message_timeout="0.5s")) as envoy:
            reply = post(envoy.url, {})
        assert (reply.body, reply.complete) == (b"abcd", True)

    def test_a_request_can_be_refused_after_its_whole_body_and_nothing_goes_upstream(self, url, upstream, processor):
        def script(messages, _context):
            next(messages)
            yield immediate(403, whole_body(messages, "request").upper())

        processor.script = script
        reply = post(url, body=iter([b"one ", b"two"]))
        assert (reply.status, reply.body) == (403, b"ONE TWO")
        assert upstream.requests == []

    def test_a_response_can_be_refused_after_its_whole_body(self, url, upstream, processor):
        def script(messages, _context):
            yield from echo_until(messages, "response_headers")
            assert whole_body(messages, "response") == b"private"
            yield immediate(403, b"no")

        processor.script = script
        upstream.reply(whole("private"))
        reply = post(url, {})
        assert (reply.status, reply.body, reply.complete) == (403, b"no", True)

    @pytest.mark.parametrize("chosen", [None, "application/json"])
    def test_an_immediate_response_is_plain_text_unless_told(self, url, processor, chosen):
        processor.script = lambda *_: iter([immediate(403, b"{}", chosen and {"content-type": chosen})])
        assert get(url).headers["content-type"] == (chosen or "text/plain")

    def test_full_duplex_drops_content_length_by_default(self, upstream, processor):
        with envoy_alone(upstream, processor.address, edit=ext_proc_with(allow_content_length_header=False)) as envoy:
            post(envoy.url, body="abc")
        assert "content-length" not in upstream.last.headers
        assert upstream.last.headers["transfer-encoding"] == "chunked"

    def test_our_configuration_lets_a_processor_set_the_exact_length(self, url, upstream, processor):
        def script(messages, _context):
            next(messages)
            whole_body(messages, "request")
            yield headers_reply("request", {"content-length": "6"})
            yield body_reply("request", b"longer", end=True)
            yield from echo(messages)

        processor.script = script
        post(url, body="abc")
        assert (upstream.last.headers["content-length"], upstream.last.body) == ("6", b"longer")

    def test_a_stale_length_leaves_the_upstream_waiting(self, url, upstream, processor):
        def script(messages, _context):
            yield unchanged(next(messages))
            whole_body(messages, "request")
            yield body_reply("request", b"a", end=True)
            yield from echo(messages)

        processor.script = script
        with pytest.raises(TimeoutError):
            post(url, body="abc", timeout=0.5)
        assert not eventually(lambda: upstream.requests)[0].complete

    def test_a_buffered_request_goes_with_a_full_duplex_response_and_is_announced(self, upstream, processor):
        def script(messages, _context):
            yield from echo_until(messages, "request_body")
            yield pb.ProcessingResponse(request_body={"response": {"body_mutation": {"body": b"xyz"}}})
            yield from echo(messages)

        processor.script = script
        upstream.reply(stream("a", "b"))
        with envoy_alone(upstream, processor.address, request_body_mode="BUFFERED") as envoy:
            assert post(envoy.url, body="abc").body == b"ab"
        modes = processor.received[0].protocol_config
        assert (modes.request_body_mode, modes.response_body_mode) == (
            modes.BUFFERED,
            modes.FULL_DUPLEX_STREAMED,
        )
        assert upstream.last.body == b"xyz"

    def test_a_stream_begins_at_the_response_when_an_earlier_filter_replied(self, upstream, processor):
        def deny_first(config):
            manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]
            rbac = {"@type": "type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC", "rules": {}}
            manager["typed_config"]["http_filters"].insert(0, {"name": "deny", "typed_config": rbac})

        with envoy_alone(upstream, processor.address, edit=deny_first) as envoy:
            assert get(envoy.url).status == 403
        assert kind(processor.received[0]) == "response_headers"

    def test_header_values_arrive_as_bytes(self, url, upstream, processor):
        get(f"{url}/path")
        path = next(each for each in processor.received[0].request_headers.headers.headers if each.key == ":path")
        assert (path.raw_value, path.value) == (b"/path", "")

    def test_the_last_body_message_can_be_empty(self, url, upstream, processor):
        gate = Gate()
        upstream.reply(stream("all", gate))
        call = Call(url, {}).read_until(b"all")
        gate.open()
        call.finish()
        assert processor.received[-1].response_body == pb.HttpBody(body=b"", end_of_stream=True)


class TestEndingEarly:
    @staticmethod
    def interrupt(url, upstream, processor, ending):
        """Pass one chunk, do `ending` at the second, then let the upstream offer the rest."""

        def script(messages, context):
            yield unchanged((yield from echo_until(messages, "response_body")))
            next(messages)
            yield from ending(messages, context)

        processor.script = script
        gate = Gate()
        upstream.reply(stream("one ", gate, "two ", 1, "unscanned"))
        call = Call(url, {}).read_until(b"one ")
        gate.open()
        return call.finish()

    @staticmethod
    def abort(_messages, context):
        context.abort(grpc.StatusCode.INTERNAL, "scripted")

    def test_a_last_chunk_ends_it_cleanly_and_cancels_the_upstream(self, url, upstream, processor):
        call = self.interrupt(url, upstream, processor, lambda *_: [body_reply("response", b"end", end=True)])
        assert (call.body, call.complete) == (b"one end", True)
        assert upstream.last.wait_cancelled()

    def test_an_immediate_response_after_the_headers_breaks_the_transfer(self, url, upstream, processor):
        call = self.interrupt(url, upstream, processor, lambda *_: [immediate(403, b"no")])
        assert (call.status, call.body, call.complete) == (200, b"one ", False)
        assert upstream.last.wait_cancelled()

    @pytest.mark.parametrize("allow", [False, True])
    def test_an_abort_breaks_the_transfer_whatever_the_failure_mode(self, upstream, processor, allow):
        with envoy_alone(upstream, processor.address, edit=ext_proc_with(failure_mode_allow=allow)) as envoy:
            call = self.interrupt(envoy.url, upstream, processor, self.abort)
            assert (call.body, call.complete) == (b"one ", False)
            assert upstream.last.wait_cancelled()

    def test_closing_with_ok_lets_the_rest_through_unscanned(self, url, upstream, processor):
        call = self.interrupt(url, upstream, processor, lambda *_: [])
        assert call.body.endswith(b"unscanned")
        assert not upstream.last.wait_cancelled()

    def test_a_trailers_reply_that_was_not_asked_for_lets_the_rest_through(self, url, upstream, processor):
        def ending(messages, _context):
            yield trailers_reply("response", MARK)
            for _ in messages:
                pass

        call = self.interrupt(url, upstream, processor, ending)
        assert call.body.endswith(b"unscanned")
        assert not upstream.last.wait_cancelled()

    def test_closing_after_the_request_skips_the_response(self, url, upstream, processor):
        def script(messages, _context):
            yield unchanged(next(messages))
            yield body_reply("request", whole_body(messages, "request"), end=True)

        processor.script = script
        upstream.reply(stream("a", "b", before=[0.2]))
        reply = post(url, {})
        assert (reply.body, reply.complete) == (b"ab", True)


class TestRetractionTrailer:
    def test_metadata_on_the_last_chunk_becomes_the_only_trailer(self, url, upstream, processor):
        processor.script = retract
        upstream.reply(stream("key", Gate()))
        reply = post(url, {})
        assert (reply.body, reply.trailers, reply.complete) == (b"retracted", MARK, True)
        assert upstream.last.wait_cancelled()

    def test_it_arrives_over_http2(self, url, upstream, processor):
        processor.script = retract
        upstream.reply(stream("key", Gate()))
        http, events = h2.connection.H2Connection(), []
        http.initiate_connection()
        head = {":method": "GET", ":scheme": "http", ":authority": "proxy", ":path": "/"}
        http.send_headers(1, list(head.items()), end_stream=True)
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 10) as connection:
            while not any(isinstance(event, h2.events.StreamEnded) for event in events):
                connection.sendall(http.data_to_send())
                events += http.receive_data(connection.recv(1 << 16))
        trailers = [event.headers for event in events if isinstance(event, h2.events.TrailersReceived)]
        assert trailers == [[(b"x-guardrails-retract", b"secrets")]]

    def test_a_client_that_ignores_trailers_reads_the_response(self, url, upstream, processor):
        processor.script = retract
        upstream.reply(stream("key", Gate()))
        assert httpx.post(url, json={}, trust_env=False).content == b"retracted"

    def test_without_the_two_filters_there_is_none(self, upstream, processor):
        processor.script = retract
        upstream.reply(stream("key", Gate()))
        with envoy_alone(upstream, processor.address, retraction_trailer=False) as envoy:
            reply = post(envoy.url, {})
        assert (reply.body, reply.trailers) == (b"retracted", {})

    @pytest.mark.parametrize("answer", [stream("a", "b"), whole("ab")], ids=["streamed", "whole"])
    def test_other_responses_get_none(self, url, upstream, processor, answer):
        upstream.reply(answer)
        reply = post(url, {})
        assert (reply.body, reply.trailers, reply.complete) == (b"ab", {}, True)

    def test_a_processor_can_add_to_the_upstreams_own_trailers(self, url, upstream, processor):
        def script(messages, _context):
            yield from echo_until(messages, "response_trailers")
            yield trailers_reply("response", MARK)

        processor.script = script
        upstream.reply(stream("a", trailers={"x-usage": "7"}))
        assert post(url, {}).trailers == {"x-usage": "7"} | MARK


class TestSizes:
    def test_32_mib_can_be_held_and_released_at_once_in_both_directions(self, url, upstream, processor):
        def script(messages, _context):
            for side in ("request", "response"):
                next(messages)
                body = whole_body(messages, side)
                yield headers_reply(side)
                yield body_reply(side, body, end=True)

        processor.script = script
        body = bytes(range(256)) * (32 * MIB // 256)
        upstream.reply(lambda request: whole(request.body))
        reply = post(url, body=body)
        assert (reply.status, reply.complete, reply.body == body) == (200, True, True)

    def test_a_buffered_body_can_exceed_grpcs_default_message_limit(self, upstream, processor):
        with envoy_alone(upstream, processor.address, request_body_mode="BUFFERED") as envoy:
            assert post(envoy.url, body=bytes(5 * MIB)).status == 500
        assert [kind(message) for message in processor.received] == ["request_headers"]

    def test_a_route_timeout_cuts_an_answer_that_is_still_flowing(self, upstream, processor):
        def with_timeout(config):
            manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]
            route = manager["typed_config"]["route_config"]["virtual_hosts"][0]["routes"][0]["route"]
            assert route["timeout"] == "0s"
            route["timeout"] = "0.5s"

        upstream.reply(stream(*["word ", 0.05] * 100))
        with envoy_alone(upstream, processor.address, edit=with_timeout) as envoy:
            assert not post(envoy.url, {}).complete

    def test_every_stream_of_an_envoy_thread_shares_one_connection(self, url, upstream, processor):
        peers = []
        processor.script = lambda messages, context: peers.append(context.peer()) or echo(messages)
        upstream.default = stream("a", Gate())
        calls = [Call(url, {}) for _ in range(4)]
        for call in calls:
            call.close()
        assert (len(peers), len(set(peers))) == (4, 1)
