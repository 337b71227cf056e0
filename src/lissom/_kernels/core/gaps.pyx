"""The gaps between consecutive used rows. On a cycle, the last row precedes the first."""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport Curve, Curves, get_curve, get_weight, read_curves
from lissom._kernels.core.query_points cimport (
    QueryPoints,
    find_intervals,
    get_points,
    read_points,
    wrap_point,
)
from lissom._kernels.enums cimport OK


cdef int find_wide_gaps(
    const Curve* curve, double period, double max_gap, vector[double]* edges
) except -1 nogil:
    """Write the two ends of each gap that exceeds `max_gap` by more than the rounding of x."""
    cdef double previous = curve.stats.x_min, end = curve.stats.x_min + period
    cdef Py_ssize_t i
    max_gap += 1e-15 * max(-curve.stats.x_min, curve.stats.x_max, period)
    edges.clear()
    for i in range(curve.size):
        if get_weight(curve, i) > 0:
            if curve.x[i] - previous > max_gap:
                edges.push_back(previous)
                edges.push_back(curve.x[i])
            previous = curve.x[i]
    if period and end - previous > max_gap:
        edges.push_back(previous)
        edges.push_back(end)
    return 0


def mark_gap_points(rows, double max_gap, points, out):
    cdef Curves curves = read_curves(rows)
    cdef QueryPoints query = read_points(points, curves.count)
    cdef double* marks = get_writable_doubles(out, query.size)
    cdef vector[double] edges
    cdef Curve curve
    cdef Py_ssize_t c, j, edge = 0
    cdef double x
    with nogil:
        fill_array(marks, query.size, 0)
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status != OK:
                continue
            find_wide_gaps(&curve, curves.period, max_gap, &edges)
            for j in range(0 if edges.empty() else query.starts[c + 1] - query.starts[c]):
                x = get_points(&query, c)[j]
                if curves.period:
                    x = wrap_point(x, curve.stats.x_min, curves.period)
                find_intervals(edges.data(), edges.size(), &x, 1, &edge)
                marks[query.starts[c] + j] = edge % 2 == 0 and x > edges[edge]


def compute_densities(rows, max_gaps, out):
    cdef Curves curves = read_curves(rows)
    cdef const double* max_gap = get_doubles(max_gaps, curves.count)
    cdef double* density = get_writable_doubles(out, curves.count)
    cdef Curve curve
    cdef Py_ssize_t c, i, gap_count
    cdef double length, previous
    with nogil:
        fill_array(density, curves.count, NAN)
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status != OK:
                continue
            length, previous, gap_count = 0, curve.stats.x_min, 0
            for i in range(curve.size):
                if get_weight(&curve, i) > 0:
                    length += min(curve.x[i] - previous, max_gap[c])
                    gap_count += curve.x[i] > previous
                    previous = curve.x[i]
            if curves.period:
                length += min(curve.stats.x_min + curves.period - previous, max_gap[c])
            else:  # each end covers half a gap more
                length += length / gap_count
            density[c] = curve.stats.w_sum / length
