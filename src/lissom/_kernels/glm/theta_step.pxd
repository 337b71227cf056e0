"""One step of Newton's method for theta and the scale, at a fit of any family (Wood et al. 2016).

With H the penalised Hessian, `variances` is the diagonal of X H⁻¹ X', and `sensitivities` is
X H⁻¹ times the gradient of log|H| in beta. They linearise log|H| in the rows' weights and scores,
which gives the exact gradient of REML. If they are NULL, the criterion is -2 log L.
"""

from libc.math cimport INFINITY, exp, fabs, log, sqrt

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load_padded, reduce_sum, where
from lissom._kernels.glm.count_theta cimport (
    ThetaSums,
    ThetaTerms,
    compute_theta_terms,
    get_max_theta,
    propose_count_theta,
    sum_polygamma_terms,
)
from lissom._kernels.glm.deviance.counts cimport compute_count_mean
from lissom._kernels.glm.deviance.terms cimport DevianceTerms, ThetaRange
from lissom._kernels.glm.dispersion cimport (
    Dispersion,
    clip_scale,
    compute_saturated_score,
    get_distinct_rows,
    get_typical_power_scale,
    has_count_theta,
)
from lissom._kernels.glm.families cimport Likelihood, compute_linked_terms, is_location_family
from lissom._kernels.glm.gamma_functions cimport Derivatives
from lissom._kernels.glm.response_rows cimport ResponseRows, load_used, load_weights


cdef struct ThetaStep:
    Likelihood likelihood
    double gain  # the predicted decrease of the criterion


cdef struct FittedRows:
    const double* eta
    const double* variances
    const double* sensitivities
    double penalty


cdef struct RowSums:
    double deviance, log_determinant


cdef inline ThetaSums sum_count_theta_terms(
    Dispersion* dispersion, double theta, const FittedRows* fit
) noexcept nogil:
    """Differentiate the negative binomial's criterion in log(theta)."""
    cdef const ResponseRows* rows = &dispersion.rows
    theta = min(theta, get_max_theta(dispersion.y_max))
    cdef ResponseRows distinct = get_distinct_rows(dispersion)
    cdef Derivatives polygamma = sum_polygamma_terms(&distinct, theta)
    cdef Lanes slope = polygamma.first, curvature = polygamma.second, squares = 0, w, mean, variance
    cdef ThetaTerms terms
    cdef Py_ssize_t i, ahead
    # Each mean is computed one iteration ahead, so that its latency overlaps the other terms'.
    cdef Lanes next_mean = compute_count_mean(load_padded(fit.eta, rows.count, 0))
    for i from 0 <= i < rows.count by LANE_COUNT:
        w = load_weights(rows, i)
        mean, ahead = where(w > 0, next_mean, 1), min(i + LANE_COUNT, rows.count)
        next_mean = compute_count_mean(load_padded(fit.eta + ahead, rows.count - ahead, 0))
        terms = compute_theta_terms(load_used(rows, rows.y, i, w, 1), mean, theta)
        slope += w * terms.score.first
        curvature += w * terms.score.second
        squares += w * mean * mean
        if fit.variances != NULL:
            variance = w * load_used(rows, fit.variances, i, w, 0)
            slope += variance * terms.weight.first
            slope += w * load_used(rows, fit.sensitivities, i, w, 0) * terms.gradient
            curvature += variance * terms.weight.second
    return ThetaSums(reduce_sum(slope), reduce_sum(curvature), reduce_sum(squares))


cdef inline RowSums sum_row_terms(
    Dispersion* dispersion, const Likelihood& likelihood, const FittedRows* fit
) noexcept nogil:
    cdef const ResponseRows* rows = &dispersion.rows
    cdef Lanes deviance = 0, log_determinant = 0, w, change
    cdef DevianceTerms terms
    cdef Py_ssize_t i
    for i from 0 <= i < rows.count by LANE_COUNT:
        w = load_weights(rows, i)
        terms = compute_linked_terms(
            &likelihood, load_used(rows, rows.y, i, w, 0.5), load_used(rows, fit.eta, i, w, 0)
        )
        deviance += where(w > 0, w * terms.deviance, 0)
        if fit.variances != NULL:
            change = load_used(rows, fit.variances, i, w, 0) * terms.observed
            change += load_used(rows, fit.sensitivities, i, w, 0) * terms.score
            log_determinant += where(w > 0, w * change, 0)
    return RowSums(reduce_sum(deviance), reduce_sum(log_determinant))


