"""The rows of one curve, in chunks that stay in the processor's cache during a pass.

The functions' values are stored by column. A curve of moderate size keeps them between passes,
and curves with the same x share them. A longer curve evaluates each chunk again.
"""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.basis.function_space cimport (
    FunctionSpace,
    get_period_start,
    get_piece_end,
)
from lissom._kernels.core.curves cimport Curve
from lissom._kernels.core.query_points cimport find_intervals, find_lower_bound
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    load,
    load_padded,
    mask_first_lanes,
    maximum,
    store,
    where,
)
from lissom._kernels.glm.deviance.terms cimport compute_clipped_log

cdef enum:
    CHUNK_SIZE = 256
    MAX_STORED_VALUES = 400_000


# Return types of functions that are fast only if they, or all that they call, are inlined.
cdef extern from *:
    """
    #ifdef __GNUC__
    #define INLINED_VOID __attribute__((always_inline)) void
    #define FLATTENED_VOID __attribute__((flatten)) void
    #else
    #define INLINED_VOID __forceinline void
    #define FLATTENED_VOID void
    #endif
    """
    ctypedef void InlinedVoid "INLINED_VOID"
    ctypedef void FlattenedVoid "FLATTENED_VOID"


cdef struct RowRun:
    # Rows of one piece. They are counted from the start of their chunk.
    Py_ssize_t start, stop, piece
    double origin


cdef struct RowSpan:
    # Rows that meet the same functions, from index `first` on.
    Py_ssize_t start, stop, first


cdef struct RowChunk:
    Py_ssize_t start, size
    Py_ssize_t run_start, run_stop, span_start, span_stop


cdef struct DesignRows:
    FunctionSpace space
    const double* columns  # in place of the space, or NULL
    Py_ssize_t column_stride
    int width
    Curve curve
    const double* offset
    double y_centre, y_unit
    bint needs_log_y
    vector[RowChunk] chunks
    vector[RowRun] runs
    vector[RowSpan] spans
    bint is_stored  # whether the arrays below hold every chunk, or only the current one
    bint has_values, has_response  # whether the stored ones are current
    Py_ssize_t stride  # between the columns of `values`, and of `response`
    vector[double] values, response


cdef struct ChunkData:
    const double* values
    const double* y  # valid in every family where w is 0
    const double* w
    const double* offset
    const double* log_y


cdef inline int add_runs(DesignRows* rows, RowChunk* chunk) except -1 nogil:
    cdef const FunctionSpace* space = &rows.space
    cdef const double* x = rows.curve.x + chunk.start
    cdef double period_start, wrapped
    cdef Py_ssize_t first = 0
    cdef RowRun run = RowRun(0, 0, 0, 0)
    chunk.run_start, chunk.span_start = rows.runs.size(), rows.spans.size()
    while run.stop < chunk.size:
        run.start, run.stop = run.stop, chunk.size
        if rows.columns == NULL:
            period_start = get_period_start(space, x[run.start])
            wrapped = x[run.start] - period_start
            find_intervals(space.breaks, space.pieces, &wrapped, 1, &run.piece)
            if not x[run.stop - 1] - period_start < get_piece_end(space, run.piece):
                run.stop = find_lower_bound(
                    x, run.start + 1, run.stop, period_start, get_piece_end(space, run.piece)
                )
            run.origin, first = period_start + space.origins[run.piece], space.first[run.piece]
        rows.runs.push_back(run)
        if run.start and rows.spans.back().first == first:
            rows.spans.back().stop = run.stop
        else:
            rows.spans.push_back(RowSpan(run.start, run.stop, first))
    chunk.run_stop, chunk.span_stop = rows.runs.size(), rows.spans.size()
    return 0


cdef inline int partition_rows(DesignRows* rows) except -1 nogil:
    """Split the rows in [x_min, x_max]. They are sorted, so those of a piece are contiguous."""
    cdef const double* x = rows.curve.x
    cdef Py_ssize_t start = 0, end = rows.curve.size
    while x[start] < rows.curve.stats.x_min:
        start += 1
    while not x[end - 1] <= rows.curve.stats.x_max:
        end -= 1
    rows.is_stored = end * rows.width <= MAX_STORED_VALUES
    return partition_range(rows, start, end)


