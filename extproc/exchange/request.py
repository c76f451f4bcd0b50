"""The request: held whole, so that nothing goes upstream before its verdict."""

from extproc.dialects import catalog
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import TooLarge, UnexpectedShape, Unreadable
from extproc.dialects.generic import read_any_request
from extproc.engine.jobs import Steps
from extproc.engine.request import guard_request
from extproc.exchange import admission
from extproc.exchange.commands import Side
from extproc.exchange.intake import Overloaded, Stalled
from extproc.exchange.leg import Leg
from extproc.exchange.looping import guard_loop
from extproc.exchange.payload import Payload, is_textual, media_type, open_any, open_json
from extproc.vocabulary import Refusal, Stage, Traffic

_OURS = "x-guardrails-"
_SIGNED = "the request is signed with SigV4, so it can't be masked; sign it after the guardrail"


class RequestLeg(Leg):
    side = Side.REQUEST
    stage = Stage.INPUT
    # Most of a request is history, which is only parsed. `guard_request` weighs what is left to scan.
    heavy_bytes = 1 << 18

    def begin(self, end: bool) -> None:
        scene, headers = self.scene, self.headers
        self.changes |= {name: None for name in headers if name.startswith(_OURS)}
        if scene.left_alone:
            return self.end_without_body() if end else self.pass_through()
        if "upgrade" in headers or headers.get(":method") == "CONNECT":
            self._upgrade(end)
            if scene.done or scene.left_alone:
                return None
        if scene.guards and "accept-encoding" in headers and not self._is_signed():
            # A compressed stream can't be sent on as it came, and compressing costs the provider's flushes.
            self.changes["accept-encoding"] = "identity"
        if end:
            self.end_without_body()
        elif scene.known or is_textual(media_type(headers.get("content-type", ""))):
            self.collect()
        else:
            self.give_up(Unreadable("the body is not text"))
        return None

    def _upgrade(self, end: bool) -> None:
        scene = self.scene
        protocol = self.headers.get("upgrade", "connect").lower()
        if protocol.startswith("h2c"):
            # Envoy never grants this one; the request goes on as plain HTTP.
            return
        scene.note_unread(self.stage, "an upgraded connection")
        if scene.guards and (scene.known or not scene.agent.fail_open):
            scene.refuse(Refusal(426, "upgrade_not_guarded", "WebSocket traffic can't be guarded; use HTTP"))
        else:
            scene.left_alone = True
            self.end_without_body() if end else self.pass_through()

    def _is_signed(self) -> bool:
        return self.headers.get("authorization", "").startswith("AWS4-")

    def refusal_for(self, error: TooLarge | Unreadable) -> Refusal | None:
        scene = self.scene
        if not scene.guards:
            return None
        if isinstance(error, Overloaded):
            return Refusal(503, "overloaded", "the guardrail is at its memory limit", retry_after_s=1)
        if isinstance(error, Stalled):
            return Refusal(408, "request_timeout", str(error), retry_after_s=1)
        if isinstance(error, TooLarge):
            return Refusal(413, "request_too_large", f"the request is over the limit of {self._limit} bytes")
        if scene.known or self._intake.is_compressed:
            return Refusal(400, "unreadable_request", f"the request can't be read: {error}")
        if scene.agent.fail_open:
            return None
        return Refusal(403, "request_blocked", scene.agent.block_message, "body")

    def guard_whole(self, body: bytes) -> Steps[None]:
        scene = self.scene
        if not body:
            self.send_whole(None)
            return
        payload = self._open(body)
        found = self._read(payload)
        review = scene.review
        if scene.dialect.traffic is Traffic.MODEL and (halt := guard_loop(found, scene)):
            scene.refuse(halt)
            return
        message = admission.limited_message(found, scene)
        changed = False
        if message is None or (yield from admission.involves_agents(message, scene)):
            if found.unread:
                scene.note_partly_read(self.stage, found.unread)
            changed = (yield from guard_request(found, review)) or (payload.ambiguous and scene.guards)
        refusal = None
        if changed and self._is_signed() and self.headers.get("x-amz-content-sha256") != "UNSIGNED-PAYLOAD":
            refusal = Refusal(403, "request_blocked", _SIGNED, next(iter(review.decisions), (None,))[0])
        elif message is not None and not review.block:
            admitted = yield from admission.admit(message, scene)
            refusal = admitted.refusal
            changed |= scene.dialect.mark(payload.box[0], admitted.flags, admitted.wake, admitted.deliver_only)
        if review.flags:
            self.changes |= scene.trust_headers
            scene.response_headers |= scene.trust_headers
        if review.block:
            scene.refuse_for(review.block)
        elif refusal:
            scene.refuse(refusal)
        elif changed:
            self.changes |= scene.dialect.rewritten_headers(payload.box[0])
            self.send_whole(payload.encode(payload.box[0]))
        else:
            self.send_whole(None)

    def _open(self, body: bytes) -> Payload:
        scene = self.scene
        if scene.known and scene.dialect.name != "generic":
            return open_json(body)
        payload = open_any(body, media_type(self.headers.get("content-type", "")))
        if not scene.known and (claimant := catalog.by_body(payload.box[0])):
            scene.known = True
            scene.speak(claimant)
        return payload

    def _read(self, payload: Payload) -> Conversation:
        dialect = self.scene.dialect
        try:
            found = dialect.read_any_request(payload.box[0])
        except UnexpectedShape:
            found = read_any_request(payload.box)
        if not dialect.restores:
            self.scene.review.stand_ins = None
        return found
