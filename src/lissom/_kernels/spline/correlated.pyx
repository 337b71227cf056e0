"""Smoothing splines of many curves with AR(1) noise. See `correlated.pyi` for the API."""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport Curve, Curves, check_interrupt, get_curve, read_curves
from lissom._kernels.core.query_points cimport QueryPoints, get_points, read_points
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes
from lissom._kernels.core.simd_math cimport simd_sqrt
from lissom._kernels.spline.ar1_filter cimport (
    Whitening,
    compute_lags,
    compute_median_gap,
    compute_whitening,
)
from lissom._kernels.spline.ar1_posterior cimport compute_error_scale
from lissom._kernels.spline.ar1_selection cimport (
    ATANH_RHO_GRID,
    RHO_GRID_SIZE,
    compute_ar1_score,
    select_ar1_parameters,
)
from lissom._kernels.spline.ar1_smoother cimport (
    Ar1Posterior,
    Ar1Totals,
    run_ar1_filters,
    write_ar1_columns,
    write_ar1_variances,
)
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
from lissom._kernels.spline.kalman cimport VARIANCE


cdef struct Ar1Batch:
    Curves curves
    const double* tie_counts
    double* lams
    double* rhos
    # The current pack, and its parameters in its own units.
    CurvePack pack
    Whitening whitening
    Lanes lam, rho


cdef int open_batch(Ar1Batch* batch, rows, tie_counts, lam, rho) except -1:
    batch.curves = read_curves(rows)
    batch.tie_counts = get_doubles(tie_counts, batch.curves.size)
    batch.lams = <double*>get_doubles(lam, batch.curves.count)
    batch.rhos = <double*>get_doubles(rho, batch.curves.count)
    batch.whitening.work = 0
    return 0


cdef bint load_next_curves(Ar1Batch* batch) except -1 nogil:
    cdef CurvePack* pack = &batch.pack
    if not load_next_pack(pack, &batch.curves):
        return False
    compute_lags(pack, batch.tie_counts, &batch.whitening)
    batch.lam = gather_lam(pack, batch.lams)
    batch.rho = gather_curves(pack, batch.rhos)
    return True


cdef inline Lanes get_sigma_unit(const CurvePack* pack) noexcept nogil:
    return pack.y_unit * simd_sqrt(pack.w_unit)


def get_atanh_rho_grid():
    return [ATANH_RHO_GRID[k] for k in range(RHO_GRID_SIZE)]


def compute_median_gaps(rows, out):
    cdef Curves curves = read_curves(rows)
    cdef double* medians = get_writable_doubles(out, curves.count)
    cdef vector[double] gaps
    cdef Curve curve
    cdef Py_ssize_t c
    with nogil:
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            medians[c] = compute_median_gap(&curve, &gaps) if curve.size > 1 else NAN


def select_parameters(rows, tie_counts, lam, rho, int criterion):
    cdef Ar1Batch batch
    open_batch(&batch, rows, tie_counts, lam, rho)
    with nogil:
        queue_curves(&batch.pack, &batch.curves, NULL, compact=False)
        while load_next_curves(&batch):
            select_ar1_parameters(&batch.pack, &batch.whitening, criterion, &batch.lam, &batch.rho)
            scatter_curves(&batch.pack, batch.lam * get_lam_unit(&batch.pack), batch.lams)
            scatter_curves(&batch.pack, batch.rho, batch.rhos)


def compute_scores(rows, tie_counts, lam, rho, int criterion, out):
    cdef Ar1Batch batch
    open_batch(&batch, rows, tie_counts, lam, rho)
    cdef double* scores = get_writable_doubles(out, batch.curves.count)
    cdef Lanes score = 0
    with nogil:
        fill_array(scores, batch.curves.count, NAN)
        queue_curves(&batch.pack, &batch.curves, batch.lams, compact=False)
        while load_next_curves(&batch):
            compute_whitening(&batch.pack, batch.rho, &batch.whitening)
            compute_ar1_score(
                &batch.pack, &batch.whitening, criterion, batch.lam, batch.rho, &score
            )
            scatter_curves(&batch.pack, score, scores)


