"""Penalised IRLS at fixed smoothing parameters, and the exact criterion at its result."""

from libc.math cimport INFINITY, NAN, fabs
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.gam.criterion cimport Expansion, Smoothing, evaluate_trial
from lissom._kernels.gam.irls_step cimport ArrowIrls, get_arrow_solver, reset_irls
from lissom._kernels.gam.penalties cimport compute_diagonal
from lissom._kernels.gam.problem cimport Fit, FitProblem, add_fixed_penalty, get_mean_weight
from lissom._kernels.gam.row_passes cimport WorkingSums, compute_sums, multiply_coefficients
from lissom._kernels.gam.row_sums cimport Response
from lissom._kernels.glm.dispersion cimport compute_misfit
from lissom._kernels.glm.families cimport Likelihood, configure_irls
from lissom._kernels.glm.gamma_scale cimport Misfit
from lissom._kernels.glm.irls cimport IrlsState, iterate_irls, restart_irls
from lissom._kernels.glm.theta_step cimport measure_theta_change, reset_theta

cdef extern from *:
    """
    constexpr double IRLS_TOLERANCE = 2e-3;  // on the change of eta; the trial adds a Newton step
    constexpr double INITIAL_TOLERANCE = 0.03;  // for a fit that only starts a search
    """
    const double IRLS_TOLERANCE, INITIAL_TOLERANCE

cdef enum:
    MAX_ETA_STEP = 50


cdef enum IrlsStart:
    FROM_DATA  # the family's starting values
    FROM_BETA  # `fit.trial.beta`
    FROM_STEP  # `fit.trial.beta`, which is a Newton step from the centre of `fit.expansion`


cdef inline Response get_response(const FitProblem* problem, const Fit* fit) noexcept nogil:
    cdef Response response = problem.data.response
    response.likelihood = fit.likelihood
    return response


cdef inline const double* compute_eta(FitProblem* problem, const double* beta) except NULL nogil:
    problem.eta.resize(problem.data.size)
    multiply_coefficients(&problem.passes, beta, problem.data.response.offset, problem.eta.data())
    return problem.eta.data()


cdef inline double compute_objective(const FitProblem* problem, const Fit* fit) noexcept nogil:
    """Return the penalised deviance, or NaN to make IRLS halve its step.

    The negative binomial deviance is asymptotically linear in eta, so a Newton step can overflow.
    """
    cdef const WorkingSums* sums = &fit.expansion.sums
    cdef double objective = sums.deviance
    cdef Py_ssize_t i
    if fit.likelihood.is_count and fit.likelihood.theta < INFINITY and (
        sums.max_eta_change > <double>MAX_ETA_STEP * problem.irls.state.eta_unit
        or sums.deviance < -problem.data.weight_sum
    ):
        return NAN
    for i in range(problem.smoothing.shape.size):
        objective += problem.irls.diagonal[i] * problem.irls.state.beta[i] ** 2
    return objective


cdef inline int run_inexact_irls(
    FitProblem* problem, Fit* fit, Likelihood likelihood, IrlsStart start, double tolerance,
    double max_decrement, double max_last_change,
) except -1 nogil:
    """Fit at `fit.trial.rho`. The last step is left in `problem.irls.state.step`.

    IRLS also ends before a step whose Newton decrement is below `max_decrement`, or which follows
    a step that changed eta by less than `max_last_change`.
    """
    cdef ArrowIrls* irls = &problem.irls
    cdef IrlsState* state = &irls.state
    cdef WorkingSums* sums = &fit.expansion.sums
    # Only a short Newton step shows convergence.
    cdef bint is_newton_step = start == FROM_DATA or (
        start == FROM_STEP and measure_theta_change(fit.likelihood, likelihood) == 0
    )
    fit.rho, fit.likelihood, fit.decrement = fit.trial.rho, likelihood, 0
    reset_irls(irls, &problem.smoothing.shape)
    compute_diagonal(&problem.smoothing.penalties, fit.rho.data(), &irls.diagonal)
    irls.sums, state.tolerance = sums, tolerance
    state.deviance_floor = 0.1 * get_mean_weight(problem)
    configure_irls(state, likelihood)
    if start == FROM_DATA:
        sums[0] = problem.start
        add_fixed_penalty(problem, state.beta.data(), sums)
        restart_irls(state, get_arrow_solver(), True)
    else:
        state.beta = fit.trial.beta
    if start == FROM_STEP:
        state.step = state.beta
        add_scaled(state.step.data(), -1, fit.expansion.beta.data(), state.size)
    while True:
        compute_sums(
            &problem.passes, get_response(problem, fit), state.weighting, state.beta.data(),
            state.step.data(), sums,
        )
        add_fixed_penalty(problem, state.beta.data(), sums)
        state.deviance = compute_objective(problem, fit)
        state.max_eta_change = sums.max_eta_change if is_newton_step else INFINITY
        fit.expansion.beta, irls.decrement, is_newton_step = state.beta, INFINITY, True
        if not iterate_irls(state, get_arrow_solver()):
            break
        if state.factor.rank == state.initial_rank and fabs(irls.decrement) < (
            INFINITY if state.max_eta_change < max_last_change else max_decrement
        ):
            fit.decrement = fabs(irls.decrement)
            break
    fit.status = state.status
    return 0


