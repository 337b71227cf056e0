"""The LOWESS fallback for windows in which most or all rows have the robust weight 0.

A line through the few rows that remain would extrapolate. As in Cleveland's program and R's
`lowess`, the fit there is the weighted mean, or the data if no row remains.
"""

from libcpp.vector cimport vector

from lissom._kernels.core.query_points cimport find_lower_bound
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, any_lane, get_lane, set_lane, where
from lissom._kernels.local.chebyshev_proxies cimport IndexRange, WeightedRows
from lissom._kernels.local.normal_equations cimport (
    LDLFactors,
    LocalFitOptions,
    NormalEquations,
    Triple,
    Windows,
    compute_estimates,
    factorise_ldl,
)
from lissom._kernels.local.workspace cimport LocalWorkspace


cdef inline bint is_used(const WeightedRows* data, Py_ssize_t i) noexcept nogil:
    return data.y[i] == data.y[i] and (data.w == NULL or data.w[i] > 0)


cdef inline int has_rejected_row(LocalWorkspace* state, double centre, double h) except -1 nogil:
    cdef const WeightedRows* data = &state.data
    cdef vector[double]* rejected_x = &state.rejected_x
    cdef Py_ssize_t i
    if rejected_x.empty():
        for i in range(data.first, data.end):
            if data.robust[i] == 0 and is_used(data, i):
                rejected_x.push_back(data.x[i])
        rejected_x.push_back(centre + 1e300)  # a sentinel
    h = max(h - 2 * data.x_tolerance, 5e-324)
    i = find_lower_bound(rejected_x.data(), 0, rejected_x.size() - 1, centre, -h)
    return rejected_x[0][i] - centre < h


cdef inline void find_adjacent_rows(
    const WeightedRows* data, double x, IndexRange* rows
) noexcept nogil:
    """Set `rows` to the used rows on both sides of x. Centres in one gap share the search."""
    if rows.stop and data.x[rows.start] < x <= data.x[rows.stop - 1]:
        return
    cdef Py_ssize_t right = find_lower_bound(data.x, data.first, data.end - 1, x, 0)
    while not is_used(data, right):
        right += 1
    cdef Py_ssize_t left = right - 1
    while left >= data.first and not is_used(data, left):
        left -= 1
    rows[0] = IndexRange(right if left < data.first else left, right + 1)


cdef inline Triple interpolate_data(LocalWorkspace* state, double x) noexcept nogil:
    """`compute_estimates` for linear interpolation at x, ignoring the robust weights."""
    cdef const WeightedRows* data = &state.data
    cdef LocalFitOptions options = state.options
    find_adjacent_rows(data, x, &state.adjacent_rows)
    cdef Py_ssize_t left = state.adjacent_rows.start, right = state.adjacent_rows.stop - 1
    cdef double inv_gap = 1 / (data.x[right] - data.x[left]) if left < right else 0
    cdef double left_weight = (data.x[right] - x) * inv_gap
    cdef double left_factor = left_weight if options.nu == 0 else -inv_gap
    cdef double right_factor = 1 - left_weight if options.nu == 0 else inv_gap
    cdef double left_term, right_term
    if options.nu > 1:
        return Triple(0, 0, 0)
    if options.variances:
        left_term = data.w_unit / (1 if data.w == NULL else data.w[left])
        right_term = data.w_unit / (1 if data.w == NULL else data.w[right])
        return Triple(left_factor**2 * left_term + right_factor**2 * right_term, 0, 0)
    left_term = (data.y[left] - data.y_centre) / data.y_unit
    right_term = (data.y[right] - data.y_centre) / data.y_unit
    return Triple(left_factor * left_term + right_factor * right_term, 0, 0)


cdef inline int fit_depleted_windows(
    LocalWorkspace* state, IndexRange sources, const Windows* window, const NormalEquations* sums,
    const LDLFactors* factors, Lanes min_weight, Lanes* degenerate, Triple* result,
) except -1 nogil:
    """Write the estimates of the lanes whose windows are depleted, and clear `degenerate` there."""
    # R's threshold for the standard deviation of x, in windows that exceed it when complete.
    cdef double min_deviation = 1e-3 * state.width
    cdef Lanes depleted = degenerate[0]
    if state.options.degree == 1:
        depleted += where(
            sums.g00 * factors.inv_pivot.second * min_deviation * min_deviation >= 1,
            where(window.h > 4 * min_deviation, 1, 0),
            0,
        )
    if not any_lane(depleted > 0):
        return 0
    cdef LDLFactors constant = factorise_ldl(sums, 0)
    cdef Triple source, mean = compute_estimates(
        state.options, &state.sources, sources.start, sources.stop, window, sums, &constant
    )
    cdef double x
    cdef int k
    for k in range(LANE_COUNT):
        x = get_lane(window.x, k)
        if get_lane(depleted, k) and has_rejected_row(state, x, get_lane(window.h, k)):
            source = mean
            if not get_lane(sums.g00, k) > get_lane(min_weight, k):
                source = interpolate_data(state, x)
            set_lane(&result.first, k, get_lane(source.first, k))
            set_lane(&result.second, k, get_lane(source.second, k))
            set_lane(&result.third, k, get_lane(source.third, k))
            set_lane(degenerate, k, 0)
    return 0
