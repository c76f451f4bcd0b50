"""Amazon Bedrock's InvokeModel and CountTokens. The bodies are the model's own.

They are told apart by their shape, since the ARN of a profile or of provisioned throughput names no model.
"""

from collections.abc import Mapping
from typing import Any

from extproc.dialects import aws
from extproc.dialects.anthropic import Anthropic
from extproc.dialects.base import Dialect
from extproc.dialects.bedrock_converse import MODEL_PATH, BedrockConverse, model_in
from extproc.dialects.bedrock_prompts import Prompted
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.embedded import open_embedded
from extproc.dialects.framing import Framer
from extproc.dialects.layout import Layout
from extproc.dialects.openai_chat import OpenAIChat
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import ANSWER, OPERATOR

_METRICS = "amazon-bedrock-invocationMetrics"
_TOKEN_HEADERS = ("x-amzn-bedrock-input-token-count", "x-amzn-bedrock-output-token-count")
_NOVA_KEYS = frozenset({"schemaVersion", "inferenceConfig", "toolConfig", "system"})
_NOVA_EVENTS = frozenset(
    {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"}
)


def _reader_of_request(body: dict[str, Any]) -> type[Dialect]:
    if type(messages := body.get("messages")) is not list:
        return Prompted
    if "anthropic_version" in body:
        return Anthropic
    blocks = objects(messages[0].get("content")) if messages and type(messages[0]) is dict else []
    untyped = "type" not in blocks[0] if blocks else not _NOVA_KEYS.isdisjoint(body)
    return BedrockConverse if untyped else OpenAIChat


def _reader_of_answer(body: dict[str, Any]) -> type[Dialect]:
    if "choices" in body:
        return OpenAIChat
    if "type" in body and "completion" not in body:
        return Anthropic
    return BedrockConverse if type(body.get("output")) is dict else Prompted


class BedrockInvoke(aws.Aws):
    name = "bedrock_invoke"
    paths = MODEL_PATH + "(?:invoke|invoke-with-response-stream|count-tokens)"
    layout = Layout(aws.FIELDS)
    once_only = OpenAIChat.once_only
    _tokens = 0

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        super().__init__(path, headers, fields)
        self._readers: dict[type[Dialect], Dialect] = {}

    def _reader(self, dialect: type[Dialect]) -> Dialect:
        if dialect not in self._readers:
            self._readers[dialect] = dialect(self.path, self.headers, self.fields)
        return self._readers[dialect]

    def read_request(self, body: dict[str, Any]) -> Conversation:
        found = self._read_count(body) if self.path.endswith("/count-tokens") else self._read_prompt(body)
        found.model = model_in(self.path)
        return found

    def _read_prompt(self, body: dict[str, Any]) -> Conversation:
        try:
            return self._reader(_reader_of_request(body)).read_request(body)
        except UnexpectedShape:
            # The exchange's own fallback would not look inside base64.
            return self._reader(Prompted).read_request(body)

    def _read_count(self, body: dict[str, Any]) -> Conversation:
        match body:
            case {"input": {"converse": dict(inner), **others}, **rest}:
                found = self._reader(BedrockConverse).read_request(inner)
            case {"input": {"invokeModel": {"body": str()} as call, **others}, **rest}:
                found = self._read_prompt(open_embedded(call, "body"))
                found.walk(call, OPERATOR)
            case _:
                raise UnexpectedShape
        for holder, keys in ((body, rest), (body["input"], others)):
            for key in keys:
                found.field(holder, key, OPERATOR)
        return found

    def framer(self, content_type: str, headers: Mapping[str, str], limit: int) -> Framer | None:
        # Not every model's body says what it used.
        self._tokens = sum(int(text) for name in _TOKEN_HEADERS if (text := headers.get(name, "")[:12]).isdecimal())
        return super().framer(content_type, headers, limit)

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = self._reader(_reader_of_answer(body)).read_response(body)
        found.tokens = max(found.tokens, self._tokens)
        return found

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        if type(event.get("bytes")) is not str:
            return super().read_response(event)
        chunk = open_embedded(event, "bytes")
        found = self._read_chunk(chunk)
        if len(event) > 1 + (type(event.get("p")) is str):
            found.walk(event, ANSWER, self.layout.fields)
        if _METRICS in chunk:
            found.tokens = max(found.tokens, aws.count(chunk[_METRICS], "inputTokenCount", "outputTokenCount"))
            found.ending = found.last = True
            found.divisible = False
        return found

    def _read_chunk(self, chunk: dict[str, Any]) -> Reading:
        reader = _reader_of_answer(chunk)
        if reader is OpenAIChat and any("message" in choice for choice in objects(chunk["choices"])):
            # Mistral streams its deltas under the name of a whole message.
            reader = Prompted
        elif reader is Prompted:
            for name in _NOVA_EVENTS.intersection(chunk):
                if type(chunk[name]) is dict and len(chunk) == 1 + (_METRICS in chunk):
                    return self._reader(BedrockConverse).read_event(chunk[name], name)
        return self._reader(reader).read_event(chunk, "")
