"""The residuals of a spline, by a Rauch-Tung-Striebel (1965) smoother in information form.

A reweighting step needs no leverages, so the backward filter of `kalman.pxd` reduces to a
recursion for the value and the slope. As in the filter, the slope points towards smaller x.
"""

from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport Lanes
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row, set_row
from lissom._kernels.spline.kalman cimport (
    FilterState,
    apply_measurement_update,
    apply_time_update,
    clamp_lam,
    get_rescaling_mask,
    make_diffuse_state,
    rescale_state,
)

cdef enum:
    # A row of the history: these entries of the `FilterState` that is predicted for the next row.
    INFO_A, INFO_B, INFO_C, INFO_E, INFO_U, INFO_V, HISTORY_COLUMNS


cdef inline void smooth_state(
    const double* history, int stride, Lanes h, Lanes* value, Lanes* slope
) noexcept nogil:
    """Move the posterior mean back over a gap h.

    The step is arranged as an affine map, whose coefficients are off the dependency chain.
    """
    cdef Lanes A = get_row(history, INFO_A, stride), B = get_row(history, INFO_B, stride)
    cdef Lanes C = get_row(history, INFO_C, stride)
    cdef Lanes u = get_row(history, INFO_U, stride), v = get_row(history, INFO_V, stride)
    cdef Lanes first = h / get_row(history, INFO_E, stride)
    cdef Lanes second = 0.5 * h * first, third = h * (1.0 / 3) * second
    value[0], slope[0] = (
        (second * v - third * u)
        + (1 + third * A - second * B) * value[0]
        + (h + third * B - second * C) * slope[0],
        (first * v - second * u)
        + (second * A - first * B) * value[0]
        + (1 + second * B - first * C) * slope[0],
    )


cdef inline int write_residuals(
    const CurvePack* pack, Lanes lam, vector[double]* storage, Py_ssize_t* work, double* residuals
) except -1 nogil:
    """Write y minus the natural spline at the penalties `lam`, in the pack's units."""
    lam = clamp_lam(lam)
    cdef Lanes inv_lam = 1 / lam, value, slope
    cdef Py_ssize_t i, size = pack.size, mask = get_rescaling_mask(lam)
    cdef const double* gap = pack.gap.const_data()
    cdef const double* w = pack.w.const_data()
    cdef const double* y = pack.y.const_data()
    cdef int stride = pack.stride
    cdef FilterState state = make_diffuse_state()
    cdef double* history
    storage.resize(size * stride * HISTORY_COLUMNS)
    cdef double* first_row = storage.data()
    for i in range(size):
        apply_measurement_update(&state, get_row(y, i, stride), get_row(w, i, stride) * inv_lam)
        apply_time_update(&state, get_row(gap, i, stride))
        if i & mask == 0:
            rescale_state(&state)
        history = first_row + i * stride * HISTORY_COLUMNS
        set_row(history, INFO_A, stride, state.info.A)
        set_row(history, INFO_B, stride, state.info.B)
        set_row(history, INFO_C, stride, state.info.C)
        set_row(history, INFO_E, stride, state.info.E)
        set_row(history, INFO_U, stride, state.u)
        set_row(history, INFO_V, stride, state.v)
    value, slope = state.m / state.info.D, -state.s / state.info.D
    for i in range(size - 1, -1, -1):
        history = first_row + i * stride * HISTORY_COLUMNS
        smooth_state(history, stride, get_row(gap, i, stride), &value, &slope)
        set_row(residuals, i, stride, get_row(y, i, stride) - value)
    return check_interrupt(work, size)
