"""One curve's cubic smoothing spline on a subset of its knots, as a problem for IRLS.

It is scaled so that x spans [0, 1], y lies in [-1, 1] and the weights sum to 1.
"""

from libc.math cimport cbrt, fabs
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.basis.bsplines cimport expand_piece
from lissom._kernels.basis.function_space cimport FunctionSpace, evaluate_cubics
from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.core.curves cimport Curve, check_interrupt, get_weight
from lissom._kernels.glm.irls cimport IrlsState, allocate_irls


cdef struct SplineRow:
    Py_ssize_t index, piece  # `index` is within the curve
    double x, y, w, fitted
    double working_y, working_w
    double basis[4]


cdef struct ReducedSpline:
    vector[SplineRow] rows  # those in [x_min, x_max]; a gap has the weight 0
    vector[double] knots, scales, terms, penalty
    vector[int64_t] first
    FunctionSpace space
    IrlsState irls
    double x_unit, y_centre, y_unit


cdef inline int load_rows(
    ReducedSpline* spline, const Curve* curve, const double* fitted
) except -1 nogil:
    cdef SplineRow row
    cdef Py_ssize_t i
    spline.rows.clear()
    for i in range(curve.size):
        if curve.stats.x_min <= curve.x[i] <= curve.stats.x_max:
            row.index, row.x = i, (curve.x[i] - curve.stats.x_min) / spline.x_unit
            row.w = row.working_w = get_weight(curve, i) / curve.stats.w_sum
            row.fitted = (fitted[i] - spline.y_centre) / spline.y_unit
            row.y = row.working_y = (curve.y[i] - spline.y_centre) / spline.y_unit if row.w else 0
            spline.rows.push_back(row)
    return 0


cdef inline int select_knots(
    ReducedSpline* spline, Py_ssize_t max_count, double min_spacing, vector[double]* beta
) except -1 nogil:
    """Select up to `max_count` of the distinct x, and write the fitted values there to `beta`.

    They are about evenly spaced in the mean of x and its rank, so both ends of a gap are knots.
    """
    cdef vector[SplineRow*] candidates
    cdef SplineRow* row
    cdef Py_ssize_t i, count, last = 0
    candidates.push_back(&spline.rows.front())
    for i in range(<Py_ssize_t>spline.rows.size()):
        row = &spline.rows[i]
        if row.w > 0 and candidates.back().x + min_spacing < row.x < 1 - min_spacing:
            candidates.push_back(row)
    candidates.push_back(&spline.rows.back())
    count = candidates.size()
    cdef double max_distance = 2.0 / max_count
    while True:
        spline.knots.assign(4, 0)
        beta.assign(2, candidates[0].fitted)
        last = 0
        for i in range(1, count - 1):
            if count <= max_count or max_distance < (
                candidates[i + 1].x - candidates[last].x + (i + 1.0 - last) / count
            ):
                spline.knots.push_back(candidates[i].x)
                beta.push_back(candidates[i].fitted)
                last = i
        if <Py_ssize_t>beta.size() <= max_count:
            break
        max_distance *= 1.05
    spline.knots.resize(spline.knots.size() + 4, 1)
    beta.resize(beta.size() + 2, candidates.back().fitted)
    return 0


cdef inline double build_space(ReducedSpline* spline) except -1 nogil:
    """Write the B-splines and their penalty, and return the smallest spacing of the knots."""
    cdef Py_ssize_t piece, j, k, size = spline.knots.size() - 4, piece_count = size - 3
    cdef const double* breaks = &spline.knots[3]
    cdef double* terms
    cdef double scale, min_spacing = 1
    spline.scales.resize(piece_count)
    spline.first.resize(piece_count)
    spline.terms.resize(16 * piece_count)
    spline.penalty.assign(size * size, 0)
    for piece in range(piece_count):
        min_spacing = min(min_spacing, breaks[piece + 1] - breaks[piece])
        scale = spline.scales[piece] = 1 / (breaks[piece + 1] - breaks[piece])
        spline.first[piece], terms = piece, &spline.terms[16 * piece]
        expand_piece(breaks + piece, 4, breaks[piece], scale, terms)
        for j in range(4):  # the integral of f''², by the mean and the slope of f''
            for k in range(4):
                spline.penalty[(piece + j) * size + piece + k] += scale * scale * scale * (
                    (2 * terms[8 + j] + 3 * terms[12 + j]) * (2 * terms[8 + k] + 3 * terms[12 + k])
                    + 3 * terms[12 + j] * terms[12 + k]
                )
    spline.space = FunctionSpace(
        piece_count, size, 4, 4, breaks, breaks, spline.scales.data(), spline.first.data(),
        spline.terms.data(), 0,
    )
    return min_spacing


cdef inline double get_local_x(const ReducedSpline* spline, const SplineRow* row) noexcept nogil:
    return (row.x - spline.space.breaks[row.piece]) * spline.space.scales[row.piece]


cdef inline int initialise_spline(
    ReducedSpline* spline, double lam, Py_ssize_t max_knot_count
) except -1 nogil:
    """Set up the problem for the loaded rows, with `beta` near their fitted values."""
    cdef vector[double] beta
    cdef SplineRow* row
    cdef Py_ssize_t i, piece = 0
    # The limits on lam and on the spacing keep the penalty within 1e±7 times the weights.
    lam = min(lam, 1e6)
    select_knots(spline, max_knot_count, max(cbrt(1e-6 * lam), 1e-7), &beta)
    cdef double min_spacing = build_space(spline)
    allocate_irls(&spline.irls, spline.space.size)
    spline.irls.lam = max(lam, 1e-7 * min_spacing * min_spacing * min_spacing)
    spline.irls.penalty, spline.irls.beta = spline.penalty.data(), beta
    for i in range(<Py_ssize_t>spline.rows.size()):
        row = &spline.rows[i]
        while piece + 1 < spline.space.pieces and row.x >= spline.space.breaks[piece + 1]:
            piece += 1
        row.piece = piece
        evaluate_cubics(&spline.terms[16 * piece], get_local_x(spline, row), row.basis)
    update_fitted_values(spline)
    return 0


cdef inline void update_fitted_values(ReducedSpline* spline) noexcept nogil:
    cdef SplineRow* row
    cdef double fitted
    cdef size_t i
    spline.irls.max_eta_change = 0
    for i in range(spline.rows.size()):
        row = &spline.rows[i]
        fitted = dot(row.basis, &spline.irls.beta[row.piece], 4)
        spline.irls.max_eta_change = max(spline.irls.max_eta_change, fabs(fitted - row.fitted))
        row.fitted = fitted


cdef inline int sum_working_rows(ReducedSpline* spline) except -1 nogil:
    """Write the sums of `irls` for least squares on `working_y` and `working_w`."""
    cdef IrlsState* irls = &spline.irls
    cdef SplineRow row
    cdef Py_ssize_t j, size = irls.size
    cdef double residual
    irls.gram.assign(size * size, 0)
    irls.gradient.assign(size, 0)
    irls.deviance = 0
    for row in spline.rows:
        residual = row.working_y - row.fitted
        irls.deviance += row.working_w * residual * residual
        add_scaled(&irls.gradient[row.piece], row.working_w * residual, row.basis, 4)
        for j in range(4):
            add_scaled(
                &irls.gram[(row.piece + j) * size + row.piece], row.working_w * row.basis[j],
                row.basis, 4,
            )
    return check_interrupt(&irls.factor.work, spline.rows.size())
