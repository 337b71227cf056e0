"""Small symmetric systems, by an equilibrated, pivoted Cholesky factorisation (Higham 1990)."""

from libc.math cimport log, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, reduce_sum


cdef struct CholeskyFactor:
    Py_ssize_t size, rank, work
    Py_ssize_t nonzero_columns
    double min_pivot
    vector[Py_ssize_t] pivots
    vector[double] rows  # of the factor, each in the matrix's original column order
    vector[double] scale
    vector[double] schur  # the scaled diagonal of the Schur complement; -1e300 at a pivot


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef Lanes lane_sums = 0
    cdef double tail_sum = 0
    cdef Py_ssize_t i, tail_start = size - size % LANE_COUNT
    for i from 0 <= i < tail_start by LANE_COUNT:
        lane_sums += load(a + i) * load(b + i)
    for i in range(tail_start, size):
        tail_sum += a[i] * b[i]
    return reduce_sum(lane_sums) + tail_sum if tail_start else tail_sum


cdef inline void add_scaled(
    double* target, double factor, const double* source, Py_ssize_t size
) noexcept nogil:
    """Skips a factor of 0, which makes banded and sparse matrices cheap."""
    cdef Py_ssize_t i
    if factor != 0:
        for i in range(size):
            target[i] += factor * source[i]


cdef inline double compute_quadratic_form(
    const double* matrix, const double* x, Py_ssize_t size
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += x[i] * dot(matrix + i * size, x, size)
    return total


cdef inline int factorise_cholesky(
    CholeskyFactor* c, const double* matrix, Py_ssize_t size, const double* floors, double shift
) except -1 nogil:
    """Columns are scaled to a diagonal of 1, or of less if it is below their `floors`.

    `shift` is added to that diagonal.
    """
    cdef Py_ssize_t i, k, best
    cdef double* row
    cdef double diagonal
    c.size, c.rank, c.nonzero_columns, c.min_pivot = size, 0, 0, 1
    c.rows.resize(size * size)
    c.pivots.resize(size)
    c.scale.resize(size)
    c.schur.resize(size)
    for i in range(size):
        diagonal = matrix[i * size + i]
        c.scale[i] = 1 / max(diagonal, floors[i] if floors != NULL else 0, 1e-300)
        c.schur[i] = diagonal * c.scale[i] + shift
        c.nonzero_columns += diagonal > 0
    while c.rank < size:
        best = 0
        for i in range(1, size):
            if c.schur[i] > 1.01 * c.schur[best]:  # so that rounding does not break ties
                best = i
        if not c.schur[best] > (0 if shift else 1e-12):
            break
        row, diagonal = &c.rows[c.rank * size], c.schur[best] / c.scale[best]
        for i in range(size):
            row[i] = matrix[best * size + i]
        for k in range(c.rank):
            add_scaled(row, -c.rows[k * size + best], &c.rows[k * size], size)
        row[best], diagonal = diagonal, 1 / sqrt(diagonal)
        c.min_pivot = min(c.min_pivot, c.schur[best])
        for k in range(c.rank):
            row[c.pivots[k]] = 0
        for i in range(size):
            row[i] *= diagonal
            c.schur[i] -= row[i] * row[i] * c.scale[i]
        c.schur[best], c.pivots[c.rank] = -1e300, best
        c.rank += 1
        check_interrupt(&c.work, size * c.rank // 64)
    return 0


cdef inline void back_substitute(
    const CholeskyFactor* c, const double* z, Py_ssize_t count, double* x
) noexcept nogil:
    """Solve the first `count` rows of factor @ x = z (0 if NULL) for their pivots in x."""
    cdef Py_ssize_t k
    cdef const double* row
    for k in range(count - 1, -1, -1):
        row = c.rows.const_data() + k * c.size
        x[c.pivots[k]] = ((z[k] if z != NULL else 0) - dot(row, x, c.size)) / row[c.pivots[k]]


cdef inline void solve_cholesky(const CholeskyFactor* c, double* b, double* scratch) noexcept nogil:
    """Overwrite b with a solution, which is 0 in the columns beyond the rank."""
    cdef Py_ssize_t k
    cdef const double* row
    for k in range(c.rank):
        row = c.rows.const_data() + k * c.size
        scratch[k] = b[c.pivots[k]] / row[c.pivots[k]]
        add_scaled(b, -scratch[k], row, c.size)
    for k in range(c.size):
        b[k] = 0
    back_substitute(c, scratch, c.rank, b)


cdef inline double compute_log_determinant(const CholeskyFactor* c) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(c.rank):
        total += 2 * log(c.rows[k * c.size + c.pivots[k]])
    return total


cdef inline int compute_inverse_root(
    CholeskyFactor* c, vector[double]* root, bint null_only
) except -1 nogil:
    """Rows whose outer products sum to the inverse; from `rank` on, they span the null space."""
    cdef Py_ssize_t i, k, size = c.size
    root.assign(size * size, 0)
    cdef double* row = root.data()
    cdef double factor
    for k in range(0 if null_only else c.rank):
        factor = 1 / c.rows[k * size + c.pivots[k]]
        for i in range(k):  # by whole rows, which is faster than back substitution
            add_scaled(
                row + k * size, -factor * c.rows[i * size + c.pivots[k]], row + i * size, size
            )
        row[k * size + c.pivots[k]] = factor
        check_interrupt(&c.work, size * k // 64)
    row += c.rank * size
    for i in range(size):
        if c.schur[i] > -1e299:
            row[i] = 1
            back_substitute(c, NULL, c.rank, row)
            row += size
    return 0
