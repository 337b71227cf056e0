"""The choice among the local minima of the criterion, for a family other than least squares."""

from libcpp.vector cimport vector

from lissom._kernels.enums cimport OK, SEPARATED
from lissom._kernels.gam.criterion cimport evaluate_trial
from lissom._kernels.gam.linear_algebra cimport swap
from lissom._kernels.gam.newton cimport find_other_minimum, scan_penalties
from lissom._kernels.gam.outer_iteration cimport run_outer_iteration
from lissom._kernels.gam.path_search cimport compute_deviance_margin, has_underflow, search_path
from lissom._kernels.gam.penalised_fit cimport FROM_STEP, refit_at_moment_theta, run_initial_irls
from lissom._kernels.gam.penalties cimport Penalties
from lissom._kernels.gam.penalty_scan cimport MAX_SCANNED_SIZE
from lissom._kernels.gam.problem cimport Fit, FitProblem

cdef enum:
    # A bound on the error of REML as predicted from a distant fit. Beyond `SMALL_SAMPLE_SIZE`
    # events, it falls in proportion to their number.
    SCAN_ERROR = 5
    SMALL_SAMPLE_SIZE = 100
    # If avoiding separation raises UBRE by more than this, the data themselves are separated.
    MAX_UBRE_LOSS = 30


cdef inline bint predict_other_minimum(
    FitProblem* problem, Fit* fit, double scan_error, Fit* other
) except -1 nogil:
    """Set `other` to `fit` with its trial at another minimum, if the expansion predicts one."""
    cdef vector[double] rho
    if fit.likelihood.has_free_parameters and not fit.likelihood.has_scale:
        # A free theta absorbs misfit roughly as a free scale does.
        fit.expansion.scale_df = fit.trial.penalised_deviance
    if problem.smoothing.is_gcv:
        other[0] = fit[0]
        return scan_penalties(&other.expansion, &problem.search, &other.trial)
    if not find_other_minimum(&fit.expansion, &problem.search, &fit.trial, scan_error, &rho):
        return False
    other[0] = fit[0]
    other.trial.rho = rho
    evaluate_trial(&other.expansion, &other.trial)
    return other.trial.score == other.trial.score


cdef inline int restart_from_prediction(
    FitProblem* problem, Fit* fit, double scan_error
) except -1 nogil:
    """Search again from another minimum that the expansion predicts, and keep the lower one."""
    cdef const Penalties* penalties = &problem.smoothing.penalties
    cdef Fit other
    cdef Py_ssize_t j
    if not predict_other_minimum(problem, fit, scan_error, &other):
        return 0
    run_initial_irls(problem, &other, other.likelihood, FROM_STEP)
    if other.status != OK:
        return 0
    refit_at_moment_theta(problem, &other)
    run_outer_iteration(problem, &other)
    # REML is unbounded under separation, where the search runs to the lower bound.
    for j in range(penalties.count):
        if penalties.items[j].is_free and not other.trial.rho[j] > penalties.items[j].lower + 9:
            return 0
    if other.status == OK and other.score < fit.score:
        swap(fit[0], other)
    return 0


cdef inline double compute_ubre(const Fit* fit) noexcept nogil:
    return fit.trial.deviance + 2 * fit.trial.df


cdef inline int find_minimum(FitProblem* problem, Fit* fit) except -1 nogil:
    """Find the lowest admissible local minimum from the result of `run_irls`."""
    cdef const Penalties* penalties = &problem.smoothing.penalties
    cdef Py_ssize_t event_count = problem.events.event_count
    cdef double scan_error = SCAN_ERROR
    scan_error *= min(<double>SMALL_SAMPLE_SIZE / event_count, 1.0)
    cdef bint can_scan = (
        not penalties.has_df_targets and problem.smoothing.shape.dense_size < MAX_SCANNED_SIZE
    )
    if fit.likelihood.has_scale or fit.likelihood.has_free_parameters or not penalties.free_count:
        run_outer_iteration(problem, fit)
        # The expansion only approximates the effect of a scale or theta, at any sample size.
        return restart_from_prediction(problem, fit, max(scan_error, 0.5)) if can_scan else 0
    # In a small sample the weights change too much for the expansion to predict other minima.
    if can_scan and event_count < SMALL_SAMPLE_SIZE and penalties.free_count == 1:
        return search_path(problem, fit)
    cdef Fit admissible = fit[0]
    run_outer_iteration(problem, fit)
    if can_scan:
        restart_from_prediction(problem, fit, scan_error)
    if compute_deviance_margin(problem, fit) > 0 and not has_underflow(fit):
        return 0
    search_path(problem, &admissible)
    if compute_ubre(&admissible) < compute_ubre(fit) + <double>MAX_UBRE_LOSS:
        swap(fit[0], admissible)
    else:
        fit.status = SEPARATED
    return 0
