"""Penalised cubic regression splines: `s(x)`, optionally cyclic or `by` another variable."""

from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import chain, product
from math import prod
from typing import Any, ClassVar, NamedTuple, override

import numpy as np

from lissom._files.codecs import BOOL, Field
from lissom._kernels.records import DesignBlock, Floats, Indices
from lissom._models.constraints import read_constraints
from lissom._models.gam.diagnostics import has_residual_trend
from lissom._models.gam.formula.arguments import Options, Signature, broadcast_option
from lissom._models.gam.formula.expressions import evaluate_numeric
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.model_matrix import compute_column_means
from lissom._models.gam.terms import by_variable
from lissom._models.gam.terms.block import BlockSpec, FactorCoding, check_coefficient_count
from lissom._models.gam.terms.marginal_basis import (
    MarginalBasis,
    MarginOptions,
    build_marginal_basis,
    parse_margin_options,
)
from lissom._models.gam.terms.reparameterisation import centre_columns, penalise_null_space
from lissom._models.gam.terms.term import BuildContext, BuiltBlock, Term, TermSpec
from lissom._run.validation import InputError, check_range
lazy from lissom._models.gam.effects import TermEffect

MGCV_HINTS = frozendict(
    bs="The bases are 'cr', 'cc' with period=, and in s() also 'tp', 're' and 'fs'. For 'ts' or "
    "'cs', pass select=True to gam. For 'ps' or 'bs', omit bs.",
    m="Cubic splines penalise the second derivative. For another order, write s(x, bs='tp', m=1).",
    sp="Pass the smoothing parameter as lam=, which is sp divided by the smooth's S.scale.",
    fx="For no penalty, pass lam=0.",
    id="For curves of a shared smoothness, one for each level, write fs(x, g).",
    d="Every margin has one variable: write te(x, z, u).",
    xt="The basis of fs(x, g) is 'cr', or 'cc' with period=.",
)
CUBIC_SELECTORS = frozendict(bs=("cr", "cc"), m=(2,), fx=(False, True))
MAX_EDF_FRACTION = 0.9  # of the coefficient count; above it, the summary suggests a larger k


class SmoothBasis(NamedTuple):
    """A smooth before `by` and centring. The fields are those of `Term`."""

    block: BlockSpec
    design_block: DesignBlock
    mapping: Floats  # the first column is the constant, unless the type `is_pure_interaction`
    penalties: Floats
    can_add_knots: bool


@lru_cache(maxsize=256)
def _name_columns(label: str, count: int) -> tuple[str, ...]:
    return tuple(f"{label}.{column + 1}" for column in range(count))


