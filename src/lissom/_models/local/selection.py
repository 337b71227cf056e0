"""Selection of each curve's span or bandwidth, with and without robust weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.core import batch_search
from lissom._kernels.enums import Extrapolation, Kernel
from lissom._kernels.local import loess
from lissom._kernels.records import CurveRows, Floats, LocalRegressionOptions, QueryPoints, Records
from lissom._kernels.robust import reweighting
from lissom._models.local.model import LocalCurves
from lissom._models.local.smoother import LocalSmoother, estimate_centre_cost
from lissom._models.pooled_search import PooledScore, minimise_on_grid
from lissom._models.replicates import MergedRows, merge_replicates
from lissom._models.robust import MAX_DF_FRACTION, iterate_weights, select_robustly

SCAN_POINTS = 14
POOLED_SCAN_POINTS = 20
REFINEMENT_STEPS = 8  # twice as many for a bandwidth, whose score is less smooth
AUTO_REFINEMENT_STEPS = 3  # fewer, since the exact minimum is no better a fit
PROBED_GAP_COUNT = 8
PROBED_WINDOW_COUNT = 24
PROBE_FRACTIONS = np.array([0.2, 0.4, 0.6, 0.8])  # of a gap
MAX_EXCESS_VARIANCE = 30  # so that no single gap decides the window
MAX_INFLATION = 1.02  # above this, the search is repeated with the probes in the score
DF_PENALTY = 0.6  # in the "auto" score, for each degree of freedom
MAX_DIP, MAX_DIP_PER_DF = 4, 0.25  # of n log(score), below the neighbouring trials


def select_window(smoother: LocalSmoother, criterion: str) -> Floats:
    """The span or the bandwidth that minimises each curve's score."""
    if criterion != "auto":
        grid = _build_grid(smoother.rows, smoother.options, criterion)
        return _minimise_score(smoother, MergedRows(smoother.rows), grid, criterion)
    merged = merge_replicates(smoother.rows)
    smoother, scored_rows = smoother._replace(rows=merged.rows), merged.select_scored()
    grid = _build_grid(
        merged.rows if smoother.options.by_span else scored_rows, smoother.options, "loocv"
    )
    sizes = _minimise_score(smoother, merged, grid, criterion)
    # A window that passes the probes unpenalised is also the best of the penalised ones.
    probes = _GapProbes(merged, scored_rows, smoother.options)
    is_unstable = probes.compute_inflation(sizes) > MAX_INFLATION
    if is_unstable.any():
        grid[:, ~is_unstable] = np.nan
        sizes[is_unstable] = _minimise_score(smoother, merged, grid, criterion, probes)[is_unstable]
    return sizes


def select_window_robustly(
    smoother: LocalSmoother, criterion: str, iterations: int, weights: Floats
) -> Floats:
    """Like `select_window`, with up to `iterations` updates of the robust `weights`.

    A search costs over ten fits, so the updates keep the window of the initial weights.
    """

    def select_size(rows: CurveRows) -> Floats:
        return select_window(smoother._replace(rows=rows), criterion)

    def write_fit(rows: CurveRows, sizes: Floats, values: Floats, variances: Floats) -> None:
        smoother._replace(rows=rows).write_fit(sizes, None, values, variance=variances)

    return select_robustly(smoother.rows, select_size, write_fit, iterations, weights, False)


def write_pooled_window(curves: LocalCurves, criterion: str) -> None:
    """Write the span or bandwidth that minimises the summed scores, given any robust weights."""
    options, is_auto = curves.options, criterion == "auto"

    def prepare_part(part: slice) -> tuple[MergedRows, _GapProbes | None, Floats]:
        rows = curves.get_weighted_rows(part)
        merged = merge_replicates(rows) if is_auto else MergedRows(rows)
        probes = _GapProbes(merged, merged.select_scored(), options) if is_auto else None
        grid = _build_grid(rows, options, criterion)
        return merged, probes, np.ravel(grid / rows.stats["n"] if options.by_span else grid)

    def score_part(data: tuple[MergedRows, _GapProbes | None, Floats], size: float) -> Floats:
        merged, probes, _ = data
        smoother, stats = LocalSmoother(merged.rows, options, None), merged.rows.stats
        sizes = np.where(stats["status"] == 0, size, np.nan)
        rounding = _estimate_rounding_error(stats)
        with np.errstate(all="ignore"):
            scores, row_counts, _ = _compute_scores(
                smoother, merged, sizes, criterion, probes, rounding
            )
            return row_counts * np.log(scores)

    if (is_valid := curves.status == 0).any():
        score = PooledScore(curves, prepare_part, score_part, estimate_centre_cost(options))
        sizes = np.concatenate([grid for _, _, grid in score.data])
        grid = np.geomspace(np.nanmax(sizes), np.nanmin(sizes), POOLED_SCAN_POINTS)
        curves.window_size[is_valid] = minimise_on_grid(score, grid, is_nonsmooth=True)


