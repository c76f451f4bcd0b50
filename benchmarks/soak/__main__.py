"""python -m benchmarks.soak: it exits with 1 if a call leaks, hangs or fails without cause, or memory grows."""

import argparse
import asyncio
import itertools
import math
import random
import re
import resource
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from statistics import median

import psutil
import uvloop

from benchmarks.report import table
from benchmarks.soak.ends import HANG_S, Ends, open_ends
from benchmarks.soak.faults import MAX_BUFFERED_BYTES, Faults, policy
from benchmarks.soak.script import BANNED, FORMS, Plot, Script, Wrong
from tests.support.judge import ScriptedJudge
from tests.support.stack import Stack

#: Over the second half of the run. The first half fills the caches.
MOST_GROWTH = 1.05
_PLOTS = dict.fromkeys(Plot, 1) | {Plot.ORDINARY: 12, Plot.JUDGED: 2}
_LARGE_SHARE = 0.1
_BETWEEN_FAULTS_S = 8
_OPENED_AT_ONCE = 50
_UNWRITTEN_S = 2
_AT_REST = ("open_streams", "buffered_bytes", "journal_backlog", "journal_lost_total", "errors_total")


def _start(ends: Ends, judge: ScriptedJudge, **env: object) -> Stack:
    env |= {"GUARDRAILS_JUDGE_URL": judge.url, "GUARDRAILS_LOG_LEVEL": "error"}
    return Stack(ends.url, policy(), workers=2, grace=HANG_S, env=env)


def _resident(*pids: int) -> float:
    return sum(psutil.Process(pid).memory_info().rss for pid in pids) / 1e6


def _audit(stack: Stack, ends: Ends, kills: list[float]) -> None:
    """Stop the sidecar, and read what it left behind."""
    if status := stack.stop(timeout=HANG_S):
        ends.failures.append(f"the sidecar exited with {status}")
    with closing(sqlite3.connect(stack.store)) as connection:
        journalled = {row[0] for row in connection.execute("SELECT request_id FROM guardrails_events")}
        written = itertools.chain(connection.iterdump(), [stack.logs])
        if any(re.search(rf"\b\d{{3}}-\d\d-\d{{4}}\b|{BANNED}", line) for line in written):
            ends.failures.append("a canary is in the store or the log")
    missing = [
        f"{number}, {apart:.1f} s from a kill"
        for number, (earliest, latest) in ends.answered.items()
        if str(number) not in journalled
        and (apart := min((max(earliest - kill, kill - latest) for kill in kills), default=math.inf)) >= _UNWRITTEN_S
    ]
    if missing:
        ends.failures.append(f"{len(missing)} calls are not in the journal, such as {missing[0]}")


async def crowd(ends: Ends, judge: ScriptedJudge, streams: int) -> list[list[str]]:
    """Hold every stream open half-way, send SIGTERM, and let them all finish."""
    forms = itertools.cycle([name for name, streamed in FORMS if streamed])
    with _start(ends, judge) as stack:
        before, calls = _resident(*stack.worker_pids), []
        ends.may_go_on.clear()
        for number in range(streams):
            calls.append(asyncio.create_task(ends.call(stack.url, Script(number, next(forms), True), 5 * HANG_S)))
            unopened = _OPENED_AT_ONCE if number + 1 < streams else 0
            while ends.waiting + ends.outcomes.total() < len(calls) - unopened:
                await asyncio.sleep(0.01)
        await asyncio.sleep(2)
        seen, grown = stack.metric("guardrails_open_streams"), _resident(*stack.worker_pids) - before
        if seen != streams:
            ends.failures.append(f"{seen:.0f} streams were open, not {streams}")
        stack.process.terminate()
        await asyncio.sleep(1)
        ends.may_go_on.set()
        await asyncio.gather(*calls)
        await asyncio.to_thread(_audit, stack, ends, [])
    return [["open at SIGTERM", f"{seen:,.0f}"], ["memory for each", f"{1000 * grown / streams:.0f} KB"]]


