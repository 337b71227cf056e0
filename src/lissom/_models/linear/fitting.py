"""`ols`, `ridge` and `lasso`: argument validation, and dispatch to the solvers."""

from typing import Literal, get_args

import numpy as np

from lissom._glm.families import get_family
from lissom._input.arrays import read_floats
from lissom._kernels.records import Floats, Indices
from lissom._models.linear.data import LinearData, read_linear_data
from lissom._models.linear.model import LASSO, OLS, RIDGE, LinearMethod, LinearModel
from lissom._models.linear.penalty import Penalty, PenaltyFactors, read_penalty_factors
from lissom._models.linear.problem import LinearProblem, group_responses
from lissom._models.linear.result import LinearFit
from lissom._models.linear.solution import LinearSolution
from lissom._models.linear.solvers import Tuning, solve_at_lam, solve_by_tuning
from lissom._models.linear.splits import FoldsLike, read_folds
from lissom._run.blas import limit_blas_threads
from lissom._run.status import Status, warn_about_aliasing, warn_about_statuses
from lissom._run.threads import Runner
from lissom._run.validation import (
    MIN_POSITIVE,
    InputError,
    check_finite,
    check_range,
    validate_boolean,
    validate_choice,
    validate_integer,
)
from lissom._typing import ArrayLike, FloatLike, MatrixLike

type LinearFamilyName = Literal["gaussian", "binomial", "poisson"]
type LassoCriterion = Literal["cv", "1se"]
type RidgeCriterion = Literal["auto", "loocv", "cv", "1se"]

DEFAULT_FOLD_COUNT = 10


