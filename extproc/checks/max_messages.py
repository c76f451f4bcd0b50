"""A cap on the length of a conversation."""

from pydantic import Field, field_validator

from extproc.checks.base import Check, CheckSettings, Context, Finding
from extproc.vocabulary import Stage


class MaxMessagesSettings(CheckSettings):
    limit: int = Field(ge=1, description="The most messages that one request may hold.")

    @field_validator("limit", mode="before")
    @classmethod
    def _not_a_switch(cls, limit: object) -> object:
        if isinstance(limit, bool):
            raise ValueError("must be a number")
        return limit


class MaxMessages(Check):
    name = "max_messages"
    label = "Conversation length"
    description = "Triggers when a request holds more messages than the limit."
    stages = frozenset({Stage.INPUT})
    Settings = MaxMessagesSettings
    default_priority = 90
    per_request = True
    max_match = 0

    def scan(self, text: str, stage: Stage, context: Context) -> list[Finding]:
        if context.message_count <= self.settings.limit:
            return []
        detail = f"message count {context.message_count} exceeds limit {self.settings.limit}"
        return [Finding("MAX_MESSAGES", detail=detail, message=f"request blocked by AI firewall policy: {detail}")]
