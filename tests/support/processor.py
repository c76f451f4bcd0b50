"""A scripted ext_proc server, for finding out what Envoy itself does.

A script is a generator of replies, given `(messages, context)`. Returning closes the RPC with OK.
"""

from concurrent.futures import ThreadPoolExecutor

import grpc

from extproc.transport import ext_proc_pb2 as pb


def kind(message):
    return message.WhichOneof("request")


def mutation(headers):
    overwrite = pb.HeaderValueOption.OVERWRITE_IF_EXISTS_OR_ADD
    values = [pb.HeaderValue(key=name, raw_value=value.encode()) for name, value in (headers or {}).items()]
    return pb.HeaderMutation(set_headers=[{"header": value, "append_action": overwrite} for value in values])


def headers_reply(side, headers=None):
    return pb.ProcessingResponse(**{f"{side}_headers": {"response": {"header_mutation": mutation(headers)}}})


def body_reply(side, body, end=False, metadata=None):
    streamed = {"body_mutation": {"streamed_response": {"body": body, "end_of_stream": end}}}
    reply = pb.ProcessingResponse(**{f"{side}_body": {"response": streamed}})
    if metadata:
        reply.dynamic_metadata.update({"guardrails": metadata})
    return reply


def trailers_reply(side, trailers=None):
    return pb.ProcessingResponse(**{f"{side}_trailers": {"header_mutation": mutation(trailers)}})


def immediate(status, body=b"", headers=None):
    return pb.ProcessingResponse(
        immediate_response={"status": {"code": status}, "body": body, "headers": mutation(headers)}
    )


def unchanged(message):
    """The full-duplex reply that passes `message` on."""
    side, _, phase = kind(message).partition("_")
    if phase == "body":
        part = getattr(message, kind(message))
        return body_reply(side, part.body, part.end_of_stream)
    return headers_reply(side) if phase == "headers" else trailers_reply(side)


def echo(messages, _context=None):
    yield from map(unchanged, messages)


def echo_until(messages, wanted):
    """For `yield from`: pass everything on up to the first message of that kind, and return it unanswered."""
    for message in messages:
        if kind(message) == wanted:
            return message
        yield unchanged(message)
    return None


def whole_body(messages, side):
    """Read one direction's body without answering any of it."""
    parts = []
    for message in messages:
        parts.append(getattr(message, f"{side}_body"))
        if parts[-1].end_of_stream:
            break
    return b"".join(part.body for part in parts)


class Processor:
    def __init__(self, script=echo):
        self.script = script
        self.received = []
        method = grpc.stream_stream_rpc_method_handler(
            self._process, pb.ProcessingRequest.FromString, pb.ProcessingResponse.SerializeToString
        )
        service = grpc.method_handlers_generic_handler(
            "envoy.service.ext_proc.v3.ExternalProcessor", {"Process": method}
        )
        self._server = grpc.server(ThreadPoolExecutor(8), [service])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def _process(self, messages, context):
        received = self.received
        return self.script((received.append(message) or message for message in messages), context)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()
