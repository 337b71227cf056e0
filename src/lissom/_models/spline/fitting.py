"""`smoothing_spline`: validates the arguments, selects `lam` and fits."""

from collections.abc import Sequence
from typing import Any, Literal, cast, get_args, overload

import numpy as np

from lissom._input.batch_reader import read_batch
from lissom._kernels.records import Floats
from lissom._models.constraints import read_constraints
from lissom._models.spline.compatibility import check_compatibility
from lissom._models.spline.least_squares import fit_least_squares_splines
from lissom._models.spline.model import SplineCurves
from lissom._models.spline.problem import SplineProblem
from lissom._result.curve_fit import CurveFit
from lissom._result.extrapolation import validate_extrapolate
from lissom._result.gaps import read_max_gap
from lissom._run.status import warn_about_statuses
from lissom._run.threads import Runner
from lissom._run.validation import InputError, validate_boolean, validate_choice, validate_integer
from lissom._typing import (
    ArrayLike,
    Bounds,
    DataFrameLike,
    ExtrapolationMode,
    FloatLike,
    GroupKeys,
    Length,
    MatrixLike,
    Shape,
    SplineCriterion,
)
lazy from lissom._models.spline.constrained import constrain_splines
lazy from lissom._models.spline.correlated import fit_correlated_splines
lazy from lissom._models.spline.cutoff import convert_cutoff_to_lam
lazy from lissom._models.spline.loss_model import fit_loss_splines
lazy from lissom._models.spline.losses import read_loss
lazy from lissom._models.spline.periodic import fold_batch
lazy from lissom._result.quantile_fit import QuantileFit, fit_quantile_levels

CRITERIA = get_args(SplineCriterion.__value__)


