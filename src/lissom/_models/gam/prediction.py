"""Predictions of an additive model, including those at unseen levels of random terms."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import override

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtr

from lissom._inference.bands import draw_scale_ratios
from lissom._inference.predictive import PredictiveDistribution
from lissom._kernels.records import Floats
from lissom._models.gam.analysis.design_rows import uncentre_block
from lissom._models.gam.analysis.simultaneous_bands import SimultaneousBand
from lissom._models.gam.arrow_matrix import ArrowMatrix
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.model_matrix import ModelMatrix
from lissom._models.gam.prediction_rows import PredictionRows
from lissom._result.interval import compute_critical_value
from lissom._result.prediction import (
    Prediction,
    check_new_weights,
    convert_variances_to_se,
    read_row_values,
    resolve_link,
    scale_noise,
    validate_interval_kind,
)
from lissom._run.limits import check_array_size
from lissom._run.validation import InputError, validate_boolean, validate_integer
from lissom._typing import ArrayLike, DataFrameLike, IntervalKind, PredictionScale

# Few residual df shrink a tail by at most this factor. Smaller tails are not resolved.
MIN_TAIL_RATIO = 1e-4


class GAMPrediction(Prediction):
    """`eta` has an entry for each row of `data`, or of the training data; NaN if incomplete."""

    def __init__(
        self,
        model: AdditiveModel,
        data: DataFrameLike | None,
        scale: PredictionScale,
        offset: ArrayLike | None,
        excluded: Collection[int] = (),
        simultaneous: bool = False,
    ) -> None:
        self.model, self.link = model, resolve_link(model.family.link, scale)
        self.is_link_scale = self.link is not model.family.link
        self.simultaneous = validate_boolean(simultaneous, "simultaneous")
        self.rows = rows = PredictionRows(model, data, excluded, offset is None)
        self.offset = rows.read_offset(offset)
        # Centring mixes the parametric terms, so one is excluded from the uncentred columns.
        self.mapping: Floats | None = None  # of the dense coefficients
        blocks, terms = rows.blocks, model.terms
        if any(terms[index].is_parametric for index in excluded):
            self.mapping, terms = (
                model.coefficient_map,
                tuple(replace(t, transform=None) for t in terms),
            )
            centres = [block.centre for block in model.blocks]
            blocks = list(map(uncentre_block, blocks, centres, strict=True))
        is_unchanged = data is None and not excluded
        self.design = (
            model.design if is_unchanged else ModelMatrix(blocks, terms, rows.size, model.runner)
        )

    def _multiply(self, beta: Floats) -> Floats:
        """Return the linear function of the complete rows, for coefficients like `model.beta`."""
        if self.mapping is not None:
            dense, eliminated = self.model.posterior.split(beta)
            beta = self.model.posterior.join(self.mapping @ dense, eliminated)
        return self.design.multiply_coefficients(beta)

    @cached_property
    def _unseen_variances(self) -> dict[int, Floats | float]:
        """By term index, the variance at scale 1 that unseen random levels add to each row."""
        model, variances = self.model, {}
        for index in self.rows.included:
            term = model.terms[index]
            block = self.rows.blocks[term.block]
            variances[index] = term.compute_unseen_level_variance(block, model.lam[index])
        return {index: values for index, values in variances.items() if np.any(values)}

    @override
    def compute_eta(self) -> Floats:
        model = self.model
        eta = model.eta_shift + model.eta_scale * self._multiply(model.beta)
        return self.rows.restore(eta) + self.offset

    @override
    def compute_eta_se(self) -> Floats:
        model, posterior = self.model, self.model.posterior
        if self.mapping is None:
            entries = posterior.arrow_entries
        else:
            entries = posterior.covariance.map_dense_columns(self.mapping).get_arrow_entries()
        variances = self.design.compute_quadratic_forms(entries)
        variances += sum(self._unseen_variances.values())
        variances[self._is_inestimable] = np.inf
        se = self.rows.restore(convert_variances_to_se(variances, model.sigma))
        return np.where(np.isnan(self.offset), np.nan, se)

    @cached_property
    def _is_inestimable(self) -> NDArray[np.bool_]:
        model, null_space = self.model, self.model.null_space
        if not len(null_space):
            return np.zeros(self.rows.size, bool)
        directions = null_space if self.mapping is None else null_space @ self.mapping.T
        zeros = map(np.zeros_like, model.gram[1:])
        squares = self.design.compute_quadratic_forms(
            ArrowMatrix(directions.T @ directions, *zeros)
        )
        return model.find_inestimable_rows(squares)

    @override
    def compute_t_quantile(self, level: float, total_se: Floats) -> Floats:
        return compute_critical_value(level, self._compute_df(total_se))

    def _compute_df(self, total_se: Floats) -> Floats | float:
        """Combine the df of the estimated variance components as in Satterthwaite (1946)."""
        model, residual_df = self.model, self.model.scale[1]
        indices = [k for k in self._unseen_variances if None in model.terms[k].lam]
        if not indices:
            return residual_df
        component_df = np.array([self._get_component_df(k) for k in indices])
        component_se = np.array([self._compute_component_se(k) for k in indices])
        with np.errstate(all="ignore"):
            fractions = np.nan_to_num((component_se / total_se) ** 2)
            residual_fraction = 1 - fractions.sum(axis=0)
            inverse_df = 1 / component_df @ fractions**2 + residual_fraction**2 / residual_df
            return np.asarray(1 / inverse_df)

    def _get_component_df(self, index: int) -> float:
        """A level has at most one df for its variance, whatever the number of its columns."""
        model = self.model
        level_count = model.blocks[model.terms[index].block].level_counts[0]
        return max(min(model.get_edf(index), level_count), 1)

    def _compute_component_se(self, index: int) -> Floats:
        """Return the part of the standard errors that scales with a random term's variance.

        It comprises an unseen level's effect, and the error that the effects of the training
        levels cause in the other coefficients. It is 0 at the training levels.
        """
        model, unseen_variances = self.model, self._unseen_variances[index]
        penalty, columns = np.zeros(len(model.beta)), model.coefficient_slices[index]
        penalty[columns] = model.penalty[columns]
        covariance = model.posterior.compute_prior_covariance(penalty)
        if self.mapping is not None:
            covariance = covariance.map_dense_columns(self.mapping)
        variances = self.design.compute_quadratic_forms(covariance.get_arrow_entries())
        variances = np.where(unseen_variances, unseen_variances + variances, 0)
        return self.rows.restore(model.sigma * np.sqrt(variances))

    @override
    def compute_noise_se(self, weights: ArrayLike | None) -> Floats:
        return scale_noise(self.model.sigma, self._read_weights(weights))

    def _read_weights(self, weights: ArrayLike | None) -> Floats:
        """Return the precision weights, or the numbers of trials, of new observations."""
        model, rows = self.model, self.rows
        if weights is None and model.family.is_proportion and np.ptp(model.weights):
            if rows.table is not None:
                raise InputError(
                    "The fitted rows differ in their numbers of trials, so kind='prediction' "
                    "requires those of the new rows as weights=."
                )
            return rows.restore(model.weights)
        weights = model.weights.mean() if weights is None else weights
        values = read_row_values(weights, "weights", rows.table, rows.input_count)
        check_new_weights(values)
        return np.broadcast_to(values, rows.input_count)

    @override
    def compute_limits(
        self, eta: Floats, se: Floats, level: float, has_noise: bool, weights: ArrayLike | None
    ) -> tuple[Floats, Floats]:
        model, family = self.model, self.model.family
        if self.simultaneous:
            if has_noise:
                raise InputError("simultaneous=True cannot be combined with kind='prediction'.")
            return self._compute_band(eta, se, level)
        if not has_noise or family.is_least_squares:
            return super().compute_limits(eta, se, level, has_noise, weights)
        self._check_response_scale()
        row_weights = self._read_weights(weights)
        predictive = PredictiveDistribution(
            family, eta, se, row_weights, model.sigma**2, model.theta
        )
        # The tail shrinks to allow for the estimated variances, which is exact if y is Gaussian.
        with np.errstate(all="ignore"):
            variances = model.build_distribution(family.link.apply_inverse(eta), row_weights)
            noise_se = np.sqrt(variances.compute_variance()) / family.link.differentiate_inverse(
                eta
            )
        tails = ndtr(-self.compute_t_quantile(level, np.hypot(se, noise_se)))
        tails = np.broadcast_to(np.maximum(tails, MIN_TAIL_RATIO * (1 - level) / 2), eta.shape)
        lower, upper = predictive.compute_quantiles(tails), predictive.compute_quantiles(1 - tails)
        lower[se == np.inf] = -np.inf if family.y_min < 0 else 0
        upper[se == np.inf] = np.inf if family.y_max > 1 else 1
        return lower, upper

    def _compute_band(self, eta: Floats, se: Floats, level: float) -> tuple[Floats, Floats]:
        rows = self.rows.build_design_rows()
        df = np.fmin.reduce(np.ravel(self._compute_df(se)), initial=np.inf)
        unseen = map(self.rows.build_unseen_factor, self._unseen_variances)
        band = SimultaneousBand(self.model, rows, level, float(df), *unseen)
        complete_se = se if self.rows.indices is None else se[self.rows.indices]
        half_width = self.rows.restore(band.compute_half_widths(rows, complete_se))
        return self.link.convert_interval(eta - half_width, eta + half_width)

    def _check_response_scale(self) -> None:
        if self.is_link_scale:
            raise InputError(
                f"kind='prediction' cannot be combined with scale='link' for the "
                f"{self.model.family.name} family."
            )

    def draw_samples(
        self, size: int, rng: np.random.Generator, kind: IntervalKind, weights: ArrayLike | None
    ) -> Floats:
        """Draw the scale, then the coefficients and unseen levels, and then any noise."""
        model, rows, has_noise = self.model, self.rows, validate_interval_kind(kind, weights)
        size = validate_integer(size, "size", 1)
        check_array_size(size * rows.input_count, "The draws", "Pass a smaller size.")
        sigmas = model.sigma * draw_scale_ratios(rng, model.scale[1], size)[:, None]
        errors = np.empty((size, rows.size))
        for index, draw in enumerate(model.posterior.draw_errors(rng, size)):
            errors[index] = self._multiply(draw)
        for factor in map(rows.build_unseen_factor, self._unseen_variances):
            errors += (factor @ rng.standard_normal((factor.shape[1], size))).T
        errors[:, self._is_inestimable] = np.nan
        draws = self.link.apply_inverse(self.compute_eta() + sigmas * rows.restore(errors))
        if not has_noise:
            return draws
        self._check_response_scale()
        family, row_weights = model.family, self._read_weights(weights)
        is_valid = np.isfinite(draws + row_weights)
        arguments = np.broadcast_arrays(draws.clip(family.y_min, family.y_max), row_weights, sigmas)
        means, row_weights, sigmas = (each[is_valid] for each in arguments)
        distribution = family.build_distribution(means, row_weights, sigmas**2, model.theta)
        draws[is_valid], draws[~is_valid] = distribution.draw_sample(rng), np.nan
        return draws
