"""The official MCP client and server, with Envoy between them."""

import asyncio
import json
from typing import Annotated

import pytest
from mcp import Client, MCPError
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import BaseModel, Field

from tests.support.asgi import serving
from tests.support.play import CARD, SSN, control, policy
from tests.support.stack import Stack

MASKS = policy(control("pii", ["retrieval", "tool_result", "output"], "redact"))
BLOCKS = policy(control("pii", ["retrieval", "tool_result", "output"], "block"), block_message="Not that.")


class Customer(BaseModel):
    email: str
    card: int
    age: int


class Events(EventStore):
    def __init__(self):
        self.events = []
        self.resumed = 0

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        self.resumed += 1
        seen = int(last_event_id)
        stream_id = self.events[seen - 1][0]
        for number, (stream, message) in enumerate(self.events[seen:], seen + 1):
            if stream == stream_id and message is not None:
                await send_callback(EventMessage(message, str(number)))
        return stream_id


server = MCPServer("customers")
events = Events()
received = []


@server.tool(description="Find a customer, such as kim@example.org.")
def customer() -> Customer:
    return Customer(email="kim@example.org", card=int(CARD), age=40)


@server.tool()
def note(about: Annotated[str, Field(json_schema_extra={"x-mcp-header": "About"})], ctx: Context) -> str:
    received.append((about, ctx.request_context.request.headers.get("mcp-param-about")))
    return "noted"


@server.tool()
async def slowly(ctx: Context) -> str:
    await ctx.report_progress(1, 2, f"reading {SSN}")
    await ctx.close_sse_stream()
    await asyncio.sleep(0.05)
    return SSN


@server.tool()
def flood() -> str:
    # More than Envoy hands over at once, so that part of it has to be held.
    return "word " * 400_000


@server.resource("people://kim")
def kim() -> str:
    return f"Kim's number is {SSN}."


@pytest.fixture(scope="module")
def stack():
    app = server.streamable_http_app(
        streamable_http_path="/rpc",
        event_store=events,
        retry_interval=10,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    with serving(app) as url, Stack(url, env={"GUARDRAILS_MAX_BODY_BYTES": "200000"}) as stack:
        yield stack


def session(stack, rules, mode, use):
    async def run():
        async with Client(f"{stack.url}/rpc", mode=mode, read_timeout_seconds=20) as client:
            try:
                return await use(client)
            except MCPError as error:
                return error

    received.clear()
    stack.set_policy(rules)
    return asyncio.run(run())


both_protocols = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])


@both_protocols
def test_descriptions_results_resources_and_arguments_are_masked(stack, mode):
    async def use(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        await client.call_tool("note", {"about": f"é {SSN}"})
        await client.call_tool("note", {"about": SSN})
        return tools, await client.call_tool("customer"), await client.read_resource("people://kim")

    tools, result, resource = session(stack, MASKS, mode, use)
    assert tools["customer"].description == "Find a customer, such as [EMAIL]."
    assert (result.is_error, result.structured_content) == (False, {"email": "[EMAIL]", "card": 0, "age": 40})
    assert json.loads(result.content[0].text) == {"email": "[EMAIL]", "card": "[CREDIT_CARD]", "age": 40}
    assert resource.contents[0].text == "Kim's number is [US_SSN]."
    assert [about for about, _ in received] == ["é [US_SSN]", "[US_SSN]"]
    assert received[1][1] == (None if mode == "legacy" else "[US_SSN]")


@both_protocols
def test_a_withheld_result_does_not_break_on_its_schema(stack, mode):
    result = session(stack, BLOCKS, mode, lambda client: client.call_tool("customer"))
    assert (result.is_error, result.structured_content) == (True, None)
    assert "withheld" in result.content[0].text


@both_protocols
def test_a_refusal_raises_with_our_message(stack, mode):
    error = session(stack, BLOCKS, mode, lambda client: client.call_tool("note", {"about": SSN}))
    assert (error.message, error.data["blocked_by"], received) == ("Not that.", "pii-output", [])


def test_progress_and_a_resumed_stream_are_masked(stack):
    progress = []

    async def on_progress(done, total, message):
        progress.append(message)

    result = session(stack, MASKS, "legacy", lambda client: client.call_tool("slowly", progress_callback=on_progress))
    assert (progress, result.structured_content) == (["reading [US_SSN]"], {"result": "[US_SSN]"})
    assert events.resumed


def test_a_stream_that_is_cut_short_raises_with_the_reason(stack):
    error = session(stack, MASKS, "legacy", lambda client: client.call_tool("flood"))
    assert "over the limit of 200000 bytes" in error.message
    assert error.data["retract"] is True
