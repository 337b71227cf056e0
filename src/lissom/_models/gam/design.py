"""The design of a GAM: everything that follows from the formula, covariates and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lissom._kernels.glm import weight_dominance
from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.arrow_matrix import get_dense_terms
from lissom._models.gam.model_matrix import ModelMatrix, WorkingSums
from lissom._models.gam.solver.aliasing import Aliasing, find_aliased_columns, resolve_aliasing
from lissom._models.gam.solver.orthogonalization import orthogonalize_terms
from lissom._models.gam.solver.penalties import Penalties, collect_penalties
from lissom._models.gam.terms.block import BlockSpec, check_coefficient_count
from lissom._models.gam.terms.term import Term
from lissom._run.threads import Runner
from lissom._run.validation import InputError

MIN_ELIMINATED_SIZE = 64  # coefficients
MAX_ELIMINATED_TERMS = 32  # every pair of their penalties takes a pass over the levels
MAX_CROSS_PRODUCTS = 50_000_000  # a fit holds about ten arrays of this size


@dataclass(frozen=True, eq=False)
class AdditiveDesign:
    """Fitting does not change a design, so any number of responses can share one."""

    blocks: tuple[BlockSpec, ...]
    design_blocks: tuple[DesignBlock, ...]
    terms: tuple[Term, ...]
    matrix: ModelMatrix
    penalties: Penalties
    weights: Floats | None  # with dominant weights capped
    # If weights were capped: the weights with the dominant ones replaced by the median.
    typical_weights: Floats | None
    sums: WorkingSums  # X'WX under `weights`
    aliasing: Aliasing


def build_design(
    blocks: Sequence[BlockSpec],
    design_blocks: Sequence[DesignBlock],
    terms: Sequence[Term],
    weights: Floats | None,
    row_count: int,
    runner: Runner,
    allow_elimination: bool = True,
) -> AdditiveDesign:
    """From the result of `build_terms`: condition the columns, and collect the penalties."""
    if allow_elimination:
        terms = _eliminate_largest_factor(design_blocks, terms)
    dense_terms = get_dense_terms(terms)
    _check_sizes(terms)
    matrix = ModelMatrix(design_blocks, dense_terms, row_count, runner, caches_rows=True)
    sums = matrix.compute_gram(weights)
    if dense_terms and (
        transformed_terms := orthogonalize_terms(matrix, blocks, dense_terms, weights, sums)
    ):
        remaining = iter(transformed_terms)
        terms = [term if term.is_eliminated else next(remaining) for term in terms]
    elif len(dense_terms) == len(terms):
        return _complete_design(blocks, design_blocks, terms, weights, matrix, sums)
    return assemble_design(blocks, design_blocks, terms, weights, row_count, runner)


def assemble_design(
    blocks: Sequence[BlockSpec],
    design_blocks: Sequence[DesignBlock],
    terms: Sequence[Term],
    weights: Floats | None,
    row_count: int,
    runner: Runner,
) -> AdditiveDesign:
    """For terms that `build_design` has conditioned already, such as those of a fitted model."""
    matrix = ModelMatrix(design_blocks, terms, row_count, runner, caches_rows=True)
    sums = matrix.compute_gram(weights)
    return _complete_design(blocks, design_blocks, terms, weights, matrix, sums)


def _complete_design(
    blocks: Sequence[BlockSpec],
    design_blocks: Sequence[DesignBlock],
    terms: Sequence[Term],
    weights: Floats | None,
    matrix: ModelMatrix,
    sums: WorkingSums,
) -> AdditiveDesign:
    weights, typical_weights = cap_dominant_weights(matrix, weights)
    typical, dense = sums, matrix.partition.dense
    if typical_weights is not None:
        sums, typical = matrix.compute_gram(weights), matrix.compute_gram(typical_weights)
    penalties = collect_penalties(terms)
    unpenalised = np.flatnonzero(~penalties.is_penalised[dense])
    return AdditiveDesign(
        blocks=tuple(blocks),
        design_blocks=tuple(design_blocks),
        terms=tuple(terms),
        matrix=matrix,
        penalties=penalties,
        weights=weights,
        typical_weights=typical_weights,
        sums=sums,
        aliasing=resolve_aliasing(
            get_dense_terms(terms), unpenalised, typical.gram, typical.norm_bounds[dense]
        ),
    )


def _check_sizes(terms: Sequence[Term]) -> None:
    dense_size = sum(len(term.names) for term in terms if not term.is_eliminated)
    eliminated_size = sum(len(term.names) for term in terms) - dense_size
    check_coefficient_count(dense_size)
    level_size = sum(len(term.names) // term.level_count for term in terms if term.is_eliminated)
    if (dense_size + level_size) * eliminated_size > MAX_CROSS_PRODUCTS:
        raise InputError(
            f"The largest random factor has {eliminated_size:,} coefficients, and one level and "
            f"the other terms have {dense_size + level_size:,}, but the limit on their product is "
            f"{MAX_CROSS_PRODUCTS:,}. Use a smaller k, or factors with fewer levels."
        )


def _eliminate_largest_factor(
    design_blocks: Sequence[DesignBlock], terms: Sequence[Term]
) -> Sequence[Term]:
    """Mark the fully penalised terms of the grouping factor that has the most coefficients."""
    codes = {
        index: values
        for index, term in enumerate(terms)
        if term.level_count > 1
        and (values := design_blocks[term.block].codes) is not None
        and len(term.names) > 0
        and collect_penalties([term]).is_penalised.all()
    }
    groups = [
        [
            index
            for index, values in codes.items()
            if terms[index].level_count == terms[first].level_count
            and np.array_equal(values, codes[first])
        ]
        for first in codes
    ]
    sizes = [sum(len(terms[index].names) for index in group) for group in groups]
    if max(sizes, default=0) < MIN_ELIMINATED_SIZE:
        return terms
    group = groups[sizes.index(max(sizes))][:MAX_ELIMINATED_TERMS]
    return [replace(term, is_eliminated=index in group) for index, term in enumerate(terms)]


def cap_dominant_weights(
    matrix: ModelMatrix, weights: Floats | None
) -> tuple[Floats | None, Floats | None]:
    """Return `weights` and `typical_weights`. Only linearly independent rows are capped."""
    if weights is None:
        return None, None
    row_count, threshold, median, cap = weight_dominance.measure_dominant_weights(weights, weights)
    if 0 < row_count <= matrix.size:
        sums = matrix.compute_gram((weights > threshold).astype(np.float64))
        aliased, _ = find_aliased_columns(sums.gram, sums.norm_bounds[matrix.partition.dense])
        if len(sums.gram) - len(aliased) >= row_count:
            return np.minimum(weights, cap), np.where(weights > threshold, median, weights)
    return weights, None
