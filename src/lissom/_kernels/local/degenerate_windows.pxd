"""The fallback for windows that the shared sources do not determine accurately.

It pools the rows whose x differ only by rounding, and widens a window with too few distinct x.
Large windows come from a tree of compressed runs, so the fallback too takes about linear time.
"""

from libc.math cimport INFINITY, NAN, fabs, log, sqrt

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.query_points cimport find_lower_bound
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, get_lane, set_lane
from lissom._kernels.enums cimport GAUSSIAN, UNIFORM
from lissom._kernels.local.chebyshev_proxies cimport (
    IndexRange,
    Sources,
    add_source,
    add_sources,
    compress_sources,
    load_weighted_rows,
)
from lissom._kernels.local.normal_equations cimport (
    LDLFactors,
    NormalEquations,
    Triple,
    Windows,
    compute_estimates,
    factorise_ldl,
    pivot_basis,
    sum_equations,
)
from lissom._kernels.local.workspace cimport LocalWorkspace, PooledNode

cdef enum:
    MAX_DIRECT_SOURCES = 128  # a window with more pooled sources is compressed


cdef struct Neighbours:
    Py_ssize_t start, stop  # a range of the pooled sources
    Py_ssize_t centre  # the source at the centre, or -1
    double nearest, required, next  # distances to the first, last required and next source


cdef inline int pool_rows(LocalWorkspace* state) except -1 nogil:
    cdef Sources* pooled = &state.pooled
    cdef Lanes w = 0, wy = 0
    cdef double x_tolerance = state.data.x_tolerance
    cdef Py_ssize_t i, k
    for i from state.data.first <= i < state.data.end by LANE_COUNT:
        load_weighted_rows(&state.data, i, &w, &wy)
        for k in range(min(state.data.end - i, <Py_ssize_t>LANE_COUNT)):
            if get_lane(w, k) == 0:
                continue
            if pooled.size and state.data.x[i + k] - pooled.anchor[pooled.size - 1] <= x_tolerance:
                pooled.w[pooled.size - 1] += get_lane(w, k)
                pooled.wy[pooled.size - 1] += get_lane(wy, k)
            else:
                add_source(pooled, state.data.x[i + k], get_lane(w, k), get_lane(wy, k))
    state.nodes.assign(1, PooledNode(IndexRange(0, pooled.size), IndexRange(0, 0), 0))
    state.node_proxies.size = 0
    return 0


cdef inline Neighbours find_neighbours(const LocalWorkspace* state, double centre) noexcept nogil:
    """The fewest nearest distinct x that determine a fit. Equidistant x are added together."""
    cdef const double* x = state.pooled.anchor.const_data()
    cdef Py_ssize_t size = state.pooled.size
    cdef Neighbours near
    cdef double left, right, x_tolerance = state.data.x_tolerance
    near.start = near.stop = find_lower_bound(x, 0, size, centre, -x_tolerance)
    near.centre = near.start if near.start < size and x[near.start] - centre <= x_tolerance else -1
    cdef bint skipped = state.options.leave_one_out and near.centre >= 0
    near.stop += skipped
    near.nearest = near.required = INFINITY
    while True:
        left = centre - x[near.start - 1] if near.start > 0 else INFINITY
        right = fabs(x[near.stop] - centre) if near.stop < size else INFINITY
        near.next = min(left, right)
        if near.next == INFINITY or near.stop - near.start - skipped > state.options.degree:
            return near
        near.required, near.nearest = near.next, min(near.nearest, near.next)
        near.start -= left < INFINITY and left <= near.required + x_tolerance
        near.stop += right < INFINITY and right <= near.required + x_tolerance


cdef inline void widen_window(
    const LocalWorkspace* state, Neighbours* near, Windows* window, int k
) noexcept nogil:
    """Widen the window in lane k minimally, and set the range that it covers."""
    cdef const double* x = state.pooled.anchor.const_data()
    cdef double centre = x[near.centre] if near.centre >= 0 else get_lane(window.x, k)
    cdef double h = get_lane(window.h, k), x_tolerance = state.data.x_tolerance, radius = h, spread
    if state.options.kernel == GAUSSIAN:
        # The smallest weight that is needed, times powers of x, must not underflow.
        spread = (near.required - near.nearest) * (near.required + near.nearest)
        h = max(h, sqrt(spread / (800 + 6 * min(log(state.width), 0.0))), 1e-100 * state.width)
        radius = sqrt(near.required * near.required + 2 * (42 + 25 * state.options.degree) * h * h)
        if near.centre < 0 or state.options.leave_one_out:
            set_lane(&window.nearest, k, near.nearest)
    if (
        state.options.kernel == GAUSSIAN or state.options.leave_one_out
        or near.required + x_tolerance < h
    ):
        near.centre = -1  # the window needs no widening
    elif state.options.kernel == UNIFORM:
        h = near.required + 3 * x_tolerance
    else:
        h = near.next if near.next < INFINITY else 2 * near.required + 3 * x_tolerance
    near.start = min(near.start, find_lower_bound(x, 0, state.pooled.size, centre, -radius))
    near.stop = max(near.stop, find_lower_bound(x, 0, state.pooled.size, centre, radius))
    set_lane(&window.x, k, centre)
    set_lane(&window.h, k, h)
    set_lane(&window.inv_h, k, 1 / max(h, 1e-300))


