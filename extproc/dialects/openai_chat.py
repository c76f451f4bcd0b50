"""OpenAI Chat Completions, and the providers that speak it."""

from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect
from extproc.dialects.conversation import Conversation, is_speech
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.layout import DATA, OPAQUE, TOKEN
from extproc.dialects.openai_layout import LAYOUT, SPELLINGS
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import (
    ANSWER,
    EARLIER_ANSWER,
    OPERATOR,
    REASONING,
    RESULT,
    Segment,
    within,
)

_AROUND_MESSAGES = LAYOUT.but(messages=OPAQUE)
_AROUND_CHOICES = LAYOUT.but(choices=OPAQUE)
_AROUND_DELTA = LAYOUT.but(delta=OPAQUE, text=OPAQUE)
_AROUND_SNAPSHOT = LAYOUT.but(delta=OPAQUE, text=OPAQUE, message=OPAQUE)
_AROUND_PIECES = LAYOUT.but(content=OPAQUE, tool_calls=OPAQUE)
_TOOL_MESSAGE = LAYOUT.but(name=TOKEN)
_TOOL_MESSAGE_OF_DATA = LAYOUT.but(name=TOKEN, content=DATA)
_USUAL_CHOICE = frozenset({"index", "delta", "logprobs", "finish_reason"})
ROLE_KINDS = {
    "system": OPERATOR,
    "developer": OPERATOR,
    "assistant": EARLIER_ANSWER,
    "tool": RESULT,
    "function": RESULT,
}


def total_tokens(body: dict[str, Any]) -> int:
    usage = body.get("usage")
    if type(usage) is not dict:
        return 0
    if type(total := usage.get("total_tokens")) is int:
        return total
    counts = (usage.get(f"{side}_tokens") for side in ("prompt", "completion", "input", "output"))
    return sum(count for count in counts if type(count) is int)


def _note_spellings(holder: dict[str, Any], found: Reading) -> None:
    for key in SPELLINGS:
        found.spells(holder, key)


