"""Estimation by least squares, for which the expansion of the criterion is exact."""

from libc.math cimport INFINITY, fabs

from lissom._kernels.enums cimport UNWEIGHTED
from lissom._kernels.gam.arrow_matrix cimport get_diagonal_entry
from lissom._kernels.gam.criterion cimport (
    Expansion,
    Smoothing,
    Trial,
    evaluate_trial,
    invert_hessian,
    solve_trial,
)
from lissom._kernels.gam.newton cimport minimise_criterion, set_search_region
from lissom._kernels.gam.penalty_scan cimport (
    MAX_SCANNED_SIZE,
    PenaltyScan,
    can_scan_penalty,
    diagonalise_penalty,
    minimise_along_penalty,
)
from lissom._kernels.gam.problem cimport Fit, FitProblem, add_fixed_penalty, set_starting_rho
from lissom._kernels.gam.row_passes cimport compute_sums

cdef enum:
    MAX_CANCELLATION = 1000  # a fit is refined if it may have lost more than three digits


cdef struct Diagonalisation:
    # Of the only free penalty, at the starting rho. Responses with the same X'WX share it.
    bint is_current
    Trial trial
    PenaltyScan scan


cdef inline Py_ssize_t find_single_penalty(const Smoothing* smoothing) noexcept nogil:
    """Return the index of a penalty whose scan is the whole search, or else -1."""
    cdef Py_ssize_t j
    if smoothing.penalties.free_count == 1 and not smoothing.penalties.has_df_targets:
        for j in range(0 if smoothing.is_gcv else smoothing.penalties.count):
            if can_scan_penalty(smoothing, j):
                return j
    return -1


cdef inline int minimise_from_rho(FitProblem* problem, Fit* fit, bint scans) except -1 nogil:
    set_search_region(
        &problem.search, &problem.smoothing.penalties, fit.trial.rho.data(), INFINITY, INFINITY
    )
    evaluate_trial(&fit.expansion, &fit.trial)
    minimise_criterion(&fit.expansion, &problem.search, &fit.trial, scans)
    fit.score = fit.trial.score
    return 0


cdef inline int minimise_from_sums(
    FitProblem* problem, Diagonalisation* shared, Fit* fit, double deviance_floor
) except -1 nogil:
    """Search globally. `problem.start` holds the sums at `fit.expansion.beta`."""
    cdef Expansion* expansion = &fit.expansion
    cdef const Smoothing* smoothing = &problem.smoothing
    cdef bint scans = smoothing.shape.dense_size < MAX_SCANNED_SIZE
    cdef Py_ssize_t index = find_single_penalty(smoothing) if scans else -1
    expansion.sums = problem.start
    add_fixed_penalty(problem, expansion.beta.data(), &expansion.sums)
    expansion.deviance_floor = max(deviance_floor, 1e-13 * problem.start.deviance)
    expansion.scale_df = problem.data.row_count
    if not (smoothing.is_gcv or smoothing.is_ml):
        expansion.scale_df = max(expansion.scale_df - problem.unpenalised_rank, 0.0)
    set_starting_rho(problem, &fit.trial.rho)
    if index < 0:
        return minimise_from_rho(problem, fit, scans)
    if not shared.is_current:
        shared.trial.rho, shared.is_current = fit.trial.rho, True
        invert_hessian(expansion, &shared.trial)
        diagonalise_penalty(smoothing, &shared.trial, index, &shared.scan)
    solve_trial(expansion, &shared.trial)
    fit.trial.rho[index] = minimise_along_penalty(expansion, &shared.trial, &shared.scan)
    return minimise_from_rho(problem, fit, False)


cdef inline bint has_cancellation(const FitProblem* problem, const Fit* fit) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(problem.smoothing.shape.size):
        if (  # the variance inflation factor
            get_diagonal_entry(&problem.smoothing.shape, fit.trial.inverse.entries.const_data(), i)
            * get_diagonal_entry(&problem.smoothing.shape, fit.expansion.sums.gram.const_data(), i)
        ) > <double>MAX_CANCELLATION:
            return True
    return problem.start.deviance >= <double>MAX_CANCELLATION * fit.trial.deviance


cdef inline int fit_least_squares(
    FitProblem* problem, Diagonalisation* shared, Fit* fit
) except -1 nogil:
    """Fit a standardised response, whose sums at beta = 0 are `problem.start`."""
    cdef Expansion* expansion = &fit.expansion
    cdef double rounding = 1e-14 + 2e-16 * min(
        fabs(problem.data.eta_shift) / problem.data.eta_scale, 1e16
    )
    cdef double floor = problem.data.weight_sum * rounding * rounding
    expansion.beta.assign(problem.smoothing.shape.size, 0)
    minimise_from_sums(problem, shared, fit, floor)
    if not has_cancellation(problem, fit):
        return 0
    # Refine the deviance and beta from the residuals.
    expansion.beta, expansion.deviance_floor = fit.trial.beta, floor
    expansion.sums.gram = problem.start.gram
    compute_sums(
        &problem.passes, problem.data.response, UNWEIGHTED, expansion.beta.data(), NULL,
        &expansion.sums,
    )
    add_fixed_penalty(problem, expansion.beta.data(), &expansion.sums)
    return minimise_from_rho(problem, fit, False)
