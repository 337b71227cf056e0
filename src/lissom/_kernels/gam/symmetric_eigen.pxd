"""The eigenvalues of a symmetric matrix in each lane, and a vector in its eigenbasis.

Householder tridiagonalisation and the QL algorithm with explicit shifts (Golub and Van Loan 2013,
section 8.3). The eigenvectors are never formed: each transformation is applied to the vector.
"""

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport Lanes, absolute, any_lane, where
from lissom._kernels.core.simd_math cimport simd_sqrt

cdef enum:
    MAX_QL_ITERATIONS = 40  # for one eigenvalue; two are typical


cdef inline int tridiagonalise(
    Lanes* matrix, Py_ssize_t size, Lanes* vector, Lanes* diagonal, Lanes* subdiagonal
) except -1 nogil:
    """Overwrite the lower triangle of `matrix`. subdiagonal[i] joins rows i and i + 1."""
    cdef Lanes* product = diagonal  # workspace, in the entries that are not yet final
    cdef Lanes* u
    cdef Lanes* row
    cdef Lanes square, norm, factor, total, along
    cdef Py_ssize_t m, i, j, work = 0
    for m in range(size - 1, 0, -1):
        u, square = matrix + m * size, 0
        for j in range(m):
            square += u[j] * u[j]
            product[j] = 0
        norm = where(u[m - 1] < 0, -1, 1) * simd_sqrt(square)
        diagonal[m], subdiagonal[m - 1] = u[m], -norm
        factor = where(square > 1e-290, 1 / (square + norm * u[m - 1]), 0)
        u[m - 1] += norm
        for i in range(m):
            row, total = matrix + i * size, 0
            for j in range(i):
                total += row[j] * u[j]
                product[j] += row[j] * u[i]
            product[i] += total + row[i] * u[i]
        total = along = 0
        for j in range(m):
            total += u[j] * product[j]
            along += u[j] * vector[j]
        for j in range(m):
            product[j] = factor * (product[j] - (0.5 * factor * total) * u[j])
            vector[j] -= (factor * along) * u[j]
        for i in range(m):
            row = matrix + i * size
            for j in range(i + 1):
                row[j] -= u[i] * product[j] + product[i] * u[j]
        check_interrupt(&work, m * m // 8)
    diagonal[0], subdiagonal[size - 1] = matrix[0], 0
    return 0


cdef inline void take_ql_step(Lanes* d, Lanes* e, Lanes* vector, Py_ssize_t size) noexcept nogil:
    """One step on the diagonal `d` and the subdiagonal `e`, with Wilkinson's shift."""
    cdef Lanes half = 0.5 * (d[1] - d[0]), square = e[0] * e[0]
    cdef Lanes root = simd_sqrt(half * half + square) + 1e-300
    cdef Lanes shift = d[0] - square / (half + where(half < 0, -root, root))
    cdef Lanes pivot = d[size - 1] - shift, c = 1, s = 0, carried, held, radius, entry
    cdef Py_ssize_t i
    for i in range(size - 2, -1, -1):
        carried, held, entry = c * e[i], c * pivot, d[i] - shift
        square = pivot * pivot + e[i] * e[i]
        radius = simd_sqrt(square)
        e[i + 1] = s * radius
        s, c = where(square > 1e-290, e[i] / radius, 0), where(square > 1e-290, pivot / radius, 1)
        pivot = c * entry - s * carried
        d[i + 1] = shift + held + s * (c * carried + s * entry)
        vector[i], vector[i + 1] = (
            c * vector[i] - s * vector[i + 1], s * vector[i] + c * vector[i + 1]
        )
    d[0], e[0] = shift + c * pivot, s * pivot


cdef inline int decompose_symmetric(
    Lanes* matrix, Py_ssize_t size, Lanes* vector, Lanes* eigenvalues, Lanes* workspace
) except -1 nogil:
    """For a matrix whose norm is about 1. The eigenvalues are not sorted."""
    cdef Py_ssize_t i
    tridiagonalise(matrix, size, vector, eigenvalues, workspace)
    for i in range(size - 1):
        for _ in range(MAX_QL_ITERATIONS):
            if not any_lane(absolute(workspace[i]) > 1e-17 + 1e-13 * absolute(eigenvalues[i])):
                break
            take_ql_step(eigenvalues + i, workspace + i, vector + i, size - i)
    return 0
