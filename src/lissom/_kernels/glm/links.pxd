"""Converts a linear predictor to that of a family's base link, for the chain rule."""

from libc.math cimport M_SQRT1_2, NAN, erfc

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    get_lane,
    maximum,
    minimum,
    set_lane,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp
from lissom._kernels.glm.deviance.terms cimport (
    CLOGLOG_LINK,
    IDENTITY_LINK,
    INVERSE_LINK,
    LOG_LINK,
    LOGIT_LINK,
    PROBIT_LINK,
    SQRT_LINK,
    DevianceTerms,
    compute_clipped_log,
)


cdef struct BasePredictor:
    Lanes value  # NaN outside the domain
    Lanes slope  # in eta
    Lanes rate, rate_slope  # the first two derivatives of log|slope|


cdef inline int read_link(name) except -1:
    return {
        "identity": <int>IDENTITY_LINK,
        "log": <int>LOG_LINK,
        "logit": <int>LOGIT_LINK,
        "probit": <int>PROBIT_LINK,
        "cloglog": <int>CLOGLOG_LINK,
        "inverse": <int>INVERSE_LINK,
        "sqrt": <int>SQRT_LINK,
    }[name]


cdef inline bint is_power_link(int link) noexcept nogil:
    return link == IDENTITY_LINK or link == INVERSE_LINK or link == SQRT_LINK


cdef inline double get_mean_exponent(int link) noexcept nogil:
    """Under a power link, the mean is eta to this power."""
    return 1 if link == IDENTITY_LINK else 2 if link == SQRT_LINK else -1


cdef inline bint has_restricted_domain(int link, int base_link) noexcept nogil:
    """Whether some linear predictors give no valid mean."""
    return link != base_link and (
        is_power_link(link) or (link == LOG_LINK and base_link == LOGIT_LINK)
    )


cdef inline Lanes apply_link(int link, Lanes mean) noexcept nogil:
    """Only for starting values: the probit and the complementary log-log are approximate."""
    if is_power_link(link):
        if link == IDENTITY_LINK:
            return mean
        return simd_exp(compute_clipped_log(mean) * (1 / get_mean_exponent(link)))
    if link == LOG_LINK:
        return compute_clipped_log(mean)
    if link == CLOGLOG_LINK:
        return compute_clipped_log(maximum(-compute_clipped_log(1 - mean), mean))
    cdef Lanes logit = compute_clipped_log(mean / maximum(1 - mean, 1e-300))
    return logit if link == LOGIT_LINK else logit / (1.6 + 0.08 * absolute(logit))


cdef inline Lanes compute_exp_complement(Lanes x, Lanes exp_x) noexcept nogil:
    """1 - exp(x), without cancellation near 0."""
    cdef Lanes series = 1
    cdef int k
    for k in range(7, 1, -1):
        series = 1 + series * x * (1.0 / k)
    return where(absolute(x) < 0.03, -x * series, 1 - exp_x)


cdef inline BasePredictor convert_to_logit(int link, Lanes eta) noexcept nogil:
    """Beyond the range where the mean or its complement underflows, the logit is linear in eta."""
    cdef Lanes clipped = eta, mean = eta, complement = 1 - eta, tail = 0
    cdef Lanes density = 1, rate = 0, rate_slope = 0  # d mean / d eta, and those of its logarithm
    cdef int k
    if link == PROBIT_LINK:
        clipped = maximum(-36, minimum(36, eta))
        for k in range(LANE_COUNT):
            set_lane(&tail, k, 0.5 * erfc(get_lane(absolute(clipped), k) * M_SQRT1_2))
        mean, complement = where(eta > 0, 1 - tail, tail), where(eta > 0, tail, 1 - tail)
        density = 0.3989422804014327 * simd_exp(-0.5 * clipped * clipped)
        rate, rate_slope = -clipped, -1
    elif link == CLOGLOG_LINK:
        clipped = maximum(-600, minimum(6.4, eta))
        rate_slope = -simd_exp(clipped)
        complement = simd_exp(rate_slope)
        mean = compute_exp_complement(rate_slope, complement)
        density, rate = -rate_slope * complement, 1 + rate_slope
    elif link == LOG_LINK:
        clipped = maximum(-600, eta)
        mean = simd_exp(clipped)
        complement, density, rate = compute_exp_complement(clipped, mean), mean, 1
    cdef Lanes slope = density / (mean * complement)
    cdef Lanes skewness = slope * (complement - mean)
    cdef Lanes logit = compute_clipped_log(mean / complement) + slope * (eta - clipped)
    return BasePredictor(
        where(minimum(mean, complement) > 0, logit, NAN),
        slope,
        where(eta == clipped, rate - skewness, 0),
        where(eta == clipped, rate_slope - skewness * (rate - skewness) + 2 * slope * density, 0),
    )


cdef inline BasePredictor convert_predictor(int link, int base_link, Lanes eta) noexcept nogil:
    """`link` must differ from `base_link`."""
    cdef Lanes mean
    if base_link == LOGIT_LINK:
        return convert_to_logit(link, eta)
    if link == LOG_LINK:
        mean = simd_exp(minimum(300, eta))
        return BasePredictor(mean, mean, 1, 0)
    cdef double exponent = get_mean_exponent(link)
    cdef Lanes inverse = where(eta > 0, 1 / eta, NAN)
    if base_link == LOG_LINK:
        return BasePredictor(
            where(eta > 0, exponent * compute_clipped_log(eta), NAN),
            exponent * inverse, -inverse, inverse * inverse,
        )
    mean = inverse if link == INVERSE_LINK else where(eta > 0, eta * eta, NAN)
    return BasePredictor(
        mean, exponent * mean * inverse, (exponent - 1) * inverse,
        (1 - exponent) * inverse * inverse,
    )


cdef inline DevianceTerms apply_chain_rule(DevianceTerms terms, BasePredictor base) noexcept nogil:
    """Convert derivatives in the base predictor to derivatives in eta."""
    cdef Lanes score = terms.score * base.slope
    cdef Lanes curvature = terms.observed * base.slope * base.slope
    return DevianceTerms(
        where(base.value == base.value, terms.deviance, NAN),
        score,
        curvature - score * base.rate,
        terms.expected * base.slope * base.slope,
        terms.weight_derivative * base.slope * base.slope * base.slope + 3 * curvature * base.rate
        - score * (base.rate * base.rate + base.rate_slope),
    )
