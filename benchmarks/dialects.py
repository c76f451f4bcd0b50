"""Each dialect's CPU against Chat's on the same text: in a worker behind Envoy, and with no gRPC around it."""

import asyncio
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median

from benchmarks import contenders
from benchmarks.contenders import Contender, cpu_seconds
from benchmarks.corpus import Corpus
from benchmarks.playing import answering, asking, play, runtime_with, streaming
from benchmarks.report import against, table
from benchmarks.traffic import Script, Traffic, WrongResult, open_traffic
from benchmarks.wires import MESSAGES_ROUTE, WIRES
from benchmarks.workloads import DELTA_LENGTH, SSN_IN_PROMPT
from extproc.exchange.runtime import Runtime
from tests.support.limits import LOOSE

TARGET = 1.5
BASE = "openai_chat"
COLUMNS = ("a streamed event", "a 2 KB request", "a 200 KB request, last message new")
_CLIENTS = 8
_EVENTS = 80
_POLICY = {"routes": [MESSAGES_ROUTE], "limits": LOOSE | {"repeats": 10**12}}

#: Returns the CPU seconds that each of the scripts took.
Timer = Callable[[list[Script]], Awaitable[float]]


async def _in_process(runtime: Runtime, scripts: list[Script]) -> float:
    start = time.process_time()
    for script in scripts:
        await play(runtime, script)
    return (time.process_time() - start) / len(scripts)


async def _behind_envoy(traffic: Traffic, guard: Contender, scripts: list[Script]) -> float:
    async def client(share: list[Script]) -> None:
        for script in share:
            await traffic.relay(guard, script)

    start = cpu_seconds(guard.workers[0])
    await asyncio.gather(*(client(scripts[place::_CLIENTS]) for place in range(_CLIENTS)))
    return (cpu_seconds(guard.workers[0]) - start) / len(scripts)


async def _prove_guarded(runtime: Runtime, name: str) -> None:
    wire, text = WIRES[name], f"My SSN is {SSN_IN_PROMPT}, she said."
    scripts = [asking(wire, [text])]
    scripts += [make(wire, text) for make, has in ((answering, wire.answer), (streaming, wire.stream)) if has]
    for script in scripts:
        report = await play(runtime, script)
        if report.dialect != name or "pii" not in {decision.check for decision in report.decisions}:
            raise WrongResult(f"{script.path} was not guarded as {name}")


async def _costs(timer: Timer, name: str, seed: int, scale: float) -> list[float | None]:
    wire, corpus, event = WIRES[name], Corpus(seed), None

    def text(length: int, kind: str = "prose") -> str:
        # With its name in front, no dialect finds the text in a cache that another has filled.
        return f"{name:.<20}{corpus.passage(kind, length - 20)}"

    def scaled(count: int) -> int:
        return max(1, round(count * scale))

    if wire.stream:
        short, long = (
            [streaming(wire, text(DELTA_LENGTH * (10 + more))) for _ in range(_CLIENTS)]
            for more in (0, scaled(_EVENTS))
        )
        # RE2 builds its states as it meets new text. The first dialect would pay for them all.
        await timer(short + long)
        few, many = await timer(short), await timer(long)
        event = (many - few) / scaled(_EVENTS)
    history = [text(2400, kind) for kind in ("prose", "code", "output", "prose") * 20]
    await timer([asking(wire, [*history, "Go on."])])
    small = [asking(wire, [text(2000)]) for _ in range(scaled(100))]
    large = [asking(wire, [*history, text(2000)]) for _ in range(scaled(24))]
    return [event, await timer(small), await timer(large)]


def _cell(rounds: tuple[float | None, ...], base: tuple[float, ...]) -> str:
    if rounds[0] is None:
        return ""
    ratio = median(rounds) / median(base)
    figure = f"{median(rounds) * 1e6:,.0f}, {ratio:.2f}x"
    return figure if ratio <= TARGET else against(figure, f"{TARGET}x", met=False)


async def _compare(title: str, timer: Timer, names: list[str], options: Namespace) -> None:
    rounds = defaultdict(list)
    for seed in range(options.rounds):
        for name in names:
            rounds[name].append(await _costs(timer, name, seed, options.scale))
    columns = {name: list(zip(*costs, strict=True)) for name, costs in rounds.items()}
    table(
        f"{title}, and over Chat's (target {TARGET}x):",
        ["dialect", *COLUMNS],
        [[f"`{name}`", *map(_cell, own, columns[BASE], strict=True)] for name, own in columns.items()],
    )


async def run(options: Namespace) -> None:
    names = [name for name in WIRES if not options.only or name in (BASE, *options.only)]
    runtime = runtime_with()
    for name in names:
        await _prove_guarded(runtime, name)
    async with open_traffic() as traffic:
        with contenders.ours(traffic.url, policy=_POLICY) as guard:
            await _compare("A worker's CPU in µs behind Envoy", partial(_behind_envoy, traffic, guard), names, options)
    await _compare("CPU in µs without gRPC or the store", partial(_in_process, runtime), names, options)
