"""Selection of one curve's lam by REML (Wood 2011), or by GCV, which is UBRE at a known scale."""

from libc.math cimport INFINITY, exp, fabs, log
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport dot
from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.core.scalar_search cimport (
    INTERPOLATION_NODES,
    MAX_SCAN_POINTS,
    ScalarSearch,
    find_best_index,
    is_better_score,
    propose_trial,
    record_trial,
)
from lissom._kernels.enums cimport OK, REML
from lissom._kernels.glm.curve_model cimport (
    APPROXIMATE,
    EXACT,
    Accuracy,
    factorise_starting_sums,
    initialise_fit,
    run_irls,
    set_lam,
)
from lissom._kernels.glm.curve_system cimport (
    CurveModel,
    compute_df,
    compute_hessian_log_determinant,
    factorise_system,
    project_gram,
    solve_system,
    take_system_step,
    update_roughness,
    update_sums,
)
from lissom._kernels.glm.dispersion cimport compute_misfit, has_count_theta
from lissom._kernels.glm.families cimport Likelihood
from lissom._kernels.glm.irls cimport IrlsState, compute_penalised_deviance
from lissom._kernels.glm.separation cimport (
    MAX_ETA,
    SEPARATION_MARGIN,
    find_determinant_peak,
    interpolate_peak,
)
from lissom._kernels.glm.theta_search cimport compute_theta_score, fit_at_lam, fit_theta
from lissom._kernels.glm.theta_step cimport measure_theta_change


cdef inline double compute_expected_trace(CurveModel* model) except? -1 nogil:
    """`compute_df` under the gamma family's expected weights, which the reported df use too."""
    model.design.gram.swap(model.starting_gram)
    project_gram(model)
    factorise_system(&model.irls)
    cdef double df = compute_df(model)
    model.design.gram.swap(model.starting_gram)
    project_gram(model)
    update_roughness(model)
    return df


cdef inline double compute_score(
    CurveModel* model, int criterion, double log_lam, Accuracy accuracy
) except? -1 nogil:
    """Fit at `log_lam`, and return the criterion per row, on the scale of -2 log L."""
    cdef IrlsState* irls = &model.irls
    cdef const Curve* curve = &model.design.rows.curve
    cdef double n = curve.stats.n, df, deviance
    cdef double rounding = 1e-13 + 4e-16 * min(
        fabs(model.design.rows.y_centre) / model.design.rows.y_unit, 1e16
    )
    cdef double floor = curve.stats.w_sum * rounding * rounding * irls.deviance_unit
    irls.lam = exp(log_lam)
    if model.likelihood.is_least_squares:
        irls.beta, irls.gradient = model.base_beta, model.base_gradient
        irls.deviance = model.base_deviance
        update_roughness(model)
        factorise_system(irls)
        take_system_step(irls)
        update_sums(model)
    else:
        run_irls(model, False, accuracy)
    model.log_det_ratio = compute_hessian_log_determinant(model) - model.penalty_rank * log_lam
    if not model.likelihood.has_scale or model.likelihood.has_likelihood_scale:
        if criterion == REML:
            deviance = compute_penalised_deviance(irls) / model.likelihood.scale
            return (deviance + model.log_det_ratio) / n
        return (irls.deviance + 2 * compute_df(model)) / n
    if criterion != REML:
        if model.likelihood.has_constant_information:
            df = compute_expected_trace(model)
        else:
            df = compute_df(model)
        deviance = max(irls.deviance / (1 - df / n) ** 2, floor)
        return log(deviance) if 1 - df / n > 1e-6 else INFINITY
    cdef double residual_df = n - (irls.size - model.penalty_rank)
    if residual_df <= 0:
        return 0
    deviance = max(compute_penalised_deviance(irls), floor)
    if model.likelihood.is_least_squares:
        return log(deviance) + model.log_det_ratio / residual_df
    cdef double misfit = compute_misfit(&model.dispersion, model.likelihood, deviance).score
    return (misfit + model.log_det_ratio) / residual_df


cdef inline int refine_lam(CurveModel* model, int criterion, ScalarSearch* search) except -1 nogil:
    cdef double log_lam = propose_trial(search)
    while log_lam == log_lam:
        record_trial(search, log_lam, compute_score(model, criterion, log_lam, EXACT))
        log_lam = propose_trial(search)
    return 0


cdef inline bint has_underflow(CurveModel* model) noexcept nogil:
    """Whether a B-spline coefficient is so large that the IRLS weights near it underflow."""
    cdef double alpha
    for alpha in model.design.alpha:
        if fabs(alpha) > <double>MAX_ETA:
            return True
    return False


