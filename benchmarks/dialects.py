"""Each dialect's CPU against Chat's, on the same text."""

import time
from argparse import Namespace
from collections import defaultdict
from statistics import median

from benchmarks.corpus import Corpus
from benchmarks.playing import Script, answering, asking, play, runtime_with, streaming
from benchmarks.report import against, table
from benchmarks.traffic import WrongResult
from benchmarks.wires import WIRES, Wire
from benchmarks.workloads import DELTA_LENGTH, SSN_IN_PROMPT
from extproc.exchange.runtime import Runtime

TARGET = 1.5
BASE = "openai_chat"
COLUMNS = ("a streamed event", "a 2 KB request", "a 200 KB request, last message new")
_EVENTS = 1000


async def _seconds(runtime: Runtime, scripts: list[Script]) -> float:
    start = time.process_time()
    for script in scripts:
        await play(runtime, script)
    return (time.process_time() - start) / len(scripts)


async def _prove_guarded(runtime: Runtime, name: str, wire: Wire) -> None:
    text = f"My SSN is {SSN_IN_PROMPT}, she said."
    scripts = [asking(wire, [text])]
    scripts += [make(wire, text) for make, has in ((answering, wire.answer), (streaming, wire.stream)) if has]
    for script in scripts:
        report = await play(runtime, script)
        if report.dialect != name or "pii" not in {decision.check for decision in report.decisions}:
            raise WrongResult(f"{script.path} was not guarded as {name}")


async def _costs(runtime: Runtime, wire: Wire, seed: int, scale: float) -> list[float | None]:
    corpus, event = Corpus(seed), None
    short, long = (corpus.passage("prose", DELTA_LENGTH * events) for events in (10, 10 + _EVENTS))
    if wire.stream:
        few, many = [await _seconds(runtime, [streaming(wire, text)]) for text in (short, long)]
        event = (many - few) / _EVENTS
    history = [corpus.passage(kind, 2400) for kind in ("prose", "code", "output", "prose") * 20]
    await play(runtime, asking(wire, [*history, "Go on."]))
    small = [asking(wire, [corpus.passage("prose", 2000)]) for _ in range(max(1, round(100 * scale)))]
    large = [asking(wire, [*history, corpus.passage("prose", 2000)]) for _ in range(max(1, round(10 * scale)))]
    return [event, await _seconds(runtime, small), await _seconds(runtime, large)]


def _cell(rounds: tuple[float | None, ...], base: tuple[float, ...]) -> str:
    if rounds[0] is None:
        return ""
    ratio = median(own / chat for own, chat in zip(rounds, base, strict=True))
    figure = f"{median(rounds) * 1e6:,.0f}, {ratio:.2f}x"
    return figure if ratio <= TARGET else against(figure, f"{TARGET}x", met=False)


async def run(options: Namespace) -> None:
    # One each, so that no dialect finds the text in a cache that another has filled.
    runtimes = {name: runtime_with() for name in WIRES if not options.only or name in (BASE, *options.only)}
    rounds = defaultdict(list)
    for name, runtime in runtimes.items():
        await _prove_guarded(runtime, name, WIRES[name])
    for seed in range(options.rounds):
        for name, runtime in runtimes.items():
            rounds[name].append(await _costs(runtime, WIRES[name], seed, options.scale))
    columns = {name: list(zip(*costs, strict=True)) for name, costs in rounds.items()}
    table(
        f"CPU in µs without gRPC, and over Chat's (target {TARGET}x):",
        ["dialect", *COLUMNS],
        [[f"`{name}`", *map(_cell, own, columns[BASE])] for name, own in columns.items()],
    )
