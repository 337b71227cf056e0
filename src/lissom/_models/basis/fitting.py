"""`basis_regression`: validation of its arguments, and the fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom._basis.frozen import CallableBasis, FrozenBasis
from lissom._basis.kinds import Basis, evaluate_finite_columns
from lissom._glm.families import Family, check_family_has_theta, get_family
from lissom._input.arrays import read_numbers
from lissom._input.batch import Batch
from lissom._input.batch_reader import read_batch
from lissom._kernels.enums import Criterion
from lissom._kernels.records import Floats
from lissom._models.basis.model import fit_curves
from lissom._models.constraints import read_constraints
from lissom._result.curve_fit import CurveFit
from lissom._result.extrapolation import validate_extrapolate
from lissom._result.gaps import read_max_gap
from lissom._run.status import Status, is_partial_batch, warn_about_statuses
from lissom._run.threads import Runner
from lissom._run.validation import InputError, validate_choice
from lissom._typing import (
    ArrayLike,
    Bounds,
    DataFrameLike,
    ExtrapolationMode,
    FamilyName,
    FloatLike,
    GroupKeys,
    Length,
    LinkName,
    MatrixLike,
    PenaltyCriterion,
    Shape,
)

CRITERIA = frozendict(reml=Criterion.REML, gcv=Criterion.GCV)


def basis_regression(
    x: ArrayLike,
    y: MatrixLike,
    basis: Basis | FrozenBasis,
    *,
    family: FamilyName = "gaussian",
    link: LinkName | None = None,
    lam: FloatLike | PenaltyCriterion = 0,
    shape: Shape | None = None,
    bounds: Bounds | None = None,
    offset: ArrayLike | None = None,
    theta: FloatLike | None = None,
    weights: ArrayLike | None = None,
    by: GroupKeys | None = None,
    data: DataFrameLike | None = None,
    axis: int | str | None = None,
    extrapolate: ExtrapolationMode | None = None,
    max_gap: Length | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CurveFit:
    """Regress one curve or many on a basis and an intercept.

    `smoothing_spline` describes the arguments that are not listed here.

    Parameters
    ----------
    basis
        An unfitted basis is fitted once, on all the rows, so that curves are comparable.
    family
        `"gaussian"` or `"student_t"` for any numbers; `"poisson"`, `"quasi_poisson"` or
        `"negative_binomial"` for counts; `"gamma"` for positive values, or `"tweedie"` if some are
        0; `"binomial"`, `"quasi_binomial"` or `"beta"` for proportions.
    link
        By default identity for any numbers, logit for proportions, and log otherwise.
    lam
        The penalty `lam ∫ f''²` that is added to the deviance of a spline basis, for all
        curves or for each. Or the criterion that selects it: `"reml"` or `"gcv"`.
    shape, bounds
        As in `smoothing_spline`, for a spline basis. Convexity is that of the linear predictor,
        and `bounds` apply to the mean without the offset.
    offset
        Added on the link scale, and shaped like `weights`.
    theta
        The negative binomial's size, Tweedie's power, the beta family's precision or Student's
        degrees of freedom, for all curves or for each; by default, estimated.

    Returns
    -------
    CurveFit
        With `coef`, `cov`, `deviance`, `aic`, `statistic`, `p_value`, `theta` and `basis`.

    References
    ----------
    McCullagh, P. and Nelder, J. A. (1989). Generalized Linear Models, 2nd edition.

    Wood, S. N. (2011). Fast stable restricted maximum likelihood and marginal likelihood
    estimation of semiparametric generalized linear models. JRSS B 73(1), 3-36.

    Examples
    --------
    >>> import lissom
    >>> line = lissom.PolynomialBasis(1)
    >>> fit = lissom.basis_regression([0, 1, 2, 3], [1, 2, 4, 8], line, family="poisson")
    >>> print(f"{fit(4):.1f}")
    16.0
    """
    response_family, criterion = get_family(family, link), Criterion.FIXED
    if isinstance(lam, str):
        lam, criterion = 0.0, CRITERIA[validate_choice(lam, "lam", CRITERIA)]
    constraints = read_constraints(shape, bounds)
    runner, extrapolate = Runner.from_arguments(n_jobs, progress), validate_extrapolate(extrapolate)
    batch, positive_label = read_basis_batch(
        x, y, weights, by, data, axis, runner, offset, response_family, [basis]
    )
    gap_limit = read_max_gap(batch, max_gap)
    lams, frozen = batch.read_parameter(lam, "lam", 0), freeze_basis(basis, batch)
    thetas = read_theta(theta, response_family, batch)
    is_free = response_family.has_likelihood_scale or thetas is None
    if criterion == Criterion.GCV and response_family.has_free_dispersion and is_free:
        raise InputError(f"family={family!r} needs lam='reml', and not lam='gcv'.")
    curves = fit_curves(
        batch, runner, frozen, response_family, lams, thetas, criterion, constraints
    )
    curves.positive_label = positive_label
    warn_about_statuses(curves.status)
    return CurveFit(curves, extrapolate, gap_limit)


def read_basis_batch(
    x: ArrayLike,
    y: MatrixLike,
    weights: ArrayLike | None,
    by: GroupKeys | None,
    data: DataFrameLike | None,
    axis: int | str | None,
    runner: Runner,
    offset: ArrayLike | None,
    family: Family,
    bases: list[Basis | FrozenBasis],
) -> tuple[Batch, str | None]:
    """Return the batch, and the label coded as 1 if the response has one.

    A curve with a y outside the family's domain is NON_FINITE. If every curve is, it is an error.
    """
    positive_labels: set[str | None] = set()  # of each response column

    def read_y(value: object, name: str) -> NDArray[Any]:
        if is_partial_batch():  # one block may not hold both labels
            return read_numbers(value, name)
        numbers, positive_label = family.read_labelled_response(value, name)
        positive_labels.add(positive_label)
        return numbers

    for basis in bases:
        if not isinstance(basis, Basis | FrozenBasis):
            raise TypeError(
                f"A basis must be one such as BSplineBasis(df=6), but got {basis!r:.80}."
            )
    time_encodings = {basis._time_encoding for basis in bases if isinstance(basis, FrozenBasis)}
    if len({time_encoding.origin for time_encoding in time_encodings}) > 1:
        raise InputError("Fitted bases on dates must all have been fitted to the same x.")
    time_encoding = time_encodings.pop() if time_encodings else None
    batch = read_batch(x, y, weights, by, data, axis, runner, offset, read_y, time_encoding)
    stats = batch.stats
    is_outside = (stats["y_min"] < family.y_min) | (stats["y_max"] > family.y_max)
    is_outside &= stats["status"] != Status.NON_FINITE
    if is_outside.any():
        if not batch.layout.shape or (is_outside.all() and not is_partial_batch()):
            raise family.make_domain_error(
                batch.layout.names.y, stats["y_min"].min(), stats["y_max"].max()
            )
        stats["status"][is_outside] = Status.NON_FINITE
    return batch, positive_labels.pop() if len(positive_labels) == 1 else None


def read_theta(theta: FloatLike | None, family: Family, batch: Batch) -> Floats | None:
    if theta is None:
        return None
    check_family_has_theta(family)
    return batch.read_parameter(theta, "theta", *family.theta_range)


def freeze_basis(basis: Basis | FrozenBasis, batch: Batch) -> FrozenBasis:
    if isinstance(basis, CallableBasis) and not batch.stats["status"].all():
        names = basis.names[basis.intercept :]
        evaluate_finite_columns(
            basis._functions, names, _collect_used_x(batch), batch.layout.time_encoding
        )
    if isinstance(basis, FrozenBasis):
        return basis
    return basis._build_frozen(_collect_used_x(batch), batch.layout.time_encoding)


def _collect_used_x(batch: Batch) -> Floats:
    """Return the sorted x of the rows that valid curves use. A shared x counts once."""
    stats, x, sizes = batch.stats, batch.x, np.diff(batch.starts)
    is_valid = stats["status"] == Status.OK
    if not is_valid.any():  # the basis will not be evaluated, but the result must have one
        finite = np.unique(x[np.isfinite(x)])
        return finite if len(finite) > 30 else np.linspace(0, 1, 31)
    is_complete = is_valid & (stats["n"] == sizes)
    if not (is_complete.all() if len(x) == batch.row_count else is_complete.any()):
        is_used = batch.get_used_mask(batch.all_curves) & is_valid.repeat(sizes)
        x = x[is_used.reshape(-1, len(x)).any(axis=0)]
    return x if len(batch.x) == sizes[0] else np.sort(x)