def ols(
    X: MatrixLike,
    y: MatrixLike,
    *,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LinearFit:
    """Fit an intercept and the columns of `X` by weighted least squares.

    A column that is a linear combination of earlier ones is aliased: it gets the coefficient 0,
    and a `FitWarning` names it.

    Parameters
    ----------
    X
        The predictors: a dense or sparse matrix of shape `(rows, columns)`, or a data frame or dict
        of numbers, dates and categories. A row with a missing value is dropped.
    y
        The response, of shape `(rows,)`, or `(rows, responses)` for several.
    weights
        A precision weight for each row: the variance of `y[i]` is `sigma**2 / weights[i]`.
        A row with weight 0 is dropped.
    offset
        A known part of the linear predictor, for each row.
    intercept
        Whether to fit an intercept.
    n_jobs
        The maximum number of threads. The default is one for each available core.
    progress
        Whether to show a progress bar. By default it appears in an interactive session,
        after two seconds.

    Returns
    -------
    LinearFit
        The coefficients, with standard errors, tests and intervals.

    References
    ----------
    Golub, G. H. and Van Loan, C. F. (2013). *Matrix Computations*, 4th edition, chapter 5.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.ols({"dose": [0, 1, 2, 3]}, [1.0, 3.5, 4.5, 7.0])
    >>> print(f"{fit.intercept:.2f} + {fit.coef[0]:.2f} {fit.names[0]}")
    1.15 + 1.90 dose
    >>> fit.predict({"dose": [4]}).round(2)
    array([8.75])
    """
    runner = Runner.from_arguments(n_jobs, progress)
    sample = read_linear_data(
        X, y, weights, offset, get_family("gaussian"), intercept, False, runner
    )
    return _fit_responses(OLS, sample, Penalty(0, False, np.ones(len(sample.shift))), 0.0, runner)


def ridge(
    X: MatrixLike,
    y: MatrixLike,
    *,
    lam: FloatLike | RidgeCriterion = "auto",
    family: LinearFamilyName = "gaussian",
    standardize: bool = False,
    penalty_factor: PenaltyFactors | None = None,
    grid: FloatLike | None = None,
    cv: FoldsLike | None = None,
    seed: int = 0,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LinearFit:
    """Fit a ridge regression, which minimises `deviance + lam Σ coef²`.

    The Gaussian deviance is the RSS. The intercept is not penalised. `X` may have collinear
    columns, or more columns than rows.

    Parameters
    ----------
    X
        The predictors: a dense or sparse matrix of shape `(rows, columns)`, or a data frame or dict
        of numbers, dates and categories. A row with a missing value is dropped.
    y
        The response, of shape `(rows,)`, or `(rows, responses)` for several.
    lam
        The penalty, from 0 to `inf`: a scalar, or one for each response. Or how to select it:
        `"loocv"`, by exact leave-one-out cross-validation of a Gaussian model; `"cv"` or `"1se"`,
        as in `lasso`. `"auto"` is `"loocv"` where that applies, unless `cv` is given or `X` is
        large and sparse; otherwise it is `"cv"`.
    family
        `"gaussian"`, `"binomial"` or `"poisson"`, with its canonical link. A binomial `y` has two
        labels, or proportions with the trials as `weights`.
    standardize
        Whether to penalise the coefficients of the columns scaled to variance 1. `coef` is in
        the original units in both cases.
    penalty_factor
        What multiplies `lam` for each column of `X`; 0 leaves it unpenalised. A dict by column name
        gives the others 1.
    grid
        The penalties to select from, in place of the default path.
    cv
        The number of folds, which is 10 by default; a fold label for each row; a scikit-learn
        splitter; or `(train, test)` pairs of row indices.
    seed
        The random seed for assigning rows to folds.
    weights
        A precision weight for each row: the variance of `y[i]` is `sigma**2 / weights[i]`.
        A row with weight 0 is dropped.
    offset
        A known part of the linear predictor, for each row.
    intercept
        Whether to fit an intercept.
    n_jobs
        The maximum number of threads. The default is one for each available core.
    progress
        Whether to show a progress bar. By default it appears in an interactive session,
        after two seconds.

    Returns
    -------
    LinearFit
        The coefficients, with Bayesian standard errors. If `lam` was selected, `path` holds the
        coefficients and scores at each penalty.

    References
    ----------
    Hoerl, A. E. and Kennard, R. W. (1970). Ridge regression: biased estimation for nonorthogonal
    problems. *Technometrics* 12, 55–67.

    Examples
    --------
    The least-squares slope is 9.5 / 5 here, and the penalty is added to its denominator.

    >>> import lissom
    >>> fit = lissom.ridge([[0], [1], [2], [3]], [1.0, 3.5, 4.5, 7.0], lam=5)
    >>> print(f"{fit.coef[0]:.2f}, df={fit.df:.1f}")
    0.95, df=1.5
    """
    if isinstance(lam, str):
        lam = validate_choice(lam, "lam", get_args(RidgeCriterion.__value__))
        if lam == "loocv" and cv is not None:
            raise InputError("cv does not apply to lam='loocv'. Use lam='cv'.")
        lam = "cv" if lam == "auto" and cv is not None else lam
    return _fit_penalized(
        RIDGE, X, y, lam, 0, family, standardize, penalty_factor, grid, cv, seed, weights, offset,
        intercept, Runner.from_arguments(n_jobs, progress),
    )  # fmt: skip


def lasso(
    X: MatrixLike,
    y: MatrixLike,
    *,
    lam: FloatLike | LassoCriterion = "cv",
    l1_ratio: float = 1.0,
    family: LinearFamilyName = "gaussian",
    standardize: bool = False,
    penalty_factor: PenaltyFactors | None = None,
    grid: FloatLike | None = None,
    cv: FoldsLike | None = None,
    seed: int = 0,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    intercept: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LinearFit:
    """Fit a lasso or an elastic net.

    It minimises `deviance + lam Σ (l1_ratio |coef| + (1 - l1_ratio) coef²)`, where the Gaussian
    deviance is the RSS. The intercept is not penalised.

    Parameters
    ----------
    X
        The predictors: a dense or sparse matrix of shape `(rows, columns)`, or a data frame or dict
        of numbers, dates and categories. A row with a missing value is dropped.
    y
        The response, of shape `(rows,)`, or `(rows, responses)` for several.
    lam
        The penalty, from 0 to `inf`: a scalar, or one for each response. `"cv"` selects, from a
        path of 100 values, that of least cross-validated deviance. `"1se"` selects the largest
        whose score is within one standard error of that.
    l1_ratio
        From 1 for the lasso to 0 for a ridge.
    family
        `"gaussian"`, `"binomial"` or `"poisson"`, with its canonical link. A binomial `y` has two
        labels, or proportions with the trials as `weights`.
    standardize
        Whether to penalise the coefficients of the columns scaled to variance 1. `coef` is in
        the original units in both cases.
    penalty_factor
        What multiplies `lam` for each column of `X`; 0 leaves it unpenalised. A dict by column name
        gives the others 1.
    grid
        The penalties to select from, in place of the default path.
    cv
        The number of folds, which is 10 by default; a fold label for each row; a scikit-learn
        splitter; or `(train, test)` pairs of row indices.
    seed
        The random seed for assigning rows to folds.
    weights
        A precision weight for each row: the variance of `y[i]` is `sigma**2 / weights[i]`.
        A row with weight 0 is dropped.
    offset
        A known part of the linear predictor, for each row.
    intercept
        Whether to fit an intercept.
    n_jobs
        The maximum number of threads. The default is one for each available core.
    progress
        Whether to show a progress bar. By default it appears in an interactive session,
        after two seconds.

    Returns
    -------
    LinearFit
        The coefficients, without standard errors. If `lam` was selected, `path` holds the
        coefficients and scores at each penalty.

    References
    ----------
    Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. *Journal of the Royal
    Statistical Society B* 58, 267–288.

    Friedman, J., Hastie, T. and Tibshirani, R. (2010). Regularization paths for generalized linear
    models via coordinate descent. *Journal of Statistical Software* 33(1).

    Examples
    --------
    >>> import lissom
    >>> X = {"dose": [0, 1, 2, 3], "batch": [0, 1, 1, 0]}
    >>> lissom.lasso(X, [1.0, 3.5, 4.5, 7.0], lam=4).coef.round(2)
    array([1.5, 0. ])
    """
    if isinstance(lam, str):
        validate_choice(lam, "lam", get_args(LassoCriterion.__value__))
    if (ratio := read_floats(l1_ratio, "l1_ratio")).ndim:
        raise InputError(f"l1_ratio must be one number, but has the shape {ratio.shape}.")
    check_range(ratio, "l1_ratio", 0, 1)
    return _fit_penalized(
        LASSO, X, y, lam, float(ratio), family, standardize, penalty_factor, grid, cv, seed,
        weights, offset, intercept, Runner.from_arguments(n_jobs, progress),
    )  # fmt: skip


def _fit_penalized(
    method: LinearMethod,
    x: MatrixLike,
    y: MatrixLike,
    lam: FloatLike | str,
    l1_ratio: float,
    family_name: LinearFamilyName,
    standardize: bool,
    penalty_factor: PenaltyFactors | None,
    grid: FloatLike | None,
    cv: FoldsLike | None,
    seed: int,
    weights: ArrayLike | None,
    offset: ArrayLike | None,
    intercept: bool,
    runner: Runner,
) -> LinearFit:
    family, seed = get_family(family_name), validate_integer(seed, "seed")
    validate_choice(family.name, "family", get_args(LinearFamilyName.__value__))
    sample = read_linear_data(x, y, weights, offset, family, intercept, True, runner)
    factors = read_penalty_factors(penalty_factor, sample.predictors)
    penalty = Penalty(l1_ratio, validate_boolean(standardize, "standardize"), factors)
    folds = read_folds(DEFAULT_FOLD_COUNT if cv is None else cv, x, sample)
    if isinstance(lam, str):
        tuning = Tuning(lam, None if grid is None else _read_grid(grid), folds, seed)
        return _fit_responses(method, sample, penalty, tuning, runner)
    if grid is not None:
        raise InputError("grid does not apply to a given lam. Use lam='cv', or omit grid.")
    if np.asarray(lam).size > 1 and not sample.layout.shape:
        raise InputError("lam must be one number. To select from several, pass them as grid=.")
    return _fit_responses(method, sample, penalty, lam, runner)


def _read_grid(grid: FloatLike) -> Floats:
    """Return the distinct values in descending order."""
    values = read_floats(grid, "grid")
    if values.ndim != 1 or not values.size:
        raise InputError(f"grid must be 1-D and not empty, but has the shape {values.shape}.")
    check_finite(values, "grid", allow_nan=False)
    check_range(values, "grid", MIN_POSITIVE)
    return np.unique(values, sorted=True)[::-1].copy()


def _fit_responses(
    method: LinearMethod,
    sample: LinearData,
    penalty: Penalty,
    lam: FloatLike | Tuning,
    runner: Runner,
) -> LinearFit:
    status, groups = group_responses(sample)
    if not isinstance(lam, Tuning):
        user_lam = sample.layout.read_parameter(lam, "lam", status != 0, 0, np.inf)
        # Responses with lam = 0 are solved separately, by least squares.
        is_zero = user_lam == 0
        subgroups = (group[is_zero[group] == flag] for group in groups for flag in (True, False))
        groups = [group for group in subgroups if len(group)]
    group_runner = runner if len(groups) == 1 else runner.quiet

    def solve_group(responses: Indices) -> list[LinearSolution]:
        problem = LinearProblem.from_sample(sample, responses, group_runner)
        if isinstance(lam, Tuning):
            return list(solve_by_tuning(problem, penalty, lam))
        return list(solve_at_lam(problem, penalty, user_lam[responses]))

    with limit_blas_threads():
        serial_runner = Runner(1, runner.progress if len(groups) > 1 else False)
        results = serial_runner.map_items(solve_group, groups, "sets")
    solutions = tuple(solution for result in results for solution in result)
    status[status == Status.OK] = Status.TOO_FEW_POINTS  # of a class, if there is no solution
    for solution in solutions:
        converged_status = Status.SEPARATED if solution.is_separated else Status.OK
        status[solution.responses] = np.where(
            solution.converged, converged_status, Status.NOT_CONVERGED
        )
    fit = LinearFit(LinearModel(method, *penalty, sample, runner, status, solutions))
    warn_about_statuses(status, unit="responses")
    warn_about_aliasing(fit.aliased, "get the coefficient 0")
    return fit
