"""`anova`: tests between nested fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from lissom._inference.deviance import TestResult, run_deviance_test
from lissom._inference.false_discovery import compute_q_values
from lissom._inference.nested_models import DevianceStatistics, compare_fits
from lissom._input.frames import make_frame
from lissom._input.layout import Layout
from lissom._kernels.records import Floats
from lissom._models.gam.added_terms import apply_term_tests
from lissom._models.gam.batch.result import GAMBatchFit
from lissom._models.gam.result import GAMFit
from lissom._models.linear.result import LinearFit
from lissom._result.curve_fit import CurveFit
from lissom._result.summary import format_table
from lissom._result.tables import merge_columns
from lissom._run.validation import InputError
from lissom._typing import DataFrameResult

ComparableFit = CurveFit | GAMFit | GAMBatchFit | LinearFit


@dataclass(frozen=True, eq=False, repr=False)
class Anova:
    """The test of each fit against the previous one. Arrays have the shape `(fits, *batch)`."""

    test: str
    """`"F"`, or `"chi2"` for a family whose scale is known."""
    deviance: Floats
    """The deviance of each fit."""
    df: Floats
    """The effective degrees of freedom of each fit, including the intercept."""
    statistic: Floats
    """The uncorrected F or χ² statistic; NaN for the first fit."""
    p_value: Floats
    """The p-value, corrected for sample size and selected penalties; NaN for the first fit."""
    _layout: Layout
    test_df: Floats
    """The degrees of freedom of each test. With penalties they exceed the difference in `df`."""

    def __setstate__(self, state: dict[str, object]) -> None:
        # Version 0.1.0 did not store test_df, and it does not follow from the other fields.
        self.__dict__.update({"test_df": np.full_like(state["df"], np.nan)} | state)

    @property
    def q_value(self) -> Floats:
        """`p_value`, adjusted over the batch by Benjamini and Hochberg's method."""
        return compute_q_values(self.p_value.reshape(len(self.df), -1)).reshape(self.df.shape)

    def table(self) -> DataFrameResult:
        """Return a data frame with one row for each fit and curve."""
        fit_count, curve_count = len(self.df), self.df[0].size
        key_columns = self._layout.get_key_columns()
        keys = {name: np.tile(column, fit_count) for name, column in key_columns.items()}
        names: tuple[str, ...] = "df", "deviance", "test_df", "statistic", "p_value"
        names += ("q_value",) if self._layout.shape else ()
        statistics = {name: getattr(self, name).ravel() for name in names}
        model_indices = np.arange(fit_count).repeat(curve_count)
        columns = merge_columns(keys, {"model": model_indices} | statistics)
        return make_frame(columns, self._layout.names.library)

    def __repr__(self) -> str:
        if self._layout.shape:
            return f"<Anova: {len(self.df)} fits of {self.df[0].size:,} curves>"
        columns = self.df, self.deviance, self.test_df, self.statistic, self.p_value
        rows = zip(range(len(self.df)), *columns, strict=True)
        return "\n".join(
            format_table([("model", "df", "deviance", "test df", self.test, "p"), *rows])
        )


