"""The result of `ols`, `ridge` and `lasso`."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple, cast, override

lazy from matplotlib.axes import Axes

from lissom._inference.nested_models import DevianceStatistics
from lissom._input.frames import get_library, is_frame, make_frame
from lissom._input.layout import Layout, make_read_only
from lissom._kernels.records import Floats
from lissom._models.linear.model import LinearModel
from lissom._models.linear.plotting import plot_coefficients, plot_path
from lissom._models.linear.prediction import LinearPrediction
from lissom._models.linear.summary import build_coefficient_table, build_summary, stack_responses
from lissom._result.base import Fit
from lissom._result.interval import Interval
from lissom._result.plotting import AxesLike
from lissom._result.summary import Summary, run_wald_tests
from lissom._run.status import Status
from lissom._typing import (
    ArrayLike,
    DataFrameResult,
    FloatResult,
    IntervalKind,
    IntResult,
    MatrixLike,
    PredictionScale,
)


class _PathTuple(NamedTuple):
    lam: Floats
    coef: Floats
    score: Floats


class Path(_PathTuple):
    """The regularisation path from which `ridge` or `lasso` selected `lam`.

    It unpacks as `lam, coef, score`. For a 2-D `y`, each array has an additional first dimension
    for the responses, and is NaN after the end of a path that is shorter than the others.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, sections 3.4 and 7.10.

    Examples
    --------
    >>> import lissom
    >>> hitters = lissom.datasets.hitters()
    >>> fit = lissom.lasso(hitters[["Hits", "Walks", "Years"]], hitters["Salary"])
    >>> fit.path.coef.shape
    (100, 3)
    >>> print(fit.lam == fit.path.lam[fit.path.score.argmin()])
    True
    """

    lam: Floats
    """The penalties, in descending order."""
    coef: Floats
    """The coefficients, of shape `(penalties, columns)`."""
    score: Floats
    """The held-out deviance per unit weight at each penalty; for least squares, the mean square."""
    score_se: Floats
    """The standard error of `score`, from its variation between the folds."""


class LinearFit(Fit):
    """A fitted linear model, returned by `ols`, `ridge` and `lasso`.

    For a 2-D `y`, statistics and coefficients have an additional first dimension for the responses,
    and arrays with a value for each row have a column for each response. For a lasso, the members
    that need standard errors or leverages raise `TypeError`.

    References
    ----------
    Seber, G. A. F. and Lee, A. J. (2003). *Linear Regression Analysis*, 2nd edition.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.ols({"dose": [0, 1, 2, 3]}, [1.0, 3.5, 4.5, 7.0])
    >>> fit
    <LinearFit: Least squares, 1 columns, n=4, df=2>
    >>> lower, upper = fit.interval({"dose": [1.5]})
    >>> print(f"{lower[0]:.2f} to {upper[0]:.2f}")
    2.98 to 5.02
    """

    _model: LinearModel

    def __init__(self, model: LinearModel) -> None:
        self.__dict__["_model"] = model

    def __repr__(self) -> str:
        model = self._model
        prefix = f"<LinearFit: {model.title}, {model.column_count} columns"
        if model.sample.layout.shape:
            return f"{prefix}, {len(model.status)} responses>"
        return f"{prefix}, n={self.n}, df={self.df:.4g}>"

    def _shape_by_response(self, values: Floats) -> Floats:
        return make_read_only(values if self._model.sample.layout.shape else values[0])

    def _shape_statistic(self, values: Floats) -> FloatResult:
        return self._model.sample.layout.reshape_per_curve(values)

    def _test_coefficients(self) -> tuple[Floats, Floats]:
        model = self._model
        return run_wald_tests(model.coef, model.parameter_se[:, 1:], model.sigma_df[:, None])

    @property
    def intercept(self) -> FloatResult:
        """The linear predictor where every column of `X` is 0."""
        return self._shape_statistic(self._model.intercept)

    @property
    def lam(self) -> FloatResult:
        """The penalty; 0 for `ols`."""
        return self._shape_statistic(self._model.gather_field("lam"))

    @property
    def df(self) -> FloatResult:
        """The effective degrees of freedom, including the intercept."""
        return self._shape_statistic(self._model.gather_field("df"))

    @property
    def n(self) -> IntResult:
        """The number of rows used."""
        return self._model.sample.layout.reshape_per_curve(self._model.n)

    @property
    def sigma(self) -> FloatResult:
        """The residual standard deviation at weight 1; for a binomial or Poisson fit, 1."""
        return self._shape_statistic(self._model.sigma)

    @property
    def r_squared(self) -> FloatResult:
        """The fraction of the deviance of the intercept alone, if any, that is explained."""
        return self._shape_statistic(self._model.r_squared)

    @property
    def deviance(self) -> FloatResult:
        """The deviance, without the penalty; for least squares, the weighted RSS."""
        return self._shape_statistic(self._model.deviance)

    @property
    def aic(self) -> FloatResult:
        """Akaike's criterion, which counts `df` and an estimated `sigma`, as R's `AIC` does."""
        return self._shape_statistic(self._model.aic)

    @property
    def family(self) -> str:
        """The name of the response's family."""
        return self._model.sample.family.name

    @property
    def loocv(self) -> FloatResult:
        """The weighted mean squared leave-one-out error."""
        return self._shape_statistic(self._model.loocv)

    @property
    def coef(self) -> Floats:
        """The coefficient of each column, in its original units."""
        return self._shape_by_response(self._model.coef)

    @property
    def coef_se(self) -> Floats:
        """The standard errors of `coef`; NaN for aliased columns."""
        return self._shape_by_response(self._model.parameter_se[:, 1:])

    @property
    def t_value(self) -> Floats:
        """The Wald statistics, `coef / coef_se`."""
        return self._shape_by_response(self._test_coefficients()[0])

    @property
    def p_value(self) -> Floats:
        """The two-sided p-value of the t test that each coefficient is 0."""
        return self._shape_by_response(self._test_coefficients()[1])

    @property
    def cov(self) -> Floats:
        """The covariance matrix of the intercept followed by `coef`; Bayesian for a ridge."""
        return self._shape_by_response(self._model.cov)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of `coef`: a column's, `column[level]`, or `x0`, `x1` and so on."""
        return self._model.sample.predictors.names

    @property
    def aliased(self) -> tuple[str, ...]:
        """The names of the columns that are linear combinations of earlier ones, if lam = 0."""
        columns = {j for solution in self._model.solutions for j in solution.aliased.tolist()}
        return tuple(self.names[j] for j in sorted(columns))

    @property
    def status(self) -> Status | Any:
        """The `Status` of each response."""
        codes = self._model.status
        return make_read_only(codes) if self._model.sample.layout.shape else Status(codes[0])

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, shaped like `y`; NaN only where `X` has a missing value."""
        return make_read_only(self.predict())

    @cached_property
    def residuals(self) -> Floats:
        """The residuals, `y - fitted`."""
        return make_read_only(self._model.sample.reshape_like_y(self._model.sample.y) - self.fitted)

    @property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix, shaped like `y`; 0 for rows not used."""
        return make_read_only(self._model.sample.reshape_like_y(self._model.leverage))

    @cached_property
    def path(self) -> Path | None:
        """The regularisation path if `lam` was selected by cross-validation; otherwise None."""
        if (cv_path := self._model.cv_path) is None:
            return None
        coef = self._model.compute_path_coef(cv_path.lam)
        path = Path(*map(self._shape_by_response, (cv_path.lam, coef, cv_path.score)))
        path.score_se = self._shape_by_response(cast(Floats, cv_path.score_se))
        return path

    def predict(
        self,
        X: MatrixLike | None = None,
        scale: PredictionScale = "response",
        *,
        offset: ArrayLike | None = None,
    ) -> Floats:
        """Predict the response.

        Parameters
        ----------
        X
            New rows; by default, the training rows. If both `X` and the fit have column names,
            columns are matched by name. A row with a missing value gives NaN.
        scale
            `"response"` for the mean, or `"link"` for the linear predictor.
        offset
            The offset of the new rows, which is required if the fit has one.

        Returns
        -------
        numpy.ndarray
            The predictions, of shape `(rows,)` or `(rows, responses)`.
        """
        return LinearPrediction(self._model, X, offset, scale).compute_values()

    def se(
        self,
        X: MatrixLike | None = None,
        scale: PredictionScale = "response",
        *,
        offset: ArrayLike | None = None,
    ) -> Floats:
        """Return the standard errors of `predict(X)`; infinite for a row that is not estimable."""
        return LinearPrediction(self._model, X, offset, scale).compute_se()

    def interval(
        self,
        X: MatrixLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        weights: ArrayLike | None = None,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> Interval:
        """Compute pointwise t intervals for `predict(X)`.

        Parameters
        ----------
        X
            New rows; by default, the training rows.
        level
            The coverage probability, between 0 and 1.
        kind
            `"confidence"` for the mean response, or `"prediction"` for a new observation.
        weights
            For `kind="prediction"`, the finite and positive precision weights of the new rows.
            The default is the mean training weight.
        scale, offset
            As for `predict`.

        Returns
        -------
        Interval
            `lower` and `upper`, each shaped like `predict(X)`.
        """
        return LinearPrediction(self._model, X, offset, scale).compute_interval(
            level, kind, weights
        )

    def table(
        self,
        X: MatrixLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        weights: ArrayLike | None = None,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> DataFrameResult:
        """Tabulate the coefficients, or the predictions at `X`. Parameters are as for `interval`.

        Returns
        -------
        DataFrame
            A row for each coefficient; or, given `X`, for each of its rows. It is of the same
            library as the input, or pandas for arrays.
        """
        model, library = self._model, self._model.sample.layout.names.library
        if X is None:
            return make_frame(build_coefficient_table(model, level), library)
        prediction = LinearPrediction(model, X, offset, scale)
        if model.has_se:
            columns = prediction.compute_columns(level, kind, weights)
        else:
            columns = {"fit": prediction.link.apply_inverse(prediction.compute_eta())}
        table = stack_responses(model, {name: values.T for name, values in columns.items()})
        return make_frame(table, get_library(X) if is_frame(X) else library)

    @override
    def summary(self) -> Summary:
        """Return a printable summary of the statistics and coefficients."""
        return build_summary(self._model, self.aliased)

    def plot(self, ax: AxesLike | None = None, *, response: Hashable | None = None) -> Axes | Any:
        """Plot the regularisation path and its scores; or the coefficients, if `path` is None.

        Parameters
        ----------
        ax
            Two Axes for the path, or one for the coefficients. By default they are created.
        response
            For a 2-D `y`, the name or index of the response to plot; by default, the first.

        Returns
        -------
        Axes or numpy.ndarray
            The array of two Axes for the path, or the one Axes for the coefficients.
        """
        model, layout = self._model, self._model.sample.layout
        index = layout.get_index(response) if layout.shape and response is not None else 0
        if self.path is None:
            return plot_coefficients(model, index, cast(Axes, ax))
        arrays = (
            values[index] if layout.shape else values for values in (*self.path, self.path.score_se)
        )
        lam, coef, score, score_se = arrays
        return plot_path(model, lam, coef, score, score_se, model.gather_field("lam")[index], ax)

    def _get_anova_inputs(self) -> tuple[Layout, Floats, DevianceStatistics]:
        """Return the layout, y and the weights of the used rows, and the deviance statistics."""
        if self._model.method.has_lam:
            raise TypeError("anova compares fits of ols, but not of ridge or lasso.")
        return self._model.sample.layout, *self._model.get_anova_inputs()
