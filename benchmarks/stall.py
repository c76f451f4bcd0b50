"""How long one large body holds up another stream on the same worker."""

import asyncio
import json
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from itertools import pairwise
from statistics import median

from benchmarks import contenders
from benchmarks.contenders import Contender
from benchmarks.hostile import TEXTS, TINY_MESSAGES, tiny_messages
from benchmarks.report import against, table
from benchmarks.traffic import Script, Traffic, open_traffic
from benchmarks.workloads import Workloads

TARGET_MS = 50
BODIES = ("prose", "code", "digits", "backslashes", "a key's opening line", "many matches", TINY_MESSAGES)
_PACE_S = 0.002
_TOO_SLOW_TO_REPEAT_S = 3

Send = Callable[[Traffic, Contender], Awaitable[object]]


def _text(source: Workloads, name: str, size: int) -> str:
    sample = TEXTS[name](source.corpus, min(size, 200_000), 1)
    escaping = len(json.dumps(sample, ensure_ascii=False).encode()) / len(sample)
    return TEXTS[name](source.corpus, int(size / escaping), 1)


def _request(source: Workloads, name: str, size: int) -> Send:
    if name == TINY_MESSAGES:
        messages = [{"role": "user", "content": text} for text in tiny_messages(source.corpus, size, 1)]
    else:
        messages = source.tool_turn(_text(source, name, size))
    call = source.call(messages, 20)
    return lambda traffic, contender: traffic.send(contender, call)


def _event(source: Workloads, name: str, size: int) -> Send:
    """An MCP server sends a tool's whole result as one event of a stream."""
    envelope = {"jsonrpc": "2.0", "id": 1}
    request = envelope | {"method": "tools/call", "params": {"name": "read_file", "arguments": {}}}
    result = envelope | {"result": {"content": [{"type": "text", "text": _text(source, name, size)}]}}
    event = b"data: %b\n\n" % json.dumps(result, ensure_ascii=False).encode()
    script = Script("/mcp", json.dumps(request).encode(), "text/event-stream", (event,))
    return lambda traffic, contender: traffic.relay(contender, script)


ROWS = [
    *(("a request", _request, 8 << 20, name) for name in BODIES),
    *(("a request", _request, 250 << 10, name) for name in ("prose", "many matches", TINY_MESSAGES)),
    ("one event", _event, 8 << 20, "prose"),
    ("one event", _event, 250 << 10, "many matches"),
]


async def _longest_gap(traffic: Traffic, contender: Contender, source: Workloads, send: Send) -> tuple[float, float]:
    """Return a bystander's longest wait for text while `send` ran, and how long that ran."""

    async def timed() -> float:
        start = time.perf_counter()
        await send(traffic, contender)
        return time.perf_counter() - start

    large, gap = asyncio.create_task(timed()), 0.0
    while not large.done():
        bystander = source.stream(50)
        # A canary would be held back on purpose.
        if not bystander.canary:
            bystander.pace_s = _PACE_S
            timing = await traffic.send(contender, bystander)
            gap = max(gap, *(later - earlier for earlier, later in pairwise([0, *timing.texts])))
    return gap, large.result()


async def run(options: Namespace) -> None:
    source, rows = Workloads(), []
    async with open_traffic() as traffic:
        with ExitStack() as stack:
            echo, guard = (stack.enter_context(start(traffic.url)) for start in (contenders.floor, contenders.ours))
            for place, make, full_size, name in ROWS:
                if options.only and name not in options.only:
                    continue
                size, rounds = int(full_size * options.scale), []
                for _ in range(min(options.rounds, 3)):
                    send = make(source, name, size)
                    floor, _ = await _longest_gap(traffic, echo, source, send)
                    rounds.append((floor, *await _longest_gap(traffic, guard, source, send)))
                    if rounds[-1][-1] > _TOO_SLOW_TO_REPEAT_S:
                        break
                floor, gap, total = (median(column) * 1000 for column in zip(*rounds, strict=True))
                verdict = against(f"{gap:.0f}", str(TARGET_MS), gap <= TARGET_MS)
                rows.append([f"{place} of {size >> 10:,} KiB", name, f"{floor:.0f}", verdict, f"{total:,.0f}"])
    table(
        "The longest gap in another stream during one large body, in ms:",
        ["the body", "it holds", "echo", "extproc", "the call itself takes"],
        rows,
    )
