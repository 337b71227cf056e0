"""The periodic smoothing spline, as the two-filter smoother of `kalman.pxd` on a cut cycle.

The cycle is cut at `pack.x_min`, in the gap between the last row and the first. Given the state at
the cut, both filters start from a known state, and their means are linear in it. So each filter
carries two more right-hand sides, and a 2 x 2 least-squares problem estimates that state (de Jong
1991). docs/noise.md outlines the method.
"""

from libc.math cimport M_LN2, NAN

from lissom._kernels.core.curves cimport Curve, check_interrupt
from lissom._kernels.core.simd cimport (
    Lanes,
    absolute,
    get_exponent,
    get_inverse_scale,
    minimum,
    where,
)
from lissom._kernels.core.simd_math cimport simd_log
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row, set_row
from lissom._kernels.spline.kalman cimport (
    CHECKPOINT_INTERVAL,
    COLUMNS,
    LEVERAGE,
    RESIDUALS,
    SLOPE,
    VALUE,
    VARIANCE,
    FilterState,
    InformationMatrix,
    SmootherOutput,
    SmootherTotals,
    SmootherWorkspace,
    apply_measurement_update,
    apply_time_update,
    clamp_lam,
    compute_joint_determinant,
    get_rescaling_mask,
    run_smoother,
    scale_information,
    write_derivatives,
)


cdef struct Response:
    # The derivatives of the fields of a FilterState with respect to one entry of the cut state.
    Lanes u, v, m, s


cdef struct PeriodicState:
    FilterState base  # for a cut state of 0
    Response to_value, to_slope


cdef struct CutEquations:
    # The normal equations for the (value, slope) at the cut.
    Lanes vv, vs, ss, value_target, slope_target


cdef struct CutState:
    Lanes value, slope
    Lanes vv, vs, ss, determinant  # the covariance matrix, and the determinant of its inverse


cdef inline Lanes clamp_periodic_lam(Lanes lam) noexcept nogil:
    """Beyond this bound the fit is the mean, and 1 / lam would be lost in rounding errors."""
    return minimum(clamp_lam(lam), 1e20)


cdef inline FilterState make_state(InformationMatrix info, Response a) noexcept nogil:
    cdef FilterState state
    state.info, state.u, state.v, state.m, state.s = info, a.u, a.v, a.m, a.s
    return state


cdef inline Response propagate_response(Response a, Lanes h) noexcept nogil:
    cdef FilterState state = make_state(InformationMatrix(0, 0, 0, 0, 0), a)
    apply_time_update(&state, h)
    return Response(state.u, state.v, state.m, state.s)


cdef inline void apply_periodic_time_update(PeriodicState* state, Lanes h) noexcept nogil:
    apply_time_update(&state.base, h)
    state.to_value = propagate_response(state.to_value, h)
    state.to_slope = propagate_response(state.to_slope, h)


cdef inline void apply_periodic_measurement_update(
    PeriodicState* state, Lanes y, Lanes w
) noexcept nogil:
    apply_measurement_update(&state.base, y, w)
    state.to_value.s -= w * state.to_value.v
    state.to_slope.s -= w * state.to_slope.v


cdef inline void scale_response(Response* a, Lanes factor) noexcept nogil:
    # A response decays exponentially, and subnormal numbers are slow.
    factor = where(factor * (absolute(a.m) + absolute(a.s)) < 1e-100, 0, factor)
    a[0] = Response(factor * a.u, factor * a.v, factor * a.m, factor * a.s)


cdef inline Lanes rescale_periodic_state(PeriodicState* state) noexcept nogil:
    """Like `rescale_state`, but also valid at the cut, where E is 0."""
    cdef FilterState* base = &state.base
    cdef Lanes size = base.info.D + base.info.E, factor = get_inverse_scale(size)
    scale_information(&base.info, factor)
    base.u, base.v = factor * base.u, factor * base.v
    base.m, base.s = factor * base.m, factor * base.s
    scale_response(&state.to_value, factor)
    scale_response(&state.to_slope, factor)
    return get_exponent(size)


cdef inline PeriodicState make_cut_state(double direction) noexcept nogil:
    """The state at the cut of the forward (1) or the backward (-1) filter."""
    cdef PeriodicState state
    state.base = make_state(InformationMatrix(0, 0, 0, 1, 0), Response(0, 0, 0, 0))
    state.to_value = Response(0, 0, 1, 0)
    state.to_slope = Response(0, 0, 0, direction)
    return state


cdef inline void add_equation(
    CutEquations* equations, Lanes weight, Lanes on_value, Lanes on_slope, Lanes target
) noexcept nogil:
    equations.vv += weight * on_value * on_value
    equations.vs += weight * on_value * on_slope
    equations.ss += weight * on_slope * on_slope
    equations.value_target += weight * on_value * target
    equations.slope_target += weight * on_slope * target


