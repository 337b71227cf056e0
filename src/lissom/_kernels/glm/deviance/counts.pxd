"""The negative binomial deviance under the log link, and Poisson's at an infinite theta."""

from libc.math cimport INFINITY

from lissom._kernels.core.simd cimport Lanes, any_lane, get_lane, maximum, minimum
from lissom._kernels.core.simd_math cimport simd_exp, simd_log1p, simd_log_ratio
from lissom._kernels.glm.deviance.terms cimport (
    LOG_LINK,
    DevianceTerms,
    FamilyKernel,
    ThetaRange,
    ThetaTable,
    compute_clipped_log,
    make_kernel,
    make_theta_kernel,
)
from lissom._kernels.glm.gamma_functions cimport compute_stirling_remainder

cdef enum:
    MAX_SMALL_COUNT = 10_000  # up to here, a difference of logarithms is accurate, and cheaper


cdef inline Lanes compute_count_mean(Lanes eta) noexcept nogil:
    return simd_exp(minimum(eta, 300))


cdef inline Lanes compute_count_log_ratio(
    Lanes y, Lanes eta, Lanes mean, double theta
) noexcept nogil:
    """log(y/mean) - log((y + theta)/(mean + theta)), without cancellation for large counts."""
    # The result is linear in eta below -300, where the mean is clipped.
    cdef Lanes clipped = maximum(mean, 5.148200222412013e-131)
    cdef Lanes scale = 1 / (clipped * (1 + y * (1 / theta)))
    return maximum(-300 - eta, 0) + simd_log_ratio(
        maximum(y * (1 + clipped * (1 / theta)) * scale, 1e-300), (y - clipped) * scale
    )


cdef inline DevianceTerms compute_count_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    cdef bint is_large = any_lane(y > <double>MAX_SMALL_COUNT)
    cdef Lanes log_y = y if is_large else compute_clipped_log(y)
    return combine_count_terms(y, log_y, eta, compute_count_mean(eta), theta, is_large)


cdef inline DevianceTerms combine_count_terms(
    Lanes y, Lanes log_y, Lanes eta, Lanes mean, double theta, bint is_large
) noexcept nogil:
    """`log_y` is used unless some y `is_large`."""
    cdef Lanes log_ratio = compute_count_log_ratio(y, eta, mean, theta) if is_large else log_y - eta
    if theta == INFINITY:
        return DevianceTerms(2 * (y * log_ratio - (y - mean)), y - mean, mean, mean, mean)
    cdef Lanes inverse_sum = 1 / (mean + theta)
    cdef Lanes excess = (y - mean) * inverse_sum, ratio = (y + theta) * inverse_sum
    cdef Lanes log_sum_ratio = simd_log_ratio(ratio, excess) - maximum(eta - 300, 0)
    cdef Lanes loss = y * (log_ratio if is_large else log_ratio - log_sum_ratio)
    loss -= theta * log_sum_ratio
    cdef Lanes expected = theta * inverse_sum * mean
    cdef Lanes observed = expected * ratio
    return DevianceTerms(
        2 * loss, theta * excess, observed, expected, observed * (theta - mean) * inverse_sum
    )


cdef inline Lanes compute_count_saturated(
    Lanes y, Lanes w, double theta, double scale, ThetaTable* table
) noexcept nogil:
    """Less Poisson's, which does not depend on theta."""
    if theta == INFINITY:
        return 0
    if table.values.empty():
        table.values.push_back(get_lane(compute_stirling_remainder(theta), 0))
    cdef Lanes remainder = compute_stirling_remainder(y + theta) - table.values[0]
    return w * (simd_log1p(y * (1 / theta)) - 2 * remainder)


cdef inline FamilyKernel get_poisson_kernel() noexcept nogil:
    return make_kernel(LOG_LINK, compute_count_terms)


cdef inline FamilyKernel get_negative_binomial_kernel() noexcept nogil:
    """Under the log link, `count_theta.pxd` searches a wider range, up to the Poisson limit."""
    cdef ThetaRange theta_range = ThetaRange(1e-3, 10, 1e7, 0, INFINITY)
    return make_theta_kernel(LOG_LINK, compute_count_terms, compute_count_saturated, theta_range)
