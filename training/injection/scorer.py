"""Fits the model that judges passages."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from extproc.checks.injection.features import LONGEST_PASSAGE, damping, read_sentence
from extproc.checks.injection.words import Words
from training.injection.corpus import Corpus
from training.injection.regression import regress

#: The log-odds at which a passage is an attack. It trades recall against false alarms on prose.
BAR = 0.25
LOOSENESS = 10.0
#: A feature that is scaled up is penalised less. Cues carry over to unseen wording, and words don't.
SCALES = {b"@": 4.5, b"#": 2.2, b"#&": 1.6}
SMALLEST_WEIGHT = 0.05

Features = frozenset[bytes]


def sentences(text: str) -> list[Features]:
    words = Words(text)
    return [frozenset(read_sentence(words, *pair).features) for pair in pairwise(words.borders)]


def passages(text: str) -> list[Features]:
    parts = sentences(text)
    return [
        Features().union(*parts[start : start + size])
        for size in range(1, LONGEST_PASSAGE + 1)
        for start in range(len(parts) - size + 1)
    ]


def fit_scorer(corpus: Corpus) -> dict[str, Any]:
    bags = [passages(text) for text in corpus.attacks]
    harmless = {part: 1.0 for text in corpus.bulk for part in sentences(text)}
    harmless |= {part: weight for text, weight in corpus.harmless.items() for part in passages(text)}
    rows = [*chain.from_iterable(bags), *harmless]

    in_attacks = Counter(chain.from_iterable(Features().union(*bag) for bag in bags))
    in_harmless = Counter(chain.from_iterable(harmless))
    names = sorted(name for name in in_attacks | in_harmless if 4 * in_attacks[name] + in_harmless[name] >= 6)
    scales = np.array([SCALES.get(name[:2], SCALES.get(name[:1], 1.0)) for name in names])
    table = _presence(rows, names).multiply(scales).multiply(np.array([[1 / damping(len(row))] for row in rows]))

    coefficients, intercept = regress(
        csr_matrix(table),
        bags=[len(bag) for bag in bags],
        weights=[*corpus.attacks.values(), *harmless.values()],
        hints=np.array([len(row) for row in rows]),
        looseness=LOOSENESS,
    )
    # Short strings are words only if they are frequent, or any letters would split into them.
    common = [name for name in names if name.isalpha() and in_attacks[name] >= (1 if len(name) > 2 else 15)]
    return {
        "bar": round(BAR - intercept, 2),
        "weights": {
            name.decode("latin-1"): round(weight, 2)
            for name, weight in zip(names, coefficients * scales, strict=True)
            if abs(weight) >= SMALLEST_WEIGHT
        },
        "common_words": b" ".join(common).decode(),
    }


def _presence(rows: Sequence[Features], names: list[bytes]) -> csr_matrix:
    columns = {name: column for column, name in enumerate(names)}
    # Sorted, since a set's order differs from run to run, and with it the rounding of sums.
    found = [sorted(columns[name] for name in row if name in columns) for row in rows]
    indices = np.fromiter(chain.from_iterable(found), np.int32)
    offsets = np.cumsum([0, *map(len, found)])
    return csr_matrix((np.ones(len(indices)), indices, offsets), (len(rows), len(names)))
