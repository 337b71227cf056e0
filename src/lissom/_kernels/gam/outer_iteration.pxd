"""The local search for rho and theta, with a full IRLS fit at each trial (Wood 2011).

While the search is far from a minimum, IRLS may stop a Newton step short. The change of eta in that
step is at most the root of its decrement times the largest variance x' inv(H) x of a row.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libcpp.vector cimport vector

from lissom._kernels.enums cimport NOT_CONVERGED, OK
from lissom._kernels.gam.arrow_matrix cimport ArrowInverse, compute_sandwich, solve_arrow
from lissom._kernels.gam.criterion cimport (
    Smoothing,
    compute_weight_correction,
    get_complexity_inverse,
    get_shrinkage,
    score_trial,
)
from lissom._kernels.gam.newton cimport MAX_RHO_STEP, minimise_criterion, set_search_region
from lissom._kernels.gam.penalised_fit cimport (
    FROM_STEP,
    IRLS_TOLERANCE,
    allows_inexact_irls,
    compute_eta,
    get_response,
    run_inexact_irls,
    run_irls,
    score_fit,
)
from lissom._kernels.gam.problem cimport Fit, FitProblem, get_mean_weight
from lissom._kernels.gam.row_passes cimport compute_trace_gradient, multiply_coefficients
from lissom._kernels.glm.dispersion cimport has_count_theta, has_reml_theta
from lissom._kernels.glm.families cimport Likelihood
from lissom._kernels.glm.theta_step cimport (
    ThetaStep,
    interpolate_likelihoods,
    measure_theta_change,
    propose_theta,
)

cdef extern from *:
    """
    constexpr double SCORE_TOLERANCE = 1e-5;  // a smaller predicted gain ends the search
    """
    const double SCORE_TOLERANCE

cdef enum:
    MAX_OUTER_ITERATIONS = 100
    MAX_INEXACT_ITERATIONS = 6
    TRUST_REGION_START_ITERATION = 9


cdef struct Iterate:
    vector[double] rho, beta
    Likelihood likelihood
    double score, score_error


cdef struct Sensitivity:
    vector[double] weight_gradient, shrinkage
    double max_variance  # infinite unless `allows_inexact_irls`
    double distance  # that the fit has moved since they were computed, in standard errors


cdef struct Proposal:
    # Its rho and beta are those of `fit.trial`.
    Likelihood likelihood
    double gain  # the predicted decrease of the score
    bint is_descent  # False if theta moves by likelihood, which may raise REML


cdef inline bint is_reusable(
    const Smoothing* smoothing, const Fit* fit, const Sensitivity* sensitivity
) noexcept nogil:
    """Whether an earlier weight gradient costs a negligible score, as it does for many rows."""
    cdef double variance = sensitivity.max_variance * fit.scale, edf_change = 0
    cdef size_t i
    for i in range(sensitivity.shrinkage.size()):
        edf_change += fabs(get_shrinkage(smoothing, &fit.trial, i) - sensitivity.shrinkage[i])
    # The changes through the penalties, through eta, and of the variances that theta depends on.
    return variance * edf_change ** 2 + sensitivity.distance ** 2 * (
        variance * variance * fit.trial.df + 0.1 * fit.likelihood.has_free_parameters
    ) < 1e-4


cdef inline int add_weight_gradient(
    FitProblem* problem, Fit* fit, Sensitivity* sensitivity
) except -1 nogil:
    """Also write the rows' variances, if theta needs them."""
    cdef const Smoothing* smoothing = &problem.smoothing
    cdef const ArrowInverse* inverse = get_complexity_inverse(&fit.expansion, &fit.trial)
    cdef const double* matrix = inverse.entries.const_data()
    cdef vector[double] sandwich
    cdef Py_ssize_t i
    # Without a penalty, only a negative binomial's theta maximises the likelihood itself.
    cdef bint is_needed = smoothing.penalties.count or (
        fit.likelihood.has_free_parameters and not has_count_theta(fit.likelihood)
    )
    if fit.expansion.df_gram != NULL or not is_needed:
        return 0
    if is_reusable(smoothing, fit, sensitivity):
        fit.expansion.weight_gradient = sensitivity.weight_gradient
        return 0
    if smoothing.is_gcv:
        compute_sandwich(&smoothing.shape, inverse, fit.trial.diagonal.data(), &sandwich)
        matrix = sandwich.data()
    problem.variances.resize(problem.data.size if fit.likelihood.has_free_parameters else 0)
    sensitivity.max_variance = compute_trace_gradient(
        &problem.passes, get_response(problem, fit), fit.expansion.beta.data(), matrix,
        problem.variances.data() if problem.variances.size() else NULL,
        &fit.expansion.weight_gradient,
    )
    if not allows_inexact_irls(problem):
        sensitivity.max_variance = INFINITY
    sensitivity.weight_gradient, sensitivity.distance = fit.expansion.weight_gradient, 0
    sensitivity.shrinkage.resize(smoothing.shape.size)
    for i in range(smoothing.shape.size):
        sensitivity.shrinkage[i] = get_shrinkage(smoothing, &fit.trial, i)
    return 0


