"""Applies a weight function to each curve of a batch. See `reweighting.pyi` for the API."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport NAN, fabs

from lissom._kernels.core.buffers cimport get_buffer, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport (
    Curve,
    Curves,
    CurveStatistics,
    check_interrupt,
    get_curve,
    get_weight,
    read_curves,
)
from lissom._kernels.enums cimport OK
from lissom._kernels.robust.bisquare cimport propose_bisquare_weights
from lissom._kernels.robust.local_scale cimport propose_local_scale_weights
from lissom._kernels.robust.spike_filter cimport propose_spike_weights
from lissom._kernels.robust.workspace cimport WeightWorkspace

ctypedef int (*WeightFunction)(const Curve*, WeightWorkspace*) except -1 nogil

cdef enum:
    CONVERGED = -1  # a status that exists only inside the reweighting loop


cdef bint has_distinct_x(const Curve* curve, const double* weights) noexcept nogil:
    """Whether the rows with positive `weights` have at least two distinct x."""
    cdef Py_ssize_t first = 0, last = curve.size - 1
    while first < last and not weights[first] > 0:
        first += 1
    while first < last and not weights[last] > 0:
        last -= 1
    return curve.x[first] < curve.x[last]


cdef Py_ssize_t accept_weights(WeightWorkspace* space, double tolerance) noexcept nogil:
    """Copy the proposed weights, and count the changes. LOWESS is discontinuous at weight 0."""
    cdef const double* proposed = space.proposed.data()
    cdef double* weights = space.weights
    cdef Py_ssize_t i, count = 0
    for i in range(<Py_ssize_t>space.proposed.size()):
        count += fabs(proposed[i] - weights[i]) > tolerance
        count += (proposed[i] > 0) != (weights[i] > 0)
        weights[i] = proposed[i]
    return count


cdef Py_ssize_t update_weights(
    WeightFunction propose_weights, rows, values, variances, double tolerance, weights
) except -1:
    cdef Curves curves = read_curves(rows)
    cdef const double* all_values = get_doubles(values, curves.size)
    cdef const double* all_variances = get_doubles(variances, curves.size)
    cdef double* all_weights = get_writable_doubles(weights, curves.size)
    cdef WeightWorkspace space
    cdef Curve curve
    cdef Py_ssize_t c, changed_count, active_count = 0, work = 0
    with nogil:
        for c in range(curves.count):
            curve, changed_count = get_curve(&curves, c), 0
            if curve.stats.status != OK:
                continue
            space.values, space.variances = all_values + curve.start, all_variances + curve.start
            space.weights = all_weights + curve.start
            space.proposed.assign(space.weights, space.weights + curve.size)
            propose_weights(&curve, &space)
            if has_distinct_x(&curve, space.proposed.data()):
                changed_count = accept_weights(&space, tolerance)
            if changed_count == 0:
                curve.stats.status = CONVERGED
            active_count += changed_count > 0
            check_interrupt(&work, 10 * curve.size)
    return active_count


def start_reweighting(rows, weights, stats):
    cdef Curves curves = read_curves(rows)
    cdef double* out = get_writable_doubles(weights, curves.size)
    cdef CurveStatistics* copies = <CurveStatistics*>get_buffer(
        stats, curves.count * sizeof(CurveStatistics), PyBUF_WRITABLE
    )
    cdef Curve curve
    cdef Py_ssize_t c, i
    with nogil:
        for c in range(curves.count):
            curve, copies[c] = get_curve(&curves, c), curves.stats[c]
            for i in range(curve.size):
                out[curve.start + i] = (
                    1 if curve.stats.status == OK and get_weight(&curve, i) > 0 else NAN
                )


def update_bisquare_weights(rows, values, variances, tolerance, weights):
    return update_weights(propose_bisquare_weights, rows, values, variances, tolerance, weights)


def update_local_scale_weights(rows, values, variances, tolerance, weights):
    return update_weights(propose_local_scale_weights, rows, values, variances, tolerance, weights)


def reject_spikes(rows, weights):
    update_weights(
        propose_spike_weights, rows._replace(stats=rows.stats.copy()), None, None, 0, weights
    )
