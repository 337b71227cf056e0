"""Passes over all the rows, in the columns of the model matrix X."""

from libc.math cimport fabs, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.enums cimport STARTING, UNWEIGHTED
from lissom._kernels.gam.arrow_matrix cimport get_diagonal_entry
from lissom._kernels.gam.model_rows cimport MappingEntry, ModelRows, map_matrix, map_vector
from lissom._kernels.gam.row_sums cimport (
    GRADIENT,
    GRAM,
    PRODUCTS,
    QUADRATIC_FORMS,
    TRACE_GRADIENT,
    PartSums,
    PassKind,
    PassRequest,
    Response,
    RowStatistics,
    merge_statistics,
    sum_part,
)


cdef struct RowPasses:
    PassRequest request
    vector[PartSums] parts  # they depend only on X, so threads never change a result
    Py_ssize_t count
    # If set, this calls `sum_part` for each part, in threads.
    int (*run_parts)(RowPasses*) except -1 nogil
    void* context


cdef struct WorkingSums:
    vector[double] gram, gradient  # X'WX, and X' times the score
    double deviance, max_eta_change, eta_min, eta_max  # see `RowStatistics`
    vector[double] norm_bounds  # see `compute_norm_bounds`


cdef inline int allocate_passes(RowPasses* passes, const ModelRows* rows) except -1 nogil:
    passes.request.rows, passes.count = rows, 0
    passes.run_parts = NULL
    passes.parts.resize(rows.part_starts.size() - 1)
    return 0


cdef inline int set_operand(
    const ModelRows* rows, const double* beta, vector[double]* alpha
) except -1 nogil:
    alpha.clear()
    return 0 if beta == NULL else map_vector(rows, True, beta, alpha)


cdef inline int run_pass(RowPasses* passes, PassKind kind, double* out) except -1 nogil:
    """Leave the totals in the first part."""
    cdef PartSums* total = &passes.parts[0]
    cdef PartSums* part
    cdef size_t k
    passes.request.kind, passes.request.out = kind, out
    passes.count += 1
    if passes.run_parts != NULL:
        passes.run_parts(passes)
    for k in range(passes.parts.size()):
        part = &passes.parts[k]
        if passes.run_parts == NULL:
            sum_part(&passes.request, k, part)
        if k:
            merge_statistics(&total.statistics, part.statistics)
            add_scaled(total.gradient.data(), 1, part.gradient.data(), part.gradient.size())
            add_scaled(total.gram.data(), kind == GRAM, part.gram.data(), part.gram.size())
    return 0


cdef inline int compute_norm_bounds(
    const ModelRows* rows, const double* half_gram, WorkingSums* sums
) except -1 nogil:
    """Write each column's norm without cancellation, which scales its rounding error."""
    cdef const MappingEntry* entry
    cdef Py_ssize_t i
    sums.norm_bounds.assign(rows.shape.size, 0)
    for i in range(<Py_ssize_t>rows.mapping.size()):
        entry = &rows.mapping[i]
        sums.norm_bounds[entry.column] += fabs(entry.value) * sqrt(
            2 * fabs(half_gram[entry.row * (rows.layout.columns + 1)])
        )
    for i in range(rows.shape.dense_size, rows.shape.size):
        sums.norm_bounds[i] = sqrt(fabs(get_diagonal_entry(&rows.shape, sums.gram.data(), i)))
    return 0


cdef inline int compute_sums(
    RowPasses* passes, Response response, int weighting, const double* beta, const double* step,
    WorkingSums* sums,
) except -1 nogil:
    """Sum the rows at `beta`. If `UNWEIGHTED`, `sums.gram` is kept. A NULL vector is 0."""
    cdef const ModelRows* rows = passes.request.rows
    cdef PartSums* total = &passes.parts[0]
    cdef Py_ssize_t i, j, size = rows.shape.dense_size
    passes.request.response, passes.request.weighting = response, weighting
    set_operand(rows, beta, &passes.request.alpha)
    set_operand(rows, step, &passes.request.alpha_step)
    run_pass(passes, GRADIENT if weighting == UNWEIGHTED else GRAM, NULL)
    cdef RowStatistics statistics = total.statistics
    sums.deviance, sums.max_eta_change = statistics.deviance, statistics.max_eta_change
    sums.eta_min, sums.eta_max = statistics.eta_min, statistics.eta_max
    map_vector(rows, False, total.gradient.data(), &sums.gradient)
    if weighting == UNWEIGHTED:
        return 0
    map_matrix(rows, False, total.gram.data(), rows.layout.columns, &sums.gram)
    for i in range(size):
        for j in range(i + 1):
            sums.gram[i * size + j] += sums.gram[j * size + i]
            sums.gram[j * size + i] = sums.gram[i * size + j]
    return compute_norm_bounds(rows, total.gram.data(), sums) if weighting == STARTING else 0


cdef inline int multiply_coefficients(
    RowPasses* passes, const double* beta, const double* offset, double* out
) except -1 nogil:
    """Write X @ beta + offset."""
    passes.request.response.offset = offset
    set_operand(passes.request.rows, beta, &passes.request.alpha)
    return run_pass(passes, PRODUCTS, out)


cdef inline int compute_row_variances(
    RowPasses* passes, const double* matrix, double* out
) except -1 nogil:
    """Write the diagonal of X @ matrix @ X'."""
    cdef const ModelRows* rows = passes.request.rows
    map_matrix(rows, True, matrix, rows.shape.dense_size, &passes.request.matrix)
    return run_pass(passes, QUADRATIC_FORMS, out)


cdef inline double compute_trace_gradient(
    RowPasses* passes, Response response, const double* beta, const double* matrix,
    double* variances, vector[double]* gradient,
) except? -1 nogil:
    """Differentiate tr(matrix @ X'WX) in beta. Return the largest of the rows' `variances`.

    Those are the diagonal of X @ matrix @ X', and are written unless NULL.
    """
    cdef const ModelRows* rows = passes.request.rows
    passes.request.response = response
    set_operand(rows, beta, &passes.request.alpha)
    map_matrix(rows, True, matrix, rows.shape.dense_size, &passes.request.matrix)
    run_pass(passes, TRACE_GRADIENT, variances)
    map_vector(rows, False, passes.parts[0].gradient.data(), gradient)
    return passes.parts[0].statistics.max_variance