cdef inline void add_innovation(
    CutEquations* equations, const PeriodicState* p, Lanes y, Lanes w
) noexcept nogil:
    cdef Lanes D = p.base.info.D
    add_equation(
        equations, w / (D * (D + w * p.base.info.C)), p.to_value.m, p.to_slope.m, y * D - p.base.m
    )


cdef inline CutState solve_cut(CutEquations equations, const PeriodicState* p) noexcept nogil:
    """Require that the forward filter `p`, after one period, returns to the cut state."""
    cdef InformationMatrix info = p.base.info
    cdef Lanes inv_D = 1 / info.D, gain = info.B / info.C
    cdef Lanes on_value = 1 - p.to_value.m * inv_D, on_slope = -p.to_slope.m * inv_D
    add_equation(&equations, info.D / info.C, on_value, on_slope, p.base.m * inv_D)
    add_equation(  # the slope, given the value
        &equations, info.C / info.E, -p.to_value.s * inv_D - gain * on_value,
        1 - p.to_slope.s * inv_D - gain * on_slope, (p.base.s - gain * p.base.m) * inv_D,
    )
    cdef Lanes determinant = equations.vv * equations.ss - equations.vs * equations.vs
    cdef Lanes vv = equations.ss / determinant, vs = -equations.vs / determinant
    cdef Lanes ss = equations.vv / determinant
    return CutState(
        vv * equations.value_target + vs * equations.slope_target,
        vs * equations.value_target + ss * equations.slope_target,
        vv, vs, ss, determinant,
    )


cdef inline Lanes compute_cut_variance(
    const CutState* cut, Lanes on_value, Lanes on_slope
) noexcept nogil:
    """The variance of a linear function of the cut state."""
    return on_value * (cut.vv * on_value + 2 * cut.vs * on_slope) + cut.ss * on_slope * on_slope


cdef inline FilterState substitute_cut(
    const PeriodicState* state, const CutState* cut
) noexcept nogil:
    cdef Response a = state.to_value, b = state.to_slope
    return make_state(state.base.info, Response(
        state.base.u + cut.value * a.u + cut.slope * b.u,
        state.base.v + cut.value * a.v + cut.slope * b.v,
        state.base.m + cut.value * a.m + cut.slope * b.m,
        state.base.s + cut.value * a.s + cut.slope * b.s,
    ))


cdef inline Lanes compute_value_response(
    const InformationMatrix* p, Response a, const InformationMatrix* q, Response b
) noexcept nogil:
    """The response of the value that both filters imply, times their joint determinant."""
    return (a.m * q.E + q.C * a.u + q.B * a.v) + (b.m * p.E + p.C * b.u + p.B * b.v)


cdef inline Lanes run_periodic_forward_filter(
    const CurvePack* pack, Lanes inv_lam, Py_ssize_t mask, Py_ssize_t start, Py_ssize_t stop,
    PeriodicState* carry, PeriodicState* history, CutEquations* equations,
) noexcept nogil:
    """Like `run_forward_filter`, and add the innovations to `equations`."""
    cdef PeriodicState state = carry[0]
    cdef CutEquations sums = equations[0]
    cdef Lanes exponent = 0, y, w
    cdef Py_ssize_t i
    for i in range(start, stop):
        history[i - start] = state
        y = get_row(pack.y.const_data(), i, pack.stride)
        w = get_row(pack.w.const_data(), i, pack.stride) * inv_lam
        add_innovation(&sums, &state, y, w)
        apply_periodic_measurement_update(&state, y, w)
        apply_periodic_time_update(&state, get_row(pack.gap.const_data(), i, pack.stride))
        if i & mask == 0:
            exponent += rescale_periodic_state(&state)
    carry[0], equations[0] = state, sums
    return exponent


