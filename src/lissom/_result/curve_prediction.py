"""Predictions of fitted curves, and of their derivatives."""

from typing import override

import numpy as np

from lissom._glm.links import Link
from lissom._input.queries import PredictionQuery
from lissom._kernels.records import Floats
from lissom._result.extrapolation import resolve_extrapolation
from lissom._result.fitted_curves import FittedCurves, divide_or_nan, slice_points
from lissom._result.gaps import mask_gaps
from lissom._result.interval import compute_critical_value
from lissom._result.prediction import (
    Prediction,
    convert_variances_to_se,
    resolve_link,
    scale_noise,
)
from lissom._run.limits import MAX_MEAN_DERIVATIVE, check_array_size
from lissom._run.validation import (
    InputError,
    validate_integer,
)
from lissom._typing import ArrayLike, ExtrapolationMode, FloatResult, PredictionScale
lazy from lissom._inference.bands import draw_scale_ratios
lazy from lissom._result.bands import compute_band_critical_values
lazy from lissom._result.constrained_draws import constrain_draws

DRAW_COST = 2  # nanoseconds for a value; low, so that a task amortises its calls
MIN_DRAW_DF = 0.1  # of sigma; below it, deviates of Student's t overflow


def validate_nu(nu: int, link: Link) -> int:
    return validate_integer(nu, "nu", 0, 1000 if link.is_identity else MAX_MEAN_DERIVATIVE)


class CurvePrediction(Prediction):
    """`eta` is the `nu`-th derivative of the linear predictor, flat like the query's points."""

    is_simultaneous = False  # whether intervals cover each whole curve

    def __init__(
        self,
        curves: FittedCurves,
        query: PredictionQuery,
        nu: int,
        extrapolate: ExtrapolationMode | None,
        max_gap: float | None,
        scale: PredictionScale,
        offset: ArrayLike | None,
    ) -> None:
        self.curves, self.query, self.link = curves, query, resolve_link(curves.link, scale)
        self.nu = validate_nu(nu, self.link)
        self.offset = query.offset if offset is None else query.read_per_point(offset, "offset")
        self.extrapolation = resolve_extrapolation(extrapolate, curves, query.points)
        self.max_gap = max_gap

    def check_memory(self, array_count: int, name: str) -> None:
        check_array_size(
            array_count * int(self.query.points.starts[-1]), name, "Pass fewer points."
        )

    def _predict_without_offset(self, nu: int) -> Floats:
        eta = self.curves.predict_values(self.query.points, nu, self.extrapolation)
        return mask_gaps(eta, self.curves, self.query.points, self.max_gap)

    def _compute_derivative(self, nu: int) -> Floats:
        eta = self._predict_without_offset(nu)
        return eta if nu or self.offset is None else eta + self.offset

    @override
    def compute_eta(self) -> Floats:
        return self._compute_derivative(self.nu)

    @override
    def compute_values(self) -> FloatResult:
        if self.link.is_identity:
            return super().compute_values()
        derivatives = [self._compute_derivative(nu) for nu in range(self.nu + 1)]
        return self.reshape(self.link.compute_mean_derivative(derivatives))

    @override
    def compute_eta_se(self) -> Floats:
        if self.nu and not self.link.is_identity:
            raise InputError(
                f"Standard errors for nu={self.nu} under the {self.link.name} link require "
                "scale='link'."
            )
        variances = self.curves.compute_variances(self.query.points, self.nu, self.extrapolation)
        variances = mask_gaps(variances, self.curves, self.query.points, self.max_gap)
        sigma = self.query.repeat_per_point(self.curves.sigma_and_df[0])
        return convert_variances_to_se(variances, sigma)

    @override
    def compute_t_quantile(self, level: float, total_se: Floats) -> Floats:
        counts = np.diff(self.query.points.starts)
        if self.is_simultaneous:
            return compute_band_critical_values(self.curves, self.nu, level, counts).repeat(counts)
        indices = np.flatnonzero(counts)
        dof = self.curves.sigma_and_df[1][indices]
        return compute_critical_value(level, dof).repeat(counts[indices])

    @override
    def compute_noise_se(self, weights: ArrayLike | None) -> Floats:
        if self.is_simultaneous:
            raise InputError("simultaneous=True covers the curve, so kind cannot be 'prediction'.")
        if self.nu or not (self.curves.link.is_identity and self.curves.is_gaussian):
            raise InputError("A prediction interval requires nu=0 and the gaussian family.")
        if not self.curves.has_prediction_interval:
            raise InputError(
                "A prediction interval requires a fit of the mean, not of an expectile, a quantile "
                "or a baseline."
            )
        query, stats, sigma = self.query, self.curves.batch.stats, self.curves.sigma_and_df[0]
        if weights is None:
            mean_weights = divide_or_nan(stats["w_sum"], stats["n"])
            return query.repeat_per_point(scale_noise(sigma, mean_weights))
        return scale_noise(query.repeat_per_point(sigma), query.read_per_point(weights, "weights"))

    def draw_curves(self, size: int, rng: np.random.Generator) -> Floats:
        """Return draws of the values. They follow Student's t where sigma is estimated."""
        points, query, dof = self.query.points, self.query, self.curves.sigma_and_df[1]
        self.check_memory(2 * size + 2, f"sample with size={size}")
        eta, se = self._predict_without_offset(self.nu), self.compute_eta_se()
        se[se == np.inf] = np.nan
        dof = np.where(dof < MIN_DRAW_DF, np.nan, dof)
        offset = None if self.nu or self.offset is None else np.broadcast_to(self.offset, eta.shape)
        draws, entropy = np.empty((size, len(eta))), rng.integers(2**63)

        def draw_part(part: FittedCurves, indices: slice) -> None:
            part_points, outputs = slice_points(points, indices)
            if outputs.start == outputs.stop:
                return
            part_rng = np.random.default_rng([entropy, indices.start])
            errors = part.correlate_errors(part_points, self.nu, self.extrapolation)
            block = errors.draw_errors(part_rng, size)
            ratios = draw_scale_ratios(part_rng, dof[indices], size)
            block *= ratios.repeat(np.diff(part_points.starts), axis=1)
            block *= se[outputs]
            block += eta[outputs]
            constrain_draws(part, part_points, self.nu, self.extrapolation, se[outputs], block)
            if offset is not None:
                block += offset[outputs]
            draws[:, outputs] = self.link.apply_inverse(block)

        work = points.starts + self.curves.batch.starts // 8
        self.curves.map_parts(draw_part, DRAW_COST * size, work)
        return np.stack([query.reshape_result(draw) for draw in draws])

    @override
    def reshape(self, values: Floats) -> FloatResult:
        return self.query.reshape_result(values)
