"""Curves interleaved in SIMD lanes, with x, y and w scaled to order 1.

A pack holds a curve in each lane, or else a single curve. Then every lane has the same rows,
and can evaluate a different lam.
"""

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.curves cimport Curve, Curves, CurveStatistics, get_curve
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    floor_power_of_two,
    get_lane,
    load,
    maximum,
    minimum,
    set_lane,
    store,
    where,
)
from lissom._kernels.enums cimport OK

cdef enum:
    MAX_PACKED_ROWS = 32768  # longer curves would evict each other from the cache


cdef struct CurvePack:
    int count  # of curves
    int stride  # 1 for a single curve, else LANE_COUNT
    bint compact  # whether rows that are not used are left out
    Py_ssize_t size  # rows of the longest curve
    Curve curve[LANE_COUNT]  # unused lanes repeat the last
    Lanes n, x_min, x_max, y_centre, w_sum
    double period  # if not 0, x_min and x_max are the two sides of the cut: see `periodic.pxd`
    double null_dimension  # the degrees of freedom at lam = inf
    Lanes leading_gap  # from the cut to the first row
    Lanes x_unit, y_unit, w_unit  # powers of two, so that scaling is exact
    # Row i + 1 lies gap[i] after row i. Rows that are not used have w = y = 0.
    vector[double] gap, w, y
    vector[pair[int64_t, int64_t]] queue  # (size, -index) of the remaining curves


cdef struct RowPattern:
    # The gaps and weights of a pack, which key anything that does not depend on y.
    vector[double] gap, w
    Py_ssize_t queue_size  # identifies the last pack that matched


cdef inline int queue_curves(
    CurvePack* pack, const Curves* curves, const double* setting, bint compact
) except -1 nogil:
    """Queue the OK curves whose `setting` is not NaN, sorted by length."""
    cdef Py_ssize_t i, size
    pack.compact, pack.period = compact, curves.period
    pack.null_dimension = 1 if curves.period else 2
    for i in range(curves.count - 1, -1, -1):
        if curves.stats[i].status == OK and (setting == NULL or setting[i] == setting[i]):
            size = curves.stats[i].n if compact else curves.starts[i + 1] - curves.starts[i]
            pack.queue.push_back(pair[int64_t, int64_t](size, -i))
    if compact or not curves.shared_x:
        sort(pack.queue.begin(), pack.queue.end())
    return 0


cdef inline bint load_next_pack(CurvePack* pack, const Curves* curves) except -1 nogil:
    """Fill the pack with the next curves of the queue; false if there are none."""
    cdef int k
    if pack.queue.empty():
        return False
    pack.size = pack.queue.back().first
    pack.count = 0
    while not pack.queue.empty() and (
        pack.count == 0
        or pack.count < LANE_COUNT
        and pack.size <= MAX_PACKED_ROWS
        and 4 * pack.queue.back().first >= pack.size
    ):
        pack.curve[pack.count] = get_curve(curves, -pack.queue.back().second)
        pack.queue.pop_back()
        pack.count += 1
    for k in range(pack.count, LANE_COUNT):
        pack.curve[k] = pack.curve[pack.count - 1]
    pack.stride = 1 if pack.count == 1 else LANE_COUNT
    choose_units(pack)
    copy_rows(pack)
    scale_rows(pack)
    return True


cdef inline void place_cut(CurvePack* pack, int k) noexcept nogil:
    """Cut the cycle of lane k midway between its last row and its first."""
    cdef const Curve* curve = &pack.curve[k]
    cdef Py_ssize_t last = curve.size - 1
    while not curve.x[last] < pack.period:
        last -= 1
    cdef double half_gap = 0.5 * (curve.x[0] + (pack.period - curve.x[last]))
    set_lane(&pack.x_min, k, curve.x[0] - half_gap)
    set_lane(&pack.x_max, k, curve.x[last] + half_gap)


cdef inline void choose_units(CurvePack* pack) noexcept nogil:
    cdef Lanes y_min = 0, y_max = 0, w_max = 0
    cdef CurveStatistics* stats
    cdef int k
    for k in range(LANE_COUNT):
        stats = pack.curve[k].stats
        set_lane(&pack.n, k, stats.n)
        set_lane(&pack.x_min, k, stats.x_min)
        set_lane(&pack.x_max, k, stats.x_max)
        set_lane(&pack.w_sum, k, stats.w_sum)
        set_lane(&y_min, k, stats.y_min)
        set_lane(&y_max, k, stats.y_max)
        set_lane(&w_max, k, stats.w_max)
        if pack.period:
            place_cut(pack, k)
    pack.y_centre = 0.5 * y_min + 0.5 * y_max
    pack.x_unit = 2 * floor_power_of_two(pack.x_max - pack.x_min)
    pack.y_unit = floor_power_of_two(y_max - pack.y_centre)
    pack.w_unit = floor_power_of_two(w_max)
    pack.w_sum /= pack.w_unit


