"""Products with a GAM's model matrix X, whose rows are sparse blocks. X is never formed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lissom._glm.families import FAMILIES
from lissom._kernels.enums import Weighting
from lissom._kernels.gam import additive_model as kernels
from lissom._kernels.records import DesignBlock, Floats, ModelRows, Response
from lissom._models.gam.arrow_matrix import ArrowMatrix, get_dense_terms, get_partition
from lissom._models.gam.arrow_matrix import get_coefficient_slices as get_coefficient_slices
from lissom._models.gam.terms.term import Term
from lissom._run.threads import Runner, split_rows

GAUSSIAN = FAMILIES["gaussian"]


class WorkingSums(NamedTuple):
    """The sums over the rows that define an IRLS step."""

    gram: Floats  # X'WX, or its dense part if some terms are eliminated; empty if `UNWEIGHTED`
    gradient: Floats  # X' times the score
    deviance: float
    max_eta_change: float  # max |X @ step|
    # If `STARTING`: each column's norm without cancellation, which scales its rounding error.
    norm_bounds: Floats = np.empty(0)
    arrow: ArrowMatrix | None = None  # all of X'WX, unless `UNWEIGHTED`


def compute_column_means(design_block: DesignBlock, row_count: int) -> Floats:
    size, empty = design_block.size, np.empty((0, row_count))
    mappings = [(0, 0, size, np.ones((1, 1)))]
    rows = ModelRows(
        row_count, [slice(0, row_count)], [design_block], size, mappings, 0, None, empty
    )
    sums, ones = np.empty(size), Response(None, None, None, GAUSSIAN)
    kernels.ModelMatrix(rows, False).compute_sums(
        None, ones, Weighting.UNWEIGHTED, None, None, empty, sums, empty
    )
    return sums / row_count


def get_transform(terms: Sequence[Term]) -> Floats:
    """Return T such that the fitted dense columns are X @ T, where X has the untransformed ones."""
    terms = get_dense_terms(terms)
    slices = get_coefficient_slices(terms)
    transform = np.eye(sum(len(term.names) for term in terms))
    for term, columns in zip(terms, slices, strict=True):
        if term.transform is not None:
            transform[: columns.stop, columns] = term.transform
    return transform


def _compute_transformed_columns(
    design_blocks: Sequence[DesignBlock], terms: Sequence[Term], row_count: int, runner: Runner
) -> dict[int, Floats]:
    """Return the values of each column that a `Term.transform` changes, by column index."""
    if all(term.transform is None for term in terms):
        return {}
    original_terms = [replace(term, transform=None) for term in terms]
    matrix = ModelMatrix(design_blocks, original_terms, row_count, runner)
    transform = get_transform(terms)
    changed = np.flatnonzero((transform != np.eye(matrix.size)).any(axis=0))
    return {int(j): matrix.multiply_coefficients(transform[:, j].copy()) for j in changed}


def evaluate_columns(term: Term, block: DesignBlock, row_count: int, runner: Runner) -> Floats:
    """Return the untransformed columns of a term that is not eliminated."""
    columns = np.empty((len(term.names), row_count))
    if term.names:
        matrix = ModelMatrix([block], [replace(term, block=0, transform=None)], row_count, runner)
        for index, coefficients in enumerate(np.eye(len(term.names))):
            columns[index] = matrix.multiply_coefficients(coefficients)
    return columns.T


def evaluate_level_columns(
    term: Term, block: DesignBlock, level_count: int, runner: Runner
) -> Floats:
    """Return each row of a random term in the columns of its own level."""
    assert block.codes is not None
    size, column_count = block.size // level_count, len(term.names) // level_count
    one_level = replace(
        term,
        names=term.names[:column_count],
        mapping=term.mapping[:size, :column_count],
        penalties=None,
        level_count=1,
        is_eliminated=False,
    )
    return evaluate_columns(
        one_level, block._replace(size=size, codes=None), len(block.codes), runner
    )


def _describe_rows(
    design_blocks: Sequence[DesignBlock], terms: Sequence[Term], row_count: int, runner: Runner
) -> ModelRows:
    dense_terms = get_dense_terms(terms)
    transformed = _compute_transformed_columns(design_blocks, dense_terms, row_count, runner)
    blocks: list[DesignBlock] = []
    starts: dict[int, int] = {}  # of the columns of `blocks`, by index in `design_blocks`
    mappings, block_size, size = [], 0, 0
    for term in dense_terms:
        if term.block not in starts:
            blocks.append(design_blocks[term.block])
            starts[term.block], block_size = block_size, block_size + blocks[-1].size
        mapping, level_count = term.mapping, term.level_count
        if term.transform is not None:
            is_kept = [size + j not in transformed for j in range(len(term.names))]
            mapping, level_count = np.kron(np.eye(level_count), mapping) * is_kept, 1
        mapping = np.ascontiguousarray(mapping, np.float64)
        mappings.append((starts[term.block] + term.first, size, level_count, mapping))
        size += len(term.names)
    for row, (column, values) in enumerate(transformed.items(), block_size):
        blocks.append(DesignBlock(1, values, None, (), ()))
        mappings.append((row, column, 1, np.ones((1, 1))))
    columns: list[Floats] = []
    level_count, codes = 0, None
    for term in terms:
        if term.is_eliminated:
            level_block = design_blocks[term.block]
            level_count, codes = term.level_count, level_block.codes
            columns.extend(evaluate_level_columns(term, level_block, level_count, runner).T)
    # Each part has its own sums, which must cost much less than its rows.
    cost = (len(columns) + sum(map(_count_row_entries, blocks))) ** 2 / 10 + 5
    overhead = 200 * block_size**2 + 50 * level_count * len(columns) * (block_size + 4)
    parts = split_rows(row_count, cost, max(row_count * cost / 16, overhead))
    level_values = np.array(columns).reshape(len(columns), row_count)
    return ModelRows(row_count, parts, blocks, size, mappings, level_count, codes, level_values)


def _count_row_entries(block: DesignBlock) -> int:
    return int(4 ** len(block.spaces) if block.columns is None else block.columns.shape[1])


class ModelMatrix:
    """X, which has `size` columns. With `caches_rows`, a small one evaluates its bases once."""

    def __init__(
        self,
        design_blocks: Sequence[DesignBlock],
        terms: Sequence[Term],
        row_count: int,
        runner: Runner,
        caches_rows: bool = False,
    ) -> None:
        rows = _describe_rows(design_blocks, terms, row_count, runner)
        self.kernel, self.part_count = kernels.ModelMatrix(rows, caches_rows), len(rows.parts)
        self.partition = dense, levels = get_partition(terms)
        self.row_count, self.size = row_count, dense.size + levels.size
        self.entry_count = self.size * dense.size + levels.size * levels.shape[1]  # of X'WX
        self._order = np.append(dense, levels) if levels.size else None
        self._runner = runner.quiet

    def run_parts(self, task: Callable[[int], None], runner: Runner | None = None) -> None:
        """Call `task` with the index of each part of the rows, in threads."""
        (runner or self._runner).map_items(task, range(self.part_count), "parts")

    def sort_columns(self, values: Floats) -> Floats:
        """Reorder the last axis from the order of the terms to the kernel's."""
        return np.ascontiguousarray(values if self._order is None else values[..., self._order])

    def restore_columns(self, values: Floats) -> Floats:
        """The inverse of `sort_columns`."""
        if self._order is None or not values.size:
            return values
        restored = np.empty_like(values)
        restored[..., self._order] = values
        return restored

    def split_entries(self, entries: Floats) -> ArrowMatrix:
        """View the last axis as a matrix in the kernel's layout."""
        size, (level_count, width) = len(self.partition.dense), self.partition.levels.shape
        shape, blocks_start = entries.shape[:-1], self.size * size
        return ArrowMatrix(
            entries[..., : size * size].reshape(*shape, size, size),
            entries[..., size * size : blocks_start].reshape(*shape, level_count, width, size),
            entries[..., blocks_start:].reshape(*shape, level_count, width, width),
        )

    def compute_sums(
        self,
        response: Response,
        weighting: Weighting,
        beta: Floats | None = None,
        step: Floats | None = None,
    ) -> WorkingSums:
        """Sum the rows at `beta`, which is 0 by default, in one pass."""
        beta, step = (None if v is None else self.sort_columns(v) for v in (beta, step))
        gram = np.empty(self.entry_count * (weighting != Weighting.UNWEIGHTED))
        gradient, norms = (
            np.empty(self.size),
            np.empty(self.size * (weighting == Weighting.STARTING)),
        )
        scalars = self.kernel.compute_sums(
            self._get_part_runner(), response, weighting, beta, step, gram, gradient, norms
        )
        arrow = self.split_entries(gram) if gram.size else None
        gram = gram.reshape(0, 0) if arrow is None else arrow.dense
        gradient, norms = self.restore_columns(gradient), self.restore_columns(norms)
        return WorkingSums(gram, gradient, *scalars, norms, arrow)

    def compute_gram(self, weights: Floats | None) -> WorkingSums:
        """Return X'WX and the `norm_bounds` for fixed weights, without a response."""
        response = Response(None, weights, None, GAUSSIAN)
        return self.compute_sums(response, Weighting.STARTING)

    def multiply_coefficients(self, beta: Floats, offset: Floats | None = None) -> Floats:
        """Return X @ beta + offset."""
        out = np.empty(self.row_count)
        self.kernel.multiply_coefficients(
            self._get_part_runner(), self.sort_columns(beta), offset, out
        )
        return out

    def compute_quadratic_forms(self, matrix: Floats | ArrowMatrix) -> Floats:
        """Return the diagonal of X @ matrix @ X', for a positive semidefinite matrix."""
        entries = np.concatenate(matrix if isinstance(matrix, ArrowMatrix) else [matrix], axis=None)
        out = np.empty(self.row_count)
        self.kernel.compute_quadratic_forms(self._get_part_runner(), entries, out)
        if np.isfinite(entries).all():
            out[np.isnan(out)] = np.inf  # the products overflow under extreme extrapolation
        return np.maximum(out, 0, out=out)

    def _get_part_runner(self) -> kernels.PartRunner:
        return self.run_parts if self.part_count > 1 else None
