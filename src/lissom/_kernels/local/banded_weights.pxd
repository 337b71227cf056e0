"""Local regression of short curves that share their x, with a curve in each lane.

The kernel's weights, times powers of the distance, are a banded matrix that is computed once.
"""

from libcpp.vector cimport vector

from lissom._kernels.core.query_points cimport find_lower_bound
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    get_lane,
    load_padded,
    store,
    where,
)
from lissom._kernels.enums cimport GAUSSIAN
from lissom._kernels.local.chebyshev_proxies cimport WeightedRows, load_weighted_rows
from lissom._kernels.local.normal_equations cimport (
    LDLFactors,
    NormalEquations,
    Triple,
    Windows,
    compute_kernel_weight,
    dot_triples,
    factorise_ldl,
    is_ill_conditioned,
    is_rounding_dominated,
    make_zero_equations,
    solve_ldl,
)
from lissom._kernels.local.workspace cimport LocalWorkspace, get_windows

cdef enum:
    MAX_BAND_ENTRIES = 120_000  # beyond either limit, proxies are faster
    MAX_BAND_WIDTH = 250
    CENTRE_CHUNK_SIZE = 16  # so that the latencies of their divisions overlap


cdef struct BandedWeights:
    # Row r of the table: the rows from first[r] on, at entries[r] to entries[r + 1].
    vector[Py_ssize_t] first, entries
    vector[double] power[5]
    vector[Lanes] w, wy, value, unit_leverage


cdef inline bint build_band(
    BandedWeights* band, const LocalWorkspace* state, Py_ssize_t size
) except -1 nogil:
    """Tabulate the kernel weights of all windows; false if they are too wide."""
    cdef const double* x = state.data.x
    cdef double radius = 12 if state.options.kernel == GAUSSIAN else 1 + 1e-15
    cdef Py_ssize_t q, i, stop
    cdef Windows window
    cdef Lanes distance, term
    cdef int j
    band.first.clear()
    band.entries.assign(1, 0)
    for q in range(state.count):
        band.first.push_back(find_lower_bound(x, 0, size, state.x[q], -radius * state.h[q]))
        stop = find_lower_bound(x, 0, size, state.x[q], radius * state.h[q] + 5e-324)
        band.entries.push_back(band.entries[q] + stop - band.first[q])
    if band.entries.back() > min(<Py_ssize_t>MAX_BAND_ENTRIES, MAX_BAND_WIDTH * state.count):
        return False
    for j in range(2 * state.options.degree + 1):
        band.power[j].resize(band.entries.back() + LANE_COUNT)
    for q in range(state.count):
        window = get_windows(state, q, 1)
        for i from 0 <= i < band.entries[q + 1] - band.entries[q] by LANE_COUNT:
            distance = load_padded(x + band.first[q] + i, size - band.first[q] - i, 0) - window.x
            term = compute_kernel_weight(state.options.kernel, absolute(distance), &window)
            for j in range(2 * state.options.degree + 1):
                store(&band.power[j][band.entries[q] + i], term)
                term *= distance
    band.w.resize(size + LANE_COUNT)
    band.wy.resize(size + LANE_COUNT)
    band.value.resize(state.count)
    band.unit_leverage.resize(state.count)
    return True


cdef inline void load_curve(BandedWeights* band, const WeightedRows* data, int k) noexcept nogil:
    cdef double* ws = <double*>band.w.data() + k
    cdef double* wys = <double*>band.wy.data() + k
    cdef Lanes w = 0, wy = 0
    cdef Py_ssize_t i
    cdef int j
    for i from 0 <= i < data.end by LANE_COUNT:
        load_weighted_rows(data, i, &w, &wy)
        for j in range(LANE_COUNT):
            ws[(i + j) * LANE_COUNT], wys[(i + j) * LANE_COUNT] = get_lane(w, j), get_lane(wy, j)


cdef inline void add_band_entry(
    NormalEquations* sums, const BandedWeights* band, Py_ssize_t entry, Py_ssize_t row, int degree
) noexcept nogil:
    cdef Lanes w = band.w[row], wy = band.wy[row]
    sums.g00 += band.power[0][entry] * w
    sums.t.first += band.power[0][entry] * wy
    if degree >= 1:
        sums.g01 += band.power[1][entry] * w
        sums.g11 += band.power[2][entry] * w
        sums.t.second += band.power[1][entry] * wy
    if degree == 2:
        sums.g12 += band.power[3][entry] * w
        sums.g22 += band.power[4][entry] * w
        sums.t.third += band.power[2][entry] * wy


cdef inline void sum_band_pair(
    const BandedWeights* band, Py_ssize_t q, Py_ssize_t next_q, int degree, NormalEquations* out
) noexcept nogil:
    """Sum two windows in one loop, since the latency of the additions limits a single one."""
    cdef NormalEquations first = make_zero_equations(), second = first
    cdef Py_ssize_t entry = band.entries[q], size = band.entries[q + 1] - entry, row = band.first[q]
    cdef Py_ssize_t next_entry = band.entries[next_q], next_row = band.first[next_q]
    cdef Py_ssize_t i, next_size = band.entries[next_q + 1] - next_entry
    cdef Py_ssize_t common_size = min(size, next_size) if degree < 2 else 0  # too few registers
    for i in range(common_size):
        add_band_entry(&first, band, entry + i, row + i, degree)
        add_band_entry(&second, band, next_entry + i, next_row + i, degree)
    for i in range(common_size, size):
        add_band_entry(&first, band, entry + i, row + i, degree)
    for i in range(common_size, next_size):
        add_band_entry(&second, band, next_entry + i, next_row + i, degree)
    first.g02, second.g02 = first.g11, second.g11
    out[0], out[1] = first, second


cdef inline Lanes solve_centre(
    BandedWeights* band, const LocalWorkspace* state, Py_ssize_t q, const NormalEquations* sums
) noexcept nogil:
    cdef LDLFactors factors = factorise_ldl(sums, state.options.degree)
    cdef Triple row = solve_ldl(&factors, Triple(1, 0, 0))
    cdef Lanes needs_fallback = where(is_ill_conditioned(&factors), 1, where(sums.g00 > 1e-8, 0, 1))
    band.value[q], band.unit_leverage[q] = dot_triples(row, sums.t), row.first
    return where(
        is_rounding_dominated(&factors, sums, min(state.h[q], state.width), state.data.x_tolerance),
        1, needs_fallback,
    )


cdef inline Lanes solve_band(BandedWeights* band, const LocalWorkspace* state) noexcept nogil:
    """Write the values and unit leverages. Lanes that need `fit_all_centres` are nonzero."""
    cdef Lanes needs_fallback = 0
    cdef NormalEquations sums[CENTRE_CHUNK_SIZE]
    cdef int degree = state.options.degree
    cdef Py_ssize_t start, stop, q, count = band.value.size()
    for start from 0 <= start < count by CENTRE_CHUNK_SIZE:
        stop = min(start + CENTRE_CHUNK_SIZE, count)
        for q from start <= q < stop by 2:
            if degree == 1:
                sum_band_pair(band, q, min(q + 1, stop - 1), 1, &sums[q - start])
            else:
                sum_band_pair(band, q, min(q + 1, stop - 1), degree, &sums[q - start])
        for q in range(start, stop):
            needs_fallback += solve_centre(band, state, q, &sums[q - start])
    return needs_fallback
