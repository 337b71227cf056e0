"""Selection of one `lam`, and one `rho`, for all the splines of a batch."""

from functools import partial

import numpy as np

from lissom._kernels.enums import Criterion
from lissom._kernels.records import CurveRows, Floats
from lissom._kernels.spline import correlated, scoring
from lissom._models.pooled_search import PooledScore, minimise_on_grid
from lissom._models.replicates import merge_replicates
from lissom._models.spline.knots import Knots
from lissom._models.spline.model import SplineCurves
lazy from lissom._models.spline.correlated import CorrelatedSplineCurves

LOG_LAM_STEP = 2.0
MAX_STEP_COUNT = 80
MAX_CURVES_WITH_PRIOR = 4  # each AUTO score has the priors, which would bias a larger sum
SWEEP_COST, AR1_SWEEP_COST = 8, 30  # nanoseconds for a row


def _compute_log_lam_ranges(rows: CurveRows) -> Floats:
    scoring.compute_log_lam_ranges(rows, ranges := np.empty((3, len(rows.stats))))
    return ranges


def _build_grid(ranges: list[Floats]) -> Floats:
    """Return values of `lam` from the line of every curve to the interpolant of every curve."""
    upper, typical, lower = np.hstack(ranges)
    if np.isnan(upper).all():
        return np.ones(1)
    high, middle, low = np.nanmax(upper) + 9, np.nanmin(typical), np.nanmin(lower) - 10
    step_count = min(int((high - middle) / LOG_LAM_STEP) + 1, MAX_STEP_COUNT)
    fine = np.linspace(high, middle, step_count, endpoint=False)
    return np.asarray(np.exp(np.append(fine, np.linspace(middle, low, 6))))


def _write_lam(curves: SplineCurves, lam: float, grid: Floats) -> None:
    """The ends of `grid` stand for the limits inf and 0."""
    curves.lam[curves.status == 0] = np.inf if lam == grid[0] else 0 if lam == grid[-1] else lam


def write_pooled_lam(curves: SplineCurves, criterion: str) -> None:
    """Write `curves.lam`, given any robust weights."""

    def prepare_part(part: slice) -> tuple[CurveRows, Floats]:
        rows = curves.get_weighted_rows(part)
        rows = merge_replicates(rows).select_scored() if criterion == "auto" else rows
        return rows, _compute_log_lam_ranges(rows)

    def score_part(data: tuple[CurveRows, Floats], lam: float) -> Floats:
        rows, ranges = data
        log_lam, scores = (
            np.where(np.isnan(ranges[0]), np.nan, np.log(lam)),
            np.empty(len(ranges[0])),
        )
        scoring.compute_scores(rows, log_lam, Criterion[criterion.upper()], scores)
        return scores

    score = PooledScore(curves, prepare_part, score_part, SWEEP_COST)
    grid = _build_grid([ranges for _, ranges in score.data])
    _write_lam(curves, minimise_on_grid(score, grid), grid)


def write_pooled_lam_and_rho(curves: CorrelatedSplineCurves, criterion: Criterion) -> None:
    """Write `curves.lam`, and `curves.rho` if it is estimated, by two nested searches."""
    if np.count_nonzero(curves.status == 0) > MAX_CURVES_WITH_PRIOR:
        criterion = Criterion.REML

    def prepare_part(part: slice) -> tuple[Knots, Floats, Floats]:
        knots = curves.get_noise_knots(part)
        return knots, _compute_log_lam_ranges(knots.rows), curves.rho[part]

    def score_part(data: tuple[Knots, Floats, Floats], rho: float | None, lam: float) -> Floats:
        knots, ranges, fixed_rhos = data
        lams, scores = np.where(np.isnan(ranges[0]), np.nan, lam), np.empty(len(fixed_rhos))
        rhos = fixed_rhos if rho is None else np.full(len(lams), rho)
        correlated.compute_scores(knots.rows, knots.tie_counts, lams, rhos, criterion, scores)
        return scores

    score = PooledScore(curves, prepare_part, score_part, AR1_SWEEP_COST)
    grid = _build_grid([ranges for _, ranges, _ in score.data])

    def select_lam(rho: float | None) -> float:
        return minimise_on_grid(partial(score, rho), grid)

    def compute_profile_score(setting: float) -> float:
        return score(rho := _decode_rho(setting), select_lam(rho))

    rho = None
    if curves.is_rho_estimated:
        settings = np.exp(-np.array(correlated.get_atanh_rho_grid()))
        rho = _decode_rho(minimise_on_grid(compute_profile_score, settings))
        curves.rho[curves.status == 0] = rho
    _write_lam(curves, select_lam(rho), grid)


def _decode_rho(setting: float) -> float:
    """The inverse of `exp(-atanh(rho))`, which makes the smaller `rho` win a tie."""
    return (1 - setting**2) / (1 + setting**2)
