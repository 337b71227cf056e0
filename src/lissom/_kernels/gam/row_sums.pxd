"""One thread's share of a pass over the rows, in the columns of [B, Z]; see `model_rows`."""

from libc.math cimport INFINITY, NAN
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    load_padded,
    mask_first_lanes,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    store,
    where,
)
from lissom._kernels.gam.block_gram cimport GramAccumulator, accumulate_gram, clear_gram, write_gram
from lissom._kernels.gam.level_rows cimport (
    Chunk,
    add_level_gradient,
    add_level_gram,
    add_level_products,
    add_level_quadratic_forms,
)
from lissom._kernels.gam.model_rows cimport ModelRows, get_chunk
from lissom._kernels.gam.sparse_blocks cimport (
    CHUNK_ROWS,
    SparseBlock,
    add_transposed_product,
    compute_quadratic_forms,
    fold_cells,
    multiply_chunk,
)
from lissom._kernels.glm.families cimport (
    Likelihood,
    WorkingValues,
    compute_deviance_terms,
    compute_working_values,
)


cdef struct Response:
    const double* y  # or NULL for all 1
    const double* w  # or NULL
    const double* offset  # or NULL
    Likelihood likelihood


cdef enum PassKind:
    PRODUCTS  # out = X @ alpha + offset
    QUADRATIC_FORMS  # out = the diagonal of X @ matrix @ X'
    TRACE_GRADIENT  # of tr(matrix @ X'WX) in alpha; also the quadratic forms, if `out` is set
    GRADIENT  # X' times the score, with the `RowStatistics`
    GRAM  # with all that `GRADIENT` gives


cdef struct PassRequest:
    const ModelRows* rows
    PassKind kind
    Response response
    int weighting
    vector[double] alpha, alpha_step, matrix  # the vectors are empty if they are 0
    double* out  # an entry for each row, or NULL


cdef struct RowStatistics:
    double deviance
    double max_eta_change  # max |X @ alpha_step|
    double eta_min, eta_max  # not for least squares
    double max_variance  # of `TRACE_GRADIENT`: the largest quadratic form


cdef struct PartSums:
    vector[double] gradient
    vector[double] gram  # its dense part has no padding, and is to be added to its transpose
    RowStatistics statistics
    # Workspace.
    vector[SparseBlock] sparse
    vector[double] cells
    GramAccumulator accumulator
    Py_ssize_t work


cdef inline Lanes load_or_default(
    const double* column, Py_ssize_t i, Py_ssize_t remaining, double default
) noexcept nogil:
    if column == NULL:
        return default
    return load_padded(column + i, remaining, default)


cdef inline Lanes load_weights(
    const Response* response, Chunk chunk, Py_ssize_t index
) noexcept nogil:
    cdef Py_ssize_t remaining = chunk.count - index
    cdef Lanes w = load_or_default(response.w, chunk.start + index, remaining, 1)
    return w if remaining >= LANE_COUNT else where(mask_first_lanes(remaining), w, 0)


cdef inline void merge_statistics(RowStatistics* total, RowStatistics part) noexcept nogil:
    total[0] = RowStatistics(
        total.deviance + part.deviance, max(total.max_eta_change, part.max_eta_change),
        min(total.eta_min, part.eta_min), max(total.eta_max, part.eta_max),
        max(total.max_variance, part.max_variance),
    )


cdef inline void multiply_rows(
    Chunk chunk, const vector[double]* alpha, double* out
) noexcept nogil:
    if alpha.size() == 0:
        fill_array(out, chunk.count, 0)
        return
    multiply_chunk(&chunk.rows.layout, chunk.sparse, chunk.count, alpha.const_data(), out)
    add_level_products(chunk, alpha.const_data(), out)


cdef inline void compute_row_forms(Chunk chunk, const double* matrix, double* out) noexcept nogil:
    compute_quadratic_forms(&chunk.rows.layout, chunk.sparse, chunk.count, matrix, out)
    add_level_quadratic_forms(chunk, matrix, out)


cdef inline void add_gradient(Chunk chunk, const double* values, PartSums* sums) noexcept nogil:
    add_transposed_product(&chunk.rows.layout, chunk.sparse, chunk.count, values, sums.cells.data())
    add_level_gradient(chunk, values, sums.gradient.data())


cdef inline void compute_residuals(
    const Response* response, Chunk chunk, const double* eta, double* score, double* weight,
    RowStatistics* statistics,
) noexcept nogil:
    """`compute_working_rows` for least squares, whose cost would be that of the dispatch."""
    cdef Py_ssize_t i, remaining
    cdef Lanes deviance = 0, residual, w
    for i from 0 <= i < chunk.count by LANE_COUNT:
        remaining, w = chunk.count - i, load_weights(response, chunk, i)
        residual = load_or_default(response.y, chunk.start + i, remaining, 1) - (
            load_padded(eta + i, remaining, 0)
            + load_or_default(response.offset, chunk.start + i, remaining, 0)
        )
        residual = where(w > 0, residual, 0)
        deviance += w * (residual * residual)
        store(score + i, w * residual)
        store(weight + i, w)
    statistics.deviance += reduce_sum(deviance)


