"""The `cutoff` argument: `lam` from the wavelength at which the spline's gain is 1/2."""

import numpy as np

from lissom._input.batch import Batch
from lissom._kernels.core import gaps
from lissom._kernels.records import Floats
from lissom._run.threads import split_curves
from lissom._run.validation import MIN_POSITIVE


def convert_cutoff_to_lam(batch: Batch, cutoff: object) -> Floats:
    """Solve `1 / (1 + lam ω⁴ / density) = 1/2` at `ω = 2π / cutoff` (Silverman 1984).

    A gap counts as at most `cutoff` wide, so that an outage does not lower the density.
    """
    lengths = batch.layout.time_encoding.encode_duration(cutoff, "cutoff")
    wavelength = batch.read_parameter(lengths, "cutoff", MIN_POSITIVE)
    density = np.empty(batch.curve_count)
    for part in split_curves(batch.starts, 2):
        gaps.compute_densities(batch.get_rows(part), wavelength[part], density[part])
    with np.errstate(over="ignore", invalid="ignore"):
        lam = density * (wavelength / (2 * np.pi)) ** 4
    return np.where(np.isinf(density), 0, lam)
