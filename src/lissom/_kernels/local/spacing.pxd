"""Statistics of the gaps in x, which bound the search for a bandwidth."""

from libc.math cimport INFINITY, exp, log
from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, get_weight


cdef struct Spacing:
    vector[double] x  # distinct
    vector[char] tied


cdef inline int find_distinct_x(const Curve* curve, Spacing* spacing) except -1 nogil:
    cdef Py_ssize_t i
    spacing.x.clear()
    spacing.tied.clear()
    for i in range(curve.size):
        if get_weight(curve, i) == 0:
            continue
        if spacing.x.empty() or curve.x[i] > spacing.x.back():
            spacing.x.push_back(curve.x[i])
            spacing.tied.push_back(False)
        else:
            spacing.tied[spacing.x.size() - 1] = True
    return 0


cdef inline double compute_typical_gap(const Spacing* spacing) noexcept nogil:
    """The geometric mean."""
    cdef double total = 0
    cdef Py_ssize_t i, count = spacing.x.size() - 1
    for i in range(count):
        total += log(spacing.x[i + 1] - spacing.x[i])
    return exp(total / count)


cdef inline double compute_min_loocv_bandwidth(const Spacing* spacing, int degree) noexcept nogil:
    """The smallest half width at which every leave-one-out fit is determined."""
    cdef const double* x = spacing.x.const_data()
    cdef Py_ssize_t i, first, other_count, count = spacing.x.size()
    cdef double radius, max_radius = 0
    for i in range(count):
        radius, other_count = INFINITY, degree + 1 - spacing.tied[i]
        for first in range(max(i - other_count, 0), min(i + 1, count - other_count)):
            radius = min(radius, max(x[i] - x[first], x[first + other_count] - x[i]))
        max_radius = max(max_radius, radius)
    return max_radius


cdef inline int find_widest_gaps(
    const Spacing* spacing, Py_ssize_t max_count, double* edges
) except -1 nogil:
    """Write both ends of the widest gaps, in ascending order. Nearly uniform x has none."""
    cdef const double* x = spacing.x.const_data()
    cdef Py_ssize_t i, gap_count = spacing.x.size() - 1
    cdef double min_gap = INFINITY
    cdef vector[pair[double, Py_ssize_t]] gaps  # (-width, index)
    for i in range(gap_count):
        min_gap = min(min_gap, x[i + 1] - x[i])
    for i in range(gap_count):
        if x[i + 1] - x[i] > 1.5 * min_gap:
            # In single precision, so that the rounding of x does not rank equal gaps.
            gaps.push_back(pair[double, Py_ssize_t](<float>((x[i] - x[i + 1]) / min_gap), i))
    gap_count = min(<Py_ssize_t>gaps.size(), max_count)
    nth_element(gaps.begin(), gaps.begin() + gap_count, gaps.end())
    for i in range(gap_count):
        edges[2 * i], edges[2 * i + 1] = x[gaps[i].second], x[gaps[i].second + 1]
    sort(edges, edges + 2 * gap_count)
    return 0
