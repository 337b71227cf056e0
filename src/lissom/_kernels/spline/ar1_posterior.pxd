"""The standard error of an AR(1) spline, averaged over the posterior of lam and rho.

docs/noise.md defines the prior. The quadrature is the midpoint rule in log(lam), and in a
transform of atanh(rho) whose nodes are dense near the estimate.
"""

from libc.math cimport asinh, atanh, cosh, floor, log, sinh, sqrt, tanh

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    Mask,
    any_lane,
    get_lane,
    maximum,
    set_lane,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log, simd_sqrt
from lissom._kernels.spline.ar1_filter cimport (
    Whitening,
    compute_likelihood,
    compute_whitening,
)
from lissom._kernels.spline.ar1_selection cimport (
    RHO_PRIOR_OFFSET,
    compute_min_log_lam,
    compute_reference_lam,
    compute_reml,
)
from lissom._kernels.spline.ar1_smoother cimport (
    Ar1Posterior,
    Ar1Totals,
    run_ar1_filters,
    write_ar1_columns,
)
from lissom._kernels.spline.curve_pack cimport CurvePack

cdef enum:
    RHO_NODE_COUNT = 12

cdef extern from *:
    const double NODE_SPACING "2.0"  # in log(lam)
    const double MAX_LOG_LAM_RATIO "4.0"  # to the reference lam
    const double NEGLIGIBLE_LOG_WEIGHT "8.0"
    const double MAX_CORRELATION_SPAN "12.0"  # the largest (1 + rho) / (1 - rho), over n
    const double MAX_NODE_DF_FRACTION "0.9"


cdef struct Quadrature:
    const CurvePack* pack
    Whitening* whitening
    Ar1Posterior filters
    Ar1Totals totals  # of the last node that was not negligible
    bint is_lam_estimated
    Lanes log_weight, mean_error  # of the nodes so far


cdef struct RhoNode:
    Lanes rho, log_weight


cdef inline Lanes compute_rho_log_prior(Lanes rho) noexcept nogil:
    return -simd_log(rho + RHO_PRIOR_OFFSET)


cdef inline RhoNode compute_rho_node(Lanes n, Lanes estimate, int index) noexcept nogil:
    """Node `index` of atanh(rho) = atanh(estimate) + scale sinh(u), for evenly spaced u."""
    cdef RhoNode node = RhoNode(0, 0)
    cdef double centre, scale, low, width, u
    cdef int k
    for k in range(LANE_COUNT):
        centre, scale = atanh(get_lane(estimate, k)), 2 / sqrt(get_lane(n, k))
        low = -asinh(centre / scale)
        width = asinh(max(0.5 * log(MAX_CORRELATION_SPAN * get_lane(n, k)) - centre, 0.5) / scale)
        width = (width - low) / <int>RHO_NODE_COUNT
        u = low + (index + 0.5) * width
        set_lane(&node.rho, k, tanh(centre + scale * sinh(u)))
        set_lane(&node.log_weight, k, log(width * cosh(u)))
    node.log_weight += compute_rho_log_prior(node.rho)
    return node


cdef inline int add_node(Quadrature* quadrature, Lanes lam, Lanes log_weight) except -1 nogil:
    """Add `lam` at the current whitening, with the prior weight of its rho."""
    cdef const CurvePack* pack = quadrature.pack
    cdef Lanes penalised_rss = 0, log_determinant = 0, lower, upper
    compute_likelihood(pack, quadrature.whitening, lam, &penalised_rss, &log_determinant)
    log_weight -= 0.5 * compute_reml(pack, penalised_rss, log_determinant)
    cdef Mask is_significant = log_weight > quadrature.log_weight - NEGLIGIBLE_LOG_WEIGHT
    if not any_lane(is_significant):
        return 0
    run_ar1_filters(pack, quadrature.whitening, lam, &quadrature.filters)
    write_ar1_columns(pack, quadrature.whitening, &quadrature.filters, NULL, &quadrature.totals)
    if quadrature.is_lam_estimated:  # the prior of lam, which is at most 1
        lower = 1 - 2 / quadrature.totals.df
        upper = 1 - quadrature.totals.df / (MAX_NODE_DF_FRACTION * pack.n)
        log_weight += 6 * simd_log(maximum(lower, 1e-30)) + where(upper > 0, simd_log(upper), -1e30)
    cdef Lanes error = simd_sqrt(penalised_rss / (pack.n - 2) * quadrature.totals.mean_variance)
    cdef Lanes largest = maximum(log_weight, quadrature.log_weight)
    cdef Lanes weight = simd_exp(log_weight - largest)
    cdef Lanes total = weight + simd_exp(quadrature.log_weight - largest)
    quadrature.log_weight = where(is_significant, largest + simd_log(total), quadrature.log_weight)
    quadrature.mean_error += where(
        is_significant, (error - quadrature.mean_error) * weight / total, 0
    )
    return 0


cdef inline Lanes compute_first_log_ratio(Lanes log_ratio) noexcept nogil:
    """The largest node of a grid through `log_ratio`, unless that is above the range."""
    cdef Lanes first = 0
    cdef double distance
    cdef int k
    for k in range(LANE_COUNT):
        distance = max(MAX_LOG_LAM_RATIO - get_lane(log_ratio, k), 0.0)
        distance -= NODE_SPACING * floor(distance / NODE_SPACING)
        set_lane(&first, k, MAX_LOG_LAM_RATIO - distance)
    return first


cdef inline int compute_error_scale(
    const CurvePack* pack, Whitening* whitening, Lanes lam, Lanes rho, bint is_lam_estimated,
    Lanes* scale,
) except -1 nogil:
    """Write the sigma that gives the band at `lam` and `rho` its posterior mean width."""
    cdef Quadrature quadrature
    cdef RhoNode node
    cdef Lanes log_lam, min_log_lam = compute_min_log_lam(pack)
    cdef Lanes first = compute_first_log_ratio(simd_log(lam / compute_reference_lam(pack, rho)))
    cdef int index
    quadrature.pack, quadrature.whitening = pack, whitening
    quadrature.is_lam_estimated = is_lam_estimated
    quadrature.log_weight, quadrature.mean_error = -1e300, 0
    # The estimate is a node of small weight, so that a posterior too narrow for the grid is found.
    compute_whitening(pack, rho, whitening)
    add_node(&quadrature, lam, compute_rho_log_prior(rho) - 0.5 * NEGLIGIBLE_LOG_WEIGHT)
    cdef Lanes mean_variance = quadrature.totals.mean_variance
    for index in range(RHO_NODE_COUNT):
        node = compute_rho_node(pack.n, rho, index)
        compute_whitening(pack, node.rho, whitening)
        if not is_lam_estimated:
            add_node(&quadrature, lam, node.log_weight)
            continue
        log_lam = simd_log(compute_reference_lam(pack, node.rho)) + first
        while any_lane(log_lam > min_log_lam):
            add_node(
                &quadrature, simd_exp(log_lam),
                where(log_lam > min_log_lam, node.log_weight, -2e300),
            )
            log_lam -= NODE_SPACING
    scale[0] = quadrature.mean_error / simd_sqrt(mean_variance)
    return 0
