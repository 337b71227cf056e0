"""The fit and its posterior variance under AR(1) noise, from the filters of `ar1_filter.pxd`."""

from lissom._kernels.core.curves cimport Curve, check_interrupt
from lissom._kernels.core.query_points cimport ClampedPoint, clamp_point, find_intervals
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, get_lane, set_lane, store_partial, where
from lissom._kernels.enums cimport LINEAR
from lissom._kernels.core.simd_math cimport simd_sqrt
from lissom._kernels.spline.ar1_filter cimport (
    Observation,
    Whitening,
    apply_observation,
    clamp_ar1_lam,
    get_observation,
    make_diffuse_state,
)
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row, set_row
from lissom._kernels.spline.kalman cimport (
    LEVERAGE,
    VALUE,
    FilterState,
    InformationMatrix,
    compute_joint_determinant,
    propagate_information,
    rescale_state,
    scale_information,
    write_derivatives,
)
from lissom._kernels.spline.state_history cimport (
    StateHistory,
    allocate_history,
    load_state,
    load_state_lane,
    store_state,
)


cdef struct Ar1Posterior:
    # At row i, `forward` has the observations up to i, and `backward` those after i.
    StateHistory forward, backward
    Lanes scale  # 1 / sqrt(lam)


cdef struct Ar1Totals:
    Lanes whitened_rss, df
    Lanes mean_variance  # of the fitted values, weighted, over sigma squared


cdef inline int run_ar1_filters(
    const CurvePack* pack, Whitening* whitening, Lanes lam, Ar1Posterior* posterior
) except -1 nogil:
    cdef FilterState p = make_diffuse_state(), q = make_diffuse_state()
    cdef Observation row
    cdef Py_ssize_t i
    posterior.scale = 1 / simd_sqrt(clamp_ar1_lam(lam))
    allocate_history(&posterior.forward, pack, sizeof(FilterState))
    allocate_history(&posterior.backward, pack, sizeof(FilterState))
    for i in range(pack.size):
        p = apply_observation(p, get_observation(pack, whitening, i, posterior.scale))
        rescale_state(&p)
        store_state(&posterior.forward, i, &p)
        store_state(&posterior.backward, pack.size - 1 - i, &q)
        row = get_observation(pack, whitening, pack.size - 1 - i, posterior.scale)
        q = apply_observation(q, Observation(row.h, row.b, row.a, -row.target))
        rescale_state(&q)
        check_interrupt(&whitening.work, 8)
    return 0


cdef inline int write_ar1_columns(
    const CurvePack* pack, Whitening* whitening, const Ar1Posterior* posterior, double** out,
    Ar1Totals* totals,
) except -1 nogil:
    """Write each `Column` but VARIANCE, unless `out` is NULL, and the totals."""
    cdef FilterState p = make_diffuse_state(), q = p, previous = p
    cdef Observation row
    cdef Lanes inv_det, value, variance, residual, leverage, imbalance
    cdef Ar1Totals sums = Ar1Totals(0, 0, 0)
    cdef Lanes previous_value = 0, previous_variance = 0, previous_share = 0
    cdef Py_ssize_t i
    for i in range(pack.size):
        row = get_observation(pack, whitening, i, posterior.scale)
        load_state(&posterior.backward, i, &q)
        p = apply_observation(previous, row)  # not rescaled, unlike the stored state
        inv_det = 1 / compute_joint_determinant(&p.info, &q.info)
        value = inv_det * (
            (p.m * q.info.E + q.info.C * p.u + q.info.B * p.v)
            + (q.m * p.info.E + p.info.C * q.u + p.info.B * q.v)
        )
        variance = inv_det * (p.info.C * q.info.E + q.info.C * p.info.E)
        residual = (row.target - row.b * value + row.a * previous_value) / posterior.scale
        propagate_information(&previous.info, row.h)
        leverage = 1 - inv_det * compute_joint_determinant(&previous.info, &q.info)
        sums.whitened_rss += residual * residual
        sums.df += where(row.b > 0, leverage, 0)
        sums.mean_variance += get_row(pack.w.const_data(), i, pack.stride) * variance
        if out != NULL:
            set_row(out[<int>VALUE], i, pack.stride, pack.y_centre + pack.y_unit * value)
            write_derivatives(pack, out, i, p, &q, 0, 0, value, inv_det)
        # The leverage of an observation is divided between the diagonal entries of its two rows.
        imbalance = row.b * row.b * variance - row.a * row.a * previous_variance
        if out != NULL and i > 0:
            set_row(
                out[<int>LEVERAGE], i - 1, pack.stride,
                previous_share + where(row.b > 0, 0.5 * (leverage - imbalance), 0),
            )
        previous_value, previous_variance = value, variance
        previous_share = 0.5 * (leverage + imbalance)
        load_state(&posterior.forward, i, &previous)
        check_interrupt(&whitening.work, 8)
    if out != NULL:
        set_row(out[<int>LEVERAGE], pack.size - 1, pack.stride, previous_share)
    sums.mean_variance *= posterior.scale * posterior.scale / pack.w_sum
    totals[0] = sums
    return 0


