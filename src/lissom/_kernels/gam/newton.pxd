"""Minimisation of an expansion of the criterion over rho, without passes over the rows."""

from libc.math cimport INFINITY, exp, fabs, isnan
from libcpp.vector cimport vector

from lissom._kernels.gam.arrow_matrix cimport ArrowShape, get_diagonal_entry, multiply_arrow
from lissom._kernels.gam.criterion cimport (
    Expansion,
    Smoothing,
    Trial,
    evaluate_trial,
    get_df_inverse,
)
from lissom._kernels.gam.derivatives cimport ScoreDerivatives, compute_derivatives
from lissom._kernels.gam.linear_algebra cimport decompose_symmetric, swap
from lissom._kernels.gam.penalties cimport (
    Penalties,
    Penalty,
    add_penalty,
    clip_value,
    sum_penalised,
)
from lissom._kernels.gam.penalty_scan cimport (
    PenaltyScan,
    can_scan_penalty,
    diagonalise_penalty,
    exclude_basin,
    find_lowest_change,
    scan_range,
)

cdef extern from *:
    """
    constexpr double GRADIENT_TOLERANCE = 1e-4;  // changes a term's df by about as much
    constexpr double MAX_RHO_STEP = 4;
    constexpr double MIN_SCAN_GAIN = 1e-3;
    """
    const double GRADIENT_TOLERANCE, MAX_RHO_STEP, MIN_SCAN_GAIN


cdef struct NewtonSearch:
    vector[double] lower, upper  # of rho; within the penalties' bounds
    # Workspace.
    ScoreDerivatives derivatives
    PenaltyScan scan
    vector[Py_ssize_t] active
    vector[double] hessian, eigenvalues, step


cdef inline int set_search_region(
    NewtonSearch* search, const Penalties* penalties, const double* rho, double below, double above
) except -1 nogil:
    cdef Py_ssize_t j
    search.lower.resize(penalties.count)
    search.upper.resize(penalties.count)
    for j in range(penalties.count):
        search.lower[j] = max(penalties.items[j].lower, rho[j] - below)
        search.upper[j] = min(penalties.items[j].upper, rho[j] + above)
    return 0


cdef inline bint accept_candidate(
    const Expansion* expansion, Trial* trial, double min_gain
) except -1 nogil:
    """Replace `trial` if the rho of `candidate` lowers the score by more than `min_gain`."""
    cdef Trial* candidate = &expansion.smoothing.candidate
    evaluate_trial(expansion, candidate)
    if not candidate.score < trial.score - min_gain:
        return False
    swap(trial[0], candidate[0])
    return True


cdef inline bint compute_newton_step(
    const Penalties* penalties, const double* rho, NewtonSearch* search
) except -1 nogil:
    """Write `step`, with the Hessian's eigenvalues made positive. Return False at a minimum."""
    cdef const double* gradient = search.derivatives.total.data()
    cdef Py_ssize_t j, k, count = penalties.count
    cdef double slope, curvature, max_slope = 0
    search.active.clear()
    for j in range(count):
        if penalties.items[j].is_free and fabs(gradient[j]) > 0.1 * GRADIENT_TOLERANCE and (
            rho[j] > search.lower[j] if gradient[j] > 0 else rho[j] < search.upper[j]
        ):
            search.active.push_back(j)
            max_slope = max(max_slope, fabs(gradient[j]))
    if not max_slope > GRADIENT_TOLERANCE:
        return False
    cdef const Py_ssize_t* active = search.active.data()
    cdef Py_ssize_t size = search.active.size()
    search.hessian.resize(size * size)
    search.eigenvalues.resize(size)
    search.step.assign(count, 0)
    for j in range(size):
        for k in range(size):
            search.hessian[j * size + k] = gradient[(active[j] + 1) * count + active[k]]
    decompose_symmetric(search.hessian.data(), size, search.eigenvalues.data())
    for k in range(size):
        slope = 0
        for j in range(size):
            slope += search.hessian[k * size + j] * gradient[active[j]]
        curvature = max(fabs(search.eigenvalues[k]), fabs(slope) / MAX_RHO_STEP + 1e-300)
        for j in range(size):
            search.step[active[j]] -= search.hessian[k * size + j] * slope / curvature
    # Where the score decays as exp(-rho), each Newton step is 1, towards infinity.
    for j in range(count):
        if fabs(search.step[j] - 1) < 0.2 and gradient[j] > -0.05:
            search.step[j] = MAX_RHO_STEP
    return True


cdef inline bint run_newton(
    const Expansion* expansion, NewtonSearch* search, Trial* trial
) except -1 nogil:
    """Projected Newton's method with step halving. Return whether `trial` has changed."""
    cdef const Penalties* penalties = &expansion.smoothing.penalties
    cdef Trial* candidate = &expansion.smoothing.candidate
    cdef Py_ssize_t j, iteration, halvings
    if penalties.free_count and trial.score == INFINITY:
        # GCV without residual df. Even the smoothest fit may have none.
        for j in range(penalties.count):
            if penalties.items[j].is_free:
                trial.rho[j] = search.upper[j]
        evaluate_trial(expansion, trial)
    for iteration in range(200 if penalties.free_count and trial.score < INFINITY else 0):
        compute_derivatives(expansion, trial, &search.derivatives)
        if not compute_newton_step(penalties, trial.rho.data(), search):
            return iteration > 0
        for halvings in range(12):
            candidate.rho = trial.rho
            for j in range(penalties.count):
                if penalties.items[j].is_free:
                    candidate.rho[j] = clip_value(
                        trial.rho[j] + search.step[j] / (1 << halvings), search.lower[j],
                        search.upper[j],
                    )
            if accept_candidate(expansion, trial, 0):
                break
        else:
            return iteration > 0
    return False


