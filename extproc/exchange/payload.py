"""A whole body, opened for reading and closed again after it was edited."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from extproc.dialects.document import Unreadable, dumps, parse

_FORM = "application/x-www-form-urlencoded"
_TEXTUAL = re.compile(rf"text/.*|.*(?:json|jsonl|xml|yaml|graphql|javascript)(?:-[\d.]+)?|{_FORM}|")


class Payload(NamedTuple):
    #: A list of one, so that a bare string can be written back too.
    box: list[Any]
    encode: Callable[[Any], bytes]
    #: A key came twice, so the original bytes must not be forwarded.
    ambiguous: bool = False


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_textual(media: str) -> bool:
    return _TEXTUAL.fullmatch(media) is not None


def open_json(body: bytes) -> Payload:
    value, ambiguous = parse(body)
    # A bare number has no string to scan, so it is taken as text.
    return Payload([value], dumps, ambiguous) if type(value) in (dict, list, str) else _open_text(body)


def open_any(body: bytes, media: str) -> Payload:
    """Open JSON, a form or plain text. Raise Unreadable for anything else."""
    try:
        return open_json(body)
    except Unreadable:
        if b"\0" in body:
            raise Unreadable("the body is not text") from None
    if media == _FORM and b"=" in body and not re.search(rb"\s", body.strip()):
        pairs = parse_qsl(body.decode("utf-8", "surrogateescape"), keep_blank_values=True, errors="surrogateescape")
        return Payload([[[name, {name: value}] for name, value in pairs]], _encode_form)
    return _open_text(body)


def _open_text(body: bytes) -> Payload:
    return Payload([body.decode("utf-8", "surrogateescape")], lambda text: text.encode("utf-8", "surrogateescape"))


def _encode_form(pairs: list[Any]) -> bytes:
    return urlencode([(name, *value.values()) for name, value in pairs], errors="surrogateescape").encode()