cdef struct Regression:
    # A filter's last value, given the state (value, slope) a distance h further on.
    Lanes on_value, on_slope, variance


cdef inline Regression propagate_with_regression(InformationMatrix* info, Lanes h) noexcept nogil:
    """Apply the time update, and normalise `info` to E = 1."""
    cdef InformationMatrix old = info[0]
    cdef Lanes h2 = 0.5 * h * h, h3 = h * h2 * (1.0 / 3)
    propagate_information(info, h)
    cdef Lanes factor = 1 / info.E
    scale_information(info, factor)
    return Regression(
        factor * (old.E + h * old.C + h2 * old.B),
        -factor * (h * old.E + h2 * old.C + h3 * old.B),
        factor * h3 * (2 * old.E + 0.5 * h * old.C),
    )


cdef inline void write_ar1_variances(
    const CurvePack* pack, int c, const Whitening* whitening, const Ar1Posterior* posterior,
    const double* x, Py_ssize_t count, int nu, int extrapolation, double* out,
) noexcept nogil:
    """For up to LANE_COUNT points of curve c: the variance, over sigma squared."""
    cdef const Curve* curve = &pack.curve[c]
    cdef double x_unit = get_lane(pack.x_unit, c), scale = get_lane(posterior.scale, c), point
    cdef double clamped[LANE_COUNT]
    cdef Py_ssize_t rows[LANE_COUNT]
    cdef FilterState left = make_diffuse_state(), right = left
    cdef Lanes left_gap = 0, right_gap = 0, a = 0, b = 0, factor = 0
    cdef ClampedPoint query
    cdef Py_ssize_t following
    cdef int k
    for k in range(count):
        query = clamp_point(x[k], curve.stats, nu, extrapolation)
        clamped[k] = query.x
        set_lane(&factor, k, query.derivative_factor)
    find_intervals(curve.x, curve.size, clamped, count, rows)
    for k in range(count):
        point = clamped[k]
        if extrapolation == LINEAR and x[k] == x[k]:
            point += min(max(x[k] - point, -1e30 * x_unit), 1e30 * x_unit)
        following = 0 if point < curve.stats.x_min else rows[k] + 1
        if following > 0:
            load_state_lane(&posterior.forward, following - 1, c, &left, k)
            set_lane(&left_gap, k, point - curve.x[following - 1])
        if following < curve.size:
            load_state_lane(&posterior.backward, following, c, &right, k)
            set_lane(&right_gap, k, curve.x[following] - point)
            set_lane(&a, k, scale * whitening.a[following * pack.stride + c])
            set_lane(&b, k, scale * whitening.b[following * pack.stride + c])
    cdef InformationMatrix* p = &left.info
    cdef InformationMatrix* q = &right.info
    cdef Regression before = propagate_with_regression(p, left_gap / x_unit)
    cdef Regression after = propagate_with_regression(q, right_gap / x_unit)
    # The observation that spans the point adds information of rank one about the state there.
    cdef Lanes weight = 1 / (1 + a * a * before.variance + b * b * after.variance)
    cdef Lanes on_value = b * after.on_value - a * before.on_value
    cdef Lanes on_slope = -b * after.on_slope - a * before.on_slope
    cdef Lanes A = p.A + q.A, B = p.B - q.B, C = p.C + q.C
    cdef Lanes determinant = compute_joint_determinant(p, q) + weight * (
        C * on_value * on_value + 2 * B * on_value * on_slope + A * on_slope * on_slope
    )
    cdef Lanes variance = C + weight * on_slope * on_slope
    if nu == 1:
        variance = (A + weight * on_value * on_value) / (x_unit * x_unit)
    variance *= factor * scale * scale / determinant
    store_partial(out, count, variance / get_lane(pack.w_unit, c))
