"""Settings of the deployment, read from `GUARDRAILS_*` environment variables."""

from typing import Any

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 1 << 20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GUARDRAILS_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    enabled: bool = True
    checks_enabled: list[str] = []
    floor: dict[str, Any] | None = None
    judge_url: str | None = None
    judge_api_key: SecretStr | None = None
    judge_model: str | None = None
    store_scanned_text: bool = False
    events_retention_days: int = Field(30, ge=1)
    admin_token: SecretStr | None = None
    key: SecretStr | None = None
    max_body_bytes: int = Field(32 * MIB, ge=1)
    max_buffered_bytes: int = Field(512 * MIB, ge=1)
    loop_max_depth: int | None = Field(None, ge=1, validation_alias="ACE_MULTI_AGENT_MAX_DEPTH")
    loop_max_repeats: int | None = Field(None, ge=1, validation_alias="ACE_MULTI_AGENT_MAX_REPEATS")