def anova(*fits: ComparableFit | Sequence[ComparableFit]) -> Anova:
    """Test nested fits of `basis_regression`, `gam` or `ols`, each against the previous one.

    Batches are compared entry by entry. The scale comes from the fit with the most df.

    Parameters
    ----------
    *fits
        Two or more fits, or one list of them, with the same family, rows, response and weights.

    Returns
    -------
    Anova
        The `df` and `deviance` of each fit, and the `test_df`, `statistic` and `p_value` of
        each test.

    References
    ----------
    McCullagh and Nelder (1989), *Generalized Linear Models*, section 2.3.

    Examples
    --------
    >>> from lissom import PolynomialBasis, anova, basis_regression
    >>> x, y = [0, 1, 2, 3, 4, 5], [0.1, 0.8, 4.2, 8.9, 16.3, 24.8]
    >>> fits = [basis_regression(x, y, PolynomialBasis(degree)) for degree in (1, 2, 3)]
    >>> (anova(fits).p_value[1:] < 0.05).tolist()
    [True, False]
    """
    models = _validate_fits(fits)
    layouts, responses, statistics = zip(*(fit._get_anova_inputs() for fit in models), strict=True)
    for index in range(1, len(models)):
        first_name, name = statistics[0].family.name, statistics[index].family.name
        if name != first_name:
            raise InputError(f"The fits must be of one family, but got {first_name} and {name}.")
        if (links := [statistics[k].family.link.name for k in (0, index)])[0] != links[1]:
            raise InputError(f"The fits must have one link, but got {links[0]} and {links[1]}.")
        is_single = not layouts[0].shape
        if not (
            layouts[index].shape == layouts[0].shape
            and _have_same_rows(responses[index], responses[0], ignore_order=is_single)
            and (not is_single or _have_same_missing_rows(models[index], models[0]))
        ):
            raise InputError(
                f"Fits 0 and {index} have different rows, responses or weights. Drop the rows "
                "with a missing value in any model, and refit."
            )
    largest = _select_largest_scale(statistics)
    tests = [_run_nested_test(first, second, largest) for first, second in pairwise(statistics)]
    for index, (first, second) in enumerate(pairwise(models)):
        if isinstance(first, GAMFit | GAMBatchFit) and isinstance(second, GAMFit | GAMBatchFit):
            # Term tests use the scale of their own model, so that must be about the largest.
            is_largest = np.maximum(statistics[index].df, statistics[index + 1].df) > largest.df - 1
            improved = apply_term_tests(tests[index], first, second)
            tests[index] = TestResult(*np.where(is_largest, improved, tests[index]))
    test_df, statistic, p_value = np.insert(np.array(tests), 0, np.nan, axis=0).transpose(1, 0, 2)
    with np.errstate(over="ignore"):
        deviance = np.square([each.root_deviance for each in statistics])
    shape = (len(models), *layouts[0].shape)
    return Anova(
        "chi2" if np.isinf(largest.sigma_df).any() else "F",
        deviance.reshape(shape),
        np.reshape([each.df for each in statistics], shape),
        statistic.reshape(shape),
        p_value.reshape(shape),
        layouts[0],
        test_df.reshape(shape),
    )


def _validate_fits(arguments: Sequence[object]) -> list[ComparableFit]:
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        arguments = arguments[0]
    if len(arguments) < 2:
        raise InputError(f"anova compares two or more fits, but got {len(arguments)}.")
    fits = []
    for fit in arguments:
        if not isinstance(fit, ComparableFit):
            raise TypeError(
                f"anova compares fits of ols, basis_regression or gam, but got {fit!r:.80}."
            )
        fits.append(fit)
    return fits


@np.errstate(all="ignore")
def _run_nested_test(
    first: DevianceStatistics, second: DevianceStatistics, largest: DevianceStatistics
) -> TestResult:
    comparison = compare_fits(first, second, largest)
    # All of `selection_df` would make the test conservative.
    df = abs(second.test_df - first.test_df + (second.selection_df - first.selection_df) / 2)
    is_selected = comparison.penalty_count > 0
    # As df approaches 0, any positive reduction would become significant.
    df = np.where((df > 1e-6) | is_selected, np.maximum(df, 1), np.nan)
    before, after = ((each.root_penalty / largest.sigma) ** 2 for each in (first, second))
    penalty = np.maximum(np.where(first.df <= second.df, after - before, before - after), 0)
    # The added penalty counts as residual variation, to offset its selection in small samples.
    total = comparison.reduction + np.where(is_selected, penalty, 0)
    return run_deviance_test(comparison._replace(reduction=total), comparison.reduction, df)


def _have_same_missing_rows(first: ComparableFit, second: ComparableFit) -> bool:
    """Compare the masks of missing rows, since different rows can have equal binary responses."""
    if type(first) is not type(second):  # they mark rows of zero weight differently
        return True
    masks = [np.isnan(np.asarray(fit.residuals)) for fit in (first, second)]
    is_comparable = masks[0].shape == masks[1].shape and masks[0].sum() == masks[1].sum()
    return not is_comparable or np.array_equal(masks[0], masks[1])


def _have_same_rows(first: Floats, second: Floats, ignore_order: bool) -> bool:
    """Each array holds y and the weights of the rows used. Only curves sort their rows by x."""
    if ignore_order and not np.array_equal(first, second):
        first, second = (rows[:, np.lexsort(rows)] for rows in (first, second))
    return np.array_equal(first, second, equal_nan=True)


def _select_largest_scale(statistics: Sequence[DevianceStatistics]) -> DevianceStatistics:
    """Return statistics with the df and the scale of the fit with the most df, curve by curve."""
    index = np.argmax([each.df for each in statistics], axis=0), np.arange(len(statistics[0].df))
    names = "df", "root_deviance", "sigma", "sigma_df"
    fields: dict[str, Any] = {
        name: np.array([getattr(each, name) for each in statistics])[index] for name in names
    }
    return statistics[0]._replace(**fields)
