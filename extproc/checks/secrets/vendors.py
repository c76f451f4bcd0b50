"""The formats in which vendors issue credentials."""

import re

from extproc.checks.shapes import Shape, Span, before

FORMATS = {
    "AWS_ACCESS_KEY": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    "GITHUB_TOKEN": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}",
    "ANTHROPIC_KEY": r"sk-ant-[\w-]{20,}",
    "OPENAI_KEY": r"sk-(?:proj|svcacct|admin|None)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}",
    "SLACK_TOKEN": r"xox[abeoprs]-[A-Za-z0-9-]{10,}",
    "GOOGLE_API_KEY": r"AIza[\w-]{35}",
    "JWT": r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
}


def _token(match: re.Match[str]) -> Span | None:
    return match.span("value")


SHAPES = [Shape(name, rf"\b(?:{pattern})", _token) for name, pattern in FORMATS.items()]
