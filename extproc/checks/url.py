"""Links, judged by the host that a browser would reach."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from extproc.checks import links
from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.vocabulary import Stage

MASK = "<url redacted>"

_HOSTNAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\]")
_MAX_HOSTNAME = 253


class UrlSettings(CheckSettings):
    allow_hosts: list[str] = Field([], description="If set, links may lead only to these hosts and their subdomains.")
    block_hosts: list[str] = Field(
        [], description="Links may never lead to these hosts or their subdomains, even if allowed."
    )

    @field_validator("allow_hosts", "block_hosts")
    @classmethod
    def _hostnames(cls, entries: list[str]) -> list[str]:
        hosts = []
        for number, written in enumerate(entries, 1):
            if entry := written.strip().removeprefix("*").removeprefix("."):
                host = links.hostname(entry)
                if not host or not _HOSTNAME.fullmatch(host) or re.search(r"[/\\@?#]|:\d+$", entry):
                    raise ValueError(f"entry {number} must be a host such as example.com: no scheme, port or path")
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
    trigger = links.TRIGGER
    unfinished = links.UNFINISHED

    def __init__(self, settings: UrlSettings) -> None:
        super().__init__(settings)
        self._allowed = frozenset(settings.allow_hosts)
        self._blocked = frozenset(settings.block_hosts)

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        return [
            Finding("DISALLOWED_URL", start, end, MASK)
            for start, end, hosts in links.find_links(text)
            if not all(map(self._permits, hosts))
        ]

    def _permits(self, host: str | None) -> bool:
        if not host or len(host) > _MAX_HOSTNAME:
            return False
        labels = host.split(".")
        parents = {".".join(labels[index:]) for index in range(len(labels))}
        return parents.isdisjoint(self._blocked) and (not self._allowed or bool(parents & self._allowed))
