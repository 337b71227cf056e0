"""The scan over lam for curves that share their x, weights and missing rows.

The Kalman gains do not depend on y, so they are computed once. A sweep is then the innovations
filter and the disturbance smoother of de Jong (1989), with a sixth of the arithmetic. Here the
lanes hold trial values of lam.
"""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, absolute, load, reduce_max, where
from lissom._kernels.enums cimport GCV
from lissom._kernels.spline.curve_pack cimport CurvePack, RowPattern, has_pattern, store_pattern
from lissom._kernels.spline.kalman cimport (
    TOTALS,
    InformationMatrix,
    SmootherTotals,
    SmootherWorkspace,
    add_information,
    compute_joint_determinant,
    make_diffuse_prior,
    propagate_information,
    scale_information,
)
from lissom._kernels.spline.periodic cimport solve_pack
from lissom._kernels.spline.periodic_gains cimport CutGains, compute_cut_gains, make_cut_prior
from lissom._kernels.spline.periodic_variance cimport PeriodicPosterior, store_periodic_posterior

cdef enum:
    MAX_FILTER_ROWS = 4000  # longer filters would not stay in the cache

cdef extern from *:
    # Of the gaps, and of the weights. The innovations form loses digits in proportion.
    const double MAX_SHARED_RATIO "1e6"


cdef struct FilterStep:
    Lanes value_gain, slope_gain  # the change of the state for a unit innovation
    Lanes precision  # of the innovation, times lam
    Lanes to_loo_error  # from the smoothing error, which is w times the residual


cdef struct SharedFilter:  # for one set of lam
    vector[FilterStep] steps
    vector[Lanes] complements  # 1 - leverage
    vector[CutGains] cut_gains  # for periodic splines
    InformationMatrix closing  # likewise: about the cut state at the end, times lam; else 0
    SmootherTotals totals  # only what does not depend on y


cdef struct SharedFilters:
    RowPattern pattern
    vector[SharedFilter] sets  # each is empty until it is first needed
    vector[Lanes] innovations


cdef inline bint is_uniform(const CurvePack* pack) noexcept nogil:
    """Whether all the lanes have the same gaps and weights, within `MAX_SHARED_RATIO`."""
    cdef Lanes difference = 0
    cdef const double* gap = pack.gap.const_data()
    cdef const double* w = pack.w.const_data()
    cdef double min_gap = 1, max_gap = 0, min_w = 1
    cdef Py_ssize_t j
    for j from 0 <= j < pack.size * LANE_COUNT by LANE_COUNT:
        difference += absolute(load(gap + j) - gap[j]) + absolute(load(w + j) - w[j])
        min_gap, max_gap = min(min_gap, gap[j] if gap[j] > 0 else 1), max(max_gap, gap[j])
        min_w = min(min_w, w[j])
    return reduce_max(difference) == 0 and MAX_SHARED_RATIO * min(min_gap / max_gap, min_w) > 1


cdef inline bint can_share_filters(const CurvePack* pack, SharedFilters* filters) except -1 nogil:
    """Whether the filters match this pack, or enough curves remain to amortise new ones."""
    if pack.stride == 1 or pack.size > MAX_FILTER_ROWS:
        return False
    if filters.innovations.empty() and pack.queue.size() >= 4 * LANE_COUNT and is_uniform(pack):
        store_pattern(pack, &filters.pattern)
        filters.innovations.resize((pack.size + 2) * LANE_COUNT)
    return has_pattern(pack, &filters.pattern)


cdef inline void advance_information(InformationMatrix* info, Lanes w, Lanes h) noexcept nogil:
    add_information(info, w)
    propagate_information(info, h)
    scale_information(info, 1 / info.E)


cdef inline int build_filter(
    SharedFilter* shared, const CurvePack* pack, Lanes lam, SmootherWorkspace* space
) except -1 nogil:
    cdef Py_ssize_t i
    cdef InformationMatrix p = make_diffuse_prior(), q = make_diffuse_prior()
    cdef vector[InformationMatrix] history
    cdef Lanes w, row_weight, det, complement
    cdef PeriodicPosterior posterior
    cdef FilterStep* step
    solve_pack(pack, lam, space, TOTALS, &shared.totals)
    if pack.period:
        p = q = make_cut_prior(pack.leading_gap)
        store_periodic_posterior(pack, lam, NAN, &posterior, &space.work)
        shared.cut_gains.resize(pack.size)
    shared.steps.resize(pack.size)
    shared.complements.resize(pack.size)
    for i in range(pack.size):
        history.push_back(p)
        step, row_weight = &shared.steps[i], pack.w[i * LANE_COUNT]
        w = row_weight / lam
        det = p.D + w * p.C  # 0 at the first x, where the slope is still undetermined
        step.value_gain = where(det > 0, w * p.C / det, w / (p.A + w))
        step.slope_gain = where(det > 0, w * p.B / det, 0)
        step.precision = row_weight * where(det > 0, p.D / det, p.A / (p.A + w))
        advance_information(&p, w, pack.gap[i * LANE_COUNT])
    shared.closing = p
    scale_information(&shared.closing, lam * (pack.period != 0))
    for i in range(pack.size - 1, -1, -1):
        p, row_weight = history[i], pack.w[i * LANE_COUNT]
        w, det = row_weight / lam, compute_joint_determinant(&p, &q)
        complement = det / (det + w * (p.C + q.C))
        shared.steps[i].to_loo_error = 1 / (row_weight * complement)
        if pack.period:
            shared.cut_gains[i] = compute_cut_gains(pack, &posterior, i, w, &complement)
        shared.complements[i] = complement
        advance_information(&q, w, pack.gap[(i - 1) * LANE_COUNT] if i else 0)
    return 0


