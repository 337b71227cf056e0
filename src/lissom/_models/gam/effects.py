"""Partial effects of single terms. Pickles name `Partial`, so it must keep its import path."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from lissom._input.arrays import read_values
from lissom._input.frames import Table, is_frame
from lissom._input.time_encoding import NUMERIC_ENCODING, TimeEncoding
from lissom._kernels.records import DesignBlock, Floats, FunctionSpace
from lissom._models.gam.analysis.design_rows import (
    DesignRows,
    build_design_rows,
    uncentre_block,
)
from lissom._models.gam.analysis.simultaneous_bands import SimultaneousBand, compute_relaxed_se
from lissom._models.gam.arrow_matrix import ArrowMatrix
from lissom._models.gam.formula.expressions import get_time_encoding, to_categorical
from lissom._models.gam.formula.model_frame import Categorical, read_column
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.model_matrix import ModelMatrix, compute_column_means
from lissom._models.gam.terms.block import BlockSpec, FactorCoding
from lissom._models.gam.terms.intercept import INTERCEPT
from lissom._result.interval import compute_critical_value
from lissom._result.prediction import Estimates
from lissom._run.validation import InputError, check_finite, validate_boolean, validate_integer

GRID_SIZES = (1, 200, 40, 15)  # points along each numeric axis, by the number of such axes


class _PartialFields(NamedTuple):
    x: NDArray[Any] | tuple[NDArray[Any], ...]
    """The points or levels; for a term in several variables, a tuple with an array for each."""
    effect: Floats
    """The effect on the link scale, centred over the fitted rows; or its derivative."""
    se: Floats
    """The standard error of `effect`."""


class Partial(_PartialFields):
    """An effect on the linear predictor, as `GAMFit.partial` and `compare_levels` return it.

    It unpacks as `x, effect, se`. The limits of its band are further attributes.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.gam("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]})
    >>> fit.partial("x", [0, 3]).effect.round(6).tolist()
    [-3.0, 3.0]
    """

    lower: Floats
    """The lower limits of the band."""
    upper: Floats
    """The upper limits of the band."""


class EffectAxis(NamedTuple):
    """One argument of a term's effect: a number, a time or a factor."""

    name: str
    values: NDArray[Any]  # at the training rows; level codes for a factor
    time_encoding: TimeEncoding
    period: float = 0
    coding: FactorCoding | None = None

    def build_grid(self, size: int) -> Floats:
        """Return the codes of the levels, or `size` equally spaced numbers or days."""
        if self.coding:
            return np.arange(len(self.coding.levels), dtype=np.float64)
        low, high = (0, self.period) if self.period else (self.values.min(), self.values.max())
        return np.linspace(low, high, size)

    def wrap_values(self) -> NDArray[Any]:
        return self.values % self.period if self.period else self.values

    def encode(self, x: Any, allow_unseen: bool) -> Floats:
        """Convert the user's `x` to numbers, days or level codes, with NaN where it is missing."""
        encoding = self.time_encoding
        if self.coding is None:
            numbers = encoding.encode(read_values(x, "x"), "x").astype(np.float64)
            check_finite(numbers, "x")
            return numbers
        values, is_missing = read_column(x, self.name, encoding.is_time)
        values, codes = values.take(np.flatnonzero(~is_missing)), np.full(len(is_missing), np.nan)
        if not isinstance(values, Categorical):
            values = to_categorical(encoding.encode(values, "x"))
        codes[~is_missing] = self.coding.encode(values, encoding, allow_unseen)
        return codes

    def decode(self, values: Floats) -> NDArray[Any]:
        """Invert `encode`."""
        numbers = self.coding.levels[values.astype(np.int64)] if self.coding else values
        return self.time_encoding.decode(numbers)


def build_axes(model: AdditiveModel, block: BlockSpec, rows: DesignBlock) -> list[EffectAxis]:
    """Return the variables of the bases, then the product of the multipliers, then the factors."""
    encodings = model.time_encodings
    axes = [
        EffectAxis(unescape_names(source), x, get_time_encoding(source, encodings), period)
        for source, x, period in zip(block.variables, rows.xs, block.periods, strict=True)
    ]
    if rows.scale is not None:
        source, *others = block.multipliers
        encoding = NUMERIC_ENCODING if others else get_time_encoding(source, encodings)
        name = unescape_names(":".join(block.multipliers))
        axes.append(EffectAxis(name, rows.scale + block.centre, encoding))
    if rows.codes is not None:
        codes = np.unravel_index(rows.codes, block.level_counts)
        for coding, values in zip(block.codings, codes, strict=True):
            encoding = get_time_encoding(coding.source, encodings)
            axes.append(EffectAxis(unescape_names(coding.source), values, encoding, 0, coding))
    return axes


def expand_grid(grids: Sequence[Floats]) -> list[Floats]:
    """Return a column for each grid, with a row for each combination."""
    return [grid.ravel() for grid in np.meshgrid(*grids, indexing="ij")]


def evaluate_block(block: BlockSpec, values: Sequence[Floats], nu: int) -> DesignBlock:
    """Return the uncentred block, or its `nu`-th derivative in the first of the axes' `values`."""
    variable_count = len(block.variables)
    numeric_count = variable_count + bool(block.multipliers)
    xs, multipliers = values[:variable_count], values[variable_count:numeric_count]
    codes = [each.astype(np.int64) for each in values[numeric_count:]]
    block = replace(block, centre=0)
    if nu and block.spaces:
        block = replace(
            block, spaces=(_differentiate_space(block.spaces[0], nu), *block.spaces[1:])
        )
    elif nu and not xs:
        multipliers = [np.full(len(values[0]), float(nu == 1))]
    design_block = block.assemble_design_block(multipliers, codes, xs)
    if nu and xs and not block.spaces:
        if block.thin_plate is None or len(xs) > 1:
            raise InputError(f"nu={nu} is not available for a thin-plate surface. Use te().")
        return design_block._replace(columns=block.thin_plate.differentiate(xs[0], nu))
    return design_block


def _differentiate_space(space: FunctionSpace, nu: int) -> FunctionSpace:
    terms, order = space.terms, space.terms.shape[1]
    factors = np.arange(order)[:, None] * space.scales[:, None, None]
    for _ in range(min(nu, order)):
        terms = np.roll(terms * factors, -1, axis=1)
    return space._replace(terms=terms)


class Effect(ABC):
    """A linear function of the coefficients at each point of some axes.

    `values` has an encoded column for each axis, and `nu` is a derivative along the first.
    """

    model: AdditiveModel
    label: str
    allows_unseen_levels = False

    @property
    @abstractmethod
    def axes(self) -> list[EffectAxis]: ...

    @abstractmethod
    def build_rows(self, values: Sequence[Floats], nu: int) -> DesignRows: ...

    @abstractmethod
    def predict_values(self, values: Sequence[Floats], nu: int = 0) -> Estimates: ...

    def has_relaxed_band(self, nu: int) -> bool:
        """Whether the pointwise band allows for curvature that the estimated penalties rule out."""
        return True

    @property
    def numeric_axis_count(self) -> int:
        return sum(axis.coding is None for axis in self.axes)

    @property
    def grid_size(self) -> int:
        return GRID_SIZES[min(self.numeric_axis_count, len(GRID_SIZES) - 1)]

    def compute_partial(self, x: Any, nu: int, level: float, simultaneous: bool) -> Partial:
        """Evaluate the effect at the user's `x`, or by default on a grid over all the axes."""
        if validate_integer(nu, "nu") and not self.numeric_axis_count:
            raise InputError(f"nu={nu} needs a numeric variable, but {self.label} has none.")
        if x is None:
            values = expand_grid([axis.build_grid(self.grid_size) for axis in self.axes])
            columns = list(map(EffectAxis.decode, self.axes, values, strict=True))
        else:
            values = self._encode_columns(columns := self._split_columns(x))
        is_missing = np.isnan(np.array(values)).any(axis=0)
        filled = [np.nan_to_num(each) for each in values]
        estimates = self.predict_values(filled, nu)
        effect, se = estimates.values, estimates.se
        effect[is_missing] = se[is_missing] = np.nan
        half_width = se * (critical_value := compute_critical_value(level, estimates.df))
        if validate_boolean(simultaneous, "simultaneous") and not is_missing.all():
            band = self._build_band([each[~is_missing] for each in values], nu, level)
            half_width = band.compute_half_widths(self.build_rows(filled, nu), se)
        elif self.has_relaxed_band(nu):
            relaxed_se = compute_relaxed_se(self.model, self.build_rows(filled, nu))
            half_width = critical_value * np.maximum(se, relaxed_se)
        points = tuple(map(np.asarray, columns))
        partial = Partial(points if len(points) > 1 else points[0], effect, se)
        partial.lower, partial.upper = effect - half_width, effect + half_width
        return partial

    def _build_band(self, values: Sequence[Floats], nu: int, level: float) -> SimultaneousBand:
        """The band spans the range of the data and of `values`, at the levels in `values`."""
        grids = [
            np.unique(each)
            if axis.coding
            else axis._replace(values=np.append(axis.values, each)).build_grid(self.grid_size)
            for axis, each in zip(self.axes, values, strict=True)
        ]
        if any(axis.coding and grid[0] < 0 for axis, grid in zip(self.axes, grids, strict=True)):
            raise InputError("simultaneous=True cannot be combined with a level not in the fit.")
        rows = self.build_rows(expand_grid(grids), nu)
        return SimultaneousBand(self.model, rows, level, self.model.scale[1])

    def _split_columns(self, x: Any) -> list[Any]:
        if isinstance(x, Mapping) or is_frame(x):
            return [Table(x, "x")[axis.name] for axis in self.axes]
        if np.isscalar(x) or len(self.axes) == 1:
            return [[x] if np.ndim(x) == 0 else x]
        return list(x.T if isinstance(x, np.ndarray) and x.shape[1:] == (len(self.axes),) else x)

    def _encode_columns(self, columns: list[Any]) -> list[Floats]:
        axes, allow_unseen = self.axes, self.allows_unseen_levels
        values = [
            axis.encode(each, allow_unseen) for axis, each in zip(axes, columns, strict=False)
        ]
        if len(columns) != len(axes) or {each.shape for each in values} != {(values[0].size,)}:
            raise InputError(f"x must hold equally long 1-D arrays for {[a.name for a in axes]}.")
        return values


class TermEffect(Effect):
    """The term `model.terms[index]` as a function of its axes.

    A parametric effect is centred here. Penalised terms are centred by construction.
    """

    def __init__(self, model: AdditiveModel, index: int) -> None:
        self.model, self.index, self.edf = model, index, model.get_edf(index)
        self.term = term = model.terms[index]
        self.block = block = term.restrict_block(model.blocks[term.block])
        self.label, self.allows_unseen_levels = term.label, block.allows_unseen_levels
        design_block = model.sample.design_blocks[term.block]
        self.training_block = design_block._replace(
            size=block.size,
            scale=design_block.scale if block.multipliers else None,
            codes=design_block.codes if block.codings else None,
        )
        self.rows = term.get_rows(design_block)

    @cached_property
    @override
    def axes(self) -> list[EffectAxis]:
        return build_axes(self.model, self.block, self.training_block)

    @property
    def is_multiplied(self) -> bool:
        """Whether a variable that is not among the axes multiplies the effect."""
        return self.block.multipliers != self.model.blocks[self.term.block].multipliers

    @override
    def has_relaxed_band(self, nu: int) -> bool:
        return nu > 0 and not (self.term.is_parametric or self.term.is_random)

    @override
    def build_rows(self, values: Sequence[Floats], nu: int) -> DesignRows:
        part = self.index, replace(self.term, first=0), evaluate_block(self.block, values, nu)
        rows = build_design_rows(self.model, [part], len(values[0]))
        if self.term.is_parametric and not nu:
            block = uncentre_block(self.training_block, self.block.centre)
            rows.dense[:, self.model.get_dense_slice(self.index)] -= self._compute_means(block)
        return rows

    @override
    def predict_values(self, values: Sequence[Floats], nu: int = 0) -> Estimates:
        model, term, training_block = self.model, self.term, self.training_block
        block = evaluate_block(self.block, values, nu)
        if block.size > 1 or nu:
            training_block = uncentre_block(training_block, self.block.centre)
        elif self.block.centre:  # the mean is subtracted anyway, and centring keeps more digits
            block = block._replace(scale=values[0] - self.block.centre)
        means = self._compute_means(training_block) if term.is_parametric and not nu else 0
        beta, cov = self._prepend_intercept(means)
        design_blocks = [DesignBlock(1, None, None, (), ()), block]
        terms = [INTERCEPT, replace(term, block=1, first=0, transform=None)]
        matrix = ModelMatrix(design_blocks, terms, len(values[0]), model.runner)
        variances = matrix.compute_quadratic_forms(cov)
        variances += term.compute_unseen_level_variance(block, model.lam[self.index])
        effect, (scale, scale_df) = matrix.multiply_coefficients(beta), model.scale
        se = np.sqrt(variances * scale)
        return Estimates(model.eta_scale * effect, model.eta_scale * se, scale_df)

    def _compute_means(self, training_block: DesignBlock) -> Floats:
        return np.asarray(compute_column_means(training_block, self.model.n) @ self.term.mapping)

    def _prepend_intercept(self, means: Floats | float) -> tuple[Floats, Floats | ArrowMatrix]:
        """Return the estimates and covariance of the term, after an intercept for `-means`."""
        model = self.model
        if self.term.is_eliminated:
            indices = model.get_level_indices(self.index)
            blocks = model.posterior.arrow_entries.blocks[:, indices[:, None], indices]
            cov = ArrowMatrix(np.zeros((1, 1)), np.zeros((*blocks.shape[:2], 1)), blocks)
            return np.append(0, model.beta[model.coefficient_slices[self.index]]), cov
        beta, dense_cov = model.get_term_estimates(self.index)
        augment = np.eye(len(beta) + 1)[:, 1:]
        augment[0] = -means
        return augment @ beta, augment @ dense_cov @ augment.T
