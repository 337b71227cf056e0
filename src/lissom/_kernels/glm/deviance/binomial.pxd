"""The binomial deviance under the logit link."""

from lissom._kernels.core.simd cimport Lanes, absolute, any_lane, where
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.glm.deviance.terms cimport (
    LOGIT_LINK,
    DevianceTerms,
    FamilyKernel,
    compute_clipped_log,
    make_kernel,
)


cdef inline Lanes compute_min_odds(Lanes eta) noexcept nogil:
    """The odds of the less probable outcome."""
    return simd_exp(-absolute(eta))


cdef inline DevianceTerms compute_binomial_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    return combine_binomial_terms(y, eta, compute_min_odds(eta))


cdef inline DevianceTerms combine_binomial_terms(Lanes y, Lanes eta, Lanes odds) noexcept nogil:
    cdef Lanes max_probability = 1 / (1 + odds)
    cdef Lanes mean = where(eta > 0, max_probability, odds * max_probability)
    cdef Lanes complement = where(eta > 0, odds * max_probability, max_probability)
    cdef Lanes loss = simd_log(1 + odds) + (odds - ((1 + odds) - 1)) * max_probability  # log1p
    loss += where(eta > 0, 1 - y, -y) * eta
    if any_lane(y * (1 - y) > 0):
        loss += y * compute_clipped_log(y) + (1 - y) * compute_clipped_log(1 - y)
    cdef Lanes score = y * complement - (1 - y) * mean, variance = mean * complement
    return DevianceTerms(2 * loss, score, variance, variance, variance * (complement - mean))


cdef inline FamilyKernel get_binomial_kernel() noexcept nogil:
    return make_kernel(LOGIT_LINK, compute_binomial_terms)