cdef inline int propose_likelihood(
    FitProblem* problem, const Fit* fit, Proposal* proposal
) except -1 nogil:
    """Propose theta by the criterion, or by likelihood if the log determinant cannot be used."""
    cdef Smoothing* smoothing = &problem.smoothing
    cdef const double* variances = NULL
    cdef double* sensitivities = NULL
    if fit.expansion.weight_gradient.size() and has_reml_theta(&problem.dispersion, fit.likelihood):
        smoothing.residual = fit.expansion.weight_gradient
        solve_arrow(
            &smoothing.shape, &fit.trial.inverse, smoothing.residual.data(), smoothing.step.data()
        )
        problem.sensitivities.resize(problem.data.size)
        variances, sensitivities = problem.variances.data(), problem.sensitivities.data()
        multiply_coefficients(&problem.passes, smoothing.step.data(), NULL, sensitivities)
    cdef const double* eta = compute_eta(problem, fit.trial.beta.const_data())
    cdef ThetaStep step = propose_theta(
        &problem.dispersion, fit.likelihood, fit.trial.penalised_deviance, eta, variances,
        sensitivities,
    )
    proposal.likelihood = step.likelihood
    proposal.gain = step.gain / min(get_mean_weight(problem), 1.0)  # weights scale the score
    proposal.is_descent = variances != NULL or proposal.gain < SCORE_TOLERANCE
    return 0


cdef inline int propose_step(
    FitProblem* problem, Fit* fit, double radius, Proposal* proposal
) except -1 nogil:
    """Minimise the expansion within `radius` of `fit.rho`."""
    cdef size_t j
    proposal[0] = Proposal(fit.likelihood, 0, True)
    if fit.likelihood.has_free_parameters:
        propose_likelihood(problem, fit, proposal)
    score_trial(&fit.expansion, &fit.trial)
    cdef double first_score = fit.trial.score
    set_search_region(
        &problem.search, &problem.smoothing.penalties, fit.rho.data(), min(radius, MAX_RHO_STEP),
        radius,
    )
    minimise_criterion(&fit.expansion, &problem.search, &fit.trial, False)
    if fit.trial.score != INFINITY:
        proposal.gain += fabs(first_score - fit.trial.score)
        return 0
    for j in range(fit.rho.size()):  # GCV is undefined everywhere, so move to the smoothest fit
        proposal.gain += fabs(fit.trial.rho[j] - fit.rho[j])
    return 0


cdef inline int halve_step(FitProblem* problem, Fit* fit, const Iterate* accepted) except -1 nogil:
    cdef size_t j
    for j in range(fit.rho.size()):
        fit.trial.rho[j] = (accepted.rho[j] + fit.rho[j]) / 2
    fit.trial.beta = accepted.beta
    return run_irls(
        problem, fit, interpolate_likelihoods(accepted.likelihood, fit.likelihood), FROM_STEP,
        IRLS_TOLERANCE,
    )


