"""How evenly Envoy spreads one client's calls over `--workers 2`."""

from argparse import Namespace

from benchmarks import contenders
from benchmarks.contenders import cpu_seconds
from benchmarks.report import table
from benchmarks.traffic import open_traffic
from benchmarks.workloads import Workloads


async def run(options: Namespace) -> None:
    source, rows = Workloads(), []
    cases = (
        ("2 KB requests on one connection", source.chat, 1000, 1),
        ("streams, 8 at a time", lambda: source.stream(source.corpus.draw.randint(10, 30)), 96, 8),
    )
    async with open_traffic() as traffic:
        with contenders.ours(traffic.url, workers=2) as guard:
            await traffic.send_all(guard, [source.chat() for _ in range(20)], 4)
            for label, make, count, at_once in cases:
                calls = [make() for _ in range(max(2, round(count * options.scale)))]
                before = {pid: cpu_seconds(pid) for pid in guard.workers}
                await traffic.send_all(guard, calls, at_once)
                spent = [cpu_seconds(pid) - start for pid, start in before.items()]
                rows.append([f"{len(calls):,} {label}", *(f"{part / sum(spent):.0%}" for part in spent)])
    table("Each worker's share of the CPU, with `--workers 2`:", ["", "first", "second"], rows)
