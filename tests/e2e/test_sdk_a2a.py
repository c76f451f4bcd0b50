"""The official A2A client and server, in both versions and both bindings, with Envoy between them."""

import asyncio
from uuid import uuid4

import httpx
import pytest
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers.proto_helpers import get_artifact_text, get_message_text, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, GetTaskRequest, Part, Role, SendMessageRequest
from a2a.utils.errors import A2AError
from starlette.applications import Starlette

from tests.support.asgi import serving
from tests.support.play import SSN, control, policy
from tests.support.stack import Stack

IDENTITY = {"agent": {"header": "x-agent-id"}, "user": {"header": "x-user-id"}}
BUILT_IN = {"identity": IDENTITY}
BLOCKS = policy(control("pii", "output", "block"), block_message="Not that.", identity=IDENTITY)
PIECES = ("Fine. ", f"It is {SSN[:5]}", f"{SSN[5:]}, they say.")
MASKED = "Fine. It is [US_SSN], they say."
received = []


class Clerk(AgentExecutor):
    async def execute(self, context, event_queue):
        received.append(context.get_user_input())
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        for position, piece in enumerate(PIECES):
            await updater.add_artifact([Part(text=piece)], "answer", append=position > 0)
        await updater.complete(updater.new_agent_message([Part(text=f"Sent {SSN}")]))

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def card(*interfaces):
    return AgentCard(name="clerk", capabilities=AgentCapabilities(streaming=True), supported_interfaces=interfaces)


@pytest.fixture(scope="module")
def stack():
    handler = DefaultRequestHandler(Clerk(), InMemoryTaskStore(), card())
    routes = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
    app = Starlette(routes=routes + create_rest_routes(handler, enable_v0_3_compat=True))
    with serving(app) as url, Stack(url) as stack:
        yield stack


@pytest.fixture(params=["JSONRPC 1.0", "JSONRPC 0.3", "HTTP+JSON 1.0", "HTTP+JSON 0.3"])
def talk(request, stack):
    """`talk(rules, use)` returns what `use(client)` does."""
    binding, version = request.param.split()
    interface = AgentInterface(url=stack.url, protocol_binding=binding, protocol_version=version)

    def talk(rules, use, streaming=True, caller="x-agent-id"):
        async def run():
            async with httpx.AsyncClient(headers={caller: "kim"}, trust_env=False) as http:
                config = ClientConfig(streaming=streaming, httpx_client=http, supported_protocol_bindings=[binding])
                return await use(ClientFactory(config).create(card(interface)))

        received.clear()
        stack.set_policy(rules)
        return asyncio.run(run())

    return talk


def sending(text, got, context=None):
    async def use(client):
        message = new_text_message(text, role=Role.ROLE_USER, context_id=context or uuid4().hex)
        async for event in client.send_message(SendMessageRequest(message=message)):
            got.append(event)
        return await client.get_task(GetTaskRequest(id=got[0].task.id))

    return use


def streamed_text(events):
    return "".join(get_artifact_text(event.artifact_update.artifact) for event in events)


def test_an_agents_message_the_stream_and_the_stored_task_are_masked(talk):
    task = talk(BUILT_IN, sending(f"Look up {SSN}", got := []))
    assert received == ["Look up [US_SSN]"]
    assert streamed_text(got) == get_artifact_text(task.artifacts[0], "") == MASKED
    assert get_message_text(task.status.message) == "Sent [US_SSN]"


def test_a_persons_words_are_left_alone_and_a_whole_answer_is_masked(talk):
    task = talk(BUILT_IN, sending(f"Mine is {SSN}", got := []), streaming=False, caller="x-user-id")
    assert received == [get_message_text(task.history[0])] == [f"Mine is {SSN}"]
    assert get_artifact_text(got[0].task.artifacts[0], "") == MASKED


@pytest.mark.parametrize("streaming", [True, False])
def test_a_refusal_raises_with_our_message(talk, streaming):
    with pytest.raises(A2AError, match=r"Not that\."):
        talk(BLOCKS, sending(SSN, []), streaming)
    assert received == []


def test_a_retraction_raises_with_our_message(talk):
    with pytest.raises(A2AError, match=r"Not that\."):
        talk(BLOCKS, sending("hello", got := []))
    assert streamed_text(got) == "Fine. "


def test_an_agent_that_repeats_itself_is_stopped(talk):
    async def repeat(client):
        context = uuid4().hex
        for _ in range(3):
            await sending("ping", [], context)(client)

    with pytest.raises(A2AError, match="repe"):
        talk(BUILT_IN, repeat, streaming=False)
    assert received == ["ping", "ping"]
