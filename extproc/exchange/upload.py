"""A message that is streamed to the backend: admitted on its first line, and paid for as it flows."""

from collections.abc import Mapping

from extproc.dialects.document import TooLarge, Unreadable
from extproc.dialects.framing import Frame, Framer
from extproc.dialects.post import sender_kind
from extproc.dialects.reading import Reading
from extproc.engine.jobs import HEAVY_CHARS, Steps, heavy
from extproc.engine.review import Block
from extproc.engine.stream import Stream
from extproc.exchange import admission
from extproc.exchange.payload import media_type
from extproc.exchange.request import RequestLeg
from extproc.exchange.scene import Scene
from extproc.limits.message import Admission
from extproc.vocabulary import Refusal, Traffic


def request_leg(scene: Scene, headers: Mapping[str, str]) -> RequestLeg:
    if scene.dialect.traffic is Traffic.MESSAGES:
        media = media_type(headers.get("content-type", ""))
        if framer := scene.dialect.upload_framer(media, scene.runtime.settings.max_body_bytes):
            return UploadLeg(scene, headers, framer)
    return RequestLeg(scene, headers)


class UploadLeg(RequestLeg):
    holds_headers_for_text = True

    def __init__(self, scene: Scene, headers: Mapping[str, str], framer: Framer) -> None:
        super().__init__(scene, headers)
        # The probe finds the first line. The upload is then read again from its start.
        self._framer, self._probe = framer, type(framer)(framer.limit)
        self._admission: Admission | None = None
        self._first: Frame | None = None
        self._said: list[str] = []
        self._owed = 0
        self._pumping = False
        self._marked_flags = 0

    def collect(self) -> None:
        self.receive = self._await_first_line
        try:
            self._intake.expect(self.headers.get("content-encoding"))
        except Unreadable as error:
            self.give_up(error)

    def _is_collecting(self) -> bool:
        # An agent may open a message, and then think for minutes.
        return self._first is None and super()._is_collecting()

    def _await_first_line(self, data: bytes) -> None:
        data = self._keep(data)
        if self._first is not None:
            return
        frames = self._probe.feed(data)
        frames += self._probe.finish() if self.ended else []
        self._first = next((frame for frame in frames if frame.value), None)
        if self._first is not None and type(self._first.value[0]) is dict:
            self.scene.jobs.start(self._admit(self._first))
        elif self._first is not None or self.ended:
            raise Unreadable("the first line is not a JSON object")

    def _admit(self, first: Frame) -> Steps[None]:
        scene = self.scene
        post = scene.dialect.read_any_request(first.value[0]).post
        if post is not None and scene.runtime.limiter is not None:
            message = admission.message_of(post, scene, streamed=True)
            scene.left_alone = not (yield from admission.involves_agents(message, scene))
            self._admission = yield from admission.admit(message, scene)
            # Admission has paid for the text of the first line.
            self._owed = -len(post.text)
            if self._admission.refusal:
                scene.refuse(self._admission.refusal)
                return
        if self._intake.size > HEAVY_CHARS:
            yield heavy
        if self._headers_sent:
            # Meanwhile the rest proved unreadable, and has been let through.
            return
        if scene.left_alone:
            self.pass_through()
            return
        if scene.review.flags:
            self.changes |= scene.trust_headers
        try:
            self.restart_as_stream(self._framer, not scene.agent.monitor_only)
        except (TooLarge, Unreadable) as error:
            self.give_up(error)

    def read_frame(self, frame: Frame) -> Reading:
        scene, line = self.scene, frame.value[0]
        if type(line) is not dict:
            found = Reading(scene.dialect.layout)
            found.field(frame.value, 0, sender_kind(scene.dialect.from_person))
            return found
        if (admitted := self._admission) is not None:
            self._admission = None
            self._marked_flags = len(admitted.flags)
            frame.ambiguous |= scene.dialect.mark(line, admitted.flags, admitted.wake, admitted.deliver_only)
        found = scene.dialect.read_upload(line)
        said = [segment.text for segment in found.segments if segment.channel is not None]
        self._said += said
        self._owed += sum(map(len, said))
        return found

    def flush(self) -> None:
        if self.stream is not None and not (self._pumping or self._watching or self.finished or self.scene.done):
            self._pumping = True
            self.scene.jobs.start(self._pump(self.stream))

    def _pump(self, stream: Stream) -> Steps[None]:
        """Send what is cleared, each batch once it is paid for."""
        review = self.scene.review
        while not self.finished and not self.scene.done:
            data, last = stream.output(), self.ended and stream.drained
            if not (data or last or review.block):
                break
            refusal = None if review.block and not data else (yield from self._pay(last and not review.block))
            if refusal:
                data = b""
                review.stop(Block(refusal.blocked_by or "", self.stage, ("agent_limits",), message=refusal.message))
            if review.block and not self._headers_sent:
                admission.refund(self.scene)
                self.scene.refuse(refusal) if refusal else self.scene.refuse_for(review.block)
            elif review.block:
                self.retract(data, review.block, stream.framer)
            else:
                self._send_cleared(data, last)
        self._pumping = False

    def _send_cleared(self, data: bytes, last: bool) -> None:
        flags = tuple(self.scene.review.flags)
        if last and len(flags) > self._marked_flags:
            self.scene.response_headers |= self.scene.trust_headers
            data += b"\n" * (data[-1:] not in (b"", b"\n")) + self.scene.dialect.end_upload(flags, self._framer)
        self.send_headers()
        self._send(data, last)

    def _pay(self, last: bool) -> Steps[Refusal | None]:
        scene, ticket = self.scene, self.scene.ticket
        if ticket is None:
            return None
        if self._owed > 0:
            owed, self._owed = self._owed, 0
            if refusal := (yield from admission.charge(ticket, scene, chars=owed)).refusal:
                return refusal
        if last:
            return (
                yield from admission.conclude(ticket, scene, "".join(self._said), tuple(scene.review.flags))
            ).refusal
        return None

    def on_finished(self) -> None:
        def count() -> Steps[None]:
            yield from self._pay(True)

        if self._watching:
            self.scene.jobs.start(count(), background=True)
