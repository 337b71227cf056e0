"""The result of fitting one curve or many."""

from collections.abc import Iterator
from typing import override

import numpy as np
lazy from matplotlib.axes import Axes
lazy from scipy.interpolate import PPoly

from lissom._inference.nested_models import DevianceStatistics
from lissom._input.layout import Layout
from lissom._input.queries import PredictionQuery, build_row_query, read_query
from lissom._input.selection import CurveSelection, select_by_key, select_curve
from lissom._kernels.records import Floats
from lissom._result.curve_prediction import CurvePrediction
from lissom._result.extrapolation import (
    validate_extrapolate,
)
from lissom._result.features.methods import FeatureMethods
from lissom._result.interval import Interval
from lissom._result.plotting import (
    get_or_create_axes,
)
from lissom._result.ppoly import to_ppoly
from lissom._result.summary import Summary, format_curve_summary
from lissom._result.tables import build_curve_table, build_prediction_table, make_table
from lissom._run.validation import (
    InputError,
    validate_boolean,
    validate_integer,
)
from lissom._typing import (
    ArrayLike,
    ColumnName,
    DataFrameLike,
    DataFrameResult,
    ExtrapolationMode,
    FloatResult,
    GroupKeys,
    IntervalKind,
    PredictionScale,
)
lazy from lissom._result.curve_plots import plot_curves

# The peak memory of each method, in arrays of the size of a prediction.
SE_ARRAY_COUNT, INTERVAL_ARRAY_COUNT, TABLE_ARRAY_COUNT = 4, 6, 12


