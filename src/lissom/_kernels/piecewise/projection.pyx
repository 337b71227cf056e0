"""Imposing a shape and bounds on posterior draws. See `projection.pyi` for the API."""

from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.query_points cimport QueryPoints, get_points, read_points


cdef struct Block:
    double mean, weight
    Py_ssize_t stop


cdef struct Projection:
    double slope_sign, curvature_sign, low, high
    vector[Block] blocks
    vector[double] slopes, widths
    # Of the current curve. The points from `start` to `stop` are within its range of x.
    const double* x
    const double* weights
    Py_ssize_t count, start, stop


cdef int fit_isotonic(
    vector[Block]* blocks, double* values, const double* weights, Py_ssize_t count, double sign
) except -1 nogil:
    """Pool adjacent violators, until `sign * values` is non-decreasing."""
    cdef Block block
    cdef Py_ssize_t j, start = 0
    blocks.clear()
    for j in range(count):
        block = Block(values[j], weights[j], j + 1)
        while not blocks.empty() and sign * blocks.back().mean > sign * block.mean:
            block.weight += blocks.back().weight
            block.mean += (blocks.back().mean - block.mean) * (blocks.back().weight / block.weight)
            blocks.pop_back()
        blocks.push_back(block)
    for block in blocks[0]:
        for j in range(start, block.stop):
            values[j] = block.mean
        start = block.stop
    return 0


cdef int fit_hull(Projection* p, double* values, bint keeps_mean) except -1 nogil:
    """Replace the inner values by their greatest convex minorant, or least concave majorant."""
    cdef double value, shift = 0, weight_sum = p.weights[p.start]
    cdef Py_ssize_t j
    p.slopes.clear()
    p.widths.clear()
    for j in range(p.start + 1, p.stop):
        p.widths.push_back(p.x[j] - p.x[j - 1])
        p.slopes.push_back((values[j] - values[j - 1]) / p.widths.back())
    fit_isotonic(&p.blocks, p.slopes.data(), p.widths.data(), p.slopes.size(), p.curvature_sign)
    for j in range(p.start + 1, p.stop):
        value = values[j - 1] + p.slopes[j - p.start - 1] * p.widths[j - p.start - 1]
        shift += p.weights[j] * (values[j] - value)
        weight_sum += p.weights[j]
        values[j] = value
    for j in range(p.start, p.stop if keeps_mean else 0):
        values[j] += shift / weight_sum
    return 0


cdef void extend_shape(
    const Projection* p, double* values, Py_ssize_t j, Py_ssize_t step, bint has_chord
) noexcept nogil:
    """Move `values[j]` to continue the shape of the values at `j - step` and `j - 2 * step`."""
    cdef Py_ssize_t near = j - step, far = near - step
    cdef double limit
    if has_chord:
        limit = values[near] + (values[near] - values[far]) * (
            (p.x[j] - p.x[near]) / (p.x[near] - p.x[far])
        )
        if p.curvature_sign * (values[j] - limit) < 0:
            values[j] = limit
    if step * p.slope_sign * (values[j] - values[near]) < 0:
        values[j] = values[near]


cdef int project_draw(Projection* p, double* values) except -1 nogil:
    """Each step preserves what the earlier ones imposed."""
    cdef Py_ssize_t j
    if p.curvature_sign:
        fit_hull(p, values, True)
    if p.slope_sign:
        fit_isotonic(
            &p.blocks, values + p.start, p.weights + p.start, p.stop - p.start, p.slope_sign
        )
    if p.curvature_sign:
        for j in range(p.start, p.stop):
            values[j] = min(max(values[j], p.low), p.high)
        fit_hull(p, values, False)
    for j in range(p.start - 1, -1, -1):
        extend_shape(p, values, j, -1, j + 2 < p.stop)
    for j in range(p.stop, p.count):
        extend_shape(p, values, j, 1, j >= 2)
    return 0


def project_draws(points, weights, limits, constraints, draws):
    cdef Projection p
    cdef Py_ssize_t c, draw, work = 0, size = len(draws), curve_count = len(limits)
    cdef QueryPoints query = read_points(points, curve_count)
    cdef const double* all_weights = get_doubles(weights, query.size)
    cdef const double* ends = get_doubles(limits, 2 * curve_count)
    cdef double* values = get_writable_doubles(draws, size * query.size)
    p.slope_sign, p.curvature_sign, p.low, p.high = constraints
    with nogil:
        for c in range(curve_count):
            p.x, p.weights = get_points(&query, c), all_weights + query.starts[c]
            p.count, p.start = query.starts[c + 1] - query.starts[c], 0
            while p.start < p.count - 1 and p.x[p.start] < ends[2 * c]:
                p.start += 1
            p.stop = p.start + 1
            while p.stop < p.count and p.x[p.stop] <= ends[2 * c + 1]:
                p.stop += 1
            for draw in range(size if p.count else 0):
                project_draw(&p, values + draw * query.size + query.starts[c])
                check_interrupt(&work, p.count)
