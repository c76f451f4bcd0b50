"""Every table. Times are seconds since the epoch, and a `day` is a UTC day counted from it.

A change here needs a migration; a test compares the two.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table

from extproc.store.columns import Json, Name, Prose, Serial

DAY_S = 86_400

metadata = MetaData()


def _key(name: str, kind: Any = Name) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(name: str, kind: Any = Name) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _expiry() -> Column[float]:
    """The row is purged after this time."""
    return Column("expires", Double, nullable=False, index=True)


def _table(name: str, *parts: Any, **options: Any) -> Table:
    # The prefix lets the store share a database with another application.
    return Table(f"guardrails_{name}", metadata, *parts, **options)


secrets = _table("secrets", _key("name"), _required("value"))

#: Work that one worker does for all: whoever writes the key first has it until it expires.
claims = _table("claims", _key("key"), _expiry())

tokens = _table(
    "tokens",
    _key("id"),
    Column("digest", Name, nullable=False, unique=True),
    _required("role"),
    _required("subject"),
    _required("label", Prose),
    _required("created", Double),
)

#: Only ever added to. A version with no config is a deletion.
policies = _table(
    "policies",
    _key("name"),
    _key("version", Integer),
    Column("config", Json),
    _required("author"),
    _required("saved", Double),
)

#: The last batch that each journal wrote.
writers = _table("writers", _key("id"), _required("batch", BigInteger), _expiry())

_FILTERS = ("check", "outcome", "stage", "enforced")
events = _table(
    "events",
    _key("id", Serial),
    _required("time", Double),
    _required("request_id"),
    Column("agent", Name),
    Column("user", Name),
    Column("conversation", Name),
    _required("policy_version"),
    _required("dialect"),
    _required("stage"),
    _required("check"),
    _required("control"),
    _required("action"),
    _required("outcome"),
    _required("enforced", Boolean),
    _required("categories", Json),
    Column("score", Double),
    _required("match_count", BigInteger),
    _required("detail", Prose),
    Column("fingerprint", Name),
    Column("sample", Prose),
    # Each holds every filter, so that looking for a rare combination never reads the rows themselves.
    Index("guardrails_events_by_time", "time", "id", *_FILTERS),
    Index("guardrails_events_by_agent", "agent", "time", "id", *_FILTERS),
    Index("guardrails_events_by_user", "user", "time", "id", "agent", *_FILTERS),
)

#: Events counted by day, at three levels: everyone's, each agent's, and each user's with each agent.
event_counts = _table(
    "event_counts",
    _key("level"),
    _key("user"),
    _key("agent"),
    _key("day", Integer),
    _key("check"),
    _key("stage"),
    _key("outcome"),
    _key("enforced", Boolean),
    _required("count", BigInteger),
    sqlite_with_rowid=False,
)

# Agent limits.

conversations = _table(
    "conversations",
    _key("conversation"),
    _required("has_agents", Boolean),
    _required("roots", Json),
    _required("depth", BigInteger),
    _expiry(),
    sqlite_with_rowid=False,
)

#: One agent in one conversation.
members = _table(
    "members",
    _key("agent"),
    _key("conversation"),
    _required("drawn", Double),
    _required("drawn_at", Double),
    _required("recent", Json),
    _required("open_until", Double),
    _required("reason"),
    _expiry(),
    Index("guardrails_members_by_open_until", "open_until"),
    sqlite_with_rowid=False,
)

budgets = _table(
    "budgets",
    _key("day", Integer),
    _key("agent"),
    _required("messages", BigInteger),
    _required("chars", BigInteger),
    _required("tokens", BigInteger),
    _expiry(),
    sqlite_with_rowid=False,
)

#: A sender chooses `id`, so a message that reuses one adds a row and replaces nothing.
messages = _table(
    "messages",
    _key("conversation"),
    _key("id"),
    _key("depth", BigInteger),
    _key("ticket"),
    _required("sender"),
    _expiry(),
    sqlite_with_rowid=False,
)

#: What follows a message wherever it is forwarded: each of its flags, and its removal.
marks = _table("marks", _key("id"), _key("mark"), _key("conversation"), _expiry(), sqlite_with_rowid=False)

conversation_events = _table(
    "conversation_events",
    _key("id", Serial),
    _required("conversation"),
    Column("agent", Name),
    _required("type"),
    _required("data", Json),
    _required("time", Double),
    _expiry(),
    Index("guardrails_conversation_events_in_order", "conversation", "id"),
    # A reader resumes after an id, so the id of a purged row must not come back.
    sqlite_autoincrement=True,
)

silences = _table("silences", _key("member"), _key("conversation"), _required("by"), _expiry())

reports = _table(
    "reports",
    _key("id"),
    _required("conversation"),
    _required("message_id"),
    Column("sender", Name),
    _required("reporter"),
    _required("reason", Prose),
    _required("time", Double),
    Column("resolution", Name),
    Column("resolved_by", Name),
    _expiry(),
    Index("guardrails_reports_once", "conversation", "message_id", "reporter", unique=True),
)

approvals = _table(
    "approvals",
    _key("id"),
    Column("agent", Name),
    Column("user", Name),
    Column("conversation", Name),
    _required("request_id"),
    Column("tool", Name),
    Column("text", Json),
    _required("time", Double),
    _required("deadline", Double),
    Column("approved", Boolean),
    Column("decided_by", Name),
    _expiry(),
)