cdef inline void compute_working_rows(
    const PassRequest* request, Chunk chunk, const double* eta, double* score, double* weight,
    RowStatistics* statistics,
) noexcept nogil:
    cdef const Response* response = &request.response
    cdef Py_ssize_t i, remaining
    cdef Lanes deviance = 0, eta_min = INFINITY, eta_max = -INFINITY, w, linear, offset
    cdef WorkingValues values
    for i from 0 <= i < chunk.count by LANE_COUNT:
        remaining, w = chunk.count - i, load_weights(response, chunk, i)
        linear = load_padded(eta + i, remaining, 0)
        offset = load_or_default(response.offset, chunk.start + i, remaining, 0)
        values = compute_working_values(
            response.likelihood, request.weighting,
            load_or_default(response.y, chunk.start + i, remaining, 1), w, linear, offset,
        )
        deviance += values.deviance
        store(score + i, values.score)
        store(weight + i, values.weight)
        linear = where(w > 0, linear + offset, NAN)
        eta_min, eta_max = minimum(linear, eta_min), maximum(linear, eta_max)
    statistics.deviance += reduce_sum(deviance)
    statistics.eta_min = min(statistics.eta_min, reduce_min(eta_min))
    statistics.eta_max = max(statistics.eta_max, reduce_max(eta_max))


cdef inline void update_maximum(
    const Response* response, Chunk chunk, const double* values, double* largest
) noexcept nogil:
    """Over the absolute values of the rows that are not gaps."""
    cdef Lanes result = largest[0], magnitude
    cdef Py_ssize_t i
    for i from 0 <= i < chunk.count by LANE_COUNT:
        magnitude = absolute(load_padded(values + i, chunk.count - i, 0))
        result = maximum(where(load_weights(response, chunk, i) > 0, magnitude, 0), result)
    largest[0] = reduce_max(result)


cdef inline void add_working_sums(
    const PassRequest* request, Chunk chunk, PartSums* sums
) noexcept nogil:
    cdef double eta[CHUNK_ROWS]
    cdef double score[CHUNK_ROWS]
    cdef double weight[CHUNK_ROWS]
    if request.alpha_step.size():
        multiply_rows(chunk, &request.alpha_step, eta)
        update_maximum(&request.response, chunk, eta, &sums.statistics.max_eta_change)
    multiply_rows(chunk, &request.alpha, eta)
    if request.response.likelihood.is_least_squares:
        compute_residuals(&request.response, chunk, eta, score, weight, &sums.statistics)
    else:
        compute_working_rows(request, chunk, eta, score, weight, &sums.statistics)
    add_gradient(chunk, score, sums)
    if request.kind == GRAM:
        accumulate_gram(&sums.accumulator, &chunk.rows.layout, chunk.sparse, chunk.count, weight)
        add_level_gram(chunk, weight, sums.gram.data())


cdef inline void add_trace_gradient(
    const PassRequest* request, Chunk chunk, PartSums* sums
) noexcept nogil:
    cdef const Response* response = &request.response
    cdef double eta[CHUNK_ROWS]
    cdef double values[CHUNK_ROWS]
    cdef double* forms = &values[0] if request.out == NULL else request.out + chunk.start
    cdef Py_ssize_t i, remaining, start = chunk.start
    cdef Lanes derivative, w
    multiply_rows(chunk, &request.alpha, eta)
    compute_row_forms(chunk, request.matrix.const_data(), forms)
    update_maximum(response, chunk, forms, &sums.statistics.max_variance)
    for i from 0 <= i < chunk.count by LANE_COUNT:
        remaining = chunk.count - i
        derivative = compute_deviance_terms(
            response.likelihood, load_or_default(response.y, start + i, remaining, 1),
            load_padded(eta + i, remaining, 0)
            + load_or_default(response.offset, start + i, remaining, 0),
        ).weight_derivative
        w = load_weights(response, chunk, i)
        store(values + i, where(w > 0, w * derivative * load_padded(forms + i, remaining, 0), 0))
    add_gradient(chunk, values, sums)


cdef inline int sum_part(const PassRequest* request, size_t index, PartSums* sums) except -1 nogil:
    cdef const ModelRows* rows = request.rows
    cdef Py_ssize_t i, start, stop = rows.part_starts[index + 1]
    cdef Chunk chunk = Chunk(rows, NULL, 0, 0)
    sums.statistics = RowStatistics(0, 0, INFINITY, -INFINITY, 0)
    sums.sparse.resize(0 if rows.cache.size() else rows.layout.sparse_count)
    sums.gradient.assign(rows.block_shape.size, 0)
    sums.cells.assign(4 * rows.layout.columns, 0)
    if request.kind == GRAM:
        sums.gram.assign(rows.block_shape.entry_count, 0)
        sums.accumulator.offsets.clear()
        clear_gram(&sums.accumulator, &rows.layout)
    for start from rows.part_starts[index] <= start < stop by CHUNK_ROWS:
        chunk.start, chunk.count = start, min(stop - start, <Py_ssize_t>CHUNK_ROWS)
        chunk.sparse = get_chunk(rows, start, chunk.count, sums.sparse.data())
        if request.kind == PRODUCTS:
            multiply_rows(chunk, &request.alpha, request.out + start)
            for i in range(start, start + chunk.count * (request.response.offset != NULL)):
                request.out[i] += request.response.offset[i]
        elif request.kind == QUADRATIC_FORMS:
            compute_row_forms(chunk, request.matrix.const_data(), request.out + start)
        elif request.kind == TRACE_GRADIENT:
            add_trace_gradient(request, chunk, sums)
        else:
            add_working_sums(request, chunk, sums)
        check_interrupt(&sums.work, chunk.count * (1 + rows.layout.sparse_count ** 2 // 8))
    fold_cells(sums.cells.data(), rows.layout.columns, sums.gradient.data())
    if request.kind == GRAM:
        write_gram(&sums.accumulator, &rows.layout, sums.gram.data())
    return 0
