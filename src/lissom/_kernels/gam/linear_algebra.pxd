"""Dense, row-major matrices. LAPACK does what is not small enough for its overhead to dominate."""

from libc.math cimport NAN, log
from libcpp.vector cimport vector
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dlauum, dpotrf, dsyevd, dtrtri

from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport LANE_COUNT, load, store

cdef extern from "<utility>" namespace "std" nogil:
    void swap[T](T& a, T& b)

cdef enum:
    MAX_SWEEP_SIZE = 48
    PANEL_HEIGHT = 256


cdef struct LogProduct:
    # Represents `logarithm + log(factor)`, which needs few calls of log.
    double logarithm, factor


cdef inline void multiply_product(LogProduct* product, double factor) noexcept nogil:
    if not 1e-50 < product.factor < 1e50:
        product.logarithm, product.factor = product.logarithm + log(product.factor), 1
    product.factor *= factor


cdef inline int add_matrix_product(
    double* target, double factor, const double* left, bint transposes_left, const double* right,
    int row_count, int inner_count, int column_count,
) except -1 nogil:
    """Add `factor * left @ right`, with `left` transposed if `transposes_left`.

    The stored rows of `left` are taken in panels, between which Ctrl-C is checked.
    """
    cdef double one = 1
    cdef int height, width = row_count if transposes_left else inner_count
    cdef Py_ssize_t first, work = 0, stop = inner_count if transposes_left else row_count
    for first from 0 <= first < (stop if width and column_count else 0) by PANEL_HEIGHT:
        height = min(stop - first, <Py_ssize_t>PANEL_HEIGHT)
        if transposes_left:
            dgemm(
                "N", "T", &column_count, &width, &height, &factor,
                <double*>right + first * column_count, &column_count, <double*>left + first * width,
                &width, &one, target, &column_count,
            )
        else:
            dgemm(
                "N", "N", &column_count, &height, &width, &factor, <double*>right, &column_count,
                <double*>left + first * width, &width, &one, target + first * column_count,
                &column_count,
            )
        check_interrupt(&work, <Py_ssize_t>height * width * column_count // 128)
    return 0


cdef inline bint invert_by_lapack(
    double* matrix, int size, LogProduct* determinant
) except -1 nogil:
    cdef int error_code
    cdef Py_ssize_t i, j, work = 0, step_work = <Py_ssize_t>size * size * size // 512
    dpotrf("L", &size, matrix, &size, &error_code)
    if error_code:
        return False
    for i in range(size):
        multiply_product(determinant, matrix[i * size + i] * matrix[i * size + i])
    check_interrupt(&work, step_work)
    dtrtri("L", "N", &size, matrix, &size, &error_code)
    check_interrupt(&work, step_work)
    dlauum("L", &size, matrix, &size, &error_code)
    for i in range(size):
        for j in range(i):
            matrix[i * size + j] = matrix[j * size + i]
    return True


cdef inline bint invert_symmetric(
    double* matrix, Py_ssize_t size, LogProduct* determinant
) except -1 nogil:
    """Invert in place, and multiply `determinant`. Return whether it is positive definite."""
    if size > MAX_SWEEP_SIZE:
        return invert_by_lapack(matrix, size, determinant)
    cdef double column[MAX_SWEEP_SIZE]
    cdef double reciprocal, factor
    cdef double* row
    cdef Py_ssize_t i, j, k, tail_start = size - size % LANE_COUNT
    # The sweep operator (Goodnight 1979) keeps the matrix symmetric, and leaves minus its inverse.
    for k in range(size):
        if not matrix[k * size + k] > 0:
            return False
        multiply_product(determinant, matrix[k * size + k])
        reciprocal = 1 / matrix[k * size + k]
        for i in range(size):
            column[i] = matrix[k * size + i]
        for i in range(size):
            row, factor = matrix + i * size, column[i] * reciprocal
            for j from 0 <= j < tail_start by LANE_COUNT:
                store(row + j, load(row + j) - factor * load(column + j))
            for j in range(tail_start, size):
                row[j] -= factor * column[j]
            row[k] = factor
        for i in range(size):
            matrix[k * size + i] = column[i] * reciprocal
        matrix[k * size + k] = -reciprocal
    for i in range(size * size):
        matrix[i] = -matrix[i]
    return True


cdef inline int decompose_symmetric(double* matrix, int size, double* values) except -1 nogil:
    """Write the eigenvalues in ascending order, and replace the rows by the eigenvectors.

    If LAPACK fails, as it may for a matrix that is not finite, the eigenvalues are NaN.
    """
    if size == 1:
        values[0], matrix[0] = matrix[0], 1
    if size <= 1:
        return 0
    cdef int error_code, work_size = 1 + 6 * size + 2 * size * size, index_count = 3 + 5 * size
    cdef vector[double] work
    cdef vector[int] indices
    work.resize(work_size)
    indices.resize(index_count)
    dsyevd(
        "V", "L", &size, matrix, &size, values, work.data(), &work_size, indices.data(),
        &index_count, &error_code,
    )
    for index_count in range(size if error_code else 0):
        values[index_count] = NAN
    return 0


cdef inline void add_combination(
    double* target, double factor, const double* coefficients, const double* rows,
    Py_ssize_t row_count, Py_ssize_t column_count,
) noexcept nogil:
    """Add `factor * coefficients @ rows`. Coefficients that are 0 cost nothing."""
    cdef Py_ssize_t i
    for i in range(row_count):
        add_scaled(target, factor * coefficients[i], rows + i * column_count, column_count)
