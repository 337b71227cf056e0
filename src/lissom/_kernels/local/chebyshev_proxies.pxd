"""Weighted source points, and their compression into proxies at Chebyshev nodes.

Any polynomial of degree below `order` has the same weighted sum over a run of rows as over
that many proxies at the run's Chebyshev points. A window's kernel is such a polynomial on
each side of its centre, so sums over proxies are exact.
"""

from libc.math cimport M_PI, cos
from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    load,
    load_padded,
    mask_first_lanes,
    reduce_sum,
    store,
    where,
)

cdef enum:
    MAX_PROXY_ORDER = 24
    CONDITIONING_DEGREE = 4


cdef struct IndexRange:
    Py_ssize_t start, stop


cdef struct WeightedRows:
    # Sorted rows. Their weight is w times robust, where those are not NULL.
    const double* x
    const double* y
    const double* w
    const double* robust
    Py_ssize_t first, end  # the range of rows that holds all the used ones
    double y_centre, y_unit, w_unit, inv_y_unit, inv_w_unit
    double x_tolerance  # a distance in x attributable to rounding


cdef struct Sources:
    # Each lies at anchor + offset: one number would round the proxies of a tight cluster.
    vector[double] anchor, offset, w, wy
    Py_ssize_t size


cdef struct ProxyCompressor:
    int order
    double node[MAX_PROXY_ORDER]
    double from_moment[MAX_PROXY_ORDER][MAX_PROXY_ORDER]


cdef inline void set_proxy_order(ProxyCompressor* compressor, int order) noexcept nogil:
    cdef double* row
    cdef int j, k
    compressor.order = order
    for j in range(MAX_PROXY_ORDER):
        compressor.node[j] = -cos(M_PI * (j + 0.5) / order) if j < order else 0
    for j in range(MAX_PROXY_ORDER):
        row = &compressor.from_moment[0][j]
        row[0], row[MAX_PROXY_ORDER] = 2.0 / order, 2.0 / order * compressor.node[j]
    for k in range(2, order):
        for j in range(MAX_PROXY_ORDER):
            compressor.from_moment[k][j] = (
                2 * compressor.node[j] * compressor.from_moment[k - 1][j]
                - compressor.from_moment[k - 2][j]
            )
    for j in range(MAX_PROXY_ORDER):
        compressor.from_moment[0][j] = 1.0 / order


cdef inline Py_ssize_t extend_sources(Sources* sources, Py_ssize_t count) except -1 nogil:
    """Append `count` uninitialised sources, with padding for SIMD stores. Return their index."""
    cdef size_t capacity = sources.size + count + MAX_PROXY_ORDER
    if sources.anchor.size() < capacity:
        sources.anchor.resize(2 * capacity)
        sources.offset.resize(2 * capacity)
        sources.w.resize(2 * capacity)
        sources.wy.resize(2 * capacity)
    sources.size += count
    return sources.size - count


cdef inline void store_sources(
    Sources* sources, Py_ssize_t i, Lanes anchor, Lanes offset, Lanes w, Lanes wy
) noexcept nogil:
    store(sources.anchor.data() + i, anchor)
    store(sources.offset.data() + i, offset)
    store(sources.w.data() + i, w)
    store(sources.wy.data() + i, wy)


cdef inline int add_source(Sources* sources, double x, double w, double wy) except -1 nogil:
    store_sources(sources, extend_sources(sources, 1), x, 0, w, wy)
    return 0


cdef inline void load_weighted_rows(
    const WeightedRows* data, Py_ssize_t i, Lanes* w, Lanes* wy
) noexcept nogil:
    """The scaled weight, and its product with the centred y, of the rows from i on."""
    cdef Py_ssize_t remaining = data.end - i
    cdef Lanes y = load_padded(data.y + i, remaining, 0)
    w[0] = where(y == y, data.inv_w_unit, 0)
    if data.w != NULL:
        w[0] *= load_padded(data.w + i, remaining, 0)
    if data.robust != NULL:
        w[0] *= load_padded(data.robust + i, remaining, 0)
    wy[0] = where(w[0] > 0, w[0] * ((y - data.y_centre) * data.inv_y_unit), 0)
    w[0] = where(w[0] > 0, w[0], 0)


