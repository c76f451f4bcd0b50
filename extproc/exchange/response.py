"""The response: a stream is guarded as it flows, and anything else is held whole."""

from extproc.dialects.document import TooLarge, UnexpectedShape, Unreadable
from extproc.dialects.framing import Frame, Framer
from extproc.dialects.generic import read_any_response
from extproc.dialects.reading import Reading
from extproc.engine.jobs import Steps
from extproc.engine.texts import guard_response
from extproc.exchange import admission
from extproc.exchange.commands import Side
from extproc.exchange.leg import Leg
from extproc.exchange.payload import is_textual, media_type, open_any
from extproc.vocabulary import Refusal, Stage


class ResponseLeg(Leg):
    side = Side.RESPONSE
    stage = Stage.OUTPUT

    def begin(self, end: bool) -> None:
        scene, headers = self.scene, self.headers
        self.changes |= scene.response_headers
        self._succeeded = headers.get(":status", "200").startswith("2")
        self._media = media_type(headers.get("content-type", ""))
        if self._media and "json" not in self._media:
            scene.confirm_dialect(None)
        if not self._succeeded:
            admission.refund(scene)
        has_text = scene.needs_response and (scene.dialect.answers_in_text or not self._succeeded)
        if end:
            self.end_without_body()
        elif not has_text and not scene.counts_tokens:
            self.pass_through()
        elif framer := scene.dialect.framer(self._media, headers, self._limit):
            self.guard_stream(framer, self.can_change())
        elif scene.known or is_textual(self._media):
            self.collect()
        else:
            self.give_up(Unreadable("the body is not text"))

    def can_change(self) -> bool:
        return self.scene.binds_response

    def framer_for(self, beginning: bytes) -> Framer | None:
        return self.scene.dialect.framer_for(beginning, self._limit) if self.scene.known else None

    def on_finished(self) -> None:
        self.scene.done = True
        if self.stream is not None:
            admission.count_tokens(self.scene, self.stream.tokens)

    def refusal_for(self, error: TooLarge | Unreadable) -> Refusal | None:
        scene = self.scene
        readable = scene.known or is_textual(self._media)
        if not scene.guards or (scene.agent.fail_open and not (readable and self.can_change())):
            return None
        if isinstance(error, TooLarge):
            return Refusal(502, "response_too_large", f"the response is over the limit of {self._limit} bytes")
        if readable:
            return Refusal(502, "unreadable_response", f"the response can't be read: {error}")
        return Refusal(403, "request_blocked", scene.agent.block_message, "body")

    def read_frame(self, frame: Frame) -> Reading:
        value = frame.value[0]
        dialect = self.scene.dialect
        found = dialect.read_event(value, frame.name) if type(value) is dict else dialect.read_other(frame)
        if found.unread:
            self.scene.note_partly_read(self.stage, found.unread)
        return found

    def guard_whole(self, body: bytes) -> Steps[None]:
        scene = self.scene
        payload = open_any(body, self._media)
        scene.confirm_dialect(payload.box[0])
        try:
            found = scene.dialect.read_any_response(payload.box[0])
        except UnexpectedShape:
            found = read_any_response(payload.box, scene.dialect.response_kind)
        if found.unread:
            scene.note_partly_read(self.stage, found.unread)
        admission.count_tokens(scene, found.tokens)
        changed = yield from guard_response(found, scene.review, self._succeeded)
        if scene.review.flags:
            self.changes |= scene.trust_headers
        if scene.review.block:
            scene.refuse_for(scene.review.block)
        elif changed or (payload.ambiguous and self.can_change()):
            self.send_whole(payload.encode(payload.box[0]))
        else:
            self.send_whole(None)
