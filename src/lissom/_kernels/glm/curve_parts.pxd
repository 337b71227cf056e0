"""Passes over a long curve in parts, which threads can sum.

The parts depend only on the rows, so the number of threads never changes a result.
"""

from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.enums cimport UNWEIGHTED
from lissom._kernels.glm.curve_design cimport CurveDesign, clear_sums, sum_at_alpha
from lissom._kernels.glm.curve_rows cimport DesignRows, RowChunk, partition_range
from lissom._kernels.glm.families cimport Likelihood

cdef enum:
    MIN_PART_CHUNKS = 128
    MAX_PARTS = 12


cdef struct CurveParts:
    vector[CurveDesign] designs  # each has a range of the chunks
    const CurveDesign* whole
    const Likelihood* likelihood
    int weighting
    # If set, this calls `sum_part` for each part, in threads.
    int (*run_parts)(CurveParts*) except -1 nogil
    void* context


cdef inline int split_design(CurveParts* parts, const CurveDesign* whole) except -1 nogil:
    """Call this after `partition_rows`."""
    cdef const DesignRows* rows = &whole.rows
    cdef RowChunk last
    cdef Py_ssize_t k, chunk_count = rows.chunks.size()
    cdef Py_ssize_t count = min(chunk_count // <int>MIN_PART_CHUNKS, <Py_ssize_t>MAX_PARTS)
    cdef CurveDesign* part
    parts.designs.resize(0 if rows.is_stored or count < 2 else count)
    for k in range(<Py_ssize_t>parts.designs.size()):
        part = &parts.designs[k]
        part.size, part.rows.width, part.rows.space = whole.size, rows.width, rows.space
        part.rows.columns, part.rows.column_stride = rows.columns, rows.column_stride
        part.rows.curve, last = rows.curve, rows.chunks[chunk_count * (k + 1) // count - 1]
        partition_range(
            &part.rows, rows.chunks[chunk_count * k // count].start, last.start + last.size
        )
    return 0


cdef inline int sum_part(CurveParts* parts, Py_ssize_t index) except -1 nogil:
    cdef CurveDesign* part = &parts.designs[index]
    cdef const CurveDesign* whole = parts.whole
    part.rows.curve, part.rows.offset = whole.rows.curve, whole.rows.offset
    part.rows.y_centre, part.rows.y_unit = whole.rows.y_centre, whole.rows.y_unit
    part.rows.needs_log_y = whole.rows.needs_log_y
    part.alpha, part.alpha_step, part.gradient = whole.alpha, whole.alpha_step, whole.gradient
    part.band_width, part.products = whole.band_width, whole.products
    part.transform, part.transformed_count = whole.transform, whole.transformed_count
    part.gram.resize(whole.gram.size())
    part.transformed.resize(whole.transformed.size())
    return sum_at_alpha(part, parts.likelihood[0], parts.weighting)


cdef inline int sum_design(
    CurveParts* parts, CurveDesign* whole, const Likelihood& likelihood, int weighting
) except -1 nogil:
    """`sum_at_alpha`, in parts if the curve has any."""
    cdef const CurveDesign* part
    cdef size_t k
    if parts.designs.empty():
        return sum_at_alpha(whole, likelihood, weighting)
    parts.whole, parts.likelihood, parts.weighting = whole, &likelihood, weighting
    if parts.run_parts != NULL:
        parts.run_parts(parts)
    clear_sums(whole, weighting)
    for k in range(parts.designs.size()):
        if parts.run_parts == NULL:
            sum_part(parts, k)
        part = &parts.designs[k]
        whole.deviance += part.deviance
        whole.max_eta_change = max(whole.max_eta_change, part.max_eta_change)
        add_scaled(whole.gradient.data(), 1, part.gradient.const_data(), whole.size)
        add_scaled(
            whole.gram.data(), weighting != UNWEIGHTED, part.gram.const_data(), whole.gram.size()
        )
    return 0
