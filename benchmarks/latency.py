"""The time that a guard adds to a call, and to the first token of a stream."""

from argparse import Namespace
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from statistics import quantiles

from benchmarks import contenders
from benchmarks.report import ms, table
from benchmarks.traffic import open_traffic
from benchmarks.workloads import Workloads

#: The label, how to make a call, and how many there are.
CASES = (
    ("a 2 KB request", Workloads.chat, 1000),
    ("a 200 KB agent request, last message new", Workloads.agent, 300),
    ("the first token of a stream, tokens 10 ms apart", partial(Workloads.stream, events=4), 200),
)
_WARM_UP = 5


async def run(options: Namespace) -> None:
    source, rows = Workloads(), []
    async with open_traffic() as traffic:
        with ExitStack() as stack:
            starts = (contenders.plain_envoy, contenders.floor, contenders.ours)
            field = [stack.enter_context(start(traffic.url)) for start in starts]
            for label, make, count in CASES:
                waits = defaultdict(list)
                for _ in range(_WARM_UP + max(2, round(count * options.scale))):
                    call = make(source)
                    for contender in source.corpus.draw.sample(field, len(field)):
                        timing = await traffic.send(contender, call)
                        waits[contender].append(timing.texts[0] if call.streamed else timing.total)
                alone, *guarded = (quantiles(waits[each][_WARM_UP:], n=100, method="inclusive") for each in field)
                added = [[cut - base for cut, base in zip(cuts, alone, strict=True)] for cuts in guarded]
                rows.append([label, *(f"{ms(cuts[49])} / {ms(cuts[98])}" for cuts in (alone, *added))])
    table("Latency in ms, p50 / p99, one call at a time:", ["", "Envoy alone", "echo adds", "extproc adds"], rows)