cdef inline double combine_sums(
    Dispersion* dispersion, const Likelihood& likelihood, const FittedRows* fit, RowSums sums
) noexcept nogil:
    cdef double score = (sums.deviance + fit.penalty) / likelihood.scale + sums.log_determinant
    if fit.variances != NULL:
        score -= dispersion.unpenalised_count * log(likelihood.scale)
    return score + compute_saturated_score(dispersion, likelihood)


cdef inline double compute_criterion(
    Dispersion* dispersion, const Likelihood& likelihood, const FittedRows* fit
) noexcept nogil:
    return combine_sums(dispersion, likelihood, fit, sum_row_terms(dispersion, likelihood, fit))


cdef inline double encode_theta(const Likelihood& likelihood, double theta) noexcept nogil:
    cdef ThetaRange bounds = likelihood.kernel.theta_range
    return log((theta - bounds.origin) / (1 - theta / bounds.limit))


cdef inline Likelihood shift_parameters(
    const Dispersion* dispersion, const Likelihood& start, double theta_step, double scale_step
) noexcept nogil:
    """Steps are in `encode_theta` and in the logarithm of the scale."""
    cdef Likelihood shifted = start
    cdef ThetaRange bounds = start.kernel.theta_range
    cdef double odds
    if theta_step != 0:
        odds = exp(encode_theta(start, start.theta) + theta_step)
        shifted.theta = (bounds.origin + odds) / (1 + odds / bounds.limit)
    shifted.scale *= exp(scale_step)
    if start.has_likelihood_scale and not is_location_family(start):  # decorrelates the two
        shifted.scale *= get_typical_power_scale(dispersion, shifted) / get_typical_power_scale(
            dispersion, start
        )
    return shifted


cdef inline Likelihood take_bounded_step(
    const Dispersion* dispersion, const Likelihood& start, double theta_step, double scale_step
) noexcept nogil:
    cdef ThetaRange bounds = start.kernel.theta_range
    cdef double position = encode_theta(start, start.theta)
    cdef double low = encode_theta(start, bounds.low) - position
    cdef double high = encode_theta(start, bounds.high) - position
    cdef double step = min(max(theta_step, low), high) if start.estimates_theta else 0
    cdef Likelihood shifted = shift_parameters(dispersion, start, step, scale_step)
    if start.estimates_theta and not low < step < high:
        shifted.theta = bounds.low if step <= low else bounds.high
    if start.has_likelihood_scale:
        shifted.scale = clip_scale(dispersion, shifted)
    return shifted


cdef inline double get_safeguarded_step(double slope, double curvature) noexcept nogil:
    """Newton's step, or a step of 2 downhill if that is longer or the curvature is not positive."""
    if fabs(slope) < 2 * curvature:
        return -slope / curvature
    return 0 if slope == 0 else -2 if slope > 0 else 2


