"""The result of fitting several quantile levels in one call."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypedDict, Unpack, override

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes

from lissom._input.layout import make_read_only
from lissom._kernels.records import Floats
from lissom._result.base import Fit
from lissom._result.curve_fit import CurveFit
from lissom._result.curve_plots import build_trace
from lissom._result.interval import Interval
from lissom._result.plotting import (
    MAX_SCATTER_POINTS,
    add_legend,
    get_or_create_axes,
    label_axes,
    subsample_indices,
)
from lissom._result.summary import Summary
from lissom._run.validation import InputError, validate_fraction
from lissom._typing import ArrayLike, DataFrameLike, ExtrapolationMode, GroupKeys


class PredictionOptions(TypedDict, total=False):
    """See `CurveFit.predict`."""

    extrapolate: ExtrapolationMode | None
    data: DataFrameLike | None
    by: GroupKeys | None
    paired: bool


class QuantileFit(Fit):
    """Quantile curves that never cross, returned by `smoothing_spline` for several levels.

    Each result is that of a `CurveFit`, with a leading axis for `levels`. The values at each
    point are sorted by level, which never increases their error.

    Attributes
    ----------
    levels
        The levels, in the order of the argument `quantile`.
    fits
        The `CurveFit` of each level, before sorting, for its peaks, crossings, areas and draws.

    References
    ----------
    Chernozhukov, V., Fernández-Val, I. and Galichon, A. (2010). Quantile and probability curves
    without crossing. Econometrica 78, 1093-1125.

    Examples
    --------
    >>> import lissom
    >>> x, y = [0, 0, 0, 1, 1, 1], [1, 2, 3, 2, 4, 6]
    >>> lissom.smoothing_spline(x, y, quantile=[0.1, 0.5, 0.9])(0.5).round(2)
    array([1.5, 3. , 4.5])
    """

    levels: Floats
    fits: tuple[CurveFit, ...]

    def __init__(self, levels: Floats, fits: tuple[CurveFit, ...]) -> None:
        self.__dict__.update(levels=make_read_only(levels), fits=fits)

    def _stack(self, name: str) -> NDArray[Any]:
        return make_read_only(np.array([getattr(fit, name) for fit in self.fits]))

    def _rearrange(self, results: Any, values: Any = None) -> Floats:
        """Permute `results` at each point so that `values`, or else they, ascend with the level."""
        order = np.argsort(results if values is None else values, axis=0, kind="stable")
        ranks = self.levels.argsort(kind="stable").argsort()
        return np.take_along_axis(np.asarray(results, np.float64), order[ranks], axis=0)

    @property
    def df(self) -> Floats:
        """The effective degrees of freedom, per level and curve."""
        return self._stack("df")

    @property
    def lam(self) -> Floats:
        """The penalty, per level and curve."""
        return self._stack("lam")

    @property
    def status(self) -> NDArray[np.int8]:
        """The integer codes of `Status`, per level and curve."""
        return self._stack("status").astype(np.int8)

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values: for each level, an array shaped like `y`."""
        return make_read_only(self._rearrange(self._stack("fitted")))

    def predict(
        self, x: ArrayLike | None = None, nu: int = 0, **options: Unpack[PredictionOptions]
    ) -> Floats:
        """Evaluate the sorted curves, or a derivative. See `CurveFit.predict`."""
        values = [fit.predict(x, **options) for fit in self.fits]
        results = [fit.predict(x, nu, **options) for fit in self.fits] if nu else values
        return self._rearrange(results, values)

    __call__ = predict

    def se(
        self, x: ArrayLike | None = None, nu: int = 0, **options: Unpack[PredictionOptions]
    ) -> Floats:
        """Compute the pointwise standard errors of `predict`. See `CurveFit.se`."""
        values = [fit.predict(x, **options) for fit in self.fits]
        return self._rearrange([fit.se(x, nu, **options) for fit in self.fits], values)

    def interval(
        self,
        x: ArrayLike | None = None,
        level: float = 0.95,
        *,
        nu: int = 0,
        simultaneous: bool = False,
        **options: Unpack[PredictionOptions],
    ) -> Interval:
        """Compute confidence intervals around `predict`. See `CurveFit.interval`."""
        limits = np.array(
            [
                fit.interval(x, level, nu=nu, simultaneous=simultaneous, **options)
                for fit in self.fits
            ]
        )
        values = [fit.predict(x, **options) for fit in self.fits]
        return Interval(*(self._rearrange(limit, values) for limit in limits.swapaxes(0, 1)))

    @override
    def summary(self) -> Summary:
        """Return the summary of each level."""
        return Summary("\n\n".join(fit.summary() for fit in self.fits))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the data and the quantiles of one curve, on `ax` or in a new figure."""
        layout = self.fits[0]._layout
        if layout.shape:
            raise InputError("plot requires a single curve, as in fit[0].plot().")
        axes, traces = get_or_create_axes(ax), [build_trace(fit) for fit in self.fits]
        trace = max(traces, key=lambda trace: len(trace.x))
        indices = subsample_indices(len(trace.data_x), MAX_SCATTER_POINTS)
        axes.scatter(trace.data_x[indices], trace.data_y[indices], 10, "0.6", linewidths=0)
        stats = self.fits[0]._curves.batch.stats[0]
        grid = np.linspace(stats["x_min"], stats["x_max"], len(trace.x))
        values = self.predict(layout.time_encoding.to_times(grid), extrapolate="constant")
        labels = [f"{level:g}" for level in self.levels]
        add_legend(axes, axes.plot(trace.x, values.T), labels, "quantile")
        label_axes(axes, layout.time_encoding.format_axis_label(layout.names.x), layout.names.y)
        return axes

    def __getitem__(self, key: Any) -> QuantileFit:
        """Select curves, with all their levels. See `CurveFit.__getitem__`."""
        return QuantileFit(self.levels, tuple(fit[key] for fit in self.fits))

    __iter__ = None  # it would be ambiguous between levels and curves

    def __repr__(self) -> str:
        return f"<QuantileFit: levels {', '.join(f'{level:g}' for level in self.levels)}>"


def fit_quantile_levels(
    quantile: Iterable[object], fit_level: Callable[[float], CurveFit]
) -> QuantileFit:
    levels = [validate_fraction(level, "quantile") for level in quantile]
    if not levels:
        raise InputError("quantile must have at least one level, but is empty.")
    return QuantileFit(np.array(levels), tuple(map(fit_level, levels)))