def write_bisquare_weights(
    smoother: LocalSmoother, sizes: Floats, iterations: int, weights: Floats
) -> None:
    """Write the weights of LOWESS for fixed window sizes."""

    def write_fit(rows: CurveRows, weights: Floats | None, values: Floats, _: Floats) -> None:
        LocalSmoother(rows, smoother.options, smoother.runner).write_fit(sizes, weights, values)

    update = reweighting.update_bisquare_weights
    iterate_weights(smoother.rows, write_fit, update, iterations, weights)


class _GapProbes:
    """Points in the widest gaps, where a narrow window extrapolates but LOOCV has no rows."""

    def __init__(
        self, merged: MergedRows, scored_rows: CurveRows, options: LocalRegressionOptions
    ) -> None:
        self._merged, self._stats, self._options = merged, scored_rows.stats, options
        edges = np.empty((len(self._stats), PROBED_GAP_COUNT, 2))
        loess.write_widest_gaps(scored_rows, edges)
        self._x = (edges[..., :1] + np.diff(edges) * PROBE_FRACTIONS).reshape(len(edges), -1)

    def compute_inflation(self, sizes: Floats) -> Floats:
        """The factor by which variance in the gaps, beyond that of one row, inflates the score."""
        (rows, factors, scored, _), n = self._merged, np.maximum(self._stats["n"], 1)
        sizes = np.where(np.isnan(self._x[:, 0]), np.nan, sizes)
        # Where rows at both edges have no weight, the variance can have a narrow spike.
        centres = np.empty((len(n), PROBED_WINDOW_COUNT * self._options.by_span))
        if self._options.by_span:
            loess.write_window_centres(rows, sizes, centres)
        x = np.sort(np.hstack([self._x, centres]))
        points = QueryPoints(x.ravel(), np.arange(len(n) + 1) * x.shape[1])
        model, variances = (rows, factors, scored, sizes, self._options), np.empty_like(x)
        loess.fit_at_points(*model, points, 0, Extrapolation.NAN, True, variances)
        excess = np.fmax(variances * (self._stats["w_sum"] / n)[:, None] - 1, 0)
        return np.asarray(1 + np.minimum(excess, MAX_EXCESS_VARIANCE).sum(axis=1) / (2 * n))


def _build_grid(rows: CurveRows, options: LocalRegressionOptions, criterion: str) -> Floats:
    """For each trial of the scan, each curve's bandwidth or number of neighbours."""
    stats = rows.stats
    if options.by_span:
        max_size = np.where(stats["status"] == 0, stats["n"], np.nan)
        min_size = np.minimum(options.degree + 2, max_size)
        grid = np.round(min_size * (max_size / min_size) ** np.linspace(1, 0, SCAN_POINTS)[:, None])
        grid[1:][grid[1:] == grid[:-1]] = np.nan  # a short curve has fewer spans than trials
        return np.asarray(grid)
    min_size, min_loocv_bandwidth = np.empty((2, len(stats)))
    loess.compute_spacings(rows, options.degree, min_size, min_loocv_bandwidth)
    max_size = 2 * (np.where(stats["status"] == 0, stats["x_max"], np.nan) - stats["x_min"])
    is_gaussian = options.kernel == Kernel.GAUSSIAN
    min_size = np.minimum(min_size * (0.25 if is_gaussian else 1.1), 0.6 * max_size)
    if criterion == "loocv" and not is_gaussian:
        min_size = np.clip(1.001 * min_loocv_bandwidth, min_size, 0.6 * max_size)
    # Scores are nonsmooth at small bandwidths, so the steps shrink there. The first
    # bandwidth gives the global polynomial.
    steps = np.linspace(1, 0, SCAN_POINTS - 1)[:, None] ** 1.6
    return np.vstack([10 * max_size, min_size * (max_size / min_size) ** steps])


