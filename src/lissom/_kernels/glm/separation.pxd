"""The constants of the rule by which curves and GAMs keep their penalties short of separation.

log|H| - log|S| rises as a penalty falls, unless the weights vanish, as under separation. REML and
UBRE then fall without a minimum, so the penalty is kept above the maximiser of that difference.
"""

cdef enum:
    # In units of -2 log L: a significant fall of log|H| - log|S|, and the handicap of the maximiser
    # against a local minimum of the criterion.
    SEPARATION_MARGIN = 10
    MAX_DEVIANCE_LOSS = 20  # that avoiding separation may cost
    MAX_ETA = 700  # beyond this, the IRLS weights underflow


cdef inline int find_determinant_peak(
    const double* log_determinants, const double* deviances, int count
) noexcept nogil:
    """Return the index of the maximiser among fits at decreasing penalties that do not underfit."""
    cdef int k, peak = 0
    while peak < count - 1 and deviances[peak] > deviances[count - 1] + <double>MAX_DEVIANCE_LOSS:
        peak += 1
    for k in range(peak, count):
        peak = k if log_determinants[k] > log_determinants[peak] else peak
    return peak


cdef inline double interpolate_peak(const double* values, int peak) noexcept nogil:
    """Return the vertex of the parabola through `peak` and its neighbours, in steps after it."""
    cdef double left_drop = values[peak] - values[peak - 1]
    cdef double right_drop = values[peak] - values[peak + 1]
    return 0.5 * (left_drop - right_drop) / (left_drop + right_drop)
