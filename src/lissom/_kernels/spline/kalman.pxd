"""The smoothing spline as a two-filter Kalman smoother in information form.

The spline is the posterior mean of an integrated Wiener process with the state (value, slope)
(Wahba 1978; Wecker and Ansley 1983). A forward filter `p` and a backward filter `q` are combined
at each row (Fraser and Potter 1969). The entries of a `FilterState` share the denominator E, so
each update is linear, without subtraction or division. See docs/numerics/curves.md.
"""

from libc.math cimport M_LN2
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport (
    Lanes,
    Mask,
    get_exponent,
    get_inverse_scale,
    maximum,
    minimum,
    reduce_min,
    where,
)
from lissom._kernels.core.simd_math cimport simd_log
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row, set_row

cdef enum:
    CHECKPOINT_INTERVAL = 512  # rows; their forward states fit in the L2 cache


cdef enum SmootherOutput:
    LEAVE_ONE_OUT  # only SmootherTotals.press
    LIKELIHOOD  # all totals but rss and df
    TOTALS
    COLUMNS  # the totals and SmootherWorkspace.columns
    RESIDUALS  # periodic splines only: y minus the fit, in the pack's units, in the column VALUE


cdef enum Column:
    VALUE, SLOPE, CURVATURE, LEVERAGE, VARIANCE, COLUMN_COUNT


cdef struct InformationMatrix:
    Lanes A, B, C  # the information matrix [[A, B], [B, C]]
    Lanes D, E  # its determinant, and the denominator


cdef struct FilterState:
    InformationMatrix info
    Lanes u, v  # the information vector
    Lanes m, s  # the mean and the slope that it implies, times D


cdef struct SmootherTotals:
    Lanes press, rss, penalised_rss  # weighted sums of squares
    Lanes df, residual_df, log_determinant


cdef struct SmootherWorkspace:
    vector[FilterState] block, checkpoints
    Py_ssize_t work
    # Laid out like the pack's rows, in the caller's units. Any may be NULL.
    double* columns[<int>COLUMN_COUNT]


cdef inline Lanes clamp_lam(Lanes lam) noexcept nogil:
    """Beyond these bounds the fit is the interpolant, or the line, to rounding."""
    return minimum(maximum(lam, 1e-70), 1e32)


cdef inline InformationMatrix make_diffuse_prior() noexcept nogil:
    return InformationMatrix(0, 0, 0, 0, 1)


cdef inline FilterState make_diffuse_state() noexcept nogil:
    cdef FilterState state
    state.info = make_diffuse_prior()
    state.u = state.v = state.m = state.s = 0
    return state


cdef inline void propagate_information(InformationMatrix* info, Lanes h) noexcept nogil:
    """The time update over a gap h. Horner's rule would lengthen the dependency chain."""
    cdef Lanes square = h * h, third = h * (1.0 / 3)
    info.E = (info.E + h * info.C + square * info.B) + square * third * (info.A + 0.25 * h * info.D)
    info.C = (info.C + (h + h) * info.B) + square * (info.A + third * info.D)
    info.B = info.B + h * info.A + 0.5 * square * info.D
    info.A += h * info.D


cdef inline void add_information(InformationMatrix* info, Lanes w) noexcept nogil:
    info.A += w * info.E
    info.D += w * info.C


cdef inline void scale_information(InformationMatrix* info, Lanes factor) noexcept nogil:
    info.A *= factor
    info.B *= factor
    info.C *= factor
    info.D *= factor
    info.E *= factor


cdef inline Lanes compute_joint_determinant(
    const InformationMatrix* p, const InformationMatrix* q
) noexcept nogil:
    """The determinant of the summed information of both filters, times p.E * q.E."""
    return p.D * q.E + p.E * q.D + p.A * q.C + p.C * q.A + (p.B + p.B) * q.B


cdef inline void apply_time_update(FilterState* state, Lanes h) noexcept nogil:
    propagate_information(&state.info, h)
    cdef Lanes second = 0.5 * (h * h)
    state.v = state.v + h * state.u + second * state.m + second * (h * (1.0 / 3)) * state.s
    state.u = state.u + h * state.m + second * state.s
    state.m += h * state.s


