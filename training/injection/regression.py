"""Logistic regression where only part of each attack is the attack, and nobody has marked which."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

SEED = 0
ROUNDS = 3


def regress(
    table: csr_matrix, bags: list[int], weights: list[float], hints: Any, looseness: float
) -> tuple[Any, float]:
    """Return the coefficients and the intercept.

    The table has `bags[n]` rows for each attack, then the harmless rows. `weights` has one entry for each
    attack and each harmless row. An attack is stood for by its row with the highest hint, and after that
    by the row that the last round scored highest.
    """
    offsets = np.cumsum([0, *bags])
    harmless = np.arange(offsets[-1], table.shape[0])
    labels = np.r_[np.ones(len(bags)), np.zeros(len(harmless))]
    model = LogisticRegression(C=looseness, solver="liblinear", intercept_scaling=10, random_state=SEED)
    for _ in range(ROUNDS):
        chosen = [start + hints[start:end].argmax() for start, end in pairwise(offsets)]
        model.fit(table[np.r_[chosen, harmless]], labels, sample_weight=np.array(weights))
        hints = table @ model.coef_[0]
    return model.coef_[0], float(model.intercept_[0])