def fit_splines(rows, tie_counts, lam, rho, columns, whitened_norm):
    cdef Ar1Batch batch
    open_batch(&batch, rows, tie_counts, lam, rho)
    cdef CurvePack* pack = &batch.pack
    cdef Py_ssize_t j, size = batch.curves.size
    cdef double* outputs = get_writable_doubles(columns, <int>VARIANCE * size)
    cdef double* norms = get_writable_doubles(whitened_norm, batch.curves.count)
    cdef double* targets[<int>VARIANCE]
    cdef vector[double] interleaved
    cdef Ar1Posterior posterior
    cdef Ar1Totals totals
    with nogil:
        fill_array(outputs, <int>VARIANCE * size, NAN)
        fill_array(norms, batch.curves.count, NAN)
        queue_curves(pack, &batch.curves, batch.lams, compact=False)
        while load_next_curves(&batch):
            for j in range(<int>VARIANCE):
                targets[j] = outputs + j * size + pack.curve[0].start
                if pack.stride > 1:
                    interleaved.resize(<int>VARIANCE * pack.size * LANE_COUNT)
                    targets[j] = &interleaved[j * pack.size * LANE_COUNT]
            compute_whitening(pack, batch.rho, &batch.whitening)
            run_ar1_filters(pack, &batch.whitening, batch.lam, &posterior)
            write_ar1_columns(pack, &batch.whitening, &posterior, targets, &totals)
            for j in range(<int>VARIANCE if pack.stride > 1 else 0):
                scatter_rows(pack, targets[j], outputs + j * size)
            scatter_curves(pack, get_sigma_unit(pack) * simd_sqrt(totals.whitened_rss), norms)


def compute_error_scales(rows, tie_counts, lam, rho, bint is_lam_estimated, out):
    cdef Ar1Batch batch
    open_batch(&batch, rows, tie_counts, lam, rho)
    cdef double* scales = get_writable_doubles(out, batch.curves.count)
    cdef Lanes scale = 0
    with nogil:
        fill_array(scales, batch.curves.count, NAN)
        queue_curves(&batch.pack, &batch.curves, batch.lams, compact=False)
        while load_next_curves(&batch):
            compute_error_scale(
                &batch.pack, &batch.whitening, batch.lam, batch.rho, is_lam_estimated, &scale
            )
            scatter_curves(&batch.pack, get_sigma_unit(&batch.pack) * scale, scales)


def compute_variances(rows, tie_counts, lam, rho, points, int nu, int extrapolation, out):
    cdef Ar1Batch batch
    open_batch(&batch, rows, tie_counts, lam, rho)
    cdef CurvePack* pack = &batch.pack
    cdef QueryPoints query = read_points(points, batch.curves.count)
    cdef double* result = get_writable_doubles(out, query.size)
    cdef Ar1Posterior posterior
    cdef Py_ssize_t c, j, index, count
    with nogil:
        fill_array(result, query.size, NAN)
        queue_curves(pack, &batch.curves, batch.lams, compact=False)
        while load_next_curves(&batch):
            compute_whitening(pack, batch.rho, &batch.whitening)
            run_ar1_filters(pack, &batch.whitening, batch.lam, &posterior)
            for c in range(pack.count):
                index = pack.curve[c].index
                count = query.starts[index + 1] - query.starts[index]
                for j from 0 <= j < count by LANE_COUNT:
                    write_ar1_variances(
                        pack, c, &batch.whitening, &posterior, get_points(&query, index) + j,
                        min(count - j, <Py_ssize_t>LANE_COUNT), nu, extrapolation,
                        result + query.starts[index] + j,
                    )
                    check_interrupt(&batch.whitening.work, 4 * LANE_COUNT)
