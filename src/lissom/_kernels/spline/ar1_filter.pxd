"""The two-filter smoother of `kalman.pxd` for noise with AR(1) correlation.

Whitening turns row i into an observation of `b g(x[i]) - a g(x[i - 1])` with independent noise
(Prais and Winsten 1954). The state stays (value, slope), and each update stays linear in a
`FilterState`, with no division. Rows must have distinct x and positive weights.
"""

from libc.math cimport M_LN2, NAN, sqrt
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, check_interrupt
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    get_lane,
    load,
    maximum,
    minimum,
    reduce_sum,
    store,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log, simd_sqrt
from lissom._kernels.spline.curve_pack cimport CurvePack, copy_column, get_row
from lissom._kernels.spline.kalman cimport (
    FilterState,
    InformationMatrix,
    apply_time_update,
    get_rescaling_mask,
    make_diffuse_prior,
    rescale_state,
)


cdef struct Whitening:
    # The vectors are laid out like the pack's rows.
    vector[double] lag  # the distance from the previous row, over the median gap
    vector[double] tie_count, root_weight, a, b
    Lanes log_determinant  # of the covariance matrix of the noise
    Py_ssize_t work


cdef struct Observation:
    # `target` observes b * (the new value) - a * (the value a distance h earlier), with variance 1.
    Lanes h, a, b, target


