"""Selects lam and rho by REML (Kohn, Ansley and Wong 1992), with two nested scalar searches."""

from libc.math cimport INFINITY, NAN

from lissom._kernels.core.scalar_search cimport ScalarSearch, propose_trial, record_trial
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    Mask,
    any_lane,
    get_lane,
    maximum,
    minimum,
    set_lane,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.enums cimport AUTO
from lissom._kernels.spline.ar1_filter cimport (
    Whitening,
    clamp_ar1_lam,
    compute_likelihood,
    compute_whitening,
)
from lissom._kernels.spline.curve_pack cimport CurvePack
from lissom._kernels.spline.lam_selection cimport (
    LogLambdaRange,
    compute_log_lam_range,
    compute_rounding_floor,
)

cdef enum:
    RHO_GRID_SIZE = 8

cdef extern from *:
    """static const double ATANH_RHO_GRID[] = {0, 0.03, 0.35, 0.75, 1.25, 1.9, 3, 4.95};"""
    const double ATANH_RHO_GRID[RHO_GRID_SIZE]
    const double LOG_LAM_STEP "3.0"
    const double AR1_DF_PRIOR_WEIGHT "3.0"  # docs/noise.md defines the "auto" score
    const double MAX_PRIOR_DF_FRACTION "0.25"
    const double RHO_PRIOR_OFFSET "0.1"


cdef inline Lanes compute_reference_lam(const CurvePack* pack, Lanes rho) noexcept nogil:
    """The lam at which the fit has about 2.25 degrees of freedom."""
    cdef Lanes width = (pack.x_max - pack.x_min) / pack.x_unit
    cdef Lanes independent_fraction = (1 - rho + 2 * rho / pack.n) / (1 + rho)
    return pack.w_sum * independent_fraction * width * width * width / 100


cdef inline Lanes compute_min_log_lam(const CurvePack* pack) noexcept nogil:
    cdef LogLambdaRange lam_range = compute_log_lam_range(pack)
    return minimum(maximum(lam_range.typical, -70), lam_range.upper - 8) - 6


cdef inline Lanes compute_reml(
    const CurvePack* pack, Lanes penalised_rss, Lanes log_determinant
) noexcept nogil:
    return log_determinant + (pack.n - 2) * simd_log(maximum(penalised_rss, 1e-300))


cdef inline int compute_ar1_score(
    const CurvePack* pack, Whitening* whitening, int criterion, Lanes lam, Lanes rho, Lanes* score
) except -1 nogil:
    """Minus twice the log restricted likelihood, or log posterior for AUTO, up to a constant."""
    cdef Lanes penalised_rss = 0, log_determinant = 0, ratio
    compute_likelihood(pack, whitening, lam, &penalised_rss, &log_determinant)
    score[0] = compute_reml(pack, penalised_rss, log_determinant)
    if criterion == AUTO:
        # The logarithm is about 4 log(df - 1.5), and is bounded so as not to favour interpolation.
        ratio = clamp_ar1_lam(lam) / compute_reference_lam(pack, rho)
        ratio += simd_exp(-4 * simd_log(MAX_PRIOR_DF_FRACTION * pack.n))
        score[0] -= AR1_DF_PRIOR_WEIGHT / 4 * simd_log(1 + 4 / ratio)
        score[0] -= simd_log(rho + RHO_PRIOR_OFFSET) + 0.25 * simd_log(1 - rho * rho)
    return 0


cdef inline bint propose_trials(
    const CurvePack* pack, ScalarSearch* searches, Lanes* trials, Lanes* minimisers
) noexcept nogil:
    """Write each curve's next trial, or NaN if its search is finished; false if all are."""
    cdef bint is_active = False
    cdef double trial = NAN
    cdef int k
    for k in range(LANE_COUNT):
        if k < pack.count:
            trial = propose_trial(&searches[k])
        is_active |= trial == trial
        set_lane(trials, k, trial)
        set_lane(minimisers, k, searches[min(k, pack.count - 1)].minimiser)
    return is_active


