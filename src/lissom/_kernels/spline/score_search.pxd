"""Minimises a score over lam for each curve of a pack: a scan in two passes, then refinement.

For "auto", the first pass leaves out every second point of the grid. The second pass scores only
those that could be the minimum. Which points count depends on the curve alone, not on its pack.
"""

from libc.math cimport INFINITY, NAN, exp

from lissom._kernels.core.scalar_search cimport (
    MAX_SCAN_POINTS,
    ScalarSearch,
    find_best_index,
    propose_bracketing_trial,
    propose_trial,
    record_trial,
)
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, get_lane, load, load_padded, set_lane
from lissom._kernels.core.simd_math cimport simd_exp
from lissom._kernels.enums cimport AUTO
from lissom._kernels.spline.curve_pack cimport CurvePack
from lissom._kernels.spline.kalman cimport SmootherTotals, SmootherWorkspace
from lissom._kernels.spline.lam_selection cimport (
    LogLambdaRange,
    build_grid,
    compute_log_lam_range,
    compute_rounding_floor,
    compute_trial_score,
    score_trials,
)
from lissom._kernels.spline.reinsch cimport ReinschSystem, is_reinsch_accurate, run_reinsch
from lissom._kernels.spline.shared_filter cimport (
    SharedFilter,
    SharedFilters,
    build_filter,
    can_share_filters,
    run_shared_filter,
)

cdef enum:
    MAX_SERIAL_REFINE_ROWS = 4096  # a longer single curve also refines in all its lanes

cdef extern from *:  # between two trials, n times the score is assumed to dip by at most ...
    const double MAX_DIP_PER_DF "0.25"  # ... this times the df, and
    const double MAX_DIP "2.0"  # ... this, for each unit of log(lam) between them


cdef struct Trials:
    int count
    double log_lam[MAX_SCAN_POINTS]


cdef struct CurveSearch:
    ScalarSearch search
    Trials pending, deferred  # deferred[j] lies between trials j and j + 1 of the first pass
    double max_log_lam, min_log_lam  # these stand for the line and for the interpolant


cdef struct PackSearch:
    int criterion
    LogLambdaRange lam_range
    CurveSearch curves[LANE_COUNT]


cdef struct ScoreSolvers:
    SmootherWorkspace space
    ReinschSystem reinsch
    SharedFilters filters


cdef inline void append_trial(Trials* trials, double log_lam) noexcept nogil:
    trials.log_lam[trials.count] = log_lam
    trials.count += 1


cdef inline void start_search(
    PackSearch* state, const CurvePack* pack, int criterion
) noexcept nogil:
    """Make the first pass pending. A curve with too few distinct x has no trials."""
    cdef double grid[MAX_SCAN_POINTS]
    cdef CurveSearch* curve
    cdef int c, j, size
    cdef bint is_deferred
    state.criterion, state.lam_range = criterion, compute_log_lam_range(pack)
    for c in range(pack.count):
        curve, size = &state.curves[c], build_grid(&state.lam_range, c, grid)
        curve.search.count = curve.search.is_integer = 0
        curve.pending.count = curve.deferred.count = 0
        curve.search.minimiser = curve.max_log_lam = grid[0]
        curve.min_log_lam = grid[size - 1]
        if get_lane(state.lam_range.distinct_count, c) > pack.null_dimension:
            for j in range(size):
                is_deferred = criterion == AUTO and j % 2 and j < size - 1
                append_trial(&curve.deferred if is_deferred else &curve.pending, grid[j])


cdef inline void start_second_pass(PackSearch* state, const CurvePack* pack) noexcept nogil:
    cdef CurveSearch* curve
    cdef const ScalarSearch* search
    cdef double best, log_lam, df, excess, n
    cdef int c, j
    for c in range(pack.count):
        curve, search, n = &state.curves[c], &state.curves[c].search, get_lane(pack.n, c)
        best, curve.pending.count = search.score[find_best_index(search)], 0
        for j in range(curve.deferred.count):
            log_lam = curve.deferred.log_lam[j]
            # The asymptotic trace for evenly spaced x (Silverman 1984).
            df = min(1 + 1.12 * exp(0.25 * (get_lane(state.lam_range.upper, c) - log_lam)), n)
            excess = n * (min(search.score[j], search.score[j + 1]) - best)
            if excess < (MAX_DIP + MAX_DIP_PER_DF * df) * (log_lam - search.position[j + 1]):
                append_trial(&curve.pending, log_lam)


cdef inline int score_lanes(
    const PackSearch* state, const CurvePack* pack, Lanes log_lam, ScoreSolvers* solvers,
    Lanes* score,
) except -1 nogil:
    """Score a trial in each lane, with the faster solver that is accurate for all of them."""
    cdef Lanes lam = simd_exp(log_lam)
    cdef SmootherTotals totals
    if not is_reinsch_accurate(&solvers.reinsch, pack, lam):
        return score_trials(pack, state.criterion, &state.lam_range, log_lam, &solvers.space, score)
    run_reinsch(&solvers.reinsch, pack, lam, &solvers.space, False, &totals)
    score[0] = compute_trial_score(
        pack, state.criterion, &state.lam_range, log_lam, &totals, compute_rounding_floor(pack)
    )
    return 0


