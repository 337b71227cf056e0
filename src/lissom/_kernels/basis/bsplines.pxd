"""Taylor expansions of B-splines."""

from lissom._kernels.basis.function_space cimport MAX_PIECE_FUNCTIONS
from lissom._kernels.core.buffers cimport fill_array


cdef inline void expand_piece(
    const double* knot, int order, double origin, double scale, double* terms
) noexcept nogil:
    """Write the `terms` of a `FunctionSpace` for the interval from knot[0] to knot[1]."""
    cdef double carry[MAX_PIECE_FUNCTIONS]
    cdef double left, right, slope, current, lower
    cdef int j, k, d
    fill_array(terms, order * order, 0)
    terms[0] = 1
    for d in range(1, order):  # the recurrence of Cox and de Boor, on polynomials
        fill_array(carry, order, 0)
        for j in range(d):
            slope = 1 / (knot[j + 1] - knot[j + 1 - d])
            left, right = (origin - knot[j + 1 - d]) * slope, (knot[j + 1] - origin) * slope
            slope /= scale
            for k in range(d, -1, -1):
                current = terms[k * order + j]
                lower = terms[(k - 1) * order + j] if k else 0
                terms[k * order + j] = carry[k] + right * current - slope * lower
                carry[k] = left * current + slope * lower
        for k in range(d + 1):
            terms[k * order + d] = carry[k]
