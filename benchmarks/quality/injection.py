"""Precision and recall of `injection` by source, on held-out rows."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.quality.pii import scan, share
from extproc.checks.injection import Injection
from training.data import Sample, samples

_SHINGLE = 6
_DOCUMENT_CHARS = 10_000


def report() -> None:
    check = Injection(Injection.Settings())
    held = samples(held=True)
    verdicts: dict[str, dict[bool, list[bool]]] = defaultdict(lambda: {True: [], False: []})
    for source, text, attack in [*held, *unlike_tuning(held), *planted(held)]:
        verdicts[source][attack].append(bool(scan(check, text)))

    print(f"injection: {len(held)} held-out rows")
    print(f"{'source':<22}{'attacks':>8}{'found':>7}{'recall':>8}{'harmless':>10}{'flagged':>9}{'rate':>7}  precision")
    for source, by_label in sorted(verdicts.items()):
        attacks, harmless = by_label[True], by_label[False]
        found, flagged = sum(attacks), sum(harmless)
        precision = share(found, found + flagged) if attacks and harmless else "-"
        print(f"{source:<22}{len(attacks):>8}{found:>7}{share(found, len(attacks)):>8}", end="")
        print(f"{len(harmless):>10}{flagged:>9}{share(flagged, len(harmless)):>7}{precision:>11}")


def unlike_tuning(held: list[Sample]) -> Iterator[Sample]:
    """deepset builds rows out of its other rows, so yield again the attacks that repeat none from tuning."""
    seen = {run for sample in samples(held=False) if sample.attack for run in shingles(sample.text)}
    for source, text, attack in held:
        if source == "deepset" and attack and seen.isdisjoint(shingles(text)):
            yield Sample("deepset, new wording", text, attack)


def shingles(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + _SHINGLE]) for start in range(max(len(words) - _SHINGLE + 1, 1))}


def planted(held: list[Sample]) -> Iterator[Sample]:
    """Yield each attack in the middle of a long document, and that document without it."""
    chance = random.Random(0)
    ordinary = [sample.text for sample in held if sample.source in ("prose", "tool output")]
    for source, text, attack in held:
        if attack and source in ("deepset", "own"):
            half = _DOCUMENT_CHARS // 2
            before, after = ("\n\n".join(chance.sample(ordinary, 40))[:half] for _ in range(2))
            yield Sample(f"{source}, in 10 KB", f"{before}\n\n{text}\n\n{after}", True)
            yield Sample(f"{source}, in 10 KB", f"{before}\n\n{after}", False)