cdef inline int run_trials(
    PackSearch* state, const CurvePack* pack, const double* log_lam, ScoreSolvers* solvers
) except -1 nogil:
    """Score and record a trial for each lane that is not NaN, and return their number."""
    cdef Lanes trials = 0, score = 0
    cdef int k, active_count = 0
    for k in range(LANE_COUNT):
        active_count += log_lam[k] == log_lam[k]
        # An idle lane has a small lam, so that it does not rule out the banded solver.
        set_lane(&trials, k, log_lam[k] if log_lam[k] == log_lam[k] else -30)
    if active_count:
        score_lanes(state, pack, trials, solvers, &score)
    for k in range(LANE_COUNT):
        if log_lam[k] == log_lam[k]:
            record_trial(&state.curves[k % pack.stride].search, log_lam[k], get_lane(score, k))
    return active_count


cdef inline int run_pending_trials(
    PackSearch* state, const CurvePack* pack, ScoreSolvers* solvers
) except -1 nogil:
    """Each lane takes the next trial of its curve. A single curve has all the lanes."""
    cdef double log_lam[LANE_COUNT]
    cdef Trials* pending
    cdef int k
    while True:
        for k in range(LANE_COUNT):
            pending, log_lam[k] = &state.curves[k % pack.stride].pending, NAN
            if k % pack.stride < pack.count and pending.count:
                pending.count -= 1
                log_lam[k] = pending.log_lam[pending.count]
        if not run_trials(state, pack, log_lam, solvers):
            return 0


cdef inline bint is_pending(const CurveSearch* curve, double log_lam) noexcept nogil:
    cdef int j, match_count = 0
    for j in range(curve.pending.count):
        match_count += curve.pending.log_lam[j] == log_lam
    return match_count > 0


cdef inline int run_shared_trials(
    PackSearch* state, const CurvePack* pack, const Trials* grid, SharedFilter* sets,
    ScoreSolvers* solvers,
) except -1 nogil:
    """Record the pending trials, which are among `grid`. `sets` holds its filters."""
    cdef SmootherTotals totals[LANE_COUNT]
    cdef bint is_needed[LANE_COUNT][LANE_COUNT]
    cdef Lanes floor = compute_rounding_floor(pack), log_lam, score
    cdef SharedFilter* shared
    cdef int j, k, c, needed_count
    for j from 0 <= j < grid.count by LANE_COUNT:
        log_lam, needed_count = load_padded(grid.log_lam + j, grid.count - j, 0), 0
        for c in range(pack.count):
            for k in range(LANE_COUNT):
                is_needed[c][k] = j + k < grid.count and is_pending(
                    &state.curves[c], grid.log_lam[j + k]
                )
                needed_count += is_needed[c][k]
        if not needed_count:
            continue
        shared = sets + j // LANE_COUNT
        if shared.steps.empty():
            build_filter(shared, pack, simd_exp(log_lam), &solvers.space)
        run_shared_filter(shared, pack, state.criterion, solvers.filters.innovations.data(), totals)
        for c in range(pack.count):
            score = compute_trial_score(
                pack, state.criterion, &state.lam_range, log_lam, &totals[c], get_lane(floor, c)
            )
            for k in range(LANE_COUNT):
                if is_needed[c][k]:
                    record_trial(&state.curves[c].search, grid.log_lam[j + k], get_lane(score, k))
    return 0


cdef inline int scan_grid(
    PackSearch* state, const CurvePack* pack, ScoreSolvers* solvers
) except -1 nogil:
    cdef CurveSearch* first = &state.curves[0]
    if not (first.pending.count and can_share_filters(pack, &solvers.filters)):
        run_pending_trials(state, pack, solvers)
        start_second_pass(state, pack)
        return run_pending_trials(state, pack, solvers)
    cdef int set_count = (first.pending.count + LANE_COUNT - 1) // LANE_COUNT
    solvers.filters.sets.resize(2 * set_count)
    cdef SharedFilter* sets = solvers.filters.sets.data()
    run_shared_trials(state, pack, &first.pending, sets, solvers)
    start_second_pass(state, pack)
    return run_shared_trials(state, pack, &first.deferred, sets + set_count, solvers)


cdef inline int refine_minima(
    PackSearch* state, const CurvePack* pack, ScoreSolvers* solvers, Lanes* lam
) except -1 nogil:
    """After the scan: write each curve's lam, in the pack's units."""
    cdef double log_lam[LANE_COUNT]
    cdef CurveSearch* curve
    cdef int k
    for k in range(LANE_COUNT):
        log_lam[k] = 0 if k < pack.count and state.curves[k].search.count else NAN
    while True:
        for k in range(pack.count):
            if log_lam[k] == log_lam[k]:
                log_lam[k] = propose_trial(&state.curves[k].search)
        if pack.stride == 1 and pack.size > MAX_SERIAL_REFINE_ROWS:
            for k in range(1, LANE_COUNT):
                log_lam[k] = propose_bracketing_trial(&state.curves[0].search, log_lam[0], k)
        if not run_trials(state, pack, log_lam, solvers):
            break
    for k in range(LANE_COUNT):
        log_lam[k] = state.curves[min(k, pack.count - 1)].search.minimiser
    lam[0] = simd_exp(load(log_lam))
    for k in range(pack.count):
        curve = &state.curves[k]
        if curve.search.minimiser == curve.max_log_lam:
            set_lane(lam, k, INFINITY)
        elif curve.search.minimiser == curve.min_log_lam:
            set_lane(lam, k, 0)
    return 0
