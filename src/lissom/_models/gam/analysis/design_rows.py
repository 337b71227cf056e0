"""Rows of the model matrix as arrays, for the few results that need more than its products."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array, hstack

from lissom._kernels.records import DesignBlock, Floats, Indices
from lissom._models.gam.model_matrix import evaluate_columns, evaluate_level_columns
from lissom._models.gam.posterior import Posterior
from lissom._models.gam.terms.term import Term
from lissom._run.limits import check_array_size
lazy from lissom._models.gam.model import AdditiveModel


class DesignRows(NamedTuple):
    """Rows that multiply `AdditiveModel.coef`, split as by its `partition`."""

    dense: Floats  # (rows, p)
    levels: csr_array  # (rows, L · m)

    def subtract(self, other: DesignRows) -> DesignRows:
        return DesignRows(self.dense - other.dense, self.levels - other.levels)

    def to_sparse(self, model: AdditiveModel) -> csr_array:
        """Return the rows in the order of the coefficients."""
        order = np.argsort(np.append(model.partition.dense, model.partition.levels))
        return csr_array(hstack([csr_array(self.dense), self.levels], "csr")[:, order])

    def to_array(self, model: AdditiveModel) -> Floats:
        if not self.levels.shape[1]:
            return self.dense
        size = len(self.dense) * len(model.beta)
        check_array_size(size, "The design matrix", "Pass sparse=True.")
        return model.posterior.join(self.dense, self.levels.toarray())

    def compute_error_factors(
        self, model: AdditiveModel, posterior: Posterior
    ) -> tuple[Floats, csr_array]:
        """Return D and E such that the rows' posterior covariance is DD' + EE', at scale 1."""
        rows = self.dense @ model.coefficient_map - self.levels @ posterior.loadings
        level_count, column_count = model.partition.levels.shape
        levels = np.arange(level_count).repeat(column_count)
        roots = posterior.level_roots.reshape(len(levels), column_count)
        return (
            rows @ posterior.dense_root.T,
            self.levels @ scatter_by_level(roots, levels, level_count),
        )


def build_design_rows(
    model: AdditiveModel, parts: Iterable[tuple[int, Term, DesignBlock]], row_count: int
) -> DesignRows:
    """Evaluate some terms, each given with its index and its uncentred block. Others are 0."""
    dense_count, (level_count, column_count) = len(model.partition.dense), model.partition[1].shape
    check_array_size(row_count * dense_count, "The design matrix", "Pass fewer rows at a time.")
    dense, levels = (
        np.zeros((row_count, dense_count)),
        csr_array((row_count, level_count * column_count)),
    )
    for index, term, block in parts:
        if term.level_count == 1 and not term.is_eliminated:
            values = evaluate_columns(term, block, row_count, model.runner)
            dense[:, model.get_dense_slice(index)] = values
            continue
        assert block.codes is not None
        values = evaluate_level_columns(term, block, term.level_count, model.runner)
        if term.is_eliminated:
            padded = np.zeros((row_count, column_count))
            padded[:, model.get_level_indices(index)] = values
            levels = csr_array(levels + scatter_by_level(padded, block.codes, level_count))
        else:
            scattered = scatter_by_level(values, block.codes, term.level_count)
            dense[:, model.get_dense_slice(index)] = scattered.toarray()
    return DesignRows(dense, levels)


def scatter_by_level(values: Floats, codes: Indices, level_count: int) -> csr_array:
    """Return a matrix whose row i has `values[i]` in the columns of the level `codes[i]`."""
    row_count, column_count = values.shape
    columns = codes[:, None] * column_count + np.arange(column_count)
    parts = values.ravel(), columns.ravel(), np.arange(row_count + 1) * column_count
    return csr_array(parts, shape=(row_count, level_count * column_count))


def uncentre_block(block: DesignBlock, centre: float) -> DesignBlock:
    """Undo `BlockSpec.centre`."""
    return block._replace(scale=np.asarray(block.scale) + centre) if centre else block


def compute_row_norms(dense: Floats, sparse: csr_array) -> Floats:
    """Return the standard errors, at scale 1, that two error factors imply."""
    return np.asarray(np.sqrt(np.vecdot(dense, dense) + sparse.power(2).sum(axis=1)))
