"""Fits the injection check's gate and scorer. The same inputs give the same weights."""

import random
from typing import Any

from training.data import Sample
from training.injection.corpus import build_corpus
from training.injection.gate import fit_gate
from training.injection.regression import SEED
from training.injection.scorer import fit_scorer


def fit(data: list[Sample]) -> dict[str, Any]:
    corpus = build_corpus(data, random.Random(SEED))
    return {**fit_scorer(corpus), "gate": fit_gate(corpus, random.Random(SEED))}
