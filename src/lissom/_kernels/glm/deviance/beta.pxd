"""The beta deviance under the logit link, with precision theta (Ferrari and Cribari-Neto 2004)."""

from libc.math cimport INFINITY

from lissom._kernels.core.simd cimport (
    Lanes,
    Mask,
    absolute,
    any_lane,
    get_lane,
    maximum,
    minimum,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.glm.deviance.terms cimport (
    LOGIT_LINK,
    DevianceTerms,
    FamilyKernel,
    ThetaRange,
    ThetaTable,
    compute_clipped_log,
    make_theta_kernel,
)
from lissom._kernels.glm.gamma_functions cimport (
    GammaFunctions,
    compute_gamma_functions,
    compute_log_gamma,
)


cdef inline Lanes compute_logit(Lanes y) noexcept nogil:
    return compute_clipped_log(y / maximum(1 - y, 1e-300))


cdef inline DevianceTerms compute_beta_loss(Lanes logit_y, Lanes odds, double theta) noexcept nogil:
    """Here `deviance` is -2 log L, less the terms that do not depend on the mean's `odds`."""
    cdef Lanes complement = 1 / (1 + odds)
    cdef Lanes mean = odds * complement
    cdef GammaFunctions a = compute_gamma_functions(theta * mean)
    cdef GammaFunctions b = compute_gamma_functions(theta * complement)
    cdef Lanes variance = mean * complement, skewness = complement - mean
    cdef Lanes slope = theta * variance
    cdef Lanes score = slope * (logit_y - a.digamma + b.digamma)
    cdef Lanes expected = slope * slope * (a.trigamma + b.trigamma)
    cdef Lanes observed = expected - score * skewness
    return DevianceTerms(
        2 * (a.log_gamma + b.log_gamma - simd_log(a.divisor * b.divisor) - theta * mean * logit_y),
        score,
        observed,
        expected,
        (2 * expected + observed) * skewness + 2 * score * variance
        + slope * slope * slope * (a.tetragamma - b.tetragamma),
    )


cdef inline Lanes minimise_beta_loss(Lanes y, Lanes logit_y, double theta) noexcept nogil:
    """The likelihood is not largest at a mean of y. Start from digamma(x) = log(x - 1/2)."""
    cdef double excess = max(theta - 1, 0.0)
    cdef Lanes odds = (0.5 + y * excess) / (0.5 + (1 - y) * excess), step
    cdef DevianceTerms terms
    cdef Mask is_far
    for _ in range(50):
        terms = compute_beta_loss(logit_y, odds, theta)
        step = terms.score / terms.expected
        is_far = absolute(step) > 0.01
        if not any_lane(is_far):
            break
        odds = where(is_far, odds * simd_exp(maximum(-1, minimum(1, step))), odds)
    step = terms.score / terms.observed
    return terms.deviance - step * (terms.score - terms.weight_derivative * step * step * (1.0 / 3))


cdef inline DevianceTerms compute_beta_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    cdef Lanes logit_y = compute_logit(y), clipped = maximum(-100, minimum(100, eta))
    cdef DevianceTerms terms = compute_beta_loss(logit_y, simd_exp(clipped), theta)
    terms.deviance += 2 * absolute(eta - clipped) - minimise_beta_loss(y, logit_y, theta)
    return terms


cdef inline Lanes compute_beta_saturated(
    Lanes y, Lanes w, double theta, double scale, ThetaTable* table
) noexcept nogil:
    if table.values.empty():
        table.values.push_back(get_lane(compute_log_gamma(theta), 0))
    cdef Lanes logit_y = compute_logit(y)
    cdef Lanes remainder = logit_y + (2 - theta) * compute_clipped_log(1 - y) - table.values[0]
    return w * (minimise_beta_loss(y, logit_y, theta) + 2 * remainder)


cdef inline FamilyKernel get_beta_kernel() noexcept nogil:
    cdef ThetaRange theta_range = ThetaRange(1e-2, 30, 1e7, 0, INFINITY)
    return make_theta_kernel(LOGIT_LINK, compute_beta_terms, compute_beta_saturated, theta_range)
