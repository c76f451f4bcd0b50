"""The bodies that Titan, Llama, Mistral and Cohere take on Bedrock: a prompt in, generated text out."""

from typing import Any

from extproc.dialects.base import Dialect
from extproc.dialects.conversation import Conversation
from extproc.dialects.layout import DATA, OPAQUE, TOKEN, WHOLE, Layout, Rule, each
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import ANSWER, ARGUMENTS, DOCUMENT, EARLIER_ANSWER, ECHO, OPERATOR, PERSON, RESULT

_CALL = Rule(names_tool=True, fields={"name": TOKEN, "parameters": Rule(ARGUMENTS, data=True)})
_FIELDS = (
    each(
        TOKEN,
        """completionReason event_type generation_id response_id stop taskType input_type truncate embedding_types
        response_type return_likelihoods prompt_truncation document_ids finish_reasons anthropic_version
        image images inputImage maskImage conditionImage init_image base64 base64String bytes""",
    )
    | each(OPAQUE, "embedding embeddings embeddingsByType token_likelihoods logprobs")
    | each(_CALL, "tool_calls tool_call_delta call")
    | {
        "tools": Rule(fields={"name": TOKEN}),
        "function": Rule(names_tool=True, fields={"name": TOKEN, "arguments": Rule(ARGUMENTS, data=True)}),
        "documents": Rule(DOCUMENT, whole=True),
    }
)
_REQUEST = Layout(_FIELDS)
_RESPONSE = Layout(
    _FIELDS | each(Rule(ECHO, whole=True), "prompt texts chat_history") | each(WHOLE, "response citations")
)
_SPOKEN = ("prompt", "inputText", "message", "texts")
_AROUND_TURNS = _REQUEST.but(**dict.fromkeys([*_SPOKEN, "chat_history", "tool_results"], OPAQUE))
_AROUND_RESULTS = _REQUEST.but(tool_results=OPAQUE)
_AROUND_OUTPUTS = _REQUEST.but(outputs=OPAQUE)
_KINDS = {"CHATBOT": EARLIER_ANSWER, "SYSTEM": OPERATOR}


class Prompted(Dialect):
    layout = _RESPONSE

    def read_request(self, body: dict[str, Any]) -> Conversation:
        found = Conversation(_REQUEST)
        spoken = [key for key in _SPOKEN if key in body]
        history = body.get("chat_history")
        found.message_count = 1
        found.walk(body, OPERATOR if spoken else PERSON, _AROUND_TURNS)
        if history and history == (turns := objects(history)):
            found.message_count += len(turns)
            for turn in turns:
                kind = _KINDS.get(str(turn.get("role")).upper(), PERSON)
                found.begin(by_model=kind is EARLIER_ANSWER)
                found.walk(turn, kind, _AROUND_RESULTS)
                self._read_results(turn, found)
            found.begin(by_model=False)
        elif history:
            found.field(body, "chat_history", PERSON)
        for key in spoken:
            found.field(body, key, PERSON)
        self._read_results(body, found)
        return found

    def _read_results(self, turn: dict[str, Any], found: Conversation) -> None:
        """Cohere's results each repeat their call."""
        results = turn.get("tool_results")
        if results and results != objects(results):
            found.field(turn, "tool_results", RESULT)
            return
        for result in results or ():
            call = result["call"] if type(result.get("call")) is dict else {}
            found.walk(result, EARLIER_ANSWER, _AROUND_OUTPUTS)
            found.called(None, call.get("name"), call.get("parameters"))
            found.answered(call.get("name"), result.get("outputs"), result)
            if "outputs" in result:
                found.field(result, "outputs", RESULT, DATA)
            found.tool = found.unit = None

    def read_response(self, body: dict[str, Any]) -> Reading:
        return _with_spellings(super().read_response(body), body)

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        found = Reading(_RESPONSE)
        found.walk(event, ANSWER, None, (str(event.get("index", 0)), ""))
        found.ending = found.last = event.get("event_type") == "stream-end"
        found.divisible = not any(event.get(key) for key in ("stop_reason", "completionReason", "is_finished"))
        return _with_spellings(found, event)


def _with_spellings(found: Reading, body: dict[str, Any]) -> Reading:
    for holder in (body, *objects(body.get("generations") or body.get("outputs") or body.get("choices"))):
        found.spells(holder, "token_likelihoods", [])
        found.spells(holder, "logprobs")
    return found
