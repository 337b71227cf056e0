"""The public function `gam`."""

from typing import Literal, TypedDict, Unpack, overload

import numpy as np

from lissom._glm.families import get_family
from lissom._input.frames import Table
from lissom._models.gam.diagnostics import describe_separated_terms, warn_aliased_columns
from lissom._models.gam.model_fitting import GAMOptions, RowArguments, fit_model
from lissom._models.gam.result import GAMFit
from lissom._run.status import Status, warn_about_statuses
from lissom._run.threads import Runner
from lissom._run.validation import InputError, validate_boolean, validate_choice
from lissom._typing import ArrayLike, DataFrameLike, FamilyName, GroupKeys, LinkName, MatrixLike
lazy from lissom._models.gam.batch.groups import fit_groups
lazy from lissom._models.gam.batch.result import GAMBatchFit
lazy from lissom._models.gam.batch.shared_design import fit_response_matrix
lazy from lissom._models.gam.correlated import read_rho


class GAMKeywords(TypedDict, total=False):
    family: FamilyName
    link: LinkName | None
    theta: float | None
    weights: MatrixLike | None
    offset: MatrixLike | None
    method: Literal["reml", "ml", "gcv"]
    select: bool
    correlation: Literal["ar1"] | None
    rho: float | None
    series: ArrayLike | None
    time: ArrayLike | None
    n_jobs: int | None
    progress: bool | None


@overload
def gam(
    formula: str,
    data: DataFrameLike,
    *,
    y: None = None,
    by: None = None,
    **options: Unpack[GAMKeywords],
) -> GAMFit: ...
@overload
def gam(
    formula: str, data: DataFrameLike, *, y: MatrixLike, **options: Unpack[GAMKeywords]
) -> GAMBatchFit: ...
@overload
def gam(
    formula: str, data: DataFrameLike, *, by: GroupKeys, **options: Unpack[GAMKeywords]
) -> GAMBatchFit: ...
def gam(
    formula: str,
    data: DataFrameLike,
    *,
    y: MatrixLike | None = None,
    by: GroupKeys | None = None,
    family: FamilyName = "gaussian",
    link: LinkName | None = None,
    theta: float | None = None,
    weights: MatrixLike | None = None,
    offset: MatrixLike | None = None,
    method: Literal["reml", "ml", "gcv"] = "reml",
    select: bool = False,
    correlation: Literal["ar1"] | None = None,
    rho: float | None = None,
    series: ArrayLike | None = None,
    time: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GAMFit | GAMBatchFit:
    """Fit a generalised additive model, selecting all its smoothing parameters jointly.

    Parameters
    ----------
    formula
        Such as `"wage ~ s(age) + s(year, k=5) + education"`. The manual lists the terms.
    data
        A data frame or a dict of arrays. Rows with a missing value in a used column are dropped.
    y
        Many responses, for a formula such as `"~ batch + s(t)"`: an array, sparse matrix or frame
        with a row for each row of `data`, or a list of its column names. Each column gets its own
        fit on one design, and may have its own missing values.
    by
        A key for each row, or the names of the key columns. Each group gets its own model.
    family
        The distribution of the response, as for `basis_regression`.
    link, theta
        The link function, and a fixed value of the family's extra parameter, as for
        `basis_regression`.
    weights
        Precision weights, or their column's name. A weight of 0 drops a row. They may also be
        shaped like `y`, as may `offset`.
    offset
        Values added to the linear predictor, or their column's name. Predictions for new rows
        need the same column, or else their own `offset`.
    method
        `"reml"`; `"ml"`, the marginal likelihood that does not integrate over the unpenalised
        coefficients; or `"gcv"`, which is UBRE for the binomial and Poisson families.
    select
        Whether to penalise each smooth's null space too, so that a term can shrink to zero.
    correlation, rho
        `"ar1"` gives Gaussian errors the correlation `rho**(gap / median gap)` within each
        series. `rho` is estimated unless it is given, which implies `correlation="ar1"`.
    series
        For `correlation`: the series of each row, or the names of columns that identify it. By
        default there is one series.
    time
        For `correlation`: numbers or dates, or their column's name. By default, the predictor that
        holds dates or is evenly spaced, without ties in a series; or else the order of the rows.
    n_jobs
        The maximum number of threads; by default, one for each core.
    progress
        Whether to display a count of the passes over the rows, or of the models; by default, in a
        terminal or notebook after two seconds.

    Returns
    -------
    GAMFit
        The fitted model, with predictions, partial effects, tests and a summary.
    GAMBatchFit
        With `y` or `by`. A response or group that cannot be fitted has NaN and a `status`.

    References
    ----------
    Wood, S. N. (2011). Fast stable restricted maximum likelihood and marginal likelihood
    estimation of semiparametric generalized linear models. Journal of the Royal Statistical
    Society B 73, 3–36.

    Examples
    --------
    >>> import numpy as np
    >>> from lissom import gam
    >>> x, z, noise = np.random.default_rng(0).random((3, 500))
    >>> data = {"x": x, "z": z, "y": np.sin(6 * x) + 2 * z + 0.1 * noise}
    >>> fit = gam("y ~ s(x) + z", data)
    >>> round(float(fit.coef[fit.names.index("z")]), 1)
    2.0
    """
    # 1. Validate the arguments.
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ s(x)', but got {formula!r:.80}.")
    distribution, runner = get_family(family, link, theta), Runner.from_arguments(n_jobs, progress)
    method = validate_choice(method, "method", ("reml", "ml", "gcv"))
    select = validate_boolean(select, "select")
    if distribution.has_free_parameters and method == "gcv":
        raise InputError(f"family={family!r} needs method='reml' or 'ml', to estimate theta.")
    if is_correlated := correlation is not None or rho is not None:
        rho = read_rho(correlation, rho, distribution, method)
    elif series is not None or time is not None:
        raise InputError("series= and time= apply only with correlation='ar1'.")
    if y is not None and by is not None:
        raise InputError("y= cannot be combined with by=. Pass one of them.")
    options = GAMOptions(formula, distribution, method, select, is_correlated, rho, runner)
    table, arguments = Table(data), RowArguments(weights, offset, series, time)
    # 2. Fit a batch, and warn once.
    if y is not None:
        batch = fit_response_matrix(options, table, arguments, y)
        warn_about_statuses(batch.status, unit="responses")
        warn_aliased_columns(batch.template)
        return GAMBatchFit(batch)
    if by is not None:
        groups, cause = fit_groups(options, table, arguments, by)
        warn_about_statuses(groups.status, cause, "groups")
        return GAMBatchFit(groups)
    # 3. Or fit one model, and warn about separation, non-convergence and aliased columns.
    (model, direction), cause = fit_model(options, table, arguments), ""
    if model.status == Status.SEPARATED:
        cause = f" The cause is {describe_separated_terms(model, direction)}."
    warn_about_statuses(np.array([model.status], np.int8), cause)
    warn_aliased_columns(model)
    return GAMFit(model)
