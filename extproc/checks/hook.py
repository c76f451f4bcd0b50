"""The `hook` check: a service of your own allows, rejects or replaces the text."""

import os
import uuid
from typing import Annotated, Literal

import msgspec
from pydantic import AfterValidator, Field

from extproc.checks.base import Check, CheckSettings, Context, Finding, NotEvaluated
from extproc.checks.http import MAX_REPLY_BYTES, checked_url, load_client, post_json
from extproc.signing import signed_headers, signing_key
from extproc.vocabulary import Action, Stage

# A reply may hold the whole text again, with each character as a JSON escape.
_ESCAPE_GROWTH = 6


class HookSettings(CheckSettings):
    url: Annotated[str, AfterValidator(checked_url)] = Field(
        description="Where the text is posted. Redirects are not followed."
    )
    secret_env: str | None = Field(
        None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        description="The name of the environment variable whose secret signs each call (Standard Webhooks).",
    )


class _Answer(msgspec.Struct):
    action: Literal["allow", "reject", "replace"]
    text: str | None = None


class Hook(Check):
    name = "hook"
    label = "Hook"
    description = "Posts the text to a service of your own, which allows, rejects or replaces it."
    Settings = HookSettings
    latency_hint = "one HTTP call"
    reports_spans = True
    remote = True

    def __init__(self, settings: HookSettings) -> None:
        super().__init__(settings)
        self._secret = _secret_in(settings.secret_env) if settings.secret_env else None
        load_client()

    @classmethod
    def actions(cls) -> frozenset[Action]:
        return super().actions() - {Action.PSEUDONYMIZE}

    async def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        answer = await self._ask(text, stage, context)
        if answer.action == "reject":
            return [Finding("REJECTED")]
        if answer.action == "allow" or answer.text == text:
            return []
        if answer.text is None:
            raise NotEvaluated("the hook answered `replace` with no `text`")
        return [Finding("REPLACED", 0, len(text), mask=answer.text, at_most=Action.REDACT)]

    async def _ask(self, text: str, stage: Stage, context: Context) -> _Answer:
        caller = context.caller
        body = msgspec.json.encode(
            {
                "stage": stage,
                "text": text,
                "agent": caller.agent,
                "user": caller.user,
                "conversation": caller.conversation,
            }
        )
        headers = signed_headers(self._secret, f"msg_{uuid.uuid4().hex}", body) if self._secret else {}
        max_bytes = MAX_REPLY_BYTES + _ESCAPE_GROWTH * len(body)
        reply = await post_json(self.settings.url, body, headers, max_bytes=max_bytes)
        if not 200 <= reply.status < 300:
            raise NotEvaluated(f"the hook answered HTTP {reply.status}")
        try:
            return msgspec.json.decode(reply.body, type=_Answer)
        except ValueError, msgspec.DecodeError, RecursionError:
            raise NotEvaluated("the hook's reply is not JSON with an `action` of allow, reject or replace") from None


def _secret_in(variable: str) -> str:
    # The name is not quoted: people paste the secret itself into `secret_env`.
    secret = os.environ.get(variable)
    if secret is None:
        raise ValueError("the environment variable that `secret_env` names is not set")
    signing_key(secret)
    return secret
