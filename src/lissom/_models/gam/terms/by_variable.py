"""How the `by` option of a smooth depends on the other terms of the formula."""

import numpy as np

from lissom._models.gam.formula.expressions import (
    evaluate_expression,
    get_interaction_operands,
    get_time_encoding,
    is_factor,
    strip_wrappers,
)
from lissom._models.gam.formula.model_frame import Categorical, ModelFrame
from lissom._models.gam.formula.parser import find_column_names, unescape_names
from lissom._models.gam.terms.parametric import ParametricTerm
from lissom._models.gam.terms.term import BuildContext, TermSpec
from lissom._run.validation import InputError


def is_by_factor(by: str, frame: ModelFrame) -> bool:
    """Return whether `by` selects a curve (labels or booleans), or else multiplies one."""
    return is_factor(by, frame) or np.asarray(evaluate_expression(by, frame)).dtype == bool


def get_main_effects(by: str, context: BuildContext) -> list[TermSpec]:
    """Return the main effect of a factor `by`, unless the model has it as a fixed or random term.

    Raise `InputError` if a numeric `by` is probably meant as a factor.
    """
    frame, name, column = context.frame, unescape_names(by), strip_wrappers(by)
    intercepts = (spec.term_type.get_random_intercept(spec, frame) for spec in context.specs)
    random_factors = set(map(strip_wrappers, filter(None, intercepts)))
    if is_by_factor(by, frame):
        operands = get_interaction_operands(column)
        has_main_effect = column in random_factors or any(
            spec.term_type is ParametricTerm
            and operands == frozenset().union(*map(get_interaction_operands, spec.variables))
            and all(is_by_factor(source, frame) for source in spec.variables)
            for spec in context.specs
        )
        return [] if has_main_effect else [ParametricTerm.create_spec(by)]
    if by in random_factors:
        raise InputError(
            f"{name!r} is a factor in re({name}), but a number in by={name}. Write "
            f"by=C({name}) for a curve for each level, or by=I({name}) to multiply by it."
        )
    check_multiplier(by, frame)
    return []


def check_multiplier(by: str, frame: ModelFrame) -> None:
    """Reject dates, whose origin is arbitrary."""
    if get_time_encoding(by, frame.time_encodings).dtype[0] == "M":
        name = unescape_names(by)
        raise InputError(
            f"by={name} holds dates, which cannot multiply a term. Write by=C({name}) for a curve "
            f"for each date, or by=I({name} - '2020-01-01') for the days since an origin."
        )


def has_reference_smooth(spec: TermSpec, context: BuildContext) -> bool:
    """Return whether `by` is ordered, and another term models its first level's curve.

    That term shares a column with `spec`, and has no ordered factor.
    """

    def is_ordered(source: str) -> bool:
        values = evaluate_expression(source, context.frame)
        return isinstance(values, Categorical) and values.ordered

    if "by" not in spec.options or not is_ordered(spec.options["by"]):
        return False
    columns = set(find_column_names(*spec.variables))
    return any(
        columns.intersection(find_column_names(*other.sources))
        and not any(map(is_ordered, other.sources))
        for other in context.specs
    )
