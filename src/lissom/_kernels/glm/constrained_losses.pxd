"""Minimisation of each loss over a `ReducedSpline`, by constrained least-squares solves.

The asymmetric losses use the update functions of `losses/`, on a pack of one curve.
"""

from libc.math cimport fabs

from lissom._kernels.core.simd cimport any_lane, get_lane
from lissom._kernels.enums cimport NOT_CONVERGED
from lissom._kernels.glm.irls cimport get_active_set_solver, restart_irls
from lissom._kernels.glm.reduced_spline cimport (
    ReducedSpline,
    SplineRow,
    sum_working_rows,
    update_fitted_values,
)
from lissom._kernels.losses.interior_point cimport (
    INTERIOR_POINT_COLUMNS,
    S,
    U,
    V,
    get_entry,
    start_interior_point,
    update_interior_point,
)
from lissom._kernels.losses.iteration cimport MAX_SOLVES, LossState, deactivate_lanes
from lissom._kernels.losses.weight_functions cimport update_expectile_weights

cdef extern from *:
    # Dense normal equations cannot reach the tolerances of the update functions.
    const double CONSTRAINED_TOLERANCE "5e-8"


cdef inline int minimise_squared_loss(ReducedSpline* spline) except -1 nogil:
    sum_working_rows(spline)
    restart_irls(&spline.irls, get_active_set_solver(), True)
    update_fitted_values(spline)
    return 0


cdef inline int load_loss_state(
    ReducedSpline* spline, double level, LossState* state
) except -1 nogil:
    cdef SplineRow row
    for row in spline.rows:
        state.prior_w.push_back(row.w)
        state.residual.push_back(row.y - row.fitted)
    state.pack.w, state.pack.size = state.prior_w, spline.rows.size()
    state.pack.stride, state.pack.w_sum = 1, 1
    state.level, state.iteration, state.active = level, 0, 1
    state.multiplier.assign(state.pack.size, 1)
    state.scratch.resize(state.pack.size * <int>INTERIOR_POINT_COLUMNS)
    return 0


cdef inline bint is_unfinished(ReducedSpline* spline, LossState* state) noexcept nogil:
    """Count a solve, and set the status if that was the last."""
    state.iteration += 1
    if state.iteration == MAX_SOLVES:
        spline.irls.status = NOT_CONVERGED
    return any_lane(state.active > 0) and state.iteration < MAX_SOLVES


cdef inline int minimise_expectile_loss(ReducedSpline* spline, double level) except -1 nogil:
    cdef LossState state
    cdef Py_ssize_t i
    load_loss_state(spline, level, &state)
    update_expectile_weights(&state)  # from the unconstrained fit
    while is_unfinished(spline, &state):
        for i in range(state.pack.size):
            spline.rows[i].working_w = state.pack.w[i]
        minimise_squared_loss(spline)
        for i in range(state.pack.size):
            state.residual[i] = spline.rows[i].y - spline.rows[i].fitted
        update_expectile_weights(&state)
        deactivate_lanes(&state, spline.irls.max_eta_change, CONSTRAINED_TOLERANCE)
    return 0


cdef inline int minimise_quantile_loss(ReducedSpline* spline, double level) except -1 nogil:
    """Each Newton system is solved subject to the inequalities, which have no barrier.

    They constrain g and not its increment, so the system is written for g. It starts at the
    unconstrained fit, and `state` has the unit of that fit's mean absolute residual.
    """
    cdef LossState state
    cdef SplineRow* row
    cdef Py_ssize_t i
    cdef double dual, step, unit = 1e-6
    load_loss_state(spline, level, &state)
    for i in range(state.pack.size):
        unit += state.prior_w[i] * fabs(state.residual[i])
    for i in range(state.pack.size):
        state.pack.y.push_back(state.residual[i] / unit)
    start_interior_point(&state)
    while True:
        for i in range(state.pack.size):
            row, dual = &spline.rows[i], level - get_lane(get_entry(&state, S, i), 0)
            step = state.pack.y[i] - get_lane(get_entry(&state, U, i) - get_entry(&state, V, i), 0)
            state.residual[i] = row.y + unit * step
            row.working_w = state.pack.w[i] / unit
            row.working_y = state.residual[i] + (dual * row.w / row.working_w if row.w else 0)
        minimise_squared_loss(spline)
        for i in range(state.pack.size):
            state.residual[i] = (state.residual[i] - spline.rows[i].fitted) / unit
        update_interior_point(&state)
        deactivate_lanes(&state, state.mu, CONSTRAINED_TOLERANCE)
        if not is_unfinished(spline, &state):
            return 0
