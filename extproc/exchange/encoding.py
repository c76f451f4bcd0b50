"""Inflate a body as it arrives, as one stream and in bounded memory."""

import zlib
from functools import partial

from extproc.dialects.document import TooLarge, Unreadable

#: The libraries copy what follows the end of a member, so a body of many members goes in pieces of this size.
_SIP = 1 << 14


class _Zlib:
    def __init__(self, name: str) -> None:
        self._gzip = name != "deflate"
        self._head = b""
        self._stream: zlib._Decompress | None = None

    def step(self, data: bytes, room: int) -> bytes:
        data, self._head = self._head + data, b""
        out = []
        while data and room >= 0:
            if self._stream is None or self._stream.eof:
                if len(data) < 2:
                    self._head = data
                    break
                # "deflate" comes both with zlib's wrapper, as specified, and without.
                wrapped = data[0] & 15 == 8 and int.from_bytes(data[:2]) % 31 == 0
                self._stream = zlib.decompressobj(31 if self._gzip else 15 if wrapped else -15)
            out.append(self._stream.decompress(data, room + 1))
            room -= len(out[-1])
            data = self._stream.unused_data
        return b"".join(out)

    def complete(self) -> bool:
        return not self._head and self._stream is not None and self._stream.eof


class _Brotli:
    def __init__(self, _name: str) -> None:
        import brotli

        self._stream = brotli.Decompressor()

    def step(self, data: bytes, room: int) -> bytes:
        return bytes(self._stream.process(data, output_buffer_limit=room + 1))

    def complete(self) -> bool:
        return bool(self._stream.is_finished())


class _Zstd:
    def __init__(self, _name: str) -> None:
        from compression import zstd

        self._new = partial(zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: 25})
        self._stream = self._new()

    def step(self, data: bytes, room: int) -> bytes:
        out = []
        while data and room >= 0:
            if self._stream.eof:
                self._stream = self._new()
            out.append(self._stream.decompress(data, room + 1))
            room -= len(out[-1])
            data = self._stream.unused_data
        return b"".join(out)

    def complete(self) -> bool:
        return self._stream.eof


_CODINGS: dict[str, type[_Zlib | _Brotli | _Zstd]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}
_MAX_CODINGS = 2


class Inflater:
    def __init__(self, names: list[str]) -> None:
        if len(names) > _MAX_CODINGS or not _CODINGS.keys() >= set(names):
            raise Unreadable("the content encoding is not gzip, deflate, br or zstd")
        self._codings = [_CODINGS[name](name) for name in reversed(names)]

    def feed(self, data: bytes, room: int) -> bytes:
        """Return what `data` inflates to. Raise TooLarge if that is over `room` bytes."""
        for coding in self._codings:
            out, left = [], room
            for start in range(0, len(data), _SIP):
                try:
                    out.append(coding.step(data[start : start + _SIP], left))
                except Exception:
                    raise Unreadable("the body is not valid in its content encoding") from None
                left -= len(out[-1])
                if left < 0:
                    raise TooLarge
            data = b"".join(out)
        return data

    def finish(self) -> None:
        if not all(coding.complete() for coding in self._codings):
            raise Unreadable("the compressed body is cut short")


def inflater_for(content_encoding: str) -> Inflater | None:
    names = [name for part in content_encoding.lower().split(",") if (name := part.strip()) not in ("", "identity")]
    return Inflater(names) if names else None
