"""Kiro and Amazon Q Developer."""

from collections.abc import Mapping
from typing import Any

from extproc.dialects import aws
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.layout import LINK, OPAQUE, TOKEN, WHOLE, Layout, Rule, each
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import (
    ANSWER,
    DOCUMENT,
    EARLIER_ANSWER,
    OPERATOR,
    PERSON,
    REASONING,
    RESULT,
    SIGNED,
    kind,
    within,
)
from extproc.vocabulary import Author, Stage

_USER, _ASSISTANT, _CONTEXT = "userInputMessage", "assistantResponseMessage", "userInputMessageContext"
_LAYOUT = Layout(
    aws.FIELDS
    | each(
        TOKEN,
        """conversationId utteranceId messageId agentContinuationId agentTaskType agentMode chatTriggerType workspaceId
        customizationArn profileArn origin userIntent messageStatus operatingSystem languageName unit unitPlural""",
    )
    | each(Rule(DOCUMENT, whole=True), "supplementaryWebLinks references")
    | {
        "toolUses": aws.TOOL_USE,
        "toolUseEvent": aws.TOOL_USE,
        "toolResult": aws.TOOL_RESULT,
        "toolResults": aws.TOOL_RESULT,
        "toolSpecification": Rule(fields={"name": TOKEN}),
        "followupPrompt": WHOLE,
        "url": LINK,
    }
)
_AROUND_STATE = _LAYOUT.but(conversationState=OPAQUE)
_AROUND_MESSAGES = _LAYOUT.but(history=OPAQUE, currentMessage=OPAQUE)
_AROUND_CONTENT = _LAYOUT.but(content=OPAQUE, userInputMessageContext=OPAQUE)
_AROUND_TOOLS = _LAYOUT.but(toolResults=OPAQUE, tools=OPAQUE)
_AROUND_REASONING = _LAYOUT.but(reasoningContent=OPAQUE)
_UNSIGNED = _LAYOUT.but(reasoningContent=Rule(REASONING))
_CALL_FIELDS = _LAYOUT.fields["toolUseEvent"].fields
_RESULT_FIELDS = _LAYOUT.fields["toolResults"].fields
#: The state of the editor and the shell is part of the prompt, but nobody said it.
_SURROUNDINGS = kind(Stage.INPUT, author=Author.TOOL)
_DELTAS = {"assistantResponseEvent": ANSWER, "codeEvent": ANSWER, "reasoningContentEvent": within(ANSWER, SIGNED)}
_PROSE = ("prose", "assistantResponseEventcontent")


class _History(Conversation):
    """Reasoning is a field of its message here, not an item in a list."""

    def drop_signed_from(self, position: int) -> bool:
        stale = [signed.block for signed in self.signed_blocks if signed.position > position]
        for message in stale:
            del message["reasoningContent"]
        return bool(stale)


class Kiro(aws.Aws):
    name = "kiro"
    paths = r"/generateassistantresponse"
    layout = _LAYOUT

    @classmethod
    def claims_headers(cls, headers: Mapping[str, str]) -> bool:
        target = headers.get("x-amz-target", "").lower()
        return target.endswith((".generateassistantresponse", "streamingservice.sendmessage"))

    @classmethod
    def claims_body(cls, body: Any) -> bool:
        return type(body) is dict and type(state := body.get("conversationState")) is dict and "currentMessage" in state

    def read_request(self, body: dict[str, Any]) -> Conversation:
        if not self.claims_body(body):
            raise UnexpectedShape
        state = body["conversationState"]
        history = state.get("history") or []
        if type(history) is not list:
            raise UnexpectedShape
        found = _History(_LAYOUT)
        found.message_count = len(history) + 1
        found.walk(body, OPERATOR, _AROUND_STATE)
        found.walk(state, OPERATOR, _AROUND_MESSAGES)
        for entry in (*history, state["currentMessage"]):
            if type(entry) is not dict:
                raise UnexpectedShape
            for role, message in entry.items():
                if role == _USER and type(message) is dict:
                    self._read_user(message, found)
                elif role == _ASSISTANT and type(message) is dict:
                    self._read_assistant(message, found)
                else:
                    found.field(entry, role, PERSON)
        return found

    def _read_user(self, message: dict[str, Any], found: Conversation) -> None:
        found.begin(by_model=False)
        found.model = message.get("modelId", found.model)
        found.walk(message, _SURROUNDINGS, _AROUND_CONTENT)
        if type(context := message.get(_CONTEXT)) is dict:
            self._read_context(context, found)
        elif context:
            found.field(message, _CONTEXT, _SURROUNDINGS)
        if "content" in message:
            found.field(message, "content", PERSON)

    def _read_context(self, context: dict[str, Any], found: Conversation) -> None:
        found.walk(context, _SURROUNDINGS, _AROUND_TOOLS)
        if "tools" in context:
            # They come with each newest message, and are no newer for that.
            turn, found.turn = found.turn, 0
            found.field(context, "tools", OPERATOR)
            found.turn = turn
        results = context.get("toolResults")
        if results and results != objects(results):
            found.field(context, "toolResults", RESULT)
            return
        for result in results or ():
            found.answered(result.get("toolUseId"), result.get("content"), result)
            found.walk(result, RESULT, _RESULT_FIELDS)
        found.tool = found.unit = None

    def _read_assistant(self, message: dict[str, Any], found: Conversation) -> None:
        found.begin(by_model=True)
        signed = "reasoningContent" in message and aws.is_signed(message["reasoningContent"])
        if signed:
            found.field(message, "reasoningContent", EARLIER_ANSWER, _LAYOUT.fields["reasoningContent"])
            found.signed([], message)
        found.walk(message, EARLIER_ANSWER, _AROUND_REASONING if signed else _UNSIGNED)
        if "toolUses" in message:
            for call in objects(message["toolUses"]):
                found.called(call.get("toolUseId"), call.get("name"), call.get("input"))

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        found = Reading(_LAYOUT)
        if name in _DELTAS:
            found.walk(event, _DELTAS[name], None, ("prose", name))
            found.divisible = "signature" not in event
        elif name == "toolUseEvent":
            group = ("call", str(event.get("toolUseId")))
            if "input" not in event:
                found.segments.append(aws.call_start(event.get("name"), (group, "input")))
            found.tool = tool if type(tool := event.get("name")) is str else None
            found.walk(event, ANSWER, _CALL_FIELDS, (group, ""))
            # Nothing else says that the prose before a call has ended.
            found.closes = ["prose", group] if event.get("stop") else ["prose"]
        else:
            found.walk(event, ANSWER)
            found.tokens = aws.count(event.get("tokenUsage"), "totalTokens")
            for reference in objects(event.get("references")):
                found.points(reference.get("recommendationContentSpan"), "start", "end", _PROSE)
            if type(target := event.get("target")) is dict:
                found.points(target.get("range"), "start", "end", _PROSE)
                found.points(target, "", "location", _PROSE)
        return found