cdef inline bint has_exceeded_pass_limit(const FitProblem* problem, const Fit* fit) noexcept nogil:
    """With few events theta may have no optimum, and the search would run to every other limit."""
    cdef Py_ssize_t limit = 5000
    if fit.likelihood.has_free_parameters and fit.likelihood.has_boundary:
        limit = min(limit, 200 + 40 * problem.events.event_count)
    return problem.passes.count > limit


cdef inline int run_outer_iteration(FitProblem* problem, Fit* fit) except -1 nogil:
    """Descend from the result of `run_irls`. The status becomes OK or NOT_CONVERGED."""
    cdef Iterate accepted
    cdef Proposal proposal = Proposal(fit.likelihood, 0, False)
    cdef Sensitivity sensitivity
    cdef double distance, score_error, eta_error, radius = INFINITY
    cdef int iteration
    cdef size_t j
    sensitivity.max_variance = sensitivity.distance = INFINITY
    for iteration in range(MAX_OUTER_ITERATIONS + 1):
        # 1. Evaluate the exact score at the fit.
        score_fit(problem, fit)
        if iteration == MAX_OUTER_ITERATIONS or has_exceeded_pass_limit(problem, fit):
            break
        add_weight_gradient(problem, fit, &sensitivity)
        score_error = 0
        if fit.decrement:
            eta_error = sqrt(fit.decrement * sensitivity.max_variance)
            score_error = eta_error * (fit.decrement / fit.scale + eta_error * fit.trial.df)
            fit.score += compute_weight_correction(&fit.expansion, &fit.trial)
        # Steps towards a fixed df need not lower the score.
        if proposal.is_descent and not problem.smoothing.penalties.has_df_targets:
            distance = 0
            for j in range(fit.rho.size()):
                distance = max(distance, fabs(fit.rho[j] - accepted.rho[j]))
            # 2. Update a trust region, which ends oscillation where the weights change rapidly.
            if iteration >= TRUST_REGION_START_ITERATION:
                if fit.score + proposal.gain / 4 < accepted.score:
                    radius *= 1.5
                else:
                    radius = min(distance, MAX_RHO_STEP) / 2
            # 3. If the score rose, halve the step.
            if fit.status == NOT_CONVERGED or not (
                fit.score <= accepted.score + accepted.score_error + score_error + 1e-4
            ):
                if max(distance, measure_theta_change(fit.likelihood, accepted.likelihood)) < 1e-3:
                    fit.status = NOT_CONVERGED if fit.status == NOT_CONVERGED else OK
                    return 0
                halve_step(problem, fit, &accepted)
                proposal.gain, sensitivity.distance = proposal.gain / 2, INFINITY
                continue
        if fit.trial.score != fit.trial.score:
            break
        # 4. Minimise the expansion of the criterion, and stop if it predicts no gain.
        accepted.rho, accepted.beta = fit.rho, fit.trial.beta
        accepted.likelihood, accepted.score = fit.likelihood, fit.score
        accepted.score_error = score_error
        propose_step(problem, fit, radius, &proposal)
        if proposal.gain + score_error < SCORE_TOLERANCE:
            fit.status = OK
            return 0
        # 5. Refit at the proposal.
        sensitivity.distance += sqrt(proposal.gain + fit.decrement / fit.scale)
        eta_error = min(0.02 * sqrt(proposal.gain), 0.05) * (iteration < MAX_INEXACT_ITERATIONS)
        run_inexact_irls(
            problem, fit, proposal.likelihood, FROM_STEP, IRLS_TOLERANCE,
            eta_error * eta_error / sensitivity.max_variance, 0,
        )
    fit.status = NOT_CONVERGED
    return 0
