"""Smoothing splines with a shape or bounds. The stub documents the call."""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int8_t, int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_buffer, get_doubles, get_indices, get_writable_doubles
from lissom._kernels.core.cholesky cimport dot
from lissom._kernels.core.curves cimport (
    Curve,
    Curves,
    CurveStatistics,
    check_interrupt,
    get_curve,
    read_curves,
)
from lissom._kernels.core.simd cimport Vector4, load_vector4, sum_vector4
from lissom._kernels.enums cimport NOT_CONVERGED, OK
from lissom._kernels.glm.constrained_losses cimport (
    minimise_expectile_loss,
    minimise_quantile_loss,
    minimise_squared_loss,
)
from lissom._kernels.glm.dual_active_set cimport ActiveSet
from lissom._kernels.glm.reduced_spline cimport (
    ReducedSpline,
    SplineRow,
    get_local_x,
    initialise_spline,
    load_rows,
)
from lissom._kernels.glm.shape_conditions cimport (
    ShapeCondition,
    is_condition_met,
    list_conditions,
    set_inequalities,
)
from lissom._kernels.spline.statistics cimport SplineStatistics


cdef bint is_feasible(
    ReducedSpline* spline, const Curve* curve, double** derivatives,
    vector[ShapeCondition]* conditions,
) noexcept nogil:
    """Test the piecewise cubic whose value, slope and curvature at each row are `derivatives`."""
    cdef double terms[4]
    cdef double length, unit = spline.x_unit / spline.y_unit
    cdef ShapeCondition condition
    cdef Py_ssize_t i, index
    for i in range(curve.size - 1):
        if not curve.stats.x_min <= curve.x[i] < curve.x[i + 1] <= curve.stats.x_max:
            continue
        index, length = curve.start + i, (curve.x[i + 1] - curve.x[i]) / spline.x_unit
        terms[0] = (derivatives[0][index] - spline.y_centre) / spline.y_unit
        terms[1] = derivatives[1][index] * unit
        terms[2] = derivatives[2][index] * unit * spline.x_unit / 2
        terms[3] = (derivatives[2][index + 1] * unit * spline.x_unit / 2 - terms[2]) / (3 * length)
        for condition in conditions[0]:
            if not is_condition_met(terms, 4, condition, 0, length, 0):
                return False
    return True


cdef void write_derivatives(
    ReducedSpline* spline, const Curve* curve, double** derivatives
) noexcept nogil:
    cdef double terms[4]
    cdef double t, scale, unit = spline.y_unit / spline.x_unit
    cdef SplineRow row
    cdef Py_ssize_t k, index, piece = -1
    for row in spline.rows:
        # At a knot, use the longer piece, since a short one amplifies the rounding errors.
        if row.piece and row.x == spline.space.breaks[row.piece]:
            row.piece -= spline.scales[row.piece - 1] < spline.scales[row.piece]
        if row.piece != piece:
            piece = row.piece
            for k in range(1, 4):
                terms[k] = dot(&spline.terms[16 * piece + 4 * k], &spline.irls.beta[piece], 4)
        index, t, scale = curve.start + row.index, get_local_x(spline, &row), spline.scales[piece]
        derivatives[0][index] = spline.y_centre + spline.y_unit * row.fitted
        derivatives[1][index] = unit * (scale * (terms[1] + t * (2 * terms[2] + 3 * t * terms[3])))
        derivatives[2][index] = unit / spline.x_unit * (
            scale * scale * (2 * terms[2] + 6 * t * terms[3])
        )


