"""Isotropic thin-plate splines: `s(x, z)`, and `s(x, bs="tp")`."""

from typing import override

import numpy as np

from lissom._models.gam.formula.arguments import Signature
from lissom._models.gam.formula.expressions import evaluate_numeric, is_factor
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.marginal_basis import check_span
from lissom._models.gam.terms.smooth import MGCV_HINTS, SmoothBasis, SmoothTerm
from lissom._models.gam.terms.term import TermSpec
from lissom._models.gam.terms.thin_plate_basis import (
    MAX_KNOTS,
    build_thin_plate_basis,
    list_monomials,
)
from lissom._run.validation import InputError, validate_integer
lazy from lissom._models.gam.effects import TermEffect

DEFAULT_PENALISED_COLUMNS = (8, 27, 100)  # in one, two and three dimensions, as in mgcv
MAX_ORDER = 4
SPAN_LIMIT = 1e15  # so that the squares of the radial functions stay within float64
MAX_SPREAD_RATIO = 10  # between standard deviations; above it, the summary suggests te()
_CUBIC_HINT = "It needs a cubic spline: s(x) of one variable, without bs='tp' or m."


class ThinPlateTerm(SmoothTerm):
    """A smooth whose penalty is invariant to rotation, for variables with a common unit."""

    signatures = frozendict(
        s=Signature(
            1,
            ("k", "df", "lam", "by", "m"),
            keyword_hints=MGCV_HINTS
            | dict.fromkeys(("shape", "knots"), _CUBIC_HINT)
            | {"period": "For a surface that is cyclic in one variable, use te(x, z)."},
            max_variable_count=3,
            selectors=frozendict(bs=("tp",), fx=(False, True)),
        )
    )

    @override
    @classmethod
    def parse(cls, spec: TermSpec) -> TermSpec:
        options, count = cls.parse_smoothness(spec.options, 1), len(spec.variables)
        # The penalty exists if 2m > count. The default also makes the gradient continuous.
        order = options.get("m", (count + 3) // 2)
        options["m"] = validate_integer(order, "m", count // 2 + 1, MAX_ORDER)
        nullity = len(list_monomials(count, order))
        k = options.get("k", nullity + DEFAULT_PENALISED_COLUMNS[count - 1])
        options["k"] = validate_integer(k, "k", nullity + 1, MAX_KNOTS)
        return spec._replace(options=options)

    @override
    @classmethod
    def build_basis(cls, spec: TermSpec, frame: ModelFrame) -> SmoothBasis:
        if len(spec.variables) > 1 and any(is_factor(source, frame) for source in spec.variables):
            raise InputError("For a curve for each level, write s(x, by=g) or fs(x, g).")
        xs = [evaluate_numeric(source, frame) for source in spec.variables]
        for x, source in zip(xs, spec.variables, strict=True):
            check_span(x.min(), x.max(), unescape_names(source), SPAN_LIMIT)
        basis, penalty, can_grow = build_thin_plate_basis(xs, spec.options["k"], spec.options["m"])
        block = BlockSpec(variables=spec.variables, thin_plate=basis)
        design_block = block.assemble_design_block((), (), xs)
        assert design_block.columns is not None
        mean_squares = np.einsum("ij,ij->j", *[design_block.columns] * 2) / frame.size
        mean_squares[mean_squares == 0] = 1  # a monomial that is 0 at every point
        mapping, penalties = np.diag(mean_squares**-0.5), (penalty / mean_squares)[None]
        return SmoothBasis(block, design_block, mapping, penalties, can_grow)

    @override
    def get_basis_monomials(self, block: BlockSpec) -> list[tuple[str, ...]]:
        assert block.thin_plate is not None
        return [tuple(block.variables[j] for j in each) for each in block.thin_plate.monomials]

    @override
    def get_summary_notes(self, effect: TermEffect) -> list[str]:
        notes, spreads = super().get_summary_notes(effect), [a.values.std() for a in effect.axes]
        if max(spreads) > MAX_SPREAD_RATIO * min(spreads):
            notes.append(
                f"{self.label} is isotropic, but the spreads of its variables differ by a factor "
                f"of {max(spreads) / min(spreads):.3g}: for different units, use te()."
            )
        return notes
