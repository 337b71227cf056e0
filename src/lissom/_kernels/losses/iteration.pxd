"""The loop that every loss shares: a weighted spline solve, then an update, in SIMD lanes."""

from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport Lanes, any_lane, where
from lissom._kernels.losses.residual_smoother cimport write_residuals
from lissom._kernels.spline.curve_pack cimport CurvePack
from lissom._kernels.spline.kalman cimport RESIDUALS, VALUE, SmootherTotals, SmootherWorkspace
from lissom._kernels.spline.periodic cimport run_periodic_smoother

cdef enum:
    MAX_SOLVES = 400


cdef struct LossState:
    CurvePack pack  # `pack.y` and `pack.w` define the next solve
    SmootherWorkspace space
    vector[double] history  # of `write_residuals`
    double level  # of an expectile or a quantile; for arPLS, the least factor on the lower hull
    int iteration
    Lanes lam
    Lanes active  # 1 until a lane has converged; from then on its result must not change
    Lanes mu  # the mean complementarity product of the interior-point method
    # Columns laid out like the pack's rows, in the pack's units.
    vector[double] prior_w, residual
    vector[double] multiplier  # the result: a weight factor, or a dual variable
    vector[double] scratch


# Reads `residual`, clears `active` in the converged lanes, and prepares the next solve.
ctypedef void (*UpdateFunction)(LossState*) noexcept nogil


cdef inline int iterate_solves(LossState* state, UpdateFunction update) except -1 nogil:
    """Alternate solves and updates until no lane is active, or for `MAX_SOLVES` solves."""
    cdef SmootherTotals totals
    state.space.columns[<int>VALUE] = state.residual.data()
    state.iteration = 0
    while any_lane(state.active > 0) and state.iteration < MAX_SOLVES:
        if state.pack.period:
            run_periodic_smoother(&state.pack, state.lam, &state.space, RESIDUALS, &totals)
        else:
            write_residuals(
                &state.pack, state.lam, &state.history, &state.space.work, state.residual.data()
            )
        update(state)
        state.iteration += 1
    return 0


cdef inline void deactivate_lanes(LossState* state, Lanes error, Lanes tolerance) noexcept nogil:
    state.active = where(error <= tolerance, 0, state.active)
