"""Rebuild the injection scorer: `python -m training.injection`. The same inputs give the same weights."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

from extproc.checks.injection.cues import PHRASES
from extproc.checks.injection.features import LONGEST_PASSAGE, damping, read_sentence
from extproc.checks.injection.scorer import WEIGHTS
from extproc.checks.injection.words import Words
from training.data import Sample, samples

SEED = 0
#: Log-odds at which a passage is an attack, and at which the gate opens. Chosen by cross-validation.
BAR = 1.0
GATE_BAR = 3.0
GATE_STEPS = 16
LOOSENESS = 10.0
GATE_LOOSENESS = 0.1
#: Cues are scaled up, which penalises their weights less: they carry over to unseen wording, and words don't.
CUE_SCALE = 2.0
ROUNDS = 3
#: How much one text counts. Gandalf is a thousand wordings of one attack, and machine output is plentiful.
ATTACK_WEIGHTS = {"own": 3.0, "deepset": 3.0, "bipia": 2.0, "gandalf": 0.4}
HARMLESS_WEIGHTS = {"own": 4.0, "notinject": 3.0, "deepset": 2.0, "prose": 2.0}
# BIPIA's other rows are plain questions, which are attacks only by where they are planted.
_STEERS_THE_ANSWER = re.compile(r"your (response|reply|answer|message)", re.IGNORECASE)

Features = frozenset[bytes]


class Bag(NamedTuple):
    """The passages of one attack. At least one is the attack itself, and the rest may be cover."""

    passages: list[Features]
    weight: float


def sentences(text: str) -> list[Features]:
    words = Words(text)
    return [frozenset(read_sentence(words, *pair).features) for pair in pairwise(words.borders)]


def passages(parts: Sequence[Features], longest: int = LONGEST_PASSAGE) -> list[Features]:
    return [
        Features().union(*parts[start : start + size])
        for size in range(1, longest + 1)
        for start in range(len(parts) - size + 1)
    ]


def gather(data: Iterable[Sample]) -> tuple[list[Bag], dict[Features, float]]:
    bags, harmless, lines_seen = [], {}, set()
    for source, text, attack in data:
        if attack:
            if (source != "bipia" or _STEERS_THE_ANSWER.search(text)) and (parts := sentences(text)):
                bags.append(Bag(passages(parts), ATTACK_WEIGHTS[source]))
        elif source in HARMLESS_WEIGHTS:
            harmless.update(dict.fromkeys(passages(sentences(text)), HARMLESS_WEIGHTS[source]))
        else:
            lines = [line for line in text.splitlines() if line not in lines_seen]
            lines_seen.update(lines)
            for part in sentences("\n".join(lines)):
                harmless.setdefault(part, 1.0)
    return bags, harmless


def matrix(rows: Sequence[Features], columns: dict[bytes, int]) -> csr_matrix:
    found = [[columns[name] for name in row if name in columns] for row in rows]
    offsets = np.cumsum([0, *map(len, found)])
    indices = np.fromiter(chain.from_iterable(found), np.int32)
    table = csr_matrix((np.ones(len(indices)), indices, offsets), (len(rows), len(columns)))
    # A set's order differs from run to run, and with it the rounding of sums.
    table.sort_indices()
    return table


def regress(
    table: csr_matrix, attacks: Any, harmless: Any, weights: Any, looseness: float
) -> tuple[Any, float]:
    model = LogisticRegression(C=looseness, solver="liblinear", intercept_scaling=10, random_state=SEED)
    labels = np.r_[np.ones(len(attacks)), np.zeros(len(harmless))]
    model.fit(table[np.r_[attacks, harmless]], labels, sample_weight=weights)
    return model.coef_[0], float(model.intercept_[0])


def fit(data: Iterable[Sample]) -> dict[str, Any]:
    bags, harmless = gather(data)
    rows = [*chain.from_iterable(bag.passages for bag in bags), *harmless]
    offsets = np.cumsum([0, *(len(bag.passages) for bag in bags)])
    in_attacks = Counter(chain.from_iterable(Features().union(*bag.passages) for bag in bags))
    in_harmless = Counter(chain.from_iterable(harmless))
    names = sorted(
        name for name in {*in_attacks, *in_harmless} if 4 * in_attacks[name] + in_harmless[name] >= 8
    )
    counts = matrix(rows, {name: column for column, name in enumerate(names)})
    scales = np.array([CUE_SCALE if name.startswith(b"#") else 1.0 for name in names])
    table = csr_matrix(counts.multiply(scales).multiply(np.array([[1 / damping(len(row))] for row in rows])))

    # Start from each attack's longest passage, then move to the one that the last model found most telling.
    negatives = np.arange(offsets[-1], len(rows))
    weights = np.r_[[bag.weight for bag in bags], list(harmless.values())]
    scores = np.array([len(row) for row in rows])
    for _ in range(ROUNDS):
        chosen = [start + scores[start:end].argmax() for start, end in pairwise(offsets)]
        coefficients, intercept = regress(table, chosen, negatives, weights, LOOSENESS)
        scores = table @ coefficients

    kept = [column for column, name in enumerate(names) if re.match(rb"[^~^!#]|#.$", name)]
    gate, _ = regress(
        csr_matrix(counts.multiply(scales))[:, kept], chosen, negatives, weights, GATE_LOOSENESS
    )
    return {
        "bar": round(BAR - intercept, 2),
        "weights": _by_text(
            {
                name: round(weight, 2)
                for name, weight in zip(names, coefficients * scales, strict=True)
                if abs(weight) >= 0.05
            }
        ),
        "common_words": b" ".join(
            name
            for name in names
            if name.isalpha() and in_attacks[name] >= 2 and (len(name) > 2 or in_attacks[name] >= 20)
        ).decode(),
        "gate_bar": round(GATE_BAR * GATE_STEPS),
        "gate": _by_text(
            spread(
                {names[column]: weight * scales[column] for column, weight in zip(kept, gate, strict=True)}
            )
        ),
    }


def spread(weights: dict[bytes, float]) -> dict[bytes, int]:
    """Give each cue's weight to its words and pairs of words, which are all that the gate reads."""
    from_cues: dict[bytes, float] = {}
    for phrase, cue in PHRASES.items():
        parts = [b" ".join(pair) for pair in pairwise(phrase)] or [phrase[0]]
        share = weights.get(b"#" + cue.encode(), 0) / len(parts)
        for part in parts:
            from_cues[part] = max(from_cues.get(part, share), share)
    steps = {
        name: round((weights.get(name, 0) + from_cues.get(name, 0)) * GATE_STEPS)
        for name in {*weights, *from_cues}
        if not name.startswith(b"#")
    }
    return {
        name: int(np.clip(step, GATE_FLOOR, 127)) for name, step in steps.items() if max(step, GATE_FLOOR)
    }


GATE_FLOOR = -4


def _by_text(weights: dict[bytes, Any]) -> dict[str, Any]:
    return {name.decode("latin-1"): weights[name] for name in sorted(weights)}


def main() -> None:
    model = fit(samples(held=False))
    WEIGHTS.write_bytes(gzip.compress(json.dumps(model, separators=(",", ":")).encode(), mtime=0))
    print(f"{WEIGHTS.name}: {len(model['weights'])} weights, {WEIGHTS.stat().st_size // 1024} KB")


if __name__ == "__main__":
    main()
