"""Unpenalised bases: `ns(x)`, `bs(x)`, `poly(x, 3)` and `cut(x, 4)`."""

from typing import override

import numpy as np

from lissom._basis.kinds import BSplineBasis, NaturalBasis, PolynomialBasis, StepBasis
from lissom._input.arrays import read_values
from lissom._models.gam.formula.arguments import Signature
from lissom._models.gam.formula.expressions import evaluate_numeric, get_time_encoding
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.parametric import ParametricTerm
from lissom._models.gam.terms.term import Factor, TermSpec
from lissom._run.validation import InputError

_BASES = frozendict(ns=NaturalBasis, bs=BSplineBasis, poly=PolynomialBasis, cut=StepBasis)
_R_HINTS = frozendict(
    Boundary_knots="Pass them as boundary=.",
    breaks="Pass the interior breaks as cuts=.",
    raw="For plain powers, write x + I(x**2).",
)


def _create_signature(*parameters: str) -> Signature:
    return Signature(1, parameters, keyword_only=False, keyword_hints=_R_HINTS)


class BasisTerm(ParametricTerm):
    """A `Basis` of one variable, alone or as an operand of an interaction."""

    signatures = frozendict(
        ns=_create_signature("df", "knots", "boundary"),
        bs=_create_signature("df", "knots", "degree", "period", "boundary"),
        poly=_create_signature("degree"),
        cut=_create_signature("cuts"),
    )

    @override
    @classmethod
    def parse(cls, spec: TermSpec) -> TermSpec:
        function, options = spec.function, dict(spec.options)
        if len(parameters := cls.signatures[function].parameters) == 1 and not options:
            raise InputError(f"{function}() needs its {parameters[0]}, as in {function}(x, 3).")
        for name in options.keys() & {"knots", "cuts", "boundary"}:
            if np.asarray(options[name]).dtype.kind == "U":  # a formula has dates only as text
                options[name] = read_values(options[name], name)
        basis = _BASES[function](**options)
        return spec._replace(label=unescape_names(spec.source), options={"basis": basis})

    @override
    @classmethod
    def build_factor(cls, spec: TermSpec, frame: ModelFrame, use_contrasts: bool) -> Factor:
        (variable,) = spec.variables
        x = np.sort(evaluate_numeric(variable, frame))
        encoding = get_time_encoding(variable, frame.time_encodings)
        basis = spec.options["basis"]._fit_sorted(x, encoding)
        return Factor(
            BlockSpec(variables=spec.variables, spaces=(basis._space,)),
            basis._mapping,
            [f"{spec.label}[{name}]" for name in basis.names],
            basis._mapping.T @ basis._null_space_penalty @ basis._mapping,
        )
