"""Envoy's messages to plain values, and commands to Envoy's messages."""

from functools import lru_cache
from typing import Any

from google.protobuf.json_format import MessageToDict

from extproc.exchange.commands import HeaderChanges, Respond, Side
from extproc.transport import ext_proc_pb2 as pb

NAMESPACE = "guardrails"
_SMALL_CHUNK = 2048
_OVERWRITE = pb.HeaderValueOption.OVERWRITE_IF_EXISTS_OR_ADD


def read_headers(message: pb.HttpHeaders) -> dict[str, str]:
    pairs = [(each.key, each.raw_value.decode("utf-8", "replace") or each.value) for each in message.headers.headers]
    headers = dict(pairs)
    if len(headers) < len(pairs):
        values: dict[str, list[str]] = {}
        for name, value in pairs:
            values.setdefault(name, []).append(value)
        headers = {name: ",".join(each) for name, each in values.items()}
    return headers


def read_metadata(message: pb.ProcessingRequest) -> dict[str, Any]:
    return {name: MessageToDict(fields) for name, fields in message.metadata_context.filter_metadata.items()}


def _mutate(mutation: pb.HeaderMutation, changes: HeaderChanges) -> None:
    for name, value in changes.items():
        if value is None:
            mutation.remove_headers.append(name)
        else:
            header = pb.HeaderValue(key=name, raw_value=" ".join(value.splitlines()).encode())
            mutation.set_headers.add(header=header, append_action=_OVERWRITE)


def headers_reply(side: Side, changes: HeaderChanges) -> bytes:
    return _headers_reply(side, tuple(changes.items()))


@lru_cache(maxsize=512)
def _headers_reply(side: Side, changes: tuple[tuple[str, str | None], ...]) -> bytes:
    reply = pb.ProcessingResponse()
    response = (reply.response_headers if side else reply.request_headers).response
    response.SetInParent()
    _mutate(response.header_mutation, dict(changes))
    return reply.SerializeToString()


def chunk_reply(side: Side, data: bytes, end: bool) -> bytes:
    """The reply of full duplex mode."""
    if not end and 0 < len(data) <= _SMALL_CHUNK:
        return _envelope(side, len(data)) + data
    return _chunk_reply(side, data, end)


@lru_cache(maxsize=2 * _SMALL_CHUNK)
def _envelope(side: Side, size: int) -> bytes:
    """The chunk is the last thing in its reply, and the bytes before it depend only on its size."""
    return _chunk_reply(side, bytes(size), False)[:-size]


def _chunk_reply(side: Side, data: bytes, end: bool) -> bytes:
    reply = pb.ProcessingResponse()
    chunk = (reply.response_body if side else reply.request_body).response.body_mutation.streamed_response
    chunk.body = data
    if end:
        chunk.end_of_stream = True
    return reply.SerializeToString()


def body_reply(side: Side, data: bytes, changes: HeaderChanges) -> bytes:
    """The reply of the modes in which each piece of a body gets one."""
    reply = pb.ProcessingResponse()
    response = (reply.response_body if side else reply.request_body).response
    response.body_mutation.body = data
    _mutate(response.header_mutation, changes)
    return reply.SerializeToString()


def trailers_reply(side: Side, changes: HeaderChanges) -> bytes:
    reply = pb.ProcessingResponse()
    response = reply.response_trailers if side else reply.request_trailers
    response.SetInParent()
    _mutate(response.header_mutation, changes)
    return reply.SerializeToString()


def immediate_reply(command: Respond) -> bytes:
    reply = pb.ProcessingResponse()
    response = reply.immediate_response
    response.status.code = command.status
    response.body = command.body
    response.details = f"guardrails_{command.code}"
    _mutate(response.headers, command.headers)
    return reply.SerializeToString()


@lru_cache(maxsize=512)
def metadata_part(outcome: str, agent: str | None, retract: str) -> bytes:
    """Return dynamic metadata, to be appended to any reply: protobuf merges messages that are joined."""
    reply = pb.ProcessingResponse()
    fields = {"outcome": str(outcome), "agent": agent, "retract": retract}
    reply.dynamic_metadata.update({NAMESPACE: {name: value for name, value in fields.items() if value}})
    return reply.SerializeToString()