cdef inline bint find_other_minimum(
    const Expansion* expansion, NewtonSearch* search, const Trial* trial, double max_change,
    vector[double]* rho,
) except -1 nogil:
    """Write the lowest other local minimum of REML or ML along any one penalty.

    Return whether there is one whose score is below `trial.score + max_change`.
    """
    cdef PenaltyScan* scan = &search.scan
    cdef Py_ssize_t j, best
    cdef bint is_found = False
    for j in range(expansion.smoothing.penalties.count):
        if not can_scan_penalty(expansion.smoothing, j):
            continue
        diagonalise_penalty(expansion.smoothing, trial, j, scan)
        scan_range(expansion, trial, scan, 7)
        if max_change > 0 and scan.changes[find_lowest_change(scan)] > -MIN_SCAN_GAIN:
            exclude_basin(scan, trial.rho[j], MIN_SCAN_GAIN)
        best = find_lowest_change(scan)
        if scan.changes[best] < max_change:
            rho[0], max_change, is_found = trial.rho, scan.changes[best], True
            rho[0][j] = scan.values[best]
    return is_found


cdef inline bint scan_penalties(
    const Expansion* expansion, NewtonSearch* search, Trial* trial
) except -1 nogil:
    """Replace `trial` if a grid along each penalty has a better one."""
    cdef Smoothing* smoothing = expansion.smoothing
    cdef const Penalty* penalty
    cdef Py_ssize_t j, k, count
    cdef double first, width
    cdef bint has_changed = False
    if not smoothing.is_gcv:
        return find_other_minimum(
            expansion, search, trial, -MIN_SCAN_GAIN, &smoothing.candidate.rho
        ) and accept_candidate(expansion, trial, MIN_SCAN_GAIN)
    for j in range(smoothing.penalties.count):
        penalty = &smoothing.penalties.items[j]
        first, width = penalty.lower + 13, penalty.upper - penalty.lower - 24
        count = max(12, <Py_ssize_t>(width / 1.5)) if penalty.is_free and width < 2000 else 0
        for k in range(count):
            smoothing.candidate.rho = trial.rho
            smoothing.candidate.rho[j] = first + width * k / (count - 1)
            has_changed |= accept_candidate(expansion, trial, MIN_SCAN_GAIN)
    return has_changed


cdef inline int match_df_targets(const Expansion* expansion, Trial* trial) except -1 nogil:
    """Solve for the rho of each term with a fixed df, by damped Newton steps."""
    cdef Smoothing* smoothing = expansion.smoothing
    cdef const ArrowShape* shape = &smoothing.shape
    cdef const Penalty* penalty
    cdef vector[double] squares, variances, diagonal, rho
    cdef double shrinkage, slope, lam, max_step
    cdef Py_ssize_t i, j
    for _ in range(200 if smoothing.penalties.has_df_targets else 0):
        squares = get_df_inverse(expansion, trial).entries
        variances.resize(shape.size)
        for i in range(shape.size):
            variances[i] = get_diagonal_entry(shape, squares.data(), i)
        for i in range(shape.entry_count):
            squares[i] *= squares[i]
        rho, max_step = trial.rho, 0
        for j in range(smoothing.penalties.count):
            penalty, lam = &smoothing.penalties.items[j], exp(rho[j])
            if isnan(penalty.target_shrinkage):
                continue
            diagonal.assign(shape.size, 0)
            add_penalty(penalty, rho[j], diagonal.data())
            multiply_arrow(shape, squares.data(), diagonal.data(), smoothing.step.data())
            shrinkage = sum_penalised(penalty, lam, variances.data(), NULL)
            slope = max(shrinkage - sum_penalised(penalty, lam, smoothing.step.data(), NULL), 1e-12)
            rho[j] += clip_value((penalty.target_shrinkage - shrinkage) / slope, -2, 2)
            rho[j] = clip_value(rho[j], penalty.lower, penalty.upper)
            max_step = max(max_step, fabs(rho[j] - trial.rho[j]))
        if not max_step >= 1e-6:
            break
        trial.rho = rho
        evaluate_trial(expansion, trial)
    return 0


cdef inline int minimise_criterion(
    const Expansion* expansion, NewtonSearch* search, Trial* trial, bint scans
) except -1 nogil:
    """Minimise from `trial` within the search region, while terms with a fixed df keep it.

    If `scans`, the whole range of each penalty is searched for a lower local minimum.
    """
    cdef const Penalties* penalties = &expansion.smoothing.penalties
    cdef Py_ssize_t j
    cdef bint has_moved
    for _ in range(30):
        match_df_targets(expansion, trial)
        has_moved = run_newton(expansion, search, trial)
        if scans and scan_penalties(expansion, search, trial):
            for j in range(penalties.count):
                search.lower[j] = min(search.lower[j], trial.rho[j] - 2)
        elif not (has_moved and penalties.has_df_targets):
            break
    return 0
