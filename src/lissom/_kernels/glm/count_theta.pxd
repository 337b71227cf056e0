"""Newton's method for the negative binomial's theta under the log link, up to the Poisson limit."""

from libc.math cimport INFINITY, exp, fabs

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes
from lissom._kernels.core.simd_math cimport simd_log_ratio
from lissom._kernels.glm.gamma_functions cimport Derivatives, compute_polygamma_remainders
from lissom._kernels.glm.response_rows cimport ResponseRows, load_used, load_weights


cdef struct ThetaTerms:
    # Derivatives in log(theta) of one row at weight 1.
    Derivatives score  # of -2 log L
    Derivatives weight  # of the observed weight
    Lanes gradient  # of the derivative of log L in the linear predictor


cdef struct ThetaSums:
    double slope, curvature  # of the criterion in log(theta)
    double squared_means  # weighted


cdef inline Derivatives sum_polygamma_terms(const ResponseRows* rows, double theta) noexcept nogil:
    """The part of the derivatives of -2 log L in log(theta) that does not depend on the means."""
    cdef Derivatives at_theta = compute_polygamma_remainders(theta), at_sum
    cdef Lanes first = 0, second = 0, w
    cdef Py_ssize_t i
    for i from 0 <= i < rows.count by LANE_COUNT:
        w = load_weights(rows, i)
        at_sum = compute_polygamma_remainders(load_used(rows, rows.y, i, w, 0) + theta)
        first += w * (at_sum.first - at_theta.first)
        second += w * (at_sum.second - at_theta.second)
    return Derivatives(-2 * theta * first, -2 * theta * (first + theta * second))


cdef inline ThetaTerms compute_theta_terms(Lanes y, Lanes mean, double theta) noexcept nogil:
    """`score` is the part that `sum_polygamma_terms` omits."""
    cdef Lanes inverse = 1 / ((mean + theta) * (y + theta))
    cdef Lanes mean_factor = inverse * (y + theta), y_factor = inverse * (mean + theta)
    cdef Lanes residual = (y - mean) * mean_factor
    cdef Lanes mean_ratio = mean * mean_factor, y_ratio = y * y_factor
    cdef double shrinkage = theta / (theta + 8)
    cdef Lanes log_ratio = simd_log_ratio(
        shrinkage * (y + theta + 8) * mean_factor,
        shrinkage * residual - mean_ratio * (8 / (theta + 8)),
    )
    cdef Lanes first = theta * (log_ratio - residual)
    cdef Lanes second = theta * theta * residual * (residual * y_factor)
    cdef Lanes weight = theta * mean_ratio * ((y + theta) * mean_factor)
    cdef Lanes rate = 2 * mean_ratio - y_ratio
    cdef Lanes rate_slope = theta * (y_ratio * y_factor - 2 * mean_ratio * mean_factor)
    return ThetaTerms(
        Derivatives(-2 * first, -2 * (first + second)),
        Derivatives(weight * rate, weight * (rate * rate + rate_slope)),
        theta * residual * mean_ratio,
    )


cdef inline double get_max_theta(double y_max) noexcept nogil:
    """A larger theta changes no variance by more than 1e-6, and is reported as infinite."""
    return 1e6 * max(y_max, 1.0)


cdef inline double propose_count_theta(double theta, ThetaSums sums, double y_max) noexcept nogil:
    """A safeguarded Newton step. For an infinite theta, `sums` are those at `get_max_theta`."""
    cdef double step = 2 if sums.slope < 0 else -2, max_theta = get_max_theta(y_max)
    if theta == INFINITY:  # Fisher scoring in 1/theta, which is the method of moments
        theta = sums.squared_means / (max_theta * sums.slope) if sums.slope > 0 else INFINITY
        return max(theta, 0.01) if theta < max_theta else INFINITY
    # Far above the counts, the score is quadratic in 1/theta. Its minimum may be at or below 0.
    if theta > 1e-5 * max_theta and sums.slope < 0 and sums.curvature + 2 * sums.slope <= 0:
        return INFINITY
    if fabs(sums.slope) < 2 * sums.curvature:
        step = -sums.slope / sums.curvature
    theta *= exp(step)
    return theta if theta < max_theta else INFINITY
