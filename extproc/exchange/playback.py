"""Put an exchange through the guard with no proxy, as for recorded traffic."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from extproc.exchange.commands import Respond, SendBody, SendHeaders, Side
from extproc.exchange.exchange import Exchange
from extproc.exchange.leg import Leg
from extproc.exchange.runtime import Runtime
from extproc.vocabulary import Report


@dataclass
class Sent:
    """What left in one direction."""

    headers: dict[str, str] | None = None
    chunks: list[bytes] = field(default_factory=list)

    @property
    def body(self) -> bytes:
        return b"".join(self.chunks)


class Playback:
    """Call `request`, then `response` unless `done`, then `finish`. Each body is given as its chunks."""

    refusal: Respond | None = None

    def __init__(self, runtime: Runtime, headers: Mapping[str, str]) -> None:
        self.exchange = Exchange(runtime, headers, {})
        self.upstream = Sent()
        self.client = Sent()

    @property
    def done(self) -> bool:
        return self.exchange.scene.done

    async def request(self, chunks: Iterable[bytes]) -> None:
        pieces = list(chunks)
        self.exchange.begin_request(not pieces)
        await self._feed(self.exchange.request, pieces)

    async def response(self, headers: Mapping[str, str], chunks: Iterable[bytes]) -> None:
        pieces = list(chunks)
        self.exchange.begin_response(headers, not pieces)
        if self.exchange.response is not None:
            await self._feed(self.exchange.response, pieces)

    def finish(self) -> Report:
        self.exchange.close()
        return self.exchange.scene.report()

    async def _feed(self, leg: Leg, pieces: list[bytes]) -> None:
        for position, piece in enumerate(pieces, 1):
            leg.body(piece, position == len(pieces))
            await self.settle()
        await self.settle()

    async def settle(self) -> None:
        """Run the jobs that are due, and gather the commands."""
        exchange = self.exchange
        await exchange.jobs.run_all(exchange.resume)
        while exchange.commands:
            command = exchange.commands.popleft()
            if isinstance(command, Respond):
                self.refusal = command
                continue
            sent = self.upstream if command.side is Side.REQUEST else self.client
            if isinstance(command, SendBody):
                sent.chunks.append(command.data)
            elif isinstance(command, SendHeaders) and (leg := exchange.leg(command.side)):
                merged = {**leg.headers, **command.changes}
                sent.headers = {name: value for name, value in merged.items() if value is not None}
