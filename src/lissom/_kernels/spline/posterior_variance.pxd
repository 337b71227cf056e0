"""Wahba's (1983) posterior variance of a smoothing spline, at any point."""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, check_interrupt
from lissom._kernels.core.query_points cimport ClampedPoint, clamp_point, find_intervals
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    get_lane,
    maximum,
    reduce_max,
    set_lane,
    store_partial,
    where,
)
from lissom._kernels.enums cimport LINEAR
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row
from lissom._kernels.spline.kalman cimport (
    InformationMatrix,
    add_information,
    clamp_lam,
    compute_joint_determinant,
    make_diffuse_prior,
    propagate_information,
    scale_information,
)


cdef struct PosteriorStates:
    # For each row, A, B, C and D at E = 1, of both filters backward_gap its measurement update.
    vector[double] forward, backward
    Lanes inv_lam
    # If not empty, for each row: its variance over that at the lam of the stored states.
    vector[double] gain


cdef inline void store_information(
    const CurvePack* pack, const InformationMatrix* info, double* row
) noexcept nogil:
    cdef int k
    for k in range(pack.stride):
        row[4 * k] = get_lane(info.A, k)
        row[4 * k + 1] = get_lane(info.B, k)
        row[4 * k + 2] = get_lane(info.C, k)
        row[4 * k + 3] = get_lane(info.D, k)


cdef inline void load_information(
    InformationMatrix* info, int k, const double* row
) noexcept nogil:
    set_lane(&info.A, k, row[0])
    set_lane(&info.B, k, row[1])
    set_lane(&info.C, k, row[2])
    set_lane(&info.D, k, row[3])


cdef inline int store_filter_states(
    const CurvePack* pack, Lanes lam, PosteriorStates* stored, Py_ssize_t* work
) except -1 nogil:
    cdef InformationMatrix p = make_diffuse_prior(), q = make_diffuse_prior()
    cdef Py_ssize_t i, j, row_size = 4 * pack.stride
    cdef const double* gap = pack.gap.const_data()
    cdef const double* w = pack.w.const_data()
    stored.inv_lam = 1 / clamp_lam(lam)
    stored.forward.resize(row_size * pack.size)
    stored.backward.resize(row_size * pack.size)
    for i in range(pack.size):
        add_information(&p, get_row(w, i, pack.stride) * stored.inv_lam)
        store_information(pack, &p, &stored.forward[row_size * i])
        propagate_information(&p, get_row(gap, i, pack.stride))
        scale_information(&p, 1 / p.E)
        j = pack.size - 1 - i
        propagate_information(&q, get_row(gap, j, pack.stride))
        scale_information(&q, 1 / q.E)
        add_information(&q, get_row(w, j, pack.stride) * stored.inv_lam)
        store_information(pack, &q, &stored.backward[row_size * j])
        check_interrupt(work, 2)
    return 0


cdef inline double compute_row_variance(
    const CurvePack* pack, int c, const PosteriorStates* stored, Py_ssize_t i
) noexcept nogil:
    cdef InformationMatrix p = make_diffuse_prior(), q = make_diffuse_prior()
    cdef Py_ssize_t cell = i * pack.stride + c
    load_information(&p, c, &stored.forward[4 * cell])
    if i + 1 < pack.size:
        load_information(&q, c, &stored.backward[4 * (cell + pack.stride)])
        propagate_information(&q, pack.gap[cell])
    return get_lane((p.C * q.E + q.C * p.E) / compute_joint_determinant(&p, &q) * stored.inv_lam, c)


cdef inline void interpolate_gains(const CurvePack* pack, int c, double* gain) noexcept nogil:
    """Interpolate the gains of unused rows linearly between the used rows."""
    cdef const double* x = pack.curve[c].x
    cdef Py_ssize_t i, j, last = -1
    for i in range(pack.curve[c].size):
        if pack.w[i * pack.stride + c] > 0:
            for j in range(last + 1, i):
                gain[j] = gain[i]
                if last >= 0 and x[i] > x[last]:
                    gain[j] += (gain[last] - gain[i]) * (x[i] - x[j]) / (x[i] - x[last])
            last = i
    for j in range(last + 1, pack.curve[c].size):
        gain[j] = gain[last]


