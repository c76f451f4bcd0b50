"""A Chat Completions client that learns what each model refuses."""

from typing import Any
from urllib.parse import urlsplit

import msgspec

from extproc.checks.base import NotEvaluated
from extproc.checks.http import checked_url, load_client, post_json
from extproc.checks.judge.prompt import Prompt
from extproc.checks.judge.verdict import VERDICT_SCHEMA
from extproc.keyring import JUDGE_PASS_HEADER
from extproc.metrics import JUDGE_TOKENS
from extproc.settings import Settings

_PATH = "/chat/completions"
_PARAMETERS: dict[str, Any] = {
    "temperature": 0,
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": VERDICT_SCHEMA},
    },
}
#: What makes a verdict steadier but is refused by some models, and the words of such a refusal.
_OPTIONAL = {
    "temperature": (b"temperature",),
    "response_format": (b"response_format", b"response format", b"schema", b"structured output"),
    "system_role": (b"system",),
}
_REFUSED = (400, 422)
# A client may choose the model's name, so what is remembered of models has a bound.
_MAX_MODELS = 64
_MAX_MODEL_NAME = 512


class _Part(msgspec.Struct):
    type: str = ""
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] = []
    usage: dict[str, Any] | None = None


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        if not settings.judge_url:
            raise ValueError("the `policy` check needs GUARDRAILS_JUDGE_URL, an OpenAI-compatible base URL")
        try:
            base = urlsplit(checked_url(settings.judge_url))
        except ValueError as error:
            raise ValueError(f"GUARDRAILS_JUDGE_URL {error}") from None
        self._url = base._replace(path=base.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
        key = settings.judge_api_key.get_secret_value().strip() if settings.judge_api_key else ""
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._accepted: dict[str, frozenset[str]] = {}
        load_client()

    async def ask(self, model: str, prompt: Prompt, judge_pass: str) -> str:
        """Return the model's answer, or raise NotEvaluated."""
        if len(model) > _MAX_MODEL_NAME:
            raise NotEvaluated(f"the model's name is over {_MAX_MODEL_NAME} characters")
        headers = self._headers | ({JUDGE_PASS_HEADER: judge_pass} if judge_pass else {})
        options = self._accepted.get(model, frozenset(_OPTIONAL))
        while True:
            reply = await post_json(self._url, _request(model, prompt, options), headers)
            if reply.status not in _REFUSED or not options:
                break
            complaint = reply.body.lower()
            named = {option for option in options if any(word in complaint for word in _OPTIONAL[option])}
            options -= named or options
        if reply.status != 200:
            raise NotEvaluated(f"the judge answered HTTP {reply.status}")
        if len(self._accepted) >= _MAX_MODELS:
            self._accepted.clear()
        self._accepted[model] = options
        return _answer_in(reply.body)


def _request(model: str, prompt: Prompt, options: frozenset[str]) -> bytes:
    """No token limit: servers disagree on its name, and a reasoning model may spend it all on thinking."""
    if "system_role" in options:
        turns = [("system", prompt.instructions), ("user", prompt.content)]
    else:
        turns = [("user", "\n\n".join(prompt))]
    messages = [{"role": role, "content": content} for role, content in turns]
    parameters = {name: value for name, value in _PARAMETERS.items() if name in options}
    try:
        return msgspec.json.encode({"model": model, "messages": messages, **parameters})
    except UnicodeError:
        raise NotEvaluated("the model's name is not valid Unicode") from None


def _answer_in(body: bytes) -> str:
    try:
        completion = msgspec.json.decode(body, type=_Completion)
    except ValueError, msgspec.DecodeError, RecursionError:
        raise NotEvaluated("the judge's reply is not a chat completion") from None
    for kind in ("prompt", "completion"):
        tokens = (completion.usage or {}).get(f"{kind}_tokens")
        if isinstance(tokens, int) and 0 < tokens < 1 << 32:
            JUDGE_TOKENS.labels(kind).inc(tokens)
    if not completion.choices:
        raise NotEvaluated("the judge's reply has no answer")
    choice = completion.choices[0]
    if choice.finish_reason in ("length", "content_filter"):
        raise NotEvaluated(f"the judge's answer was cut short ({choice.finish_reason})")
    content = choice.message.content or ""
    return content if isinstance(content, str) else "".join(p.text for p in content if p.type == "text")
