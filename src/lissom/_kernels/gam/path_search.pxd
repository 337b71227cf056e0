"""A search along a path of decreasing penalties, which ends before the fit is separated.

`glm/separation.pxd` has the rule. With several free penalties, the path scales them together.
"""

from libc.math cimport INFINITY, isnan, log
from libcpp.vector cimport vector

from lissom._kernels.enums cimport OK, SEPARATED
from lissom._kernels.gam.criterion cimport evaluate_trial
from lissom._kernels.gam.outer_iteration cimport run_outer_iteration
from lissom._kernels.gam.penalised_fit cimport (
    FROM_BETA,
    FROM_STEP,
    IRLS_TOLERANCE,
    IrlsStart,
    run_irls,
    score_fit,
)
from lissom._kernels.gam.penalties cimport Penalties, Penalty, clip_value
from lissom._kernels.gam.problem cimport Fit, FitProblem
from lissom._kernels.glm.families cimport get_eta_unit
from lissom._kernels.glm.separation cimport (
    MAX_DEVIANCE_LOSS,
    MAX_ETA,
    SEPARATION_MARGIN,
    find_determinant_peak,
    interpolate_peak,
)

cdef extern from *:
    """
    constexpr double PATH_STEP = 1.5;  // in rho
    """
    const double PATH_STEP


cdef struct PenaltyPath:
    # An entry for each point.
    vector[vector[double]] rhos, betas
    vector[double] scores, log_determinants, deviances
    bint is_truncated  # by separation
    bint checks_underflow  # False for a steep line at the start, which is not separation


cdef inline bint has_underflow(const Fit* fit) noexcept nogil:
    cdef double magnitude = max(fit.expansion.sums.eta_max, -fit.expansion.sums.eta_min)
    return magnitude > <double>MAX_ETA * get_eta_unit(fit.likelihood)


cdef inline double compute_deviance_margin(
    const FitProblem* problem, const Fit* fit
) noexcept nogil:
    """Return log(deviance / (2 df)) for binary data. It is negative only near separation."""
    return log(fit.trial.deviance / (2 * fit.trial.df)) if problem.events.is_binary else INFINITY


cdef inline int append_point(PenaltyPath* path, const Fit* fit) except -1 nogil:
    path.rhos.push_back(fit.rho)
    path.betas.push_back(fit.trial.beta)
    path.scores.push_back(fit.score)
    path.log_determinants.push_back(fit.trial.log_determinant)
    path.deviances.push_back(fit.trial.deviance)
    return 0


cdef inline int truncate_path(PenaltyPath* path, Py_ssize_t count) except -1 nogil:
    path.rhos.resize(count)
    path.betas.resize(count)
    path.scores.resize(count)
    path.is_truncated = True
    return 0


