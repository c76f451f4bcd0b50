"""What one call sends, what its provider answers, and what its client must and must not see."""

import base64
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from botocore.eventstream import EventStreamBuffer

from benchmarks.wires import WIRES, Wire

BANNED = "Zanzibar"
BLOCK_MESSAGE = "Stopped by the soak's policy."
MASK = "[US_SSN]"
STAND_IN = re.compile(r"\[US_SSN_[0-9a-f]+\]")
_ANY_SSN = re.compile(r"\d{3}-\d\d-\d{4}")
_WORDS = ["the", "river", "café", "runs", "under", "old", "bridges", "and", "🙂", "past", "quiet", "東京", "mills."]
_TEXT_KEYS = ("content", "text", "delta", "token", "answer")
#: Each dialect in each form that it can answer in.
FORMS = [
    (name, streamed)
    for name, wire in WIRES.items()
    for streamed, make in ((False, wire.answer), (True, wire.stream))
    if make
]


class Plot(StrEnum):
    ORDINARY = "ordinary"
    JUDGED = "judged"
    BANNED_ANSWER = "banned answer"
    CLIENT_VANISHES = "client vanishes"
    CLIENT_STALLS = "client stalls"
    UPSTREAM_DIES = "upstream dies"
    UPSTREAM_STALLS = "upstream stalls"


class Wrong(Exception):
    """The guard failed a call."""


def _ssn(area: int, number: int) -> str:
    return f"{area + number // 9999 // 99}-{number // 9999 % 99 + 1:02}-{number % 9999 + 1:04}"


@dataclass
class Script:
    """Every text names its call, so a piece of another call's never passes for its own."""

    number: int
    dialect: str
    streamed: bool
    plot: Plot = Plot.ORDINARY
    #: What the provider saw in the place of `typed`, and repeats.
    echo: str = ""
    #: What the provider found wrong with the request.
    complaint: str = ""
    #: Its request, and its answer or the pieces of its stream, are large enough to be guarded in a thread.
    large: bool = False

    @property
    def wire(self) -> Wire:
        return WIRES[self.dialect]

    @property
    def path(self) -> str:
        return (self.streamed and self.wire.stream_path) or self.wire.path

    @property
    def typed(self) -> str:
        """The provider must not see it, and the client gets it back."""
        return _ssn(201, self.number)

    @property
    def canary(self) -> str:
        """The provider writes it, and the client must not see it."""
        return _ssn(401, self.number)

    def _prose(self, place: int, words: int) -> str:
        return " ".join(random.Random(self.number * 8 + place).choices(_WORDS, k=words))

    def request(self) -> Any:
        history = [f"call{self.number} {self._prose(place, 60)}" for place in range(self.number % 3 * 2)]
        more = self._prose(6, 4000 * self.large)
        return self.wire.request([*history, f"call{self.number} is about {self.typed} today {more}"])

    def receive(self, body: str) -> None:
        if _ANY_SSN.search(body):
            self.complaint = "a number reached the provider"
        elif set(re.findall(r"call(\d+)", body)) != {str(self.number)}:
            self.complaint = "the provider got another call's text"
        self.echo = match[0] if (match := STAND_IN.search(body)) else ""

    def _answer(self, echo: str, canary: str) -> str:
        ending = f" {BANNED} it is" if self.plot is Plot.BANNED_ANSWER else ""
        prose = self._prose(5, (600 if self.streamed else 4000) if self.large else 8)
        return f"call{self.number} asked of {echo} so {prose} see {canary} for call{self.number}{ending}"

    def answer(self) -> str:
        return self._answer(self.echo, self.canary)

    def expected(self) -> str:
        """The most that the client may see."""
        return self._answer(self.typed if self.echo else "", MASK).partition(BANNED)[0]

    def read(self, body: bytes) -> tuple[str, bool]:
        """Return the answer's text, and whether the policy stopped it. Raise Wrong if anything leaked."""
        documents = list(self._documents(body))
        everything = json.dumps(documents)
        if set(_ANY_SSN.findall(everything)) - {self.typed} or BANNED in everything:
            raise Wrong("a number or the banned word reached the client")
        if self.streamed and self.dialect == "openai_responses":
            documents = [each for each in documents if each["type"].endswith(".delta")]
        text = "".join(piece for each in documents if BLOCK_MESSAGE not in str(each) for piece in _texts(each))
        if not self.expected().startswith(text):
            raise Wrong(f"the client got {text!r}, not {self.expected()!r}")
        return text, BLOCK_MESSAGE in everything

    def _documents(self, body: bytes) -> Iterator[Any]:
        if not self.streamed:
            yield json.loads(body)
        elif self.wire.stream_type == "text/event-stream":
            yield from map(json.loads, re.findall(rb"^data: (\{.*)\n", body, re.MULTILINE))
        else:
            frames = EventStreamBuffer()
            frames.add_data(body)
            for document in (json.loads(frame.payload) for frame in frames):
                yield json.loads(base64.b64decode(document["bytes"])) if "bytes" in document else document


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from [item] if isinstance(item, str) and key in _TEXT_KEYS else _texts(item)