cdef inline int run_irls(
    FitProblem* problem, Fit* fit, Likelihood likelihood, IrlsStart start, double tolerance
) except -1 nogil:
    return run_inexact_irls(problem, fit, likelihood, start, tolerance, 0, 0)


cdef inline bint allows_inexact_irls(const FitProblem* problem) noexcept nogil:
    """Whether the outer iteration can bound the error: it needs REML's row variances."""
    cdef const Smoothing* smoothing = &problem.smoothing
    return problem.data.response.likelihood.is_convex and not (smoothing.is_gcv or smoothing.is_ml)


cdef inline int run_initial_irls(
    FitProblem* problem, Fit* fit, Likelihood likelihood, IrlsStart start
) except -1 nogil:
    """Fit just well enough to start a search, and to detect separation.

    Under separation, each Newton step of a convex deviance changes eta by about 1 or more.
    """
    cdef bint will_search = problem.smoothing.penalties.free_count > 0
    return run_inexact_irls(
        problem, fit, likelihood, start, INITIAL_TOLERANCE if will_search else IRLS_TOLERANCE, 0,
        0.3 if will_search and allows_inexact_irls(problem) else 0,
    )


cdef inline int refit_at_moment_theta(FitProblem* problem, Fit* fit) except -1 nogil:
    """Refit at the moment estimate of theta, if theta is estimated."""
    if not fit.likelihood.has_free_parameters:
        return 0
    fit.trial.beta = fit.expansion.beta
    cdef const double* eta = compute_eta(problem, fit.trial.beta.data())
    return run_initial_irls(
        problem, fit, reset_theta(&problem.dispersion, fit.likelihood, eta), FROM_BETA
    )


cdef inline int score_fit(FitProblem* problem, Fit* fit) except -1 nogil:
    """Complete the expansion at the result of `run_irls`, and set `trial` and `score`."""
    cdef Expansion* expansion = &fit.expansion
    cdef vector[double]* df_gram = &problem.df_gram
    cdef bint is_gcv = problem.smoothing.is_gcv
    expansion.weight_gradient.clear()
    expansion.deviance_floor = 1e-15 * problem.data.weight_sum * problem.irls.state.deviance_unit
    expansion.df_gram = NULL
    expansion.scale_df = problem.data.row_count if is_gcv and fit.likelihood.has_scale else -1
    if is_gcv and fit.likelihood.has_constant_information:
        df_gram[0] = problem.start.gram
        add_scaled(df_gram.data(), 1, problem.fixed_penalty.data(), problem.fixed_penalty.size())
        expansion.df_gram = df_gram.data()
    fit.trial.rho = fit.rho
    evaluate_trial(expansion, &fit.trial)
    fit.score, fit.scale = fit.trial.score, 1
    if is_gcv:
        return 0
    cdef double deviance = fit.trial.penalised_deviance + expansion.deviance_floor
    cdef Misfit misfit = compute_misfit(&problem.dispersion, fit.likelihood, deviance)
    fit.score, fit.scale = misfit.score + fit.trial.log_determinant, misfit.scale
    if fit.likelihood.has_scale:
        expansion.scale_df = deviance / misfit.scale
    return 0
