"""Fits with the Gaussian kernel, which is a polynomial to rounding on boxes as wide as h.

The rows of a box are compressed. With a fixed h the estimates are analytic in the centre too, so
a box with many centres is fitted only at Chebyshev nodes, if their interpolant has converged.
"""

from libc.math cimport fabs, sqrt

from lissom._kernels.core.query_points cimport find_lower_bound
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, where
from lissom._kernels.local.barycentric cimport LagrangeBasis, set_lagrange_nodes
from lissom._kernels.local.chebyshev_proxies cimport IndexRange, add_rows, compress_sources
from lissom._kernels.local.degenerate_windows cimport fit_degenerate_windows
from lissom._kernels.local.normal_equations cimport Triple
from lissom._kernels.local.window_fit cimport add_run, advance_range, fit_centre_range
from lissom._kernels.local.workspace cimport LocalWorkspace, get_windows, store_estimates

cdef enum:
    MIN_INTERPOLATED_CENTRES = 28


cdef inline int compress_boxes(
    LocalWorkspace* state, Py_ssize_t start, Py_ssize_t end, double h
) except -1 nogil:
    cdef const double* x = state.data.x
    cdef double box = max(h * (0.7 if state.options.variances else 1), 5e-324)
    cdef Py_ssize_t stop, min_rows = 2 * state.compressor.order
    state.sources.size = 0
    while start < end:
        stop = min(start + min_rows, end)
        if stop < end and x[stop] - x[start] < box:
            stop = find_lower_bound(x, stop, end, x[start], box)
            state.mixed.size = 0
            add_run(state, &state.mixed, start, stop)
            compress_sources(&state.compressor, &state.mixed, 0, state.mixed.size, &state.sources)
        else:
            add_rows(&state.sources, &state.data, start, stop)
        start = stop
    return 0


cdef inline bint has_converged(
    const LagrangeBasis* basis, const double* values, double min_scale
) noexcept nogil:
    """Whether the interpolant's two leading coefficients are within rounding of 0."""
    cdef double last = 0, previous = 0, scale = 0
    cdef int j
    for j in range(basis.order):
        last += basis.weight[j] * values[j]
        previous += basis.weight[j] * values[j] * (basis.t[j] - 0.5)
        scale += fabs(basis.weight[j]) * (fabs(values[j]) + min_scale)
    return fabs(last) + fabs(previous) < 1e-13 * scale or scale == 0


cdef inline bint interpolate_box(
    LocalWorkspace* state, IndexRange centres, double radius, IndexRange near
) except -1 nogil:
    """Write the estimates at `centres` from fits at the nodes; false if those do not suffice."""
    cdef IndexRange nodes = IndexRange(state.count, state.count + state.compressor.order)
    cdef double low = state.x[centres.start], high = state.x[centres.stop - 1]
    cdef double h = state.h[centres.start]
    cdef LagrangeBasis basis
    cdef Py_ssize_t j, q
    for j in range(state.compressor.order):
        state.x[nodes.start + j] = low + 0.5 * (high - low) * (1 + state.compressor.node[j])
        state.h[nodes.start + j] = h
    fit_centre_range(state, nodes, radius, &near)
    set_lagrange_nodes(&basis, &state.x[nodes.start], state.compressor.order)
    cdef const double* first = &state.first[nodes.start]
    cdef const double* second = &state.second[nodes.start]
    cdef const double* third = &state.third[nodes.start]
    if not (
        has_converged(&basis, first, 0) and has_converged(&basis, second, fabs(first[0]) / h)
        and has_converged(&basis, third, 0)
    ):
        return False
    cdef Lanes t, term, total
    cdef Triple sums
    for q from centres.start <= q < centres.stop by LANE_COUNT:
        t = (load(&state.x[q]) - basis.origin) * basis.inv_width
        sums, total = Triple(0, 0, 0), 0
        for j in range(basis.order):
            term = basis.weight[j] / where(t == basis.t[j], 1e-30, t - basis.t[j])
            total += term
            sums.first += term * first[j]
            sums.second += term * second[j]
            sums.third += term * third[j]
        term = 1 / total
        sums = Triple(sums.first * term, sums.second * term, sums.third * term)
        store_estimates(state, q, centres.stop - q, sums)
    return True


cdef inline int fit_boxes(
    LocalWorkspace* state, IndexRange centres, double radius, double box_width
) except -1 nogil:
    """Fit from `state.sources`, by interpolation in each box that holds enough centres."""
    cdef const double* x = state.x.data()
    cdef IndexRange near = IndexRange(0, 0), box = IndexRange(0, centres.start)
    cdef Py_ssize_t last
    while box.stop < centres.stop:
        box = IndexRange(box.stop, min(box.stop + LANE_COUNT, centres.stop))
        last = box.start + MIN_INTERPOLATED_CENTRES - 1
        if last < centres.stop and x[last] - x[box.start] < box_width:
            box.stop = find_lower_bound(x, last, centres.stop, x[box.start], box_width)
            advance_range(
                &state.sources, &near, x[box.start], radius * box_width, x[box.start],
                radius * box_width,
            )
            if interpolate_box(state, box, radius, near):
                continue
        fit_centre_range(state, box, radius, &near)
    return 0


cdef inline int fit_gaussian_centres(LocalWorkspace* state) except -1 nogil:
    """Centres whose widths are within a factor of two share their boxes."""
    cdef const double* x = state.data.x
    cdef double min_h, max_h, h, radius = sqrt(84 + 50 * state.options.degree)
    cdef IndexRange centres = IndexRange(0, 0)
    cdef Py_ssize_t q, start, end
    cdef Triple result
    if state.options.leave_one_out:  # a row cannot be removed from a compressed box
        for q in range(state.count):
            result = Triple(0, 0, 0)
            fit_degenerate_windows(state, get_windows(state, q, 1), 1, &result)
            store_estimates(state, q, 1, result)
        return 0
    while centres.stop < state.count:
        centres.start = centres.stop
        min_h = max_h = state.h[centres.start]
        while centres.stop < state.count:
            h = state.h[centres.stop]
            if max(max_h, h) > 2 * min(min_h, h):
                break
            min_h, max_h = min(min_h, h), max(max_h, h)
            centres.stop += 1
        start = find_lower_bound(
            x, state.data.first, state.data.end, state.x[centres.start], -radius * max_h
        )
        end = find_lower_bound(
            x, start, state.data.end, state.x[centres.stop - 1], radius * max_h + 5e-324
        )
        compress_boxes(state, start, end, min_h)
        fit_boxes(state, centres, radius, min_h if min_h == max_h else 0)
    return 0
