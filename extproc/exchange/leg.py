"""One direction of an exchange. Its state is what `receive` does with the next bytes."""

import time
from collections.abc import Callable, Mapping
from typing import ClassVar

from extproc import metrics
from extproc.dialects.document import TooLarge, Unreadable
from extproc.dialects.framing import Frame, Framer
from extproc.dialects.reading import Reading
from extproc.engine.jobs import HEAVY_CHARS, Steps, heavy
from extproc.engine.review import Block
from extproc.engine.stream import Stream
from extproc.exchange.commands import SendBody, SendHeaders, SendTrailers, Side
from extproc.exchange.intake import Intake, Stalled
from extproc.exchange.scene import Scene
from extproc.vocabulary import Refusal, Retraction, Stage

RETRACT_TRAILER = "x-guardrails-retract"
#: About how many times its own size a compressed stream holds.
_PACKING = 16
_KEEP_ALIVE_TICKS = 4
#: Without this, a client that stops half-way would hold its share of the buffer until Envoy's idle timeout.
_STALLED_TICKS = 120
_DESCRIBE_THE_BYTES = ("content-encoding", "content-md5", "content-digest", "digest", "etag", "x-amz-crc32")


def _ignore(data: bytes) -> None:
    pass


class Leg:
    side: ClassVar[Side]
    #: The stage under which a body that can't be read is journalled.
    stage: ClassVar[Stage]

    #: A stream's headers wait until there is text to send, so that it can still be refused.
    holds_headers_for_text: ClassVar[bool] = False
    #: A whole body over this size is read in a thread.
    heavy_bytes: ClassVar[int] = HEAVY_CHARS

    stream: Stream | None = None
    #: All of the body has come.
    ended = False
    #: All of the body has left.
    finished = False
    _has_trailers = False
    _headers_sent = False
    #: No control can change this stream, so its bytes leave as they come.
    _watching = False
    _quiet_ticks = 0
    _idle = False

    def __init__(self, scene: Scene, headers: Mapping[str, str]) -> None:
        self.scene = scene
        self.headers = headers
        self.changes: dict[str, str | None] = {}
        self.receive: Callable[[bytes], None] = _ignore
        self._intake = Intake(scene.runtime)
        self._limit = self._intake.limit

    # What each direction decides for itself.

    def guard_whole(self, body: bytes) -> Steps[None]:
        raise NotImplementedError

    def read_frame(self, frame: Frame) -> Reading:
        raise NotImplementedError

    def refusal_for(self, error: TooLarge | Unreadable) -> Refusal | None:
        """Return the refusal for a body that can't be guarded, or None if it may pass unread."""
        raise NotImplementedError

    def framer_for(self, beginning: bytes) -> Framer | None:
        """Return a framer if a body that was taken to be whole begins like a stream."""
        return None

    def on_finished(self) -> None:
        pass

    # Events.

    def is_heavy(self, data: bytes) -> bool:
        """Say whether these bytes may complete so much of a stream that `body` belongs in a thread."""
        if self.stream is None:
            return False
        size = len(data) * _PACKING if self._intake.inflater else len(data)
        return size + len(self.stream.framer.buffer) > HEAVY_CHARS

    def body(self, data: bytes, end: bool) -> None:
        if not self.ended and not self.scene.done:
            self.ended = end
            try:
                self.receive(data)
            except (TooLarge, Unreadable) as error:
                self.give_up(error)

    def trailers(self) -> None:
        if not self.ended:
            self._has_trailers = True
            self.body(b"", True)

    def tick(self) -> None:
        """Half a second has passed."""
        stream = self.stream
        if self.finished:
            return
        if stream is None:
            self._quiet_ticks += 1
            if self._quiet_ticks == _STALLED_TICKS and self.side is Side.REQUEST and self._is_collecting():
                self.give_up(Stalled(f"no more of the body came for {_STALLED_TICKS // 2} s"))
            return
        self._intake.charge(stream.held_bytes + (kept := stream.channels.kept()))
        if kept > self._limit:
            self.give_up(TooLarge())
        elif stream.held_bytes and not self._watching:
            if self._idle:
                stream.divide(self.scene.dialect.once_only)
                self.flush()
            self._idle = True
            self._quiet_ticks += 1
            if self._quiet_ticks >= _KEEP_ALIVE_TICKS and self._headers_sent:
                self._send(stream.framer.keep_alive)

    def _is_collecting(self) -> bool:
        return not self.ended and not self._headers_sent

    def close(self) -> None:
        self._intake.charge(0)
        self._intake.drop()
        self.receive = _ignore
        if self.stream is not None:
            self.stream.channels.abandon()
            metrics.HOLD_BACK.observe(0 if self._watching else self.stream.most_held_chars)
            self.stream = None

    # Choosing a state.

    def pass_through(self, unsent: bytes = b"") -> None:
        """Send on what is held, and all that follows, unread."""
        self.stream = None
        self.receive = self._pass
        self.send_headers()
        self._pass(self._intake.take() + unsent)

    def end_without_body(self) -> None:
        self.ended = self.finished = True
        self.send_headers()
        self.on_finished()

    def collect(self) -> None:
        self.receive = self._collect
        try:
            self._intake.expect(self.headers.get("content-encoding"))
            length = self.headers.get("content-length", "")
            if length.isdecimal() and int(length) > self._limit:
                raise TooLarge
        except (TooLarge, Unreadable) as error:
            self.give_up(error)

    def guard_stream(self, framer: Framer, can_change: bool) -> None:
        try:
            self._intake.expect(self.headers.get("content-encoding"))
        except Unreadable as error:
            self.give_up(error)
            return
        self._watching = not can_change
        if can_change:
            self.changes |= {name: None for name in ("content-length", "content-encoding") if name in self.headers}
        self.stream = Stream(framer, self.read_frame, self.scene.review, self.scene.dialect.has_choices)
        self.receive = self._watch if self._watching else self._feed
        if self._watching or not self.holds_headers_for_text:
            self.send_headers()

    def restart_as_stream(self, framer: Framer, can_change: bool) -> None:
        held = self._intake.take()
        self._intake.charge(0)
        self.guard_stream(framer, can_change)
        self.receive(held)

    def give_up(self, error: TooLarge | Unreadable, unsent: bytes = b"") -> None:
        scene = self.scene
        why = f"over the limit of {self._limit} bytes" if isinstance(error, TooLarge) else str(error)
        scene.note_unread(self.stage, why)
        if self.stream is not None and not self._watching:
            scene.review.stop(Block("body", self.stage, ("body",), message=f"the stream can't be guarded: {why}"))
            self.flush()
        elif self.stream is None and (refusal := self.refusal_for(error)):
            scene.refuse(refusal)
            self.close()
        else:
            self.pass_through(unsent)

    # The states.

    def _pass(self, data: bytes) -> None:
        if self._intake.charged and not self.ended:
            self._intake.charge(0)
        self._send(data, self.ended)

    def _keep(self, data: bytes) -> bytes:
        self._quiet_ticks = 0
        data = self._intake.add(data)
        if self.side is Side.REQUEST:
            self._intake.require_room()
        return data

    def _collect(self, data: bytes) -> None:
        intake = self._intake
        is_beginning = intake.size < 16
        self._keep(data)
        if is_beginning and (framer := self.framer_for(intake.plain()[:32])):
            self.restart_as_stream(framer, self.can_change())
        elif self.ended:
            if intake.inflater is not None and intake.is_compressed:
                intake.inflater.finish()
            self.receive = _ignore
            self.scene.jobs.start(self._finish_whole())

    def can_change(self) -> bool:
        return True

    def _finish_whole(self) -> Steps[None]:
        started = time.perf_counter()
        if self._intake.size > self.heavy_bytes:
            yield heavy
        try:
            yield from self.guard_whole(self._intake.plain())
        except (TooLarge, Unreadable) as error:
            self.give_up(error)
        self.scene.runtime.latencies.append((self.side, time.perf_counter() - started))
        self._intake.charge(0)

    def send_whole(self, changed: bytes | None) -> None:
        """Send the collected body: as it came, unless it has `changed`."""
        body = self._intake.take() if changed is None else changed
        if changed is not None:
            self._intake.drop()
            self.changes |= {name: None for name in _DESCRIBE_THE_BYTES if name in self.headers}
        # Some upstreams refuse a chunked request. Trailers need one.
        if self._has_trailers:
            self.changes["content-length"] = None
        elif changed is not None or (self.side is Side.REQUEST and "content-length" not in self.headers):
            self.changes["content-length"] = str(len(body))
        self.send_headers()
        self._send(body, True)

    def _feed(self, data: bytes) -> None:
        stream, inflater = self.stream, self._intake.inflater
        assert stream is not None
        self._idle = False
        stream.feed(inflater.feed(data, self._limit) if inflater else data)
        if stream.held_bytes > self._limit:
            raise TooLarge
        if self.ended:
            stream.finish()
        self.flush()

    def _watch(self, data: bytes) -> None:
        assert self.stream is not None
        try:
            self._feed(data)
            self.stream.output()
        except (TooLarge, Unreadable) as error:
            self.give_up(error, data)
        else:
            self._pass(data)

    def flush(self) -> None:
        """Send whatever of a stream may leave by now."""
        stream = self.stream
        if stream is None or self._watching or self.finished:
            return
        data = stream.output()
        if block := self.scene.review.block:
            self.retract(data, block, stream.framer)
        elif self.ended and stream.drained:
            self._send(data, True)
        elif data:
            self._quiet_ticks = 0
            self.scene.commands.append(SendBody(self.side, data, False))

    def retract(self, cleared: bytes, block: Block, framer: Framer) -> None:
        scene = self.scene
        retraction = Retraction(block.message or scene.agent.block_message, block.stage, block.categories, block.checks)
        scene.retracted_by = ",".join(block.checks)
        self.ended = True
        self._send(cleared + scene.dialect.retract(retraction, framer), True)

    # Commands.

    def send_headers(self) -> None:
        if not self._headers_sent:
            self._headers_sent = True
            self.scene.commands.append(SendHeaders(self.side, self.changes))

    def _send(self, data: bytes, end: bool = False) -> None:
        commands = self.scene.commands
        self._quiet_ticks = 0
        if data or (end and not self._has_trailers):
            commands.append(SendBody(self.side, data, end and not self._has_trailers))
        if end:
            if self._has_trailers:
                marked = self.side is Side.RESPONSE and self.scene.retracted_by
                commands.append(SendTrailers(self.side, {RETRACT_TRAILER: self.scene.retracted_by} if marked else {}))
            self.finished = True
            self.on_finished()