cdef inline bint is_kernel_polynomial(
    const LocalWorkspace* state, double low, double high, double h, double required
) noexcept nogil:
    """Whether the kernel is a polynomial, to rounding, between two offsets from its centre."""
    cdef double near = max(low, -high, 0.0) / h, far = max(high, -low) / h
    if state.options.kernel != GAUSSIAN:
        return near > 0 and far <= 1
    if state.options.leave_one_out and near == 0:
        return False
    # The exponent may vary more where the weight is small beside that of the required sources.
    cdef double decay = max((near - required / h) * (near + required / h), 0.0)
    return high - low <= 0.7 * h and (far - near) * (far + near) <= 4 + 0.5 * decay


cdef inline int gather_node(
    LocalWorkspace* state, Py_ssize_t index, const Neighbours* near, const Windows* window
) except -1 nogil:
    """Append to `state.gathered` the sources of a node that any lane's window covers."""
    cdef PooledNode* node = &state.nodes[index]
    cdef IndexRange rows = node.rows
    cdef const double* x = state.pooled.anchor.const_data()
    cdef double centre, low = x[rows.start], high = x[rows.stop - 1]
    cdef bint is_covered = False, is_compressible = True
    cdef int k
    for k in range(LANE_COUNT):
        if near[k].start < rows.stop and rows.start < near[k].stop:
            is_covered, centre = True, get_lane(window.x, k)
            is_compressible &= is_kernel_polynomial(
                state, low - centre, high - centre, get_lane(window.h, k), near[k].required
            )
    if not is_covered:
        return 0
    if rows.stop - rows.start <= state.compressor.order:
        return add_sources(&state.gathered, &state.pooled, rows.start, rows.stop)
    if is_compressible:
        if node.proxies.stop == 0:
            node.proxies.start = state.node_proxies.size
            compress_sources(
                &state.compressor, &state.pooled, rows.start, rows.stop, &state.node_proxies
            )
            node.proxies.stop = state.node_proxies.size
        return add_sources(
            &state.gathered, &state.node_proxies, node.proxies.start, node.proxies.stop
        )
    cdef Py_ssize_t middle, child = node.first_child
    if child == 0:  # split in x, so that a wide gap soon lies between nodes
        child = node.first_child = state.nodes.size()
        middle = find_lower_bound(x, rows.start + 1, rows.stop - 1, low, 0.5 * (high - low))
        state.nodes.push_back(PooledNode(IndexRange(rows.start, middle), IndexRange(0, 0), 0))
        state.nodes.push_back(PooledNode(IndexRange(middle, rows.stop), IndexRange(0, 0), 0))
    gather_node(state, child, near, window)
    return gather_node(state, child + 1, near, window)


cdef inline int fit_degenerate_windows(
    LocalWorkspace* state, Windows window, Lanes degenerate, Triple* result
) except -1 nogil:
    """Write the estimates of the lanes where `degenerate` is not 0."""
    cdef Neighbours near[LANE_COUNT]
    cdef Py_ssize_t start = state.data.end, stop = 0
    cdef int k
    if state.pooled.size == 0:
        pool_rows(state)
    for k in range(LANE_COUNT):
        near[k].start = near[k].stop = 0
        if get_lane(degenerate, k):
            near[k] = find_neighbours(state, get_lane(window.x, k))
            widen_window(state, &near[k], &window, k)
            start, stop = min(start, near[k].start), max(stop, near[k].stop)
    cdef const Sources* sources = &state.pooled
    if stop - start > MAX_DIRECT_SOURCES:
        state.gathered.size = 0
        gather_node(state, 0, near, &window)
        sources, start, stop = &state.gathered, 0, state.gathered.size
    # A curve with too few distinct x gets the highest degree that they determine.
    cdef int degree = state.options.degree
    if not state.options.leave_one_out:
        state.options.degree = min(degree, state.pooled.size - 1)
    pivot_basis(state.options, sources, start, stop, &window)
    cdef NormalEquations sums = sum_equations(state.options, sources, start, stop, window)
    cdef LDLFactors factors = factorise_ldl(&sums, state.options.degree)
    cdef Triple widened = compute_estimates(
        state.options, sources, start, stop, &window, &sums, &factors
    )
    state.options.degree = degree
    for k in range(LANE_COUNT):
        if get_lane(degenerate, k):
            set_lane(
                &result.first, k,
                get_lane(widened.first, k) if get_lane(factors.pivot_ratio, k) > 0 else NAN,
            )
            set_lane(&result.second, k, get_lane(widened.second, k))
            set_lane(&result.third, k, get_lane(widened.third, k))
            if near[k].centre >= 0 and state.options.nu == 0:
                use_centre_mean(state, near[k].centre, result, k)
    return check_interrupt(&state.work, stop - start)


cdef inline void use_centre_mean(
    const LocalWorkspace* state, Py_ssize_t centre, Triple* result, int k
) noexcept nogil:
    """Use the mean of the rows at the centre. Only derivatives need the widened window."""
    cdef double inv_w = 1 / state.pooled.w[centre]
    if state.options.variances:
        set_lane(&result.first, k, inv_w)
    else:
        set_lane(&result.first, k, state.pooled.wy[centre] * inv_w)
        set_lane(&result.third, k, inv_w)
