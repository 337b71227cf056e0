"""The difference between the curves or surfaces of two levels of a factor."""

from collections.abc import Iterator, Sequence
from typing import Any, override

import numpy as np

from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.analysis.design_rows import DesignRows, build_design_rows, compute_row_norms
from lissom._models.gam.effects import Effect, EffectAxis, build_axes, evaluate_block
from lissom._models.gam.formula.expressions import strip_wrappers
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.term_lookup import find_level_terms, find_term
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.term import Term
from lissom._result.prediction import Estimates
from lissom._run.validation import InputError


class LevelContrast(Effect):
    """The linear predictor at the level `first` minus that at `second`.

    It sums every term of the factor whose other variables are axes of the term `name`: curves,
    slopes and the main effect, fixed or random.
    """

    def __init__(self, model: AdditiveModel, name: str, first: object, second: object) -> None:
        term = model.terms[(find_level_terms(model, name) or [find_term(model, name)])[0]]
        block = model.blocks[term.block]
        if len(block.codings) != 1 or not (block.variables or block.multipliers):
            raise InputError(
                "compare_levels needs a term with a curve for each level of one factor, such as "
                f"s(x, by=g), fs(x, g) or x:g; got {name!r}."
            )
        *self._axes, factor = build_axes(model, block, model.sample.design_blocks[term.block])
        codes = np.concatenate([factor.encode([level], False) for level in (first, second)])
        if np.isnan(codes).any():
            raise InputError(f"The levels must not be missing; got {first!r} and {second!r}.")
        self.model, self.label = model, name
        self._source = strip_wrappers(block.codings[0].source)
        self._levels = block.codings[0].levels[codes.astype(np.int64)].tolist()

    @property
    @override
    def axes(self) -> list[EffectAxis]:
        return self._axes

    @override
    def build_rows(self, values: Sequence[Floats], nu: int) -> DesignRows:
        if nu and len(values) > 1:
            raise InputError(f"nu={nu} needs curves, but {self.label} has {len(values)} variables.")
        first, second = (
            build_design_rows(self.model, self._evaluate_terms(level, values, nu), len(values[0]))
            for level in self._levels
        )
        return first.subtract(second)

    @override
    def predict_values(self, values: Sequence[Floats], nu: int = 0) -> Estimates:
        model, rows = self.model, self.build_rows(values, nu)
        dense_beta, level_beta = model.posterior.split(model.beta)
        effect = rows.dense @ (model.coefficient_map @ dense_beta) + rows.levels @ level_beta
        se = model.sigma * compute_row_norms(*rows.compute_error_factors(model, model.posterior))
        null_components = rows.dense @ (model.coefficient_map @ model.null_space.T)
        se[model.find_inestimable_rows(np.vecdot(null_components, null_components))] = np.inf
        return Estimates(model.eta_scale * effect, se, model.scale[1])

    def _evaluate_terms(
        self, level: Any, values: Sequence[Floats], nu: int
    ) -> Iterator[tuple[int, Term, DesignBlock]]:
        columns = {axis.name: each for axis, each in zip(self.axes, values, strict=True)}
        blocks = [self._evaluate_block(block, level, columns, nu) for block in self.model.blocks]
        for index, term in enumerate(self.model.terms):
            if (block := blocks[term.block]) is not None:
                yield index, term, block

    def _evaluate_block(
        self, block: BlockSpec, level: Any, columns: dict[str, Floats], nu: int
    ) -> DesignBlock | None:
        """Return None for a block that takes no part in the contrast."""
        # A boolean's main effect is a number, not a factor.
        multipliers = [each for each in block.multipliers if strip_wrappers(each) != self._source]
        is_number = len(multipliers) < len(block.multipliers)
        sources = [strip_wrappers(coding.source) for coding in block.codings]
        names = [unescape_names(each) for each in (*block.variables, ":".join(multipliers)) if each]
        has_factor = sources == ([] if is_number else [self._source])
        if not has_factor or not columns.keys() >= set(names) or (nu and not names):
            return None
        values, ones = [columns[name] for name in names], np.ones(len(columns[self.axes[0].name]))
        if is_number:
            design_block = evaluate_block(block, values if multipliers else [*values, ones], nu)
            return design_block._replace(scale=design_block.scale * np.float64(level))
        code = block.codings[0].levels.tolist().index(level)
        return evaluate_block(block, [*values, code * ones], nu)