cdef inline int partition_range(DesignRows* rows, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
    cdef RowChunk chunk
    rows.has_values = False
    rows.stride = (end // 8 * 8 if rows.is_stored else <Py_ssize_t>CHUNK_SIZE) + 24
    rows.values.assign(rows.width * rows.stride, 0)
    rows.response.resize(4 * rows.stride)
    rows.chunks.clear()
    rows.runs.clear()
    rows.spans.clear()
    while start < end:
        chunk.start, chunk.size = start, min(end - start, <Py_ssize_t>CHUNK_SIZE)
        add_runs(rows, &chunk)
        rows.chunks.push_back(chunk)
        start += chunk.size
    return 0


cdef inline InlinedVoid evaluate_run(
    const DesignRows* rows, const RowChunk* chunk, RowRun run, int width, int order, double* out
) noexcept nogil:
    """Values that are written beyond the run are finite, and the next run overwrites them."""
    cdef const double* terms = rows.space.terms + run.piece * order * width
    cdef const double* x = rows.curve.x + chunk.start
    cdef double scale = rows.space.scales[run.piece]
    cdef Py_ssize_t i, size = rows.curve.size - chunk.start, stride = rows.stride
    cdef Lanes t, value
    cdef int j, k
    for i from run.start <= i < run.stop by LANE_COUNT:
        t = (load_padded(x + i, size - i, 0) - run.origin) * scale
        if run.stop - i < LANE_COUNT:
            t = where(mask_first_lanes(run.stop - i), t, 0)
        for j in range(width):
            value = terms[(order - 1) * width + j]
            for k in range(order - 2, -1, -1):
                value = value * t + terms[k * width + j]
            store(out + j * stride + i, value)


cdef inline void write_values(
    const DesignRows* rows, const RowChunk* chunk, double* out
) noexcept nogil:
    cdef const double* column
    cdef Py_ssize_t i, j
    for j in range(rows.width if rows.columns != NULL else 0):
        column = rows.columns + j * rows.column_stride + chunk.start
        for i in range(chunk.size):  # a row that is not used may hold any value
            out[j * rows.stride + i] = column[i] if column[i] - column[i] == 0 else 0
    for i in range(chunk.run_start, chunk.run_stop if rows.columns == NULL else 0):
        if rows.width == rows.space.order == 4:
            evaluate_run(rows, chunk, rows.runs[i], 4, 4, out)
        else:
            evaluate_run(rows, chunk, rows.runs[i], rows.width, rows.space.order, out)


cdef inline void write_response(
    const DesignRows* rows, const RowChunk* chunk, double* out
) noexcept nogil:
    cdef Curve curve = rows.curve
    cdef const double* offset = rows.offset
    cdef double centre = rows.y_centre, factor = 1 / rows.y_unit
    cdef Py_ssize_t i, start = chunk.start, size = chunk.size, stride = rows.stride
    cdef Lanes y, w = 1, shift = 0
    for i from 0 <= i < size by LANE_COUNT:
        y = load_padded(curve.y + start + i, size - i, NAN)
        if curve.w == NULL:
            w = where(y == y, 1, 0)
        else:
            w = where(y == y, maximum(load_padded(curve.w + start + i, size - i, 0), 0), 0)
        if offset != NULL:
            shift = where(w > 0, load_padded(offset + start + i, size - i, 0) * factor, 0)
        store(out + i, where(w > 0, (y - centre) * factor, 0.5))
        store(out + stride + i, w)
        store(out + 2 * stride + i, shift)
    for i from 0 <= i < (size if rows.needs_log_y else 0) by LANE_COUNT:
        store(out + 3 * stride + i, compute_clipped_log(load(out + i)))


cdef inline void store_rows(DesignRows* rows) noexcept nogil:
    """Call this before a pass."""
    cdef RowChunk chunk
    if rows.is_stored and not (rows.has_values and rows.has_response):
        for chunk in rows.chunks:
            if not rows.has_values:
                write_values(rows, &chunk, rows.values.data() + chunk.start)
            write_response(rows, &chunk, rows.response.data() + chunk.start)
        rows.has_values = rows.has_response = True


cdef inline ChunkData load_chunk(DesignRows* rows, const RowChunk* chunk) noexcept nogil:
    cdef Py_ssize_t start = chunk.start if rows.is_stored else 0, stride = rows.stride
    cdef double* values = rows.values.data() + start
    cdef double* y = rows.response.data() + start
    if not rows.is_stored:
        write_values(rows, chunk, values)
        write_response(rows, chunk, y)
    return ChunkData(values, y, y + stride, y + 2 * stride, y + 3 * stride)
