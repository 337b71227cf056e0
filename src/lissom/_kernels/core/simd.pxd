"""SIMD vectors, declared to Cython as doubles so that arithmetic operators apply.

The C++ compiler sees the real type, and rejects any implicit conversion to a scalar.
"""

cdef extern from "simd.h" nogil:
    ctypedef double Lanes
    ctypedef bint Mask
    enum: LANE_COUNT

    Lanes where(Mask mask, Lanes if_true, Lanes if_false)
    Lanes load(const double* source)
    void store(double* target, Lanes a)
    double get_lane(Lanes a, int k)
    void set_lane(Lanes* a, int k, double x)
    double reduce_sum(Lanes a)
    Lanes absolute(Lanes a)
    Lanes get_exponent(Lanes a)
    Lanes power_of_two(Lanes k)
    Lanes get_inverse_scale(Lanes a)

    ctypedef double Vector4
    Vector4 load_vector4(const double* source)
    void store_vector4(double* target, Vector4 a)
    double sum_vector4(Vector4 a)


cdef inline Lanes minimum(Lanes a, Lanes b) noexcept nogil:
    """The minimum; b where a is NaN."""
    return where(a < b, a, b)


cdef inline Lanes maximum(Lanes a, Lanes b) noexcept nogil:
    """The maximum; b where a is NaN."""
    return where(a > b, a, b)


cdef inline Lanes load_padded(
    const double* source, Py_ssize_t remaining, double padding
) noexcept nogil:
    """Load from an array that has only `remaining` entries."""
    cdef Lanes a = padding
    cdef int k
    if remaining >= LANE_COUNT:
        return load(source)
    for k in range(remaining):
        set_lane(&a, k, source[k])
    return a


cdef inline void store_partial(double* target, Py_ssize_t remaining, Lanes a) noexcept nogil:
    """Store into an array that has only `remaining` entries."""
    cdef int k
    if remaining >= LANE_COUNT:
        store(target, a)
    else:
        for k in range(remaining):
            target[k] = get_lane(a, k)


cdef inline double reduce_min(Lanes a) noexcept nogil:
    cdef double result = get_lane(a, 0)
    cdef int k
    for k in range(1, LANE_COUNT):
        result = min(result, get_lane(a, k))
    return result


cdef inline double reduce_max(Lanes a) noexcept nogil:
    return -reduce_min(-a)


cdef inline Mask mask_first_lanes(Py_ssize_t count) noexcept nogil:
    cdef double indices[LANE_COUNT]
    cdef int k
    for k in range(LANE_COUNT):
        indices[k] = k
    return load(indices) < <double>count


cdef inline bint any_lane(Mask mask) noexcept nogil:
    return reduce_sum(where(mask, 1, 0)) > 0


cdef inline Lanes floor_power_of_two(Lanes size) noexcept nogil:
    """A power of two near `size`, which scales without rounding."""
    return power_of_two(maximum(get_exponent(size), -1000))
