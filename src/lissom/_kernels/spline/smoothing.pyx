"""Smoothing splines of many curves. See `smoothing.pyi` for the API."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport NAN, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_buffer, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport (
    Curves,
    check_interrupt,
    fill_nan_outside_range,
    get_curve,
    read_curves,
)
from lissom._kernels.core.query_points cimport QueryPoints, get_points, read_points
from lissom._kernels.core.scalar_search cimport MAX_SCAN_POINTS, record_trial
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    get_lane,
    load_padded,
    reduce_min,
    store_partial,
)
from lissom._kernels.enums cimport OK
from lissom._kernels.spline.curve_pack cimport (
    CurvePack,
    gather_curves,
    gather_lam,
    get_lam_unit,
    load_next_pack,
    queue_curves,
    scatter_curves,
    scatter_rows,
)
from lissom._kernels.spline.kalman cimport (
    COLUMN_COUNT,
    COLUMNS,
    SmootherTotals,
    SmootherWorkspace,
)
from lissom._kernels.spline.lam_selection cimport compute_log_lam_range, match_trace, score_trials
from lissom._kernels.spline.long_curve cimport pop_long_curve, smooth_long_curve
from lissom._kernels.spline.periodic cimport fill_nan_without_phase, solve_pack
from lissom._kernels.spline.periodic_variance cimport (
    PeriodicPosterior,
    store_periodic_posterior,
    write_periodic_variances,
)
from lissom._kernels.spline.posterior_variance cimport (
    PosteriorStates,
    store_posterior,
    write_variances,
)
from lissom._kernels.spline.reinsch cimport ReinschSystem, is_reinsch_accurate, run_reinsch
from lissom._kernels.spline.score_search cimport (
    PackSearch,
    ScoreSolvers,
    Trials,
    refine_minima,
    scan_grid,
    start_search,
    start_second_pass,
)
from lissom._kernels.spline.statistics cimport SplineStatistics


def select_lam_by_score(rows, int criterion, lam):
    cdef Curves curves = read_curves(rows)
    cdef double* out = get_writable_doubles(lam, curves.count)
    cdef CurvePack pack
    cdef PackSearch state
    cdef ScoreSolvers solvers
    cdef Lanes selected = 0
    with nogil:
        solvers.space.work = 0
        fill_array(out, curves.count, NAN)
        queue_curves(&pack, &curves, NULL, compact=True)
        while load_next_pack(&pack, &curves):
            start_search(&state, &pack, criterion)
            scan_grid(&state, &pack, &solvers)
            refine_minima(&state, &pack, &solvers, &selected)
            scatter_curves(&pack, selected * get_lam_unit(&pack), out)


cdef struct ScanState:
    CurvePack pack
    PackSearch search
    double scores[MAX_SCAN_POINTS]  # of the pending trials


cdef class ParallelScan:
    cdef vector[ScanState] storage  # a Python object would not align the lanes
    cdef object rows  # owns the arrays that the pack points to

    def __init__(self, rows, int criterion):
        cdef Curves curves = read_curves(rows)
        self.rows = rows
        self.storage.resize(1)
        cdef ScanState* scan = &self.storage[0]
        with nogil:
            queue_curves(&scan.pack, &curves, NULL, compact=True)
            load_next_pack(&scan.pack, &curves)
            start_search(&scan.search, &scan.pack, criterion)

    def count_sweeps(self):
        return (self.storage[0].search.curves[0].pending.count + LANE_COUNT - 1) // LANE_COUNT

    def score_sweeps(self, part):
        cdef ScanState* scan = &self.storage[0]
        cdef const PackSearch* search = &scan.search
        cdef const Trials* trials = &search.curves[0].pending
        cdef Py_ssize_t j, start = LANE_COUNT * part.start, stop = LANE_COUNT * part.stop
        cdef SmootherWorkspace space
        cdef Lanes log_lam, score = 0
        with nogil:
            space.work = 0
            for j from start <= j < stop by LANE_COUNT:
                log_lam = load_padded(trials.log_lam + j, trials.count - j, 0)
                score_trials(
                    &scan.pack, search.criterion, &search.lam_range, log_lam, &space, &score
                )
                store_partial(scan.scores + j, trials.count - j, score)

    def finish_pass(self, bint is_first):
        cdef ScanState* scan = &self.storage[0]
        cdef const Trials* trials = &scan.search.curves[0].pending
        cdef int j
        for j in range(trials.count):
            record_trial(&scan.search.curves[0].search, trials.log_lam[j], scan.scores[j])
        if is_first:
            start_second_pass(&scan.search, &scan.pack)

    def refine_lam(self):
        cdef ScanState* scan = &self.storage[0]
        cdef ScoreSolvers solvers
        cdef Lanes selected = 0
        with nogil:
            solvers.space.work = 0
            refine_minima(&scan.search, &scan.pack, &solvers, &selected)
        return get_lane(selected * get_lam_unit(&scan.pack), 0)


def select_lam_by_trace(rows, df, lam):
    cdef Curves curves = read_curves(rows)
    cdef const double* target_df = get_doubles(df, curves.count)
    cdef double* out = get_writable_doubles(lam, curves.count)
    cdef CurvePack pack
    cdef SmootherWorkspace space
    cdef Lanes selected = 0
    with nogil:
        space.work = 0
        fill_array(out, curves.count, NAN)
        queue_curves(&pack, &curves, target_df, compact=True)
        while load_next_pack(&pack, &curves):
            match_trace(&pack, gather_curves(&pack, target_df), &space, &selected)
            scatter_curves(&pack, selected * get_lam_unit(&pack), out)


def count_distinct_x(rows, distinct):
    cdef Curves curves = read_curves(rows)
    cdef double* counts = get_writable_doubles(distinct, curves.count)
    cdef CurvePack pack
    with nogil:
        fill_array(counts, curves.count, NAN)
        queue_curves(&pack, &curves, NULL, compact=True)
        while load_next_pack(&pack, &curves):
            scatter_curves(&pack, compute_log_lam_range(&pack).distinct_count, counts)


cdef SplineStatistics get_statistics(
    const CurvePack* pack, const SmootherTotals* totals, int k
) noexcept nogil:
    cdef double unit = get_lane(pack.y_unit, k), w_sum = get_lane(pack.w_sum, k)
    return SplineStatistics(
        df=get_lane(totals.df, k),
        residual_df=get_lane(totals.residual_df, k),
        rms_residual=unit * sqrt(get_lane(totals.rss, k) / w_sum),
        rms_loo_residual=unit * sqrt(get_lane(totals.press, k) / w_sum),
    )


cdef inline bint is_complete(const CurvePack* pack) noexcept nogil:
    return reduce_min(pack.n) == pack.size


def fit_splines(
    rows, lam, statistics=None, value=None, slope=None, curvature=None, leverage=None, variance=None
):
    cdef Curves curves = read_curves(rows)
    cdef const double* penalty = get_doubles(lam, curves.count)
    cdef SplineStatistics* records = <SplineStatistics*>get_buffer(
        statistics, curves.count * sizeof(SplineStatistics), PyBUF_WRITABLE
    )
    cdef double* outputs[<int>COLUMN_COUNT]
    cdef vector[double] interleaved[<int>COLUMN_COUNT]
    cdef CurvePack pack
    cdef SmootherWorkspace space
    cdef SmootherTotals totals
    cdef ReinschSystem bands
    cdef Lanes pack_lam
    cdef bint is_long
    # For a single solve, Reinsch's method is faster only if many curves share its bands.
    cdef bint shares_bands = curves.shared_x and curves.shared_w and slope is variance is None
    cdef Py_ssize_t i, j
    for j, array in enumerate((value, slope, curvature, leverage, variance)):  # `Column` order
        outputs[j] = space.columns[j] = get_writable_doubles(array, curves.size)
    with nogil:
        space.work = 0
        for i in range(curves.count):
            if curves.stats[i].status == OK and penalty[i] == penalty[i]:
                continue
            if records != NULL:
                records[i] = SplineStatistics(NAN, NAN, NAN, NAN)
            for j in range(<int>COLUMN_COUNT):
                if outputs[j] != NULL:
                    fill_array(outputs[j] + curves.starts[i], get_curve(&curves, i).size, NAN)
        queue_curves(&pack, &curves, penalty, compact=False)
        while not pack.queue.empty():
            is_long = pop_long_curve(&pack, &curves)
            if not is_long:
                load_next_pack(&pack, &curves)
            for j in range(<int>COLUMN_COUNT):
                if outputs[j] != NULL and pack.stride == 1:
                    space.columns[j] = outputs[j] + pack.curve[0].start
                elif outputs[j] != NULL:
                    interleaved[j].resize(pack.size * LANE_COUNT)
                    space.columns[j] = interleaved[j].data()
            pack_lam = gather_lam(&pack, penalty)
            if is_long:
                smooth_long_curve(&pack, pack_lam, &space, &totals)
            elif (
                shares_bands and is_complete(&pack) and is_reinsch_accurate(&bands, &pack, pack_lam)
            ):
                run_reinsch(&bands, &pack, pack_lam, &space, True, &totals)
            else:
                solve_pack(&pack, pack_lam, &space, COLUMNS, &totals)
            for j in range(<int>COLUMN_COUNT):
                if outputs[j] != NULL and pack.stride > 1:
                    scatter_rows(&pack, space.columns[j], outputs[j])
            for j in range(pack.count):
                if records != NULL:
                    records[pack.curve[j].index] = get_statistics(&pack, &totals, j)
                if value is not None and pack.period:
                    fill_nan_without_phase(&pack.curve[j], pack.period, outputs[0])
                elif value is not None:
                    fill_nan_outside_range(&pack.curve[j], outputs[0])


def compute_variances(rows, lam, shape_lam, points, int nu, int extrapolation, out):
    cdef Curves curves = read_curves(rows)
    cdef QueryPoints query = read_points(points, curves.count)
    cdef const double* penalty = get_doubles(lam, curves.count)
    cdef const double* shape_penalty = get_doubles(shape_lam, curves.count)
    cdef double* result = get_writable_doubles(out, query.size)
    cdef CurvePack pack
    cdef PosteriorStates stored
    cdef PeriodicPosterior periodic
    cdef Lanes pack_lam, pack_shape_lam
    cdef const double* x
    cdef double* target
    cdef Py_ssize_t c, j, index, count, size, work = 0
    with nogil:
        fill_array(result, query.size, NAN)
        queue_curves(&pack, &curves, penalty, compact=False)
        while load_next_pack(&pack, &curves):
            pack_lam, pack_shape_lam = gather_lam(&pack, penalty), gather_lam(&pack, shape_penalty)
            if pack.period:
                store_periodic_posterior(&pack, pack_lam, pack_shape_lam, &periodic, &work)
            else:
                store_posterior(&pack, pack_lam, pack_shape_lam, &stored, &work)
            for c in range(pack.count):
                index = pack.curve[c].index
                count = query.starts[index + 1] - query.starts[index]
                for j from 0 <= j < count by LANE_COUNT:
                    x, target = get_points(&query, index) + j, result + query.starts[index] + j
                    size = min(count - j, <Py_ssize_t>LANE_COUNT)
                    if pack.period:
                        write_periodic_variances(&pack, c, &periodic, x, size, nu, target)
                    else:
                        write_variances(&pack, c, &stored, x, size, nu, extrapolation, target)
                    check_interrupt(&work, 2 * LANE_COUNT)