cdef inline void apply_measurement_update(FilterState* state, Lanes y, Lanes w) noexcept nogil:
    state.s = state.s + w * y * state.info.B - w * state.v
    state.m += w * y * state.info.C
    state.u += w * y * state.info.E
    add_information(&state.info, w)


cdef inline Lanes rescale_state(FilterState* state) noexcept nogil:
    """Divide by a power of two, which is exact, and return its exponent."""
    cdef Lanes k = get_exponent(state.info.E)
    cdef Lanes factor = get_inverse_scale(state.info.E)
    scale_information(&state.info, factor)
    state.u *= factor
    state.v *= factor
    state.m *= factor
    state.s *= factor
    return k


cdef inline Py_ssize_t get_rescaling_mask(Lanes lam) noexcept nogil:
    """A row multiplies a state by at most 1/lam, so rescale every mask + 1 rows."""
    cdef double min_lam = reduce_min(lam)
    return 7 if min_lam > 1e-14 else 3 if min_lam > 1e-24 else 1 if min_lam > 1e-36 else 0


cdef inline Lanes run_forward_filter(
    const CurvePack* pack, Lanes inv_lam, Py_ssize_t mask, Py_ssize_t start, Py_ssize_t stop,
    FilterState* carry, FilterState* history,
) noexcept nogil:
    """Store each row's predicted state, unless `history` is NULL. Return the log2 rescaling."""
    cdef FilterState state = carry[0]
    cdef Lanes exponent = 0
    cdef const double* gap = pack.gap.const_data()
    cdef const double* w = pack.w.const_data()
    cdef const double* y = pack.y.const_data()
    cdef int stride = pack.stride
    cdef Py_ssize_t i
    for i in range(start, stop):
        if history != NULL:
            history[i - start] = state
        apply_measurement_update(&state, get_row(y, i, stride), get_row(w, i, stride) * inv_lam)
        apply_time_update(&state, get_row(gap, i, stride))
        if i & mask == 0:
            exponent += rescale_state(&state)
    carry[0] = state
    return exponent


cdef inline void write_derivatives(
    const CurvePack* pack, double** out, Py_ssize_t i, FilterState p,
    const FilterState* q, Lanes y, Lanes w, Lanes value, Lanes inv_det,
) noexcept nogil:
    apply_measurement_update(&p, y, w)
    cdef Lanes slope = inv_det * (
        (p.s * q.info.E - q.s * p.info.E)
        + (p.info.A * q.v - q.info.A * p.v)
        + (p.info.B * q.u - q.info.B * p.u)
    )
    # Either filter gives the curvature. The one with less information has less cancellation.
    cdef Mask is_forward = p.info.B * q.info.E < q.info.B * p.info.E
    cdef Lanes curvature = where(
        is_forward,
        p.v - p.info.B * value + p.info.C * slope,
        q.v - q.info.B * value - q.info.C * slope,
    ) / where(is_forward, p.info.E, q.info.E)
    cdef Lanes inv_x_unit = get_inverse_scale(pack.x_unit), unit = pack.y_unit * inv_x_unit
    set_row(out[<int>SLOPE], i, pack.stride, slope * unit)
    set_row(out[<int>CURVATURE], i, pack.stride, curvature * unit * inv_x_unit)


