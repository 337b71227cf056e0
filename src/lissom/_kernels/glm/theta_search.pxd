"""Estimation of one curve's theta and scale, at a fixed lam."""

from libc.math cimport INFINITY, fabs, log, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.enums cimport NOT_CONVERGED, OBSERVED, OK
from lissom._kernels.glm.count_theta cimport ThetaSums, propose_count_theta
from lissom._kernels.glm.curve_design cimport (
    CurveDesign,
    sum_determinant_gradient,
    write_predictions,
)
from lissom._kernels.glm.curve_model cimport (
    APPROXIMATE,
    EXACT,
    Accuracy,
    converges_quadratically,
    initialise_fit,
    run_irls,
    try_short_step,
)
from lissom._kernels.glm.curve_system cimport (
    CurveModel,
    compute_covariance_band,
    compute_hessian_log_determinant,
    expand_coefficients,
    factorise_system,
    project_gradient,
    solve_system,
    sum_rows,
)
from lissom._kernels.glm.dispersion cimport compute_misfit, has_count_theta, has_reml_theta
from lissom._kernels.glm.irls cimport IrlsState, compute_penalised_deviance
from lissom._kernels.glm.theta_step cimport (
    FittedRows,
    ThetaStep,
    propose_theta,
    sum_count_theta_terms,
)

cdef enum:
    MAX_REML_STEPS = 30


cdef inline int refit_curve(CurveModel* model, Accuracy accuracy) except -1 nogil:
    """Warm-start from the last fit, or restart from the data if a status is not OK."""
    cdef IrlsState* irls = &model.irls
    if model.irls.status == OK:
        sum_rows(model, OBSERVED)
        if converges_quadratically(model) and factorise_system(irls) == irls.size:
            if try_short_step(model, 1e-5 if accuracy == EXACT else 0.04):
                return 0
        run_irls(model, False, accuracy)
    if model.irls.status != OK:
        initialise_fit(model, model.irls.lam, False)
        run_irls(model, True, accuracy)
    return 0


cdef inline int refit_at_theta(CurveModel* model, double theta, Accuracy accuracy) except -1 nogil:
    model.likelihood.theta = theta
    return refit_curve(model, accuracy)


cdef inline int evaluate_rows(CurveModel* model, FittedRows* rows) except -1 nogil:
    cdef CurveDesign* design = &model.design
    cdef vector[double] direction
    write_predictions(design, design.alpha.data(), True, &design.eta)
    rows[0] = FittedRows(design.eta.data(), NULL, NULL, 0)
    if not model.is_theta_reml or model.irls.status != OK:
        return 0
    compute_covariance_band(model)
    sum_determinant_gradient(design, model.likelihood, model.matrix.data())
    direction.resize(model.irls.size)
    project_gradient(model, direction.data())
    solve_system(model, direction.data())
    expand_coefficients(model, direction.data(), design.alpha_step.data())
    write_predictions(design, design.alpha_step.data(), False, &design.sensitivities)
    rows.variances, rows.sensitivities = design.variances.data(), design.sensitivities.data()
    return 0


cdef inline int differentiate_theta(
    CurveModel* model, double theta, ThetaSums* sums
) except -1 nogil:
    """Write the derivatives of the negative binomial's criterion, at the current coefficients."""
    cdef FittedRows rows
    evaluate_rows(model, &rows)
    sums[0] = sum_count_theta_terms(&model.dispersion, theta, &rows)
    return 0


cdef inline double compute_theta_score(CurveModel* model) noexcept nogil:
    """The criterion that theta minimises, up to terms that depend only on the penalty."""
    cdef double deviance = compute_penalised_deviance(&model.irls)
    cdef double score = compute_misfit(&model.dispersion, model.likelihood, deviance).score
    return score + (compute_hessian_log_determinant(model) if model.is_theta_reml else 0)


cdef inline int optimise_count_theta(CurveModel* model, double theta) except -1 nogil:
    """Alternate Newton steps on log(theta) with fits. Bisect if a step leaves the bracket."""
    cdef const Curve* curve = &model.design.rows.curve
    cdef ThetaSums sums
    cdef double proposal, last_step, step = 0, lower = 0, upper = INFINITY
    cdef double tolerance = 1e-15 * min(curve.stats.w_sum, <double>curve.stats.n)
    cdef bint is_exact = False  # whether the coefficients are those of an exact fit at theta
    if model.is_theta_reml and theta != model.likelihood.theta:
        refit_at_theta(model, theta, APPROXIMATE)
    for _ in range(100):
        differentiate_theta(model, theta, &sums)
        proposal = propose_count_theta(theta, sums, curve.stats.y_max)
        if theta == model.likelihood.theta and (is_exact or fabs(log(proposal / theta)) > 0.05):
            lower, upper = (theta, upper) if sums.slope < 0 else (lower, theta)
        if 0 < lower and upper < INFINITY and not lower <= proposal <= upper:
            proposal = sqrt(lower * upper)
        if proposal == INFINITY:
            return refit_at_theta(model, INFINITY, EXACT)
        last_step, step = step, fabs(log(proposal / theta))
        if is_exact and (step < 1e-7 or step * fabs(sums.slope) < tolerance):
            return 0
        if is_exact and step * step < 1e-7 * last_step:  # at this rate, the next step is negligible
            return refit_at_theta(model, proposal, EXACT)
        theta, is_exact = proposal, step < 0.01 and theta == model.likelihood.theta
        if step < 0.5 or model.is_theta_reml:
            refit_at_theta(model, theta, EXACT if is_exact else APPROXIMATE)
    model.irls.status = max(<int>NOT_CONVERGED, model.irls.status)
    return 0


