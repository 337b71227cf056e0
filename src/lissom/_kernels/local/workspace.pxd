"""The state of one curve's local regression: its rows, centres, half widths and estimates."""

from libc.math cimport NAN, floor
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    floor_power_of_two,
    get_lane,
    load,
    maximum,
    store_partial,
)
from lissom._kernels.enums cimport GAUSSIAN, UNIFORM
from lissom._kernels.local.chebyshev_proxies cimport (
    MAX_PROXY_ORDER,
    IndexRange,
    ProxyCompressor,
    Sources,
    WeightedRows,
    set_proxy_order,
)
from lissom._kernels.local.core_extension cimport CoreExtension
from lissom._kernels.local.normal_equations cimport (
    LocalFitOptions,
    Triple,
    Windows,
    get_kernel_degree,
)

cdef enum:
    MAX_TREE_DEPTH = 48  # bisections of the centres


cdef struct PooledNode:
    IndexRange rows  # of the pooled sources
    IndexRange proxies  # in `node_proxies`; empty until first used
    Py_ssize_t first_child  # 0 until first used


cdef struct LocalWorkspace:
    LocalFitOptions options
    ProxyCompressor compressor
    WeightedRows data
    double w_total, width
    Py_ssize_t count  # of centres
    vector[double] x, h  # the distinct centres, ascending, and their half widths
    vector[double] first, second, third  # their estimates
    vector[double] used_x
    Sources cores[MAX_TREE_DEPTH][2]
    CoreExtension extensions[2]
    Sources chunk, mixed, sources
    Sources blocks
    vector[IndexRange] block_ranges  # each block's sources in `blocks`
    Sources pooled  # the distinct x that have weight; empty until a degenerate window needs them
    vector[PooledNode] nodes  # a binary tree over `pooled`
    Sources node_proxies, gathered
    bint has_rejections  # whether a robust weight of 0 marks a rejected row
    vector[double] rejected_x  # empty until a depleted window needs them
    IndexRange adjacent_rows  # of the last depleted window
    Py_ssize_t work


cdef inline void set_options(LocalWorkspace* state, LocalFitOptions options) noexcept nogil:
    cdef int powers = 2 if options.variances else 1
    state.options = options
    state.work = 0
    if options.kernel == GAUSSIAN:
        set_proxy_order(&state.compressor, 20)
    else:
        set_proxy_order(
            &state.compressor,
            max(powers * get_kernel_degree(options.kernel) + 2 * options.degree + 1, 9),
        )


cdef inline WeightedRows read_weighted_rows(
    const Curve* curve, const double* robust
) noexcept nogil:
    cdef WeightedRows data
    data.x, data.y, data.w = curve.x, curve.y, curve.w
    data.robust = robust + curve.start if robust != NULL else NULL
    data.first, data.end = 0, curve.size
    while get_weight(curve, data.first) == 0:
        data.first += 1
    while get_weight(curve, data.end - 1) == 0:
        data.end -= 1
    # The end of the range that is nearest to 0: one huge y must not absorb the others in rounding.
    data.y_centre = min(max(curve.stats.y_min, 0.0), curve.stats.y_max)
    data.y_unit = get_lane(floor_power_of_two(curve.stats.y_max - curve.stats.y_min), 0)
    data.x_tolerance = min(
        1e-15 * max(-curve.stats.x_min, curve.stats.x_max),
        1e-9 * (curve.stats.x_max - curve.stats.x_min),
    )
    data.w_unit = get_lane(floor_power_of_two(curve.stats.w_max), 0)
    data.inv_y_unit, data.inv_w_unit = 1 / data.y_unit, 1 / data.w_unit
    return data


cdef inline int set_centres(
    LocalWorkspace* state, const Curve* curve, const double* x, Py_ssize_t count
) except -1 nogil:
    """The distinct values of an ascending x, clamped to [x_min, x_max]. NaN counts as the last."""
    cdef double low = curve.stats.x_min, high = curve.stats.x_max, clamped, last = NAN
    cdef Py_ssize_t i, distinct = 0
    cdef size_t capacity = count + MAX_PROXY_ORDER  # interpolation nodes follow the centres
    if state.x.size() < capacity:
        state.x.resize(capacity)
        state.h.resize(capacity)
        state.first.resize(capacity)
        state.second.resize(capacity)
        state.third.resize(capacity)
    cdef double* centres = state.x.data()
    for i in range(count):
        centres[distinct] = clamped = clamp_to_range(x[i], low, high)
        distinct += clamped != last
        last = clamped
    state.count = distinct
    return 0


