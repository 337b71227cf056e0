"""Global minimisation in one variable: a grid scan, then safeguarded interpolation.

The caller records the scores of a coarse grid, and then of each point that `propose_trial`
returns. Positions and scores are logarithms, and a larger position is a smoother fit. Refinement
follows Brent (1973, ch. 5), with a quartic in place of the parabola.
"""

from libc.math cimport INFINITY, NAN, exp, fabs, log, round

cdef enum:
    MAX_SCAN_POINTS = 120
    MAX_TRIALS = 160
    INTERPOLATION_NODES = 5


cdef struct ScalarSearch:
    int count
    double position[MAX_TRIALS]  # descending
    double score[MAX_TRIALS]
    double minimiser
    bint is_integer  # whether positions must be the logarithms of integers


cdef inline void record_trial(ScalarSearch* search, double position, double score) noexcept nogil:
    cdef int i = search.count
    while i > 0 and search.position[i - 1] < position:
        search.position[i] = search.position[i - 1]
        search.score[i] = search.score[i - 1]
        i -= 1
    search.position[i] = position
    search.score[i] = score if score == score else INFINITY
    search.count += 1


cdef inline bint is_better_score(double score, double other) noexcept nogil:
    """Whether a score is lower by more than rounding explains."""
    return score < other - 1e-11


cdef inline int find_best_index(const ScalarSearch* search) noexcept nogil:
    """The best trial so far; the smoothest of those that tie."""
    cdef int i, best = 0
    for i in range(1, search.count):
        if is_better_score(search.score[i], search.score[best]):
            best = i
    return best


cdef inline double estimate_lower_bound(const ScalarSearch* search, int i) noexcept nogil:
    """Estimate a lower bound from the parabola through trials i - 1, i and i + 1."""
    cdef double upper_gap = search.position[i - 1] - search.position[i]
    cdef double lower_gap = search.position[i] - search.position[i + 1]
    cdef double curvature = (
        (search.score[i - 1] - search.score[i]) * lower_gap
        + (search.score[i + 1] - search.score[i]) * upper_gap
    ) / (upper_gap * lower_gap * (upper_gap + lower_gap))
    cdef double max_gap = max(upper_gap, lower_gap)
    return search.score[i] - 0.5 * curvature * max_gap * max_gap


cdef inline double interpolate_minimum(
    const ScalarSearch* search, int i, double* error_bound
) noexcept nogil:
    """The minimum near trial i of the polynomial through the nearest trials, or NaN.

    Its error is a few per cent of `error_bound`, the product of their distances.
    """
    cdef double node[INTERPOLATION_NODES]
    cdef double coef[INTERPOLATION_NODES]  # Newton's divided differences
    cdef double centre = search.position[i], t = 0, value, slope, curvature
    cdef int j, k, first = i - 1, last = i + 1
    while last - first + 1 < INTERPOLATION_NODES:
        if last + 1 == search.count or first > 0 and (
            search.position[first - 1] - centre < 0.999 * (centre - search.position[last + 1])
        ):
            first -= 1
        else:
            last += 1
    error_bound[0] = 1
    for j in range(INTERPOLATION_NODES):
        node[j] = search.position[first + j] - centre
        error_bound[0] *= 1 if first + j == i else fabs(node[j])
        coef[j] = search.score[first + j]
    for k in range(1, INTERPOLATION_NODES):
        for j in range(INTERPOLATION_NODES - 1, k - 1, -1):
            coef[j] = (coef[j] - coef[j - 1]) / (node[j] - node[j - k])
    for _ in range(3):  # Newton's method
        value, slope, curvature = coef[INTERPOLATION_NODES - 1], 0, 0
        for j in range(INTERPOLATION_NODES - 2, -1, -1):
            curvature = curvature * (t - node[j]) + 2 * slope
            slope = slope * (t - node[j]) + value
            value = value * (t - node[j]) + coef[j]
        t -= slope / curvature
    if curvature > 0 and search.position[i + 1] < centre + t < search.position[i - 1]:
        return centre + t
    return NAN


cdef inline double round_trial(const ScalarSearch* search, int i, double trial) noexcept nogil:
    """The nearest new position between the neighbours of trial i, or NaN."""
    cdef double high = round(exp(search.position[i - 1])), low = round(exp(search.position[i + 1]))
    cdef double centre = round(exp(search.position[i]))
    cdef double integer = min(max(round(exp(trial)), low + 1), high - 1)
    if integer == centre:
        integer += 1 if high - centre > centre - low else -1
    return log(integer) if low < integer < high else NAN


cdef inline double refine_minimum(ScalarSearch* search, int i, bint is_best) noexcept nogil:
    """The next trial for the local minimum at i, or NaN once that has converged."""
    cdef double centre = search.position[i]
    cdef double upper_gap = search.position[i - 1] - centre
    cdef double lower_gap = centre - search.position[i + 1]
    # The margin keeps rounding errors from breaking a tie.
    cdef double wider_gap = upper_gap if upper_gap > 1.001 * lower_gap else -lower_gap
    cdef double error_bound = 0
    cdef double estimate = interpolate_minimum(search, i, &error_bound)
    if estimate == estimate and error_bound < (0.01 if fabs(estimate - centre) < 0.01 else 1e-4):
        if is_best:
            search.minimiser = estimate
        return NAN
    if fabs(wider_gap) < 0.01:
        return NAN
    if estimate != estimate:
        return centre + 0.382 * wider_gap  # golden section
    if fabs(estimate - centre) < 0.002:
        return centre + (0.002 if wider_gap > 0 else -0.002)
    return estimate


cdef inline double propose_trial(ScalarSearch* search) noexcept nogil:
    """The next position to score, or NaN once `search.minimiser` is final."""
    cdef int i, j, best = find_best_index(search)
    cdef double trial
    cdef const double* score = search.score
    search.minimiser = search.position[best]
    if search.count > MAX_TRIALS - 8 or search.count < INTERPOLATION_NODES:
        return NAN
    for j in range(search.count):
        # Start at the best trial, in case MAX_TRIALS is reached.
        i = best + j if best + j < search.count else best + j - search.count
        if (
            0 < i < search.count - 1
            and score[i] <= score[i - 1] and score[i] <= score[i + 1]
            and is_better_score(estimate_lower_bound(search, i), score[best])
        ):
            trial = refine_minimum(search, i, i == best)
            if search.is_integer and trial == trial:
                trial = round_trial(search, i, trial)
            if trial == trial:
                return trial
    if best == 0 or best == search.count - 1:  # a long last step may skip a minimum
        trial = search.position[1 if best == 0 else best - 1]
        if fabs(trial - search.minimiser) > 2 and not search.is_integer:
            return 0.5 * (trial + search.minimiser)
    return NAN


cdef inline double propose_bracketing_trial(
    const ScalarSearch* search, double proposed, int k
) noexcept nogil:
    """The k-th extra trial around a proposed one, for a caller with idle lanes; or NaN."""
    cdef double trial = proposed + 0.04 * ((k + 1) // 2) * (1 if k % 2 else -1)
    cdef int i
    for i in range(search.count):
        if fabs(trial - search.position[i]) < 0.02:
            return NAN
    return trial if search.position[search.count - 1] < trial < search.position[0] else NAN
