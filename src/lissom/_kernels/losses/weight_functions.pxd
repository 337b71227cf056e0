"""The weight functions of expectiles and baselines, as updates for `iterate_solves`."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.core.simd cimport (
    Lanes,
    absolute,
    any_lane,
    maximum,
    minimum,
    power_of_two,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.losses.iteration cimport MAX_SOLVES, LossState, deactivate_lanes
from lissom._kernels.spline.curve_pack cimport get_row, set_row

cdef enum:
    UNDAMPED_SOLVES = 50  # full steps can cycle, so later ones are damped

cdef extern from *:
    const double RESIDUAL_TOLERANCE "1e-13"  # y has the order 1
    const double BASELINE_TOLERANCE "1e-3"  # as in both papers


cdef struct NegativeResiduals:
    Lanes count, total, sum_of_squares


cdef inline double get_step_length(const LossState* state) noexcept nogil:
    return 1 if state.iteration < UNDAMPED_SOLVES else 0.5 * UNDAMPED_SOLVES / state.iteration


cdef inline void accept_weights(LossState* state) noexcept nogil:
    """In the active lanes, move the weight factors to the proposal in `scratch`."""
    cdef int stride = state.pack.stride
    cdef double* factors = state.multiplier.data()
    cdef double* w = state.pack.w.data()
    cdef const double* proposed = state.scratch.data()
    cdef const double* prior_w = state.prior_w.data()
    cdef Lanes factor, active = state.active
    cdef Py_ssize_t i, size = state.pack.size
    if state.iteration == MAX_SOLVES - 1 or not any_lane(active > 0):
        return  # the factors must be those of the last solve
    for i in range(size):
        factor = where(active > 0, get_row(proposed, i, stride), get_row(factors, i, stride))
        set_row(factors, i, stride, factor)
        set_row(w, i, stride, factor * get_row(prior_w, i, stride))


cdef inline void update_expectile_weights(LossState* state) noexcept nogil:
    """Newton's method for asymmetric least squares (Newey and Powell 1987)."""
    cdef int stride = state.pack.stride
    cdef double above = 2 * state.level, below = 2 - above, step = get_step_length(state)
    cdef double* proposed = state.scratch.data()
    cdef double* iterate = proposed + state.prior_w.size()  # the residuals of the damped fit
    cdef Lanes r, factor, mismatch, error = 0
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        r = get_row(state.residual.data(), i, stride)
        factor = get_row(state.multiplier.data(), i, stride)
        mismatch = where(where(r > 0, above, below) == factor, 0, absolute(r))
        error = maximum(where(get_row(state.prior_w.data(), i, stride) > 0, mismatch, 0), error)
        if step < 1:
            r = step * r + (1 - step) * get_row(iterate, i, stride)
        set_row(iterate, i, stride, r)
        set_row(proposed, i, stride, where(r > 0, above, below))
    if state.iteration > 0:
        deactivate_lanes(state, error, RESIDUAL_TOLERANCE)
    accept_weights(state)


cdef inline NegativeResiduals sum_negative_residuals(const LossState* state) noexcept nogil:
    cdef NegativeResiduals sums = NegativeResiduals(0, 0, 0)
    cdef int stride = state.pack.stride
    cdef Lanes r
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        r = minimum(get_row(state.residual.const_data(), i, stride), 0)
        r = where(get_row(state.prior_w.const_data(), i, stride) > 0, r, 0)
        sums.count += where(r < 0, 1, 0)
        sums.total -= r
        sums.sum_of_squares += r * r
    return sums


cdef inline Lanes compute_logistic_weight(Lanes x) noexcept nogil:
    """1 / (1 + exp(x)) to 1e-11, with a Padé approximant that shares its one division.

    The cap on x avoids subnormal numbers in the solve, which are slow.
    """
    cdef double rounding_offset = 6755399441055744.0
    x = maximum(minimum(x, 60), -60)
    cdef Lanes k = (x * M_LOG2E + rounding_offset) - rounding_offset
    cdef Lanes r = x - k * M_LN2, square = r * r
    cdef Lanes even = (square + 180) * square + 1680, odd = r * (20 * square + 840)
    return (even - odd) / ((even - odd) + power_of_two(k) * (even + odd))


