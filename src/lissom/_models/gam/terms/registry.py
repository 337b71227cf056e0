"""The registry of term types, and the dispatch from a formula's terms to them."""

import ast
from collections import Counter
from functools import lru_cache

from lissom._models.gam.formula import parser
from lissom._models.gam.terms import (
    basis,
    factor_smooth,
    intercept,
    parametric,
    random_effect,
    smooth,
    tensor,
    thin_plate,
)
from lissom._models.gam.terms.term import Term, TermSpec
from lissom._run.validation import InputError

# A saved model stores each term's key, so the keys are part of the file format. Of the types
# that share a formula function, the first whose signature accepts a call is used.
TERM_TYPES: dict[str, type[Term]] = {
    "intercept": intercept.InterceptTerm,
    "fixed": parametric.ParametricTerm,
    "basis": basis.BasisTerm,
    "smooth": smooth.SmoothTerm,
    "tensor": tensor.TensorTerm,
    "tensor_interaction": tensor.TensorInteractionTerm,
    "thin_plate": thin_plate.ThinPlateTerm,
    "random": random_effect.RandomEffectTerm,
    "factor_smooth": factor_smooth.FactorSmoothTerm,
}


def get_term_functions() -> dict[str, list[type[Term]]]:
    """Return the term types that each formula function creates."""
    functions: dict[str, list[type[Term]]] = {}
    for term_type in TERM_TYPES.values():
        for name in term_type.signatures:
            functions.setdefault(name, []).append(term_type)
    return functions


@lru_cache(maxsize=256)
def parse_terms(formula: parser.Formula) -> tuple[TermSpec, ...]:
    """Return the terms of the right-hand side in order, after the intercept if there is one."""
    specs = [TermSpec(intercept.InterceptTerm, "1", "Intercept")] if formula.intercept else []
    for sources in formula.terms:
        factors = tuple(map(_parse_factor, sources))
        variables = tuple(source for factor in factors for source in factor.sources)
        interaction = parametric.ParametricTerm.create_spec(":".join(sources))
        interaction = interaction._replace(variables=variables, factors=factors)
        specs.append(interaction if len(factors) > 1 else factors[0])
    counts = Counter((spec.label, spec.options.get("by")) for spec in specs)
    return tuple(
        add_period_to_label(spec) if counts[spec.label, spec.options.get("by")] > 1 else spec
        for spec in specs
    )


def add_period_to_label(spec: TermSpec) -> TermSpec:
    """Distinguish a cycle from another smooth of the same variables."""
    period = spec.options.get("period")
    suffix = f",period={period})".replace(" ", "")
    return spec if period is None else spec._replace(label=spec.label.removesuffix(")") + suffix)


@lru_cache(maxsize=256)
def find_predictor_columns(formula: parser.Formula) -> tuple[str, ...]:
    """Return the column names that the right-hand side of `formula` uses."""
    sources = (source for spec in parse_terms(formula) for source in spec.sources)
    return parser.find_column_names(*sources, formula.offset)


def _select_term_type(function: str, call: ast.Call) -> type[Term]:
    """Return the first type that accepts `call`, or else the one whose error is most relevant."""

    def rank_mismatch(term_type: type[Term]) -> tuple[int, ...]:
        signature = term_type.signatures[function]
        selector, count = signature.find_mismatch(call), signature.count_variables(call)
        return selector == "bs", count not in signature.variable_counts, bool(selector), -count

    return min(get_term_functions()[function], key=rank_mismatch)


@lru_cache(maxsize=4096)
def _parse_factor(source: str) -> TermSpec:
    node = parser.parse_expression(source)
    name = parser.get_function_name(node)
    if not isinstance(node, ast.Call) or name not in get_term_functions():
        return parametric.ParametricTerm.create_spec(source)
    try:
        term_type = _select_term_type(name, node)
        variables, options = term_type.signatures[name].bind(node, name)
        label = parser.unescape_names(f"{name}({','.join(variables)})")
        return term_type.parse(TermSpec(term_type, source, label, variables, name, options))
    except (TypeError, ValueError) as error:
        raise InputError(f"In the term {parser.unescape_names(source)}: {error}") from None