@overload
def smoothing_spline(
    x: ArrayLike,
    y: MatrixLike,
    *,
    lam: FloatLike | SplineCriterion | None = None,
    df: FloatLike | None = None,
    cutoff: FloatLike | Length | None = None,
    pooled: bool = False,
    robust_iterations: int = 0,
    expectile: float | None = None,
    quantile: float | None = None,
    shape: Shape | None = None,
    bounds: Bounds | None = None,
    period: Length | None = None,
    correlation: Literal["ar1"] | None = None,
    rho: FloatLike | None = None,
    weights: ArrayLike | None = None,
    by: GroupKeys | None = None,
    data: DataFrameLike | None = None,
    axis: int | str | None = None,
    extrapolate: ExtrapolationMode | None = None,
    max_gap: Length | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CurveFit: ...
@overload
def smoothing_spline(
    x: ArrayLike, y: MatrixLike, *, quantile: Sequence[float] | Floats, **options: Any
) -> QuantileFit: ...
def smoothing_spline(  # type: ignore[misc]
    x: ArrayLike,
    y: MatrixLike,
    *,
    lam: FloatLike | SplineCriterion | None = None,
    df: FloatLike | None = None,
    cutoff: FloatLike | Length | None = None,
    pooled: bool = False,
    robust_iterations: int = 0,
    expectile: float | None = None,
    quantile: float | Sequence[float] | Floats | None = None,
    shape: Shape | None = None,
    bounds: Bounds | None = None,
    period: Length | None = None,
    correlation: Literal["ar1"] | None = None,
    rho: FloatLike | None = None,
    weights: ArrayLike | None = None,
    by: GroupKeys | None = None,
    data: DataFrameLike | None = None,
    axis: int | str | None = None,
    extrapolate: ExtrapolationMode | None = None,
    max_gap: Length | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CurveFit | QuantileFit:
    """Fit a cubic smoothing spline to one curve or to many.

    Each curve minimises `Σ w (y - g(x))² + lam ∫ g''²`, with a knot at every distinct `x`.

    Parameters
    ----------
    x
        Numbers or times, in any order: 1-D, or shaped like `y`.
    y
        One curve, or a curve along `axis` for each other index. Missing values are gaps.
    lam
        The penalty, from 0 (interpolation) to `inf` (a line), for all curves or for each.
        Or the score that chooses it for each: `"auto"` (the default), `"loocv"`, `"gcv"` or
        `"reml"`.
    df
        In place of `lam`, the trace of the smoother matrix: 2 or more.
    cutoff
        In place of `lam`, the wavelength whose amplitude is halved: a number or a duration.
    pooled
        Whether to choose one `lam`, and one `rho`, for all the curves, from their summed scores.
    robust_iterations
        The maximum number of times to reweight the rows against outliers.
    expectile
        A level τ in (0, 1). Squared residuals are weighted by 2τ above the curve and by 2(1 - τ)
        below it, so 0.9 gives an upper envelope.
    quantile
        The same for absolute residuals, so a fraction τ of the rows lies below the curve. Or
        several levels, whose curves never cross.
    shape
        `"increasing"`, `"decreasing"`, `"convex"`, `"concave"`, or a compatible pair. It holds at
        every `x`.
    bounds
        `(low, high)`, within which the curve stays at every `x`. Either may be None.
    period
        A number, or a duration if `x` holds times. The curve and its first two derivatives repeat
        with this period, and `df` may be as low as 1.
    correlation
        `"ar1"` for noise with the correlation `rho ** (distance / median gap)`.
    rho
        That correlation, from 0 to below 1, for all curves or for each. It implies
        `correlation="ar1"`. By default it is estimated.
    weights
        Precision weights: 1-D along `axis`, or shaped like `y`. Zero drops a row.
    by
        A key for each row, which divides 1-D `x` and `y` into curves.
    data
        A data frame or dict, whose columns `x`, `y`, `weights` and `by` may name.
    axis
        The axis of `y` that `x` runs along: by default 0 for a data frame, else the last.
    extrapolate
        Beyond a curve's data: `"linear"`, `"constant"`, `"nan"` or `"raise"`. By default
        predictions continue linearly, and `fitted` is NaN there.
    max_gap
        Predictions and `fitted` are NaN inside any gap between used rows that is wider than this
        number or duration.
    n_jobs
        The maximum number of threads; by default, one for each core.
    progress
        Whether to show a progress bar; by default, in a terminal or notebook after two seconds.

    Returns
    -------
    CurveFit
        In a batch, a curve that cannot be fitted has NaN and a `status`.
    QuantileFit
        If `quantile` has several levels.

    References
    ----------
    Wecker, W. E. and Ansley, C. F. (1983). The signal extraction approach to nonlinear regression
    and spline smoothing. Journal of the American Statistical Association 78, 81-89.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [0, 1, 0, 2], lam=1)
    >>> fit.fitted.round(2).tolist()
    [0.06, 0.46, 0.89, 1.59]
    """
    criterion = None
    if isinstance(lam, str) or (lam is None and df is None and cutoff is None):
        criterion, lam = validate_choice("auto" if lam is None else lam, "lam", CRITERIA), None
    iterations = validate_integer(robust_iterations, "robust_iterations", 0, 1000)
    pooled = pooled is not False and validate_boolean(pooled, "pooled")
    constraints = read_constraints(shape, bounds)
    runner, mode = Runner.from_arguments(n_jobs, progress), validate_extrapolate(extrapolate)
    check_compatibility(
        criterion,
        lam=lam,
        df=df,
        cutoff=cutoff,
        pooled=pooled or None,
        extrapolate=mode,
        robust_iterations=iterations or None,
        expectile=expectile,
        quantile=quantile,
        shape=shape,
        bounds=bounds,
        period=period,
        correlation=correlation,
        rho=rho,
    )

    batch = read_batch(x, y, weights, by, data, axis, runner)
    if period is not None:
        batch = fold_batch(batch, period, runner)
    gap_limit = read_max_gap(batch, max_gap)
    if cutoff is not None:
        lam = convert_cutoff_to_lam(batch, cutoff)
    elif lam is not None:
        lam = batch.read_parameter(lam, "lam", 0)
    if df is not None:
        df = batch.read_parameter(df, "df", 1 if batch.period else 2)
    has_cutoff, is_pooled = cutoff is not None, pooled and batch.curve_count > 1
    problem = SplineProblem(batch, runner, criterion, lam, df, iterations, has_cutoff, is_pooled)

    def fit_level(level: Any) -> CurveFit:
        curves: SplineCurves
        if (expectile is not None or level is not None) and (loss := read_loss(expectile, level)):
            curves = fit_loss_splines(problem, loss)
        elif correlation is None and rho is None:
            curves = fit_least_squares_splines(problem)
        else:
            curves = fit_correlated_splines(problem, correlation, rho)
        if constraints:
            curves = constrain_splines(curves, constraints, expectile or 0, level or 0)
        return CurveFit(curves, mode, gap_limit)

    if quantile is None or not np.ndim(quantile):
        fit = fit_level(quantile)
        warn_about_statuses(fit._curves.status)
        return fit
    if constraints and constraints.curvature_sign:
        raise InputError(
            f"shape={shape!r} cannot be combined with several quantile levels: sorting curves that "
            "cross does not keep them convex or concave. Fit each level separately."
        )
    fits = fit_quantile_levels(cast(Sequence[float], quantile), fit_level)
    warn_about_statuses(fits.status.max(axis=0).ravel())
    return fits
