"""Fits at all centres of a curve by divide and conquer, with a few dozen sources for each.

Neighbouring windows share most of their rows. For a range of centres, the rows that lie
left of all of them and inside all their windows are one core; the right has another. Each
half of the range inherits the compressed cores, and adds the rows that its centres share. Once
the rows that remain are few beside the cores, those are extended instead of compressed again.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, nextafter

from lissom._kernels.core.query_points cimport find_lower_bound
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, reduce_sum, where
from lissom._kernels.enums cimport GAUSSIAN, UNIFORM
from lissom._kernels.local.chebyshev_proxies cimport (
    IndexRange,
    Sources,
    add_rows,
    add_sources,
    compress_sources,
)
from lissom._kernels.local.core_extension cimport (
    is_extensible,
    tabulate_extensions,
    write_extended_weights,
)
from lissom._kernels.local.gaussian_boxes cimport fit_gaussian_centres
from lissom._kernels.local.window_fit cimport BLOCK_ROWS, add_run, fit_centre_range, fit_lanes
from lissom._kernels.local.workspace cimport LocalWorkspace

cdef enum:
    MIN_CORE_ROWS = 40
    NEARBY_ROWS = 16
    OUTER_PER_LANE = 16  # rows outside the cores that a range of centres may sum one by one
    MAX_EXTENSION_ROWS = 1000  # outside the cores; their tables fit in the L2 cache
    MAX_EXTENSION_ROWS_PER_CENTRE = 8


cdef struct WindowBounds:
    IndexRange left, right  # a window's rows on each side of its centre


cdef inline Py_ssize_t find_nearby_bound(
    const double* x, Py_ssize_t start, Py_ssize_t stop, double origin, double bound
) noexcept nogil:
    """`find_lower_bound`, without a bisection if the result is near `start`."""
    cdef Lanes count = 0
    cdef Py_ssize_t i
    if stop - start < NEARBY_ROWS or x[start + NEARBY_ROWS - 1] - origin < bound:
        return find_lower_bound(x, start, stop, origin, bound)
    for i from 0 <= i < NEARBY_ROWS by LANE_COUNT:
        count += where(load(x + start + i) - origin < bound, 1, 0)
    return start + <Py_ssize_t>reduce_sum(count)


cdef inline WindowBounds find_window_bounds(
    const LocalWorkspace* state, Py_ssize_t q, WindowBounds low, WindowBounds high
) noexcept nogil:
    """The rows of centre q's window, whose ends lie between those of two others."""
    cdef const double* x = state.data.x
    cdef double centre = state.x[q], h = state.h[q]
    cdef bint closed = state.options.kernel == UNIFORM
    cdef double above = nextafter(h, INFINITY) if closed else h
    # An open window starts at the next number above -h. `nextafter` is a slow library call.
    cdef double below = -h if closed else -h * (1 - 0.5 * DBL_EPSILON) if h > 0 else 5e-324
    cdef WindowBounds bounds
    bounds.left.stop = find_nearby_bound(x, low.left.stop, high.left.stop, centre, 0)
    bounds.right.start = find_nearby_bound(x, low.right.start, high.right.start, centre, 5e-324)
    bounds.left.start = min(
        find_nearby_bound(x, low.left.start, high.left.start, centre, below), bounds.left.stop
    )
    bounds.right.stop = max(
        find_nearby_bound(x, low.right.stop, high.right.stop, centre, above), bounds.right.start
    )
    return bounds


cdef inline int compress_core(
    LocalWorkspace* state, int depth, int side, IndexRange inherited, IndexRange* core
) except -1 nogil:
    """Compress the rows of `core`, or empty it if they are too few."""
    cdef Sources* out = &state.cores[depth][side]
    cdef const Sources* parent = &state.cores[depth - 1][side]
    out.size = state.mixed.size = 0
    if core.stop - core.start < MIN_CORE_ROWS:
        core[0] = IndexRange(0, 0)
        return 0
    if inherited.stop == 0:
        add_run(state, &state.mixed, core.start, core.stop)
    else:
        core[0] = IndexRange(min(core.start, inherited.start), max(core.stop, inherited.stop))
        add_run(state, &state.mixed, core.start, inherited.start)
        add_sources(&state.mixed, parent, 0, parent.size)
        add_run(state, &state.mixed, inherited.stop, core.stop)
    return compress_sources(&state.compressor, &state.mixed, 0, state.mixed.size, out)


cdef inline int gather_window(
    LocalWorkspace* state, int depth, IndexRange rows, IndexRange* cores
) except -1 nogil:
    cdef int side
    state.sources.size = 0
    for side in range(2):
        if cores[side].stop:
            add_rows(&state.sources, &state.data, rows.start, cores[side].start)
            add_sources(&state.sources, &state.cores[depth][side], 0, state.cores[depth][side].size)
            rows.start = cores[side].stop
    return add_rows(&state.sources, &state.data, rows.start, rows.stop)


