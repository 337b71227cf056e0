"""Building the blocks and terms of a formula from its training data."""

from collections import Counter
from dataclasses import replace

from lissom._kernels.records import DesignBlock
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import Formula
from lissom._models.gam.terms.block import BlockSpec, check_coefficient_count
from lissom._models.gam.terms.centring import centre_multipliers
from lissom._models.gam.terms.registry import parse_terms
from lissom._models.gam.terms.term import BuildContext, BuiltBlock, Term, TermSpec
from lissom._run.threads import Runner
from lissom._run.validation import InputError

MAX_SERIAL_ROWS = 20_000


def build_terms(
    formula: Formula, frame: ModelFrame, runner: Runner, select: bool = False
) -> tuple[list[BlockSpec], list[DesignBlock], list[Term]]:
    """Return the blocks, their values on the rows of `frame`, and the terms.

    Parametric terms come first, by interaction order. The others follow in formula order.
    With `select`, smooths penalise their null spaces too.
    """
    context, block_sizes = BuildContext(frame, list(parse_terms(formula)), set(), select), []
    for spec in context.specs:  # including those that the loop appends
        context.specs.extend(spec.term_type.get_implied_specs(spec, context))

    def build_block(spec: TermSpec) -> BuiltBlock:
        try:
            built = spec.term_type.build(spec, context)
        except (TypeError, ValueError) as error:
            error_type = TypeError if isinstance(error, TypeError) else InputError
            raise error_type(f"In the term {spec.label}: {error}") from None
        if not spec.term_type.is_random:  # the solver may eliminate those
            block_sizes.append(built[0].size)
        check_coefficient_count(sum(block_sizes))  # now, before later blocks exhaust the memory
        return built

    parametric = [spec for spec in context.specs if spec.term_type.is_parametric]
    penalised = [spec for spec in context.specs if not spec.term_type.is_parametric]
    built = [build_block(spec) for spec in sorted(parametric, key=lambda spec: len(spec.factors))]
    if frame.size > MAX_SERIAL_ROWS:
        built += runner.quiet.map_items(build_block, penalised, "terms")
    else:
        built += map(build_block, penalised)
    blocks, design_blocks = [each[0] for each in built], [each[1] for each in built]
    terms = [replace(term, block=index) for index, each in enumerate(built) for term in each[2]]
    for label, count in Counter(term.label for term in terms).items():
        if count > 1:
            raise InputError(f"The formula has the term {label} twice.")
    centre_multipliers(blocks, design_blocks, terms)
    return blocks, design_blocks, terms