cdef inline bint is_binary(const Curve* curve) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(curve.size):
        if 0 < curve.y[i] < 1 and get_weight(curve, i) > 0:
            return False
    return True


cdef inline int exclude_separated_fits(
    CurveModel* model, int criterion, ScalarSearch* search, const double* log_dets,
    const double* deviances, int count,
) except -1 nogil:
    """Remove the trials whose lam is below the maximiser of the `count` values of `log_dets`.

    See `separation.pxd`. The maximiser itself is kept only if its score is below that of each
    local minimum by `SEPARATION_MARGIN`.
    """
    cdef int k, peak = find_determinant_peak(log_dets, deviances, count)
    if peak == 0 or peak == search.count - 1 or find_best_index(search) < peak - 1:
        search.count = peak + 1 if peak else search.count
        return 0
    cdef double boundary = search.position[peak], log_lam
    if peak + 1 < count and log_dets[peak] > log_dets[peak - 1]:
        boundary += (search.position[1] - search.position[0]) * interpolate_peak(log_dets, peak)
    search.count = peak + (search.position[peak] > boundary + 0.1)
    if model.irls.status != OK:
        fit_at_lam(model, exp(boundary), False, False)
    for k in range(2):  # two trials give the sign of the slope at the boundary
        log_lam = boundary + 0.05 * k
        record_trial(search, log_lam, compute_score(model, criterion, log_lam, EXACT))
    cdef int last = search.count - 1
    k = last
    while k > 0 and not is_better_score(search.score[k - 1], search.score[k]):
        k -= 1
    search.count = k + 1
    cdef double gain = search.score[find_best_index(search)] - search.score[last]
    if k == 0 or gain * model.design.rows.curve.stats.n > <double>SEPARATION_MARGIN:
        search.count = last + 1
    return 0


cdef inline bint is_beyond_minimum(CurveModel* model, const ScalarSearch* search) except -1 nogil:
    """Whether REML at every smaller lam is above the best trial, for a scale that is not profiled.

    log|H| - log|lam S| only rises, and the deviance falls by at most the Newton decrement at the
    smallest lam. That is doubled, since the deviance is not quadratic.
    """
    cdef IrlsState* irls = &model.irls
    cdef double best = search.score[find_best_index(search)] * model.design.rows.curve.stats.n
    cdef double excess = irls.deviance + model.likelihood.scale * (model.log_det_ratio - best - 5)
    if not excess > 0:
        return False
    cdef vector[double] step = irls.gradient
    irls.lam = exp(model.min_log_lam)
    if factorise_system(irls) < irls.size:
        return False
    solve_system(model, step.data())
    return excess > 2 * dot(step.data(), irls.gradient.data(), irls.size)


cdef inline double select_lam(CurveModel* model, int criterion) except? -1 nogil:
    """Scan log(lam) downwards with warm starts, and then refine the local minima."""
    cdef IrlsState* irls = &model.irls
    initialise_fit(model, INFINITY, False)
    cdef double high = model.max_log_lam, low = model.min_log_lam, log_lam, score
    cdef double margin = 0, last_margin
    cdef bint limits_df = criterion != REML and model.likelihood.is_proportion
    limits_df = limits_df and not model.likelihood.has_scale and is_binary(&model.design.rows.curve)
    cdef int k, valid_count = 0
    cdef int step_count = min(<int>((high - low) / 1.5), MAX_SCAN_POINTS - 2) + 1
    cdef double log_dets[MAX_SCAN_POINTS]
    cdef double deviances[MAX_SCAN_POINTS]
    cdef bint is_valid, checks_underflow = model.likelihood.can_separate
    # REML is stationary in the coefficients but for log|H|. GCV is not.
    cdef Accuracy accuracy = APPROXIMATE if criterion == REML else EXACT
    cdef bint can_stop_early = criterion == REML and (
        model.likelihood.has_theta or not model.likelihood.has_scale
    )
    cdef ScalarSearch search
    search.count = search.is_integer = 0
    irls.lam = exp(low)
    factorise_starting_sums(model)
    if model.likelihood.is_least_squares:  # a base fit with small residuals prevents cancellation
        run_irls(model, False, EXACT)
        model.base_beta, model.base_gradient = irls.beta, irls.gradient
        model.base_deviance = irls.deviance
    else:
        model.starting_gram = model.design.gram
        set_lam(model, INFINITY)
        run_irls(model, True, APPROXIMATE)
        checks_underflow &= not has_underflow(model)  # a steep line is not separation
    for k in range(MAX_SCAN_POINTS):
        # With large counts, REML's minimum lies below the penalties that change the fit.
        if k > step_count and not (
            criterion == REML and not model.likelihood.has_scale
            and find_best_index(&search) == k - 1 and log_dets[k - 1] > log_dets[k - 2]
        ):
            break
        log_lam = high + (low - high) * k / step_count
        score = compute_score(model, criterion, log_lam, accuracy)
        # Binary data have a deviance below 2 df only near separation, where UBRE is invalid.
        # The scan ends at the interpolated lam where the two are equal.
        if limits_df and irls.status == OK:
            last_margin, margin = margin, log(irls.deviance / (2 * compute_df(model)))
            if margin < 0 < k:
                record_trial(&search, log_lam, INFINITY)
                log_lam += (high - low) / step_count * margin / (margin - last_margin)
                score = compute_score(model, criterion, log_lam, accuracy)
        log_dets[k], deviances[k] = model.log_det_ratio, irls.deviance
        is_valid = irls.status == OK and not (checks_underflow and has_underflow(model))
        record_trial(&search, log_lam, score if is_valid else INFINITY)
        valid_count += is_valid
        if not is_valid or margin < 0:
            break
        if can_stop_early and k >= INTERPOLATION_NODES and is_beyond_minimum(model, &search):
            break
    if model.likelihood.can_separate:
        exclude_separated_fits(model, criterion, &search, log_dets, deviances, valid_count)
    refine_lam(model, criterion, &search)
    return INFINITY if search.minimiser == high else exp(search.minimiser)


