"""Blocks of the model matrix: row-wise Kronecker products of numbers, factors and bases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lissom._basis.knots import format_values
from lissom._input.frames import suggest_name
from lissom._input.groups import reorder_levels
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.records import DesignBlock, Floats, FunctionSpace, Indices
from lissom._models.gam.formula.expressions import (
    evaluate_categorical,
    evaluate_numeric,
    get_time_encoding,
)
from lissom._models.gam.formula.model_frame import Categorical, ModelFrame
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.terms.thin_plate_basis import ThinPlateBasis
from lissom._run.limits import MAX_GAM_COEFFICIENTS
from lissom._run.status import emit_fit_warning
from lissom._run.validation import InputError


def check_coefficient_count(count: int) -> None:
    if count > MAX_GAM_COEFFICIENTS:
        raise InputError(
            f"The model needs {count:,} coefficients or more, but the limit is "
            f"{MAX_GAM_COEFFICIENTS:,}. Use a smaller k, or factors with fewer levels. The random "
            "terms of the largest grouping factor are exempt, but not with correlation='ar1'."
        )


class FactorCoding(NamedTuple):
    """A factor's expression and its training levels. Levels that are times are stored as days."""

    source: str
    levels: NDArray[Any]

    @classmethod
    def from_frame(cls, source: str, frame: ModelFrame) -> tuple[Self, Indices]:
        """Return the coding of the training rows, and each row's index in its levels."""
        factor = evaluate_categorical(source, frame).drop_unused_levels()
        codes, levels = factor.codes, factor.levels
        if factor.reference is not None:
            index = cls(source, levels)._find_level(factor.reference, frame)
            codes, levels = reorder_levels(
                codes, levels, np.r_[index, :index, index + 1 : len(levels)]
            )
        return cls(source, levels), np.ascontiguousarray(codes, np.int64)

    def _find_level(self, level: Any, frame: ModelFrame) -> int:
        """Return the index of a level, which may be given as its text."""
        texts = self._format_values(frame)
        for choices in (texts, self.levels.tolist()):
            if level in choices:
                return choices.index(level)
        raise InputError(f"ref={level!r} is not a level of the rows. {suggest_name(level, texts)}")

    def _format_values(self, frame: ModelFrame) -> list[str]:
        if self.levels.dtype.kind in "iuU":  # the common case, for which this is much faster
            return list(map(str, self.levels.tolist()))
        return format_values(
            get_time_encoding(self.source, frame.time_encodings).decode(self.levels)
        )

    def format_levels(self, prefix: str, frame: ModelFrame) -> list[str]:
        """Return "prefix[level]" for each level."""
        return [f"{prefix}[{level}]" for level in self._format_values(frame)]

    def encode(self, values: Categorical, encoding: TimeEncoding, allow_unseen: bool) -> Indices:
        """Return each row's index in `levels`; with `allow_unseen`, -1 for a new level."""
        values, name = values.drop_unused_levels(), unescape_names(self.source)
        indices = {level: index for index, level in enumerate(self.levels.tolist())}
        codes = np.array([indices.get(level, -1) for level in values.levels.tolist()], np.int64)
        if len(unseen := values.levels[codes < 0]):
            levels, choices = unseen.tolist(), list(indices)
            if encoding.is_time and unseen.dtype.kind == "f":
                levels, choices = (format_values(encoding.decode(v)) for v in (unseen, self.levels))
            level_strings = set(map(str, choices))
            for level in levels:
                # The level "7" where the fit had 7 indicates a wrong dtype, not a new level.
                if not allow_unseen or str(level) in level_strings:
                    raise InputError(
                        f"The level {level!r} of {name!r} was not in the fit. "
                        f"{suggest_name(level, choices)}"
                    )
            emit_fit_warning(
                f"{len(levels):,} level(s) of {name!r} were not in the fit, such as "
                f"{', '.join(map(repr, levels[:3]))}. Their random effect is predicted as 0, and "
                "standard errors include its variance."
            )
        return codes[values.codes]


@dataclass(frozen=True, eq=False)
class BlockSpec:
    """The definition of a block, from which its `DesignBlock` is evaluated on any rows."""

    multipliers: tuple[str, ...] = ()  # numeric expressions that scale each row
    codings: tuple[FactorCoding, ...] = ()
    variables: tuple[str, ...] = ()  # the argument of each space
    spaces: tuple[FunctionSpace, ...] = ()
    centre: float = 0.0  # subtracted from the product of the multipliers; see `centring`
    allows_unseen_levels: bool = False  # rows with such levels are 0
    thin_plate: ThinPlateBasis | None = None  # of all the variables, in place of `spaces`

    @property
    def level_counts(self) -> tuple[int, ...]:
        return tuple([len(coding.levels) for coding in self.codings])

    @cached_property
    def size(self) -> int:
        bases = self.spaces if self.thin_plate is None else (self.thin_plate,)
        return prod([basis.size for basis in bases], start=prod(self.level_counts))

    @property
    def periods(self) -> tuple[float, ...]:
        """For each variable: its period, or 0."""
        return tuple(space.period for space in self.spaces) or (0,) * len(self.variables)

    @property
    def sources(self) -> tuple[str, ...]:
        return *self.multipliers, *self.variables, *(coding.source for coding in self.codings)

    def multiply(self, other: BlockSpec) -> BlockSpec:
        """Return the interaction of two uncentred blocks."""
        return BlockSpec(
            self.multipliers + other.multipliers,
            self.codings + other.codings,
            self.variables + other.variables,
            self.spaces + other.spaces,
        )

    def build_design_block(self, frame: ModelFrame) -> DesignBlock:
        """Evaluate the block on the rows of `frame`."""
        multipliers = [evaluate_numeric(source, frame) for source in self.multipliers]
        codes = [
            coding.encode(
                evaluate_categorical(coding.source, frame),
                get_time_encoding(coding.source, frame.time_encodings),
                self.allows_unseen_levels,
            )
            for coding in self.codings
        ]
        xs = [evaluate_numeric(source, frame) for source in self.variables]
        return self.assemble_design_block(multipliers, codes, xs)

    def assemble_design_block(
        self, multipliers: Sequence[Floats], codes: Sequence[Indices], xs: Sequence[Floats]
    ) -> DesignBlock:
        """Combine evaluated multipliers, level codes (-1 if unseen) and variables."""
        scale = None
        if multipliers:
            with np.errstate(over="ignore"):
                scale = np.prod(multipliers, axis=0) - self.centre
        cells = np.ravel_multi_index(codes, self.level_counts, mode="clip") if codes else None
        unseen_scale = None
        if self.allows_unseen_levels and (is_unseen := codes[0] < 0).any():
            scale = np.ones(len(is_unseen)) if scale is None else scale
            scale, unseen_scale = np.where(is_unseen, 0, scale), np.where(is_unseen, scale, 0)
        columns = None if self.thin_plate is None else self.thin_plate.evaluate(xs)
        return DesignBlock(self.size, scale, cells, self.spaces, tuple(xs), columns, unseen_scale)
