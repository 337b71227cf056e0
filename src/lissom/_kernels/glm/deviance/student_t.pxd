"""Student's t under the identity link, with theta degrees of freedom and the squared scale.

The deviance is multiplied by `scale`, so that it tends to the RSS as theta grows.
"""

from libc.math cimport INFINITY, M_PI, log, log1p

from lissom._kernels.core.simd cimport Lanes, get_lane
from lissom._kernels.core.simd_math cimport simd_log1p
from lissom._kernels.glm.deviance.terms cimport (
    IDENTITY_LINK,
    DevianceTerms,
    FamilyKernel,
    ThetaRange,
    ThetaTable,
    make_theta_kernel,
)
from lissom._kernels.glm.gamma_functions cimport compute_stirling_remainder


cdef inline DevianceTerms compute_student_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    cdef double precision = 1 / (theta * scale)
    cdef Lanes residual = y - eta
    cdef Lanes square = residual * precision * residual
    cdef Lanes factor = 1 / (1 + square)
    cdef Lanes weight = (1 + 1 / theta) * factor
    return DevianceTerms(
        scale * (theta + 1) * simd_log1p(square),
        weight * residual,
        weight * (1 - square) * factor,
        (theta + 1) / (theta + 3),
        2 * precision * residual * weight * factor * (3 - square) * factor,
    )


cdef inline Lanes compute_student_saturated(
    Lanes y, Lanes w, double theta, double scale, ThetaTable* table
) noexcept nogil:
    cdef Lanes remainder
    if table.values.empty():
        remainder = compute_stirling_remainder((theta + 1) / 2)
        remainder -= compute_stirling_remainder(theta / 2)
        table.values.push_back(1 - theta * log1p(1 / theta) - 2 * get_lane(remainder, 0))
    return w * (table.values[0] + log(2 * M_PI * scale))


cdef inline FamilyKernel get_student_kernel() noexcept nogil:
    """An estimated theta is at least 3, so that the variance is finite."""
    cdef ThetaRange theta_range = ThetaRange(3, 5, 1e4, 0, INFINITY)
    return make_theta_kernel(
        IDENTITY_LINK, compute_student_terms, compute_student_saturated, theta_range
    )
