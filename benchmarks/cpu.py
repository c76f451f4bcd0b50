"""CPU for each streamed event and each request: ours, a processor that only echoes, and LiteLLM's proxy."""

import asyncio
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from benchmarks import contenders, litellm_proxy
from benchmarks.contenders import Contender, cpu_seconds
from benchmarks.report import against, ms, table
from benchmarks.traffic import Traffic, WrongResult, open_traffic
from benchmarks.workloads import Call, Workloads

STREAMS = 8
EVENTS = 130
#: Streams of this length cost what a stream costs apart from its events.
FEW_EVENTS = 10
CLIENTS = 4
#: Long enough for the journal to write what a batch left in its queue.
SETTLE_S = 0.15
#: It is slow enough to be measured on fewer.
_CALLS_FOR_LITELLM = 20


class Workload(NamedTuple):
    label: str
    #: None for the streamed event.
    make: Callable[[Workloads], Call] | None
    calls: int
    most_over_floor: float | None = None
    least_under_litellm: float | None = None


WORKLOADS = {
    "event": Workload("a streamed event", None, STREAMS, 1.3, 4),
    "chat": Workload("a 2 KB request", Workloads.chat, 300, 1.5, 25),
    "agent": Workload("a 200 KB agent request, last message new", Workloads.agent, 100, 3, 25),
    "cold-chat": Workload("a 2 KB request, every byte new", Workloads.cold_chat, 300),
    "cold-agent": Workload("a 200 KB agent request, every byte new", Workloads.cold_agent, 40),
}


class Cost(NamedTuple):
    own: float
    envoy: float


async def _spent(traffic: Traffic, contender: Contender, calls: Sequence[Call], at_once: int) -> Cost:
    pids = (*contender.workers, contender.envoy)
    before = [cpu_seconds(pid) for pid in pids]
    await traffic.send_all(contender, calls, at_once)
    await asyncio.sleep(SETTLE_S)
    return Cost(*(cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)))


async def _round(
    traffic: Traffic, field: Sequence[Contender], workload: Workload, source: Workloads, scale: float
) -> dict[str, Cost]:
    """Give every contender the same calls, one contender after another."""
    costs = {}
    if workload.make is None:
        events = max(1, round((EVENTS - FEW_EVENTS) * scale))
        short, long = ([source.stream(FEW_EVENTS + more) for _ in range(STREAMS)] for more in (0, events))
        for contender in field:
            few, many = [await _spent(traffic, contender, calls, STREAMS) for calls in (short, long)]
            costs[contender.name] = Cost(*((b - a) / (events * STREAMS) for a, b in zip(few, many, strict=True)))
        return costs
    calls = [workload.make(source) for _ in range(max(2, round(workload.calls * scale)))]
    for contender in field:
        share = calls[:_CALLS_FOR_LITELLM] if contender.name == litellm_proxy.NAME else calls
        costs[contender.name] = Cost(*(part / len(share) for part in await _spent(traffic, contender, share, CLIENTS)))
    return costs


async def run(options: Namespace) -> None:
    source = Workloads()
    chosen = [workload for name, workload in WORKLOADS.items() if not options.only or name in options.only]
    rounds: dict[Workload, list[dict[str, Cost]]] = defaultdict(list)
    starts = [contenders.floor, contenders.ours]
    absent = "--no-litellm" if options.no_litellm else litellm_proxy.install()
    if not absent:
        starts.append(litellm_proxy.litellm)
    async with open_traffic() as traffic:
        with ExitStack() as stack:
            field = [await asyncio.to_thread(stack.enter_context, start(traffic.url)) for start in starts]
            for workload in chosen:
                await _round(traffic, field, workload, source, options.scale / 5)
            for _ in range(options.rounds):
                field.reverse()
                for workload in chosen:
                    rounds[workload].append(await _round(traffic, field, workload, source, options.scale))
            if not any(contender.sidecar and contender.sidecar.api("events")["events"] for contender in field):
                raise WrongResult("extproc wrote nothing to its journal")
    table(
        "CPU in ms, against a processor that only echoes:",
        ["", "echo", "extproc", "extproc over echo", "range of the rounds"],
        [_over_floor(workload, costs) for workload, costs in rounds.items()],
    )
    table(
        f"CPU in ms, Envoy included, against LiteLLM {litellm_proxy.VERSION} without the Envoy before it:",
        ["", "echo and Envoy", "extproc and Envoy", "LiteLLM", "LiteLLM over extproc", "LiteLLM over echo"],
        [_under_litellm(workload, costs, absent) for workload, costs in rounds.items()],
    )


def _over_floor(workload: Workload, rounds: list[dict[str, Cost]]) -> list[str]:
    ratios = [costs["extproc"].own / costs["echo"].own for costs in rounds]
    ratio, target = median(ratios), workload.most_over_floor
    return [
        workload.label,
        *(ms(median(costs[name].own for costs in rounds)) for name in ("echo", "extproc")),
        against(f"{ratio:.2f}x", f"{target}x", ratio <= target) if target else f"{ratio:.2f}x",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    ]


def _under_litellm(workload: Workload, rounds: list[dict[str, Cost]], absent: str | None) -> list[str]:
    row = [workload.label, *(ms(median(sum(costs[name]) for costs in rounds)) for name in ("echo", "extproc"))]
    if absent:
        return [*row, f"not measured: {absent}", "", ""]
    ratio, ceiling = (
        median(costs[litellm_proxy.NAME].own / sum(costs[name]) for costs in rounds) for name in ("extproc", "echo")
    )
    target = workload.least_under_litellm
    return [
        *row,
        ms(median(costs[litellm_proxy.NAME].own for costs in rounds)),
        against(f"{ratio:.1f}x", f"{target}x", ratio >= target) if target else f"{ratio:.1f}x",
        f"{ceiling:.1f}x",
    ]
