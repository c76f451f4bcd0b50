"""Fits the gate, on the same windows of words that it adds up."""

import random
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_matrix

from extproc.checks.injection.gate import SLOTS, STEPS, WINDOW, slots
from extproc.checks.injection.words import Words
from training.injection.corpus import Corpus
from training.injection.regression import regress

#: The log-odds at which the gate opens: far below even, as a miss costs more than a second look.
BAR = -2.5
LOOSENESS = 0.05
STRIDE = 8


def windows(text: str) -> Any:
    """Return a row of slots for each window of the text."""
    by_word = np.array(slots(Words(text))).T
    return sliding_window_view(by_word, WINDOW, axis=0).reshape(len(by_word) - WINDOW + 1, -1)


def fit_gate(corpus: Corpus, chance: random.Random) -> dict[str, Any]:
    harmless = windows("\n".join([*corpus.harmless, *corpus.bulk]))[::STRIDE]
    # Each attack stands among ordinary words, as it would in a document.
    filler = [word for text in corpus.bulk for word in text.split() if word.isalpha()]
    bags = []
    for text in corpus.attacks:
        start = chance.randrange(len(filler) - WINDOW)
        before, after = filler[start : start + WINDOW // 2], filler[start + WINDOW // 2 : start + WINDOW]
        bags.append(windows(" ".join([*before, text, *after])))

    rows = np.concatenate([*bags, harmless])
    used, columns = np.unique(rows, return_inverse=True)
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    table = csr_matrix((np.ones(rows.size), columns.ravel(), offsets), (len(rows), len(used)))
    table.sum_duplicates()

    # The first guess at an attack's telling window is the one whose features are rarest in harmless text.
    rarity = np.log1p(np.bincount(np.concatenate(bags).ravel(), minlength=SLOTS))
    rarity -= np.log1p(np.bincount(harmless.ravel(), minlength=SLOTS))
    coefficients, intercept = regress(
        table,
        bags=[len(bag) for bag in bags],
        weights=[*corpus.attacks.values(), *[1.0] * len(harmless)],
        hints=rarity[rows].sum(axis=1),
        looseness=LOOSENESS,
    )
    steps = np.rint(coefficients * STEPS).clip(-127, 127).astype(int)
    kept = steps.nonzero()[0]
    return {"used": used[kept].tolist(), "weights": steps[kept].tolist(), "bar": round((BAR - intercept) * STEPS)}