class _Scores(NamedTuple):
    score: Floats
    row_count: Floats  # of scored rows
    df: Floats


def _compute_scores(
    smoother: LocalSmoother,
    merged: MergedRows,
    sizes: Floats,
    criterion: str,
    probes: _GapProbes | None,
    rounding: Floats,
) -> _Scores:
    totals = smoother.compute_totals(sizes, merged.factors, merged.scored)
    df, n = totals["df"], totals["row_count"]
    score = totals["rss" if criterion == "gcv" else "press"] / totals["weight_sum"]
    if criterion == "gcv":  # GCV is unreliable near interpolation
        score = np.where(df > MAX_DF_FRACTION * n, np.nan, score / (1 - df / n) ** 2)
    # Errors below the rounding of y all tie, so exact data get the widest window.
    floor = np.maximum(rounding / totals["y_unit"], 1e-150) ** 2
    is_exact = score <= floor
    if criterion == "auto":  # a prior on df, against the narrowest and widest windows
        log_prior = np.log(np.maximum(df - smoother.options.degree - 0.5, 0.5)) - DF_PENALTY * df
        score *= np.exp(-log_prior / n)
    if probes is not None:
        score *= probes.compute_inflation(sizes)
    return _Scores(np.where(is_exact, floor / 2, score), n, df)


@np.errstate(all="ignore")
def _estimate_rounding_error(stats: Records) -> Floats:
    magnitude = np.maximum(abs(stats["y_min"]), abs(stats["y_max"]))
    return np.asarray(4e-15 * magnitude + (1e-14 * stats["y_max"] - 1e-14 * stats["y_min"]))


def _find_hopeless_trials(even_trials: list[_Scores]) -> NDArray[np.bool_]:
    """For the trial after each of `even_trials`, whether its "auto" score cannot be the least.

    A wider window has no less bias, so it gains at most the variance and penalty of its df.
    """
    scores, row_counts, df = np.array(even_trials).swapaxes(0, 1)
    excess = row_counts * np.log(scores / np.fmin.reduce(scores)) - MAX_DIP
    middle_df = np.sqrt(df[:-1] * df[1:])
    is_hopeless: NDArray[np.bool_] = excess > MAX_DIP_PER_DF * df
    is_hopeless[:-1] &= excess[1:] > (1 + DF_PENALTY) * (df[1:] - middle_df)
    return is_hopeless


def _minimise_score(
    smoother: LocalSmoother,
    merged: MergedRows,
    grid: Floats,
    criterion: str,
    probes: _GapProbes | None = None,
) -> Floats:
    stats, options = smoother.rows.stats, smoother.options
    divisor = np.maximum(stats["n"], 1) if options.by_span else 1
    rounding = _estimate_rounding_error(stats)
    is_smooth = criterion == "auto" and options.kernel == Kernel.GAUSSIAN and not options.by_span
    search = batch_search.BatchSearch(len(stats), options.by_span, is_nonsmooth=not is_smooth)

    def score_trial(trial: Floats) -> _Scores:
        scores = _compute_scores(smoother, merged, trial / divisor, criterion, probes, rounding)
        search.record_trials(trial, scores.score)
        return scores

    with np.errstate(all="ignore"):
        if criterion == "auto":
            is_hopeless = _find_hopeless_trials([score_trial(trial) for trial in grid[::2]])
            grid = np.where(is_hopeless, np.nan, grid[1::2])
        for trial in grid[~np.isnan(grid).all(axis=1)]:
            score_trial(trial)
        trial = np.empty(len(stats))
        step_count = AUTO_REFINEMENT_STEPS if criterion == "auto" else REFINEMENT_STEPS
        for _ in range(step_count if options.by_span else 2 * step_count):
            if search.propose_trials(trial):
                score_trial(trial)
    search.write_best(trial)
    return trial / divisor
