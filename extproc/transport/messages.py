"""Envoy's messages to plain values, and commands to Envoy's messages."""

from functools import lru_cache
from typing import Any

from google.protobuf.json_format import MessageToDict

from extproc.exchange.commands import HeaderChanges, Respond, Side
from extproc.transport import ext_proc_pb2 as pb

NAMESPACE = "guardrails"
# The fields around a chunk's data, from the inside out.
_CHUNK_PATH = (
    pb.StreamedBodyResponse.BODY_FIELD_NUMBER,
    pb.BodyMutation.STREAMED_RESPONSE_FIELD_NUMBER,
    pb.CommonResponse.BODY_MUTATION_FIELD_NUMBER,
    pb.BodyResponse.RESPONSE_FIELD_NUMBER,
)
_BODY_FIELDS = pb.ProcessingResponse.REQUEST_BODY_FIELD_NUMBER, pb.ProcessingResponse.RESPONSE_BODY_FIELD_NUMBER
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


def chunk_reply(side: Side, data: bytes, end: bool, more: bytes = b"") -> bytes:
    """The reply of full duplex mode, with `more` fields. Only its envelope is built, so the data is copied once."""
    return b"".join((_envelope(side, len(data), end), data, more))


@lru_cache(maxsize=2048)
def _envelope(side: Side, size: int, end: bool) -> bytes:
    envelope = pb.StreamedBodyResponse(end_of_stream=end).SerializeToString() + _field_head(_CHUNK_PATH[0], size)
    for number in (*_CHUNK_PATH[1:], _BODY_FIELDS[side]):
        envelope = _field_head(number, len(envelope) + size) + envelope
    return envelope


def _field_head(number: int, size: int) -> bytes:
    """The tag and the length of a length-delimited field."""
    head = [number << 3 | 2]
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size])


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