@dataclass(frozen=True, eq=False)
class SmoothTerm(Term):
    """A penalised spline. A factor as `by` gives one term for each level, in a shared block.

    `build_basis` forms the Kronecker product of one marginal basis for each variable, so that
    subclasses may have several.
    """

    signatures = frozendict(
        s=Signature(
            1,
            ("k", "df", "lam", "by", "period", "knots", "shape"),
            keyword_hints=MGCV_HINTS,
            variable_hint=" For a surface of cubic splines, use te(x, z).",
            selectors=CUBIC_SELECTORS,
        )
    )
    stored_fields = frozendict(can_grow=Field(BOOL, "can_add_knots"))
    default_k: ClassVar[int] = 20

    can_add_knots: bool = False  # whether the data have more distinct values than k

    @override
    @classmethod
    def parse(cls, spec: TermSpec) -> TermSpec:
        options = cls.parse_smoothness(spec.options, len(spec.variables))
        if "shape" in options and "period" in options:
            raise InputError("shape cannot be combined with period.")
        options["margins"] = parse_margin_options(options, len(spec.variables), cls.default_k)
        options["shape"] = read_constraints(options.get("shape"), None)
        return spec._replace(options=options)

    @staticmethod
    def parse_smoothness(options: Options, penalty_count: int) -> dict[str, Any]:
        """Return `options` with `df`, and with a `lam` for each penalty."""
        names = [name for name in ("df", "lam", "fx") if options.get(name, False) is not False]
        if len(names) > 1:
            raise InputError(f"Pass {names[0]} or {names[1]}, not both.")
        if names == ["fx"]:
            is_fixed = broadcast_option(options, "fx", penalty_count)
            options = {**options, "lam": [0 if each else None for each in is_fixed]}
        (df,) = broadcast_option(options, "df", 1)
        return {**options, "df": df, "lam": broadcast_option(options, "lam", penalty_count)}

    @override
    @classmethod
    def get_implied_specs(cls, spec: TermSpec, context: BuildContext) -> list[TermSpec]:
        by = spec.options.get("by")
        return [] if by is None else by_variable.get_main_effects(by, context)

    @classmethod
    def build_margin(
        cls, x: Floats, options: MarginOptions, source: str, frame: ModelFrame
    ) -> MarginalBasis:
        return build_marginal_basis(x, options, source, frame)

    @classmethod
    def build_basis(cls, spec: TermSpec, frame: ModelFrame) -> SmoothBasis:
        check_coefficient_count(prod(min(each.k, frame.size) for each in spec.options["margins"]))
        xs = [evaluate_numeric(source, frame) for source in spec.variables]
        margins = (
            cls.build_margin(x, options, source, frame)
            for x, options, source in zip(xs, spec.options["margins"], spec.variables, strict=True)
        )
        spaces, mappings, diagonals, can_add_knots = zip(*margins, strict=True)
        block = BlockSpec(variables=spec.variables, spaces=spaces)
        check_coefficient_count(block.size)
        penalties = diagonals[0][None]
        for diagonal in diagonals[1:]:  # the Kronecker products with identity matrices
            last = np.tile(diagonal, penalties.shape[1])
            penalties = np.vstack([penalties.repeat(len(diagonal), axis=1), last])
        design_block = block.assemble_design_block((), (), xs)
        return SmoothBasis(
            block, design_block, reduce(np.kron, mappings), penalties, any(can_add_knots)
        )

    @override
    @classmethod
    def build(cls, spec: TermSpec, context: BuildContext) -> BuiltBlock:
        frame, options, by = context.frame, spec.options, spec.options.get("by")
        block, design_block, mapping, penalties, can_add_knots = cls.build_basis(spec, frame)
        labels = [spec.label if by is None else f"{spec.label}:{unescape_names(by)}"]
        is_multiplied = by is not None and not by_variable.is_by_factor(by, frame)
        shifts = np.zeros(mapping.shape[1])
        if not (is_multiplied or cls.is_pure_interaction):
            means = compute_column_means(design_block, frame.size)
            (mapping, shifts), penalties = centre_columns(mapping, means), penalties[:, 1:]
        if by is not None and is_multiplied:
            block = replace(block, multipliers=(by,))
            design_block = design_block._replace(scale=evaluate_numeric(by, frame))
        elif by is not None:
            coding, codes = FactorCoding.from_frame(by, frame)
            block = replace(block, codings=(coding,))
            check_coefficient_count(block.size)
            design_block = design_block._replace(size=block.size, codes=codes)
            labels = coding.format_levels(labels[0], frame)
        lam, df = options["lam"], options["df"]
        if df is not None:
            check_range(df, "df", int(np.sum(~penalties.any(axis=0))))
        elif context.select and None in lam and not penalties.any(axis=0).all():
            mapping, penalties = penalise_null_space(mapping, penalties, shifts)
            lam = (*lam, None)
        first_level = int(by_variable.has_reference_smooth(spec, context))
        terms: list[Term] = [
            cls(
                label,
                _name_columns(label, mapping.shape[1]),
                mapping,
                first=level * len(mapping),
                penalties=penalties,
                lam=lam,
                df=df,
                shape=options.get("shape"),
                can_add_knots=can_add_knots,
            )
            for level, label in enumerate(labels[first_level:], first_level)
        ]
        return block, design_block, terms

    def get_basis_monomials(self, block: BlockSpec) -> list[tuple[str, ...]]:
        """Return the variables that multiply to each unpenalised column of the `SmoothBasis`."""
        constant = [] if self.is_pure_interaction else [()]
        pairs = zip(block.variables, block.periods, strict=True)
        margins = [constant if period else [*constant, (variable,)] for variable, period in pairs]
        return [tuple(chain(*powers)) for powers in product(*margins)]

    @override
    def get_monomials(self, block: BlockSpec) -> list[tuple[str, ...]]:
        if self.penalties is not None and self.penalties.any(axis=0).all():
            return []
        monomials = (block.multipliers + each for each in self.get_basis_monomials(block))
        return list(filter(None, monomials))  # centring has removed the constant

    @override
    def restrict_block(self, block: BlockSpec) -> BlockSpec:
        """The effect is that at the term's level of `by`, or at `by` = 1."""
        return replace(block, multipliers=(), codings=())

    @override
    def get_rows(self, design_block: DesignBlock) -> Indices | slice:
        if design_block.codes is None:
            return slice(None)
        return np.flatnonzero(design_block.codes == self.first // len(self.mapping))

    @override
    def get_summary_notes(self, effect: TermEffect) -> list[str]:
        if not self.can_add_knots or self.df is not None or set(self.lam) != {None}:
            return []
        is_too_small = effect.edf > MAX_EDF_FRACTION * len(self.names) or (
            len(effect.axes) == 1
            and has_residual_trend(effect.model, effect.rows, effect.axes[0].wrap_values())
        )
        return [f"k looks too small for {self.label}: try doubling it."] if is_too_small else []
