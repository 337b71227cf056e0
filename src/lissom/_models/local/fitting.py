"""`local_regression`: validates the arguments, and selects the windows and robust weights."""

from datetime import timedelta
from typing import get_args

import numpy as np

from lissom._input.batch_reader import read_batch
from lissom._kernels.enums import Kernel
from lissom._kernels.records import LocalRegressionOptions
from lissom._models.local.model import LocalCurves
from lissom._models.local.selection import (
    select_window,
    select_window_robustly,
    write_bisquare_weights,
    write_pooled_window,
)
from lissom._models.local.smoother import LocalSmoother, estimate_centre_cost
from lissom._result.curve_fit import CurveFit
from lissom._result.extrapolation import validate_extrapolate
from lissom._result.gaps import read_max_gap
from lissom._run.status import warn_about_statuses
from lissom._run.threads import Runner, split_curves
from lissom._run.validation import (
    MIN_POSITIVE,
    InputError,
    validate_boolean,
    validate_choice,
    validate_integer,
)
from lissom._typing import (
    ArrayLike,
    DataFrameLike,
    ExtrapolationMode,
    FloatLike,
    GroupKeys,
    KernelName,
    Length,
    LocalCriterion,
    MatrixLike,
)

CRITERIA = get_args(LocalCriterion.__value__)
KERNELS = {kernel.name.lower(): kernel for kernel in Kernel}


def local_regression(
    x: ArrayLike,
    y: MatrixLike,
    *,
    span: FloatLike | LocalCriterion | None = None,
    bandwidth: FloatLike | timedelta | np.timedelta64 | LocalCriterion | None = None,
    pooled: bool = False,
    degree: int = 1,
    kernel: KernelName = "tricube",
    robust_iterations: int = 0,
    weights: ArrayLike | None = None,
    by: GroupKeys | None = None,
    data: DataFrameLike | None = None,
    axis: int | str | None = None,
    extrapolate: ExtrapolationMode | None = None,
    max_gap: Length | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CurveFit:
    """Fit one curve or many by local regression: LOWESS, LOESS or kernel smoothing.

    At each `x0` the fit is the polynomial `p` that minimises `Σ w K((x - x0)/h) (y - p(x))²`,
    exactly.

    Parameters
    ----------
    x, y
        As in `smoothing_spline`.
    span
        The fraction of the rows in a window, in (0, 1], for all curves or for each: `h` is the
        distance to the `floor(span * n)`-th nearest row. Or the score that chooses it for
        each curve: `"auto"` (the default), `"loocv"` or `"gcv"`.
    bandwidth
        In place of `span`, a fixed `h`, or a score. On times it is in days, or a duration.
    pooled
        Whether the score chooses one span or bandwidth for all the curves.
    degree
        Of the local polynomial: 0, 1 or 2.
    kernel
        `"tricube"`, `"epanechnikov"`, `"biweight"`, `"triangular"`, `"uniform"` or
        `"gaussian"`, for which `h` is the standard deviation.
    robust_iterations, weights, by, data, axis, extrapolate, max_gap, n_jobs, progress
        As in `smoothing_spline`.

    Returns
    -------
    CurveFit
        With `span` and `bandwidth`, of which the one not in use is NaN.

    References
    ----------
    Cleveland, W. S. (1979). Robust locally weighted regression and smoothing scatterplots.
    Journal of the American Statistical Association 74, 829-836.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.local_regression([0, 1, 2, 3], [0, 3, 0, 6], bandwidth=1, kernel="uniform")
    >>> fit([1, 2]).round(2).tolist()
    [1.0, 3.0]
    """
    if span is not None and bandwidth is not None:
        raise InputError("Specify span or bandwidth, not both: each of them sets the window.")
    kernel_code = KERNELS[validate_choice(kernel, "kernel", KERNELS)]
    by_span = span is not None or (bandwidth is None and kernel_code != Kernel.GAUSSIAN)
    name, window = ("span", span) if by_span else ("bandwidth", bandwidth)
    criterion = None
    if window is None or isinstance(window, str):
        criterion = validate_choice("auto" if window is None else window, name, CRITERIA)
    if validate_boolean(pooled, "pooled") and not criterion:
        raise InputError(f"pooled cannot be combined with a fixed {name}.")
    options = LocalRegressionOptions(kernel_code, validate_integer(degree, "degree", 0, 2), by_span)
    iterations = validate_integer(robust_iterations, "robust_iterations", 0, 1000)
    runner, mode = Runner.from_arguments(n_jobs, progress), validate_extrapolate(extrapolate)
    batch = read_batch(x, y, weights, by, data, axis, runner)
    gap_limit = read_max_gap(batch, max_gap)
    if criterion:
        sizes = np.full(batch.curve_count, np.nan)
    elif by_span:
        sizes = batch.read_parameter(window, name, MIN_POSITIVE, 1)
    else:
        window = batch.layout.time_encoding.encode_duration(window, name)
        sizes = batch.read_parameter(window, name, MIN_POSITIVE)
    curves = LocalCurves(
        batch,
        runner,
        status=batch.stats["status"].astype(np.int8),
        options=options,
        window_size=sizes,
        robust_weights=np.empty(batch.row_count) if iterations else None,
        criterion=criterion,
    )

    def fit_part(part: slice) -> None:
        smoother = LocalSmoother(batch.get_rows(part), options, curves.inner_runner)
        robust = curves.get_robust_weights(part)
        if criterion and robust is not None:
            sizes[part] = select_window_robustly(smoother, criterion, iterations, robust)
        elif criterion:
            sizes[part] = select_window(smoother, criterion)
        elif robust is not None:
            write_bisquare_weights(smoother, sizes[part], iterations, robust)

    # With a fixed window and no reweighting, the fit is computed when it is first used.
    # A search counts as one pass, since each of its trials has the overhead of a whole part.
    passes = max(iterations, 1 if criterion else 0)
    is_pooled = pooled and batch.curve_count > 1
    if iterations or not is_pooled:  # each curve's outliers are found in its own window
        runner.map(fit_part, split_curves(batch.starts, estimate_centre_cost(options) * passes))
    if criterion and is_pooled:
        write_pooled_window(curves, criterion)
    warn_about_statuses(curves.status)
    return CurveFit(curves, mode, gap_limit)
