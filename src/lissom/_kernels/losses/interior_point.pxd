"""Quantile splines by a primal-dual interior-point method (Bosch, Ye and Woodworth 1995).

The residual is u - v. The dual variable d satisfies lam K g = w d, where K is the penalty matrix,
and has the slacks s = level - d and t = 1 - level + d. At the optimum u s = v t = 0. Each Newton
step for the increment of g is one weighted spline solve, and solves alternate between Mehrotra's
(1992) predictor and corrector. Solving for increments keeps every iterate feasible to rounding.
"""

from lissom._kernels.core.simd cimport Lanes, absolute, maximum, minimum, where
from lissom._kernels.losses.iteration cimport LossState, deactivate_lanes
from lissom._kernels.spline.curve_pack cimport get_row, set_row

cdef enum:
    # The columns of `LossState.scratch`. The targets are those of the products u s and v t.
    U, V, S, T, U_TARGET, V_TARGET, U_STEP, V_STEP, D_STEP, INTERIOR_POINT_COLUMNS

cdef extern from *:
    const double BOUNDARY_FRACTION "0.99"
    const double GAP_TOLERANCE "1e-14"  # of the mean complementarity product; y has the order 1


cdef inline Lanes get_entry(const LossState* state, int column, Py_ssize_t i) noexcept nogil:
    return get_row(state.scratch.const_data() + column * state.prior_w.size(), i, state.pack.stride)


cdef inline void set_entry(LossState* state, int column, Py_ssize_t i, Lanes a) noexcept nogil:
    set_row(state.scratch.data() + column * state.prior_w.size(), i, state.pack.stride, a)


cdef inline Lanes get_prior_weight(const LossState* state, Py_ssize_t i) noexcept nogil:
    return get_row(state.prior_w.const_data(), i, state.pack.stride)


cdef inline void set_newton_row(
    LossState* state, Py_ssize_t i, Lanes u_target, Lanes v_target
) noexcept nogil:
    """Write row i of the weighted spline problem whose solution is the increment of g."""
    cdef Lanes u = get_entry(state, U, i), v = get_entry(state, V, i)
    cdef Lanes s = get_entry(state, S, i), t = get_entry(state, T, i)
    cdef Lanes w = get_prior_weight(state, i) * s * t / (u * t + v * s)
    set_entry(state, U_TARGET, i, u_target)
    set_entry(state, V_TARGET, i, v_target)
    set_row(state.pack.w.data(), i, state.pack.stride, w)
    set_row(state.pack.y.data(), i, state.pack.stride, (u - u_target / s) - (v - v_target / t))


cdef inline void start_interior_point(LossState* state) noexcept nogil:
    """Start at g = 0 and d = 0, which is feasible."""
    cdef Lanes y, u, v, total = 0
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        y = get_row(state.pack.y.data(), i, state.pack.stride)
        u, v = maximum(y, 0) + 0.5, maximum(-y, 0) + 0.5
        set_entry(state, U, i, u)
        set_entry(state, V, i, v)
        set_entry(state, S, i, state.level)
        set_entry(state, T, i, 1 - state.level)
        set_newton_row(state, i, 0, 0)
        total += get_prior_weight(state, i) * (u * state.level + v * (1 - state.level))
    state.mu = 0.5 * total / state.pack.w_sum


cdef inline Lanes compute_newton_step(LossState* state) noexcept nogil:
    """Write the step, and return the reciprocal of the length at which it reaches the boundary."""
    cdef Lanes u, v, s, t, du, dv, dd, inverse_length = 0
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        u, v = get_entry(state, U, i), get_entry(state, V, i)
        s, t = get_entry(state, S, i), get_entry(state, T, i)
        dd = get_row(state.residual.data(), i, state.pack.stride) * s * t / (u * t + v * s)
        du = (get_entry(state, U_TARGET, i) + u * dd) / s - u
        dv = (get_entry(state, V_TARGET, i) - v * dd) / t - v
        dd = where(get_prior_weight(state, i) > 0, dd, 0)
        du = where(get_prior_weight(state, i) > 0, du, 0)
        dv = where(get_prior_weight(state, i) > 0, dv, 0)
        set_entry(state, U_STEP, i, du)
        set_entry(state, V_STEP, i, dv)
        set_entry(state, D_STEP, i, dd)
        inverse_length = maximum(
            maximum(absolute(dd) / where(dd > 0, s, t), maximum(-du / u, -dv / v)), inverse_length
        )
    return inverse_length


cdef inline void prepare_corrector(LossState* state, Lanes length) noexcept nogil:
    """Centre by how short the predictor's step is, and correct for its second-order term."""
    cdef Lanes dd, target = state.mu * maximum((1 - length) * (1 - length), 1e-3)
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        dd = length * get_entry(state, D_STEP, i)
        set_newton_row(
            state, i,
            target + dd * get_entry(state, U_STEP, i), target - dd * get_entry(state, V_STEP, i),
        )


cdef inline Lanes advance_entry(
    LossState* state, int column, Py_ssize_t i, Lanes increment
) noexcept nogil:
    cdef Lanes value = get_entry(state, column, i) + where(state.active > 0, increment, 0)
    set_entry(state, column, i, value)
    return value


cdef inline void take_step(LossState* state, Lanes length) noexcept nogil:
    cdef Lanes dd, total = 0
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        dd = length * get_entry(state, D_STEP, i)
        total += get_prior_weight(state, i) * (
            advance_entry(state, U, i, length * get_entry(state, U_STEP, i))
            * advance_entry(state, S, i, -dd)
            + advance_entry(state, V, i, length * get_entry(state, V_STEP, i))
            * advance_entry(state, T, i, dd)
        )
        set_newton_row(state, i, 0, 0)
    state.mu = 0.5 * total / state.pack.w_sum


cdef inline void update_interior_point(LossState* state) noexcept nogil:
    cdef Lanes length = minimum(BOUNDARY_FRACTION / compute_newton_step(state), 1)
    if state.iteration % 2 == 0:
        prepare_corrector(state, length)
    else:
        take_step(state, length)
        deactivate_lanes(state, state.mu, GAP_TOLERANCE)


cdef inline void finish_interior_point(LossState* state) noexcept nogil:
    """Write u - v into `residual`, and d into `multiplier`."""
    cdef int stride = state.pack.stride
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        set_row(state.residual.data(), i, stride, get_entry(state, U, i) - get_entry(state, V, i))
        set_row(state.multiplier.data(), i, stride, state.level - get_entry(state, S, i))
