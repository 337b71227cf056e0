"""The square root, the logarithm and the exponential in lanes, to a few units in the last place."""

from libc.math cimport M_LN2, M_LOG2E, M_SQRT2, sqrt

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    get_exponent,
    load,
    maximum,
    minimum,
    power_of_two,
    store,
    where,
)


cdef inline Lanes simd_sqrt(Lanes a) noexcept nogil:
    cdef double values[LANE_COUNT]
    cdef int k
    store(values, a)
    for k in range(LANE_COUNT):
        values[k] = sqrt(values[k])
    return load(values)


cdef inline Lanes simd_log(Lanes x) noexcept nogil:
    """log(x) for a positive normal x, by the series of 2 atanh((m - 1)/(m + 1))."""
    cdef Lanes k = get_exponent(x * M_SQRT2)
    cdef Lanes m = x * power_of_two(-k)
    cdef Lanes s = (m - 1) / (m + 1)
    cdef Lanes square = s * s
    cdef Lanes series = 2.0 / 19
    cdef int j
    for j in range(8, -1, -1):
        series = series * square + 2.0 / (2 * j + 1)
    return k * M_LN2 + s * series


cdef inline Lanes simd_log1p(Lanes x) noexcept nogil:
    """log(1 + x), accurate for small x."""
    cdef Lanes rounded = 1 + x
    return simd_log(rounded) + (x - (rounded - 1)) / rounded


cdef inline Lanes simd_log_ratio(Lanes ratio, Lanes excess) noexcept nogil:
    """log(ratio), given also excess = ratio - 1: accurate for ratios near 0 and near 1."""
    return simd_log(ratio) + where(ratio > 0.5, (excess - (ratio - 1)) / ratio, 0)


cdef inline Lanes simd_exp(Lanes x) noexcept nogil:
    """exp(x), with x clamped to [-708, 709]."""
    cdef double rounding_offset = 6755399441055744.0
    cdef Lanes clamped = minimum(709, maximum(-708, x))
    cdef Lanes k = (clamped * M_LOG2E + rounding_offset) - rounding_offset
    # Cody-Waite reduction: k times the high part of log 2 is exact.
    cdef Lanes r = (clamped - k * 0.693147180369123816490) - k * 1.90821492927058770002e-10
    cdef double coefficient = 1.0 / 479001600
    cdef Lanes series = coefficient
    cdef int j
    for j in range(12, 0, -1):
        coefficient *= j
        series = series * r + coefficient
    return series * power_of_two(k)