class CurveFit(FeatureMethods):
    """Fitted curves, returned by `smoothing_spline`, `local_regression` and `basis_regression`.

    Calling the fit is the same as `predict`. A value "per curve" is a scalar for one curve, an
    array shaped like `y` without `axis` for a batch, and an array in the order of `groups` for
    `by`. Arrays are read-only. A statistic of another method raises `AttributeError`.

    References
    ----------
    Hastie, T. and Tibshirani, R. (1990). *Generalized Additive Models*, chapters 2 and 3.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [[1, 3, 5, 7], [0, 1, 4, 9]], df=3)
    >>> fit.df.round(2)
    array([3., 3.])
    >>> fit[0]([0.5, 2.5]).round(2)
    array([2., 6.])
    """

    def predict(
        self,
        x: ArrayLike | None = None,
        nu: int = 0,
        *,
        extrapolate: ExtrapolationMode | None = None,
        data: DataFrameLike | None = None,
        by: GroupKeys | None = None,
        paired: bool = False,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> FloatResult:
        """Evaluate the curves, or a derivative of them, at `x`.

        Parameters
        ----------
        x
            The points, or the name of their column in `data`. NaN gives NaN. Without `x` and
            `data`, they are the fit's own rows with their offsets, as in `fitted`.
        nu
            The order of the derivative. If `x` holds times, derivatives are per day.
        extrapolate
            `"linear"`, `"constant"`, `"nan"` or `"raise"`. It overrides the fit's setting.
        data
            A table of points. `x` and `by` default to the columns that the fit used.
        by
            For a grouped fit, the key of each point. The result has one value for each point.
        paired
            Whether `x` holds separate points for each curve, shaped like `y` except along `axis`.
        scale
            `"response"` for the mean, or `"link"` for the linear predictor.
        offset
            Added to the linear predictor: a scalar, or a value for each point.

        Returns
        -------
        float or numpy.ndarray
            Shaped like `y` with `axis` replaced by the shape of `x`; for groups,
            `(groups, *x.shape)`.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> fit.predict([0, 4]).round(2), fit([1], nu=1).round(2)
        (array([1.15, 8.75]), array([1.9]))
        """
        prediction = self._build_prediction(x, nu, extrapolate, data, by, paired, scale, offset)
        return prediction.compute_values()

    __call__ = predict

    def se(
        self,
        x: ArrayLike | None = None,
        nu: int = 0,
        *,
        extrapolate: ExtrapolationMode | None = None,
        data: DataFrameLike | None = None,
        by: GroupKeys | None = None,
        paired: bool = False,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> FloatResult:
        """Compute the pointwise standard errors of `predict`, which has the same parameters.

        Returns
        -------
        float or numpy.ndarray
            Shaped like the prediction. On the response scale they use the delta method.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> fit.se([1.5]).round(2)
        array([0.24])
        """
        prediction = self._build_prediction(x, nu, extrapolate, data, by, paired, scale, offset)
        prediction.check_memory(SE_ARRAY_COUNT, "se")
        return prediction.compute_se()

    def interval(
        self,
        x: ArrayLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        nu: int = 0,
        simultaneous: bool = False,
        weights: ArrayLike | None = None,
        extrapolate: ExtrapolationMode | None = None,
        data: DataFrameLike | None = None,
        by: GroupKeys | None = None,
        paired: bool = False,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> Interval:
        """Compute intervals or a band. The other parameters are those of `predict`.

        Parameters
        ----------
        level
            The coverage probability, between 0 and 1.
        kind
            `"confidence"` for the curve, or `"prediction"` for a new Gaussian observation.
        simultaneous
            Whether `level` is the probability that the band covers each curve over its whole range
            of `x`, and not at one point.
        weights
            For `kind="prediction"`, the precision weights of the new observations. The default
            is each curve's mean training weight.

        Returns
        -------
        Interval
            `lower` and `upper`, each shaped like the prediction, and symmetric on the link scale.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> fit.interval([1.5]).upper.round(2)
        array([5.02])
        """
        prediction = self._build_prediction(x, nu, extrapolate, data, by, paired, scale, offset)
        prediction.is_simultaneous = validate_boolean(simultaneous, "simultaneous")
        prediction.check_memory(INTERVAL_ARRAY_COUNT, "interval")
        return prediction.compute_interval(level, kind, weights)

    def sample(
        self,
        x: ArrayLike | None = None,
        size: int = 1000,
        seed: int | np.random.Generator | None = None,
        *,
        nu: int = 0,
        extrapolate: ExtrapolationMode | None = None,
        data: DataFrameLike | None = None,
        by: GroupKeys | None = None,
        paired: bool = False,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> Floats:
        """Draw curves from the posterior. The other parameters are those of `predict`.

        Parameters
        ----------
        size
            The number of draws.
        seed
            For `numpy.random.default_rng`.

        Returns
        -------
        numpy.ndarray
            Shaped like the prediction, with a leading axis of length `size`. Each draw has the
            fit's `shape` and `bounds`. Without those, the quantiles of the draws at each point are
            the limits of `interval`.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> fit.sample([0.5, 2.5], size=100, seed=0).shape
        (100, 2)
        """
        prediction = self._build_prediction(x, nu, extrapolate, data, by, paired, scale, offset)
        return prediction.draw_curves(
            validate_integer(size, "size", 1), np.random.default_rng(seed)
        )

    def table(
        self,
        x: ArrayLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        nu: int = 0,
        simultaneous: bool = False,
        weights: ArrayLike | None = None,
        extrapolate: ExtrapolationMode | None = None,
        data: DataFrameLike | None = None,
        by: GroupKeys | None = None,
        paired: bool = False,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
    ) -> DataFrameResult:
        """Tabulate the curves, or their predictions. The parameters are those of `interval`.

        Returns
        -------
        DataFrame
            A row of statistics for each curve; or, given points, a row for each curve and point.
            It is of the same library as the input, or pandas for arrays.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> list(fit.table([0, 1]).columns)
        ['x', 'fit', 'se', 'lower', 'upper']
        """
        names = self._layout.names
        if x is None and data is None:
            if simultaneous:
                raise InputError("simultaneous=True requires the points, as x or data.")
            return make_table(build_curve_table(self._curves), names, names.library)
        prediction = self._build_prediction(x, nu, extrapolate, data, by, paired, scale, offset)
        prediction.is_simultaneous = validate_boolean(simultaneous, "simultaneous")
        query = prediction.query
        prediction.check_memory(TABLE_ARRAY_COUNT, "The table")
        results = prediction.compute_columns(level, kind, weights)
        columns = build_prediction_table(self._layout, query, results)
        return make_table(columns, names, (query.table or names).library)

    def _build_prediction(
        self,
        x: ArrayLike | None,
        nu: int,
        extrapolate: ExtrapolationMode | None,
        data: DataFrameLike | None,
        by: GroupKeys | None,
        paired: bool,
        scale: PredictionScale,
        offset: ArrayLike | None,
    ) -> CurvePrediction:
        mode = validate_extrapolate(extrapolate) or self._extrapolate
        query: PredictionQuery
        if x is None and data is None and by is None:
            query, mode = build_row_query(self._curves.batch), mode or "nan"
        else:
            query = read_query(self._layout, x, data, by, paired)
        return CurvePrediction(self._curves, query, nu, mode, self._max_gap, scale, offset)

    def _get_anova_inputs(self) -> tuple[Layout, Floats, DevianceStatistics]:
        """Return the layout, y and the weights of the used rows, and the deviance statistics."""
        if not hasattr(self._curves, "get_deviance_statistics"):
            raise TypeError(f"anova compares fits of basis_regression or gam, but got {self!r}.")
        batch = self._curves.batch
        rows = np.array([batch.get_rows(batch.all_curves).y, batch.get_weights(batch.all_curves)])
        return self._layout, rows[:, rows[1] > 0], self._curves.get_deviance_statistics()

    def __getitem__(self, key: ColumnName | ArrayLike) -> CurveFit:
        """Select one curve, or a smaller batch.

        One curve is selected by index for an array, by column name for a frame, or by group key. A
        slice of positions, a boolean mask, or a list of such keys selects a batch. Groups stay in
        ascending order.
        """
        return self._select_curves(select_by_key(self._curves.batch, key))

    def _extract_curve(self, index: int) -> CurveFit:
        return self._select_curves(select_curve(self._curves.batch, index))

    def _select_curves(self, selection: CurveSelection) -> CurveFit:
        return CurveFit(self._curves.select_curves(selection), self._extrapolate, self._max_gap)

    def __iter__(self) -> Iterator[CurveFit]:
        """Iterate over the curves, in the order of the per-curve values."""
        if not self._layout.shape:
            raise TypeError("This fit is a single curve, so it cannot be iterated over.")
        return map(self._extract_curve, range(self._curves.batch.curve_count))

    def __contains__(self, key: object) -> bool:
        """Return whether a grouped fit has a curve for `key`."""
        groups = self._layout.groups
        return groups is not None and groups.get_index(key) >= 0

    def __repr__(self) -> str:
        title = self._curves.title
        if self._layout.shape:
            return f"<CurveFit: {title}, {' × '.join(map(str, self._layout.shape))} curves>"
        return f"<CurveFit: {title}, n={self.n}, df={self.df:.4g}>"

    @override
    def summary(self) -> Summary:
        """Return a printable summary; for a batch, status counts and quantiles of statistics."""
        return format_curve_summary(self._curves)

    def plot(self, ax: Axes | None = None, *, simultaneous: bool = False) -> Axes:
        """Plot the data, the curve and its 95% confidence band; for a batch, up to six curves.

        Parameters
        ----------
        ax
            The Axes to draw on. By default a figure is created.
        simultaneous
            Whether the band covers the whole curve, as in `interval`.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes that were drawn on.
        """
        plot_curves(self, axes := get_or_create_axes(ax), simultaneous)
        return axes

    def to_scipy(self) -> PPoly:
        """Convert one spline curve to a piecewise polynomial, on the link scale.

        Returns
        -------
        scipy.interpolate.PPoly
            It extrapolates as the fit does. Dates are in days since 1970.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> print(f"{fit.to_scipy().integrate(0, 3):.1f}")
        12.0
        """
        if self._layout.shape:
            raise InputError("to_scipy requires a single curve, as in fit[0].to_scipy().")
        if np.isnan(self.df):
            raise InputError(f"This curve was not fitted: its status is {self.status.name}.")
        return to_ppoly(self._curves, self._extrapolate, self._max_gap)