cdef inline void record_trials(
    const CurvePack* pack, ScalarSearch* searches, Lanes trials, Lanes scores, int lane_count
) noexcept nogil:
    """Record the first `lane_count` lanes, except where the trial is NaN."""
    cdef int k
    for k in range(lane_count):
        if get_lane(trials, k) == get_lane(trials, k):
            record_trial(
                &searches[min(k, pack.count - 1)], get_lane(trials, k),
                get_lane(scores, k) / get_lane(pack.n, k),
            )


cdef inline int minimise_over_lam(
    const CurvePack* pack, Whitening* whitening, int criterion, Lanes min_log_lam, Lanes rho,
    Lanes* lam, Lanes* score,
) except -1 nogil:
    """Write the best `lam` for `rho`, unless it is fixed (not NaN), and its score."""
    cdef ScalarSearch searches[LANE_COUNT]
    cdef Lanes max_log_lam = simd_log(compute_reference_lam(pack, rho)) + 3 * LOG_LAM_STEP
    cdef Lanes log_lam = max_log_lam, trials = 0, best = 0
    cdef int k, trial_count = LANE_COUNT // pack.stride  # a single curve scans in every lane
    compute_whitening(pack, rho, whitening)
    if get_lane(lam[0], 0) == get_lane(lam[0], 0):
        return compute_ar1_score(pack, whitening, criterion, lam[0], rho, score)
    for k in range(LANE_COUNT):
        searches[k].count = searches[k].is_integer = 0
        set_lane(&log_lam, k, get_lane(log_lam, k) - LOG_LAM_STEP * (k % trial_count))
    while any_lane(log_lam > min_log_lam):
        compute_ar1_score(pack, whitening, criterion, simd_exp(log_lam), rho, score)
        trials = where(log_lam > min_log_lam, log_lam, NAN)
        record_trials(pack, searches, trials, score[0], pack.count * trial_count)
        log_lam -= LOG_LAM_STEP * trial_count
    while propose_trials(pack, searches, &trials, &best):
        compute_ar1_score(pack, whitening, criterion, simd_exp(trials), rho, score)
        record_trials(pack, searches, trials, score[0], pack.count)
    lam[0] = where(best == max_log_lam, INFINITY, simd_exp(best))
    return compute_ar1_score(pack, whitening, criterion, simd_exp(best), rho, score)


cdef inline int select_ar1_parameters(
    const CurvePack* pack, Whitening* whitening, int criterion, Lanes* lam, Lanes* rho
) except -1 nogil:
    """Replace `lam` and `rho` by their estimates, unless they are fixed (not NaN)."""
    cdef ScalarSearch searches[LANE_COUNT]
    cdef Lanes min_log_lam = compute_min_log_lam(pack)
    cdef Lanes trials = 0, best = 0, trial_lam, score = 0
    cdef int k
    # Collinear rows have no residuals, so the score is rounding noise.
    compute_whitening(pack, 0, whitening)
    compute_likelihood(pack, whitening, INFINITY, &score, &best)
    cdef Mask is_line = score <= compute_rounding_floor(pack)
    cdef Lanes line_lam = where(lam[0] == lam[0], lam[0], INFINITY), line_rho = maximum(rho[0], 0)
    if get_lane(rho[0], 0) != get_lane(rho[0], 0):
        for k in range(LANE_COUNT):
            searches[k].count = searches[k].is_integer = 0
        k = 0
        # The position is -atanh(rho), so that the smaller rho wins a tie.
        while k < RHO_GRID_SIZE or propose_trials(pack, searches, &trials, &best):
            if k < RHO_GRID_SIZE:
                trials, k = -ATANH_RHO_GRID[k], k + 1
            trial_lam = lam[0]
            minimise_over_lam(
                pack, whitening, criterion, min_log_lam, decode_rho(trials), &trial_lam, &score
            )
            record_trials(pack, searches, trials, score, pack.count)
        rho[0] = decode_rho(best)
    minimise_over_lam(pack, whitening, criterion, min_log_lam, rho[0], lam, &score)
    lam[0], rho[0] = where(is_line, line_lam, lam[0]), where(is_line, line_rho, rho[0])
    return 0


cdef inline Lanes decode_rho(Lanes position) noexcept nogil:
    """tanh(-position), or 0 for NaN."""
    cdef Lanes ratio = simd_exp(2 * minimum(position, 0))
    return (1 - ratio) / (1 + ratio)
