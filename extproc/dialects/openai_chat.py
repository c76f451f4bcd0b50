"""OpenAI Chat Completions, and the providers that speak it."""

from typing import Any

from extproc.dialects.base import Dialect, UnexpectedShape
from extproc.dialects.conversation import Conversation
from extproc.dialects.layout import DATA, LINK, OPAQUE, TOKEN, WHOLE, Layout, Rule, each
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
)

_CALL = Rule(names_tool=True, fields={"name": TOKEN, "input": Rule(ARGUMENTS, data=True)})
_LAYOUT = Layout(
    each(
        TOKEN,
        """tool_call_id system_fingerprint obfuscation provider native_finish_reason thought_signature file_data
        reasoning_effort reasoning_format verbosity modalities models prompt_cache_key detail hash code param
        user_id voice channel""",
    )
    | each(OPAQUE, "usage usage_breakdown logprobs input_audio cache_control tool_choice stream_options")
    | each(OPAQUE, "content_filter_results prompt_filter_results category_applied_input_types")
    | each(LINK, "url image_url video_url audio_url document_url")
    | each(Rule(REASONING), "reasoning reasoning_content reasoning_details thinking")
    | each(_CALL, "function function_call custom")
    | each(WHOLE, "images citations context")
    | {
        "arguments": Rule(ARGUMENTS, data=True),
        "metadata": DATA,
        "json_schema": Rule(fields={"name": TOKEN}),
        "audio": Rule(fields={"data": TOKEN}),
        "documents": Rule(DOCUMENT),
        "annotations": Rule(DOCUMENT, whole=True),
        "executed_tools": Rule(RESULT, whole=True),
    },
    types={
        "reasoning.text": Rule(SIGNED),
        "reasoning.encrypted": OPAQUE,
        "redacted_thinking": OPAQUE,
        "document": Rule(DOCUMENT),
        "search_result": Rule(DOCUMENT),
        "base64": OPAQUE,
    },
)
_AROUND_MESSAGES = _LAYOUT.but(messages=OPAQUE)
_AROUND_CHOICES = _LAYOUT.but(choices=OPAQUE)
_AROUND_DELTA = _LAYOUT.but(delta=OPAQUE, text=OPAQUE)
_TOOL_MESSAGE = _LAYOUT.but(name=TOKEN)
_KINDS = {
    "system": OPERATOR,
    "developer": OPERATOR,
    "assistant": EARLIER_ANSWER,
    "tool": RESULT,
    "function": RESULT,
}


def total_tokens(body: dict[str, Any]) -> int:
    usage = body.get("usage")
    total = usage.get("total_tokens") if type(usage) is dict else None
    return total if type(total) is int else 0


class OpenAIChat(Dialect):
    name = "openai_chat"
    paths = r"/chat/completions(?:/[^/]+(?:/messages)?)?"
    layout = _LAYOUT
    once_only = ("role",)

    def read_request(self, body: dict[str, Any]) -> Conversation:
        messages = body.get("messages")
        if type(messages) is not list:
            raise UnexpectedShape
        found = Conversation(_LAYOUT)
        found.model = body.get("model")
        found.message_count = len(messages)
        asked = body.get("response_format")
        found.structured = type(asked) is dict and asked.get("type") != "text"
        found.walk(body, OPERATOR, _AROUND_MESSAGES)
        for message in messages:
            if type(message) is not dict:
                raise UnexpectedShape
            kind = _KINDS.get(str(message.get("role")), PERSON)
            found.begin(by_model=kind is EARLIER_ANSWER)
            if kind is RESULT:
                found.answered(message.get("tool_call_id") or message.get("name"), message.get("content"), message)
                found.walk(message, kind, _TOOL_MESSAGE)
            elif kind is EARLIER_ANSWER:
                self._read_earlier_answer(message, found)
            else:
                found.walk(message, kind)
        return found

    def _read_earlier_answer(self, message: dict[str, Any], found: Conversation) -> None:
        start = len(found.segments)
        found.walk(message, EARLIER_ANSWER)
        if "tool_calls" in message:
            for call in objects(message["tool_calls"]):
                if type(named := call.get("function") or call.get("custom")) is dict:
                    found.called(call.get("id"), named.get("name"), named.get("arguments", named.get("input")))
        if type(named := message.get("function_call")) is dict:
            found.called(None, named.get("name"), named.get("arguments"))
        if "reasoning_details" in message:
            details = objects(message["reasoning_details"])
            if any(detail.get("signature") for detail in details):
                for detail in details:
                    found.signed(message["reasoning_details"], detail)
            else:
                for segment in found.segments[start:]:
                    if segment.kind.signed:
                        segment.kind = EARLIER_ANSWER

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = Reading(_LAYOUT)
        found.walk(body, ANSWER)
        found.tokens = total_tokens(body)
        for choice in objects(body.get("choices")):
            found.spells(choice, "logprobs")
            if type(message := choice.get("message")) is dict:
                self._read_citations(message, found.segment_at(message, "content"), found)
                if type(audio := message.get("audio")) is dict and audio.get("transcript"):
                    found.spells(audio, "data", "")
        return found

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        choices = event.get("choices")
        if type(choices) is not list:
            return self.read_response(event)
        found = Reading(_LAYOUT)
        found.walk(event, ANSWER, _AROUND_CHOICES)
        if event.get("usage"):
            found.tokens = total_tokens(event)
        for position, choice in enumerate(choices):
            if type(choice) is not dict:
                found.field(choices, position, ANSWER)
                continue
            group = str(choice.get("index", position))
            found.walk(choice, ANSWER, _AROUND_DELTA)
            delta = choice.get("delta")
            if type(delta) is dict:
                found.walk(delta, ANSWER, None, (group, ""))
                if "annotations" in delta:
                    self._read_citations(delta, (group, "content"), found)
            elif delta:
                found.field(choice, "delta", ANSWER, channel=(group, "delta"))
            if "text" in choice:
                found.field(choice, "text", ANSWER, channel=(group, "choice.text"))
            if choice.get("logprobs"):
                found.spells(choice, "logprobs")
            if choice.get("finish_reason"):
                found.closes = [*found.closes, group]
                found.ending = True
            found.divisible = type(delta) is dict and "tool_calls" not in delta
        return found

    def _read_citations(self, message: dict[str, Any], content: Any, found: Reading) -> None:
        for annotation in objects(message.get("annotations")):
            found.points(annotation.get("url_citation"), "start_index", "end_index", content)
