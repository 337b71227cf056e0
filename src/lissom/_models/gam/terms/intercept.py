"""The intercept."""

from typing import override

import numpy as np

from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.term import BuildContext, BuiltBlock, Term, TermSpec


class InterceptTerm(Term):
    """A column of ones."""

    is_parametric = is_intercept = True

    @override
    @classmethod
    def build(cls, spec: TermSpec, context: BuildContext) -> BuiltBlock:
        context.spanned.add(frozenset())
        return BlockSpec(), BlockSpec().build_design_block(context.frame), [INTERCEPT]


INTERCEPT = InterceptTerm("Intercept", ("Intercept",), np.ones((1, 1)))