cdef inline int add_rows(
    Sources* sources, const WeightedRows* rows, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    cdef WeightedRows data = rows[0]
    cdef Py_ssize_t i, index = extend_sources(sources, max(stop - start, 0)) - start
    cdef Lanes w = 0, wy = 0
    for i from start <= i < stop by LANE_COUNT:
        load_weighted_rows(&data, i, &w, &wy)
        store_sources(sources, index + i, load_padded(data.x + i, data.end - i, 0), 0, w, wy)
    return 0


cdef inline int add_sources(
    Sources* sources, const Sources* others, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    cdef Py_ssize_t i, index = extend_sources(sources, stop - start) - start
    for i from start <= i < stop by LANE_COUNT:
        store_sources(
            sources, index + i,
            load(others.anchor.const_data() + i), load(others.offset.const_data() + i),
            load(others.w.const_data() + i), load(others.wy.const_data() + i),
        )
    return 0


cdef inline double get_source_position(
    const Sources* sources, Py_ssize_t i, double origin
) noexcept nogil:
    return (sources.anchor[i] - origin) + sources.offset[i]


cdef inline bint is_well_conditioned(const double* moment, double weight_sum) noexcept nogil:
    """Whether the weight has a well-conditioned Gram matrix of low-degree polynomials.

    Otherwise, as with a few tight clusters, proxies in the empty space would cancel.
    """
    cdef double gram[CONDITIONING_DEGREE + 1][CONDITIONING_DEGREE + 1]
    cdef double factor
    cdef int i, j, k
    for i in range(CONDITIONING_DEGREE + 1):
        for j in range(i + 1):
            gram[i][j] = moment[i + j] + moment[i - j]
    for k in range(CONDITIONING_DEGREE + 1):
        if not gram[k][k] > 1e-3 * weight_sum:
            return False
        for i in range(k + 1, CONDITIONING_DEGREE + 1):
            factor = gram[i][k] / gram[k][k]
            for j in range(k + 1, i + 1):
                gram[i][j] -= factor * gram[j][k]
    return True


cdef struct ChebyshevTerm:
    # Some sources, and two successive Chebyshev polynomials at their scaled positions t.
    Lanes t, w, wy, previous, current


cdef inline ChebyshevTerm start_recurrence(
    const Sources* run, Py_ssize_t i, Py_ssize_t stop, double origin, double centre,
    double inv_radius,
) noexcept nogil:
    cdef ChebyshevTerm term
    term.t = (load(run.anchor.const_data() + i) - origin) + load(run.offset.const_data() + i)
    term.t = where(mask_first_lanes(stop - i), (term.t - centre) * inv_radius, 0)
    term.w = where(mask_first_lanes(stop - i), load(run.w.const_data() + i), 0)
    term.wy = where(mask_first_lanes(stop - i), load(run.wy.const_data() + i), 0)
    term.previous, term.current = term.t, 1
    return term


cdef inline void advance_recurrence(ChebyshevTerm* term) noexcept nogil:
    term.previous, term.current = term.current, (term.t + term.t) * term.current - term.previous


cdef inline double compute_moments(
    const Sources* run, Py_ssize_t start, Py_ssize_t stop, double origin, double centre,
    double inv_radius, int order, double* w_moments, double* wy_moments,
) noexcept nogil:
    """The Chebyshev moments of a run, and the sum of its absolute weights."""
    cdef Lanes sums_w[MAX_PROXY_ORDER]
    cdef Lanes sums_wy[MAX_PROXY_ORDER]
    cdef Lanes weight_sum = 0
    cdef ChebyshevTerm a, b
    cdef Py_ssize_t i
    cdef int k
    for k in range(order):
        sums_w[k] = sums_wy[k] = 0
    for i from start <= i < stop by 2 * LANE_COUNT:  # unrolled, for fewer stores
        a = start_recurrence(run, i, stop, origin, centre, inv_radius)
        b = start_recurrence(run, i + LANE_COUNT, stop, origin, centre, inv_radius)
        weight_sum += absolute(a.w) + absolute(b.w)
        for k in range(order):
            sums_w[k] = sums_w[k] + a.w * a.current + b.w * b.current
            sums_wy[k] = sums_wy[k] + a.wy * a.current + b.wy * b.current
            advance_recurrence(&a)
            advance_recurrence(&b)
    for k in range(order):
        w_moments[k], wy_moments[k] = reduce_sum(sums_w[k]), reduce_sum(sums_wy[k])
    return reduce_sum(weight_sum)


cdef inline int compress_sources(
    const ProxyCompressor* compressor, const Sources* run, Py_ssize_t start, Py_ssize_t stop,
    Sources* out,
) except -1 nogil:
    """Append to `out` sources with the moments of the run: proxies, if those are fewer."""
    cdef double w_moments[MAX_PROXY_ORDER]
    cdef double wy_moments[MAX_PROXY_ORDER]
    cdef int j, k, order = compressor.order
    while start < stop and run.w[start] == 0:
        start += 1
    while start < stop and run.w[stop - 1] == 0:
        stop -= 1
    if stop - start <= order:
        return add_sources(out, run, start, stop)
    cdef double origin = run.anchor[start]
    cdef double low = get_source_position(run, start, origin)
    cdef double high = get_source_position(run, stop - 1, origin)
    cdef double centre = 0.5 * (low + high), radius = 0.5 * (high - low)
    cdef double weight_sum, inv_radius = 1 / radius if radius > 1e-300 else 0
    if order == 12:  # the most common order, as a constant, keeps the sums in registers
        weight_sum = compute_moments(
            run, start, stop, origin, centre, inv_radius, 12, w_moments, wy_moments
        )
    else:
        weight_sum = compute_moments(
            run, start, stop, origin, centre, inv_radius, order, w_moments, wy_moments
        )
    if inv_radius == 0:
        store_sources(out, extend_sources(out, 1), origin, low, w_moments[0], wy_moments[0])
        return 0
    cdef Py_ssize_t index = start + 1
    if not is_well_conditioned(w_moments, weight_sum):
        while index < stop - 1 and get_source_position(run, index, origin) < centre:
            index += 1
        compress_sources(compressor, run, start, index, out)
        return compress_sources(compressor, run, index, stop, out)
    cdef Lanes w, wy, factor
    index = extend_sources(out, order)
    for j from 0 <= j < order by LANE_COUNT:
        w = wy = 0
        for k in range(order):
            factor = load(&compressor.from_moment[k][j])
            w += factor * w_moments[k]
            wy += factor * wy_moments[k]
        store_sources(out, index + j, origin, centre + radius * load(&compressor.node[j]), w, wy)
    return 0