cdef inline double clamp_to_range(double x, double low, double high) noexcept nogil:
    cdef double capped = x if x < high else high
    return capped if capped > low else low


cdef inline Py_ssize_t count_neighbors(double span, Py_ssize_t n) noexcept nogil:
    return min(max(<Py_ssize_t>floor(span * n + 1e-7), 1), n)


cdef inline int set_half_widths(
    LocalWorkspace* state, const Curve* curve, double setting, bint by_span
) except -1 nogil:
    """The bandwidth; or, for a span, the distance to the k-th nearest row."""
    cdef Py_ssize_t i, q, half, first = 0, n = curve.stats.n
    cdef const double* centres = state.x.data()
    cdef double* h = state.h.data()
    cdef const double* x = curve.x + state.data.first
    # The edge of a uniform window belongs to it, also where rounding has moved a row.
    cdef double margin = state.data.x_tolerance if state.options.kernel == UNIFORM else 0
    if not by_span:
        for q in range(state.count):
            h[q] = min(setting, 1e20 * (curve.stats.x_max - curve.stats.x_min)) + margin
        return 0
    if state.data.end - state.data.first > n:
        state.used_x.resize(n + 1)
        for i in range(state.data.first, state.data.end):
            state.used_x[first] = curve.x[i]
            first += get_weight(curve, i) > 0
        x = state.used_x.data()
    cdef Py_ssize_t k = count_neighbors(setting, n)
    cdef Py_ssize_t starts[8]
    cdef Py_ssize_t size, last, low = 0
    cdef int j
    # The nearest rows start at the first i where row i + k is no nearer than row i. Eight
    # centres bisect together, below a bound from an exponential search for the last.
    for q from 0 <= q < state.count by 8:
        last, size = min(q + 7, state.count - 1), 16
        while low + size <= n - k and should_advance_window(x, low + size - 1, k, centres[last]):
            size *= 2
        size = min(size, n - k + 1 - low)
        for j in range(8):
            starts[j] = low
        while size > 1:
            half = size >> 1
            for j in range(8):
                starts[j] += half & -<Py_ssize_t>should_advance_window(
                    x, starts[j] + half - 1, k, centres[min(q + j, last)]
                )
            size -= half
        for j in range(last - q + 1):
            h[q + j] = max(centres[q + j] - x[starts[j]], x[starts[j] + k - 1] - centres[q + j])
            h[q + j] += margin
        low = starts[7]
    return 0


cdef inline bint should_advance_window(
    const double* x, Py_ssize_t i, Py_ssize_t k, double centre
) noexcept nogil:
    return x[i + k] - centre < centre - x[i]


cdef inline Windows get_windows(
    const LocalWorkspace* state, Py_ssize_t q, Py_ssize_t remaining
) noexcept nogil:
    """The windows of the centres from q on. Lanes beyond `remaining` repeat the last."""
    cdef Windows window
    cdef double x[LANE_COUNT]
    cdef double h[LANE_COUNT]
    cdef int k
    if remaining >= LANE_COUNT:
        window.x, window.h = load(state.x.const_data() + q), load(state.h.const_data() + q)
    else:
        for k in range(LANE_COUNT):
            x[k], h[k] = state.x[q + min(k, remaining - 1)], state.h[q + min(k, remaining - 1)]
        window.x, window.h = load(x), load(h)
    window.inv_h = 1 / maximum(window.h, 1e-300)
    window.nearest, window.a, window.b = 0, window.x, window.x
    return window


cdef inline void store_estimates(
    LocalWorkspace* state, Py_ssize_t q, Py_ssize_t remaining, Triple result
) noexcept nogil:
    store_partial(state.first.data() + q, remaining, result.first)
    store_partial(state.second.data() + q, remaining, result.second)
    store_partial(state.third.data() + q, remaining, result.third)