cdef inline double compute_median_gap(const Curve* curve, vector[double]* gaps) except -1 nogil:
    cdef Py_ssize_t i, count = curve.size - 1
    cdef double median = 0
    gaps.resize(count)
    for i in range(count):
        gaps[0][i] = curve.x[i + 1] - curve.x[i]
    for i in range(2):
        nth_element(gaps.begin(), gaps.begin() + (count - i) // 2, gaps.end())
        median += 0.5 * gaps[0][(count - i) // 2]
    return median


cdef inline int compute_lags(
    const CurvePack* pack, const double* tie_counts, Whitening* whitening
) except -1 nogil:
    cdef Py_ssize_t i, count, cells = pack.size * pack.stride + 2 * LANE_COUNT
    cdef vector[double] gaps
    cdef double median
    cdef int k
    whitening.lag.assign(cells, 1e100)  # the first row has no predecessor
    whitening.tie_count.assign(cells, NAN)
    whitening.root_weight.assign(cells, 0)
    whitening.a.resize(cells)
    whitening.b.resize(cells)
    for k in range(pack.stride):
        count = pack.curve[k].size - 1
        median = compute_median_gap(&pack.curve[k], &gaps) / get_lane(pack.x_unit, k)
        for i in range(count):
            whitening.lag[(i + 1) * pack.stride + k] = pack.gap[i * pack.stride + k] / median
        copy_column(pack, &whitening.tie_count[k], tie_counts + pack.curve[k].start, count + 1)
    return 0


cdef inline int compute_whitening(
    const CurvePack* pack, Lanes rho, Whitening* whitening
) except -1 nogil:
    """Write a and b for lam = 1. A single curve must have the same rho in every lane."""
    cdef Py_ssize_t j, cells = pack.size * pack.stride
    cdef Lanes rate = where(rho > 1e-300, -simd_log(rho), 1e100), total = 0
    cdef Lanes w, z, phi, complement, factor, b
    cdef double* root_weight = whitening.root_weight.data()  # shifted by one row
    for j from 0 <= j < cells by LANE_COUNT:
        # The weight of the mean of tied rows that have the correlation rho; 0 in the padding.
        w = load(&pack.w[j]) / (1 + (load(&whitening.tie_count[j]) - 1) * rho)
        store(root_weight + j + pack.stride, simd_sqrt(maximum(w, 0)))
    for j from 0 <= j < cells by LANE_COUNT:
        z = rate * load(&whitening.lag[j])
        phi = where(z < 100, simd_exp(-z), 0)
        complement = where(z < 1e-4, z * (1 - z * (0.5 - z * (1.0 / 6))), 1 - phi)
        factor = 1 / simd_sqrt(complement * (1 + phi))
        b = factor * load(root_weight + j + pack.stride)
        store(&whitening.a[j], factor * phi * load(root_weight + j))
        store(&whitening.b[j], b)
        total -= 2 * where(b > 0, simd_log(b), 0)
        check_interrupt(&whitening.work, 2)
    whitening.log_determinant = total if pack.stride > 1 else <Lanes>reduce_sum(total)
    return 0


cdef inline Lanes clamp_ar1_lam(Lanes lam) noexcept nogil:
    """Narrower than `clamp_lam`, since whitening multiplies the weights."""
    return minimum(maximum(lam, 1e-50), 1e32)


cdef inline Observation get_observation(
    const CurvePack* pack, const Whitening* whitening, Py_ssize_t i, Lanes scale
) noexcept nogil:
    """The whitened row i, for the forward filter. `scale` is 1 / sqrt(lam)."""
    cdef Observation row
    cdef Py_ssize_t previous = max(i - 1, 0)
    row.h = get_row(pack.gap.const_data(), previous, pack.stride)
    row.a = scale * get_row(whitening.a.const_data(), i, pack.stride)
    row.b = scale * get_row(whitening.b.const_data(), i, pack.stride)
    row.target = (
        row.b * get_row(pack.y.const_data(), i, pack.stride)
        - row.a * get_row(pack.y.const_data(), previous, pack.stride)
    )
    return row


cdef inline FilterState apply_observation(FilterState old, Observation row) noexcept nogil:
    """The time update, plus the minors of the joint covariance of the state and the observation."""
    cdef FilterState new = old
    cdef Lanes A = old.info.A, B = old.info.B, C = old.info.C, D = old.info.D, E = old.info.E
    cdef Lanes h = row.h, a = row.a, b = row.b, c = b - a, t = row.target
    cdef Lanes h2 = 0.5 * h * h, h3 = h * h2 * (1.0 / 3), h4 = 0.5 * h * h3  # h²/2, h³/6, h⁴/12
    cdef Lanes bh = b * h, bh2 = b * h2, bh3 = b * h3, bh4 = b * h4
    # The covariances of the observation with the old value, the old slope and the new state.
    cdef Lanes old_value = c * C + bh * B, old_slope = c * B + bh * A
    cdef Lanes new_value = old_value + h * old_slope + 2 * bh3 * D, new_slope = old_slope + bh2 * D
    cdef Lanes value_minor = h * E + h2 * C + h3 * B
    cdef Lanes slope_minor = c * (E + h * C + h2 * B) + bh2 * B + 2 * bh3 * A + bh4 * D
    cdef Lanes mean_minor = c * old.v + bh * old.u
    apply_time_update(&new, h)
    new.info.A += c * (c * (E + h * C) + 2 * bh2 * B) + b * (2 * bh3 * A + bh4 * D)
    new.info.B -= a * (c * (h * E + h2 * C) + bh3 * B)
    new.info.C += 2 * a * a * (h2 * E + h3 * C)
    new.info.D += c * old_value + bh * old_slope + 2 * b * bh3 * D
    new.info.E += a * a * (2 * h3 * E + h4 * C)
    new.u += t * slope_minor + a * (c * h2 * old.v + 2 * bh3 * old.u + bh4 * old.m)
    new.v -= a * (t * value_minor + a * h3 * old.v)
    new.m += t * new_value + a * (h * mean_minor + 2 * bh3 * old.m)
    new.s += t * new_slope - c * (mean_minor + bh2 * old.m) - b * bh3 * old.s
    return new


cdef inline FilterState make_diffuse_state() noexcept nogil:
    cdef FilterState state
    state.info = make_diffuse_prior()
    state.u = state.v = state.m = state.s = 0
    return state


cdef inline int compute_likelihood(
    const CurvePack* pack, Whitening* whitening, Lanes lam, Lanes* penalised_rss,
    Lanes* log_determinant,
) except -1 nogil:
    """The two terms of REML, from the innovations of the forward filter."""
    lam = clamp_ar1_lam(lam)
    cdef FilterState state = make_diffuse_state()
    cdef Observation row
    cdef Lanes scale = 1 / simd_sqrt(lam), exponent = 0, total = 0, innovation, determinant
    cdef Py_ssize_t i, mask = get_rescaling_mask(lam) >> 1
    for i in range(pack.size):
        row, determinant = get_observation(pack, whitening, i, scale), state.info.D
        innovation = row.target * determinant - (row.b - row.a) * state.m - row.b * row.h * state.s
        state = apply_observation(state, row)
        if i > 1:  # two rows determine the line
            total += innovation * innovation / (determinant * state.info.D)
        if i & mask == 0:
            exponent += rescale_state(&state)
    penalised_rss[0] = total * lam
    log_determinant[0] = (
        whitening.log_determinant + exponent * M_LN2 + simd_log(state.info.D * lam * lam)
    )
    return check_interrupt(&whitening.work, 2 * pack.size)
