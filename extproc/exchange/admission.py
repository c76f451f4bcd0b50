"""The agent limits' part in an exchange. The limiter waits on the store, so each call to it is a job."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from extproc.dialects.conversation import Conversation
from extproc.dialects.post import Post
from extproc.engine.jobs import Steps
from extproc.exchange.scene import Scene
from extproc.limits.limiter import Limiter, not_evaluated
from extproc.limits.message import Admission, Message, Ticket
from extproc.limits.model_calls import model_call
from extproc.vocabulary import Part, Traffic


def message_of(post: Post, scene: Scene, streamed: bool = False) -> Message:
    return Message(
        scene.caller,
        post.text,
        id=post.id,
        conversation=post.conversation,
        reply_to=post.reply_to,
        forwarded_from=post.forwarded_from,
        wake=post.wake,
        to_agent=post.to_agent,
        streamed=streamed,
    )


def limited_message(found: Conversation, scene: Scene) -> Message | None:
    """Return the request as a message, or None if no limit covers it."""
    if scene.runtime.limiter is None:
        return None
    if found.post is not None:
        return message_of(found.post, scene)
    if not scene.agent.limits.model_calls or scene.dialect.traffic is not Traffic.MODEL:
        return None
    new = [
        segment.text
        for segment in found.segments
        if segment.turn > found.last_answer
        or (segment.turn == found.last_answer and segment.kind.part is Part.TOOL_ARGS)
    ]
    return model_call(scene.runtime.keyring, scene.caller, found.all_said(), "\n".join(new))


def _limiter(scene: Scene) -> Limiter:
    assert scene.runtime.limiter is not None
    return scene.runtime.limiter


def _ask[T](scene: Scene, call: Callable[[], T], late: Callable[[], T]) -> Steps[T]:
    answers: list[T] = []

    async def work() -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(scene.review.plan.timeout_s):
                answers.append(await asyncio.get_running_loop().run_in_executor(scene.runtime.store_threads, call))

    yield work
    return answers[0] if answers else late()


def _decide(scene: Scene, message: Message, call: Callable[[], Admission]) -> Steps[Admission]:
    def call_and_notify() -> Admission:
        # Here, so that a webhook is sent even if nobody is waiting for the answer any more.
        admission = call()
        for notice in admission.notices:
            scene.runtime.journal.notify(notice)
        return admission

    admission = yield from _ask(scene, call_and_notify, partial(not_evaluated, message, scene.agent))
    for decision in admission.decisions:
        scene.review.decide(decision)
    scene.review.flags |= dict.fromkeys(admission.flags)
    return admission


def involves_agents(message: Message, scene: Scene) -> Steps[bool]:
    if message.reaches_agents:
        return True
    return (yield from _ask(scene, partial(_limiter(scene).involves_agents, message), lambda: True))


def admit(message: Message, scene: Scene) -> Steps[Admission]:
    message = replace(message, flags=tuple(scene.review.flags))
    admission = yield from _decide(scene, message, partial(_limiter(scene).admit, message, scene.agent))
    scene.ticket = admission.ticket
    return admission


def charge(ticket: Ticket, scene: Scene, *, chars: int = 0, tokens: int = 0) -> Steps[Admission]:
    call = partial(_limiter(scene).charge, ticket, chars=chars, tokens=tokens)
    return (yield from _decide(scene, ticket.message, call))


def conclude(ticket: Ticket, scene: Scene, text: str, flags: Sequence[str]) -> Steps[Admission]:
    return (yield from _decide(scene, ticket.message, partial(_limiter(scene).conclude, ticket, text, flags)))


def refund(scene: Scene) -> None:
    """The message did not arrive after all."""
    if (ticket := scene.ticket) is not None:
        scene.ticket = None
        scene.jobs.start(_ask(scene, partial(_limiter(scene).refund, ticket), lambda: None), background=True)


def count_tokens(scene: Scene, tokens: int) -> None:
    if scene.ticket is not None and scene.counts_tokens and tokens > 0:
        scene.jobs.start(_charge_tokens(scene.ticket, scene, tokens), background=True)


def _charge_tokens(ticket: Ticket, scene: Scene, tokens: int) -> Steps[None]:
    yield from charge(ticket, scene, tokens=tokens)
