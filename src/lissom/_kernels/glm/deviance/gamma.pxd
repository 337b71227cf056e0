"""The gamma deviance under the log link."""

from lissom._kernels.core.simd cimport Lanes, minimum
from lissom._kernels.core.simd_math cimport simd_exp
from lissom._kernels.glm.deviance.terms cimport (
    LOG_LINK,
    DevianceTerms,
    FamilyKernel,
    compute_clipped_log,
    make_kernel,
)


cdef inline DevianceTerms compute_gamma_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    cdef Lanes log_ratio = compute_clipped_log(y) - eta
    cdef Lanes ratio = simd_exp(minimum(log_ratio, 300))
    return DevianceTerms(2 * (ratio - 1 - log_ratio), ratio - 1, ratio, 1, -ratio)


cdef inline FamilyKernel get_gamma_kernel() noexcept nogil:
    return make_kernel(LOG_LINK, compute_gamma_terms)
