"""The bisquare weights of LOWESS (Cleveland 1979)."""

from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport uint64_t

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    load,
    load_padded,
    maximum,
    minimum,
    reduce_min,
    reduce_sum,
    store,
    store_partial,
    where,
)
from lissom._kernels.robust.workspace cimport WeightWorkspace


cdef inline double compute_median(double* values, Py_ssize_t size, Py_ssize_t count) noexcept nogil:
    """The median of the `count` values that are not NaN. Overwrites size + LANE_COUNT entries.

    A quickselect that counts in lanes and partitions without branching.
    """
    cdef Py_ssize_t i, end, below, not_above, rank = (count - 1) // 2
    cdef uint64_t state = 1
    cdef double pivot, value, upper_bound = INFINITY
    cdef Lanes less, less_equal, min_above, v
    while True:
        fill_array(values + size, LANE_COUNT, NAN)
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        pivot = values[(state >> 11) % <uint64_t>size]
        less, less_equal, min_above = 0, 0, INFINITY
        for i from 0 <= i < size by LANE_COUNT:
            v = load(values + i)
            less += where(v < pivot, 1, 0)
            less_equal += where(v <= pivot, 1, 0)
            min_above = minimum(where(v > pivot, v, INFINITY), min_above)
        below, not_above = <Py_ssize_t>reduce_sum(less), <Py_ssize_t>reduce_sum(less_equal)
        if below <= rank < not_above:
            if count % 2 or rank + 1 < not_above:
                return pivot
            return 0.5 * pivot + 0.5 * min(reduce_min(min_above), upper_bound)
        end = 0
        if rank < below:
            upper_bound = pivot
            for i in range(size):
                values[end] = value = values[i]
                end += value < pivot
        else:
            rank -= not_above
            pivot = pivot if pivot == pivot else -1
            for i in range(size):
                values[end] = value = values[i]
                end += value > pivot
        size = end
        if size == 0:  # only if residuals are NaN
            return NAN


cdef inline double compute_min_scale(const Curve* curve) noexcept nogil:
    """1e-7 standard deviations of y, without overflow. Smaller residuals are rounding errors."""
    cdef double low = curve.stats.y_min, unit = curve.stats.y_max - low
    cdef double mean = 0, mean_square = 0, t
    cdef Py_ssize_t i
    for i in range(curve.size if unit > 0 else 0):
        if get_weight(curve, i) > 0:
            t = (curve.y[i] - low) / unit
            mean += t / curve.stats.n
            mean_square += t * t / curve.stats.n
    return max(1e-7 * (unit * sqrt(max(mean_square - mean * mean, 0.0))), 5e-324)


cdef inline Lanes load_absolute_residuals(
    const Curve* curve, const double* fitted, Py_ssize_t i
) noexcept nogil:
    """NaN for rows that are not used."""
    cdef Py_ssize_t size = curve.size - i
    cdef Lanes r = absolute(load_padded(curve.y + i, size, NAN) - load_padded(fitted + i, size, 0))
    return r if curve.w == NULL else where(load_padded(curve.w + i, size, 0) > 0, r, NAN)


cdef inline int propose_bisquare_weights(
    const Curve* curve, WeightWorkspace* space
) except -1 nogil:
    cdef Py_ssize_t i
    cdef Lanes u
    space.residuals.resize(curve.size + LANE_COUNT)
    for i from 0 <= i < curve.size by LANE_COUNT:
        store(space.residuals.data() + i, load_absolute_residuals(curve, space.values, i))
    cdef double scale = 6 * compute_median(space.residuals.data(), curve.size, curve.stats.n)
    # The range of y bounds its standard deviation, and is already computed.
    if not (
        scale > 1e-7 * (curve.stats.y_max - curve.stats.y_min) or scale > compute_min_scale(curve)
    ):
        # Most rows fit exactly. A scale of 0 would reject every row that an outlier perturbs.
        scale = compute_min_scale(curve)
        for i in range(curve.size):
            if space.weights[i] > 0:
                scale = max(scale, 0.5 * fabs(curve.y[i] - space.values[i]))
    for i from 0 <= i < curve.size by LANE_COUNT:
        u = load_absolute_residuals(curve, space.values, i) / scale
        u = maximum(0, 1 - u * u)
        store_partial(space.proposed.data() + i, curve.size - i, u * u)
    return 0
