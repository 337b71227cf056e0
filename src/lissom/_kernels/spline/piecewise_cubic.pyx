"""Piecewise cubics, given by their value, slope and curvature at each row."""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_writable_doubles
from lissom._kernels.core.curves cimport Curve, Curves, check_interrupt, get_curve, read_curves
from lissom._kernels.core.query_points cimport (
    ClampedPoint,
    QueryPoints,
    clamp_point,
    find_intervals,
    get_points,
    read_points,
    wrap_point,
)
from lissom._kernels.enums cimport OK
from lissom._kernels.spline.cubic_pieces cimport (
    CubicPieces,
    compute_third_derivative,
    evaluate_piece,
    read_cubic_pieces,
)

cdef enum:
    POINT_CHUNK_SIZE = 64  # points whose intervals are searched together
    BUCKETS_PER_ROW = 4
    MIN_INDEXED_POINTS_PER_ROW = 4  # to amortise an `IntervalIndex`


cdef struct IntervalIndex:
    # Equal buckets of x. Those of bucket k lie in the `span` intervals from row `first_rows[k]`.
    vector[Py_ssize_t] first_rows
    Py_ssize_t span
    double scale, last_bucket
    vector[double] third  # the third derivative after each row


cdef inline double evaluate_derivative(
    const Curve* curve, const CubicPieces* pieces, Py_ssize_t row, double x, int nu
) noexcept nogil:
    """The nu-th derivative at an x in [curve.x[row], curve.x[row + 1])."""
    cdef double third = compute_third_derivative(curve, pieces, row) if x < curve.stats.x_max else 0
    return evaluate_piece(pieces, curve.start + row, x - curve.x[row], third, nu)


cdef double evaluate_at_boundary(
    const Curve* curve, const CubicPieces* pieces, double x, int nu, int extrapolation
) noexcept nogil:
    """At the last x of the data, or beyond either end."""
    cdef ClampedPoint query = clamp_point(x, curve.stats, nu, extrapolation)
    cdef Py_ssize_t row
    find_intervals(curve.x, curve.size, &query.x, 1, &row)
    if nu == 3 and x == curve.stats.x_max:  # the last piece is closed on the right
        while curve.x[row] == x:
            row -= 1
        query.x = curve.x[row]
    cdef double slope = pieces.slope[curve.start + row]
    cdef double value = evaluate_derivative(curve, pieces, row, query.x, nu)
    value *= query.derivative_factor
    return value + query.slope_factor * slope if slope != 0 else value


cdef double evaluate_periodically(
    const Curve* curve, const CubicPieces* pieces, double x, int nu, double period
) noexcept nogil:
    """At any x. One more piece joins x_max to x_min + period."""
    cdef double phase = wrap_point(x, curve.stats.x_min, period)
    cdef double[2] points = [min(phase, curve.stats.x_max), curve.stats.x_min]
    cdef Py_ssize_t[2] rows
    if phase != phase:
        return NAN
    find_intervals(curve.x, curve.size, points, 2, rows)
    if phase < curve.stats.x_max:
        return evaluate_derivative(curve, pieces, rows[0], phase, nu)
    cdef Py_ssize_t last = curve.start + rows[0], first = curve.start + rows[1]
    cdef double gap = curve.stats.x_min + (period - curve.stats.x_max)
    cdef double third = (pieces.curvature[first] - pieces.curvature[last]) / gap
    return evaluate_piece(pieces, last, phase - curve.stats.x_max, third, nu)


cdef inline Py_ssize_t get_bucket(const IntervalIndex* index, double offset) noexcept nogil:
    cdef double position = offset * index.scale
    position = position if position < index.last_bucket else index.last_bucket
    return <Py_ssize_t>(position if position > 0 else 0)


cdef int build_index(
    IntervalIndex* index, const Curve* curve, const CubicPieces* pieces
) except -1 nogil:
    cdef Py_ssize_t k, first, row = 0, count = <int>BUCKETS_PER_ROW * curve.size
    cdef double low = curve.stats.x_min
    index.scale, index.last_bucket, index.span = count / (curve.stats.x_max - low), count - 1, 1
    index.first_rows.resize(count)
    index.third.resize(curve.size)
    for k in range(count):
        first = row
        while row + 1 < curve.size and get_bucket(index, curve.x[row + 1] - low) <= k:
            index.third[row] = compute_third_derivative(curve, pieces, row)
            row += 1
        index.first_rows[k], index.span = first, max(index.span, row - first + 1)
    for k in range(count):
        index.first_rows[k] = min(index.first_rows[k], curve.size - index.span)
    return 0