cdef inline void run_periodic_backward_filter(
    const CurvePack* pack, Lanes inv_lam, Py_ssize_t mask, Py_ssize_t start, Py_ssize_t stop,
    PeriodicState* carry, const PeriodicState* history, CutState cut, double** out,
    SmootherOutput output, SmootherTotals* totals,
) noexcept nogil:
    """Like `run_backward_filter`. `out` holds the columns to write."""
    cdef PeriodicState q = carry[0]
    cdef SmootherTotals sums = totals[0]
    cdef const PeriodicState* p
    cdef const InformationMatrix* info
    cdef FilterState backward
    cdef Lanes y, w, loo_det, own_variance, inv_det, on_value, on_slope, cut_variance
    cdef Lanes residual, complement, loo_error, variance
    cdef int stride = pack.stride
    cdef Py_ssize_t i
    for i in range(stop - 1, start - 1, -1):
        apply_periodic_time_update(&q, get_row(pack.gap.const_data(), i, stride))
        if i & mask == 0:
            rescale_periodic_state(&q)
        p = history + (i - start)
        info = &p.base.info
        y, w = get_row(pack.y.const_data(), i, stride), get_row(pack.w.const_data(), i, stride)
        loo_det = compute_joint_determinant(info, &q.base.info)
        own_variance = inv_lam * (info.C * q.base.info.E + q.base.info.C * info.E)
        inv_det = 1 / (loo_det + w * own_variance)
        on_value = inv_det * compute_value_response(info, p.to_value, &q.base.info, q.to_value)
        on_slope = inv_det * compute_value_response(info, p.to_slope, &q.base.info, q.to_slope)
        residual = inv_det * (y * loo_det - compute_value_response(
            info, Response(p.base.u, p.base.v, p.base.m, 0),
            &q.base.info, Response(q.base.u, q.base.v, q.base.m, 0),
        )) - cut.value * on_value - cut.slope * on_slope
        cut_variance = inv_lam * compute_cut_variance(&cut, on_value, on_slope)
        variance = own_variance * inv_det + cut_variance
        complement = loo_det * inv_det - w * cut_variance  # 1 - leverage
        loo_error = residual / complement
        sums.press += w * loo_error * loo_error
        sums.penalised_rss += w * residual * y
        sums.rss += w * residual * residual
        sums.residual_df += where(w > 0, complement, 0)
        sums.df += w * variance
        if output == RESIDUALS:
            set_row(out[<int>VALUE], i, stride, residual)
        elif output == COLUMNS:
            set_row(out[<int>VALUE], i, stride, pack.y_centre + pack.y_unit * (y - residual))
            set_row(out[<int>LEVERAGE], i, stride, w * variance)
            set_row(out[<int>VARIANCE], i, stride, variance / pack.w_unit)
            if out[<int>SLOPE] != NULL:
                backward = substitute_cut(&q, &cut)
                write_derivatives(
                    pack, out, i, substitute_cut(p, &cut), &backward, y, w * inv_lam, y - residual,
                    inv_det,
                )
        apply_periodic_measurement_update(&q, y, w * inv_lam)
    carry[0], totals[0] = q, sums


cdef inline int run_periodic_smoother(
    const CurvePack* pack, Lanes lam, SmootherWorkspace* space, SmootherOutput output,
    SmootherTotals* totals,
) except -1 nogil:
    lam = clamp_periodic_lam(lam)
    cdef Lanes inv_lam = 1 / lam, exponent = 0
    cdef Py_ssize_t mask = get_rescaling_mask(lam)
    cdef Py_ssize_t b, start, stop, last = (pack.size - 1) // CHECKPOINT_INTERVAL
    cdef PeriodicState p = make_cut_state(1), q = make_cut_state(-1)
    cdef CutEquations equations = CutEquations(0, 0, 0, 0, 0)
    # A PeriodicState fits in the space of two FilterStates.
    space.block.resize(2 * min(pack.size, <Py_ssize_t>CHECKPOINT_INTERVAL))
    space.checkpoints.resize(2 * (last + 1))
    cdef PeriodicState* block = <PeriodicState*>space.block.data()
    cdef PeriodicState* checkpoints = <PeriodicState*>space.checkpoints.data()
    apply_periodic_time_update(&p, pack.leading_gap)
    for b in range(last + 1):
        start, stop = b * CHECKPOINT_INTERVAL, min((b + 1) * CHECKPOINT_INTERVAL, pack.size)
        checkpoints[b] = p
        exponent += run_periodic_forward_filter(
            pack, inv_lam, mask, start, stop, &p, block, &equations
        )
        check_interrupt(&space.work, 2 * (stop - start))
    cdef CutState cut = solve_cut(equations, &p)
    totals[0] = SmootherTotals(
        0, 0, 0, 0, 0, exponent * M_LN2 + simd_log(p.base.info.E * lam * cut.determinant)
    )
    for b in range(last, -1, -1):
        start, stop = b * CHECKPOINT_INTERVAL, min((b + 1) * CHECKPOINT_INTERVAL, pack.size)
        if b < last:
            run_periodic_forward_filter(
                pack, inv_lam, mask, start, stop, checkpoints + b, block, &equations
            )
        run_periodic_backward_filter(
            pack, inv_lam, mask, start, stop, &q, block, cut, space.columns, output, totals
        )
        check_interrupt(&space.work, 2 * (stop - start))
    return 0


cdef inline void fill_nan_without_phase(
    const Curve* curve, double period, double* row_values
) noexcept nogil:
    """Write NaN for the rows whose x is not finite, which are the last."""
    cdef Py_ssize_t i = curve.size - 1
    while not curve.x[i] < period:
        row_values[curve.start + i] = NAN
        i -= 1


cdef inline int solve_pack(
    const CurvePack* pack, Lanes lam, SmootherWorkspace* space, SmootherOutput output,
    SmootherTotals* totals,
) except -1 nogil:
    """`run_smoother` for a natural or a periodic spline, according to `pack.period`."""
    if pack.period:
        return run_periodic_smoother(pack, lam, space, output, totals)
    return run_smoother(pack, lam, space, output, totals)
