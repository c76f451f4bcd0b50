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
