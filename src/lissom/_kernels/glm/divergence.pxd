"""Detects a fit of counts whose mean, between the rows, is far above every count.

No row constrains the mean there, so a few counts among zeros can have a finite maximum likelihood
estimate that is as unusable as one under separation.
"""

from libc.math cimport INFINITY, fabs, log

from lissom._kernels.basis.function_space cimport (
    MAX_PIECE_FUNCTIONS,
    FunctionSpace,
    get_period_start,
    get_piece_end,
)
from lissom._kernels.core.cholesky cimport dot
from lissom._kernels.core.curves cimport get_weight
from lissom._kernels.glm.curve_rows cimport DesignRows
from lissom._kernels.glm.dispersion cimport MAX_MEAN_RATIO


cdef inline bint exceeds_limit(
    const double* polynomial, int order, double low, double high, double limit
) noexcept nogil:
    """Test a polynomial on [low, high] by bisection, with bounds from its Taylor expansion."""
    cdef double taylor[MAX_PIECE_FUNCTIONS]
    cdef double centre = 0.5 * (low + high), variation = 0
    cdef int j, k
    for k in range(order):
        taylor[k] = polynomial[k]
    for j in range(order - 1):
        for k in range(order - 2, j - 1, -1):
            taylor[k] += centre * taylor[k + 1]
    for k in range(order - 1, 0, -1):
        variation = (variation + fabs(taylor[k])) * (high - centre)
    if taylor[0] > limit or not (taylor[0] + variation > limit and 0.01 < variation < INFINITY):
        return taylor[0] > limit
    return low < centre < high and (
        exceeds_limit(polynomial, order, low, centre, limit)
        or exceeds_limit(polynomial, order, centre, high, limit)
    )


cdef inline bint has_diverged_between_rows(
    const DesignRows* rows, const double* alpha
) noexcept nogil:
    """Test `alpha` on [x_min, x_max], at the smallest offset of a positive count."""
    cdef const FunctionSpace* space = &rows.space
    cdef double polynomial[MAX_PIECE_FUNCTIONS]
    cdef double low, high, scale, min_offset = 0 if rows.offset == NULL else INFINITY
    cdef Py_ssize_t i, piece
    cdef int k
    for i in range(0 if rows.offset == NULL else rows.curve.size):
        if rows.offset[i] < min_offset and rows.curve.y[i] * get_weight(&rows.curve, i) > 0:
            min_offset = rows.offset[i]
    cdef double limit = log(<double>MAX_MEAN_RATIO * rows.curve.stats.y_max) - min_offset
    cdef double shift = get_period_start(space, rows.curve.stats.x_min)
    for _ in range(2 if space.period else 1):  # two periods contain any part of the cycle
        for piece in range(space.pieces):
            low = space.breaks[piece] if piece or space.period else -INFINITY
            low = max(low, rows.curve.stats.x_min - shift) - space.origins[piece]
            high = min(get_piece_end(space, piece), rows.curve.stats.x_max - shift)
            high, scale = high - space.origins[piece], space.scales[piece]
            for k in range(space.order):
                polynomial[k] = dot(
                    space.terms + (piece * space.order + k) * space.width,
                    alpha + space.first[piece], space.width,
                )
            if low < high and exceeds_limit(
                polynomial, space.order, low * scale, high * scale, limit
            ):
                return True
        shift += space.period
    return False
