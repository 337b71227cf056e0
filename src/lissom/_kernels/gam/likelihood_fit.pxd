"""Estimation for a family other than least squares, and the detection of separation."""

from libc.math cimport isnan
from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, any_lane, load_padded, where
from lissom._kernels.enums cimport EXPECTED, NOT_CONVERGED, SEPARATED
from lissom._kernels.gam.criterion cimport invert_hessian
from lissom._kernels.gam.global_search cimport find_minimum
from lissom._kernels.gam.outer_iteration cimport run_outer_iteration
from lissom._kernels.gam.penalised_fit cimport (
    FROM_DATA,
    IRLS_TOLERANCE,
    compute_eta,
    get_response,
    refit_at_moment_theta,
    run_initial_irls,
    run_irls,
)
from lissom._kernels.gam.penalties cimport compute_diagonal
from lissom._kernels.gam.problem cimport (
    Fit,
    FitProblem,
    add_fixed_penalty,
    add_separation_ridge,
    set_starting_rho,
)
from lissom._kernels.gam.row_passes cimport compute_sums
from lissom._kernels.gam.row_sums cimport load_or_default
from lissom._kernels.glm.dispersion cimport get_poisson_limit, has_diverged
from lissom._kernels.glm.families cimport Likelihood, compute_deviance_terms


cdef inline int select_parameters(
    FitProblem* problem, Fit* fit, Likelihood likelihood, vector[double]* direction
) except -1 nogil:
    """Select rho and theta. If the unpenalised columns separate y, write how beta diverges."""
    set_starting_rho(problem, &fit.trial.rho)
    run_initial_irls(problem, fit, likelihood, FROM_DATA)
    if fit.status != SEPARATED:
        refit_at_moment_theta(problem, fit)
        return find_minimum(problem, fit)
    direction[0] = problem.irls.state.step
    add_separation_ridge(problem)
    run_irls(problem, fit, likelihood, FROM_DATA, IRLS_TOLERANCE)
    refit_at_moment_theta(problem, fit)
    return run_outer_iteration(problem, fit)


cdef inline bint is_separated(FitProblem* problem, const Fit* fit) except -1 nogil:
    """Whether a binary fit is perfect, or the search failed where some weights have vanished."""
    if fit.status != NOT_CONVERGED:
        return fit.status == SEPARATED or (
            fit.likelihood.is_proportion and not fit.likelihood.has_scale
            and fit.expansion.sums.deviance < 1e-6 * problem.data.weight_sum
        )
    if not fit.likelihood.has_boundary:
        return False
    cdef const double* eta = compute_eta(problem, fit.expansion.beta.const_data())
    cdef Py_ssize_t i, size = problem.data.size
    cdef Lanes information, w
    for i from 0 <= i < size by LANE_COUNT:
        information = compute_deviance_terms(
            fit.likelihood, load_padded(problem.data.response.y + i, size - i, problem.data.y_max),
            load_padded(eta + i, size - i, eta[i]),
        ).expected
        w = load_or_default(problem.data.response.w, i, size - i, 1)
        if any_lane(where(w > 0, information, 1) < 1e-13):
            return True
    return False


cdef inline int compute_expected_sums(FitProblem* problem, Fit* fit) except -1 nogil:
    return compute_sums(
        &problem.passes, get_response(problem, fit), EXPECTED, fit.trial.beta.data(), NULL,
        &fit.expansion.sums,
    )


cdef inline int undo_last_step(FitProblem* problem, Fit* fit) except -1 nogil:
    """Undo the last Newton step, which has left the domain of a restricted link."""
    cdef size_t i
    fit.trial.rho, fit.trial.beta = fit.rho, fit.expansion.beta
    compute_diagonal(&problem.smoothing.penalties, fit.rho.data(), &fit.trial.diagonal)
    compute_expected_sums(problem, fit)
    fit.trial.deviance = fit.trial.penalised_deviance = fit.expansion.sums.deviance
    for i in range(fit.trial.beta.size()):
        fit.trial.penalised_deviance += fit.trial.diagonal[i] * fit.trial.beta[i] ** 2
    return 0


cdef inline int fit_likelihood(
    FitProblem* problem, Fit* fit, vector[double]* direction, vector[double]* gram
) except -1 nogil:
    """Nest penalised IRLS within Newton's method for rho, as in Wood (2011).

    `gram` and `fit.trial.inverse` end under the expected weights. `direction`, in which beta
    diverges, is set if the status is SEPARATED.
    """
    select_parameters(problem, fit, problem.data.response.likelihood, direction)
    # If the negative binomial's means diverged, use Poisson's, which sum to the counts.
    cdef vector[double] diverged_beta
    if not problem.is_refit and has_diverged(
        &problem.dispersion, fit.likelihood, fit.expansion.sums.eta_max
    ):
        diverged_beta = fit.trial.beta
        select_parameters(problem, fit, get_poisson_limit(fit.likelihood), direction)
        direction[0] = diverged_beta
    if direction.empty() and is_separated(problem, fit):
        direction[0] = fit.trial.beta
    cdef bint has_expected_gram = (
        fit.likelihood.has_canonical_link and fit.likelihood.is_convex
        and problem.fixed_penalty.empty()
    )
    if not has_expected_gram:
        compute_expected_sums(problem, fit)
    if not fit.likelihood.is_convex and (
        problem.irls.state.is_at_boundary or isnan(fit.expansion.sums.deviance)
    ):
        undo_last_step(problem, fit)
        direction[0] = fit.trial.beta
    if direction.size():
        fit.status = SEPARATED
    gram[0] = fit.expansion.sums.gram
    if has_expected_gram:
        return 0
    add_fixed_penalty(problem, fit.trial.beta.data(), &fit.expansion.sums)
    return invert_hessian(&fit.expansion, &fit.trial)