cdef inline bint prepare_extensions(
    LocalWorkspace* state, int depth, WindowBounds first, WindowBounds last, const IndexRange* cores
) except -1 nogil:
    """Tabulate the extensions of both cores to all the windows; false if either is inaccurate."""
    cdef const Sources* proxies = state.cores[depth]
    cdef const double* x = state.data.x
    cdef IndexRange rows[2]
    cdef int side
    rows[0] = IndexRange(first.left.start, last.left.stop)
    rows[1] = IndexRange(first.right.start, last.right.stop)
    for side in range(2):
        if not cores[side].stop or not is_extensible(
            &proxies[side], state.compressor.order, x[rows[side].start], x[rows[side].stop - 1]
        ):
            return False
    for side in range(2):
        if not tabulate_extensions(
            &state.extensions[side], &state.data, &proxies[side], cores[side], rows[side]
        ):
            return False
    return True


cdef inline int fit_from_extensions(
    LocalWorkspace* state, int depth, IndexRange centres, WindowBounds first, WindowBounds last
) except -1 nogil:
    """Each vector of centres extends the cores to the rows that it shares with the next."""
    cdef Sources* sources = &state.sources
    cdef const Sources* proxies = state.cores[depth]
    cdef Py_ssize_t q, order = state.compressor.order
    cdef WindowBounds following
    sources.size = 0
    add_sources(sources, &proxies[0], 0, order)
    add_sources(sources, &proxies[1], 0, order)
    for q from centres.start <= q < centres.stop by LANE_COUNT:
        following = find_window_bounds(state, min(q + LANE_COUNT, centres.stop - 1), first, last)
        write_extended_weights(
            &state.extensions[0], &proxies[0], IndexRange(following.left.start, first.left.stop),
            sources.w.data(), sources.wy.data(),
        )
        write_extended_weights(
            &state.extensions[1], &proxies[1], IndexRange(following.right.start, first.right.stop),
            sources.w.data() + order, sources.wy.data() + order,
        )
        sources.size = 2 * order
        add_rows(sources, &state.data, first.left.start, following.left.start)
        add_rows(sources, &state.data, first.left.stop, following.right.start)
        add_rows(sources, &state.data, first.right.stop, following.right.stop)
        fit_lanes(state, q, centres.stop - q, IndexRange(0, sources.size))
        first = following
    return 0


cdef inline int fit_subtree(
    LocalWorkspace* state, int depth, IndexRange centres, WindowBounds first, WindowBounds last,
    const IndexRange* inherited,
) except -1 nogil:
    cdef IndexRange rows = IndexRange(first.left.start, last.right.stop), near = IndexRange(0, 0)
    cdef IndexRange cores[2]
    cdef Py_ssize_t count = centres.stop - centres.start, outer_count = rows.stop - rows.start
    cdef int side
    cores[0], cores[1] = IndexRange(last.left.start, first.left.stop), IndexRange(
        last.right.start, first.right.stop
    )
    for side in range(2):
        outer_count -= max(cores[side].stop - cores[side].start, 0)
        compress_core(state, depth, side, inherited[side], &cores[side])
    if (
        count == 1
        or outer_count
        <= OUTER_PER_LANE * max(<int>LANE_COUNT, 4) * (4 if count <= LANE_COUNT else 1)
    ):
        gather_window(state, depth, rows, cores)
        return fit_centre_range(state, centres, 1, &near)
    if (
        outer_count <= min(MAX_EXTENSION_ROWS_PER_CENTRE * count, <Py_ssize_t>MAX_EXTENSION_ROWS)
        and prepare_extensions(state, depth, first, last, cores)
    ):
        return fit_from_extensions(state, depth, centres, first, last)
    cdef Py_ssize_t half = (
        (count + LANE_COUNT) // (2 * LANE_COUNT) * LANE_COUNT if count > LANE_COUNT else count // 2
    )
    cdef Py_ssize_t middle = centres.start + half
    fit_subtree(
        state, depth + 1, IndexRange(centres.start, middle), first,
        find_window_bounds(state, middle - 1, first, last), cores,
    )
    return fit_subtree(
        state, depth + 1, IndexRange(middle, centres.stop),
        find_window_bounds(state, middle, first, last), last, cores,
    )


cdef inline int fit_all_centres(LocalWorkspace* state) except -1 nogil:
    cdef IndexRange low = IndexRange(state.data.first, state.data.first)
    cdef IndexRange high = IndexRange(state.data.end, state.data.end)
    cdef WindowBounds lowest, highest
    cdef IndexRange empty[2]
    state.pooled.size = state.blocks.size = 0
    state.rejected_x.clear()
    state.adjacent_rows = IndexRange(0, 0)
    state.block_ranges.assign(state.data.end // BLOCK_ROWS, IndexRange(-1, -1))
    if state.count == 0:
        return 0
    if state.options.kernel == GAUSSIAN:
        return fit_gaussian_centres(state)
    lowest.left = lowest.right = low
    highest.left = highest.right = high
    empty[0] = empty[1] = IndexRange(0, 0)
    lowest = find_window_bounds(state, 0, lowest, highest)
    highest = find_window_bounds(state, state.count - 1, lowest, highest)
    return fit_subtree(state, 1, IndexRange(0, state.count), lowest, highest, empty)
