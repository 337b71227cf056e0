"""One response of a batch: its gaps, its validity, and the statistics that the search needs."""

from libc.math cimport INFINITY, NAN, fabs
from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    load_padded,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    where,
)
from lissom._kernels.gam.row_sums cimport Response, load_or_default


cdef struct Observations:
    Response response  # a gap has weight 0, and finite values
    const double* typical_w  # see `AdditiveDesign.typical_weights`; or NULL
    Py_ssize_t size, row_count  # with and without the gaps
    double weight_sum, y_min, y_max
    bint is_finite
    double eta_shift, eta_scale  # eta is `eta_shift + eta_scale * X @ beta`
    vector[double] y, w, offset, typical  # copies, where the input has to be changed


cdef struct EventSummary:
    Py_ssize_t event_count  # the rows off the bound of y that has more rows
    double y_mean
    bint is_binary


cdef inline void summarise_rows(Observations* data) noexcept nogil:
    """A row is a gap if its weight is 0, or any of its values is NaN."""
    cdef const Response* response = &data.response
    cdef Lanes y, w, offset, count = 0, weight_sum = 0, y_min = INFINITY, y_max = -INFINITY
    cdef Lanes min_weight = 0, max_offset = 0
    cdef Py_ssize_t i, size = data.size
    for i from 0 <= i < size by LANE_COUNT:
        y = load_padded(response.y + i, size - i, NAN)
        if response.offset != NULL:
            offset = load_padded(response.offset + i, size - i, 0)
            y = where(offset == offset, y, NAN)
            max_offset = maximum(where(y == y, absolute(offset), 0), max_offset)
        w = where(y == y, load_or_default(response.w, i, size - i, 1), 0)
        y, min_weight = where(w > 0, y, NAN), minimum(w, min_weight)
        count += where(w > 0, 1, 0)
        weight_sum += where(w > 0, w, 0)
        y_min, y_max = minimum(y, y_min), maximum(y, y_max)
    data.row_count, data.weight_sum = <Py_ssize_t>reduce_sum(count), reduce_sum(weight_sum)
    data.y_min, data.y_max = reduce_min(y_min), reduce_max(y_max)
    data.is_finite = reduce_min(min_weight) == 0 and max(
        -data.y_min, data.y_max, data.weight_sum, reduce_max(max_offset)
    ) < INFINITY


cdef inline int fill_gaps(Observations* data) except -1 nogil:
    cdef Response* response = &data.response
    cdef Py_ssize_t i
    cdef double w, offset
    data.y.assign(data.size, data.y_max)
    data.w.assign(data.size, 0)
    data.offset.assign(data.size, 0)
    data.typical.assign(data.size if data.typical_w != NULL else 0, 0)
    for i in range(data.size):
        w = 1 if response.w == NULL else response.w[i]
        offset = 0 if response.offset == NULL else response.offset[i]
        if w > 0 and response.y[i] == response.y[i] and offset == offset:
            data.y[i], data.w[i], data.offset[i] = response.y[i], w, offset
            if data.typical_w != NULL:
                data.typical[i] = data.typical_w[i]
    response.y, response.w = data.y.data(), data.w.data()
    if response.offset != NULL:
        response.offset = data.offset.data()
    if data.typical_w != NULL:
        data.typical_w = data.typical.data()
    return 0


cdef inline int standardise_response(Observations* data, bint has_intercept) except -1 nogil:
    """Subtract the offset and scale y into [-1, 1], for least squares."""
    cdef Response* response = &data.response
    cdef Py_ssize_t i
    data.y.resize(data.size)
    cdef double* y = data.y.data()
    cdef const double* source = response.y
    if response.offset != NULL:
        for i in range(data.size):
            y[i] = source[i] - response.offset[i]
        source = response.y = y
        response.offset = NULL
        summarise_rows(data)
    cdef double shift = data.y_min / 2 + data.y_max / 2 if has_intercept else 0
    cdef double scale = max(fabs(data.y_max - shift), fabs(shift - data.y_min)) or 1
    for i in range(data.size):
        y[i] = (source[i] - shift) / scale
    response.y, data.eta_shift, data.eta_scale = y, shift, scale
    return 0


cdef inline EventSummary summarise_events(const Observations* data, double y_limit) noexcept nogil:
    """`y_limit` is the upper bound of the family's domain."""
    cdef Lanes y, zeros = 0, limits = 0, total = 0
    cdef Py_ssize_t i, size = data.size
    for i from 0 <= i < size by LANE_COUNT:
        y = load_padded(data.response.y + i, size - i, NAN)
        y = where(load_or_default(data.response.w, i, size - i, 1) > 0, y, NAN)
        zeros += where(y == 0, 1, 0)
        limits += where(y == y_limit, 1, 0)
        total += where(y == y, y, 0)
    cdef Py_ssize_t zero_count = <Py_ssize_t>reduce_sum(zeros)
    cdef Py_ssize_t limit_count = <Py_ssize_t>reduce_sum(limits)
    return EventSummary(
        data.row_count - max(zero_count, limit_count), reduce_sum(total) / data.row_count,
        data.response.likelihood.is_proportion and zero_count + limit_count == data.row_count,
    )
