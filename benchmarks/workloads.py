"""The model calls that the benchmarks send, in OpenAI's Chat dialect."""

import itertools
import json
import secrets
from dataclasses import dataclass, field
from typing import Any

from benchmarks.corpus import Corpus

MODEL = "gpt-4o-mini"
API_KEY = f"sk-{secrets.token_hex(32)}"
#: What OpenAI's Python SDK sends, apart from those that any client adds.
HEADERS = {
    "authorization": f"Bearer {API_KEY}",
    "content-type": "application/json",
    "user-agent": "OpenAI/Python 1.99.0",
    "x-stainless-arch": "x64",
    "x-stainless-async": "false",
    "x-stainless-lang": "python",
    "x-stainless-os": "Linux",
    "x-stainless-package-version": "1.99.0",
    "x-stainless-read-timeout": "600",
    "x-stainless-retry-count": "0",
    "x-stainless-runtime": "CPython",
    "x-stainless-runtime-version": "3.14.8",
}
DELTA_LENGTH = 4
#: A guard must keep the first from the provider, and the second from the client.
SSN_IN_PROMPT = "536-22-8471"
SSN_IN_ANSWER = "412-56-7093"
_CANARY_EVERY = 20
_TOOLS = ("read_file", "edit_file", "run_command", "search", "list_folder", "run_tests", "open_page", "show_diff")

Message = dict[str, Any]


@dataclass
class Call:
    """A request, and what the provider is to answer."""

    #: Sent as `seed`, which every proxy passes on, so that the provider knows the call.
    number: int
    body: bytes
    answer: str
    streamed: bool
    canary: bool
    #: Seconds between the events of a streamed answer.
    pace_s: float = 0.01
    #: What the provider got.
    arrived: bytes | None = field(default=None, repr=False)


def deltas(text: str) -> list[str]:
    return [text[start : start + DELTA_LENGTH] for start in range(0, len(text), DELTA_LENGTH)]


class Workloads:
    """Every twentieth call, from the first, has a social security number in its prompt and its answer."""

    def __init__(self, seed: int = 0) -> None:
        self.corpus = Corpus(seed)
        self._numbers = itertools.count()
        self._system = self._say("system", 500)
        self._session = self._agent_session()

    def chat(self) -> Call:
        """2 KB: a system prompt that was seen before, and a new question."""
        return self.call([self._system, self._say("user", 1400)], 600)

    def cold_chat(self) -> Call:
        return self.call([self._say("system", 500), self._say("user", 1400)], 600)

    def agent(self, answer_length: int = 600, **fields: Any) -> Call:
        """200 KB: a coding agent's tools and history, all seen before, and one new call with its result."""
        tools, history = self._session
        return self.call([*history, *self.tool_turn()], answer_length, tools=tools, **fields)

    def cold_agent(self) -> Call:
        tools, history = self._agent_session()
        return self.call([*history, *self.tool_turn()], 600, tools=tools)

    def stream(self, events: int) -> Call:
        return self.call([self._say("user", 200)], events * DELTA_LENGTH, stream=True)

    def call(self, messages: list[Message], answer_length: int, **fields: Any) -> Call:
        number = next(self._numbers)
        answer = self.corpus.passage("prose", answer_length)
        canary = number % _CANARY_EVERY == 0 and answer_length >= 40
        if canary:
            last = messages[-1]
            messages = [*messages[:-1], last | {"content": f"{last['content']}\nThe SSN is {SSN_IN_PROMPT}."}]
            answer = f"{answer[:10]}SSN {SSN_IN_ANSWER} {answer[26:]}"
        body = json.dumps({"model": MODEL, "seed": number, "messages": messages, **fields}, ensure_ascii=False)
        return Call(number, body.encode(), answer, "stream" in fields, canary)

    def _say(self, role: str, length: int) -> Message:
        return {"role": role, "content": self.corpus.passage("prose", length)}

    def _agent_session(self) -> tuple[list[Message], list[Message]]:
        history = [self._say("system", 6000), self._say("user", 1500)]
        size = 0
        while size < 181_000:
            turn = self.tool_turn()
            history += turn
            size += len(json.dumps(turn, ensure_ascii=False))
        return [self._tool(name) for name in _TOOLS], history

    def _tool(self, name: str) -> Message:
        described = {
            key: {"type": "string", "description": self.corpus.passage("prose", 100)} for key in ("path", "text")
        }
        function = {
            "name": name,
            "description": self.corpus.passage("prose", 600),
            "parameters": {"type": "object", "properties": described, "required": ["path"]},
        }
        return {"type": "function", "function": function}

    def tool_turn(self, result: str = "") -> list[Message]:
        corpus, draw = self.corpus, self.corpus.draw
        arguments = {"path": f"src/{corpus.word()}.py", "text": corpus.passage("code", draw.randint(40, 600))}
        function = {"name": draw.choice(_TOOLS), "arguments": json.dumps(arguments)}
        call = {"id": f"call_{corpus.word()}", "type": "function", "function": function}
        result = result or corpus.passage(draw.choice(("output", "output", "code")), draw.randint(200, 4000))
        return [
            self._say("assistant", draw.randint(60, 400)) | {"tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
        ]
