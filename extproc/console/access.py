"""Who may see and change what."""

from typing import Any

from extproc.settings import Settings


def admin_token(store: Any, settings: Settings) -> str:
    """Return GUARDRAILS_ADMIN_TOKEN, or else the token that was made at first start."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value()
    return str(store.secret("admin_token"))
