"""Anthropic Messages."""

import re
from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect, Reply, retraction_marks
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.framing import Framer, Lines
from extproc.dialects.layout import DATA, LINK, OPAQUE, TEXT, TOKEN, WHOLE, Layout, Rule, each
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import (
    ANSWER,
    ARGUMENTS,
    DOCUMENT,
    EARLIER_ANSWER,
    OPERATOR,
    PERSON,
    REASONING,
    RESULT,
    SIGNED,
    Segment,
    within,
)
from extproc.vocabulary import Refusal, Retraction

_CALLS = "tool_use server_tool_use mcp_tool_use incomplete_tool_use incomplete_server_tool_use incomplete_mcp_tool_use"
_LAYOUT = Layout(
    each(
        TOKEN,
        """tool_use_id tool_name server_name encrypted_content encrypted_index encrypted_stdout container display
        anthropic_version anthropic_beta authorization_token allowed_tools expires_at retrieved_at error_code
        fallback_credit_token tool_id custom_id toolset_name mcp_server_name allowed_callers allowed_domains
        blocked_domains exclude_tools clear_tool_inputs clear_at skill_id tab_id download_id previous_message_id speed
        inference_geo response_inclusion file_type recommended_model remove_to_redeem processing_status results_url
        created_at ended_at archived_at cancel_initiated_at first_id last_id""",
    )
    | each(OPAQUE, "usage cache_control tool_choice")
    | each(Rule(fields={"name": TOKEN}), "tools tool")
    | each(Rule(DOCUMENT, whole=True), "citations citation")
    | {
        "url": LINK,
        "partial_json": Rule(ARGUMENTS),
        "input_examples": DATA,
        # A server's URL may hold the key that opens it.
        "mcp_servers": Rule(fields=each(TOKEN, "name url")),
        "skills": Rule(fields={"version": TOKEN}),
        "user_location": Rule(fields=each(TOKEN, "country timezone")),
        "stop_details": Rule(fields={"category": TOKEN}),
    },
    types=each(Rule(names_tool=True, fields={"name": TOKEN, "input": Rule(ARGUMENTS, data=True)}), _CALLS)
    | each(Rule(SIGNED), "thinking thinking_delta")
    | each(OPAQUE, "redacted_thinking base64 thinking_dropped thinking_mismatch_allowed")
    | each(Rule(REASONING), "incomplete_thinking")
    | each(Rule(fields={"name": TOKEN}), "tool_reference mcp_tool_reference")
    | each(Rule(fields={"token": TOKEN}), "enabled available available_on_other_model")
    | each(Rule(DOCUMENT, whole=True), "document search_result web_search_result")
    | each(
        Rule(RESULT, whole=True),
        """tool_result mcp_tool_result web_search_tool_result web_fetch_tool_result code_execution_tool_result
        bash_code_execution_tool_result text_editor_code_execution_tool_result advisor_tool_result
        tool_search_tool_result""",
    ),
)
_AROUND_MESSAGES = _LAYOUT.but(messages=OPAQUE)
_AROUND_CONTENT = _LAYOUT.but(content=OPAQUE)
_BLOCK_START = _LAYOUT.but(content=WHOLE, text=TEXT)
_KINDS = {"assistant": EARLIER_ANSWER, "system": OPERATOR}
_ERROR_TYPES = {
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    502: "api_error",
    503: "overloaded_error",
}
_MESSAGES = r"/messages(?:/count_tokens|/batches(?:/[^/?]+(?:/results|/cancel)?)?)?"
_WITHOUT_VERSION = re.compile(rf"[^?]*{_MESSAGES}/?(?:\?|\Z)", re.IGNORECASE)
_THINKING = ("thinking", "redacted_thinking")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_NO_THINKING = {"type": "text", "text": "[reasoning omitted]"}


