"""A request read as a conversation: whose turn each text is, what is new, and which tools were called."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from extproc.dialects.document import UnexpectedShape
from extproc.dialects.layout import Layout, Rule
from extproc.dialects.post import Post
from extproc.dialects.reading import Reading
from extproc.dialects.segments import EARLIER_ANSWER, PERSON, Kind, Segment
from extproc.vocabulary import ToolCall, Trajectory

_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_SPEECH_KEYS = frozenset(
    {
        "content",
        "text",
        "delta",
        "input",
        "prompt",
        "parts",
        "message",
        "inputText",
        "outputText",
        "generation",
        "completion",
    }
)


class SignedBlock(NamedTuple):
    """Reasoning that the provider accepts back only while it, and all before it, is unchanged."""

    siblings: list[Any]
    block: Any
    #: How many segments there are up to its end.
    position: int
    #: Takes its place if the list would be left empty.
    filler: Any


def is_speech(segment: Segment) -> bool:
    """Say whether a text is the body of a message, rather than a file name or the like."""
    return segment.key in _SPEECH_KEYS or type(segment.key) is int


def _is_said(segment: Segment) -> bool:
    return is_speech(segment) and bool(_REMINDER.sub("", segment.text).strip())


class Conversation(Reading):
    """A dialect calls `begin` for each message, in order, and walks it. A body with no turns is all new."""

    model: str | None = None
    message_count = 0
    #: The answer was asked for as JSON.
    structured = False
    #: Set if the request sends a message that the agent limits count.
    post: Post | None = None

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.signed_blocks: list[SignedBlock] = []
        self.answer_turns: set[int] = set()
        #: The turn of the last answer. A model's turn that nothing follows is a prefill, not an answer.
        self.last_answer = -1
        #: By id. Some providers give all the calls of one answer the same id, so each has a queue.
        self._calls: dict[Any, deque[tuple[str, Any, int]]] = {}
        self._last_result_turn = -1
        self._answered: list[ToolCall] = []
        self._answered_at: list[int] = []

    def begin(self, *, by_model: bool) -> None:
        if not by_model and self.turn in self.answer_turns:
            self.last_answer = self.turn
        self.turn += 1
        self.tool = self.unit = None
        if by_model:
            self.answer_turns.add(self.turn)

    def begin_message(self, message: Any, kinds: Mapping[str, Kind]) -> Kind:
        """`begin` a message that has a `role`, and return its kind. An unknown role is a person's."""
        if type(message) is not dict:
            raise UnexpectedShape
        kind = kinds.get(str(message.get("role")), PERSON)
        self.begin(by_model=kind is EARLIER_ANSWER)
        return kind

    def blocks(
        self, messages: list[Any], kinds: Mapping[str, Kind], around: Mapping[str, Rule]
    ) -> Iterator[tuple[list[Any], Kind]]:
        """Yield each message's list of content blocks and its kind. The rest of it is walked, by the table `around`."""
        for message in messages:
            kind = self.begin_message(message, kinds)
            content = message.get("content")
            if type(content) is not list:
                self.walk(message, kind)
                continue
            if len(message) > 2 or type(message.get("role")) is not str:
                self.walk(message, kind, around)
            yield content, kind

    def called(self, call_id: Any, name: Any, arguments: Any) -> None:
        if type(name) is str:
            key = call_id if type(call_id) is str else name
            if (waiting := self._calls.get(key)) and waiting[-1][2] > self._last_result_turn:
                waiting.append((name, arguments, self.turn))
            else:
                self._calls[key] = deque([(name, arguments, self.turn)])

    def answered(self, call_id: Any, result: Any, unit: Any) -> None:
        """Note a tool's result. The text that is walked next belongs to that tool, and is withheld as one."""
        waiting = self._calls.get(call_id if type(call_id) is str else None)
        name, arguments, _ = (waiting.popleft() if len(waiting) > 1 else waiting[0]) if waiting else ("", call_id, 0)
        self._last_result_turn = self.turn
        self._answered.append(ToolCall(name, arguments, result))
        self._answered_at.append(len(self.segments))
        self.tool, self.unit = name or None, unit

    def signed(self, siblings: list[Any], block: Any, filler: Any = None) -> None:
        """Note a block of signed reasoning, just after it was walked."""
        self.signed_blocks.append(SignedBlock(siblings, block, len(self.segments), filler))

    def drop_signed_from(self, position: int) -> bool:
        """Remove the signed blocks that hold, or follow, the segment at `position`."""
        stale = [signed for signed in self.signed_blocks if signed.position > position]
        dropped = {id(signed.block) for signed in stale}
        for siblings, _, _, filler in {id(signed.siblings): signed for signed in stale}.values():
            siblings[:] = [block for block in siblings if id(block) not in dropped] or ([filler] if filler else [])
        return bool(stale)

    @cached_property
    def _last_speech(self) -> int:
        for position in reversed(range(len(self.segments))):
            segment = self.segments[position]
            if segment.kind is PERSON and _is_said(segment):
                return position
        return -1

    def all_said(self) -> list[str]:
        return [segment.text for segment in self.segments if segment.kind is PERSON and _is_said(segment)]

    @property
    def last_said(self) -> Segment | None:
        """The last thing that a person said. A harness's reminders are not a person."""
        return self.segments[self._last_speech] if self._last_speech >= 0 else None

    @property
    def trajectory(self) -> Trajectory:
        spoke = bisect_right(self._answered_at, self._last_speech) if self._answered else 0
        return Trajectory(self._answered, spoke)
