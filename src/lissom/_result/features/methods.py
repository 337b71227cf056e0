"""The methods of `CurveFit` that return peaks, crossings and areas."""

from typing import Literal, overload

import numpy as np

from lissom._kernels.records import Floats, Records
from lissom._result.curve_prediction import validate_nu
from lissom._result.curve_statistics import CurveStatistics
from lissom._result.extrapolation import validate_extrapolate
from lissom._result.prediction import resolve_link
from lissom._run.validation import (
    InputError,
    check_finite,
    check_range,
    validate_boolean,
    validate_choice,
)
from lissom._typing import ArrayLike, ExtrapolationMode, FloatLike, FloatResult, PredictionScale
lazy from lissom._kernels.piecewise import analysis
lazy from lissom._result.features.area import compute_area_errors, integrate_curves
lazy from lissom._result.features.pieces import CurveFunction
lazy from lissom._result.features.result import Features
lazy from lissom._result.features.search import read_limits, read_window, search_curves

type Window = tuple[ArrayLike | None, ArrayLike | None]
type Direction = Literal["up", "down"]

DIRECTION_SIGNS: frozendict[Direction, int] = frozendict({"up": 1, "down": -1})


class FeatureMethods(CurveStatistics):
    def find_peaks(
        self,
        prominence: FloatLike | None = None,
        *,
        window: Window | None = None,
        nu: int = 0,
        extrapolate: ExtrapolationMode | None = None,
        scale: PredictionScale = "response",
    ) -> Features:
        """Find the interior local maxima of each curve.

        Parameters
        ----------
        prominence
            The smallest prominence of a peak, for all curves or for each.
        window
            `(low, high)`, where to search; by default, each curve's own range of `x`, or one
            period. Each limit is None, or a number or a time, for all curves or for each. The
            search goes beyond a curve's data only if `extrapolate` is given.
        nu
            The order of the derivative to search; 1 finds the steepest ascents.
        extrapolate, scale
            As in `predict`.

        Returns
        -------
        Features
            `curve_index`, `x`, `y`, `x_se`, `prominence` and `width`, for each peak.

        Examples
        --------
        >>> import lissom
        >>> peaks = lissom.smoothing_spline([0, 1, 2, 3], [0, 2, 2, 0], lam=0).find_peaks()
        >>> peaks.x.round(2), peaks.y.round(2)
        (array([1.5]), array([2.3]))
        """
        function = self._read_function(nu, extrapolate, scale)
        return Features(
            self, "peaks", function, self._search_peaks(function, window, 1, prominence)
        )

    def find_troughs(
        self,
        prominence: FloatLike | None = None,
        *,
        window: Window | None = None,
        nu: int = 0,
        extrapolate: ExtrapolationMode | None = None,
        scale: PredictionScale = "response",
    ) -> Features:
        """Find the interior local minima of each curve. The parameters are those of `find_peaks`.

        Returns
        -------
        Features
            As for `find_peaks`. The `prominence` of a trough is its depth, which is positive.

        Examples
        --------
        >>> import lissom
        >>> lissom.smoothing_spline([0, 1, 2, 3], [2, 0, 0, 2], lam=0).find_troughs().x.round(2)
        array([1.5])
        """
        function = self._read_function(nu, extrapolate, scale)
        records = self._search_peaks(function, window, -1, prominence)
        return Features(self, "troughs", function, records)

    def find_crossings(
        self,
        level: FloatLike,
        direction: Direction | None = None,
        *,
        relative: bool = False,
        prominence: FloatLike | None = None,
        window: Window | None = None,
        nu: int = 0,
        extrapolate: ExtrapolationMode | None = None,
        scale: PredictionScale = "response",
    ) -> Features:
        """Find where each curve passes from one side of `level` to the other.

        Parameters
        ----------
        level
            A value for all curves or for each. NaN gives no crossings.
        direction
            `"up"` or `"down"`; by default, both.
        relative
            Whether `level` is a fraction of each peak's amplitude. Each flank of a peak then has
            one crossing, at that fraction of the way from the flank's base to the peak.
        prominence
            With `relative=True`, the smallest prominence of a peak.
        window, nu, extrapolate, scale
            As in `find_peaks`.

        Returns
        -------
        Features
            `curve_index`, `x`, `y`, `x_se` and `direction`, for each crossing.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [0, 2, 2, 0], lam=0)
        >>> fit.find_crossings(2).x.round(2)
        array([1., 2.])
        >>> fit.find_crossings(0.5, "up", relative=True).x.round(2)
        array([0.5])
        """
        function = self._read_function(nu, extrapolate, scale)
        levels = self._layout.read_per_curve(level, "level")
        if direction is not None:
            direction = validate_choice(direction, "direction", DIRECTION_SIGNS)
        if validate_boolean(relative, "relative"):
            check_range(levels[~np.isnan(levels)], "With relative=True, level", 0, 1)
            records = self._search_peaks(function, window, 1, prominence, levels)
            records = records[np.lexsort((records["x"], records["curve_index"]))]
        elif prominence is not None:
            raise InputError("prominence selects peaks, and requires relative=True.")
        else:
            records = self._search_crossings(function, window, levels)
        if direction is not None:
            records = records[records["direction"] == DIRECTION_SIGNS[direction]]
        return Features(self, "crossings", function, records)

    @overload
    def integrate(
        self,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        *,
        se: Literal[False] = False,
        extrapolate: ExtrapolationMode | None = None,
        scale: PredictionScale = "response",
    ) -> FloatResult: ...
    @overload
    def integrate(
        self,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        *,
        se: Literal[True],
        extrapolate: ExtrapolationMode | None = None,
        scale: PredictionScale = "response",
    ) -> tuple[FloatResult, FloatResult]: ...
    def integrate(
        self,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        *,
        se: bool = False,
        extrapolate: ExtrapolationMode | None = None,
        scale: PredictionScale = "response",
    ) -> FloatResult | tuple[FloatResult, FloatResult]:
        """Integrate `predict` from `low` to `high`. If `x` holds times, its unit is a day.

        Parameters
        ----------
        low, high
            Numbers or times, for all curves or for each; by default, each curve's own range of
            `x`, or one period. A missing limit gives NaN.
        se
            Whether to return the standard errors too.
        extrapolate, scale
            As in `predict`.

        Returns
        -------
        float or numpy.ndarray
            The area, per curve. If `se`, a pair of the area and its standard error.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.smoothing_spline([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0], df=2)
        >>> print("{:.1f} ± {:.2f}".format(*fit.integrate(0, 3, se=True)))
        12.0 ± 0.71
        """
        curves, function = self._curves, self._read_function(0, extrapolate, scale)
        limits = read_limits(curves, low, high, ("low", "high"), function)
        for name, limit in limits._asdict().items():
            check_finite(limit, name)
        areas = integrate_curves(curves, function, limits, self._max_gap)
        if not validate_boolean(se, "se"):
            return self._layout.reshape_per_curve(areas)
        errors = np.where(np.isnan(areas), np.nan, compute_area_errors(curves, function, limits))
        return self._layout.reshape_per_curve(areas), self._layout.reshape_per_curve(errors)

    def _read_function(
        self, nu: int, extrapolate: ExtrapolationMode | None, scale: PredictionScale
    ) -> CurveFunction:
        nu = validate_nu(nu, resolve_link(self._curves.link, scale))
        self._curves.check_derivative(nu)
        return CurveFunction(nu, validate_extrapolate(extrapolate) or self._extrapolate, scale)

    def _search_crossings(
        self, function: CurveFunction, window: Window | None, levels: Floats
    ) -> Records:
        link = function.get_link(self._curves)
        if not (link.is_identity or function.nu):
            # A mean may span so many orders of magnitude that `levels` are below its tolerance.
            with np.errstate(all="ignore"):
                eta = link.apply(levels)
                eta[~np.isclose(link.apply_inverse(eta), levels, atol=0)] = np.nan
            records = self._search_crossings(function._replace(scale="link"), window, eta)
            records["y"] = levels[records["curve_index"]]
            records["slope"] *= link.differentiate_inverse(eta[records["curve_index"]])
            records["direction"] *= 1 if link.is_increasing else -1
            return records
        return search_curves(
            self._curves,
            function,
            read_window(self._curves, window, function),
            self._max_gap,
            lambda pieces, atol, rtol, part: analysis.find_crossings(
                pieces, atol, rtol, levels[part]
            ),
        )

    def _search_peaks(
        self,
        function: CurveFunction,
        window: Window | None,
        sign: int,
        prominence: FloatLike | None,
        fractions: Floats | None = None,
    ) -> Records:
        minimums = self._layout.read_per_curve(
            0.0 if prominence is None else prominence, "prominence"
        )
        check_range(minimums[~np.isnan(minimums)], "prominence", 0)
        return search_curves(
            self._curves,
            function,
            read_window(self._curves, window, function),
            self._max_gap,
            lambda pieces, atol, rtol, part: analysis.find_peaks(
                pieces,
                atol,
                rtol,
                sign,
                minimums[part],
                None if fractions is None else fractions[part],
            ),
        )
