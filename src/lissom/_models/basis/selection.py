"""`select_basis`: selection among bases by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes

from lissom._basis.frozen import FrozenBasis
from lissom._basis.kinds import Basis
from lissom._glm.families import get_family
from lissom._kernels.records import Floats
from lissom._models.basis.cross_validation import assign_row_folds, score_candidates
from lissom._models.basis.fitting import freeze_basis, read_basis_batch, read_theta
from lissom._models.basis.model import fit_curves
from lissom._models.basis.selected_model import SelectedCurves
from lissom._result.curve_fit import CurveFit
from lissom._result.extrapolation import validate_extrapolate
from lissom._result.fitted_curves import FittedCurves
from lissom._result.plotting import (
    MAX_PLOTTED_CURVES,
    get_or_create_axes,
    label_axes,
    subsample_indices,
)
from lissom._run.status import warn_about_statuses
from lissom._run.threads import Runner
from lissom._run.validation import InputError, validate_choice, validate_integer
from lissom._typing import (
    ArrayLike,
    DataFrameLike,
    ExtrapolationMode,
    FamilyName,
    FloatLike,
    GroupKeys,
    IntResult,
    LinkName,
    MatrixLike,
)


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The result of `select_basis`."""

    candidates: tuple[FrozenBasis, ...]
    scores: Floats
    """The mean held-out deviance, in the shape `(*batch, candidates)`; NaN if undefined."""
    score_se: Floats
    """The standard errors of those means."""
    best: IntResult
    """The index of the lowest score, per curve. A tie selects the basis with fewer columns."""
    fit: CurveFit
    """Each curve on its best basis."""

    def __repr__(self) -> str:
        return f"<Selection among {len(self.candidates)} bases: {self.fit!r}>"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the scores with their standard errors; for a batch, those of a few curves.

        Parameters
        ----------
        ax
            The axes to draw on; by default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax, sizes = get_or_create_axes(ax), [basis.df for basis in self.candidates]
        by_size = len(set(sizes)) == len(sizes)
        positions = np.array(sizes) if by_size else np.arange(len(sizes))
        order, best = np.argsort(positions), np.ravel(self.best)
        scores, errors = (values.reshape(-1, len(sizes)) for values in (self.scores, self.score_se))
        for curve in subsample_indices(len(best), MAX_PLOTTED_CURVES):
            ax.errorbar(positions[order], scores[curve, order], errors[curve, order], marker=".")
            ax.plot(positions[best[curve]], scores[curve, best[curve]], "ko", mfc="none", ms=10)
        ax.locator_params("x", integer=True)
        label_axes(ax, "columns of the basis" if by_size else "candidate", "held-out deviance")
        return ax


def select_basis(
    x: ArrayLike,
    y: MatrixLike,
    candidates: Iterable[Basis | FrozenBasis],
    *,
    family: FamilyName = "gaussian",
    link: LinkName | None = None,
    cv: int | Literal["loo"] = "loo",
    seed: int = 0,
    offset: ArrayLike | None = None,
    theta: FloatLike | None = None,
    weights: ArrayLike | None = None,
    by: GroupKeys | None = None,
    data: DataFrameLike | None = None,
    axis: int | str | None = None,
    extrapolate: ExtrapolationMode | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Choose each curve's basis by cross-validation.

    `basis_regression` describes the arguments that are not listed here.

    Parameters
    ----------
    candidates
        The bases to compare. Their knots are placed once, on all the rows.
    cv
        `"loo"` for exact leave-one-out, which needs the Gaussian family; or a number of folds.
    seed
        The seed of the random assignment of rows to folds.

    Returns
    -------
    Selection
        The candidates' scores, and each curve's fit on its best basis.

    References
    ----------
    Stone, M. (1974). Cross-validatory choice and assessment of statistical predictions.
    JRSS B 36(2), 111-147.

    Examples
    --------
    >>> import lissom
    >>> candidates = [lissom.PolynomialBasis(degree) for degree in (1, 2, 3)]
    >>> print(lissom.select_basis(range(6), [0, 1, 4, 9, 16, 25], candidates).best)
    1
    """
    response_family = get_family(family, link)
    is_loo = isinstance(cv, str) and validate_choice(cv, "cv", ["loo"])
    fold_count = 0 if is_loo else validate_integer(cv, "cv", 2, 1000)
    if is_loo and not response_family.is_least_squares:
        raise InputError(
            f"cv='loo' is exact only for the gaussian family. For the {family}, give cv=10."
        )
    if not isinstance(candidates, Iterable) or not (bases := list(candidates)):
        raise InputError(f"candidates must be a list of one or more bases, but got {candidates!r}.")
    runner, extrapolate = Runner.from_arguments(n_jobs, progress), validate_extrapolate(extrapolate)
    batch, positive_label = read_basis_batch(
        x, y, weights, by, data, axis, runner, offset, response_family, bases
    )
    batch.check_dense_size("the held-out errors")
    lams, thetas = batch.read_parameter(0.0, "lam", 0), read_theta(theta, response_family, batch)
    frozen = tuple(freeze_basis(basis, batch) for basis in bases)
    fits = tuple(fit_curves(batch, runner, each, response_family, lams, thetas) for each in frozen)
    for fit in fits:
        fit.candidate_bases, fit.positive_label = frozen, positive_label
    folds = None if is_loo else assign_row_folds(batch, fold_count, validate_integer(seed, "seed"))
    scores, errors, best = score_candidates(fits, folds)
    curves: FittedCurves = fits[best[0]]
    if np.any(best != best[0]):
        status = np.array([fit.status for fit in fits])[best, np.arange(batch.curve_count)]
        curves = SelectedCurves(batch, runner, status, fits, best)
    warn_about_statuses(curves.status)
    reshape = batch.layout.reshape_per_curve
    fit_result = CurveFit(curves, extrapolate)
    return Selection(frozen, reshape(scores), reshape(errors), reshape(best), fit_result)
