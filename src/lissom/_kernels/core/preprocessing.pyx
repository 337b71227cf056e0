"""Grouping, sorting and summary statistics of rows. See `preprocessing.pyi` for the API."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport (
    fill_array,
    get_buffer,
    get_doubles,
    get_indices,
    get_writable_doubles,
    get_writable_indices,
)
from lissom._kernels.core.curves cimport (
    Curve,
    Curves,
    CurveStatistics,
    check_interrupt,
    get_curve,
    get_weight,
    read_curves,
)
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    load_padded,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    where,
)
from lissom._kernels.enums cimport NON_FINITE, OK, TOO_FEW_POINTS

cdef enum:
    MAX_INSERTION_SORT_SIZE = 24


def group_rows(codes, starts, order):
    cdef Py_ssize_t i, size = len(codes), count = len(starts) - 1
    cdef const int64_t* code = get_indices(codes, size)
    cdef int64_t* start = get_writable_indices(starts, count + 1)
    cdef int64_t* row = get_writable_indices(order, size)
    cdef vector[int64_t] cursor
    with nogil:
        cursor.assign(count + 1, 0)
        for i in range(size):
            cursor[code[i] if code[i] >= 0 else count] += 1
        start[0] = 0
        for i in range(count):
            start[i + 1] = start[i] + cursor[i]
        cursor.assign(start, start + count + 1)
        for i in range(size):
            row[cursor[code[i] if code[i] >= 0 else count]] = i
            cursor[code[i] if code[i] >= 0 else count] += 1


cdef inline bint is_ascending(const double* x, Py_ssize_t size) noexcept nogil:
    """Whether x is sorted, with any NaN last."""
    cdef Py_ssize_t i
    cdef int64_t descents = 0
    while size > 0 and x[size - 1] != x[size - 1]:
        size -= 1
    for i in range(1, size):
        descents += not x[i - 1] <= x[i]
    return descents == 0


def is_sorted(x, starts=None):
    if starts is None:
        return is_ascending(get_doubles(x, len(x)), len(x))
    cdef Py_ssize_t c, count = len(starts) - 1
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef const double* values = get_doubles(x, start[count])
    for c in range(count):
        if not is_ascending(values + start[c], start[c + 1] - start[c]):
            return False
    return True


cdef inline Py_ssize_t get_bucket(
    double x, double low, double scale, Py_ssize_t size
) noexcept nogil:
    cdef double position = (x - low) * scale  # NaN if the range is infinite or 0
    return <Py_ssize_t>position if position < size else size - 1


cdef int rank_values(
    const double* x, Py_ssize_t size, vector[Py_ssize_t]* starts,
    vector[pair[double, int64_t]]* ranked
) except -1 nogil:
    """Write (x, position) in ascending order, by a bucket sort. `x` holds no NaN."""
    cdef Py_ssize_t i, j
    cdef double low = INFINITY, high = -INFINITY
    cdef pair[double, int64_t] item
    for i in range(size):
        low, high = min(low, x[i]), max(high, x[i])
    cdef double scale = size / (high - low) if high - low < INFINITY else NAN
    starts.assign(size + 1, 0)
    ranked.resize(size)
    cdef Py_ssize_t* start = starts.data()
    cdef pair[double, int64_t]* items = ranked.data()
    for i in range(size):
        start[get_bucket(x[i], low, scale, size)] += 1
    for i in range(size):
        start[i + 1] += start[i]
    for i in range(size - 1, -1, -1):
        j = get_bucket(x[i], low, scale, size)
        start[j] -= 1
        items[start[j]] = pair[double, int64_t](x[i], i)
    for j in range(size):
        if start[j + 1] - start[j] > MAX_INSERTION_SORT_SIZE:
            sort(items + start[j], items + start[j + 1])
    for i in range(1, size):  # an insertion sort, which moves items only within small buckets
        item, j = items[i], i
        while j > 0 and items[j - 1].first > item.first:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item
    return 0


def sort_within_curves(x, starts, order):
    cdef Py_ssize_t c, i, size, valid_count, work = 0, count = len(starts) - 1
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef double* all_x = get_writable_doubles(x, start[count])
    cdef int64_t* all_rows = get_writable_indices(order, start[count])
    cdef double* values
    cdef int64_t* row
    cdef vector[double] keys
    cdef vector[int64_t] rows
    cdef vector[Py_ssize_t] bucket_starts
    cdef vector[pair[double, int64_t]] ranked
    with nogil:
        for c in range(count):
            values, row, size = all_x + start[c], all_rows + start[c], start[c + 1] - start[c]
            if is_ascending(values, size):
                continue
            keys.resize(size)
            rows.resize(size)
            valid_count = 0
            for i in range(size):
                if values[i] == values[i]:
                    keys[valid_count], rows[valid_count] = values[i], row[i]
                    valid_count += 1
                else:
                    rows[size - 1 - (i - valid_count)] = row[i]
            rank_values(keys.data(), valid_count, &bucket_starts, &ranked)
            for i in range(valid_count):
                values[i], row[i] = ranked[i].first, rows[ranked[i].second]
            for i in range(valid_count, size):
                values[i], row[i] = NAN, rows[i]
            check_interrupt(&work, 5 * size)


cdef void summarise_curve(const Curve* curve, CurveStatistics* stats) noexcept nogil:
    cdef Lanes n = 0, w_sum = 0, w_max = 0, y_min = INFINITY, y_max = -INFINITY, y, w = 1
    cdef Py_ssize_t i, first = 0, last = curve.size - 1
    while last >= 0 and curve.x[last] != curve.x[last]:
        if curve.y[last] == curve.y[last]:  # on a second call, y may be read-only
            (<double*>curve.y)[last] = NAN
        last -= 1
    for i from 0 <= i < curve.size by LANE_COUNT:
        y = load_padded(curve.y + i, curve.size - i, NAN)
        if curve.w != NULL:
            w = load_padded(curve.w + i, curve.size - i, 0)
            y = where(w > 0, y, NAN)
        n += where(y == y, 1, 0)
        w_sum += where(y == y, w, 0)
        w_max = maximum(where(y == y, w, 0), w_max)
        y_min, y_max = minimum(y, y_min), maximum(y, y_max)
    stats[0] = CurveStatistics(
        <int64_t>reduce_sum(n), TOO_FEW_POINTS, NAN, NAN,
        reduce_min(y_min), reduce_max(y_max), reduce_sum(w_sum), reduce_max(w_max),
    )
    if stats.n == 0:
        return
    while get_weight(curve, first) == 0:
        first += 1
    while get_weight(curve, last) == 0:
        last -= 1
    stats.x_min, stats.x_max = curve.x[first], curve.x[last]
    cdef double width = stats.x_max - stats.x_min
    if not (isfinite(width) and isfinite(stats.y_max - stats.y_min) and isfinite(stats.w_sum)):
        stats.status = NON_FINITE
    elif width > 0:
        # A penalty has the units of w times x cubed, and must not overflow.
        stats.status = OK if 1e-50 < width < 1e50 and 1e-80 < stats.w_max < 1e80 else NON_FINITE


def compute_curve_statistics(rows):
    cdef Curves curves = read_curves(rows)
    cdef Curve curve
    cdef Py_ssize_t c, invalid_count = 0
    with nogil:
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            summarise_curve(&curve, curve.stats)
            invalid_count += curve.stats.status != OK
    return invalid_count


def shift_rows(x, shift, shifted, complete):
    cdef Py_ssize_t i, j, rows = len(x), size = len(shift)
    cdef const double* source = get_doubles(x, rows * size)
    cdef const double* origin = get_doubles(shift, size)
    cdef double* target = get_writable_doubles(shifted, rows * (1 + size))
    cdef char* finite = <char*>get_buffer(complete, rows, PyBUF_WRITABLE)
    cdef int64_t invalid_count
    with nogil:
        for i in range(rows):
            target[0], invalid_count = 1, 0
            for j in range(size):
                target[1 + j] = source[j] - origin[j]
                invalid_count += not fabs(target[1 + j]) < INFINITY
            finite[i] = invalid_count == 0
            fill_array(target, 1 + size if invalid_count else 0, NAN)
            source, target = source + size, target + 1 + size
