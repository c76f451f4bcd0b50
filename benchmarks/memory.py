"""A worker's resident memory, and what each open stream adds to it."""

import asyncio
import resource
from argparse import Namespace
from collections.abc import Sequence

import psutil

from benchmarks import contenders
from benchmarks.contenders import Contender
from benchmarks.report import against, table
from benchmarks.traffic import Traffic, open_traffic
from benchmarks.workloads import Call, Workloads

WORKER_MB = 120
STREAM_KB = 100
STREAMS = 1000
_OPENED_AT_ONCE = 10


def _resident(contender: Contender) -> int:
    return psutil.Process(contender.workers[0]).memory_info().rss


def _under(value: float, limit: int, unit: str) -> str:
    return against(f"{value:.0f} {unit}", f"{limit} {unit}", value < limit)


async def _per_stream(traffic: Traffic, contender: Contender, calls: Sequence[Call]) -> float:
    before, streams = _resident(contender), []
    traffic.may_finish.clear()
    for call in calls:
        call.pace_s = 0.001
        streams.append(asyncio.create_task(traffic.send(contender, call)))
        # A few at a time, or the figure would be that of the requests in flight.
        await _until_open(traffic, streams, len(streams) - _OPENED_AT_ONCE)
    await _until_open(traffic, streams, len(streams))
    await asyncio.sleep(0.2)
    grown = _resident(contender) - before
    traffic.may_finish.set()
    await asyncio.gather(*streams)
    return grown / len(calls)


async def _until_open(traffic: Traffic, streams: list[asyncio.Task], count: int) -> None:
    while traffic.unfinished < count and not any(stream.done() for stream in streams):
        await asyncio.sleep(0.002)


async def run(options: Namespace) -> None:
    # Each open stream takes two descriptors here and two in Envoy, which inherits the limit.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16_384), most))
    source, count = Workloads(), max(10, round(STREAMS * options.scale))
    streams = {
        "a short prompt": lambda: source.stream(20),
        "a 200 KB agent request": lambda: source.agent(stream=True, answer_length=80),
    }
    rows = []
    async with open_traffic() as traffic:
        with contenders.ours(traffic.url) as guard:
            rows.append(["a worker at its start", _under(_resident(guard) / 1e6, WORKER_MB, "MB")])
            for make, calls in ((source.cold_chat, 3 * count), (source.cold_agent, count // 2)):
                await traffic.send_all(guard, [make() for _ in range(calls)], 4)
            label = f"after {3 * count:,} small and {count // 2:,} agent requests, every byte new"
            rows.append([label, _under(_resident(guard) / 1e6, WORKER_MB, "MB")])
        for name, make in streams.items():
            # A fresh worker, which has no freed memory to use again.
            with contenders.ours(traffic.url) as guard:
                await traffic.send_all(guard, [make() for _ in range(4)], 4)
                each = await _per_stream(traffic, guard, [make() for _ in range(count)])
            rows.append([f"each of {count:,} open streams, after {name}", _under(each / 1e3, STREAM_KB, "KB")])
    table("Resident memory:", ["", "extproc"], rows)
