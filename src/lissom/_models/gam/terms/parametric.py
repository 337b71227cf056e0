"""Unpenalised numbers, factors and their interactions: `x`, `g`, `x:g`."""

from functools import reduce
from itertools import product
from typing import override

import numpy as np

from lissom._models.gam.formula.expressions import is_factor
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.terms.block import BlockSpec, FactorCoding, check_coefficient_count
from lissom._models.gam.terms.term import BuildContext, BuiltBlock, Factor, Term, TermSpec
from lissom._run.validation import InputError


class ParametricTerm(Term):
    """A product of one or more operands, each of which its own term type builds.

    A factor has treatment contrasts if the model spans the term without that factor, as in R
    (Chambers and Hastie, 1992, Statistical Models in S, section 2.4.1).
    """

    is_parametric = True

    @classmethod
    def create_spec(cls, source: str) -> TermSpec:
        return TermSpec(cls, source, unescape_names(source), (source,))

    @override
    @classmethod
    def build_factor(cls, spec: TermSpec, frame: ModelFrame, use_contrasts: bool) -> Factor:
        if not is_factor(spec.source, frame):
            return Factor(BlockSpec(multipliers=spec.variables), np.ones((1, 1)), [spec.label])
        coding, first = FactorCoding.from_frame(spec.source, frame)[0], int(use_contrasts)
        check_coefficient_count(len(coding.levels))
        names = coding.format_levels(spec.label, frame)
        return Factor(BlockSpec(codings=(coding,)), np.eye(len(names))[:, first:], names[first:])

    @override
    @classmethod
    def build(cls, spec: TermSpec, context: BuildContext) -> BuiltBlock:
        operands, factors = spec.factors or (spec,), []
        sources = frozenset(operand.source for operand in operands)
        for operand in operands:
            margin = sources - {operand.source}
            factor = operand.term_type.build_factor(
                operand, context.frame, margin in context.spanned
            )
            factors.append(factor)
            if factor.block.codings:
                context.spanned.add(margin)
        context.spanned.add(sources)
        # The kernel orders a block's columns by level, and then by basis function.
        factors.sort(key=lambda factor: (not factor.block.codings, not factor.block.spaces))
        blocks, mappings, names, penalties = zip(*factors, strict=True)
        block = reduce(BlockSpec.multiply, blocks)
        if len(block.spaces) > 2:
            raise InputError(f"A term may multiply 2 bases, but this has {len(block.spaces)}.")
        check_coefficient_count(block.size)
        term = cls(
            spec.label,
            tuple(map(":".join, product(*names))),
            reduce(np.kron, mappings),
            null_space_penalty=penalties[0] if len(block.spaces) == 1 else None,
        )
        return block, block.build_design_block(context.frame), [term]

    @override
    def get_monomials(self, block: BlockSpec) -> list[tuple[str, ...]]:
        return [block.multipliers + block.variables]
