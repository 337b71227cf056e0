"""Columns that two terms share by construction."""

from collections.abc import Sequence

import numpy as np

from lissom._models.gam.formula.expressions import strip_wrappers
from lissom._models.gam.model_matrix import get_coefficient_slices
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.term import Term


def find_overlapping_columns(blocks: Sequence[BlockSpec], terms: Sequence[Term]) -> set[int]:
    """Return the null space columns of penalised terms whose monomial is in an earlier block.

    They are aliased for any data, like the linear part of `s(x)` in `x + s(x)`.
    """
    first_blocks: dict[tuple[str, ...], int] = {}
    overlapping = set()
    for term, columns in zip(terms, get_coefficient_slices(terms), strict=True):
        for index, monomial in enumerate(term.get_monomials(blocks[term.block])):
            key = tuple(sorted(map(strip_wrappers, monomial)))
            if first_blocks.setdefault(key, term.block) < term.block and term.penalties is not None:
                null_columns = np.flatnonzero(~term.penalties.any(axis=0))
                overlapping.update((columns.start + null_columns[index : index + 1]).tolist())
    return overlapping