class Anthropic(Dialect):
    name = "anthropic"
    paths = (
        rf"/v1{_MESSAGES}"
        r"|/anthropic/models/[^/]+:(?:stream)?rawpredict"
    )
    layout = _LAYOUT
    _input_tokens = 0
    _is_claude = False

    @classmethod
    def claims_headers(cls, headers: Mapping[str, str]) -> bool:
        # Where the upstream's URL ends in /v1, the client's path does not hold it.
        return "anthropic-version" in headers and _WITHOUT_VERSION.match(headers.get(":path", "")) is not None

    def read_request(self, body: dict[str, Any]) -> Conversation:
        found = Conversation(_LAYOUT)
        if type(body.get("requests")) is list and "messages" not in body:
            # A batch is many conversations, and its answers come later, to another request.
            self.restores = False
            found.walk(body, PERSON)
            batch = (request.get("params") for request in objects(body["requests"]))
            found.message_count = max((len(objects(params.get("messages"))) for params in objects([*batch])), default=0)
            return found
        messages = body.get("messages")
        if type(messages) is not list:
            raise UnexpectedShape
        found.model = body.get("model")
        found.message_count = len(messages)
        config = body.get("output_config")
        found.structured = "output_format" in body or (type(config) is dict and "format" in config)
        found.walk(body, OPERATOR, _AROUND_MESSAGES)
        for content, kind in found.blocks(messages, _KINDS, _AROUND_CONTENT):
            for position, block in enumerate(content):
                shape = block.get("type") if type(block) is dict else None
                if shape == "tool_result":
                    found.answered(block.get("tool_use_id"), block.get("content"), block)
                found.field(content, position, kind)
                found.tool = found.unit = None
                if shape == "tool_use":
                    found.called(block.get("id"), block.get("name"), block.get("input"))
                elif kind is EARLIER_ANSWER and shape in _THINKING:
                    found.signed(content, block, _NO_THINKING)
        self._is_claude = str(found.model).startswith("claude")
        return found

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = super().read_response(body)
        message = body.get("message", body)
        if type(message) is dict and type(usage := message.get("usage")) is dict:
            counts = {key: count for key, count in usage.items() if key.endswith("_tokens") and type(count) is int}
            output = counts.pop("output_tokens", 0)
            self._input_tokens = max(self._input_tokens, sum(counts.values()))
            found.tokens = self._input_tokens + output
        return found

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        shape = event.get("type", name)
        key = "delta" if shape == "content_block_delta" else "content_block"
        block = event.get(key)
        if type(block) is not dict:
            found = self.read_response(event)
            if shape == "content_block_stop":
                found.closes = [str(event.get("index"))]
            found.ending = found.last = shape == "message_delta" or shape == "message_stop"
            return found
        found = Reading(_LAYOUT)
        group = str(event.get("index"))
        if len(event) > 3 or "index" not in event or "type" not in event:
            found.walk(event, ANSWER, _LAYOUT.but(**{key: OPAQUE}))
        if key == "delta":
            found.walk(block, ANSWER, None, (group, ""))
            found.divisible = True
        else:
            found.walk(block, ANSWER, _BLOCK_START, (group, ""))
            for position, segment in enumerate(found.segments):
                if segment.packed and segment.text == "{}":
                    # The arguments follow as deltas, which don't name their tool.
                    kind = within(ANSWER, ARGUMENTS)
                    found.segments[position] = Segment({}, "", "", kind, 0, segment.tool, None, (group, "partial_json"))
        return found

    def rewritten_headers(self, body: Any) -> Mapping[str, str | None]:
        """Have the provider drop thinking that it signed after a prefix that an earlier policy masked otherwise."""
        # Compatible endpoints refuse the setting.
        if not self._is_claude or not self.path.endswith("/messages"):
            return {}
        thinking = body.get("thinking")
        if type(thinking) is not dict or thinking.get("type") not in ("enabled", "adaptive"):
            return {}
        blocks = (block for message in body["messages"] for block in objects(message.get("content")))
        if "block_binding" in thinking or not any(block.get("type") in _THINKING for block in blocks):
            return {}
        thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
        betas = [beta.strip() for beta in self.headers.get("anthropic-beta", "").split(",") if beta.strip()]
        return {"anthropic-beta": ",".join(dict.fromkeys([*betas, _BINDING_BETA]))}

    def framer(self, content_type: str, headers: Mapping[str, str], limit: int) -> Framer | None:
        # A batch's results are lines of JSON, whatever their type says.
        if self.path.endswith("/results") and headers.get(":status", "200").startswith("2"):
            return Lines(limit)
        return super().framer(content_type, headers, limit)

    def refuse(self, refusal: Refusal) -> Reply:
        # Anthropic's clients take 403 for a failed login.
        status = 400 if refusal.status == 403 else refusal.status
        error = {
            "type": _ERROR_TYPES.get(status, "invalid_request_error"),
            "message": refusal.message,
            "code": refusal.code,
            "blocked_by": refusal.blocked_by,
        }
        return Reply(status, {"type": "error", "error": error})

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        error = {
            "type": "invalid_request_error",
            "message": retraction.message,
            **retraction_marks(retraction),
        }
        return framer.event({"type": "error", "error": error}, "error")
