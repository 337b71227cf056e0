"""A dense or sparse matrix, as the lasso kernels read it."""

from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csc_array, csr_array

from lissom._kernels.records import Floats, Indices


class KernelMatrix(NamedTuple):
    """Rows in C order; or in CSR format, unless `indices` and `starts` are None."""

    shape: tuple[int, ...]
    values: Floats
    indices: Indices | None = None
    starts: Indices | None = None

    @classmethod
    def from_matrix(cls, matrix: Floats | csr_array | csc_array) -> KernelMatrix:
        if isinstance(matrix, np.ndarray):
            return cls(matrix.shape, np.ascontiguousarray(matrix))
        rows = matrix.tocsr()
        return cls(
            rows.shape, rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
        )
