"""The result of `GAMFit.check_fit`."""

from functools import cached_property
from typing import NamedTuple
lazy from html import escape

import numpy as np
lazy from scipy.special import log_ndtr

from lissom._inference.residual_tests import compute_overdispersion
from lissom._input.frames import make_frame
from lissom._kernels.records import Floats
from lissom._models.gam.analysis.concurvity import compute_concurvity
from lissom._models.gam.analysis.residual_correlation import (
    Residuals,
    build_residuals,
    find_neighbours,
)
from lissom._models.gam.diagnostics import get_ordering_variables, has_informative_row_order
from lissom._models.gam.effects import TermEffect
from lissom._result.plotting import AxesArray, AxesLike
from lissom._result.summary import Summary, format_table
from lissom._result.tables import TableColumns
from lissom._typing import DataFrameResult
lazy from lissom._models.gam.analysis.check_plots import plot_checks
lazy from lissom._models.gam.result import GAMFit

MIN_NORMALITY_ROW_COUNT = 8


class CheckResult(NamedTuple):
    """A statistic and its p-value; NaN where the test does not apply."""

    estimate: float
    p_value: float


class FitCheck:
    """Diagnostics of an additive model, returned by `GAMFit.check_fit`. Print it, or plot it.

    Each is computed on first use. Tables are of the same library as the fit's data.

    Examples
    --------
    >>> import lissom
    >>> check = lissom.gam("wage ~ s(age) + year", lissom.datasets.wage()).check_fit()
    >>> check.normality.p_value < 0.001
    True
    """

    def __init__(self, fit: GAMFit, residuals: Floats) -> None:
        """`residuals` are those of `compute_deleted_residuals`."""
        self._fit, self._residuals = fit, residuals
        self._model = model = fit._model
        self._smooths = [
            index
            for index, term in enumerate(model.terms)
            if not (term.is_parametric or term.is_random) and model.blocks[term.block].variables
        ]

    def __reduce__(self) -> tuple[type[FitCheck], tuple[GAMFit, Floats]]:
        return FitCheck, (self._fit, self._residuals)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>"

    @cached_property
    def normality(self) -> CheckResult:
        """The Anderson–Darling test of the family's shape, on leave-one-out quantile residuals.

        A quasi family has no shape to test.
        """
        if self._model.family.is_quasi:
            return CheckResult(np.nan, np.nan)
        return run_normality_test(self._residuals[~np.isnan(self._residuals)])

    @cached_property
    def overdispersion(self) -> CheckResult:
        """Pearson's dispersion and a score test, for the Poisson and binomial families."""
        model = self._model
        if not model.family.overdispersion_hint:
            return CheckResult(np.nan, np.nan)
        test = compute_overdispersion(
            model.family.is_proportion, model.sample.y, model.mean, model.weights, model.df
        )
        return CheckResult(test.estimate.item(), test.p_value.item())

    @property
    def autocorrelation(self) -> DataFrameResult:
        """The lag-1 `correlation` and its `p_value` for each `order`: a variable, or the rows."""
        return make_frame(self._autocorrelation, self._model.library)

    @property
    def basis_dimension(self) -> DataFrameResult:
        """For each smooth `term`: its `max_edf`, `edf`, `k_index` and `p_value`.

        `k_index` is 1 minus the correlation of residuals that are neighbours in the smooth's
        variables. A small p-value, with `edf` near `max_edf`, calls for a larger `k`.
        """
        return make_frame(self._basis_dimension, self._model.library)

    @property
    def concurvity(self) -> DataFrameResult:
        """For each smooth `term`, the fraction that the other fixed terms can reproduce.

        `worst` is for the least favourable function of its basis, and `observed` for the fit.
        """
        return make_frame(self._concurvity, self._model.library)

    def summary(self) -> Summary:
        """Return all the diagnostics as printable text."""
        tests = {
            "Normality (Anderson-Darling)": self.normality,
            "Overdispersion (Pearson)": self.overdispersion,
        }
        rows: list[tuple[object, ...]] = [
            ("", "estimate", "p-value"),
            *((name, *test) for name, test in tests.items() if not np.isnan(test.p_value)),
        ]
        for order, *test in zip(*self._autocorrelation.values(), strict=True):
            rows.append((f"Autocorrelation along {order}", *test))
        lines = ["Residuals:", *format_table(rows)]
        tables = {"Basis dimension:": self._basis_dimension, "Concurvity:": self._concurvity}
        for title, table in tables.items() if self._smooths else ():
            heading = ("", *(name.replace("p_value", "p-value") for name in list(table)[1:]))
            lines += ["", title, *format_table([heading, *zip(*table.values(), strict=True)])]
        return Summary("\n".join(lines))

    def plot(self, ax: AxesLike | None = None) -> AxesArray:
        """Plot the residuals in four panels, and any smooths' `edf` and concurvity in two more.

        Parameters
        ----------
        ax
            An Axes for each panel. By default a figure is created.

        Returns
        -------
        numpy.ndarray
            The Axes of the panels.
        """
        p_values = np.nan_to_num(self._autocorrelation["p_value"], nan=1)
        order = self._autocorrelation["order"][p_values.argmin()] if len(p_values) else ""
        series = self._series[order].values if order else np.empty(0)
        return plot_checks(self, self._model, self._residuals, (order, series), ax)

    @cached_property
    def _score_residuals(self) -> Residuals:
        return build_residuals(self._model)

    @cached_property
    def _series(self) -> dict[str, Residuals]:
        residuals, variables = self._score_residuals, get_ordering_variables(self._model)
        series = {name: residuals.pool_ties(x) for name, x in variables.items()}
        has_row_order = has_informative_row_order(self._model)
        return series | ({"the row order": residuals} if has_row_order else {})

    @cached_property
    def _autocorrelation(self) -> TableColumns:
        tests = []
        for series in self._series.values():
            rows = np.arange(len(series.values))
            tests.append(series.test_pairs(rows[:-1], rows[1:]))
        correlation, p_value = np.reshape(tests, (-1, 2)).T
        orders = np.array(list(self._series), object)
        return {"order": orders, "correlation": correlation, "p_value": p_value}

    @cached_property
    def _basis_dimension(self) -> TableColumns:
        model, tests = self._model, []
        effects = [TermEffect(model, index) for index in self._smooths]
        for effect in effects:
            scale = model.sample.design_blocks[effect.term.block].scale
            multipliers = 1.0 if scale is None else scale / (abs(scale).max() or 1)
            residuals = self._score_residuals.select_rows(effect.rows, multipliers)
            pairs = find_neighbours([axis.wrap_values()[effect.rows] for axis in effect.axes])
            tests.append(residuals.test_pairs(*pairs))
        correlation, p_value = np.reshape(tests, (-1, 2)).T
        return {
            "term": np.array([effect.label for effect in effects], object),
            "max_edf": np.array([len(effect.term.names) for effect in effects], np.int64),
            "edf": np.array([effect.edf for effect in effects]),
            "k_index": 1 - correlation,
            "p_value": p_value,
        }

    @cached_property
    def _concurvity(self) -> TableColumns:
        worst, observed = compute_concurvity(self._model, self._smooths)
        labels = np.array([self._model.terms[index].label for index in self._smooths], object)
        return {"term": labels, "worst": worst, "observed": observed}


