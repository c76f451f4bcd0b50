"""The loop guard's part in an exchange."""

import logging

from msgspec.structs import astuple

from extproc.dialects.conversation import Conversation
from extproc.dialects.document import dumps
from extproc.exchange.scene import Scene
from extproc.limits.loop import depth, judge_loop
from extproc.vocabulary import Action, Decision, Notice, Outcome, Refusal, Stage

log = logging.getLogger(__name__)

CHECK = "multi_agent_guard"


def guard_loop(found: Conversation, scene: Scene) -> Refusal | None:
    limits = scene.agent.loop
    if limits.mode == "off":
        return None
    try:
        trajectory = found.trajectory
        reached, halt = depth(trajectory, limits), judge_loop(trajectory, limits)
    except Exception:
        log.exception("the loop guard failed")
        scene.review.decide(Decision(Stage.INPUT, CHECK, CHECK, Action.BLOCK, Outcome.NOT_EVALUATED, True))
        return None
    scene.response_headers["x-ace-multi-agent-depth"] = str(reached)
    if halt is None:
        return None
    enforced = limits.mode == "prod"
    scene.response_headers["x-ace-multi-agent-halt"] = halt.reason
    scene.review.decide(
        Decision(Stage.INPUT, CHECK, CHECK, Action.BLOCK, Outcome.HALTED, enforced, detail=halt.message)
    )
    if not enforced:
        return None
    if scene.agent.webhooks:
        caller = scene.caller
        data = {"agent": caller.agent, "user": caller.user, "conversation": caller.conversation}
        data |= {"reason": halt.reason, "message": halt.message}
        # A retry of the request is the same event; another agent's identical loop is not.
        said = found.last_said.text if found.last_said else ""
        last = [astuple(call) for call in trajectory.calls[-1:]]
        key = scene.runtime.keyring.fingerprint(dumps([data, said, last]).decode())
        details = data | {"depth": reached, "request_id": scene.review.request_id}
        scene.runtime.journal.notify(Notice("agent.halted", key, details, scene.agent.webhooks))
    return Refusal(429, "agent_loop_halted", halt.message, CHECK)
