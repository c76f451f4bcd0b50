"""The loop guard. It reads a request's own tool calls and results, and keeps no state."""

import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from extproc.dialects.document import Unreadable, dumps, loads
from extproc.limits.settings import LoopLimits
from extproc.vocabulary import ToolCall, Trajectory

log = logging.getLogger(__name__)


class Halt(NamedTuple):
    #: The value of the header `x-ace-multi-agent-halt`.
    reason: str
    message: str


def depth(trajectory: Trajectory, limits: LoopLimits) -> int:
    """Return the number of tool results that the rule counts."""
    return len(trajectory.calls) - (trajectory.before_person if limits.rule == "progress" else 0)


def judge_loop(trajectory: Trajectory, limits: LoopLimits) -> Halt | None:
    """Return why the request is a loop, if it is one. In `shadow` mode the caller only records that."""
    if limits.mode == "off":
        return None
    reached = depth(trajectory, limits)
    if reached > limits.depth_limit:
        return _halt(f"depth {reached} exceeds max {limits.depth_limit}")
    if reached < limits.max_repeats:
        return None
    try:
        if limits.rule == "strict":
            repeats = max(Counter(map(_call_key, trajectory.calls)).values())
        else:
            repeats = _repeats_without_progress(trajectory, limits)
    except Exception as error:
        # The guard's own failure never refuses a request. The message might quote arguments.
        log.warning("the loop guard could not compare tool calls: %s", type(error).__name__)
        return None
    return _halt(f"identical tool call repeated {repeats}x") if repeats >= limits.max_repeats else None


def _halt(reason: str) -> Halt:
    return Halt(reason, f"agent loop halted: {reason}")


def _repeats_without_progress(trajectory: Trajectory, limits: LoopLimits) -> int:
    """Return the most times that one call had one result since the last new call, or 0 if under the limit."""
    calls, start = trajectory.calls, trajectory.before_person
    # Parsing arguments is the costly part, so each step first rules out what it can more cheaply.
    results = [call.result if type(call.result) is str else dumps(call.result, sort=True) for call in calls[start:]]
    if len(results) - len(set(results)) + 1 < limits.max_repeats:
        return 0
    frequency = Counter(results)
    suspects = {
        index: (_call_key(calls[index]), result)
        for index, result in enumerate(results, start)
        if frequency[result] >= limits.max_repeats and not limits.polls(calls[index].name)
    }
    if max(Counter(suspects.values()).values(), default=0) < limits.max_repeats:
        return 0
    since = _last_new_call(calls, limits)
    return max(Counter(key for index, key in suspects.items() if index >= since).values(), default=0)


def _last_new_call(calls: Sequence[ToolCall], limits: LoopLimits) -> int:
    first_made: dict[Hashable, int] = {}
    for index, call in enumerate(calls):
        first_made.setdefault(_call_key(call), index)
    return next(index for index in reversed(first_made.values()) if not limits.polls(calls[index].name))


def _call_key(call: ToolCall) -> Hashable:
    name, arguments = call.name, call.arguments
    try:
        return name, dumps(loads(arguments) if type(arguments) is str else arguments, sort=True)
    except Unreadable:
        return name, arguments