async def _strike(faults: Faults, ends: Ends, until: float, struck: Counter[str]) -> None:
    for fault in itertools.cycle(faults.all):
        await asyncio.sleep(_BETWEEN_FAULTS_S)
        # The last fault must be over while there is still traffic.
        if time.monotonic() > until - 3 * _BETWEEN_FAULTS_S:
            return
        name = fault.__name__.replace("_", " ")
        struck[name] += 1
        try:
            await fault()
        except Wrong as error:
            ends.failures.append(f"{name}: {error}")


def _flatness(name: str, samples: list[float], ends: Ends) -> list[str]:
    part = max(len(samples) // 8, 1)
    middle, end = median(samples[len(samples) // 2 - part :][:part]), median(samples[-part:])
    if end > MOST_GROWTH * middle:
        ends.failures.append(f"{name} grew from {middle:.0f} to {end:.0f} MB")
    return [f"{name}: start, half-way, end", f"{samples[0]:.0f}, {middle:.0f}, {end:.0f} MB"]


async def mixed(ends: Ends, judge: ScriptedJudge, seconds: float, rate: int) -> list[list[str]]:
    chance, numbers, struck = random.Random(0), itertools.count(), Counter[str]()
    with _start(ends, judge, GUARDRAILS_MAX_BUFFERED_BYTES=MAX_BUFFERED_BYTES) as stack:
        faults, until = Faults(stack, ends, judge), time.monotonic() + seconds
        watched = {"a worker": faults.survivor, "the supervisor": stack.process.pid, "Envoy": stack.envoy_pid}
        memory: dict[str, list[float]] = {name: [] for name in watched}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_strike(faults, ends, until, struck))
            while time.monotonic() < until:
                for name, pid in watched.items():
                    memory[name].append(_resident(pid))
                for plot in chance.choices(list(_PLOTS), list(_PLOTS.values()), k=rate):
                    dialect, streamed = chance.choice(FORMS)
                    # An MCP server's answer is a tool result, which the denylist does not read.
                    plot = Plot.ORDINARY if (dialect, plot) == ("mcp", Plot.BANNED_ANSWER) else plot
                    script = Script(next(numbers), dialect, streamed, plot, large=chance.random() < _LARGE_SHARE)
                    tasks.create_task(ends.call(stack.url, script))
                    await asyncio.sleep(1 / rate)
        await asyncio.sleep(3)
        for name in _AT_REST:
            if value := stack.metric(f"guardrails_{name}"):
                ends.failures.append(f"guardrails_{name} is {value:.0f} after the traffic has ended")
        await asyncio.to_thread(_audit, stack, ends, faults.kills)
    rows = [[f"fault: {name}", str(count)] for name, count in struck.items()]
    return rows + [_flatness(name, samples, ends) for name, samples in memory.items()]


async def run(options: argparse.Namespace) -> int:
    phases = {
        "Streams open at once:": (crowd, options.streams),
        f"{options.minutes:g} minutes of mixed traffic:": (mixed, 60 * options.minutes, options.rate),
    }
    failed = False
    for title, (phase, *arguments) in phases.items():
        with ScriptedJudge(delay_s=0.05) as judge:
            async with open_ends() as ends:
                rows = await phase(ends, judge, *arguments)
        calls = [[f"calls: {outcome}", f"{count:,}"] for outcome, count in ends.outcomes.most_common()]
        table(title, ["", "result"], calls + rows)
        for failure in ends.failures[:50]:
            print(f"FAILED {failure}", flush=True)
        failed |= bool(ends.failures)
    return int(failed)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="of mixed traffic (default: 20)")
    parser.add_argument("--rate", type=int, default=20, help="calls a second (default: 20)")
    parser.add_argument("--streams", type=int, default=2000, help="open at once (default: 2000)")
    options = parser.parse_args()
    if min(options.minutes, options.rate, options.streams) <= 0:
        parser.error("every option must be above 0")
    # Both ends of each stream are in this process.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * options.streams + 1024), most))
    return uvloop.run(run(options))


if __name__ == "__main__":
    sys.exit(main())
