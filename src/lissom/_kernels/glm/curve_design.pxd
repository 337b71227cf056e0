"""Passes over the rows of one curve, in the coefficients `alpha` of its functions.

Symmetric matrices are stored as bands: entry `i * band_width + k` is at row i and column i + k.
"""

from libc.math cimport INFINITY
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    load,
    mask_first_lanes,
    maximum,
    reduce_max,
    reduce_sum,
    store,
    where,
)
from lissom._kernels.enums cimport OBSERVED, STARTING, UNWEIGHTED
from lissom._kernels.glm.curve_rows cimport (
    CHUNK_SIZE,
    ChunkData,
    DesignRows,
    FlattenedVoid,
    InlinedVoid,
    RowChunk,
    RowSpan,
    load_chunk,
    store_rows,
)
from lissom._kernels.glm.deviance.binomial cimport combine_binomial_terms, compute_min_odds
from lissom._kernels.glm.deviance.counts cimport combine_count_terms, compute_count_mean
from lissom._kernels.glm.deviance.gaussian cimport compute_gaussian_terms
from lissom._kernels.glm.deviance.terms cimport DevianceTerms
from lissom._kernels.glm.families cimport (
    BINOMIAL_DEVIANCE,
    COUNT_DEVIANCE,
    GAUSSIAN_DEVIANCE,
    Likelihood,
    WorkingValues,
    apply_weights,
    compute_deviance_terms,
    compute_working_values,
)

cdef enum:
    BUFFER_SIZE = CHUNK_SIZE + 8


cdef struct ChunkBuffers:
    double eta[BUFFER_SIZE]  # without the offset
    double eta_change[BUFFER_SIZE]
    double score[BUFFER_SIZE]
    double weight[BUFFER_SIZE]


cdef struct CurveDesign:
    DesignRows rows
    Py_ssize_t size, band_width
    vector[double] alpha, alpha_step  # the last step
    # The sums: X'WX, X'(score), the deviance, and the largest change of eta in the last step.
    vector[double] gram, gradient
    double deviance, max_eta_change
    # If there are `transformed_count` columns, the sums are of X @ transform.T.
    const double* transform
    Py_ssize_t transformed_count
    vector[double] transformed
    vector[Lanes] products
    vector[double] eta, variances, sensitivities  # of each row: see `theta_step.pxd`
    ChunkBuffers buffers
    Py_ssize_t work


cdef inline InlinedVoid combine_columns(
    const double* values, Py_ssize_t stride, RowSpan span, int width, const double* alpha,
    double* out, const double* second_alpha, double* second_out,
) noexcept nogil:
    cdef Lanes total, second_total
    cdef Py_ssize_t i
    cdef int j
    for i from span.start <= i < span.stop by LANE_COUNT:
        total = second_total = 0
        for j in range(width):
            total += load(values + j * stride + i) * alpha[span.first + j]
            second_total += load(values + j * stride + i) * second_alpha[span.first + j]
        store(second_out + i, second_total)
        store(out + i, total)


cdef inline void multiply_chunk(
    CurveDesign* design, const RowChunk* chunk, const double* values, const double* alpha,
    double* out,
) noexcept nogil:
    """Write X @ alpha, and up to `LANE_COUNT` more values; and X @ `alpha_step` to its buffer."""
    cdef const RowSpan* spans = design.rows.spans.data()
    cdef const double* step = design.alpha_step.data()
    cdef double* change = design.buffers.eta_change
    cdef Py_ssize_t s, stride = design.rows.stride
    cdef int width = design.rows.width
    for s in range(chunk.span_start, chunk.span_stop):
        if width == 4:
            combine_columns(values, stride, spans[s], 4, alpha, out, step, change)
        else:
            combine_columns(values, stride, spans[s], width, alpha, out, step, change)


