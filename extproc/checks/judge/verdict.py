"""Reads the judge's answer. Whatever is in doubt is neither a pass nor a violation."""

from typing import Annotated

import jiter
import msgspec

from extproc.checks.base import NotEvaluated

VERDICT_SCHEMA = {
    "type": "object",
    "properties": {
        "violation": {"type": "boolean"},
        "confidence": {"type": "number"},
        "reason": {"type": "string"},
    },
    "required": ["violation", "confidence", "reason"],
    "additionalProperties": False,
}


class Verdict(msgspec.Struct):
    """The judge's `reason` is never read, because it may quote the text."""

    violation: bool
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)]


def read_verdict(answer: str, judged: str) -> Verdict:
    # Some servers leave a reasoning model's thoughts, and their draft verdicts, in the answer.
    conclusion = answer.rpartition("</think>")[2].strip()
    readings = [answer, conclusion, _unfenced(answer), _unfenced(conclusion)]
    # An object amid prose could be a quotation, if the text had anything like a verdict to quote.
    if "<think>" not in conclusion and "violation" not in judged.casefold():
        readings.append(conclusion[conclusion.find("{") : conclusion.rfind("}") + 1])
    for reading in readings:
        try:
            return msgspec.convert(jiter.from_json(reading.encode(), catch_duplicate_keys=True), Verdict)
        except ValueError, msgspec.ValidationError:
            continue
    raise NotEvaluated("the judge's answer is not a verdict")


def _unfenced(answer: str) -> str:
    return answer.strip().removeprefix("```json").removeprefix("```").removesuffix("```")
