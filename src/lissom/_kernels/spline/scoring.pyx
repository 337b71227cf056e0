"""Each curve's score at a given lam, for a search that is shared by the curves of a batch."""

from libc.math cimport INFINITY, NAN

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport Curves, read_curves
from lissom._kernels.core.simd cimport Lanes, where
from lissom._kernels.core.simd_math cimport simd_log
from lissom._kernels.enums cimport REML
from lissom._kernels.spline.curve_pack cimport (
    CurvePack,
    gather_curves,
    load_next_pack,
    queue_curves,
    scatter_curves,
)
from lissom._kernels.spline.kalman cimport TOTALS, SmootherTotals, SmootherWorkspace
from lissom._kernels.spline.lam_selection cimport (
    LogLambdaRange,
    compute_log_lam_range,
    compute_rounding_floor,
    score_trials,
)
from lissom._kernels.spline.periodic cimport solve_pack


cdef inline Lanes get_log_lam_unit(const CurvePack* pack) noexcept nogil:
    return 3 * simd_log(pack.x_unit) + simd_log(pack.w_unit)


def compute_log_lam_ranges(rows, out):
    cdef Curves curves = read_curves(rows)
    cdef double* limits = get_writable_doubles(out, 3 * curves.count)
    cdef CurvePack pack
    cdef SmootherWorkspace space
    cdef SmootherTotals totals
    cdef LogLambdaRange lam_range
    cdef Lanes shift
    with nogil:
        space.work = 0
        fill_array(limits, 3 * curves.count, NAN)
        queue_curves(&pack, &curves, NULL, compact=True)
        while load_next_pack(&pack, &curves):
            solve_pack(&pack, INFINITY, &space, TOTALS, &totals)
            lam_range = compute_log_lam_range(&pack)
            shift = where(totals.rss > compute_rounding_floor(&pack), get_log_lam_unit(&pack), NAN)
            shift = where(lam_range.distinct_count > pack.null_dimension, shift, NAN)
            scatter_curves(&pack, lam_range.upper + shift, limits)
            scatter_curves(&pack, lam_range.typical + shift, limits + curves.count)
            scatter_curves(&pack, lam_range.lower + shift, limits + 2 * curves.count)


def compute_scores(rows, log_lam, int criterion, out):
    cdef Curves curves = read_curves(rows)
    cdef const double* trials = get_doubles(log_lam, curves.count)
    cdef double* scores = get_writable_doubles(out, curves.count)
    cdef CurvePack pack
    cdef SmootherWorkspace space
    cdef LogLambdaRange lam_range
    cdef Lanes trial, score = 0
    with nogil:
        space.work = 0
        fill_array(scores, curves.count, NAN)
        queue_curves(&pack, &curves, trials, compact=True)
        while load_next_pack(&pack, &curves):
            lam_range = compute_log_lam_range(&pack)
            trial = gather_curves(&pack, trials) - get_log_lam_unit(&pack)
            score_trials(&pack, criterion, &lam_range, trial, &space, &score)
            score *= pack.n - (pack.null_dimension if criterion == REML else 0)
            scatter_curves(&pack, score, scores)