cdef inline void shift_free_rho(
    const Penalties* penalties, double* rho, double shift
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(penalties.count):
        rho[j] += shift * penalties.items[j].is_free


cdef inline bint refit_point(FitProblem* problem, Fit* fit, IrlsStart start) except -1 nogil:
    """Fit at the free entries of `fit.trial.rho`, while terms with a fixed df keep it.

    Return False if the Hessian is singular, as a small penalty may leave it.
    """
    cdef Penalties* penalties = &problem.smoothing.penalties
    cdef Penalties original
    cdef Py_ssize_t j
    if start == FROM_STEP:
        evaluate_trial(&fit.expansion, &fit.trial)
        if isnan(fit.trial.log_determinant):
            return False
    run_irls(problem, fit, fit.likelihood, start, IRLS_TOLERANCE)
    if fit.status == OK and penalties.has_df_targets:
        original, penalties.free_count = penalties[0], 0
        for j in range(penalties.count):
            penalties.items[j].is_free = False
        run_outer_iteration(problem, fit)
        penalties[0] = original
    score_fit(problem, fit)
    return not isnan(fit.trial.log_determinant)


cdef inline int trace_path(FitProblem* problem, Fit* fit, PenaltyPath* path) except -1 nogil:
    """Fit at decreasing rho, each from the last."""
    cdef const Penalties* penalties = &problem.smoothing.penalties
    cdef const Penalty* penalty
    cdef double shift = -INFINITY, last_shift = INFINITY, peak = -INFINITY, margin = 0, last_margin
    cdef Py_ssize_t j
    for j in range(penalties.count):
        penalty = &penalties.items[j]
        if penalty.is_free:
            shift = max(shift, penalty.upper - penalty.start - 11)
            last_shift = min(last_shift, penalty.lower - penalty.start)
    path.is_truncated = False
    score_fit(problem, fit)
    while INFINITY > shift > last_shift > -INFINITY:
        for j in range(penalties.count):
            penalty = &penalties.items[j]
            fit.trial.rho[j] = (
                clip_value(penalty.start + shift, penalty.lower, penalty.upper)
                if penalty.is_free else fit.rho[j]
            )
        if not refit_point(problem, fit, FROM_STEP):
            break
        if path.scores.empty():
            path.checks_underflow = not has_underflow(fit)
        elif path.checks_underflow:
            path.is_truncated = has_underflow(fit)
        if path.is_truncated or fit.status != OK:
            path.is_truncated = True
            break
        last_margin, margin = margin, compute_deviance_margin(problem, fit)
        if problem.smoothing.is_gcv and margin < 0:
            if path.scores.size():  # UBRE is invalid beyond the interpolated zero of the margin
                shift_free_rho(
                    penalties, fit.trial.rho.data(), PATH_STEP * margin / (margin - last_margin)
                )
                if not refit_point(problem, fit, FROM_STEP):
                    break
            path.is_truncated = True
            return append_point(path, fit)
        append_point(path, fit)
        peak, shift = max(peak, fit.trial.log_determinant), shift - PATH_STEP
        if (
            fit.trial.deviance < <double>MAX_DEVIANCE_LOSS
            and fit.trial.log_determinant < peak - <double>SEPARATION_MARGIN
        ):
            break
    return 0


cdef inline int truncate_at_peak(FitProblem* problem, Fit* fit, PenaltyPath* path) except -1 nogil:
    """End the path at the maximiser of log|H| - log|S|."""
    cdef const double* values = path.log_determinants.data()
    cdef int count = path.scores.size()
    cdef int peak = find_determinant_peak(values, path.deviances.data(), count)
    if not 0 < peak < count - 1:
        return 0
    if values[peak - 1] >= values[peak]:  # not a local maximum
        return truncate_path(path, peak + 1)
    cdef double shift = -PATH_STEP * interpolate_peak(values, peak)
    fit.trial.rho, fit.trial.beta = path.rhos[peak], path.betas[peak]
    shift_free_rho(&problem.smoothing.penalties, fit.trial.rho.data(), shift)
    refit_point(problem, fit, FROM_BETA)
    truncate_path(path, peak + (shift < 0))
    return append_point(path, fit)


cdef inline int descend_from_point(
    FitProblem* problem, Fit* fit, const PenaltyPath* path, Py_ssize_t index
) except -1 nogil:
    cdef const Penalty* penalty
    cdef size_t j
    fit.trial.rho, fit.trial.beta = path.rhos[index], path.betas[index]
    run_irls(problem, fit, fit.likelihood, FROM_BETA, IRLS_TOLERANCE)
    run_outer_iteration(problem, fit)
    if path.checks_underflow and has_underflow(fit):
        fit.status, fit.score = SEPARATED, INFINITY
    for j in range(fit.rho.size() if path.is_truncated else 0):
        penalty = &problem.smoothing.penalties.items[j]
        if penalty.is_free and fit.trial.rho[j] < penalty.lower + 1e-3:
            fit.score += <double>SEPARATION_MARGIN
            break
    return 0


cdef inline int search_path(FitProblem* problem, Fit* fit) except -1 nogil:
    """Descend from each local minimum of the path, within the admissible range of rho."""
    cdef Penalties* penalties = &problem.smoothing.penalties
    cdef PenaltyPath path
    cdef Fit point = fit[0]
    trace_path(problem, &point, &path)
    truncate_at_peak(problem, &point, &path)
    cdef Py_ssize_t k, count = path.scores.size()
    cdef vector[Penalty] original = penalties.items
    cdef bint is_found = False
    for k in range(penalties.count if path.is_truncated and count else 0):
        if penalties.items[k].is_free:
            penalties.items[k].lower = path.rhos[count - 1][k]
    for k in range(count):
        if path.scores[k] < (path.scores[k - 1] if k else INFINITY) and (
            k == count - 1 or path.scores[k] <= path.scores[k + 1]
        ):
            descend_from_point(problem, &point, &path, k)
            if not is_found or point.score < fit.score:
                fit[0], is_found = point, True
    penalties.items = original
    return 0 if is_found else run_outer_iteration(problem, fit)
