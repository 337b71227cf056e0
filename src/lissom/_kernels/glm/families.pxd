"""The table of the families in `deviance/`, and the working values of IRLS under any link."""

from libc.math cimport INFINITY, fabs, pow, sqrt

from lissom._kernels.core.simd cimport Lanes, get_lane, maximum, minimum, where
from lissom._kernels.enums cimport OBSERVED, POSITIVE, STARTING
from lissom._kernels.glm.deviance.beta cimport get_beta_kernel
from lissom._kernels.glm.deviance.binomial cimport compute_binomial_terms, get_binomial_kernel
from lissom._kernels.glm.deviance.counts cimport (
    compute_count_terms,
    get_negative_binomial_kernel,
    get_poisson_kernel,
)
from lissom._kernels.glm.deviance.gamma cimport compute_gamma_terms, get_gamma_kernel
from lissom._kernels.glm.deviance.gaussian cimport compute_gaussian_terms, get_gaussian_kernel
from lissom._kernels.glm.deviance.student_t cimport get_student_kernel
from lissom._kernels.glm.deviance.terms cimport (
    IDENTITY_LINK,
    LOGIT_LINK,
    DevianceTerms,
    FamilyKernel,
    compute_clipped_log,
)
from lissom._kernels.glm.deviance.tweedie cimport get_tweedie_kernel
from lissom._kernels.glm.irls cimport IrlsState
from lissom._kernels.glm.links cimport (
    BasePredictor,
    apply_chain_rule,
    apply_link,
    convert_predictor,
    get_mean_exponent,
    has_restricted_domain,
    is_power_link,
    read_link,
)

# The most common deviances, under their base links, are inlined in the loops over the rows.
cdef enum InlinedDeviance:
    NOT_INLINED
    GAUSSIAN_DEVIANCE
    BINOMIAL_DEVIANCE
    COUNT_DEVIANCE
    GAMMA_DEVIANCE


cdef struct Likelihood:
    FamilyKernel kernel
    int link  # a `LinkCode`
    int inlined  # an `InlinedDeviance`
    double theta, scale
    double typical_mean  # see `initialise_dispersion`
    # As in `Family`.
    bint is_least_squares, has_canonical_link, is_count, is_proportion
    bint has_scale, has_likelihood_scale, has_theta, estimates_theta, has_free_parameters
    bint has_gamma_scale
    bint has_boundary  # y may equal the lower limit of the mean
    bint can_separate  # eta may diverge towards that limit
    bint is_convex  # see `IrlsState`
    bint has_constant_information  # the expected weights do not depend on eta


cdef struct WorkingValues:
    Lanes deviance, score, weight


cdef inline FamilyKernel find_kernel(name) except *:
    if name == "gaussian":
        return get_gaussian_kernel()
    if name in ("binomial", "quasi_binomial"):
        return get_binomial_kernel()
    if name in ("poisson", "quasi_poisson"):
        return get_poisson_kernel()
    if name == "gamma":
        return get_gamma_kernel()
    if name == "negative_binomial":
        return get_negative_binomial_kernel()
    if name == "tweedie":
        return get_tweedie_kernel()
    if name == "beta":
        return get_beta_kernel()
    if name == "student_t":
        return get_student_kernel()
    raise KeyError(name)


cdef inline int find_inlined_deviance(FamilyKernel kernel) noexcept nogil:
    cdef void* terms = <void*>kernel.compute_terms
    if terms == <void*>compute_gaussian_terms:
        return GAUSSIAN_DEVIANCE
    if terms == <void*>compute_binomial_terms:
        return BINOMIAL_DEVIANCE
    if terms == <void*>compute_count_terms:
        return COUNT_DEVIANCE
    return GAMMA_DEVIANCE if terms == <void*>compute_gamma_terms else NOT_INLINED


cdef inline Likelihood read_likelihood(family) except *:
    cdef Likelihood result
    result.kernel, result.link = find_kernel(family.name), read_link(family.link.name)
    result.inlined = NOT_INLINED
    if result.link == result.kernel.base_link:
        result.inlined = find_inlined_deviance(result.kernel)
    result.theta, result.scale, result.typical_mean = family.theta or INFINITY, 1, 0.5
    result.is_least_squares, result.is_count = family.is_least_squares, family.is_count
    result.has_canonical_link = family.has_canonical_link
    result.is_proportion = family.is_proportion
    result.has_scale, result.has_likelihood_scale = family.has_scale, family.has_likelihood_scale
    result.has_theta, result.estimates_theta = family.has_theta, family.estimates_theta
    result.has_free_parameters = family.has_free_parameters
    result.has_gamma_scale, result.has_boundary = family.has_gamma_scale, family.y_min == 0
    result.can_separate = result.has_boundary and not is_power_link(result.link)
    result.is_convex = result.inlined != NOT_INLINED
    result.has_constant_information = result.inlined == GAMMA_DEVIANCE
    return result


