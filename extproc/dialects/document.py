"""JSON that survives a round trip with its values unchanged."""

import json
from typing import Any

import jiter
import msgspec

MAX_DEPTH = 200


class Unreadable(Exception):
    """A body does not decode. The message says why, and never quotes the body."""


class UnexpectedShape(Exception):
    """Valid JSON that is not what the API takes. It is scanned string by string."""


class TooLarge(Exception):
    """A body, or one frame of a stream, is over the limit."""


def parse(data: bytes) -> tuple[Any, bool]:
    """Return the value, and whether a key came twice. Such bytes must not be forwarded: parsers disagree."""
    try:
        value = jiter.from_json(
            data,
            allow_inf_nan=False,
            cache_mode="keys",
            catch_duplicate_keys=True,
            float_mode="lossless-float",
        )
    except ValueError as error:
        if "recursion limit" in str(error):
            raise Unreadable(f"the JSON is nested over {MAX_DEPTH} deep") from None
        return _parse_leniently(data)
    return value, False


def _parse_leniently(data: bytes) -> tuple[Any, bool]:
    """Read what real clients send and strict parsers refuse: a BOM, NaN, half an emoji, a key twice."""
    repeated = False

    def build(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeated
        built = dict(pairs)
        repeated |= len(built) != len(pairs)
        return built

    try:
        value = json.loads(data, object_pairs_hook=build, parse_float=msgspec.Raw, parse_constant=msgspec.Raw)
    except json.JSONDecodeError as error:
        raise Unreadable(f"invalid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None
    except UnicodeDecodeError as error:
        raise Unreadable(f"invalid {error.encoding.upper()} at byte {error.start}") from None
    except ValueError:
        raise Unreadable("a number in the JSON has too many digits") from None
    except RecursionError:
        raise Unreadable(f"the JSON is nested over {MAX_DEPTH} deep") from None
    _check_depth(value)
    return value, repeated


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return
    raise Unreadable(f"the JSON is nested over {MAX_DEPTH} deep")


def loads(data: bytes | str) -> Any:
    return parse(data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data)[0]


def _as_written(number: Any) -> msgspec.Raw:
    return msgspec.Raw(bytes(number))


_ENCODERS = (
    msgspec.json.Encoder(enc_hook=_as_written),
    msgspec.json.Encoder(enc_hook=_as_written, order="sorted"),
)


def dumps(value: Any, sort: bool = False) -> bytes:
    try:
        return _ENCODERS[sort].encode(value)
    except UnicodeEncodeError:
        return _dump_surrogates(value, sort)


def _dump_surrogates(value: Any, sort: bool) -> bytes:
    if isinstance(value, dict):
        keys = sorted(value) if sort else value
        return b"{%b}" % b",".join(dumps(key) + b":" + _dump_surrogates(value[key], sort) for key in keys)
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(_dump_surrogates(item, sort) for item in value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")
    return _ENCODERS[sort].encode(value)