cdef inline ThetaStep take_difference_step(
    Dispersion* dispersion, const Likelihood& start, const FittedRows* fit, RowSums sums
) noexcept nogil:
    """Newton's step by central differences, so that a family needs no derivatives in theta."""
    cdef double h = 2e-3, centre = combine_sums(dispersion, start, fit, sums)
    cdef double by_theta[2]
    cdef double by_scale[2]
    cdef double by_both[2]
    cdef Likelihood shifted
    cdef int k
    # 1. Evaluate the criterion at -h and h. Only a location family's deviance depends on the scale.
    for k in range(2):
        by_theta[k] = by_scale[k] = by_both[k] = centre
        if start.has_likelihood_scale:
            shifted = shift_parameters(dispersion, start, 0, (2 * k - 1) * h)
            if is_location_family(start):
                sums = sum_row_terms(dispersion, shifted, fit)
            by_scale[k] = by_both[k] = combine_sums(dispersion, shifted, fit, sums)
    for k in range(2 if start.estimates_theta else 0):
        shifted = shift_parameters(dispersion, start, (2 * k - 1) * h, 0)
        sums = sum_row_terms(dispersion, shifted, fit)
        by_theta[k] = by_both[k] = combine_sums(dispersion, shifted, fit, sums)
        if start.has_likelihood_scale:
            shifted.scale *= exp((2 * k - 1) * h)
            if is_location_family(start):
                sums = sum_row_terms(dispersion, shifted, fit)
            by_both[k] = combine_sums(dispersion, shifted, fit, sums)
    cdef double theta_slope = (by_theta[1] - by_theta[0]) / (2 * h)
    cdef double scale_slope = (by_scale[1] - by_scale[0]) / (2 * h)
    cdef double theta_curvature = (by_theta[1] + by_theta[0] - 2 * centre) / (h * h)
    cdef double scale_curvature = (by_scale[1] + by_scale[0] - 2 * centre) / (h * h)
    cdef double cross = (by_both[1] + by_both[0] - 2 * centre) / (h * h)
    cross = (cross - theta_curvature - scale_curvature) / 2
    # 2. Eliminate the scale, unless it is far from its optimum. Then step in theta within bounds.
    cdef double ratio = cross / scale_curvature if fabs(scale_slope) < scale_curvature else 0
    cdef double theta_step = 0
    if start.estimates_theta:
        theta_step = get_safeguarded_step(
            theta_slope - ratio * scale_slope, theta_curvature - ratio * cross
        )
        shifted = take_bounded_step(dispersion, start, theta_step, 0)
        theta_step = encode_theta(start, shifted.theta) - encode_theta(start, start.theta)
    cdef double scale_step = get_safeguarded_step(scale_slope, scale_curvature) - ratio * theta_step
    cdef ThetaStep result = ThetaStep(
        take_bounded_step(dispersion, start, theta_step, scale_step),
        -(theta_slope * theta_step + scale_slope * scale_step) / 2,
    )
    if measure_theta_change(start, result.likelihood) < 1e-12:
        return ThetaStep(start, 0)
    if max(fabs(theta_step), fabs(scale_step)) < 0.1:
        return result
    # 3. The criterion is far from quadratic over a long step: halve it, or double it.
    cdef double score = compute_criterion(dispersion, result.likelihood, fit), next_score
    cdef double factor = 2 if score < centre else 0.5
    if factor == 2 and centre - score < 1.1 * result.gain:
        return ThetaStep(result.likelihood, centre - score)
    for _ in range(3 if factor == 2 else 10):
        theta_step, scale_step = factor * theta_step, factor * scale_step
        shifted = take_bounded_step(dispersion, start, theta_step, scale_step)
        next_score = compute_criterion(dispersion, shifted, fit)
        if score < centre and not next_score < score:
            break
        result.likelihood, score = shifted, next_score
    return ThetaStep(result.likelihood, centre - score) if score < centre else ThetaStep(start, 0)


cdef inline ThetaStep propose_theta(
    Dispersion* dispersion, const Likelihood& likelihood, double penalised_deviance,
    const double* eta, const double* variances, const double* sensitivities,
) noexcept nogil:
    cdef FittedRows fit = FittedRows(eta, variances, sensitivities, 0)
    cdef RowSums row_sums
    if not has_count_theta(likelihood):
        row_sums = sum_row_terms(dispersion, likelihood, &fit)
        fit.penalty = max(penalised_deviance - row_sums.deviance, 0.0)
        return take_difference_step(dispersion, likelihood, &fit, row_sums)
    cdef double theta = likelihood.theta
    cdef ThetaSums sums = sum_count_theta_terms(dispersion, theta, &fit)
    cdef ThetaStep step = ThetaStep(likelihood, 0)
    cdef double proposal = propose_count_theta(theta, sums, dispersion.y_max)
    step.likelihood.theta = proposal
    # The gain by a quadratic model: in 1/theta at the Poisson limit, else in log(theta).
    if theta == INFINITY or proposal == INFINITY:
        step.gain = min(theta, get_max_theta(dispersion.y_max)) * (1 / proposal - 1 / theta)
    else:
        step.gain = log(proposal / theta) / 2
    step.gain = fabs(sums.slope * step.gain)
    return step


cdef inline Likelihood reset_theta(
    Dispersion* dispersion, Likelihood likelihood, const double* eta
) noexcept nogil:
    """Estimate theta and the scale roughly, at fixed means."""
    cdef ThetaStep step
    if has_count_theta(likelihood):
        likelihood.theta = INFINITY
    for _ in range(1 if has_count_theta(likelihood) else 10):
        step = propose_theta(dispersion, likelihood, 0, eta, NULL, NULL)
        likelihood = step.likelihood
        if step.gain < 0.1 * dispersion.row_count:
            break
    return likelihood


cdef inline Likelihood interpolate_likelihoods(Likelihood a, const Likelihood& b) noexcept nogil:
    """The midpoint of 1 / theta and of log(scale)."""
    if a.theta != b.theta:
        a.theta = 2 / (1 / a.theta + 1 / b.theta)
    if a.scale != b.scale:
        a.scale = sqrt(a.scale) * sqrt(b.scale)
    return a


cdef inline double measure_theta_change(const Likelihood& a, const Likelihood& b) noexcept nogil:
    """The larger relative change of theta and of the scale."""
    cdef double change = 0 if a.theta == b.theta else fabs(log(a.theta / b.theta))
    return max(change, fabs(log(a.scale / b.scale)))
