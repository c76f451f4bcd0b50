"""Cuts a text into calls to the judge, and makes one finding of their verdicts."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, StringConstraints

from extproc.checks.base import Check, CheckSettings, Context, Finding, NotEvaluated
from extproc.checks.judge.endpoint import Endpoint
from extproc.checks.judge.prompt import prompt_for
from extproc.checks.judge.verdict import read_verdict
from extproc.settings import Settings as Deployment
from extproc.vocabulary import Stage

CALLS_AT_ONCE = 16
_MAX_OVERLAP = 400


class JudgeSettings(CheckSettings):
    policy: Annotated[str, StringConstraints(strip_whitespace=True)] = Field(
        min_length=10, max_length=2500, description="What the text must not do, in plain words."
    )
    confidence_threshold: float = Field(
        0.7, ge=0, le=1, description="A violation counts when the judge is at least this sure."
    )
    max_chars: int = Field(
        8000, ge=100, le=1_000_000, description="Characters in one call. Longer text takes more calls."
    )
    model: str | None = Field(
        None, description="The judge's model. Left out: GUARDRAILS_JUDGE_MODEL, else the request's model."
    )


class Judge(Check):
    name = "policy"
    label = "Policy judge"
    description = "A language model judges the text against a policy that you write in plain words."
    Settings = JudgeSettings
    latency_hint = "one model call"
    remote = True
    reads_context = False

    def __init__(self, settings: JudgeSettings) -> None:
        super().__init__(settings)
        deployment = Deployment()
        self._endpoint = Endpoint(deployment)
        self._model = settings.model or deployment.judge_model

    async def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        if not text.strip():
            return []
        model = self._model or context.model
        if not model:
            raise NotEvaluated("no model to judge with: set the control's `model` or GUARDRAILS_JUDGE_MODEL")
        pieces = _pieces(text, self.settings.max_chars)
        failures: list[NotEvaluated] = []

        async def judge_pieces() -> Finding | None:
            for piece in pieces:
                try:
                    prompt = prompt_for(self.settings.policy, piece, stage)
                    verdict = read_verdict(await self._endpoint.ask(model, prompt, context.judge_pass), piece)
                except NotEvaluated as failure:
                    # A violation in another piece still settles the matter.
                    failures[:] = [failure]
                    continue
                if verdict.violation and verdict.confidence >= self.settings.confidence_threshold:
                    return Finding("POLICY", score=verdict.confidence)
            return None

        lanes = min(CALLS_AT_ONCE, len(_starts(text, self.settings.max_chars)))
        tasks = [asyncio.create_task(judge_pieces()) for _ in range(lanes)]
        try:
            for finished in asyncio.as_completed(tasks):
                if finding := await finished:
                    return [finding]
        finally:
            for task in tasks:
                task.cancel()
        if failures:
            raise failures[0]
        return []


def _starts(text: str, size: int) -> range:
    # Pieces overlap, so that a sentence on a border is whole in one of them.
    overlap = min(size // 5, _MAX_OVERLAP)
    return range(0, max(len(text) - overlap, 1), size - overlap)


def _pieces(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in _starts(text, size))
