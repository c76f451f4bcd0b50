"""The exchange's face to the transport."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from extproc.engine.jobs import Job
from extproc.exchange.commands import Side
from extproc.exchange.leg import Leg
from extproc.exchange.response import ResponseLeg
from extproc.exchange.runtime import Runtime
from extproc.exchange.scene import Scene
from extproc.exchange.upload import request_leg
from extproc.vocabulary import Refusal, Stage


class Sight(NamedTuple):
    """What the proxy's configuration keeps from us. Each reason is for the operator to read."""

    no_request_body: str | None = None
    no_response_body: str | None = None
    headers_go_first: bool = False


FULL_SIGHT = Sight()


class Exchange:
    response: ResponseLeg | None = None
    _reported = False

    def __init__(
        self,
        runtime: Runtime,
        headers: Mapping[str, str],
        metadata: Mapping[str, Any],
        sight: Sight = FULL_SIGHT,
    ) -> None:
        self.scene = scene = Scene(runtime, headers, metadata)
        self.commands = scene.commands
        self.jobs = scene.jobs
        self.request = request_leg(scene, headers)
        self._sight = sight

    def begin_request(self, end: bool) -> None:
        scene, sight = self.scene, self._sight
        if sight.no_response_body and scene.needs_response:
            self.blind(Side.RESPONSE, sight.no_response_body)
        if sight.no_request_body and not end:
            self.blind(Side.REQUEST, sight.no_request_body)
        elif sight.headers_go_first and scene.dialect.text_in_headers:
            self.blind(Side.REQUEST, "the request's headers hold text, and Envoy sends them ahead of the body")
        if not scene.done:
            self.request.begin(end or bool(sight.no_request_body))

    def begin_response(self, headers: Mapping[str, str], end: bool) -> None:
        if self.response is None and not self.scene.done:
            self.response = ResponseLeg(self.scene, headers)
            self.response.begin(end or bool(self._sight.no_response_body))

    def leg(self, side: Side) -> Leg | None:
        return self.request if side is Side.REQUEST else self.response

    def blind(self, side: Side, why: str) -> None:
        """A body is out of our sight. Refuse it if anything depends on seeing it."""
        scene = self.scene
        if scene.left_alone or scene.done:
            return
        scene.note_unread(Stage.INPUT if side is Side.REQUEST else Stage.OUTPUT, why)
        if scene.guards and (side is Side.REQUEST or scene.binds_response or not scene.agent.fail_open):
            scene.refuse(Refusal(500, "guardrail_misconfigured", f"this traffic can't be guarded: {why}"))

    def resume(self, job: Job) -> None:
        """A job's work is done."""
        if job.background or not self.scene.done or self.delivered:
            self.jobs.start(job.steps, job.background)
            self.request.flush()
            if self.response is not None:
                self.response.flush()

    @property
    def delivered(self) -> bool:
        """The client has the upstream's whole answer. Verdicts that come now are only journalled."""
        return self.response is not None and self.response.finished and self.scene.review.block is None

    def failed(self, why: str) -> None:
        """The transport is about to break the exchange off."""
        self.scene.note_unread(Stage.INPUT if self.response is None else Stage.OUTPUT, why)

    def tick(self) -> None:
        if not self.scene.done:
            self.request.tick()
            if self.response is not None:
                self.response.tick()

    def close(self) -> None:
        """Let go of the bodies, and tell the journal. Call it once no job is left."""
        if self._reported:
            return
        self._reported = True
        scene = self.scene
        self.request.close()
        if self.response is not None:
            self.response.close()
        scene.runtime.journal.record(scene.report())
