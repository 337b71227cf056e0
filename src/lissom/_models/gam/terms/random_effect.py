"""Random intercepts and slopes: `re(g)`, `re(a:b)` and `re(g, by=x)`."""

import ast
from dataclasses import replace
from typing import override

import numpy as np

from lissom._basis.spaces import evaluate_space
from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.formula.arguments import Signature, broadcast_option
from lissom._models.gam.formula.expressions import evaluate_numeric, is_factor
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import parse_expression, unescape_names
from lissom._models.gam.terms.block import BlockSpec, FactorCoding
from lissom._models.gam.terms.by_variable import check_multiplier
from lissom._models.gam.terms.smooth import MGCV_HINTS
from lissom._models.gam.terms.term import BuildContext, BuiltBlock, Term, TermSpec
from lissom._run.validation import InputError


class RandomEffectTerm(Term):
    """A column for each level, with a ridge penalty: the variance is scale / lam."""

    signatures = frozendict(
        re=Signature(1, ("lam", "by")),
        s=Signature(
            1,
            ("lam", "by", "k"),  # mgcv ignores k here
            keyword_hints=MGCV_HINTS,
            max_variable_count=3,
            selectors=frozendict(bs=("re",)),
        ),
    )
    is_random = True

    @override
    @classmethod
    def parse(cls, spec: TermSpec) -> TermSpec:
        match parse_expression(spec.variables[0]):
            case ast.BinOp(ast.Name(), ast.Div(), ast.Name()) | ast.BinOp(op=ast.BitOr()):
                raise InputError(
                    "The grouping factor is ambiguous. Write re(a) + re(a:b) for nested factors, "
                    "re(g, by=x) for random slopes, or I() around arithmetic."
                )
        return spec._replace(
            options={**spec.options, "lam": broadcast_option(spec.options, "lam", 1)}
        )

    @override
    @classmethod
    def get_random_intercept(cls, spec: TermSpec, frame: ModelFrame) -> str | None:
        factor, multipliers = _split_variables(spec, frame)
        return None if multipliers else factor

    @override
    @classmethod
    def build(cls, spec: TermSpec, context: BuildContext) -> BuiltBlock:
        frame, by = context.frame, spec.options.get("by")
        factor, multipliers = _split_variables(spec, frame)
        if by is not None and is_factor(by, frame):
            names = unescape_names(f"{factor}:{by}")
            raise InputError(
                f"by must be a number. For a combination of factors, write re({names})."
            )
        for source in multipliers:
            check_multiplier(source, frame)
        coding, codes = FactorCoding.from_frame(factor, frame)
        block = BlockSpec(multipliers, (coding,), allows_unseen_levels=True)
        label = spec.label if by is None else f"{spec.label}:{unescape_names(by)}"
        term = cls(
            label,
            tuple(coding.format_levels(label, frame)),
            np.ones((1, 1)),
            penalties=np.ones((1, block.size)),
            lam=spec.options["lam"],
            level_count=block.size,
        )
        values = [evaluate_numeric(source, frame) for source in multipliers]
        return block, block.assemble_design_block(values, [codes], ()), [term]

    @override
    def restrict_block(self, block: BlockSpec) -> BlockSpec:
        """The effect of a random slope is the slope itself."""
        return replace(block, multipliers=())

    @override
    def compute_unseen_level_variance(
        self, design_block: DesignBlock, lam: tuple[float, ...]
    ) -> Floats | float:
        if (multipliers := design_block.unseen_scale) is None:
            return 0.0
        assert self.penalties is not None
        rows = np.ones((1, 1))
        if design_block.spaces:
            rows = evaluate_space(design_block.spaces[0], design_block.xs[0], 0, self.mapping)
        diagonals = self.penalties[:, : rows.shape[1]]  # of one level
        with np.errstate(divide="ignore", invalid="ignore"):  # lam may be 0 or infinite
            precisions = np.where(diagonals > 0, np.array(lam)[:, None] * diagonals, 0).sum(axis=0)
            variances = multipliers**2 * (rows**2 @ (1 / precisions))
        return np.asarray(np.where(multipliers != 0, variances, 0))


def _split_variables(spec: TermSpec, frame: ModelFrame) -> tuple[str, tuple[str, ...]]:
    """Return the expression of the grouping factor, and those that multiply its indicators."""
    factors = _split_interaction(parse_expression(spec.variables[0]))
    multipliers: list[str] = []
    if len(spec.variables) > 1:  # as in mgcv, where the types decide
        factors = [source for source in spec.variables if is_factor(source, frame)]
        multipliers = [source for source in spec.variables if source not in factors]
        if not factors:
            raise InputError(
                "Every variable holds numbers, so the grouping factor is ambiguous. Write "
                "re(g, by=x) for random slopes, or re(a:b) for a combination of factors."
            )
    if "by" in spec.options:
        multipliers.append(spec.options["by"])
    factor = factors[0] if len(factors) == 1 else f"interaction({', '.join(factors)})"
    return factor, tuple(multipliers)


def _split_interaction(node: ast.expr) -> list[str]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return _split_interaction(node.left) + _split_interaction(node.right)
    return [ast.unparse(node)]