class OpenAIChat(Dialect):
    name = "openai_chat"
    paths = r"/chat/completions(?:/[^/]+(?:/messages)?)?"
    layout = LAYOUT
    once_only = ("role",)

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        super().__init__(path, headers, fields)
        #: The number, id and tool of the call that is streaming at each index of each choice.
        self._calls: dict[tuple[str, str], tuple[int, Any, str | None]] = {}

    def read_request(self, body: dict[str, Any]) -> Conversation:
        messages = body.get("messages")
        if type(messages) is not list:
            raise UnexpectedShape
        found = Conversation(LAYOUT)
        found.model = body.get("model")
        found.message_count = len(messages)
        asked = body.get("response_format")
        found.structured = type(asked) is dict and asked.get("type") != "text"
        found.walk(body, OPERATOR, _AROUND_MESSAGES)
        for message in messages:
            kind = found.begin_message(message, ROLE_KINDS)
            if kind is RESULT:
                content = message.get("content")
                found.answered(message.get("tool_call_id", message.get("name")), content, message)
                is_data = type(content) is dict and "type" not in content
                found.walk(message, kind, _TOOL_MESSAGE_OF_DATA if is_data else _TOOL_MESSAGE)
            elif kind is EARLIER_ANSWER:
                self._read_earlier_answer(message, found)
            else:
                found.walk(message, kind)
        return found

    def _read_earlier_answer(self, message: dict[str, Any], found: Conversation) -> None:
        start = len(found.segments)
        found.walk(message, EARLIER_ANSWER)
        for call in objects(message.get("tool_calls")):
            if type(named := call.get("function") or call.get("custom")) is dict:
                found.called(call.get("id"), named.get("name"), named.get("arguments", named.get("input")))
        if type(named := message.get("function_call")) is dict:
            found.called(None, named.get("name"), named.get("arguments"))
        signed = [segment for segment in found.segments[start:] if segment.kind.signed]
        if signed or "reasoning_details" in message or "thinking_blocks" in message:
            self._note_signed(message, signed, found)

    def _note_signed(self, message: dict[str, Any], texts: list[Segment], found: Conversation) -> None:
        blocks = set()
        for key in ("reasoning_details", "thinking_blocks"):
            details = objects(message.get(key))
            if any(detail.get("signature") for detail in details):
                for detail in details:
                    found.signed(message[key], detail)
                    blocks.add(id(detail))
        for text in texts:
            if id(text.holder) not in blocks:
                text.kind = within(EARLIER_ANSWER, REASONING)

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = Reading(LAYOUT)
        found.walk(body, ANSWER)
        found.tokens = total_tokens(body)
        texts = {id(segment.holder): segment for segment in found.segments if segment.key == "content"}
        # Stored completions are listed under `data`.
        for completion in (body, *objects(body.get("data"))):
            _note_spellings(completion, found)
            for choice in objects(completion.get("choices")):
                _note_spellings(choice, found)
                if type(message := choice.get("message")) is dict:
                    self._read_citations(message, texts.get(id(message)), found)
                    if type(audio := message.get("audio")) is dict and audio.get("transcript"):
                        found.spells(audio, "data", "")
        return found

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        choices = event.get("choices")
        if type(choices) is not list:
            return self.read_response(event)
        found = Reading(LAYOUT)
        found.walk(event, ANSWER, _AROUND_CHOICES)
        if event.get("usage"):
            found.tokens = total_tokens(event)
        elif type(groq := event.get("x_groq")) is dict:
            found.tokens = total_tokens(groq)
        for position, choice in enumerate(choices):
            if type(choice) is not dict:
                found.field(choices, position, ANSWER)
                continue
            group = str(choice.get("index", position))
            delta = choice.get("delta")
            if type(delta) is not dict:
                found.divisible = not delta
                if delta:
                    found.field(choice, "delta", ANSWER, channel=(group, "delta"))
            elif delta.get("tool_calls") or type(delta.get("content")) is list:
                self._read_pieces(delta, group, found)
            else:
                found.walk(delta, ANSWER, None, (group, ""))
                found.divisible = True
            if type(delta) is dict and "annotations" in delta:
                self._read_citations(delta, (group, "content"), found)
            if not choice.keys() <= _USUAL_CHOICE or choice.get("logprobs"):
                self._read_beside_delta(choice, group, found)
            if choice.get("finish_reason"):
                found.closes = [*found.closes, group]
                found.ending = True
        return found

    def _read_beside_delta(self, choice: dict[str, Any], group: str, found: Reading) -> None:
        # Perplexity repeats the answer so far with each delta, and it may end halfway through a match.
        so_far = choice.get("delta") and type(choice.get("message")) is dict and not choice.get("finish_reason")
        found.walk(choice, ANSWER, _AROUND_SNAPSHOT if so_far else _AROUND_DELTA)
        if so_far:
            found.spells(choice, "message", {"role": "assistant", "content": ""})
        if "text" in choice:
            found.field(choice, "text", ANSWER, channel=(group, "choice.text"))
        _note_spellings(choice, found)
        found.tokens = found.tokens or total_tokens(choice)

    def _read_pieces(self, delta: dict[str, Any], group: str, found: Reading) -> None:
        """Read a delta with calls, or with content in parts. Their place in its lists says nothing."""
        found.walk(delta, ANSWER, _AROUND_PIECES, (group, ""))
        for key, read in (("content", self._read_part), ("tool_calls", self._read_call)):
            pieces = delta.get(key)
            if type(pieces) is list and len(objects(pieces)) == len(pieces):
                for position, piece in enumerate(pieces):
                    read(piece, (group, str(piece.get("index", position))), found)
            elif pieces:
                found.field(delta, key, ANSWER, channel=(group, key))

    def _read_part(self, part: dict[str, Any], place: tuple[str, str], found: Reading) -> None:
        start = len(found.segments)
        found.walk(part, ANSWER)
        for segment in found.segments[start:]:
            if is_speech(segment) or segment.key == "thinking":
                segment.channel = place[0], "content" if segment.kind is ANSWER else segment.kind.part.value

    def _read_call(self, call: dict[str, Any], place: tuple[str, str], found: Reading) -> None:
        named = call.get("function") or call.get("custom")
        name, piece = (named.get("name"), named.get("arguments")) if type(named) is dict else (None, None)
        number, call_id, tool = self._calls.get(place, (0, None, None))
        # Some providers give every call the same index and id, and some repeat the name with every piece.
        anew = str(piece).startswith("{") if piece else call.get("id") != call_id
        if begins := type(name) is str and name and (name != tool or anew):
            number, call_id, tool = self._calls[place] = number + 1, call.get("id"), name
        channel = place[0], f"tool_calls[{place[1]}] {number} "
        start, found.tool = len(found.segments), tool
        found.walk(call, ANSWER, None, channel)
        if begins and len(found.segments) == start:
            # A call without arguments is still a call.
            found.walk({"function": {"arguments": ""}}, ANSWER, None, channel)
        found.tool = None
        found.divisible = not name

    def _read_citations(self, message: dict[str, Any], content: Any, found: Reading) -> None:
        for annotation in objects(message.get("annotations")):
            found.points(annotation.get("url_citation"), "start_index", "end_index", content)