cdef inline InlinedVoid accumulate_span(
    CurveDesign* design, const double* values, Py_ssize_t stride, RowSpan span, int width,
    bint has_gram, Lanes* products,
) noexcept nogil:
    """`products` is scratch space for a gradient and a triangular Gram matrix."""
    cdef const ChunkBuffers* buffers = &design.buffers
    cdef Lanes score, weight, weighted
    cdef Py_ssize_t i
    cdef int j, k, index
    for j in range(width * (width + 3) // 2):
        products[j] = 0
    for i from span.start <= i < span.stop by LANE_COUNT:
        score, weight = load(buffers.score + i), load(buffers.weight + i)
        if span.stop - i < LANE_COUNT:
            score = where(mask_first_lanes(span.stop - i), score, 0)
            weight = where(mask_first_lanes(span.stop - i), weight, 0)
        index = width
        for j in range(width):
            products[j] += score * load(values + j * stride + i)
            weighted = weight * load(values + j * stride + i)
            for k in range(j, width if has_gram else 0):
                products[index] += weighted * load(values + k * stride + i)
                index += 1
    cdef double* gradient = design.gradient.data() + span.first
    cdef double* gram = design.gram.data() + span.first * design.band_width
    index = width
    for j in range(width):
        gradient[j] += reduce_sum(products[j])
        for k in range(width - j if has_gram else 0):
            gram[j * design.band_width + k] += reduce_sum(products[index])
            index += 1


cdef inline void accumulate_chunk(
    CurveDesign* design, const RowChunk* chunk, const double* values, bint has_gram
) noexcept nogil:
    """Add X'(score), and X'WX if `has_gram`, from the buffers."""
    cdef const DesignRows* rows = &design.rows
    cdef Lanes cubic_products[14]
    cdef Lanes* products = design.products.data()
    cdef Py_ssize_t s, stride = rows.stride
    for s in range(chunk.span_start, chunk.span_stop):
        if rows.width != 4:
            accumulate_span(design, values, stride, rows.spans[s], rows.width, has_gram, products)
        elif has_gram:  # as constants, these keep the sums in registers
            accumulate_span(design, values, stride, rows.spans[s], 4, True, cubic_products)
        else:
            accumulate_span(design, values, stride, rows.spans[s], 4, False, cubic_products)


cdef inline void accumulate_transformed(
    CurveDesign* design, const RowChunk* chunk, const double* values, bint has_gram
) noexcept nogil:
    cdef Py_ssize_t k, count = design.transformed_count
    cdef double* columns = design.transformed.data()
    for k in range(count):
        multiply_chunk(
            design, chunk, values, design.transform + k * design.size, columns + k * BUFFER_SIZE
        )
    accumulate_span(
        design, columns, BUFFER_SIZE, RowSpan(0, chunk.size, 0), count, has_gram,
        design.products.data(),
    )


cdef inline void weigh_rows(
    CurveDesign* design, ChunkData data, Py_ssize_t size, const Likelihood& likelihood,
    int weighting, int inlined, double theta,
) noexcept nogil:
    """Write the scores and weights. `inlined` selects a deviance under the observed weights."""
    cdef ChunkBuffers* buffers = &design.buffers
    cdef Lanes deviance = 0, max_eta_change = 0, y, w, linear, offset
    cdef DevianceTerms terms
    cdef WorkingValues working
    cdef Py_ssize_t i
    # The exponentials have a loop of their own: with a shorter latency, more iterations overlap.
    for i from 0 <= i < (size if inlined > GAUSSIAN_DEVIANCE else 0) by LANE_COUNT:
        linear = load(buffers.eta + i) + load(data.offset + i)
        store(
            buffers.weight + i,
            compute_count_mean(linear) if inlined == COUNT_DEVIANCE else compute_min_odds(linear),
        )
    for i from 0 <= i < size by LANE_COUNT:
        y, w = load(data.y + i), load(data.w + i)
        linear, offset = load(buffers.eta + i), load(data.offset + i)
        if inlined == GAUSSIAN_DEVIANCE:
            terms = compute_gaussian_terms(y, linear + offset, theta, 1)
        elif inlined == BINOMIAL_DEVIANCE:
            terms = combine_binomial_terms(y, linear + offset, load(buffers.weight + i))
        elif inlined == COUNT_DEVIANCE:
            terms = combine_count_terms(
                y, load(data.log_y + i), linear + offset, load(buffers.weight + i), theta, False
            )
        if inlined:
            working = apply_weights(terms, terms.observed, w)
        else:
            working = compute_working_values(likelihood, weighting, y, w, linear, offset)
        deviance += working.deviance
        max_eta_change = maximum(
            where(w > 0, absolute(load(buffers.eta_change + i)), 0), max_eta_change
        )
        store(buffers.score + i, working.score)
        store(buffers.weight + i, working.weight)
    design.deviance += reduce_sum(deviance)
    design.max_eta_change = max(design.max_eta_change, reduce_max(max_eta_change))


cdef inline FlattenedVoid weigh_chunk(
    CurveDesign* design, ChunkData data, Py_ssize_t size, const Likelihood& likelihood,
    int weighting,
) noexcept nogil:
    """Each of the most common cases has a loop without branches."""
    if likelihood.inlined == GAUSSIAN_DEVIANCE:
        weigh_rows(design, data, size, likelihood, OBSERVED, GAUSSIAN_DEVIANCE, INFINITY)
    elif weighting == OBSERVED and likelihood.inlined == BINOMIAL_DEVIANCE:
        weigh_rows(design, data, size, likelihood, OBSERVED, BINOMIAL_DEVIANCE, INFINITY)
    elif weighting == OBSERVED and design.rows.needs_log_y and likelihood.theta == INFINITY:
        weigh_rows(design, data, size, likelihood, OBSERVED, COUNT_DEVIANCE, INFINITY)
    elif weighting == OBSERVED and design.rows.needs_log_y:
        weigh_rows(design, data, size, likelihood, OBSERVED, COUNT_DEVIANCE, likelihood.theta)
    else:
        weigh_rows(design, data, size, likelihood, weighting, 0, likelihood.theta)


cdef inline void clear_sums(CurveDesign* design, int weighting) noexcept nogil:
    design.deviance = design.max_eta_change = 0
    fill_array(design.gradient.data(), design.size, 0)
    if weighting != UNWEIGHTED:
        fill_array(design.gram.data(), design.size * design.band_width, 0)


cdef inline int sum_at_alpha(
    CurveDesign* design, const Likelihood& likelihood, int weighting
) except -1 nogil:
    """The `STARTING` sums are at an alpha of 0, and their `max_eta_change` is undefined.

    The `UNWEIGHTED` sums leave `gram` unchanged.
    """
    cdef DesignRows* rows = &design.rows
    cdef ChunkBuffers* buffers = &design.buffers
    cdef RowChunk chunk
    cdef ChunkData data
    clear_sums(design, weighting)
    if weighting == STARTING:
        fill_array(buffers.eta, BUFFER_SIZE, 0)
    store_rows(rows)
    for chunk in rows.chunks:
        data = load_chunk(rows, &chunk)
        if weighting != STARTING:
            multiply_chunk(design, &chunk, data.values, design.alpha.data(), buffers.eta)
        weigh_chunk(design, data, chunk.size, likelihood, weighting)
        if design.transformed_count:
            accumulate_transformed(design, &chunk, data.values, weighting != UNWEIGHTED)
        else:
            accumulate_chunk(design, &chunk, data.values, weighting != UNWEIGHTED)
        check_interrupt(&design.work, chunk.size * rows.width // 4)
    return 0


cdef inline double write_predictions(
    CurveDesign* design, const double* alpha, bint adds_offset, vector[double]* out
) except? -1 nogil:
    """Write X @ alpha, and return its maximum over the used rows."""
    cdef Lanes max_value = -INFINITY
    cdef RowChunk chunk
    cdef ChunkData data
    cdef double* values
    cdef Py_ssize_t i
    out.resize(design.rows.curve.size + LANE_COUNT)
    for chunk in design.rows.chunks:
        data, values = load_chunk(&design.rows, &chunk), out.data() + chunk.start
        multiply_chunk(design, &chunk, data.values, alpha, values)
        add_scaled(values, adds_offset, data.offset, chunk.size)
        for i from 0 <= i < chunk.size by LANE_COUNT:
            max_value = maximum(where(load(data.w + i) > 0, load(values + i), -INFINITY), max_value)
        check_interrupt(&design.work, chunk.size // 4)
    return reduce_max(max_value)


cdef inline void write_chunk_variances(
    const CurveDesign* design, const RowChunk* chunk, const double* values,
    const double* covariance, double* out,
) noexcept nogil:
    cdef Py_ssize_t i, s, stride = design.rows.stride
    cdef const double* row
    cdef Lanes total, product
    cdef RowSpan span
    cdef int j, k
    for s in range(chunk.span_start, chunk.span_stop):
        span = design.rows.spans[s]
        for i from span.start <= i < span.stop by LANE_COUNT:
            total = 0
            for j in range(design.rows.width):
                row = covariance + (span.first + j) * design.band_width
                product = 0.5 * row[0] * load(values + j * stride + i)
                for k in range(1, design.rows.width - j):
                    product += row[k] * load(values + (j + k) * stride + i)
                total += product * load(values + j * stride + i)
            store(out + i, 2 * total)


cdef inline int sum_determinant_gradient(
    CurveDesign* design, const Likelihood& likelihood, const double* covariance
) except -1 nogil:
    """Given `eta` and the band of H⁻¹, write `variances`, and that of log|H| to `gradient`."""
    cdef RowChunk chunk
    cdef ChunkData data
    cdef double* variances
    cdef Lanes w, derivative
    cdef Py_ssize_t i
    design.variances.resize(design.rows.curve.size + LANE_COUNT)
    fill_array(design.gradient.data(), design.size, 0)
    for chunk in design.rows.chunks:
        data, variances = load_chunk(&design.rows, &chunk), design.variances.data() + chunk.start
        write_chunk_variances(design, &chunk, data.values, covariance, variances)
        for i from 0 <= i < chunk.size by LANE_COUNT:
            w, derivative = load(data.w + i), compute_deviance_terms(
                likelihood, load(data.y + i), load(&design.eta[chunk.start + i])
            ).weight_derivative
            store(design.buffers.score + i, where(w > 0, w * derivative * load(variances + i), 0))
        accumulate_chunk(design, &chunk, data.values, False)
        check_interrupt(&design.work, chunk.size)
    return 0
