"""The interface of a check. The built-in checks and your own use the same one."""

from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import re2
from msgspec import Struct
from pydantic import BaseModel, ConfigDict

from extproc.vocabulary import Action, Author, Caller, Part, Stage

#: A verdict on a span may depend on this many characters before it, and on no more.
LOOKBEHIND = 64
#: The most that a stream holds for a check that gives only its longest match.
MAX_FIXED_WINDOW = 8192


class Finding(NamedTuple):
    category: str
    start: int | None = None
    end: int | None = None
    #: What `redact` writes over the span.
    mask: str = "[REDACTED]"
    score: float | None = None
    #: For the journal, so it never quotes the text.
    detail: str = ""
    #: Said to the caller in place of the block message. It never quotes the text either.
    message: str | None = None
    #: Caps the control's action for this finding: a hook's `replace` masks where its `reject` blocks.
    at_most: Action = Action.BLOCK


class NotEvaluated(Exception):
    """The check could not judge the text. The message goes to the journal, so it never quotes the text."""


class Context(Struct, frozen=True):
    caller: Caller = Caller()
    model: str | None = None
    #: The request's retrieval text and tool results. Only a `whole_text` check gets them.
    sources: Sequence[str] = ()
    message_count: int = 0
    #: The tool whose arguments or result the text is.
    tool_name: str | None = None
    author: Author = Author.PERSON
    part: Part = Part.PROSE
    request_id: str = ""
    #: Sent in the header `keyring.JUDGE_PASS_HEADER`, it keeps a check's own call from being judged again.
    judge_pass: str = ""


class CheckSettings(BaseModel):
    """Base of a check's settings. The fields give validation, the JSON Schema and the console's form.

    Findings whose value or fingerprint is in a field named `allow` are dropped by the engine.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Check:
    """A detector over plain text. One instance serves many requests, from more than one thread."""

    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    stages: ClassVar[frozenset[Stage]] = frozenset(Stage)
    parts: ClassVar[frozenset[Part]] = frozenset(Part)
    Settings: ClassVar[type[CheckSettings]] = CheckSettings
    latency_hint: ClassVar[str] = "under 1 ms"
    default_priority: ClassVar[int] = 0
    #: Findings have spans, so the check can `redact` and `pseudonymize`.
    reports_spans: ClassVar[bool] = False
    #: A finding marks the exchange as low trust, with the categories as its flags.
    lowers_trust: ClassVar[bool] = False

    #: `scan` is slow. It runs under the deadline: awaited if it is `async`, else in a thread.
    remote: bool = False
    #: A remote check that sends the text nowhere. What it masks is hidden from the other remote checks.
    in_process: bool = False
    #: When it can't be evaluated it blocks, whatever `fail_open` says.
    fails_closed: bool = False
    #: A deadline of its own, in place of the policy's `timeout_ms`.
    timeout_s: float | None = None
    #: It judges a finished text, so a stream flows and a block is a retraction.
    whole_text: bool = False
    #: It reads only the context, and is called once a request with no text.
    per_request: bool = False
    #: False lets a verdict be reused for the same text and stage, whoever sent it.
    reads_context: bool = True
    #: False if asking has effects, as asking a person does: it is asked only about new text, and only when enforced.
    cacheable: bool = True
    #: `scan` gets text with escapes, full-width forms and invisible characters resolved. With this set it
    #: also gets the text as written, where the two differ.
    reads_raw: bool = False

    #: The longest span that it reports. A stream holds this much, unless `unfinished` or `hold` knows better.
    max_match: int = 256
    #: An RE2 pattern that matches somewhere in any text with a finding. Other text is not scanned.
    trigger: str | None = None
    #: An RE2 pattern, without `$`, for a tail whose verdict more text could still change.
    unfinished: str | None = None
    #: Every mask that it writes, so that no check fires on one.
    masks: Sequence[str] = ()

    def __init__(self, settings: Any) -> None:
        """Raise ValueError, with a message for the operator, if the check can't run as set."""
        self.settings = settings

    @classmethod
    def actions(cls) -> frozenset[Action]:
        return frozenset(Action) if cls.reports_spans else frozenset({Action.FLAG, Action.BLOCK})

    def scan(self, text: str, stage: Stage, context: Context) -> Sequence[Finding] | Awaitable[Sequence[Finding]]:
        """Return the findings in `text`, with spans counted in characters, or raise NotEvaluated."""
        raise NotImplementedError

    def hold(self, tail: str) -> int:
        """Return how many characters at the end of `tail` more text could still bring into a match, or out."""
        if self.unfinished is None:
            return min(len(tail), self.max_match, MAX_FIXED_WINDOW)
        match = self._unfinished.search(tail)
        return len(tail) - int(match.start()) if match else 0

    def applies(self, stage: Stage, author: Author, tool_name: str | None) -> bool:
        """Return False for text that is none of this check's business."""
        return True

    def passes(self) -> Sequence[Check]:
        """Return the checks that do this one's work: a local and a remote one, if it needs both."""
        return (self,)

    @cached_property
    def _unfinished(self) -> Any:
        return compile_pattern(rf"(?:{self.unfinished})\z")


def pattern_options() -> Any:
    options = re2.Options()
    options.max_mem = 32 << 20
    # RE2 would print the pattern, and a pattern can be a list of confidential terms.
    options.log_errors = False
    return options


def compile_pattern(pattern: str | bytes) -> Any:
    return re2.compile(pattern, pattern_options())
