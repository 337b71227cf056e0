"""The kernels' view of `records.QueryPoints`, and the extrapolation rule."""

from libc.math cimport NAN, fmod
from libc.stdint cimport int64_t

from lissom._kernels.core.buffers cimport get_doubles, get_indices
from lissom._kernels.core.curves cimport CurveStatistics
from lissom._kernels.enums cimport BASIS, LINEAR, Extrapolation


cdef struct QueryPoints:
    Py_ssize_t size
    const double* x
    const int64_t* starts
    bint shared


cdef struct ClampedPoint:
    # The result is derivative_factor * (the nu-th derivative at x) + slope_factor * (the slope).
    double x, derivative_factor, slope_factor


cdef inline QueryPoints read_points(record, Py_ssize_t curve_count) except *:
    cdef QueryPoints points
    x, starts = record
    points.starts = get_indices(starts, curve_count + 1)
    points.size = points.starts[curve_count]
    points.shared = len(x) != points.size
    points.x = get_doubles(x, points.starts[1] if points.shared else points.size)
    return points


cdef inline const double* get_points(const QueryPoints* points, Py_ssize_t curve) noexcept nogil:
    return points.x + (0 if points.shared else points.starts[curve])


cdef inline ClampedPoint clamp_point(
    double x, const CurveStatistics* stats, int nu, int extrapolation
) noexcept nogil:
    """Express the nu-th derivative at any x through derivatives within [x_min, x_max]."""
    cdef ClampedPoint query = ClampedPoint(x, 1, 0)
    if stats.x_min <= x <= stats.x_max or extrapolation == BASIS and x == x:
        return query
    query.x = stats.x_min if x < stats.x_min else stats.x_max
    if x != x or extrapolation == Extrapolation.NAN:
        query.derivative_factor = NAN
    elif nu > (1 if extrapolation == LINEAR else 0):
        query.derivative_factor = 0
    elif nu == 0 and extrapolation == LINEAR:
        query.slope_factor = x - query.x
    return query


cdef inline double wrap_point(double x, double origin, double period) noexcept nogil:
    """x modulo `period`, from `origin` to `origin + period`. `abs(origin)` is below `period`."""
    x = fmod(x, period)
    while x < origin:
        x += period
    return x - period if x >= origin + period else x


cdef inline void find_intervals(
    const double* knots, Py_ssize_t knot_count, const double* x, Py_ssize_t count,
    Py_ssize_t* intervals,
) noexcept nogil:
    """Write the index of the last knot <= x[j], or 0.

    The bisections advance together and without branches, so their loads overlap.
    """
    cdef Py_ssize_t j, half, remaining = knot_count
    for j in range(count):
        intervals[j] = 0
    while remaining > 1:
        half = remaining >> 1
        for j in range(count):
            intervals[j] += half & -<Py_ssize_t>(knots[intervals[j] + half] <= x[j])
        remaining -= half


cdef inline Py_ssize_t find_lower_bound(
    const double* x, Py_ssize_t start, Py_ssize_t stop, double origin, double bound
) noexcept nogil:
    """The first i in [start, stop) with x[i] - origin >= bound, or else `stop`."""
    cdef Py_ssize_t half, size = stop - start + 1
    while size > 1:
        half = size >> 1
        start += half & -<Py_ssize_t>(x[start + half - 1] - origin < bound)
        size -= half
    return start
