"""Links, judged by the host that a browser would reach."""

import html
import re
from collections.abc import Iterator
from typing import Self

import ada_url
from pydantic import Field, field_validator, model_validator

from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.checks.prefixes import prefixes
from extproc.vocabulary import Stage

MASK = "<url redacted>"

_SCHEME = r"(?i:https?|ftp|wss?):"
# Where a link is expected, a browser needs no scheme.
_TARGET = r"""(?:\]\( ?<?|\]: ?<?|(?i:href|src|srcset|action|poster) ?= ?["']?|url\(["']?)"""
_SCHEMELESS = r"[/\\]{2}"
_WWW = r"\b(?i:www)\."
_CHARACTER = '[^\\s<>"`\xa0\u2000-\u200a\u2018-\u201f\u2028\u2029\u3000\u3001\u3008-\u3011]'
_OPENING = re.compile(
    rf"{_SCHEME}[/\\]+|\b{_SCHEME}|{_WWW}|{_TARGET}(?P<relative>{_SCHEMELESS}[/\\]*)", re.ASCII
)
_RUN = re.compile(f"{_CHARACTER}*", re.ASCII)
_AUTHORITY = re.compile(rf"(?:&#|(?![/\\?#]){_CHARACTER}){{0,2048}}", re.ASCII)
_HOST_AND_PORT = re.compile(
    r"(?:\[[\w:.]*\]|(?:&#?\w+;|[。｡](?=[A-Za-z0-9])|[^,;!'()\[\]*|:。｡，；！？（）：…—])*)(?::\w+)?"
)
_MORE_LABELS = re.compile(r"[^\[\]:]*[.。｡]\w[\w.-]*")
_BRACKET = re.compile(r"[()\[\]，；！？（）]|。(?![A-Za-z0-9])")
_CLOSES = {")": "(", "]": "["}
_TRAILING = ".,;:!?'*_~|…"
_HOSTNAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\]")
_MAX_HOSTNAME = 253


class UrlSettings(CheckSettings):
    allow_hosts: list[str] = Field(
        [], description="If set, links may lead only to these hosts and their subdomains."
    )
    block_hosts: list[str] = Field(
        [], description="Links may never lead to these hosts or their subdomains, even if allowed."
    )

    @field_validator("allow_hosts", "block_hosts")
    @classmethod
    def _hostnames(cls, entries: list[str]) -> list[str]:
        hosts = []
        for number, written in enumerate(entries, 1):
            if entry := written.strip().removeprefix("*").removeprefix("."):
                host = _hostname(entry)
                if not host or not _HOSTNAME.fullmatch(host) or re.search(r"[/\\@?#]|:\d+$", entry):
                    raise ValueError(
                        f"entry {number} must be a host such as example.com: no scheme, port or path"
                    )
                hosts.append(host)
        return hosts

    @model_validator(mode="after")
    def _has_a_list(self) -> Self:
        if not self.allow_hosts and not self.block_hosts:
            raise ValueError("set allow_hosts or block_hosts")
        return self


class Url(Check):
    name = "url"
    label = "Links"
    description = "Finds links to hosts that you have blocked, or have not allowed."
    Settings = UrlSettings
    reports_spans = True
    reads_context = False
    reads_raw = True
    masks = (MASK,)
    max_match = 8192
    trigger = rf"{_SCHEME}|{_WWW}|{_TARGET}{_SCHEMELESS}"
    unfinished = "|".join(
        [
            prefixes(rf"(?:{_SCHEME}[/\\]|\b{_SCHEME}|{_WWW}){_CHARACTER}*"),
            _TARGET + prefixes(f"{_SCHEMELESS}{_CHARACTER}*"),
        ]
    )

    def __init__(self, settings: UrlSettings) -> None:
        super().__init__(settings)
        self._allowed = frozenset(settings.allow_hosts)
        self._blocked = frozenset(settings.block_hosts)

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        return [
            Finding("DISALLOWED_URL", start, end, MASK)
            for start, end, hosts in _links(text)
            if not all(map(self._permits, hosts))
        ]

    def _permits(self, host: str | None) -> bool:
        if not host or len(host) > _MAX_HOSTNAME:
            return False
        labels = host.split(".")
        parents = {".".join(labels[index:]) for index in range(len(labels))}
        return parents.isdisjoint(self._blocked) and (not self._allowed or bool(parents & self._allowed))


def _links(text: str) -> Iterator[tuple[int, int, list[str | None]]]:
    """Yield each link's span, and the host that each plausible reading of it leads to."""
    position = run_end = 0
    while opening := _OPENING.search(text, position):
        start = opening.start("relative") if opening["relative"] else opening.start()
        position = opening.end()
        is_www = opening[0].endswith(".")
        if is_www and text[start - 1 : start] in ("@", ".", "/", "-"):
            continue
        begin = start if is_www else position
        authority = text[begin : _end_of(_AUTHORITY, text, begin)]
        host_end = _end_of(_HOST_AND_PORT, authority, authority.rfind("@") + 1)
        host = authority[:host_end].rstrip(_TRAILING)
        if begin + len(host) <= position or (opening[0].endswith(":") and "." not in host):
            continue
        readings = [host]
        # Punctuation ends a link in prose, but in a link's target a browser reads on.
        if more := _MORE_LABELS.match(authority, host_end):
            readings.append(authority[: more.end()])
        if run_end <= begin:
            run_end = _end_of(_RUN, text, begin)
        position = begin + len(readings[-1])
        if text.startswith(("/", "\\", "?", "#"), begin + host_end):
            position = max(position, _path_end(text, begin + host_end, run_end))
        yield start, position, [_hostname(html.unescape(reading)) for reading in readings]


def _path_end(text: str, start: int, end: int) -> int:
    """A path stops at a bracket that it did not open, and leaves the sentence its punctuation."""
    opened = {"(": 0, "[": 0}
    for bracket in _BRACKET.finditer(text, start, end):
        if bracket[0] in opened:
            opened[bracket[0]] += 1
        elif opened.get(opener := _CLOSES.get(bracket[0], "")) and not text.startswith("](", bracket.start()):
            opened[opener] -= 1
        else:
            end = bracket.start()
            break
    return start + len(text[start:end].rstrip(_TRAILING))


def _end_of(regex: re.Pattern[str], text: str, start: int) -> int:
    match = regex.match(text, start)
    return match.end() if match else start


def _hostname(authority: str) -> str | None:
    try:
        return ada_url.URL(f"http://{authority}/").hostname.rstrip(".")
    except ValueError:
        return None