cdef inline void evaluate_indexed(
    const IntervalIndex* index, const Curve* curve, CubicPieces pieces, const double* x,
    Py_ssize_t count, int nu, int extrapolation, double period, double* out,
) noexcept nogil:
    """For up to POINT_CHUNK_SIZE points. The index leaves few steps of bisection."""
    cdef Py_ssize_t rows[POINT_CHUNK_SIZE]
    cdef const double* knots = curve.x
    cdef const double* third = index.third.const_data()
    cdef double low = curve.stats.x_min, high = curve.stats.x_max
    cdef Py_ssize_t j, half, start = curve.start, remaining = index.span
    for j in range(count):
        rows[j] = index.first_rows[get_bucket(index, x[j] - low)]
    while remaining > 1:
        half = remaining >> 1
        for j in range(count):
            rows[j] += half & -<Py_ssize_t>(knots[rows[j] + half] <= x[j])
        remaining -= half
    for j in range(count):
        out[j] = evaluate_piece(&pieces, start + rows[j], x[j] - knots[rows[j]], third[rows[j]], nu)
    for j in range(count):  # apart, so that the loop above has no call
        if not low <= x[j] < high:
            out[j] = evaluate_outside(curve, &pieces, x[j], nu, extrapolation, period)


cdef inline double evaluate_outside(
    const Curve* curve, const CubicPieces* pieces, double x, int nu, int extrapolation,
    double period,
) noexcept nogil:
    if period:
        return evaluate_periodically(curve, pieces, x, nu, period)
    return evaluate_at_boundary(curve, pieces, x, nu, extrapolation)


def evaluate_curves(rows, value, slope, curvature, points, int nu, int extrapolation, out):
    cdef Curves curves = read_curves(rows)
    cdef QueryPoints query = read_points(points, curves.count)
    cdef CubicPieces pieces = read_cubic_pieces(&curves, value, slope, curvature)
    cdef double* result = get_writable_doubles(out, query.size)
    cdef bint is_shared = query.shared and curves.shared_x, has_intervals = False
    cdef vector[Py_ssize_t] intervals
    cdef IntervalIndex index
    cdef Curve curve
    cdef const double* x
    cdef double* target
    cdef double low, high
    cdef Py_ssize_t c, j, count, work = 0
    with nogil:
        for c in range(curves.count):
            curve, x = get_curve(&curves, c), get_points(&query, c)
            target, count = result + query.starts[c], query.starts[c + 1] - query.starts[c]
            if curve.stats.status != OK:
                fill_array(target, count, NAN)
                continue
            if not is_shared and count > MIN_INDEXED_POINTS_PER_ROW * curve.size:
                build_index(&index, &curve, &pieces)
                for j from 0 <= j < count by POINT_CHUNK_SIZE:
                    evaluate_indexed(
                        &index, &curve, pieces, x + j, min(count - j, <Py_ssize_t>POINT_CHUNK_SIZE),
                        nu, extrapolation, curves.period, target + j,
                    )
                    check_interrupt(&work, POINT_CHUNK_SIZE)
                continue
            if not (is_shared and has_intervals):
                intervals.resize(count)
                for j from 0 <= j < count by POINT_CHUNK_SIZE:
                    find_intervals(
                        curve.x, curve.size, x + j, min(count - j, <Py_ssize_t>POINT_CHUNK_SIZE),
                        &intervals[j],
                    )
                    check_interrupt(&work, POINT_CHUNK_SIZE)
                has_intervals = True
            low, high = curve.stats.x_min, curve.stats.x_max
            for j in range(count):
                if low <= x[j] < high:
                    target[j] = evaluate_derivative(&curve, &pieces, intervals[j], x[j], nu)
                else:
                    target[j] = evaluate_outside(
                        &curve, &pieces, x[j], nu, extrapolation, curves.period
                    )
