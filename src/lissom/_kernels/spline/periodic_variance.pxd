"""The posterior variance of a periodic smoothing spline, at any point."""

from lissom._kernels.core.curves cimport Curve, check_interrupt
from lissom._kernels.core.query_points cimport find_intervals, wrap_point
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    any_lane,
    get_lane,
    set_lane,
    store_partial,
    where,
)
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row
from lissom._kernels.spline.kalman cimport (
    TOTALS,
    InformationMatrix,
    SmootherTotals,
    SmootherWorkspace,
    compute_joint_determinant,
)
from lissom._kernels.spline.periodic cimport (
    CutEquations,
    CutState,
    PeriodicState,
    Response,
    add_innovation,
    apply_periodic_measurement_update,
    apply_periodic_time_update,
    clamp_periodic_lam,
    compute_cut_variance,
    compute_value_response,
    make_cut_state,
    rescale_periodic_state,
    run_periodic_smoother,
    solve_cut,
)
from lissom._kernels.spline.state_history cimport (
    StateHistory,
    allocate_history,
    load_state_lane,
    store_state,
)


cdef struct PeriodicPosterior:
    StateHistory forward, backward  # after each row's measurement update
    CutState cut
    Lanes scale  # of the variances


cdef inline int store_periodic_posterior(
    const CurvePack* pack, Lanes lam, Lanes shape_lam, PeriodicPosterior* posterior,
    Py_ssize_t* work,
) except -1 nogil:
    """Where `shape_lam` is not NaN, use it, and scale the variances by the ratio of the traces."""
    cdef SmootherWorkspace space
    cdef SmootherTotals totals, shape_totals
    posterior.scale, space.work = 1 / pack.w_unit, 0
    if any_lane(shape_lam > 0):
        run_periodic_smoother(pack, lam, &space, TOTALS, &totals)
        lam = where(shape_lam > 0, shape_lam, lam)
        run_periodic_smoother(pack, lam, &space, TOTALS, &shape_totals)
        posterior.scale *= totals.df / shape_totals.df
    cdef PeriodicState p = make_cut_state(1), q = make_cut_state(-1)
    cdef CutEquations equations = CutEquations(0, 0, 0, 0, 0)
    cdef const double* gap = pack.gap.const_data()
    cdef const double* w = pack.w.const_data()
    cdef Lanes inv_lam = 1 / clamp_periodic_lam(lam)
    cdef Py_ssize_t i, j
    allocate_history(&posterior.forward, pack, sizeof(PeriodicState))
    allocate_history(&posterior.backward, pack, sizeof(PeriodicState))
    apply_periodic_time_update(&p, pack.leading_gap)
    for i in range(pack.size):
        add_innovation(&equations, &p, 0, get_row(w, i, pack.stride) * inv_lam)
        apply_periodic_measurement_update(&p, 0, get_row(w, i, pack.stride) * inv_lam)
        rescale_periodic_state(&p)
        store_state(&posterior.forward, i, &p)
        apply_periodic_time_update(&p, get_row(gap, i, pack.stride))
        j = pack.size - 1 - i
        apply_periodic_time_update(&q, get_row(gap, j, pack.stride))
        apply_periodic_measurement_update(&q, 0, get_row(w, j, pack.stride) * inv_lam)
        rescale_periodic_state(&q)
        store_state(&posterior.backward, j, &q)
        check_interrupt(work, 6)
    posterior.cut = solve_cut(equations, &p)
    posterior.scale *= inv_lam
    return 0


cdef inline Lanes compute_slope_response(
    const InformationMatrix* p, Response a, const InformationMatrix* q, Response b
) noexcept nogil:
    """The response of the slope that both filters imply, times their joint determinant."""
    return (a.s * q.E - b.s * p.E) + (p.A * b.v - q.A * a.v) + (p.B * b.u - q.B * a.u)


cdef inline void write_periodic_variances(
    const CurvePack* pack, int c, const PeriodicPosterior* posterior, const double* x,
    Py_ssize_t count, int nu, double* out,
) noexcept nogil:
    """For up to LANE_COUNT points of curve c: the variance, over sigma squared."""
    cdef const Curve* curve = &pack.curve[c]
    cdef double x_unit = get_lane(pack.x_unit, c), start, stop
    cdef double phases[LANE_COUNT]
    cdef Py_ssize_t rows[LANE_COUNT]
    cdef PeriodicState left = make_cut_state(1), right = make_cut_state(-1)
    cdef Lanes left_gap = 1, right_gap = 1, variance, on_value, on_slope
    cdef CutState cut = posterior.cut
    cdef Py_ssize_t following
    cdef int k
    for k in range(count):
        phases[k] = wrap_point(x[k], get_lane(pack.x_min, c), pack.period)
    find_intervals(curve.x, curve.size, phases, count, rows)
    for k in range(count):
        start, stop = get_lane(pack.x_min, c), get_lane(pack.x_max, c)
        following = 0 if phases[k] < curve.x[0] else rows[k] + 1
        if following > 0:
            load_state_lane(&posterior.forward, following - 1, c, &left, k)
            start = curve.x[following - 1]
        if following < curve.size and curve.x[following] < stop:
            load_state_lane(&posterior.backward, following, c, &right, k)
            stop = curve.x[following]
        set_lane(&left_gap, k, phases[k] - start)
        set_lane(&right_gap, k, stop - phases[k])
    apply_periodic_time_update(&left, left_gap / x_unit)
    apply_periodic_time_update(&right, right_gap / x_unit)
    cdef const InformationMatrix* p = &left.base.info
    cdef const InformationMatrix* q = &right.base.info
    cdef Lanes inv_det = 1 / compute_joint_determinant(p, q)
    if nu == 0:
        variance = p.C * q.E + q.C * p.E
        on_value = compute_value_response(p, left.to_value, q, right.to_value)
        on_slope = compute_value_response(p, left.to_slope, q, right.to_slope)
    else:
        variance = p.A * q.E + q.A * p.E
        on_value = compute_slope_response(p, left.to_value, q, right.to_value)
        on_slope = compute_slope_response(p, left.to_slope, q, right.to_slope)
    cut.vv, cut.vs, cut.ss = get_lane(cut.vv, c), get_lane(cut.vs, c), get_lane(cut.ss, c)
    variance *= inv_det
    variance += compute_cut_variance(&cut, on_value * inv_det, on_slope * inv_det)
    variance *= get_lane(posterior.scale, c) / (x_unit * x_unit if nu else 1)
    store_partial(out, count, variance)
