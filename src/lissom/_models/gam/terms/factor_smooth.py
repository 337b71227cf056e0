"""Random curves: `fs(x, g)`."""

from typing import override

import numpy as np

from lissom._basis.spaces import evaluate_space
from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.formula.arguments import Signature, broadcast_option
from lissom._models.gam.formula.expressions import evaluate_numeric, is_factor
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.model_matrix import compute_column_means
from lissom._models.gam.terms.block import BlockSpec, FactorCoding
from lissom._models.gam.terms.marginal_basis import (
    MarginalBasis,
    build_marginal_basis,
    parse_margin_options,
)
from lissom._models.gam.terms.random_effect import RandomEffectTerm
from lissom._models.gam.terms.smooth import MGCV_HINTS
from lissom._models.gam.terms.term import BuildContext, BuiltBlock, TermSpec

_PARAMETERS = ("k", "lam", "period", "knots")
_MGCV_SELECTORS = frozendict(bs=("fs",), xt=("cr", "cc"), m=(2,))
DEFAULT_K, MGCV_DEFAULT_K = 5, 10


class FactorSmoothTerm(RandomEffectTerm):
    """A cubic spline for each level. The levels share three penalties, which leave no null space.

    Pedersen, Miller, Simpson and Ross (2019), Hierarchical generalized additive models in
    ecology, PeerJ 7.
    """

    signatures = frozendict(
        fs=Signature(2, _PARAMETERS, keyword_hints=MGCV_HINTS),
        s=Signature(2, _PARAMETERS, keyword_hints=MGCV_HINTS, selectors=_MGCV_SELECTORS),
    )
    component_names = ("curvature", "intercept", "slope")  # a cyclic curve has no slope

    @override
    @classmethod
    def parse(cls, spec: TermSpec) -> TermSpec:
        options = {**spec.options, "bs": spec.options.get("xt")}
        default_k = DEFAULT_K if spec.function == "fs" else MGCV_DEFAULT_K
        (margin,) = parse_margin_options(options, 1, default_k)
        lam = broadcast_option(options, "lam", 2 if margin.period else 3)
        return spec._replace(options={**options, "margin": margin, "lam": lam})

    @override
    @classmethod
    def get_random_intercept(cls, spec: TermSpec, frame: ModelFrame) -> str:
        """The factor is the second variable, unless only the first has labels."""
        first, second = spec.variables
        return first if is_factor(first, frame) else second

    @override
    @classmethod
    def build(cls, spec: TermSpec, context: BuildContext) -> BuiltBlock:
        frame = context.frame
        factor = cls.get_random_intercept(spec, frame)
        source = spec.variables[factor == spec.variables[0]]
        x = evaluate_numeric(source, frame)
        margin = build_marginal_basis(x, spec.options["margin"], source, frame)
        coding, codes = FactorCoding.from_frame(factor, frame)
        block = BlockSpec((), (coding,), (source,), (margin.space,), allows_unseen_levels=True)
        size, level_count = len(margin.penalty), len(coding.levels)
        penalties = np.vstack([margin.penalty, np.eye(size)[margin.penalty == 0]])
        levels = coding.format_levels(spec.label, frame)
        term = cls(
            spec.label,
            tuple([f"{level}.{column}" for level in levels for column in range(1, size + 1)]),
            _separate_null_space(margin, x),
            penalties=np.tile(penalties, level_count),
            lam=spec.options["lam"],
            level_count=level_count,
        )
        return block, block.assemble_design_block((), [codes], [x]), [term]


def _separate_null_space(margin: MarginalBasis, x: Floats) -> Floats:
    """Return a mapping whose unpenalised columns have mean square 1 and are orthogonal to the rest.

    Both hold over `x`, so that the variance components do not depend on the knots.
    """
    space, mapping = margin.space, margin.mapping.copy()
    for j in np.flatnonzero(margin.penalty == 0):
        values = evaluate_space(space, x, 0, mapping[:, j : j + 1])[:, 0]
        design_block = DesignBlock(space.size, values, None, (space,), (x,))
        products = compute_column_means(design_block, len(x)) @ mapping
        mapping[:, j + 1 :] -= np.outer(mapping[:, j], products[j + 1 :] / products[j])
        mapping[:, j] /= np.sqrt(products[j])
    return mapping