cdef inline int write_hull_factors(LossState* state) except -1 nogil:
    """Write `level` at the inner vertices of each lower convex hull (Andrew 1979), else 0."""
    cdef double* factors = state.scratch.data() + state.prior_w.size()
    cdef vector[Py_ssize_t] hull
    cdef Curve curve
    cdef Py_ssize_t i, k, a, b
    fill_array(factors, state.prior_w.size(), 0)
    for k in range(state.pack.count if state.level else 0):
        curve = state.pack.curve[k]
        hull.clear()
        for i in range(curve.size):
            if not get_weight(&curve, i) > 0:
                continue
            if not hull.empty() and curve.x[hull.back()] == curve.x[i]:
                if curve.y[hull.back()] <= curve.y[i]:
                    continue
                hull.pop_back()
            while hull.size() > 1:
                a, b = hull[hull.size() - 2], hull.back()
                if curve.y[b] - curve.y[a] < (curve.y[i] - curve.y[a]) * (
                    (curve.x[b] - curve.x[a]) / (curve.x[i] - curve.x[a])
                ):
                    break
                hull.pop_back()
            hull.push_back(i)
        for i in range(1, <Py_ssize_t>hull.size() - 1):
            factors[hull[i] * state.pack.stride + k] = state.level
    return 0


cdef inline void update_arpls_weights(LossState* state) noexcept nogil:
    """A logistic function of the residual, scaled by the negative ones (Baek et al. 2015)."""
    cdef int stride = state.pack.stride
    cdef NegativeResiduals sums = sum_negative_residuals(state)
    cdef Lanes mean = sums.total / sums.count
    cdef Lanes variance = (sums.sum_of_squares - sums.total * mean) / (sums.count - 1)
    cdef Lanes deviation = simd_exp(0.5 * simd_log(maximum(variance, 1e-28)))
    cdef Lanes slope = 2 / deviation, midpoint = 2 * deviation + mean
    cdef Lanes target, factor, change, change_norm = 0, norm = 0
    cdef double step = get_step_length(state)
    cdef double* proposed = state.scratch.data()
    cdef const double* min_factors = proposed + state.prior_w.size()
    cdef const double* residuals = state.residual.data()
    cdef const double* factors = state.multiplier.data()
    cdef const double* prior_w = state.prior_w.data()
    cdef Py_ssize_t i, size = state.pack.size
    for i in range(size):  # a loop of its own, which lets more of its long chains overlap
        target = compute_logistic_weight(slope * (get_row(residuals, i, stride) - midpoint))
        set_row(proposed, i, stride, target)
    for i in range(size):
        target = maximum(get_row(proposed, i, stride), get_row(min_factors, i, stride))
        factor = get_row(factors, i, stride)
        change = where(get_row(prior_w, i, stride) > 0, step * (target - factor), 0)
        change_norm += change * change
        norm += where(get_row(prior_w, i, stride) > 0, factor * factor, 0)
        set_row(proposed, i, stride, maximum(factor + change, 1e-26))
    deactivate_lanes(state, sums.count, 1)
    deactivate_lanes(state, change_norm, BASELINE_TOLERANCE * BASELINE_TOLERANCE * norm)
    accept_weights(state)


cdef inline void update_airpls_weights(LossState* state) noexcept nogil:
    """Weights that grow with the depth below the curve, and vanish above (Zhang et al. 2010).

    The stopping rule measures y from its minimum, not from 0, so that an offset has no effect.
    """
    cdef int stride = state.pack.stride
    cdef NegativeResiduals sums = sum_negative_residuals(state)
    cdef Lanes rate = min(state.iteration + 1.0, 50.0) / sums.total
    cdef Lanes r, y, w, y_sum = 0, y_min = INFINITY
    cdef Py_ssize_t i
    for i in range(state.pack.size):
        r, y = get_row(state.residual.data(), i, stride), get_row(state.pack.y.data(), i, stride)
        w = get_row(state.prior_w.data(), i, stride)
        y_sum += y
        y_min = where(w > 0, minimum(y, y_min), y_min)
        # A positive floor keeps the solve regular if the negative residuals share one x.
        w = where(r < 0, simd_exp(minimum(-rate * r, 50)), 1e-12)
        set_row(state.scratch.data(), i, stride, w)
    deactivate_lanes(state, sums.count, 1)
    deactivate_lanes(state, sums.total, BASELINE_TOLERANCE * (y_sum - state.pack.n * y_min))
    accept_weights(state)
