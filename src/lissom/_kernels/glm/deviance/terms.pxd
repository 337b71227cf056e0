"""What each family in this directory provides, for rows of weight 1."""

from libc.math cimport INFINITY
from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport Lanes, maximum
from lissom._kernels.core.simd_math cimport simd_log

cdef enum LinkCode:
    IDENTITY_LINK
    LOG_LINK
    LOGIT_LINK
    PROBIT_LINK
    CLOGLOG_LINK
    INVERSE_LINK
    SQRT_LINK


cdef struct DevianceTerms:
    # Derivatives are in the linear predictor.
    Lanes deviance
    Lanes score  # -1/2 times the first derivative
    Lanes observed, expected  # 1/2 times the second derivative, and its mean
    Lanes weight_derivative  # the derivative of `observed`


cdef struct ThetaTable:
    # Values that depend only on theta, and that all rows share. The caller clears them.
    vector[double] values


ctypedef DevianceTerms (*DevianceFunction)(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil

# Returns -2 log L at a deviance of 0, for rows of positive weight `w`.
ctypedef Lanes (*SaturatedFunction)(
    Lanes y, Lanes w, double theta, double scale, ThetaTable* table
) noexcept nogil


cdef struct ThetaRange:
    double low, initial, high  # of the estimate
    # The search runs on log((theta - origin) / (1 - theta / limit)).
    double origin, limit


cdef struct FamilyKernel:
    int base_link  # that of `compute_terms`; `links.pxd` converts the other links to it
    DevianceFunction compute_terms
    SaturatedFunction compute_saturated  # NULL unless the family has a theta
    ThetaRange theta_range


cdef inline FamilyKernel make_kernel(int base_link, DevianceFunction compute_terms) noexcept nogil:
    cdef FamilyKernel kernel
    kernel.base_link, kernel.compute_terms = base_link, compute_terms
    kernel.compute_saturated = NULL
    kernel.theta_range = ThetaRange(INFINITY, INFINITY, INFINITY, 0, INFINITY)
    return kernel


cdef inline FamilyKernel make_theta_kernel(
    int base_link, DevianceFunction compute_terms, SaturatedFunction compute_saturated,
    ThetaRange theta_range,
) noexcept nogil:
    cdef FamilyKernel kernel = make_kernel(base_link, compute_terms)
    kernel.compute_saturated, kernel.theta_range = compute_saturated, theta_range
    return kernel


cdef inline Lanes compute_clipped_log(Lanes y) noexcept nogil:
    return simd_log(maximum(y, 1e-300))
