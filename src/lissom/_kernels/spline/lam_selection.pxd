"""The range of lam for each curve of a pack, its scores, and the lam that matches a trace."""

from libc.math cimport INFINITY, M_LN2, NAN, ceil

from lissom._kernels.core.scalar_search cimport MAX_SCAN_POINTS
from lissom._kernels.core.simd cimport (
    Lanes,
    absolute,
    get_exponent,
    get_lane,
    maximum,
    minimum,
    reduce_max,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.enums cimport AUTO, GCV, LOOCV, REML
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row
from lissom._kernels.spline.kalman cimport (
    LEAVE_ONE_OUT,
    LIKELIHOOD,
    TOTALS,
    SmootherOutput,
    SmootherTotals,
    SmootherWorkspace,
)
from lissom._kernels.spline.periodic cimport solve_pack

cdef extern from *:  # docs/numerics/curves.md defines the "auto" score and the two penalties
    const double DF_PRIOR_WEIGHT "2.0"
    const double DF_PRIOR_OFFSET "0.5"
    const double OVERSHOOT_GAP_RATIO "9.5"
    const double OVERSHOOT_LAM_DIVISOR "150.0"
    const double OVERSHOOT_PENALTY "32.0"
    const double NEAR_TIE_GAP_RATIO "1e7"
    const double NEAR_TIE_PENALTY "16.0"


cdef struct LogLambdaRange:
    # Values of log(lam) at which the fit ...
    Lanes upper  # ... has about 2.25 degrees of freedom
    Lanes typical  # ... follows rows at the typical spacing
    Lanes lower  # ... follows even the closest rows
    Lanes unstable  # ... diverges beside near ties, by fitting the slopes within them
    Lanes overshoot  # ... begins to overshoot in a gap, to follow the slope in a far shorter one
    Lanes distinct_count  # the number of distinct x


cdef inline LogLambdaRange compute_log_lam_range(const CurvePack* pack) noexcept nogil:
    cdef Lanes distance = 0, last_gap = INFINITY, started = 0, gap_count = 0, log2_gap_sum = 0
    cdef Lanes min_moment = 1, min_weight = 1, max_tie = 0, second_tie = 0, overshoot = 0
    cdef Lanes w, gap, small_gap, large_gap, moment, tie_moment
    cdef Lanes width = (pack.x_max - pack.x_min) / pack.x_unit
    cdef Lanes inv_width = 1.001 / width  # keeps uniform spacing off the powers of two
    cdef Py_ssize_t i
    for i in range(pack.size):
        w = get_row(pack.w.const_data(), i, pack.stride)
        gap = where(w > 0, distance * started, 0)  # from the previous used row
        small_gap = minimum(gap, last_gap)
        moment = small_gap * small_gap * (gap + last_gap)
        min_moment = where(gap > 0, minimum(moment, min_moment), min_moment)
        large_gap = maximum(gap, where(last_gap < 2, last_gap, 0))
        moment = large_gap * large_gap * small_gap
        tie_moment = where(large_gap > NEAR_TIE_GAP_RATIO * small_gap, moment, 0)
        moment = where(large_gap > OVERSHOOT_GAP_RATIO * small_gap, moment, 0)
        overshoot = maximum(moment, overshoot)
        # Use the second largest: a near tie adjoins two wide gaps, a far outlier only one.
        second_tie = maximum(minimum(tie_moment, max_tie), second_tie)
        max_tie = maximum(tie_moment, max_tie)
        last_gap = where(gap > 0, gap, last_gap)
        gap_count += where(gap > 0, 1, 0)
        log2_gap_sum += where(gap > 0, get_exponent(gap * inv_width), 0)
        min_weight = where(w > 0, minimum(w, min_weight), min_weight)
        started = where(w > 0, 1, started)
        distance = where(w > 0, 0, distance) + get_row(pack.gap.const_data(), i, pack.stride)
    cdef LogLambdaRange lam_range
    lam_range.distinct_count = gap_count + 1
    lam_range.upper = simd_log(pack.w_sum * width * width * width / 100)
    w = pack.w_sum / lam_range.distinct_count
    lam_range.unstable = simd_log(maximum(second_tie * w, 1e-200))
    lam_range.overshoot = simd_log(maximum(overshoot * w / OVERSHOOT_LAM_DIVISOR, 1e-200))
    lam_range.lower = simd_log(maximum(min_weight * min_moment / 300, 1e-60))
    lam_range.typical = maximum(
        lam_range.upper + simd_log(5 / lam_range.distinct_count)
        + 3 * M_LN2 * (log2_gap_sum / gap_count + 0.5),
        lam_range.lower,
    )
    return lam_range


cdef inline int build_grid(const LogLambdaRange* lam_range, int k, double* grid) noexcept nogil:
    """Write the values of log(lam) that lane k scans, from the line to the interpolant."""
    cdef double upper = get_lane(lam_range.upper, k)
    cdef double typical = min(get_lane(lam_range.typical, k), upper - 1.3)
    cdef double lower = min(get_lane(lam_range.lower, k), typical - 1)
    cdef int fine = min(<int>ceil((upper - typical) / 1.45), MAX_SCAN_POINTS // 2)
    cdef int coarse = min(<int>ceil((typical - lower) / 2.1), MAX_SCAN_POINTS // 2 - 6)
    cdef int j, count = 3
    # Near both limits the score is linear in lam or 1/lam, so few trials suffice.
    grid[0], grid[1], grid[2] = upper + 9, upper + 4, upper + 1.7
    for j in range(fine):
        grid[count + j] = upper + (typical - upper) * j / fine
    count += fine
    for j in range(coarse + 1):
        grid[count + j] = typical + (lower - typical) * j / coarse
    count += coarse + 1
    grid[count], grid[count + 1] = lower - 2.5, lower - 10
    return count + 2


cdef inline Lanes compute_rounding_floor(const CurvePack* pack) noexcept nogil:
    """Sums of squares below this all tie, so collinear data get lam = inf."""
    cdef Lanes rounding = 1e-14 + 2e-16 * minimum(absolute(pack.y_centre) / pack.y_unit, 1e16)
    return pack.w_sum * rounding * rounding


cdef inline Lanes compute_log_score(
    const CurvePack* pack, const SmootherTotals* totals, int criterion, Lanes floor
) noexcept nogil:
    cdef Lanes n = pack.n, residual_fraction = totals.residual_df / n
    cdef Lanes contrast_count = n - pack.null_dimension
    if criterion == LOOCV:
        return simd_log(maximum(floor, totals.press))
    if criterion == GCV:
        return simd_log(maximum(floor, totals.rss / (residual_fraction * residual_fraction)))
    cdef Lanes reml = totals.log_determinant / contrast_count + simd_log(
        maximum(floor * residual_fraction, totals.penalised_rss)
    )
    if criterion == REML:
        return reml
    # REML + n log(LOOCV), over n, with a prior on df that keeps short curves off the line.
    cdef Lanes excess_df = maximum(contrast_count - totals.residual_df, 0)
    cdef Lanes prior_weight = where(contrast_count > 1, DF_PRIOR_WEIGHT, 0)
    cdef Lanes total = reml * contrast_count - prior_weight * simd_log(excess_df + DF_PRIOR_OFFSET)
    return where(totals.press > floor, total / n + simd_log(totals.press), -1e4)


cdef inline Lanes compute_instability_penalty(
    const LogLambdaRange* lam_range, int criterion, Lanes log_lam, Lanes n
) noexcept nogil:
    """Added to the log score: an overshooting fit needs a significantly lower score."""
    if criterion == AUTO:
        return OVERSHOOT_PENALTY / (1 + simd_exp(log_lam - lam_range.overshoot)) / n
    return where(log_lam < lam_range.unstable, NEAR_TIE_PENALTY / n, 0)


cdef inline Lanes compute_trial_score(
    const CurvePack* pack, int criterion, const LogLambdaRange* lam_range, Lanes log_lam,
    const SmootherTotals* totals, Lanes floor,
) noexcept nogil:
    cdef Lanes penalty = compute_instability_penalty(lam_range, criterion, log_lam, pack.n)
    return compute_log_score(pack, totals, criterion, floor) + penalty


cdef inline int score_trials(
    const CurvePack* pack, int criterion, const LogLambdaRange* lam_range, Lanes log_lam,
    SmootherWorkspace* space, Lanes* score,
) except -1 nogil:
    cdef SmootherTotals totals
    cdef SmootherOutput output = (
        LEAVE_ONE_OUT if criterion == LOOCV else TOTALS if criterion == GCV else LIKELIHOOD
    )
    solve_pack(pack, simd_exp(log_lam), space, output, &totals)
    score[0] = compute_trial_score(
        pack, criterion, lam_range, log_lam, &totals, compute_rounding_floor(pack)
    )
    return 0


cdef inline Lanes compute_trace_logit(Lanes excess_df, Lanes residual_df) noexcept nogil:
    """A function of the trace that is nearly linear in log(lam)."""
    return simd_log(maximum(excess_df, 1e-300)) - simd_log(maximum(residual_df, 1e-300))


cdef inline int match_trace(
    const CurvePack* pack, Lanes df, SmootherWorkspace* space, Lanes* lam
) except -1 nogil:
    """Secant steps on log(lam), safeguarded by bisection of a bracket."""
    cdef LogLambdaRange lam_range = compute_log_lam_range(pack)
    cdef Lanes min_df = pack.null_dimension
    cdef Lanes target = compute_trace_logit(df - min_df, lam_range.distinct_count - df)
    cdef Lanes low = lam_range.lower - 40, high = lam_range.upper + 40
    cdef Lanes log_df = simd_log(maximum(df, 2))
    cdef Lanes log_lam = maximum(lam_range.upper + 4 - 4 * log_df, lam_range.lower)
    cdef Lanes active = where(df > min_df, where(df < lam_range.distinct_count, 1, 0), 0)
    cdef Lanes slope = -0.3, last_log_lam = log_lam, last_error = 0, error, step
    cdef SmootherTotals totals
    cdef int iteration
    for iteration in range(100):
        if reduce_max(active) == 0:
            break
        solve_pack(pack, simd_exp(log_lam), space, TOTALS, &totals)
        error = compute_trace_logit(totals.df - min_df, lam_range.distinct_count - totals.df)
        error -= target
        low, high = where(error > 0, log_lam, low), where(error > 0, high, log_lam)
        if iteration > 0:
            slope = (error - last_error) / (log_lam - last_log_lam)
        last_log_lam, last_error = log_lam, error
        step = log_lam - error / slope
        if iteration > 20 and iteration % 2:
            step = NAN
        step = where((step - low) * (high - step) > 0, step, 0.5 * (low + high))
        active = where(absolute(totals.df - df) < 1e-11 * df, 0, active)
        active = where(high - low < 1e-12, 0, active)
        log_lam = where(active > 0, step, log_lam)
    lam[0] = where(df < lam_range.distinct_count, simd_exp(log_lam), 0)
    lam[0] = where(minimum(df, lam_range.distinct_count) > min_df, lam[0], INFINITY)
    return 0
