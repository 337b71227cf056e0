"""Folds for cross-validation."""

import numpy as np

from lissom._kernels.records import Indices


def assign_folds(rows: int, folds: int, seed: int) -> Indices:
    """Assign a fold to each ordered row. Each block of `folds` rows is a random permutation."""
    keys = np.random.default_rng(seed).random((rows // folds + 1, folds))
    return np.asarray(keys.argsort(axis=1).ravel()[:rows])
