"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "guardrails_secrets",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "guardrails_claims",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_index("ix_guardrails_claims_expires", "guardrails_claims", ["expires"])
    op.create_table(
        "guardrails_tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
    )
    op.create_table(
        "guardrails_policies",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("config", sa.Text),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("saved", sa.Double, nullable=False),
    )
    op.create_table(
        "guardrails_writers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("batch", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_index("ix_guardrails_writers_expires", "guardrails_writers", ["expires"])
    op.create_table(
        "guardrails_events",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("user", sa.Text),
        sa.Column("conversation", sa.Text),
        sa.Column("policy_version", sa.Text, nullable=False),
        sa.Column("dialect", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("check", sa.Text, nullable=False),
        sa.Column("control", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("enforced", sa.Boolean, nullable=False),
        sa.Column("categories", sa.Text, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("match_count", sa.BigInteger, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sa.Column("sample", sa.Text),
    )
    op.create_index(
        "guardrails_events_by_agent",
        "guardrails_events",
        ["agent", "time", "id", "check", "outcome", "stage", "enforced"],
    )
    op.create_index(
        "guardrails_events_by_time",
        "guardrails_events",
        ["time", "id", "check", "outcome", "stage", "enforced"],
    )
    op.create_index(
        "guardrails_events_by_user",
        "guardrails_events",
        ["user", "time", "id", "agent", "check", "outcome", "stage", "enforced"],
    )
    op.create_table(
        "guardrails_event_counts",
        sa.Column("level", sa.Text, primary_key=True),
        sa.Column("user", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("check", sa.Text, primary_key=True),
        sa.Column("stage", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, primary_key=True),
        sa.Column("enforced", sa.Boolean, primary_key=True),
        sa.Column("count", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "guardrails_conversations",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("has_agents", sa.Boolean, nullable=False),
        sa.Column("roots", sa.Text, nullable=False),
        sa.Column("depth", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_guardrails_conversations_expires", "guardrails_conversations", ["expires"])
    op.create_table(
        "guardrails_members",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("drawn", sa.Double, nullable=False),
        sa.Column("drawn_at", sa.Double, nullable=False),
        sa.Column("recent", sa.Text, nullable=False),
        sa.Column("open_until", sa.Double, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("guardrails_members_by_open_until", "guardrails_members", ["open_until"])
    op.create_index("ix_guardrails_members_expires", "guardrails_members", ["expires"])
    op.create_table(
        "guardrails_budgets",
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("messages", sa.BigInteger, nullable=False),
        sa.Column("chars", sa.BigInteger, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_guardrails_budgets_expires", "guardrails_budgets", ["expires"])
    op.create_table(
        "guardrails_messages",
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("depth", sa.BigInteger, primary_key=True),
        sa.Column("ticket", sa.Text, primary_key=True),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_guardrails_messages_expires", "guardrails_messages", ["expires"])
    op.create_table(
        "guardrails_marks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("mark", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_guardrails_marks_expires", "guardrails_marks", ["expires"])
    op.create_table(
        "guardrails_conversation_events",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("agent", sa.Text),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("guardrails_conversation_events_in_order", "guardrails_conversation_events", ["conversation", "id"])
    op.create_index("ix_guardrails_conversation_events_expires", "guardrails_conversation_events", ["expires"])
    op.create_table(
        "guardrails_silences",
        sa.Column("member", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, primary_key=True),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_index("ix_guardrails_silences_expires", "guardrails_silences", ["expires"])
    op.create_table(
        "guardrails_reports",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text, nullable=False),
        sa.Column("sender", sa.Text),
        sa.Column("reporter", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("resolution", sa.Text),
        sa.Column("resolved_by", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_index(
        "guardrails_reports_once",
        "guardrails_reports",
        ["conversation", "message_id", "reporter"],
        unique=True,
    )
    op.create_index("ix_guardrails_reports_expires", "guardrails_reports", ["expires"])
    op.create_table(
        "guardrails_approvals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text),
        sa.Column("user", sa.Text),
        sa.Column("conversation", sa.Text),
        sa.Column("request_id", sa.Text, nullable=False),
        sa.Column("tool", sa.Text),
        sa.Column("text", sa.Text),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("deadline", sa.Double, nullable=False),
        sa.Column("approved", sa.Boolean),
        sa.Column("decided_by", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_index("ix_guardrails_approvals_expires", "guardrails_approvals", ["expires"])