cdef inline double update_lam(CurveModel* model, int criterion, double lam) except? -1 nogil:
    """`select_lam` after a small change of theta: search near `lam` first."""
    cdef ScalarSearch search
    cdef double log_lam
    cdef int k
    search.count = search.is_integer = 0
    for k in range(5):
        log_lam = log(lam) + 0.2 * (2 - k)
        record_trial(&search, log_lam, compute_score(model, criterion, log_lam, EXACT))
    if not 0 < find_best_index(&search) < 4:
        return select_lam(model, criterion)
    refine_lam(model, criterion, &search)
    return exp(search.minimiser)


cdef inline double alternate_lam_and_theta(CurveModel* model, int criterion) except? -1 nogil:
    """Return the lam at which theta, from its current value, stops changing."""
    cdef double y_max = max(model.design.rows.curve.stats.y_max, 1.0)
    cdef double change, lam = select_lam(model, criterion)
    cdef Likelihood previous
    for _ in range(20):
        previous = model.likelihood
        set_lam(model, lam)
        run_irls(model, False, EXACT)
        fit_theta(model, 1e-2)
        if has_count_theta(previous):  # of the logarithm of the weight at the largest count
            change = (1 / y_max + 1 / model.likelihood.theta) / (1 / y_max + 1 / previous.theta)
            change = fabs(log(change))
        else:
            change = measure_theta_change(previous, model.likelihood)
        if change < 2e-3:
            break
        if change < 0.2 and lam < INFINITY:
            lam = update_lam(model, criterion, lam)
        else:
            lam = select_lam(model, criterion)
    return lam


cdef inline double select_lam_and_theta(CurveModel* model, int criterion) except? -1 nogil:
    """Start from a flexible fit, whose theta does not mistake the signal for overdispersion."""
    if has_count_theta(model.likelihood):
        model.likelihood.theta = 10  # Poisson weights overstate the information in large counts
    initialise_fit(model, INFINITY, False)
    fit_at_lam(model, exp(model.min_log_lam + 8), True, False)
    cdef double lam = alternate_lam_and_theta(model, criterion)
    if criterion != REML or lam == INFINITY or not model.is_theta_reml or model.irls.status != OK:
        return lam
    cdef Likelihood first_likelihood = model.likelihood
    # The smoothest fit, with a smaller theta, may be a lower local minimum.
    cdef double deviance = compute_penalised_deviance(&model.irls)
    cdef double log_det_penalty = model.penalty_rank * log(lam)
    cdef double log_det_ratio = compute_hessian_log_determinant(model) - log_det_penalty
    cdef double first_score = compute_theta_score(model) - log_det_penalty
    compute_score(model, REML, model.max_log_lam, APPROXIMATE)
    # An estimated theta absorbs deviance approximately as an estimated scale would.
    if (
        deviance / first_likelihood.scale * log(compute_penalised_deviance(&model.irls) / deviance)
        + model.log_det_ratio < log_det_ratio + 10
    ):
        fit_theta(model, 1e-2)
        if compute_theta_score(model) - model.penalty_rank * model.max_log_lam < first_score:
            return alternate_lam_and_theta(model, criterion)
    model.likelihood = first_likelihood
    return lam
