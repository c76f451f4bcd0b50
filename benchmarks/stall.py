"""How long one 8 MiB request holds up another stream on the same worker."""

import asyncio
import json
from argparse import Namespace
from contextlib import ExitStack
from itertools import pairwise
from statistics import median

from benchmarks import contenders
from benchmarks.contenders import Contender
from benchmarks.hostile import TEXTS, TINY_MESSAGES, tiny_messages
from benchmarks.report import against, table
from benchmarks.traffic import Traffic, open_traffic
from benchmarks.workloads import Call, Workloads

SIZE = 8 << 20
TARGET_MS = 50
BODIES = ("prose", "code", "digits", "backslashes", "a key's opening line", "many matches", TINY_MESSAGES)
_PACE_S = 0.002
_TOO_SLOW_TO_REPEAT_S = 3


def _large_call(source: Workloads, name: str, size: int) -> Call:
    if name == TINY_MESSAGES:
        return source.call([{"role": "user", "content": text} for text in tiny_messages(source.corpus, size, 1)], 20)
    sample = TEXTS[name](source.corpus, min(size, 200_000), 1)
    escaping = len(json.dumps(sample, ensure_ascii=False).encode()) / len(sample)
    return source.call(source.tool_turn(TEXTS[name](source.corpus, int(size / escaping), 1)), 20)


async def _longest_gap(traffic: Traffic, contender: Contender, source: Workloads, call: Call) -> tuple[float, float]:
    """Return a bystander's longest wait for text while `call` ran, and how long that ran."""
    large, gap = asyncio.create_task(traffic.send(contender, call)), 0.0
    while not large.done():
        bystander = source.stream(50)
        # A canary would be held back on purpose.
        if not bystander.canary:
            bystander.pace_s = _PACE_S
            timing = await traffic.send(contender, bystander)
            gap = max(gap, *(later - earlier for earlier, later in pairwise([0, *timing.texts])))
    return gap, large.result().total


async def run(options: Namespace) -> None:
    source, rows = Workloads(), []
    async with open_traffic() as traffic:
        with ExitStack() as stack:
            echo, guard = (stack.enter_context(start(traffic.url)) for start in (contenders.floor, contenders.ours))
            for name in options.only or BODIES:
                rounds = []
                for _ in range(min(options.rounds, 3)):
                    call = _large_call(source, name, int(SIZE * options.scale))
                    floor, _ = await _longest_gap(traffic, echo, source, call)
                    rounds.append((floor, *await _longest_gap(traffic, guard, source, call)))
                    if rounds[-1][-1] > _TOO_SLOW_TO_REPEAT_S:
                        break
                floor, gap, total = (median(column) * 1000 for column in zip(*rounds, strict=True))
                verdict = against(f"{gap:.0f}", str(TARGET_MS), gap <= TARGET_MS)
                rows.append([name, f"{floor:.0f}", verdict, f"{total:,.0f}"])
    table(
        f"The longest gap in another stream during one request of {8 * options.scale:g} MiB, in ms:",
        ["the request holds", "echo", "extproc", "the request itself takes"],
        rows,
    )
