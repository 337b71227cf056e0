"""Fits at a range of centres from a list of sources, and caches compressed blocks of rows."""

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, any_lane, minimum, where
from lissom._kernels.enums cimport GAUSSIAN, UNIFORM
from lissom._kernels.local.chebyshev_proxies cimport (
    IndexRange,
    Sources,
    add_rows,
    add_sources,
    compress_sources,
    get_source_position,
)
from lissom._kernels.local.degenerate_windows cimport fit_degenerate_windows
from lissom._kernels.local.normal_equations cimport (
    LDLFactors,
    NormalEquations,
    Triple,
    Windows,
    compute_estimates,
    compute_kernel_weight,
    factorise_ldl,
    is_ill_conditioned,
    is_rounding_dominated,
    pivot_basis,
    sum_centred_equations,
    sum_equations,
)
from lissom._kernels.local.rejected_windows cimport fit_depleted_windows
from lissom._kernels.local.workspace cimport LocalWorkspace, get_windows, store_estimates

cdef enum:
    BLOCK_ROWS = 256


cdef inline int fit_lanes(
    LocalWorkspace* state, Py_ssize_t q, Py_ssize_t count, IndexRange near
) except -1 nogil:
    """Fit at the centres from q on, from the range `near` of `state.sources`."""
    cdef Windows window = get_windows(state, q, count)
    cdef NormalEquations sums = sum_centred_equations(
        state.options, &state.sources, near.start, near.stop, window
    )
    cdef LDLFactors factors = factorise_ldl(&sums, state.options.degree)
    cdef Lanes degenerate = 0, min_weight = 0
    cdef int kernel = state.options.kernel
    if kernel == GAUSSIAN:
        degenerate = flag_gaussian_tails(state, &factors, window.h)
    if any_lane(where(is_ill_conditioned(&factors), degenerate, 1) == 0):
        pivot_basis(state.options, &state.sources, near.start, near.stop, &window)
        sums = sum_equations(state.options, &state.sources, near.start, near.stop, window)
        factors = factorise_ldl(&sums, state.options.degree)
        degenerate = where(factors.pivot_ratio > 1e-13, degenerate, 1)
        if kernel == GAUSSIAN:
            degenerate += flag_gaussian_tails(state, &factors, window.h)
    cdef Triple result = compute_estimates(
        state.options, &state.sources, near.start, near.stop, &window, &sums, &factors
    )
    cdef double tolerance = state.data.x_tolerance
    cdef Lanes h = minimum(window.h, state.width)
    degenerate = where(is_rounding_dominated(&factors, &sums, h, tolerance), 1, degenerate)
    if kernel < UNIFORM:  # ignore rows that are inside the window only by rounding
        min_weight = 100 * compute_kernel_weight(kernel, window.h - tolerance, &window)
        degenerate = where(sums.g00 > min_weight, degenerate, 1)
    if state.has_rejections and kernel != GAUSSIAN and not state.options.leave_one_out:
        fit_depleted_windows(
            state, near, &window, &sums, &factors, min_weight, &degenerate, &result
        )
    if any_lane(degenerate > 0):
        fit_degenerate_windows(state, get_windows(state, q, count), degenerate, &result)
    store_estimates(state, q, count, result)
    return check_interrupt(&state.work, near.stop - near.start)


cdef inline Lanes flag_gaussian_tails(
    const LocalWorkspace* state, const LDLFactors* f, Lanes h
) noexcept nogil:
    """1 where the rows beyond the near sources could matter, else 0."""
    cdef double weight_sum = state.w_total
    return where(
        1e-8 * weight_sum * f.inv_pivot.first
        + 1e-14 * weight_sum * h * h * f.inv_pivot.second
        + 1e-22 * weight_sum * h * h * h * h * f.inv_pivot.third <= 1,
        0, 1,
    )


cdef inline void advance_range(
    const Sources* sources, IndexRange* span, double first, double first_h, double last,
    double last_h,
) noexcept nogil:
    """Advance a range of sources to cover the windows from one centre to another."""
    while span.start < sources.size and get_source_position(sources, span.start, first) < -first_h:
        span.start += 1
    span.stop = max(span.start, span.stop)
    while span.stop < sources.size and get_source_position(sources, span.stop, last) <= last_h:
        span.stop += 1


cdef inline int fit_centre_range(
    LocalWorkspace* state, IndexRange centres, double radius, IndexRange* near
) except -1 nogil:
    """Fit from `state.sources` within `radius` half widths. `near` advances over them."""
    cdef Py_ssize_t q, last
    cdef const double* x = state.x.data()
    cdef const double* h = state.h.data()
    for q from centres.start <= q < centres.stop by LANE_COUNT:
        last = min(q + LANE_COUNT, centres.stop) - 1
        advance_range(&state.sources, near, x[q], radius * h[q], x[last], radius * h[last])
        fit_lanes(state, q, centres.stop - q, near[0])
    return 0


cdef inline int add_block(LocalWorkspace* state, Sources* out, Py_ssize_t block) except -1 nogil:
    """Add a whole block of rows. It is compressed on first use."""
    cdef IndexRange* cached = &state.block_ranges[block]
    if cached.start < 0:
        state.chunk.size = 0
        add_rows(&state.chunk, &state.data, block * BLOCK_ROWS, (block + 1) * BLOCK_ROWS)
        cached.start = state.blocks.size
        compress_sources(&state.compressor, &state.chunk, 0, BLOCK_ROWS, &state.blocks)
        cached.stop = state.blocks.size
        check_interrupt(&state.work, BLOCK_ROWS // 8)
    return add_sources(out, &state.blocks, cached.start, cached.stop)


cdef inline int add_run(
    LocalWorkspace* state, Sources* out, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Add rows, compressed where they fill a block."""
    cdef Py_ssize_t block, first = (start + BLOCK_ROWS - 1) // BLOCK_ROWS, last = stop // BLOCK_ROWS
    if first >= last:
        return add_rows(out, &state.data, start, stop)
    add_rows(out, &state.data, start, first * BLOCK_ROWS)
    for block in range(first, last):
        add_block(state, out, block)
    return add_rows(out, &state.data, last * BLOCK_ROWS, stop)