cdef inline void run_backward_filter(
    const CurvePack* pack, Lanes inv_lam, Py_ssize_t mask, Py_ssize_t start, Py_ssize_t stop,
    FilterState* carry, SmootherWorkspace* space, SmootherOutput output, SmootherTotals* totals,
) noexcept nogil:
    """Filter from `stop` to `start`, and combine with the stored forward state at each row."""
    cdef FilterState q = carry[0]
    cdef SmootherTotals sums = totals[0]
    cdef const FilterState* history = space.block.data()
    cdef const FilterState* p
    cdef double** out = space.columns
    cdef const double* gap = pack.gap.const_data()
    cdef const double* ws = pack.w.const_data()
    cdef const double* ys = pack.y.const_data()
    cdef int stride = pack.stride
    # `loo_det` is the determinant of the information without row i; the row adds `row_det`.
    cdef Lanes y, w, loo_det, scaled_error, loo_error, variance, row_det, inv_det, residual
    cdef Py_ssize_t i
    for i in range(stop - 1, start - 1, -1):
        apply_time_update(&q, get_row(gap, i, stride))
        if i & mask == 0:
            rescale_state(&q)
        p = history + (i - start)
        y, w = get_row(ys, i, stride), get_row(ws, i, stride)
        loo_det = compute_joint_determinant(&p.info, &q.info)
        scaled_error = y * loo_det - (
            (p.m * q.info.E + q.info.C * p.u + q.info.B * p.v)
            + (q.m * p.info.E + p.info.C * q.u + p.info.B * q.v)
        )
        loo_error = scaled_error / loo_det
        sums.press += w * loo_error * loo_error
        if output != LEAVE_ONE_OUT:
            variance = inv_lam * (p.info.C * q.info.E + q.info.C * p.info.E)
            row_det = w * variance
            inv_det = 1 / (loo_det + row_det)
            residual = scaled_error * inv_det
            sums.penalised_rss += w * residual * y
            sums.residual_df += where(w > 0, loo_det * inv_det, 0)
            if output != LIKELIHOOD:
                sums.rss += w * residual * residual
                sums.df += row_det * inv_det
            if output == COLUMNS:
                set_row(out[<int>VALUE], i, stride, pack.y_centre + pack.y_unit * (y - residual))
                set_row(out[<int>LEVERAGE], i, stride, row_det * inv_det)
                if out[<int>VARIANCE] != NULL:
                    set_row(out[<int>VARIANCE], i, stride, variance * inv_det / pack.w_unit)
                if out[<int>SLOPE] != NULL:
                    write_derivatives(pack, out, i, p[0], &q, y, w * inv_lam, y - residual, inv_det)
        apply_measurement_update(&q, y, w * inv_lam)
    carry[0] = q
    totals[0] = sums


cdef inline int run_smoother(
    const CurvePack* pack, Lanes lam, SmootherWorkspace* space, SmootherOutput output,
    SmootherTotals* totals,
) except -1 nogil:
    """Solve the pack at the penalties `lam`, in the pack's units.

    Long curves checkpoint the forward state at the start of each block, and recompute the block
    in the backward pass. That is faster than loading every state from memory.
    """
    lam = clamp_lam(lam)
    cdef Lanes inv_lam = 1 / lam, exponent = 0
    cdef Py_ssize_t mask = get_rescaling_mask(lam)
    cdef Py_ssize_t b, start, stop, last = (pack.size - 1) // CHECKPOINT_INTERVAL
    cdef FilterState p = make_diffuse_state(), q = p
    space.block.resize(min(pack.size, <Py_ssize_t>CHECKPOINT_INTERVAL))
    space.checkpoints.resize(last)
    for b in range(last):
        space.checkpoints[b] = p
        exponent += run_forward_filter(
            pack, inv_lam, mask, b * CHECKPOINT_INTERVAL, (b + 1) * CHECKPOINT_INTERVAL, &p, NULL
        )
        check_interrupt(&space.work, CHECKPOINT_INTERVAL)
    exponent += run_forward_filter(
        pack, inv_lam, mask, last * CHECKPOINT_INTERVAL, pack.size, &p, &space.block[0]
    )
    totals[0] = SmootherTotals(0, 0, 0, 0, 0, exponent * M_LN2 + simd_log(p.info.D * lam * lam))
    for b in range(last, -1, -1):
        start, stop = b * CHECKPOINT_INTERVAL, min((b + 1) * CHECKPOINT_INTERVAL, pack.size)
        if b < last:
            run_forward_filter(
                pack, inv_lam, mask, start, stop, &space.checkpoints[b], &space.block[0]
            )
        run_backward_filter(pack, inv_lam, mask, start, stop, &q, space, output, totals)
        check_interrupt(&space.work, stop - start)
    return 0
