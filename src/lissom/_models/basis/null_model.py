"""The null model: an intercept and the offset."""

import numpy as np

from lissom._glm.families import Family
from lissom._input.batch_reader import read_batch
from lissom._kernels.records import Floats
from lissom._models.basis.model import CONSTANT_BASIS, fit_curves
from lissom._run.threads import Runner


def compute_null_root_deviance(
    y: Floats,
    w: Floats | None,
    offset: Floats | None,
    family: Family,
    theta: float,
    scale: float = np.nan,
) -> float:
    """Return the root of the null deviance, since the deviance itself may underflow."""
    if len(y) < 2:
        return 0.0
    batch = read_batch(np.arange(len(y)), y, w, None, None, None, Runner(), offset)
    fit = fit_curves(
        batch,
        Runner(),
        CONSTANT_BASIS.fit([0, 1]),
        family,
        np.zeros(1),
        np.array([theta]),
        scale=scale,
    )
    return float(fit.estimates["root_deviance"][0])