cdef inline bint has_spike(const Curve* curve) noexcept nogil:
    """Whether the largest count is large, and far above the mean."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(curve.size if curve.stats.y_max > 20 else 0):
        if get_weight(curve, i) > 0:
            total += curve.y[i]
    return 0 < 4 * total < curve.stats.n * curve.stats.y_max


cdef inline int fit_count_theta(CurveModel* model) except -1 nogil:
    cdef const Curve* curve = &model.design.rows.curve
    cdef ThetaSums sums
    cdef double first_score, theta = model.likelihood.theta
    cdef bint is_overdispersed = model.irls.deviance > 1.3 * curve.stats.w_sum
    if theta < INFINITY:
        return optimise_count_theta(model, theta)
    differentiate_theta(model, theta, &sums)
    theta = propose_count_theta(theta, sums, curve.stats.y_max)
    if theta < INFINITY:
        if model.irls.deviance > 100 * curve.stats.w_sum:  # too large to estimate theta
            refit_at_theta(model, min(theta, 1.0), APPROXIMATE)
        optimise_count_theta(model, theta)
    else:
        refit_curve(model, EXACT)
    # A large count that the fit interpolates gives a local optimum at or near Poisson.
    theta = model.likelihood.theta
    if theta > 0.1 * curve.stats.y_max and (
        (theta == INFINITY and is_overdispersed) or (theta > 5 and has_spike(curve))
    ):
        first_score = compute_theta_score(model)
        refit_at_theta(model, 0.5, APPROXIMATE)
        optimise_count_theta(model, 0.5)
        if model.likelihood.theta != theta and not compute_theta_score(model) < first_score:
            refit_at_theta(model, theta, EXACT)
    return 0


cdef inline int optimise_parameters(CurveModel* model, double tolerance) except -1 nogil:
    """Alternate steps of theta and the scale with fits, until the predicted gain is small.

    Negative weights can make H singular, where REML has a pole. If the steps circle one, log|H| is
    held constant, which leaves a descent in the other terms.
    """
    cdef FittedRows rows
    cdef ThetaStep step
    for iteration in range(100):
        evaluate_rows(model, &rows)
        if iteration >= MAX_REML_STEPS and rows.variances != NULL:
            model.design.variances.assign(model.design.variances.size(), 0)
            rows.variances = rows.sensitivities = model.design.variances.data()
        step = propose_theta(
            &model.dispersion, model.likelihood, compute_penalised_deviance(&model.irls),
            rows.eta, rows.variances, rows.sensitivities,
        )
        model.likelihood = step.likelihood
        refit_curve(model, APPROXIMATE if step.gain > 1 else EXACT)
        if not step.gain > tolerance:
            return 0
    model.irls.status = max(<int>NOT_CONVERGED, model.irls.status)
    return 0


cdef inline int fit_theta(CurveModel* model, double tolerance) except -1 nogil:
    """Estimate theta and the scale, starting from the current fit.

    Without a penalty, the negative binomial's theta is that of maximum likelihood, as in `glm.nb`.
    """
    model.is_theta_reml = has_reml_theta(&model.dispersion, model.likelihood)
    if not has_count_theta(model.likelihood):
        return optimise_parameters(model, tolerance)
    model.is_theta_reml &= model.irls.lam > 0
    return fit_count_theta(model)


cdef inline int fit_at_lam(
    CurveModel* model, double lam, bint estimate_theta, bint reuse_gram
) except -1 nogil:
    """Start from the data, so that a selected lam, if passed back, reproduces the fit exactly."""
    if estimate_theta and has_count_theta(model.likelihood):
        model.likelihood.theta = INFINITY
    initialise_fit(model, lam, reuse_gram)
    run_irls(model, True, APPROXIMATE if estimate_theta else EXACT)
    if estimate_theta:
        fit_theta(model, 1e-5)
    return 0
