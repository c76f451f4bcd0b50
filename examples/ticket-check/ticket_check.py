"""A check of your own: internal ticket ids, such as SEC-1042."""

import re
from typing import Annotated

from pydantic import Field

from extproc.checks import Check, CheckSettings, Context, Finding, Stage

_TICKET = re.compile(r"\b([A-Z]{2,10})-[0-9]{1,8}\b")


class TicketSettings(CheckSettings):
    projects: list[Annotated[str, Field(pattern="^[A-Z]{2,10}$")]] = Field(
        min_length=1, description="Keys of the projects whose tickets are confidential, such as SEC."
    )
    allow: list[str] = Field([], description="Ticket ids that may pass.")


class Ticket(Check):
    name = "ticket"
    label = "Ticket ids"
    description = "Finds the ids of tickets in confidential projects."
    Settings = TicketSettings
    reports_spans = True
    max_match = 19
    # Text without this is not scanned.
    trigger = "[A-Z]-[0-9]"
    # A stream holds back only a tail like this one, which the next chunk could turn into an id.
    unfinished = "[A-Z]{1,10}(?:-[0-9]{0,8})?"

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        return [
            Finding("TICKET", match.start(), match.end(), mask="[TICKET]")
            for match in _TICKET.finditer(text)
            if match[1] in self.settings.projects
        ]
