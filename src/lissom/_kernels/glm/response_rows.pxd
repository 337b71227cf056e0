"""The rows of one response, of which some may be missing."""

from libc.math cimport NAN

from lissom._kernels.core.simd cimport Lanes, load_padded, where


cdef struct ResponseRows:
    const double* y
    const double* w  # NULL for equal weights
    Py_ssize_t count


cdef inline Lanes load_weights(const ResponseRows* rows, Py_ssize_t index) noexcept nogil:
    """0 for rows that are missing or beyond `count`."""
    cdef Lanes y = load_padded(rows.y + index, rows.count - index, NAN), w = 1
    if rows.w != NULL:
        w = load_padded(rows.w + index, rows.count - index, 0)
    return where(y == y, where(w > 0, w, 0), 0)


cdef inline Lanes load_used(
    const ResponseRows* rows, const double* values, Py_ssize_t index, Lanes w, double default
) noexcept nogil:
    """Load `values` where `w` is positive. Elsewhere they may be anything."""
    return where(w > 0, load_padded(values + index, rows.count - index, default), default)
