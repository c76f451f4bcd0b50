"""The bytes of one body that a worker holds: as they came, inflated, and counted against its limits."""

from extproc.dialects.document import TooLarge, Unreadable
from extproc.exchange.encoding import Inflater, inflater_for
from extproc.exchange.runtime import Runtime


class Overloaded(Unreadable):
    """The worker holds as many bytes as it may."""


class Stalled(Unreadable):
    """The rest of a body does not come."""


class Intake:
    inflater: Inflater | None = None
    #: After inflating.
    size = 0
    #: This body's share of the runtime's `buffered_bytes`.
    charged = 0
    _received = 0

    def __init__(self, runtime: Runtime) -> None:
        self.limit = runtime.settings.max_body_bytes
        self._runtime = runtime
        self._raw: list[bytes] = []
        self._plain = self._raw

    def expect(self, content_encoding: str | None) -> None:
        if content_encoding and (inflater := inflater_for(content_encoding)):
            self.inflater, self._plain = inflater, []

    def add(self, data: bytes) -> bytes:
        """Keep the next bytes, and return them inflated."""
        self._raw.append(data)
        self._received += len(data)
        self.charge(self.charged + len(data))
        if self._received > self.limit:
            raise TooLarge
        if self.inflater is not None:
            self._plain.append(data := self.inflater.feed(data, self.limit - self.size))
            self.charge(self.charged + len(data))
        self.size += len(data)
        return data

    def require_room(self) -> None:
        # Its own bytes don't count, so that one body always gets through.
        if self._runtime.buffered_bytes - self.charged > self._runtime.settings.max_buffered_bytes:
            raise Overloaded("too many bytes are buffered")

    @property
    def is_compressed(self) -> bool:
        return self.inflater is not None and any(self._raw)

    def plain(self) -> bytes:
        self._plain[:] = [b"".join(self._plain)]
        return self._plain[0]

    def take(self) -> bytes:
        """Return what is kept, as it came, and let go of it."""
        raw = b"".join(self._raw)
        self.drop()
        return raw

    def drop(self) -> None:
        self._raw = self._plain = []

    def charge(self, held: int) -> None:
        self._runtime.buffered_bytes += held - self.charged
        self.charged = held