cdef inline void copy_column(
    const CurvePack* pack, double* target, const double* source, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    if pack.stride == 1:
        memcpy(target, source, 8 * size)
        return
    for i in range(size):
        target[i * LANE_COUNT] = source[i]
    for i in range(size, pack.size):
        target[i * LANE_COUNT] = NAN


cdef inline void copy_used_rows(CurvePack* pack, int k) noexcept nogil:
    cdef Curve curve = pack.curve[k]
    cdef double* x = &pack.gap[k]
    cdef double* y = &pack.y[k]
    cdef double* w = &pack.w[k]
    cdef Py_ssize_t i, j = 0, stride = pack.stride
    cdef double weight
    for i in range(curve.size):  # without a branch, since missing values fall at random
        weight = 1 if curve.w == NULL else curve.w[i]
        x[j], y[j], w[j] = curve.x[i], curve.y[i], weight
        j += stride & -<Py_ssize_t>((curve.y[i] == curve.y[i]) & (weight > 0))
    for i in range(curve.stats.n, pack.size):
        x[i * stride] = y[i * stride] = NAN


cdef inline int copy_rows(CurvePack* pack) except -1 nogil:
    cdef Py_ssize_t i, cells = pack.size * pack.stride
    cdef Curve* curve = pack.curve
    cdef bint shared_x = pack.stride > 1 and curve[0].x == curve[1].x, has_missing = False
    cdef int k
    pack.gap.resize(cells + 2 * LANE_COUNT)
    pack.w.resize(cells + LANE_COUNT)
    pack.y.resize(cells + LANE_COUNT)
    for k in range(pack.count):
        has_missing |= curve[k].stats.n < curve[k].size
    if has_missing and pack.compact:
        for k in range(pack.stride):
            copy_used_rows(pack, k)
        return 0
    if curve.w == NULL:
        fill_array(&pack.w[0], cells, 1)
    if shared_x:
        for i in range(pack.size):
            store(&pack.gap[i * LANE_COUNT], curve.x[i])
    for k in range(pack.stride):
        copy_column(pack, &pack.y[k], curve[k].y, curve[k].size)
        if not shared_x:
            copy_column(pack, &pack.gap[k], curve[k].x, curve[k].size)
        if curve.w != NULL:
            copy_column(pack, &pack.w[k], curve[k].w, curve[k].size)
    return 0


cdef inline void scale_rows(CurvePack* pack) noexcept nogil:
    """Clamp x to [x_min, x_max] and difference it. Set w = y = 0 in unused rows."""
    cdef Py_ssize_t j, cells = pack.size * pack.stride
    cdef Lanes inv_x = 1 / pack.x_unit, inv_y = 1 / pack.y_unit, inv_w = 1 / pack.w_unit
    cdef Lanes low = pack.x_min, high = pack.x_max, centre = pack.y_centre, w, y
    cdef double* gap = pack.gap.data()
    cdef double* ws = pack.w.data()
    cdef double* ys = pack.y.data()
    fill_array(gap + cells, 2 * LANE_COUNT, NAN)
    pack.leading_gap = inv_x * (get_row(gap, 0, pack.stride) - low)
    for j from 0 <= j < cells by LANE_COUNT:
        store(gap + j, inv_x * (
            maximum(minimum(load(gap + j + pack.stride), high), low)
            - maximum(minimum(load(gap + j), high), low)
        ))
        y = load(ys + j)
        w = where(y == y, maximum(load(ws + j), 0), 0)
        store(ws + j, w * inv_w)
        store(ys + j, where(w > 0, (y - centre) * inv_y, 0))


cdef inline int store_pattern(const CurvePack* pack, RowPattern* pattern) except -1 nogil:
    pattern.gap, pattern.w, pattern.queue_size = pack.gap, pack.w, pack.queue.size()
    return 0


cdef inline bint has_pattern(const CurvePack* pack, RowPattern* pattern) noexcept nogil:
    cdef size_t size = 8 * pack.size * pack.stride
    if pattern.gap.size() != pack.gap.size():
        return False
    if pattern.queue_size != <Py_ssize_t>pack.queue.size() and (
        pack.stride == 1
        or memcmp(pattern.w.const_data(), pack.w.const_data(), size)
        or memcmp(pattern.gap.const_data(), pack.gap.const_data(), size)
    ):
        return False
    pattern.queue_size = pack.queue.size()
    return True


cdef inline Lanes get_row(const double* column, Py_ssize_t i, int stride) noexcept nogil:
    if stride == 1:
        return column[i]
    return load(column + i * LANE_COUNT)


cdef inline void set_row(double* column, Py_ssize_t i, int stride, Lanes a) noexcept nogil:
    if column == NULL:
        return
    if stride == 1:
        column[i] = get_lane(a, 0)
    else:
        store(column + i * LANE_COUNT, a)


cdef inline Lanes gather_curves(const CurvePack* pack, const double* values) noexcept nogil:
    cdef Lanes a = 0
    cdef int k
    for k in range(LANE_COUNT):
        set_lane(&a, k, values[pack.curve[k].index])
    return a


cdef inline Lanes get_lam_unit(const CurvePack* pack) noexcept nogil:
    return pack.x_unit * pack.x_unit * pack.x_unit * pack.w_unit


cdef inline Lanes gather_lam(const CurvePack* pack, const double* lam) noexcept nogil:
    return gather_curves(pack, lam) / get_lam_unit(pack)


cdef inline void scatter_curves(const CurvePack* pack, Lanes a, double* values) noexcept nogil:
    cdef int k
    for k in range(pack.count):
        values[pack.curve[k].index] = get_lane(a, k)


cdef inline void scatter_rows(
    const CurvePack* pack, const double* column, double* row_values
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double* target
    cdef int k
    for k in range(pack.count):
        target = row_values + pack.curve[k].start
        for i in range(pack.curve[k].size):
            target[i] = column[i * pack.stride + k]
