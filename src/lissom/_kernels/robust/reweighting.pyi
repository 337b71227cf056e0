"""Weight functions for iteratively reweighted smoothing, one for each scheme.

Each updates `weights` in place for the curves whose status is OK, unless that would leave fewer
than two distinct x. `values` and `variances` are those of the fit under `weights`; a variance is
the leverage per unit of weight. A curve has converged if it rejects the same rows as before, and no
weight changes by over `tolerance`. It then gets a status other than OK in `rows.stats`, so that
kernels skip it. The result is the number of curves that have not converged.
"""

from lissom._kernels.records import CurveRows, Floats, Records

def start_reweighting(rows: CurveRows, weights: Floats, stats: Records) -> None:
    """Give 1 to the used rows of OK curves and NaN to the rest. Copy `rows.stats` to `stats`."""

def update_bisquare_weights(
    rows: CurveRows, values: Floats, variances: Floats, tolerance: float, weights: Floats
) -> int:
    """Cleveland's (1979) bisquare, at six times the median absolute residual."""

def update_local_scale_weights(
    rows: CurveRows, values: Floats, variances: Floats, tolerance: float, weights: Floats
) -> int:
    """A flat-topped bisquare of each studentised residual over a running scale."""

def reject_spikes(rows: CurveRows, weights: Floats) -> None:
    """Give 0 to the rows that `spike_filter.pxd` skips, and 1 to the rest. Keeps every status."""
