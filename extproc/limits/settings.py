"""The `loop` and `limits` sections of a policy."""

import fnmatch
import re
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

DEFAULT_MAX_DEPTH = {"progress": 500, "strict": 40}
DEFAULT_POLLING = (
    "*status*",
    "*poll*",
    "*wait*",
    "*sleep*",
    # How coding agents read a running job.
    "BashOutput",
    "TaskOutput",
    "AgentOutputTool",
    "write_stdin",
    "read_bash",
    "read_powershell",
    "read_terminal",
    "read_process_output",
    "read_command_output",
    "get_process_output",
    "getProcessOutput",
    "get_terminal_output",
    "get_task_output",
    "read_background_output",
)
_LARGEST = 2**53


def _unambiguous(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    if isinstance(value, str) and re.fullmatch(r"[1-9][0-9]{0,2}\.000", value):
        raise ValueError("could be read two ways; write the number without a point")
    return value


#: Without it, pydantic reads `true` as 1, and `200.000` as 200.
NUMERIC = BeforeValidator(_unambiguous)
Count = Annotated[int, Field(ge=1, le=_LARGEST), NUMERIC]
Amount = Annotated[float, Field(gt=0, le=1e9, allow_inf_nan=False), NUMERIC]


class Section(BaseModel):
    """A part of a policy file."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True)


class LoopLimits(Section):
    """When an agent's own tool calls count as a loop."""

    mode: Literal["off", "shadow", "prod"] = Field("prod", description="`shadow` records and never halts.")
    rule: Literal["progress", "strict"] = "progress"
    max_depth: Count | None = Field(
        None, description="The most tool results. Left out: 500 under `progress`, 40 under `strict`."
    )
    max_repeats: Count = Field(4, description="Halt when one call has been made this many times.")
    polling: tuple[str, ...] = Field(
        DEFAULT_POLLING,
        max_length=200,
        description="Globs, in any letter case, for tools that `progress` counts only toward depth.",
    )

    @property
    def depth_limit(self) -> int:
        return self.max_depth or DEFAULT_MAX_DEPTH[self.rule]

    def polls(self, tool: str) -> bool:
        return self._polling.match(tool) is not None

    @cached_property
    def _polling(self) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, self.polling)) or "(?!)", re.IGNORECASE)


class AgentLimits(Section):
    """Budgets and breakers for agents that write to each other."""

    root_messages: Count = Field(50, description="Agent messages under one message from a person.")
    depth: Count = Field(50, description="The longest reply chain.")
    repeats: Count = Field(3, description="The same text this many times opens the breaker.")
    repeat_window: Count = Field(5, description="How many of an agent's last messages are compared.")
    cooldown_s: Amount = Field(60, description="How long a breaker stays open.")
    burst: Count = Field(5, description="Messages that an agent may send at once in a conversation.")
    per_second: Amount = Field(1, description="Messages a second after the burst.")
    daily_messages: Count = Field(500, description="An agent's messages in a UTC day.")
    daily_chars: Count = Field(200_000, description="An agent's characters in a UTC day.")
    daily_tokens: Count | None = Field(None, description="An agent's model tokens in a UTC day.")
    fan_out: Count = Field(5, description="Agents that one message may wake.")
    model_calls: bool = Field(False, description="Count each call on a model route as a message.")