cdef inline int store_posterior(
    const CurvePack* pack, Lanes lam, Lanes shape_lam, PosteriorStates* stored, Py_ssize_t* work
) except -1 nogil:
    cdef Py_ssize_t i
    cdef int c
    store_filter_states(pack, lam, stored, work)
    stored.gain.clear()
    if reduce_max(where(shape_lam == shape_lam, 1, 0)) == 0:
        return 0
    stored.gain.assign(pack.count * pack.size, 1)
    for c in range(pack.count):
        for i in range(pack.size if get_lane(shape_lam, c) > 0 else 0):
            stored.gain[c * pack.size + i] = compute_row_variance(pack, c, stored, i)
    store_filter_states(pack, where(shape_lam > 0, shape_lam, lam), stored, work)
    for c in range(pack.count):
        if get_lane(shape_lam, c) > 0:
            for i in range(pack.size):
                stored.gain[c * pack.size + i] /= compute_row_variance(pack, c, stored, i)
            interpolate_gains(pack, c, &stored.gain[c * pack.size])
    return 0


cdef inline double get_gain(
    const Curve* curve, const double* gain, Py_ssize_t row, double x
) noexcept nogil:
    if x == curve.stats.x_max:
        return gain[row]
    return gain[row] + (gain[row + 1] - gain[row]) * (
        (x - curve.x[row]) / (curve.x[row + 1] - curve.x[row])
    )


cdef inline void write_variances(
    const CurvePack* pack, int c, const PosteriorStates* stored, const double* x, Py_ssize_t count,
    int nu, int extrapolation, double* out,
) noexcept nogil:
    """For up to LANE_COUNT points of curve c: the variance, over sigma squared."""
    cdef const Curve* curve = &pack.curve[c]
    cdef double x_unit = get_lane(pack.x_unit, c), inv_lam = get_lane(stored.inv_lam, c)
    cdef double clamped[LANE_COUNT]
    cdef Py_ssize_t row[LANE_COUNT]
    cdef InformationMatrix p = make_diffuse_prior(), q = make_diffuse_prior()
    cdef Lanes forward_gap = 0, backward_gap = 0, factor = NAN, gain = 1, variance
    cdef ClampedPoint query
    cdef double point
    cdef int k
    for k in range(count):
        query = clamp_point(x[k], curve.stats, nu, extrapolation)
        clamped[k] = query.x
        set_lane(&factor, k, query.derivative_factor)
    find_intervals(curve.x, curve.size, clamped, count, row)
    for k in range(count):
        if not stored.gain.empty():
            set_lane(&gain, k, get_gain(curve, &stored.gain[c * pack.size], row[k], clamped[k]))
        point = clamped[k]
        if extrapolation == LINEAR and x[k] == x[k]:
            point += min(max(x[k] - point, -1e30 * x_unit), 1e30 * x_unit)
        if point < curve.stats.x_min:
            load_information(&q, k, &stored.backward[4 * c])
            set_lane(&backward_gap, k, curve.stats.x_min - point)
            continue
        load_information(&p, k, &stored.forward[4 * (row[k] * pack.stride + c)])
        set_lane(&forward_gap, k, point - curve.x[row[k]])
        if point < curve.stats.x_max:
            load_information(&q, k, &stored.backward[4 * ((row[k] + 1) * pack.stride + c)])
            set_lane(&backward_gap, k, curve.x[row[k] + 1] - point)
    propagate_information(&p, maximum(forward_gap, 0) / x_unit)
    propagate_information(&q, backward_gap / x_unit)
    if nu == 0:
        variance = p.C * q.E + q.C * p.E
    else:
        variance = (p.A * q.E + q.A * p.E) / (x_unit * x_unit)
    variance *= factor * gain * inv_lam / compute_joint_determinant(&p, &q)
    store_partial(out, count, variance / get_lane(pack.w_unit, c))
