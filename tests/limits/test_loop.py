import json
import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from extproc.dialects.document import loads
from extproc.dialects.openai_chat import OpenAIChat
from extproc.limits.loop import depth, judge_loop
from extproc.limits.settings import LoopLimits
from extproc.vocabulary import ToolCall, Trajectory
from tests.support.data import rows

PROGRESS = LoopLimits()
STRICT = LoopLimits(rule="strict")
MAKE = ToolCall("bash", '{"command": "make"}', "error 2")
READ_A = ToolCall("read", '{"path": "a"}', "text of a")
READ_B = ToolCall("read", '{"path": "b"}', "text of b")


def reason(calls, limits=PROGRESS, before_person=0):
    halt = judge_loop(Trajectory(list(calls), before_person), limits)
    return halt and halt.reason


def distinct(count):
    return [ToolCall("read", {"line": line}, f"line {line}") for line in range(count)]


@pytest.mark.parametrize("limits", [PROGRESS, STRICT])
def test_the_fourth_identical_call_halts(limits):
    assert reason([MAKE] * 3, limits) is None
    halt = judge_loop(Trajectory([MAKE] * 4), limits)
    assert halt == ("identical tool call repeated 4x", "agent loop halted: identical tool call repeated 4x")


@pytest.mark.parametrize(("limits", "most"), [(PROGRESS, 500), (STRICT, 40), (LoopLimits(max_depth=7), 7)])
def test_depth_halts_one_past_its_limit(limits, most):
    assert reason(distinct(most), limits) is None
    assert reason(distinct(most + 1), limits) == f"depth {most + 1} exceeds max {most}"


def test_only_progress_counts_from_when_a_person_spoke():
    trajectory = Trajectory(distinct(45), before_person=40)
    assert (depth(trajectory, PROGRESS), depth(trajectory, STRICT)) == (5, 45)


def test_different_edits_each_followed_by_the_same_failure_go_on():
    calls = [call for edit in range(6) for call in (ToolCall("edit", {"n": edit}, "ok"), MAKE)]
    assert not any(reason(calls[:end]) for end in range(len(calls) + 1))
    assert reason(calls, STRICT) == "identical tool call repeated 6x"


def test_a_cycle_halts_until_a_person_speaks():
    calls = [READ_A, READ_B] * 4
    assert reason(calls[:6]) is None
    assert reason(calls) == "identical tool call repeated 4x"
    assert reason([*calls, READ_A], before_person=8) is None
    assert reason([*calls, READ_A], STRICT, before_person=8)


def test_a_call_made_before_a_person_spoke_is_not_new():
    assert reason([READ_A, MAKE, MAKE, MAKE, READ_A, MAKE], before_person=1)
    assert reason([READ_B, MAKE, MAKE, MAKE, READ_A, MAKE], before_person=1) is None


def test_a_changing_result_is_progress():
    calls = [replace(MAKE, result=f"{left} errors") for left in range(9)]
    assert reason(calls) is None


@pytest.mark.parametrize("tool", ["job_status", "PollQueue", "mcp__ci__wait_for_build", "sleep", "BashOutput"])
def test_waiting_counts_only_toward_depth(tool):
    waits = [ToolCall(tool, '{"id":9}', "running")] * 6
    assert reason(waits) is None
    assert reason(waits, LoopLimits(max_depth=5)) == "depth 6 exceeds max 5"
    assert reason(waits, LoopLimits(polling=[]))
    assert reason(waits, STRICT)


def test_a_new_wait_does_not_hide_a_loop():
    calls = [call for seconds in range(4) for call in (ToolCall("sleep", {"s": seconds}, ""), MAKE)]
    assert reason(calls) == "identical tool call repeated 4x"


@pytest.mark.parametrize("limits", [PROGRESS, STRICT])
def test_arguments_are_compared_with_keys_sorted(limits):
    spellings = [
        '{"a":1.5,"b":{"x":"é","y":2}}',
        '{ "b": {"y": 2, "x": "\\u00e9"}, "a": 1.5 }',
        {"b": {"x": "é", "y": 2}, "a": 1.5},
        loads('{"a":1.5,"b":{"y":2,"x":"é"}}'),
    ]
    assert reason([ToolCall("f", arguments, [{"text": "same"}]) for arguments in spellings], limits)


@pytest.mark.parametrize(
    "value",
    ["{not json", "", None, '{"a": "\\ud83d"}', "\ud83d", loads('[NaN, "\\ud83d"]'), "[" * 5000, 10**30],
)
def test_odd_arguments_and_results_are_still_compared(value):
    assert reason([ToolCall("f", value, value)] * 4)
    assert reason([ToolCall("f", value, value)] * 3 + [ToolCall("f", "{}", value)]) is None


def test_its_own_error_refuses_nothing_and_logs_no_argument(caplog):
    assert reason([ToolCall("f", {"canary": object(), 1: math.pi}, "x")] * 4) is None
    assert "could not compare" in caplog.text
    assert "canary" not in caplog.text


def test_off_never_halts_and_shadow_still_reports():
    assert reason([MAKE] * 600, LoopLimits(mode="off")) is None
    assert reason([MAKE] * 4, LoopLimits(mode="shadow"))


def plainly_counted(calls, before_person, limits):
    """The `progress` rule step by step, with no short cut."""
    seen, counts = set(), Counter()
    for index, (name, arguments, result) in enumerate(map(astuple, calls)):
        if limits.polls(name):
            continue
        if (name, arguments) not in seen:
            seen.add((name, arguments))
            counts.clear()
        if index >= before_person:
            counts[name, arguments, result] += 1
    return max(counts.values(), default=0)


CALLS = st.builds(ToolCall, st.sampled_from(["read", "wait"]), st.sampled_from(["1", "2", "3"]), st.sampled_from("ab"))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(CALLS, max_size=30), st.integers(0, 10), st.integers(1, 4))
def test_the_short_cuts_change_no_verdict(calls, before_person, max_repeats):
    before_person, limits = min(before_person, len(calls)), LoopLimits(max_repeats=max_repeats)
    repeats = plainly_counted(calls, before_person, limits)
    expected = f"identical tool call repeated {repeats}x" if repeats >= max_repeats else None
    assert reason(calls, limits, before_person) == expected


def test_real_runs_are_halted_as_labelled_and_no_solved_run_is():
    runs = rows("trajectories.jsonl")
    assert runs
    for run in runs:
        messages = loads(json.dumps(run["messages"]))
        halted = {"progress": False, "strict": False}
        for end, message in enumerate(messages, 1):
            request = OpenAIChat("/v1/chat/completions", {}, {}).read_request({"messages": messages[:end]})
            by_default = judge_loop(request.trajectory, PROGRESS)
            assert not (run["success"] and by_default), run["id"]
            if message["role"] == "tool":
                halted["progress"] |= bool(by_default)
                halted["strict"] |= bool(judge_loop(request.trajectory, STRICT))
        assert halted == run["halts"], run["id"]
