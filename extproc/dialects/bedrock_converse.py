"""Amazon Bedrock's Converse API."""

import re
from binascii import crc32
from typing import Any

from extproc.dialects import aws
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.embedded import EmbeddedText, decoded
from extproc.dialects.layout import LINK, OPAQUE, TOKEN, Layout, Rule, each
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import (
    ANSWER,
    DOCUMENT,
    EARLIER_ANSWER,
    ECHO,
    OPERATOR,
    PERSON,
    REASONING,
    RESULT,
    Kind,
    Segment,
    within,
)

#: A model's id may be an ARN, which has slashes in it.
MODEL_PATH = r"/model/.{1,2048}/"
_LAYOUT = Layout(
    aws.FIELDS
    | each(
        TOKEN,
        """stopReason qualifiers latency guardrailIdentifier guardrailVersion guardrailId guardrailArn trace action
        streamProcessingMode additionalModelResponseFieldPaths projectIdentifier invokedModelId anthropic_beta
        schemaVersion""",
    )
    | each(OPAQUE, "s3Location toolChoice cachePoint")
    | each(Rule(fields={"name": TOKEN, "serverName": TOKEN}), "toolSpec systemTool tool jsonSchema")
    | each(Rule(DOCUMENT, whole=True), "document searchResult citations citation")
    | {"toolUse": aws.TOOL_USE, "toolResult": aws.TOOL_RESULT, "inputAssessment": Rule(ECHO), "url": LINK}
)
_AROUND_MESSAGES = _LAYOUT.but(messages=OPAQUE, promptVariables=OPAQUE)
_AROUND_CONTENT = _LAYOUT.but(content=OPAQUE)
_AROUND_DELTA = _LAYOUT.but(delta=OPAQUE)
_UNSIGNED = _LAYOUT.but(reasoningContent=Rule(REASONING))
_KINDS = {"assistant": EARLIER_ANSWER, "system": OPERATOR}
_TEXT_FORMATS = ("txt", "md", "csv", "html")
_NO_REASONING = {"text": "[reasoning omitted]"}


def model_in(path: str) -> str:
    return path.partition("/model/")[2].rpartition("/")[0]


class _DocumentName(Segment):
    """Bedrock refuses a name with other characters than these, and two documents of one name."""

    def write(self, text: str) -> None:
        words = re.findall(r"[A-Za-z0-9()\[\]-]+", text)
        self.holder[self.key] = " ".join([*words, f"({crc32(self.text.encode('utf-8', 'replace')) % 4096})"])


def _open_document(document: Any, kind: Kind, found: Conversation) -> None:
    """Finish a document that was just walked: its name, and its bytes if they are text."""
    if type(document) is not dict:
        return
    place = within(kind, DOCUMENT), found.turn, found.tool, document
    if document.get("name") and type(document["name"]) is str:
        segments = found.segments
        position = next(
            at
            for at in reversed(range(len(segments)))
            if segments[at].holder is document and segments[at].key == "name"
        )
        segments[position] = _DocumentName(document, "name", document["name"], *place)
    source = document.get("source")
    if document.get("format") in _TEXT_FORMATS and type(source) is dict and type(source.get("bytes")) is str:
        text = decoded(source["bytes"]).decode("utf-8", "surrogateescape")
        if "\0" in text:
            found.unread = "a text document is not UTF-8"
        else:
            found.segments.append(EmbeddedText(source, "bytes", text, *place))


class BedrockConverse(aws.Aws):
    name = "bedrock_converse"
    paths = MODEL_PATH + "converse(?:-stream)?"
    layout = _LAYOUT

    def read_request(self, body: dict[str, Any]) -> Conversation:
        # A stored prompt may be called with its variables alone.
        messages = body.get("messages", [] if "promptVariables" in body else None)
        if type(messages) is not list:
            raise UnexpectedShape
        found = Conversation(_LAYOUT)
        found.model = model_in(self.path)
        found.message_count = len(messages)
        found.structured = type(config := body.get("outputConfig")) is dict and "textFormat" in config
        found.walk(body, OPERATOR, _AROUND_MESSAGES)
        if "promptVariables" in body:
            found.field(body, "promptVariables", PERSON)
        for content, kind in found.blocks(messages, _KINDS, _AROUND_CONTENT):
            for position, block in enumerate(content):
                if type(block) is not dict:
                    found.field(content, position, kind)
                elif len(block) == 1 and "text" in block:
                    found.field(block, "text", kind)
                else:
                    self._read_block(block, content, kind, found)
        return found

    def _read_block(self, block: dict[str, Any], siblings: list[Any], kind: Kind, found: Conversation) -> None:
        if type(result := block.get("toolResult")) is dict:
            found.answered(result.get("toolUseId"), result.get("content"), result)
            found.walk(block, kind)
            for inner in objects(result.get("content")):
                if "document" in inner:
                    _open_document(inner["document"], within(kind, RESULT), found)
            found.tool = found.unit = None
        elif kind is EARLIER_ANSWER and aws.is_signed(block.get("reasoningContent")):
            found.walk(block, kind)
            found.signed(siblings, block, _NO_REASONING)
        else:
            found.walk(block, kind, _UNSIGNED)
            if type(call := block.get("toolUse")) is dict:
                found.called(call.get("toolUseId"), call.get("name"), call.get("input"))
            _open_document(block.get("document"), kind, found)

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = super().read_response(body)
        found.tokens = aws.count(body.get("usage"), "totalTokens")
        return found

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        group = str(event.get("contentBlockIndex"))
        if type(delta := event.get("delta")) is dict:
            found = Reading(_LAYOUT)
            found.walk(event, ANSWER, _AROUND_DELTA)
            found.walk(delta, ANSWER, None, (group, ""))
            found.divisible = True
            return found
        found = self.read_response(event)
        if type(start := event.get("start")) is dict and type(call := start.get("toolUse")) is dict:
            found.segments.append(aws.call_start(call.get("name"), (group, "toolUseinput")))
        elif name == "contentBlockStop":
            found.closes = [group]
        found.ending = found.last = name == "messageStop" or name == "metadata"
        return found