cdef int write_statistics(
    ReducedSpline* spline, const ActiveSet* qp, double* leverages, SplineStatistics* out
) except -1 nogil:
    """Describe the linear smoother on the active face (Meyer and Woodroofe 2000)."""
    cdef Py_ssize_t j, k, piece = -1
    cdef Vector4 block[4]  # the covariance of the coefficients of `piece`
    cdef Vector4 product
    cdef const double* root
    cdef SplineRow row
    cdef double leverage, square, df = 0, rss = 0, press = 0
    for row in spline.rows:
        if row.piece != piece:
            piece = row.piece
            block[0] = block[1] = block[2] = block[3] = 0 * load_vector4(row.basis)
            for k in range(qp.active_count, qp.rank):
                root = qp.root.const_data() + k * qp.size + piece
                for j in range(4):
                    block[j] += root[j] * load_vector4(root)
        product = row.basis[0] * block[0]
        for j in range(1, 4):
            product += row.basis[j] * block[j]
        leverage = sum_vector4(product * load_vector4(row.basis))
        leverage = leverages[row.index] = min(row.w * leverage, 1.0)
        square = row.w * (row.y - row.fitted) * (row.y - row.fitted)
        df, rss = df + leverage, rss + square
        press += square / ((1 - leverage) * (1 - leverage)) if leverage < 1 else INFINITY
    out[0] = SplineStatistics(
        df, out.df + out.residual_df - df, spline.y_unit * sqrt(rss), spline.y_unit * sqrt(press)
    )
    return 0


def constrain_splines(
    rows, lam, max_knot_counts, constraints, status, derivatives, statistics=None, leverage=None,
    double expectile=0, double quantile=0,
):
    cdef Curves curves = read_curves(rows)
    cdef const double* penalty = get_doubles(lam, curves.count)
    cdef const int64_t* knot_counts = get_indices(max_knot_counts, curves.count)
    cdef vector[double] limits = constraints
    cdef int8_t* codes = <int8_t*>get_buffer(status, curves.count, PyBUF_WRITABLE)
    cdef SplineStatistics* records = <SplineStatistics*>get_buffer(
        statistics, curves.count * sizeof(SplineStatistics), PyBUF_WRITABLE
    )
    cdef double* leverages = get_writable_doubles(leverage, curves.size)
    cdef double* columns[3]
    cdef vector[ShapeCondition] conditions
    cdef vector[double] previous_knots
    cdef ReducedSpline spline
    cdef ActiveSet qp
    cdef Curve curve
    cdef CurveStatistics unit_range
    cdef double scaled_lam
    cdef Py_ssize_t c, work = 0
    for c in range(3):
        columns[c] = get_writable_doubles(derivatives[c], curves.size)
    unit_range.x_min, unit_range.x_max = 0, 1
    qp.transform = NULL
    with nogil:
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status != OK or penalty[c] != penalty[c]:
                continue
            check_interrupt(&work, 10 * curve.size + 5000)
            spline.x_unit = curve.stats.x_max - curve.stats.x_min
            spline.y_centre = 0.5 * curve.stats.y_min + 0.5 * curve.stats.y_max
            spline.y_unit = curve.stats.y_max - spline.y_centre or fabs(spline.y_centre) or 1
            list_conditions(limits.data(), spline.y_centre, spline.y_unit, &conditions)
            if is_feasible(&spline, &curve, columns, &conditions):
                continue
            scaled_lam = penalty[c] / curve.stats.w_sum * (spline.y_unit if quantile else 1)
            scaled_lam = scaled_lam / spline.x_unit / spline.x_unit / spline.x_unit
            load_rows(&spline, &curve, columns[0] + curve.start)
            previous_knots = spline.knots
            initialise_spline(&spline, scaled_lam, knot_counts[c])
            spline.irls.active_set, qp.alpha_size = &qp, spline.space.size
            # Curves that share x often share knots. Only a bound depends on the scale of y.
            if spline.knots != previous_knots or conditions.back().nu == 0:
                set_inequalities(&qp, &spline.space, &unit_range, &conditions, resolution=64)
            if quantile:
                minimise_quantile_loss(&spline, quantile)
            elif expectile:
                minimise_expectile_loss(&spline, expectile)
            else:
                minimise_squared_loss(&spline)
            if spline.irls.status != OK or not qp.is_converged:
                codes[c] = NOT_CONVERGED
            write_derivatives(&spline, &curve, columns)
            if records != NULL:
                write_statistics(&spline, &qp, leverages + curve.start, records + c)
