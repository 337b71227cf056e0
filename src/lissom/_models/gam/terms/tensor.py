"""Tensor product smooths: `te(x, z)`, and the pure interaction `ti(x, z)`."""

from typing import override

from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.formula.arguments import Signature
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.model_matrix import compute_column_means
from lissom._models.gam.terms.marginal_basis import MarginalBasis, MarginOptions
from lissom._models.gam.terms.reparameterisation import centre_columns, orthonormalise_columns
from lissom._models.gam.terms.smooth import CUBIC_SELECTORS, MGCV_HINTS, SmoothTerm

_SIGNATURE = Signature(
    1,
    ("k", "lam", "by", "period", "knots"),
    keyword_hints=MGCV_HINTS,
    max_variable_count=3,
    selectors=CUBIC_SELECTORS,
)


class TensorTerm(SmoothTerm):
    """The product of marginal splines, with a penalty for each.

    Wood (2006), Low-rank scale-invariant tensor product smooths for generalized additive mixed
    models, Biometrics 62.
    """

    signatures = frozendict(te=_SIGNATURE)
    default_k = 5


class TensorInteractionTerm(TensorTerm):
    """The product of centred margins, which excludes their main effects and lower interactions.

    Wood (2017), Generalized Additive Models, section 5.6.3.
    """

    signatures = frozendict(ti=_SIGNATURE)
    is_pure_interaction = True

    @override
    @classmethod
    def build_margin(
        cls, x: Floats, options: MarginOptions, source: str, frame: ModelFrame
    ) -> MarginalBasis:
        margin = super().build_margin(x, options, source, frame)
        design_block = DesignBlock(margin.space.size, None, None, (margin.space,), (x,))
        mapping, shifts = centre_columns(margin.mapping, compute_column_means(design_block, len(x)))
        mapping, penalty = orthonormalise_columns(mapping, margin.penalty[1:], shifts)
        return margin._replace(mapping=mapping, penalty=penalty)
