"""Local regression of many curves. See `loess.pyi` for the API."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport NAN
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_buffer, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport Curve, Curves, get_curve, get_weight, read_curves
from lissom._kernels.core.query_points cimport (
    ClampedPoint,
    QueryPoints,
    clamp_point,
    get_points,
    read_points,
)
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, get_lane
from lissom._kernels.enums cimport OK
from lissom._kernels.local.banded_weights cimport BandedWeights, build_band, load_curve, solve_band
from lissom._kernels.local.chebyshev_proxies cimport WeightedRows
from lissom._kernels.local.normal_equations cimport LocalFitOptions
from lissom._kernels.local.spacing cimport (
    Spacing,
    compute_min_loocv_bandwidth,
    compute_typical_gap,
    find_distinct_x,
    find_widest_gaps,
)
from lissom._kernels.local.window_tree cimport fit_all_centres
from lissom._kernels.local.workspace cimport (
    LocalWorkspace,
    clamp_to_range,
    count_neighbors,
    read_weighted_rows,
    set_centres,
    set_half_widths,
    set_options,
)

cdef enum:
    MIN_BANDED_CURVES = 8  # to amortise the banded matrix


cdef struct LocalJob:
    Curves curves
    const double* robust
    const double* scored
    const double* setting
    bint by_span


cdef struct LocalTotals:  # records.LOCAL_TOTALS_DTYPE
    double df, row_count, weight_sum, rss, press, y_unit


cdef struct RowOutputs:
    Py_ssize_t start, stop  # a range of a single curve's rows, or all rows of every curve
    double* value
    double* leverage
    double* variance
    const double* scored
    LocalTotals* totals


cdef LocalJob read_job(rows, robust, scored, settings, options) except *:
    cdef LocalJob job
    job.curves = read_curves(rows)
    job.robust = get_doubles(robust, job.curves.size)
    job.scored = get_doubles(scored, job.curves.size)
    job.setting = get_doubles(settings, job.curves.count)
    job.by_span = options.by_span
    return job


cdef inline bint is_active(const LocalJob* job, Py_ssize_t c) noexcept nogil:
    return job.curves.stats[c].status == OK and job.setting[c] == job.setting[c]


cdef int select_curve(
    LocalWorkspace* state, const LocalJob* job, const Curve* curve, const double* x,
    Py_ssize_t count,
) except -1 nogil:
    """Load a curve into `state`, with centres at the ascending `x`."""
    state.data = read_weighted_rows(curve, job.robust)
    state.has_rejections = job.robust != NULL and job.scored == NULL
    state.w_total = curve.stats.w_sum / state.data.w_unit
    state.width = curve.stats.x_max - curve.stats.x_min
    set_centres(state, curve, x, count)
    return set_half_widths(state, curve, job.setting[curve.index], job.by_span)


cdef void write_points(
    const LocalWorkspace* state, const Curve* curve, const double* x, Py_ssize_t count,
    int extrapolation, double* out,
) noexcept nogil:
    cdef const WeightedRows* data = &state.data
    cdef double centre = data.y_centre if state.options.nu == 0 else 0
    cdef Py_ssize_t i, q = 0
    cdef ClampedPoint query
    for i in range(count):
        query = clamp_point(x[i], curve.stats, state.options.nu, extrapolation)
        q += query.x != state.x[q]
        out[i] = state.first[q]
        if state.options.variances:
            if query.slope_factor != 0 and state.third[q] != 0:
                out[i] += (
                    query.slope_factor * (2 * state.second[q] + query.slope_factor * state.third[q])
                )
            out[i] = query.derivative_factor * max(out[i], 0.0) / data.w_unit
        else:
            if query.slope_factor != 0 and state.second[q] != 0:
                out[i] += query.slope_factor * state.second[q]
            out[i] = query.derivative_factor * (centre + data.y_unit * out[i])


def fit_at_points(
    rows, robust, scored, settings, options, points, int nu, int extrapolation, bint variances, out
):
    cdef LocalJob job = read_job(rows, robust, scored, settings, options)
    cdef QueryPoints queries = read_points(points, job.curves.count)
    cdef double* result = get_writable_doubles(out, queries.size)
    cdef vector[LocalWorkspace] states = vector[LocalWorkspace](1)
    cdef LocalWorkspace* state = &states[0]
    cdef Curve curve
    cdef const double* x
    cdef Py_ssize_t c, count
    set_options(state, LocalFitOptions(options.kernel, options.degree, nu, variances, False))
    with nogil:
        for c in range(job.curves.count):
            curve, count = get_curve(&job.curves, c), queries.starts[c + 1] - queries.starts[c]
            if is_active(&job, c):
                x = get_points(&queries, c)
                select_curve(state, &job, &curve, x, count)
                fit_all_centres(state)
                write_points(state, &curve, x, count, extrapolation, result + queries.starts[c])
            else:
                fill_array(result + queries.starts[c], count, NAN)


cdef struct CentreEstimates:
    # For each centre, `stride` apart: the scaled value, and the leverage of a unit weight.
    const double* x
    const double* value
    const double* unit_leverage
    Py_ssize_t count, stride


cdef int write_rows(
    const Curve* curve, const WeightedRows* data, CentreEstimates fit, const RowOutputs* out,
    vector[Py_ssize_t]* isolated_rows,
) except -1 nogil:
    """Write the outputs, and list the rows where residual / (1 - leverage) is inaccurate."""
    cdef double low = curve.stats.x_min, high = curve.stats.x_max
    cdef double inv_y = data.inv_y_unit, inv_w = data.inv_w_unit
    cdef double w, residual, leverage, df = 0, rss = 0, press = 0, weight_sum = 0, row_count = 0
    cdef Py_ssize_t i, q = 0, stop = min(out.stop, curve.size)
    cdef const double* x = curve.x
    cdef double centre = data.y_centre, unit = data.y_unit
    cdef double* value = out.value + curve.start
    isolated_rows.clear()
    if out.value != NULL and fit.count == stop - out.start and curve.stats.n == curve.size:
        for i in range(fit.count):  # each row is its own centre
            value[out.start + i] = centre + unit * fit.value[i * fit.stride]
    elif out.value != NULL:
        for i in range(out.start, stop):
            q += clamp_to_range(x[i], low, high) != fit.x[q]
            value[i] = centre + unit * fit.value[q * fit.stride] if low <= x[i] <= high else NAN
    if out.leverage == NULL and out.variance == NULL and out.totals == NULL:
        return 0
    q = 0
    for i in range(out.start, stop):
        q += clamp_to_range(curve.x[i], low, high) != fit.x[q]
        w = get_row_weight(curve, data, i) * inv_w
        leverage = min(w * fit.unit_leverage[q * fit.stride], 1.0)
        if out.leverage != NULL:
            out.leverage[curve.start + i] = leverage
        if out.variance != NULL:
            out.variance[curve.start + i] = fit.unit_leverage[q * fit.stride] * inv_w
        if w > 0 and (out.scored == NULL or out.scored[curve.start + i]):
            residual = (curve.y[i] - data.y_centre) * inv_y - fit.value[q * fit.stride]
            df, row_count, weight_sum = df + leverage, row_count + 1, weight_sum + w
            rss += w * residual * residual
            if leverage < 1 - 1e-4 or leverage < 1 and is_tied(curve, data, i):
                press += w * residual * residual / ((1 - leverage) * (1 - leverage))
            else:
                isolated_rows.push_back(i)
    if out.totals != NULL:
        out.totals[curve.index] = LocalTotals(df, row_count, weight_sum, rss, press, data.y_unit)
    return 0


cdef inline double get_row_weight(
    const Curve* curve, const WeightedRows* data, Py_ssize_t i
) noexcept nogil:
    cdef double w = get_weight(curve, i)
    return w * data.robust[i] if data.robust != NULL and w > 0 else w


cdef bint is_tied(const Curve* curve, const WeightedRows* data, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t j = i
    while j > 0 and curve.x[j - 1] == curve.x[i]:
        j -= 1
    while j < curve.size and curve.x[j] == curve.x[i]:
        if j != i and get_row_weight(curve, data, j) > 0:
            return True
        j += 1
    return False


cdef int refit_isolated_rows(
    LocalWorkspace* state, const LocalJob* job, const Curve* curve,
    const vector[Py_ssize_t]* isolated_rows, double* total,
) except -1 nogil:
    """Add the leave-one-out errors of `isolated_rows`, by refitting without each."""
    cdef vector[double] x
    cdef double error
    cdef size_t j, row
    for j in range(isolated_rows.size()):
        x.push_back(curve.x[isolated_rows[0][j]])
    select_curve(state, job, curve, x.data(), x.size())
    state.options.leave_one_out = True
    fit_all_centres(state)
    state.options.leave_one_out = False
    for j in range(isolated_rows.size()):
        row = isolated_rows[0][j]
        error = (curve.y[row] - state.data.y_centre) / state.data.y_unit - state.first[j]
        total[0] += get_row_weight(curve, &state.data, row) / state.data.w_unit * error * error
    return 0


cdef int fit_single_curve(
    LocalWorkspace* state, const LocalJob* job, const Curve* curve, const RowOutputs* out,
    vector[Py_ssize_t]* isolated_rows,
) except -1 nogil:
    select_curve(state, job, curve, curve.x + out.start, min(out.stop, curve.size) - out.start)
    fit_all_centres(state)
    write_rows(
        curve, &state.data, CentreEstimates(
            state.x.data(), state.first.data(), state.third.data(), state.count, 1
        ),
        out, isolated_rows,
    )
    if out.totals != NULL and not isolated_rows.empty():
        refit_isolated_rows(state, job, curve, isolated_rows, &out.totals[curve.index].press)
    return 0


cdef int fit_banded_curves(
    LocalWorkspace* state, const LocalJob* job, vector[Py_ssize_t]* indices, const RowOutputs* out,
    BandedWeights* band, vector[Py_ssize_t]* unbanded,
) except -1 nogil:
    """Fit complete curves that share x and a setting. Append the failures to `unbanded`."""
    cdef Curve curve = get_curve(&job.curves, indices[0][0])
    cdef WeightedRows columns[LANE_COUNT]
    cdef vector[Py_ssize_t] isolated_rows
    cdef Py_ssize_t j, k, count, total = indices.size()
    cdef CentreEstimates fit
    cdef Lanes needs_fallback
    if total >= MIN_BANDED_CURVES:
        select_curve(state, job, &curve, curve.x, curve.size)
    if total < MIN_BANDED_CURVES or not build_band(band, state, curve.size):
        unbanded.insert(unbanded.end(), indices.begin(), indices.end())
        return 0
    for j from 0 <= j < total by LANE_COUNT:
        count = min(total - j, <Py_ssize_t>LANE_COUNT)
        for k in range(count):
            curve = get_curve(&job.curves, indices[0][j + k])
            columns[k] = read_weighted_rows(&curve, job.robust)
            load_curve(band, &columns[k], k)
        needs_fallback = solve_band(band, state)
        for k in range(count):
            curve = get_curve(&job.curves, indices[0][j + k])
            fit = CentreEstimates(
                state.x.data(), <double*>band.value.data() + k,
                <double*>band.unit_leverage.data() + k, state.count, LANE_COUNT,
            )
            write_rows(&curve, &columns[k], fit, out, &isolated_rows)
            if get_lane(needs_fallback, k) or not isolated_rows.empty():
                unbanded.push_back(curve.index)
    return 0


cdef void fill_curve_with_nan(const Curve* curve, const RowOutputs* out) noexcept nogil:
    cdef Py_ssize_t count = min(out.stop, curve.size) - out.start
    if out.value != NULL:
        fill_array(out.value + curve.start + out.start, count, NAN)
    if out.leverage != NULL:
        fill_array(out.leverage + curve.start + out.start, count, NAN)
    if out.variance != NULL:
        fill_array(out.variance + curve.start + out.start, count, NAN)
    if out.totals != NULL:
        out.totals[curve.index] = LocalTotals(NAN, NAN, NAN, NAN, NAN, NAN)


def fit_at_rows(
    rows, robust, scored, settings, options, part, totals, value=None, leverage=None, variance=None
):
    cdef LocalJob job = read_job(rows, robust, scored, settings, options)
    cdef RowOutputs out = RowOutputs(
        part.start, part.stop, get_writable_doubles(value, job.curves.size),
        get_writable_doubles(leverage, job.curves.size),
        get_writable_doubles(variance, job.curves.size), job.scored,
        <LocalTotals*>get_buffer(totals, job.curves.count * sizeof(LocalTotals), PyBUF_WRITABLE),
    )
    cdef vector[LocalWorkspace] states = vector[LocalWorkspace](1)
    cdef vector[pair[double, Py_ssize_t]] complete
    cdef vector[Py_ssize_t] unbanded, group, isolated_rows
    cdef BandedWeights band
    cdef Curve curve
    cdef Py_ssize_t c
    cdef size_t j
    set_options(&states[0], LocalFitOptions(options.kernel, options.degree, 0, False, False))
    with nogil:
        for c in range(job.curves.count):
            curve = get_curve(&job.curves, c)
            if not is_active(&job, c):
                fill_curve_with_nan(&curve, &out)
            elif job.curves.shared_x and curve.stats.n == curve.size:
                complete.push_back(pair[double, Py_ssize_t](job.setting[c], c))
            else:
                unbanded.push_back(c)
        sort(complete.begin(), complete.end())
        for j in range(complete.size()):
            group.push_back(complete[j].second)
            if j + 1 == complete.size() or complete[j + 1].first != complete[j].first:
                fit_banded_curves(&states[0], &job, &group, &out, &band, &unbanded)
                group.clear()
        for j in range(unbanded.size()):
            curve = get_curve(&job.curves, unbanded[j])
            fit_single_curve(&states[0], &job, &curve, &out, &isolated_rows)


def compute_spacings(rows, int degree, typical, min_loocv_bandwidth):
    cdef Curves curves = read_curves(rows)
    cdef double* gaps = get_writable_doubles(typical, curves.count)
    cdef double* bandwidths = get_writable_doubles(min_loocv_bandwidth, curves.count)
    cdef Spacing spacing
    cdef Curve curve
    cdef Py_ssize_t c
    with nogil:
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            gaps[c] = bandwidths[c] = NAN
            if curve.stats.status == OK:
                find_distinct_x(&curve, &spacing)
                gaps[c] = compute_typical_gap(&spacing)
                bandwidths[c] = compute_min_loocv_bandwidth(&spacing, degree)


def write_widest_gaps(rows, edges):
    cdef Curves curves = read_curves(rows)
    cdef Py_ssize_t c, gap_count = edges.shape[1]
    cdef double* out = get_writable_doubles(edges, 2 * gap_count * curves.count)
    cdef Spacing spacing
    cdef Curve curve
    with nogil:
        fill_array(out, 2 * gap_count * curves.count, NAN)
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status == OK:
                find_distinct_x(&curve, &spacing)
                find_widest_gaps(&spacing, gap_count, out + 2 * gap_count * c)


def write_window_centres(rows, spans, centres):
    cdef Curves curves = read_curves(rows)
    cdef Py_ssize_t c, i, k, first, window_count, centre_count = centres.shape[1]
    cdef const double* span = get_doubles(spans, curves.count)
    cdef double* out = get_writable_doubles(centres, centre_count * curves.count)
    cdef vector[double] x
    cdef Curve curve
    with nogil:
        fill_array(out, centre_count * curves.count, NAN)
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status != OK or span[c] != span[c]:
                continue
            x.clear()
            for i in range(curve.size):
                if get_weight(&curve, i) > 0:
                    x.push_back(curve.x[i])
            k = count_neighbors(span[c], curve.stats.n)
            window_count = curve.stats.n - k + 1
            for i in range(min(window_count, centre_count)):
                first = i * max(window_count, centre_count) // centre_count
                out[c * centre_count + i] = 0.5 * x[first] + 0.5 * x[first + k - 1]
