"""Read recorded traffic: JSON Lines with one exchange a line, or a HAR file."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TextIO
from urllib.parse import urlencode, urlsplit

from extproc.cli.failure import CommandError

#: A recorder stores a body decoded, so these no longer describe it.
_STALE_HEADERS = frozenset({"content-length", "content-encoding", "transfer-encoding"})
_JSON = "application/json"


class Message(NamedTuple):
    headers: Mapping[str, str]
    #: None if there was one, and the recorder did not keep it.
    body: bytes | None


class Recording(NamedTuple):
    #: Where it is in the file. Nothing else may name it: an id or a path can hold scanned text.
    place: str
    request: Message
    response: Message
    #: How many characters of the file are behind it.
    position: int


_Reader = Callable[[dict[str, Any]], tuple[Message, Message]]
#: Its place, its position, the reader of its form, and its JSON.
_Record = tuple[str, int, _Reader, Any]


class _Malformed(Exception):
    """Says what was expected, and never what was found."""


def read_recordings(file: TextIO, name: str) -> Iterator[Recording]:
    where = name
    try:
        for place, position, read, record in _records(file, name):
            where = f"{name}, {place}"
            yield Recording(place, *read(_object(record, "an exchange")), position)
    except _Malformed as error:
        raise CommandError(f"{where}: {error}") from None
    except UnicodeDecodeError:
        raise CommandError(f"{name} is not UTF-8 text") from None


def _records(file: TextIO, name: str) -> Iterator[_Record]:
    """Lines are read one at a time. A first line that is not a whole exchange begins a document."""
    position = 0
    began = False
    for number, line in enumerate(file, 1):
        position += len(line)
        if not line.strip():
            continue
        if not began and not _is_row(line):
            text = line + file.read()
            yield from _entries(_parse(text, name, number), len(text))
            return
        began = True
        yield f"line {number}", position, _row, _parse(line.rstrip(), name, number)


def _is_row(line: str) -> bool:
    try:
        value = json.loads(line)
    except ValueError, RecursionError:
        return False
    return isinstance(value, dict) and "log" not in value


def _parse(text: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if "\0" in text[:8]:
            raise CommandError(f"{name} is not UTF-8 text") from None
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise CommandError(f"{name}, {where}: not JSON Lines or HAR: {error.msg}") from None
    except ValueError, RecursionError:
        raise CommandError(f"{name}, line {first_line}: the JSON is nested too deep, or a number is too long") from None


def _entries(document: Any, size: int) -> Iterator[_Record]:
    read: _Reader
    match document:
        case {"log": {"entries": list(records)}}:
            read = _har_entry
        case list(records):
            read = _row
        case _:
            raise _Malformed('expected one exchange a line, or a HAR file with a list at "log.entries"')
    for number, record in enumerate(records, 1):
        yield f"entry {number}", size * number // len(records), read, record


def _object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Malformed(f"{what} must be an object")
    return value


def _text(holder: Mapping[str, Any], key: str, default: str | None = None) -> str:
    value = holder.get(key)
    if value in (None, "") and default is not None:
        return default
    if not isinstance(value, str):
        raise _Malformed(f'"{key}" must be a string' if key in holder else f'"{key}" is missing')
    return value


def _status(value: Any) -> str:
    text = str(value).strip().removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) <= 3):
        raise _Malformed('"status" must be an HTTP status code')
    return text


def _headers(pairs: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in pairs:
        if (name := str(name).lower()) not in _STALE_HEADERS:
            headers[name] = f"{headers[name]},{value}" if name in headers else str(value)
    return headers


def _start_line(method: str, url: str) -> dict[str, str]:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise _Malformed("the URL is not valid") from None
    path = f"{parts.path or '/'}?{parts.query}".removesuffix("?") if parts.scheme else url.strip()
    return {":method": method.strip().upper(), ":path": path}


def _bytes(body: Any) -> bytes | None:
    if body is None:
        return None
    # Half an emoji can only be inside a JSON string, where its escape means the same.
    return (body if isinstance(body, str) else json.dumps(body)).encode("utf-8", "backslashreplace")


def _row(row: dict[str, Any]) -> tuple[Message, Message]:
    path = _text(row, "path")
    if "request" not in row and "response" not in row:
        raise _Malformed('"request" and "response" are both missing')
    request = _bytes(row.get("request"))
    method = _text(row, "method", "GET" if request == b"" else "POST")
    if request is None and method.upper() == "GET":
        request = b""
    asked = _headers(_object(row.get("headers") or {}, '"headers"').items())
    answered = {":status": _status(row.get("status") or 200), "content-type": _text(row, "content_type", _JSON)}
    return (
        Message({"content-type": _JSON} | asked | _start_line(method, path), request),
        Message(answered, _bytes(row.get("response"))),
    )


def _har_entry(entry: dict[str, Any]) -> tuple[Message, Message]:
    request = _object(entry.get("request"), '"request"')
    response = _object(entry.get("response") or {}, '"response"')
    sent = _object(request.get("postData") or {}, '"postData"')
    if not sent.get("text") and sent.get("params"):
        sent = {"mimeType": "application/x-www-form-urlencoded", "text": urlencode(_pairs(sent, "params"))}
    received = _object(response.get("content") or {}, '"content"')
    start = _start_line(_text(request, "method"), _text(request, "url"))
    # Browsers write status 0 for a request that got no answer.
    status = _status(response.get("status") or 0)
    answer = _har_message(response, received, received.get("size"), {":status": status})
    return _har_message(request, sent, request.get("bodySize"), start), answer if status != "0" else Message({}, None)


def _pairs(holder: dict[str, Any], key: str) -> list[tuple[str, str]]:
    listed = holder.get(key) or []
    if not isinstance(listed, list):
        raise _Malformed(f'"{key}" must be a list')
    return [(_text(_object(each, f'each of "{key}"'), "name"), str(each.get("value", ""))) for each in listed]


def _har_message(message: dict[str, Any], content: dict[str, Any], size: Any, start: dict[str, str]) -> Message:
    media = _text(content, "mimeType", "")
    headers = ({"content-type": media} if media else {}) | _headers(_pairs(message, "headers")) | start
    text = _text(content, "text", "")
    if not text:
        # Browsers don't keep event streams, and may not know their size either.
        lost = str(size) not in ("None", "0", "-1") or "event" in headers.get("content-type", "")
        return Message(headers, None if lost else b"")
    if _text(content, "encoding", "").lower() != "base64":
        return Message(headers, _bytes(text))
    try:
        return Message(headers, b64decode(text))
    except ValueError:
        raise _Malformed('"text" must be base64, as "encoding" says') from None
