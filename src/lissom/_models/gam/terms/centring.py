"""Centring the multiplier of a term such as x or x:g, and undoing that in the coefficients.

If x is far from 0, x:g is nearly collinear with g, and X'WX loses their difference to rounding.
The fit therefore uses (x - centre):g wherever the other terms make that an equivalent model.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.model_matrix import get_coefficient_slices, get_transform
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.term import Term
from lissom._run.validation import COLUMN_LIMIT, check_magnitude

# An interaction's multiplier is centred only if abs(midrange) exceeds this many half-ranges.
CENTRING_THRESHOLD = 10


def centre_multipliers(
    blocks: list[BlockSpec], design_blocks: list[DesignBlock], terms: Sequence[Term]
) -> None:
    """Check the multipliers' magnitudes, and replace the blocks that can be centred in place."""
    for index, term in enumerate(terms):
        block, design_block = blocks[term.block], design_blocks[term.block]
        if design_block.scale is None:
            continue
        low, high = float(design_block.scale.min()), float(design_block.scale.max())
        if magnitude := max(-low, high):
            check_magnitude(magnitude, f"The largest absolute value of {term.label}", COLUMN_LIMIT)
        if not (term.is_parametric and term.names):
            continue
        centre = (low + high) / 2
        if (block.size == 1 and terms[0].is_intercept) or (
            abs(centre) > CENTRING_THRESHOLD * (high - centre)
            and find_equivalent_coefficients(index, blocks, terms) is not None
        ):
            blocks[term.block] = replace(block, centre=centre)
            design_blocks[term.block] = design_block._replace(scale=design_block.scale - centre)


def find_equivalent_coefficients(
    index: int, blocks: Sequence[BlockSpec], terms: Sequence[Term]
) -> Floats | None:
    """Return C such that X @ C has the columns of `terms[index]` at multiplier 1, if C exists."""
    term, slices = terms[index], get_coefficient_slices(terms)
    block = blocks[term.block]
    factor_sources = {coding.source for coding in block.codings}
    targets: list[int | slice] = []  # for each candidate column, its coefficients
    candidates = []
    for other, columns in zip(terms, slices, strict=True):
        margin = blocks[other.block]
        if not other.is_parametric or margin.multipliers or not _have_same_spaces(margin, block):
            continue
        if factor_sources.issuperset(coding.source for coding in margin.codings):
            targets += range(columns.start, columns.stop)
            candidates.append(_expand_to_cells(other.mapping, margin, block))
        elif not margin.spaces and len(other.names) == margin.size:  # its indicators sum to 1
            targets.append(columns)
            candidates.append(np.ones((block.size, 1)))
    if not targets:
        return None
    matrix = np.hstack(candidates)
    solution = np.linalg.lstsq(matrix, term.mapping)[0]
    solution[abs(solution) < 1e-9] = 0  # a large centre would amplify the rounding error
    if abs(matrix @ solution - term.mapping).max(initial=0) > 1e-8:
        return None
    coefficients = np.zeros((slices[-1].stop, len(term.names)))
    for target, row in zip(targets, solution, strict=True):
        coefficients[target] += row
    return coefficients


def compute_uncentring_matrix(blocks: Sequence[BlockSpec], terms: Sequence[Term]) -> Floats:
    """Return the map from fitted coefficients to those of the formula's uncentred columns."""
    slices = get_coefficient_slices(terms)
    matrix = np.eye(sum(len(term.names) for term in terms))
    for index, term in enumerate(terms):
        if centre := blocks[term.block].centre:
            coefficients = find_equivalent_coefficients(index, blocks, terms)
            assert coefficients is not None
            matrix[:, slices[index]] -= centre * coefficients
    is_transformed = any(term.transform is not None for term in terms)
    return matrix @ get_transform(terms) if is_transformed else matrix


def _have_same_spaces(first: BlockSpec, second: BlockSpec) -> bool:
    return first.variables == second.variables and all(
        np.array_equal(one.terms, other.terms) and np.array_equal(one.breaks, other.breaks)
        for one, other in zip(first.spaces, second.spaces, strict=True)
    )


def _expand_to_cells(mapping: Floats, margin: BlockSpec, block: BlockSpec) -> Floats:
    """Convert a mapping to the columns of `margin` into one to `block`, which has more factors."""
    sources = [coding.source for coding in block.codings]
    cells = np.indices(block.level_counts).reshape(len(sources), prod(block.level_counts))
    rows = np.zeros(cells.shape[1], np.int64)
    for coding in margin.codings:
        rows = rows * len(coding.levels) + cells[sources.index(coding.source)]
    by_cell = mapping.reshape(prod(margin.level_counts), block.size // len(rows), mapping.shape[1])
    return by_cell[rows].reshape(block.size, mapping.shape[1])