def run_normality_test(values: Floats) -> CheckResult:
    """Run the Anderson–Darling test with an estimated mean and variance.

    The p-value is the approximation in D'Agostino and Stephens (1986), Goodness-of-Fit Techniques.
    """
    count = len(values)
    if count < MIN_NORMALITY_ROW_COUNT or not np.ptp(values):
        return CheckResult(np.nan, np.nan)
    scores = np.sort(values - values.mean()) / values.std(ddof=1)
    log_tails = log_ndtr(scores) + log_ndtr(-scores[::-1])
    statistic = float(-count - np.arange(1, 2 * count, 2) @ log_tails / count)
    # The last polynomial has its minimum, of 1e-190, at 153.
    z = min(statistic * (1 + 0.75 / count + 2.25 / count**2), 153)
    if z < 0.2:
        p_value = 1 - np.exp(-13.436 + 101.14 * z - 223.73 * z**2)
    elif z < 0.34:
        p_value = 1 - np.exp(-8.318 + 42.796 * z - 59.938 * z**2)
    elif z < 0.6:
        p_value = np.exp(0.9177 - 4.279 * z - 1.38 * z**2)
    else:
        p_value = np.exp(1.2937 - 5.709 * z + 0.0186 * z**2)
    return CheckResult(statistic, float(p_value))
