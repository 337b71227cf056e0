"""The base class of term types, and the records that its methods exchange."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lissom._files.codecs import Codec, Field
from lissom._kernels.records import DesignBlock, Floats, Indices, ShapeConstraints
from lissom._models.gam.formula.arguments import Options, Signature
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.terms.block import BlockSpec
from lissom._run.validation import InputError
lazy from lissom._models.gam.effects import TermEffect

type BuiltBlock = tuple[BlockSpec, DesignBlock, list[Term]]


class TermSpec(NamedTuple):
    """A term of a formula, parsed without data. Expressions have escaped column names."""

    term_type: type[Term]
    source: str
    label: str
    variables: tuple[str, ...] = ()
    function: str = ""
    options: Options = frozendict()
    factors: tuple[TermSpec, ...] = ()  # of an interaction

    @property
    def sources(self) -> tuple[str, ...]:
        """Every expression that the term evaluates."""
        return (*self.variables, self.options["by"]) if "by" in self.options else self.variables


class BuildContext(NamedTuple):
    frame: ModelFrame
    specs: list[TermSpec]  # of the whole model
    spanned: set[frozenset[str]]  # the products of factors that the terms built so far span
    select: bool = False  # whether smooths penalise their null spaces too


class Factor(NamedTuple):
    """One operand of a parametric interaction. The fields are those of `Term`."""

    block: BlockSpec
    mapping: Floats
    names: list[str]
    null_space_penalty: Floats | None = None


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """A group of coefficients with one row in the summary, one test and one panel.

    A term type is a subclass that is listed in `registry.TERM_TYPES`. It must define `build`,
    and `signatures` if a formula function creates it. The other methods have general defaults.
    """

    signatures: ClassVar[Mapping[str, Signature]] = frozendict()  # by formula function
    stored_fields: ClassVar[Mapping[str, Codec | Field]] = frozendict()  # of a subclass's fields
    is_parametric: ClassVar[bool] = False  # unpenalised; built first, in sequence
    is_intercept: ClassVar[bool] = False
    is_random: ClassVar[bool] = False  # counts as noise in the tests of other terms
    is_pure_interaction: ClassVar[bool] = False  # sums to 0 along each of its variables
    component_names: ClassVar[tuple[str, ...]] = ("",)  # of a random term, one for each penalty

    label: str
    names: tuple[str, ...]  # of the coefficients
    mapping: Floats  # from the coefficients to the block's columns, starting at column `first`
    block: int = 0  # an index into the model's blocks, which `build_terms` assigns
    first: int = 0
    penalties: Floats | None = None  # a row for the diagonal of each penalty matrix
    lam: tuple[float | None, ...] = ()  # for each penalty; None if it is to be estimated
    df: float | None = None  # the target effective degrees of freedom
    null_space_penalty: Floats | None = None  # determines unidentifiable coefficients
    # If set, the fitted columns are these combinations of the columns up to the term's last.
    transform: Floats | None = None
    # `mapping` is repeated along the diagonal for this many levels; `names` covers all of them.
    level_count: int = 1
    is_eliminated: bool = False  # whether the solver removes the term by a Schur complement
    shape: ShapeConstraints | None = None

    @classmethod
    def parse(cls, spec: TermSpec) -> TermSpec:
        """Validate `spec.options`, and fill in their defaults."""
        return spec

    @classmethod
    def get_implied_specs(cls, spec: TermSpec, context: BuildContext) -> list[TermSpec]:
        """Return the terms that `spec` requires and `context.specs` lacks."""
        return []

    @classmethod
    def get_random_intercept(cls, spec: TermSpec, frame: ModelFrame) -> str | None:
        """Return the factor for each level of which the term has a random intercept, if any."""
        return None

    @classmethod
    @abstractmethod
    def build(cls, spec: TermSpec, context: BuildContext) -> BuiltBlock:
        """Return the block, its values on the training rows, and the terms that share it."""

    @classmethod
    def build_factor(cls, spec: TermSpec, frame: ModelFrame, use_contrasts: bool) -> Factor:
        """Build an operand of an interaction. `use_contrasts` omits a factor's first level."""
        raise InputError(
            f"{spec.label} cannot be part of an interaction with : or *. Use s(x, by=z) or "
            "te(x, z)."
        )

    def get_monomials(self, block: BlockSpec) -> list[tuple[str, ...]]:
        """Return the expressions that multiply to each unpenalised column; see `overlap`."""
        return []

    def restrict_block(self, block: BlockSpec) -> BlockSpec:
        """Return the part of `block` whose expressions are the axes of the partial effect."""
        return block

    def get_rows(self, design_block: DesignBlock) -> Indices | slice:
        """Return the training rows that the term applies to."""
        return slice(None)

    def compute_unseen_level_variance(
        self, design_block: DesignBlock, lam: tuple[float, ...]
    ) -> Floats | float:
        """Return the variance, at scale 1, that each row has from a level unseen in training."""
        return 0.0

    def get_summary_notes(self, effect: TermEffect) -> list[str]:
        return []