cdef inline DevianceTerms compute_linked_terms(
    const Likelihood* likelihood, Lanes y, Lanes eta
) noexcept nogil:
    if likelihood.link == likelihood.kernel.base_link:
        return likelihood.kernel.compute_terms(y, eta, likelihood.theta, likelihood.scale)
    cdef BasePredictor base = convert_predictor(likelihood.link, likelihood.kernel.base_link, eta)
    return apply_chain_rule(
        likelihood.kernel.compute_terms(y, base.value, likelihood.theta, likelihood.scale), base
    )


cdef inline DevianceTerms compute_deviance_terms(
    const Likelihood& likelihood, Lanes y, Lanes eta
) noexcept nogil:
    """The deviance is NaN where eta gives no valid mean."""
    if likelihood.inlined == GAUSSIAN_DEVIANCE:
        return compute_gaussian_terms(y, eta, INFINITY, 1)
    if likelihood.inlined == BINOMIAL_DEVIANCE:
        return compute_binomial_terms(y, eta, INFINITY, 1)
    if likelihood.inlined == COUNT_DEVIANCE:
        return compute_count_terms(y, eta, likelihood.theta, 1)
    if likelihood.inlined == GAMMA_DEVIANCE:
        return compute_gamma_terms(y, eta, INFINITY, 1)
    return compute_linked_terms(&likelihood, y, eta)


cdef inline bint is_location_family(const Likelihood& likelihood) noexcept nogil:
    """Whether the likelihood depends only on (y - mean) / sqrt(scale)."""
    return likelihood.kernel.base_link == IDENTITY_LINK


cdef inline Lanes compute_starting_eta(const Likelihood& likelihood, Lanes y) noexcept nogil:
    """Apply the link to y, shifted into the interior of the mean's domain."""
    if likelihood.inlined == BINOMIAL_DEVIANCE:
        return compute_clipped_log((y + 0.5) / (1.5 - y))
    if likelihood.inlined == GAMMA_DEVIANCE:
        return compute_clipped_log(y)
    if likelihood.inlined == COUNT_DEVIANCE:  # with a scale, y may have any unit
        y += 0.1 * (likelihood.typical_mean if likelihood.has_scale else 1)
        return compute_clipped_log(y)
    # A constant keeps the first step valid, and gives outliers no weight under Student's t.
    cdef double fraction = 0.5 if likelihood.kernel.base_link == LOGIT_LINK else 0.9
    if has_restricted_domain(likelihood.link, likelihood.kernel.base_link) or (
        is_location_family(likelihood) and likelihood.has_theta
    ):
        fraction = 0
    return apply_link(
        likelihood.link, fraction * maximum(y, 0) + (1 - fraction) * likelihood.typical_mean
    )


cdef inline WorkingValues apply_weights(DevianceTerms terms, Lanes weight, Lanes w) noexcept nogil:
    return WorkingValues(
        where(w > 0, w * terms.deviance, 0),
        where(w > 0, w * terms.score, 0),
        where(w > 0, w * weight, 0),
    )


cdef inline WorkingValues compute_working_values(
    const Likelihood& likelihood, int weighting, Lanes y, Lanes w, Lanes linear, Lanes offset
) noexcept nogil:
    """Return the rows' contributions to an IRLS step, which are 0 where w is 0."""
    cdef bint is_start = weighting == STARTING and likelihood.inlined != GAUSSIAN_DEVIANCE
    cdef Lanes eta = compute_starting_eta(likelihood, y) if is_start else linear + offset
    cdef DevianceTerms terms = compute_deviance_terms(likelihood, y, eta)
    cdef Lanes weight = terms.observed if weighting == OBSERVED else terms.expected
    if is_start:
        if has_restricted_domain(likelihood.link, likelihood.kernel.base_link):
            terms.score = 0
        terms.score += weight * (eta - offset)
    elif weighting == POSITIVE:  # the secant is the curvature of a parabola with a minimum of 0
        weight = where(
            terms.observed > 0.1 * weight,
            terms.observed,
            minimum(terms.score * terms.score / terms.deviance, weight),
        )
    return apply_weights(terms, weight, w)


cdef inline double get_eta_unit(const Likelihood& likelihood) noexcept nogil:
    """A change of eta that is comparable to a change of 1 under the log link."""
    cdef double mean = fabs(likelihood.typical_mean)
    if likelihood.is_least_squares or not is_power_link(likelihood.link):
        return 1
    if is_location_family(likelihood) and likelihood.link == IDENTITY_LINK:
        return max(sqrt(likelihood.scale), 1e-8 * mean)
    return pow(mean, 1 / get_mean_exponent(likelihood.link))


cdef inline void configure_irls(IrlsState* irls, const Likelihood& likelihood) noexcept nogil:
    """Make the tolerances independent of the unit of y."""
    irls.is_convex, irls.eta_unit, irls.deviance_unit = likelihood.is_convex, 1, 1
    if likelihood.inlined == COUNT_DEVIANCE and likelihood.has_scale:
        irls.deviance_unit = likelihood.typical_mean
    elif likelihood.inlined == NOT_INLINED:
        irls.eta_unit = get_eta_unit(likelihood)
        irls.deviance_unit = irls.eta_unit * irls.eta_unit * get_lane(compute_linked_terms(
            &likelihood, likelihood.typical_mean,
            apply_link(likelihood.link, likelihood.typical_mean),
        ).expected, 0)
