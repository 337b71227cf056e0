"""The Gaussian deviance under the identity link."""

from lissom._kernels.core.simd cimport Lanes
from lissom._kernels.glm.deviance.terms cimport (
    IDENTITY_LINK,
    DevianceTerms,
    FamilyKernel,
    make_kernel,
)


cdef inline DevianceTerms compute_gaussian_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    return DevianceTerms((y - eta) * (y - eta), y - eta, 1, 1, 0)


cdef inline FamilyKernel get_gaussian_kernel() noexcept nogil:
    return make_kernel(IDENTITY_LINK, compute_gaussian_terms)
