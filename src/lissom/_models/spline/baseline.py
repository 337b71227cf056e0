"""`fit_baseline`: validates the arguments, selects `lam` and fits."""

import numpy as np
from numpy.typing import NDArray

from lissom._input.batch import Batch
from lissom._input.batch_reader import read_batch
from lissom._kernels.records import Floats
from lissom._models.spline.baseline_checks import detect_unreliable_baselines
from lissom._models.spline.baseline_losses import (
    CANDIDATE_DF,
    HULL_FACTOR,
    AirPLS,
    ArPLS,
    AsLS,
    BaselineLoss,
    fit_default_arpls,
)
from lissom._models.spline.compatibility import check_compatibility
from lissom._models.spline.cutoff import convert_cutoff_to_lam
from lissom._models.spline.loss_model import fit_loss_splines
from lissom._models.spline.problem import SplineProblem
from lissom._result.curve_fit import CurveFit
from lissom._result.extrapolation import validate_extrapolate
from lissom._result.gaps import read_max_gap
from lissom._run.status import Status, warn_about_statuses
from lissom._run.threads import Runner, split_curves
from lissom._run.validation import InputError, validate_choice, validate_fraction
from lissom._typing import (
    ArrayLike,
    BaselineMethod,
    DataFrameLike,
    ExtrapolationMode,
    FloatLike,
    GroupKeys,
    Length,
    MatrixLike,
)

UNRELIABLE_CAUSE = (
    " No smoothness separates the baseline from the peaks: the signal has a jump or a steep edge,"
    " or too few rows between its peaks. Split or crop x at the edge, or pass lam, df or cutoff."
)


def _read_method(method: object, p: object, is_default: bool) -> BaselineLoss:
    name = method.lower() if isinstance(method, str) else method
    name = validate_choice(name, "method", ("arpls", "asls", "airpls"))
    if name == "asls":
        return AsLS(0.01 if p is None else validate_fraction(p, "p"))
    if p is not None:
        raise InputError(f"p requires method='asls', but got method={method!r}.")
    return ArPLS(HULL_FACTOR if is_default else 0) if name == "arpls" else AirPLS(0)


def _select_default_lam(
    batch: Batch, runner: Runner, loss: BaselineLoss
) -> tuple[Floats, NDArray[np.bool]]:
    """Return each curve's `lam`, and whether the default arPLS baseline is unreliable."""
    lam, is_unreliable = np.empty(batch.curve_count), np.empty(batch.curve_count, bool)

    def select_part(part: slice) -> None:
        lam[part], solution = fit_default_arpls(rows := batch.get_rows(part))
        is_unreliable[part] = detect_unreliable_baselines(batch, part, lam[part], solution)
        if not isinstance(loss, ArPLS):
            lam[part] = loss.select_nearest_lam(rows, solution.residuals)

    runner.map(select_part, split_curves(batch.starts, len(CANDIDATE_DF) * loss.row_cost))
    return lam, is_unreliable


def fit_baseline(
    x: ArrayLike,
    y: MatrixLike,
    method: BaselineMethod = "arpls",
    *,
    lam: FloatLike | None = None,
    df: FloatLike | None = None,
    cutoff: FloatLike | Length | None = None,
    p: float | None = None,
    weights: ArrayLike | None = None,
    by: GroupKeys | None = None,
    data: DataFrameLike | None = None,
    axis: int | str | None = None,
    extrapolate: ExtrapolationMode | None = None,
    max_gap: Length | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CurveFit:
    """Fit the baseline under the peaks of one signal or many.

    The baseline is a smoothing spline whose rows are reweighted until the peaks are ignored.
    Without `lam`, `df` or `cutoff`, each curve gets a smoothness that depends on no unit. Its
    status is `NOT_CONVERGED` if a jump or crowded peaks make that baseline unreliable.

    Parameters
    ----------
    x, y
        As in `smoothing_spline`. Peaks must point upwards.
    method
        `"arpls"` runs through the middle of the noise. `"asls"` and `"airpls"` run below it.
    lam
        The penalty, for all curves or for each. On `x = 0, 1, 2, ...` it is close to that of a
        Whittaker smoother with second differences.
    df
        In place of `lam`, the trace of the smoother matrix at the final weights.
    cutoff
        In place of `lam`, the wavelength whose amplitude is halved, at the mean final weight.
    p
        For `"asls"`, the weight of the rows above the baseline; by default 0.01.
    weights, by, data, axis, extrapolate, max_gap, n_jobs, progress
        As in `smoothing_spline`.

    Returns
    -------
    CurveFit
        The baseline. Its `residuals` are the corrected signal.

    References
    ----------
    Baek, S.-J., Park, A., Ahn, Y.-J. and Choo, J. (2015). Baseline correction using asymmetrically
    reweighted penalized least squares smoothing. Analyst 140, 250-257.

    Eilers, P. H. C. and Boelens, H. F. M. (2005). Baseline correction with asymmetric least
    squares smoothing. Leiden University Medical Centre.

    Zhang, Z.-M., Chen, S. and Liang, Y.-Z. (2010). Baseline correction using adaptive iteratively
    reweighted penalized least squares. Analyst 135, 1138-1146.

    Examples
    --------
    >>> import lissom
    >>> y = [1.0, 2.1, 2.9, 14.0, 5.1, 5.9, 7.0]
    >>> print(f"{lissom.fit_baseline(range(7), y).residuals[3]:.0f}")
    10
    """
    loss = _read_method(method, p, is_default=lam is None and df is None and cutoff is None)
    runner, mode = Runner.from_arguments(n_jobs, progress), validate_extrapolate(extrapolate)
    check_compatibility(None, lam=lam, df=df, cutoff=cutoff)
    batch = read_batch(x, y, weights, by, data, axis, runner)
    gap_limit, is_unreliable = read_max_gap(batch, max_gap), np.zeros(batch.curve_count, bool)
    if df is not None:
        problem = SplineProblem(batch, runner, df=batch.read_parameter(df, "df", 2))
    elif cutoff is not None:
        lam = convert_cutoff_to_lam(batch, cutoff)
        problem = SplineProblem(batch, runner, lam=lam, has_cutoff=True)
    elif lam is not None:
        problem = SplineProblem(batch, runner, lam=batch.read_parameter(lam, "lam", 0))
    else:
        lam, is_unreliable = _select_default_lam(batch, runner, loss)
        problem = SplineProblem(batch, runner, lam=lam)
    curves = fit_loss_splines(problem, loss)
    curves.status[is_unreliable] = Status.NOT_CONVERGED
    warn_about_statuses(curves.status, UNRELIABLE_CAUSE if is_unreliable.any() else "")
    return CurveFit(curves, mode, gap_limit)