cdef inline void filter_innovations(
    const SharedFilter* shared, const CurvePack* pack, Lanes* innovations, Lanes* penalised_rss
) noexcept nogil:
    """Write each innovation times its precision, and each curve's sum of their squares.

    The last two rows of `innovations` are those of the cut state, which is observed to be 0.
    """
    cdef const FilterStep* steps = shared.steps.const_data()
    cdef const double* ys = pack.y.const_data()
    cdef const double* gap = pack.gap.const_data()
    cdef Lanes value[LANE_COUNT]
    cdef Lanes slope[LANE_COUNT]
    cdef Lanes total[LANE_COUNT]
    cdef Lanes h, innovation, scaled
    cdef Lanes* last = innovations + pack.size * LANE_COUNT
    cdef FilterStep step
    cdef Py_ssize_t i
    cdef int c
    for c in range(LANE_COUNT):
        value[c] = slope[c] = total[c] = 0
    for i in range(pack.size):
        step, h = steps[i], gap[i * LANE_COUNT]
        for c in range(LANE_COUNT):
            innovation = ys[i * LANE_COUNT + c] - value[c]
            innovations[i * LANE_COUNT + c] = scaled = step.precision * innovation
            total[c] += scaled * innovation
            slope[c] += step.slope_gain * innovation
            value[c] = (value[c] + step.value_gain * innovation) + h * slope[c]
    for c in range(LANE_COUNT):
        penalised_rss[c] = total[c]
        last[c] = shared.closing.B * slope[c] - shared.closing.A * value[c]
        last[LANE_COUNT + c] = shared.closing.B * value[c] - shared.closing.C * slope[c]


cdef inline void smooth_innovations(
    const SharedFilter* shared, const CurvePack* pack, Lanes* innovations, Lanes* press
) noexcept nogil:
    """Replace the innovations by the leave-one-out errors, and sum their weighted squares."""
    cdef const FilterStep* steps = shared.steps.const_data()
    cdef const double* ws = pack.w.const_data()
    cdef const double* gap = pack.gap.const_data()
    cdef Lanes value[LANE_COUNT]  # the adjoint state
    cdef Lanes slope[LANE_COUNT]
    cdef Lanes total[LANE_COUNT]
    cdef Lanes h, w, error
    cdef const Lanes* last = innovations + pack.size * LANE_COUNT
    cdef FilterStep step
    cdef Py_ssize_t i
    cdef int c
    for c in range(LANE_COUNT):
        value[c], slope[c], total[c] = last[c], last[LANE_COUNT + c], 0
    for i in range(pack.size - 1, -1, -1):
        step, h, w = steps[i], gap[i * LANE_COUNT], ws[i * LANE_COUNT]
        for c in range(LANE_COUNT):
            slope[c] += h * value[c]
            error = innovations[i * LANE_COUNT + c] - step.value_gain * value[c]
            error -= step.slope_gain * slope[c]
            value[c] += error
            innovations[i * LANE_COUNT + c] = error = error * step.to_loo_error
            total[c] += w * error * error
    for c in range(LANE_COUNT):
        press[c] = total[c]


cdef inline SmootherTotals sum_loo_errors(
    const SharedFilter* shared, const CurvePack* pack, const Lanes* errors, int c
) noexcept nogil:
    """All the totals of curve c. For a periodic spline, first add the effect of the cut state."""
    cdef SmootherTotals totals = shared.totals
    cdef const CutGains* cut = shared.cut_gains.const_data()
    cdef const double* ys = pack.y.const_data() + c
    cdef Lanes cut_value = 0, cut_slope = 0, error, residual, w
    cdef Py_ssize_t i
    for i in range(shared.cut_gains.size()):
        cut_value += cut[i].to_value * ys[i * LANE_COUNT]
        cut_slope += cut[i].to_slope * ys[i * LANE_COUNT]
    totals.press = totals.rss = totals.penalised_rss = 0
    for i in range(pack.size):
        error, w = errors[i * LANE_COUNT + c], pack.w[i * LANE_COUNT]
        if pack.period:
            error *= cut[i].from_error
            error += cut[i].from_value * cut_value + cut[i].from_slope * cut_slope
        residual = shared.complements[i] * error
        totals.press += w * error * error
        totals.rss += w * residual * residual
        totals.penalised_rss += w * residual * ys[i * LANE_COUNT]
    return totals


cdef inline void run_shared_filter(
    const SharedFilter* shared, const CurvePack* pack, int criterion, Lanes* innovations,
    SmootherTotals* totals,
) noexcept nogil:
    """Write the totals that `criterion` needs, for each curve."""
    cdef Lanes press[LANE_COUNT]
    cdef Lanes penalised_rss[LANE_COUNT]
    cdef int c
    filter_innovations(shared, pack, innovations, penalised_rss)
    smooth_innovations(shared, pack, innovations, press)
    for c in range(pack.count):
        totals[c] = shared.totals
        totals[c].press, totals[c].penalised_rss = press[c], penalised_rss[c]
        if pack.period or criterion == GCV:
            totals[c] = sum_loo_errors(shared, pack, innovations, c)
