"""Shapes and bounds of a piecewise polynomial, as linear inequalities on its coefficients.

A polynomial lies between its extreme Bernstein coefficients, which converge to it quadratically
under subdivision (Farouki 2012). Signs of those coefficients therefore give a condition at every x.
"""

from libc.math cimport INFINITY, ceil, fabs
from libcpp.vector cimport vector

from lissom._kernels.basis.function_space cimport (
    MAX_PIECE_FUNCTIONS,
    FunctionSpace,
    evaluate_piece,
    get_piece_end,
)
from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.core.curves cimport CurveStatistics
from lissom._kernels.glm.dual_active_set cimport ActiveSet, Inequality, compute_slack

cdef enum:
    MAX_BISECTIONS = 24  # for the exact test


cdef struct ShapeCondition:
    # sign * (derivative nu of the curve) >= limit
    int nu
    double sign, limit


cdef inline int list_conditions(
    const double* constraints, double y_centre, double y_unit, vector[ShapeCondition]* conditions
) except -1 nogil:
    """Convert the fields of `records.ShapeConstraints`, for the curve (f - y_centre) / y_unit."""
    cdef int nu
    conditions.clear()
    for nu in range(1, 3):
        if constraints[nu - 1]:
            conditions.push_back(ShapeCondition(nu, constraints[nu - 1], 0))
    if constraints[2] > -INFINITY:
        conditions.push_back(ShapeCondition(0, 1, (constraints[2] - y_centre) / y_unit))
    if constraints[3] < INFINITY:
        conditions.push_back(ShapeCondition(0, -1, (y_centre - constraints[3]) / y_unit))
    return 0


cdef inline void convert_to_bernstein(
    const double* terms, int stride, int order, ShapeCondition condition, double start,
    double length, double* out,
) noexcept nogil:
    """Write the `order - nu` coefficients of the signed derivative on [start, start + length]."""
    cdef int j, k, degree = order - 1 - condition.nu
    cdef double factor = 1
    for k in range(degree + 1):
        out[k] = condition.sign * terms[(k + condition.nu) * stride]
        for j in range(condition.nu):
            out[k] *= k + j + 1
    for j in range(degree if start else 0):  # Taylor shift
        for k in range(degree - 1, j - 1, -1):
            out[k] += start * out[k + 1]
    for k in range(1, degree + 1):
        factor *= length * k / (degree + 1 - k)
        out[k] *= factor
    for j in range(degree):
        for k in range(degree, j, -1):
            out[k] += out[k - 1]


cdef inline bint is_condition_met(
    const double* terms, int order, ShapeCondition condition, double start, double length, int depth
) noexcept nogil:
    """Test one polynomial exactly, up to rounding, by bisection of [start, start + length]."""
    cdef double bernstein[MAX_PIECE_FUNCTIONS]
    cdef double limit = condition.limit - 1e-12, lower_bound = INFINITY
    cdef int k, count = order - condition.nu
    convert_to_bernstein(terms, 1, order, condition, start, length, bernstein)
    for k in range(count):
        lower_bound = min(lower_bound, bernstein[k])
    if lower_bound >= limit:
        return True
    return (
        min(bernstein[0], bernstein[count - 1]) >= limit and depth < MAX_BISECTIONS
        and is_condition_met(terms, order, condition, start, length / 2, depth + 1)
        and is_condition_met(terms, order, condition, start + length / 2, length / 2, depth + 1)
    )


cdef inline bint clip_piece(
    const FunctionSpace* space, Py_ssize_t piece, const CurveStatistics* stats, double* start,
    double* length,
) noexcept nogil:
    """Write the part of a piece in [x_min, x_max], in its coordinate t. False if there is none."""
    cdef double low = max(space.breaks[piece], stats.x_min) if piece else stats.x_min
    cdef double end = get_piece_end(space, piece)
    start[0] = (low - space.origins[piece]) * space.scales[piece]
    length[0] = (min(end, stats.x_max) - low) * space.scales[piece]
    return low <= stats.x_max and end > stats.x_min


cdef inline int append_inequality(
    ActiveSet* qp, Py_ssize_t first, Py_ssize_t count, const double* values, int stride,
    double sign, double limit,
) except -1 nogil:
    """Append a row, scaled to a largest entry of 1, unless it is 0."""
    cdef double norm = 0
    cdef Py_ssize_t j
    for j in range(count):
        norm = max(norm, fabs(values[j * stride]))
    if norm > 0:
        qp.inequalities.push_back(Inequality(first, count, qp.values.size(), limit / norm))
        for j in range(count):
            qp.values.push_back(values[j * stride] * (sign / norm))
    return 0


cdef inline int set_jump_inequalities(
    ActiveSet* qp, const FunctionSpace* space, const CurveStatistics* stats,
    vector[ShapeCondition]* conditions,
) except -1 nogil:
    """Replace the inequalities by those for discontinuities, as at tied knots.

    For a sign of derivative nu, derivative nu - 1 may jump in that direction, and no lower one may.
    """
    cdef double values[MAX_PIECE_FUNCTIONS]
    cdef vector[double] jump
    cdef ShapeCondition condition
    cdef Py_ssize_t piece, side, first, multiplicity
    cdef int nu
    cdef double t
    qp.inequalities.clear()
    qp.values.clear()
    for piece in range(1, space.pieces):
        if not stats.x_min < space.breaks[piece] <= stats.x_max:
            continue
        first = space.first[piece - 1]
        multiplicity = space.first[piece] - first
        for condition in conditions[0]:
            for nu in range(max(space.order - multiplicity, 0), condition.nu):
                jump.assign(multiplicity + space.width, 0)
                for side in range(piece - 1, piece + 1):
                    t = (space.breaks[piece] - space.origins[side]) * space.scales[side]
                    evaluate_piece(space, side, t, nu, values)
                    add_scaled(
                        &jump[space.first[side] - first], 1 if side == piece else -1, values,
                        space.width,
                    )
                append_inequality(qp, first, jump.size(), jump.data(), 1, condition.sign, 0)
                if nu < condition.nu - 1:
                    append_inequality(qp, first, jump.size(), jump.data(), 1, -condition.sign, 0)
    return 0


cdef inline int set_inequalities(
    ActiveSet* qp, const FunctionSpace* space, const CurveStatistics* stats,
    vector[ShapeCondition]* conditions, int resolution,
) except -1 nogil:
    """Replace the inequalities by sufficient ones on at least `resolution` parts of the range."""
    cdef vector[double] bernstein = vector[double](space.width * space.order)
    cdef ShapeCondition condition
    cdef Py_ssize_t piece
    cdef int j, k, part, part_count, degree
    cdef double start, length, fraction
    set_jump_inequalities(qp, space, stats, conditions)
    for piece in range(space.pieces):
        if not clip_piece(space, piece, stats, &start, &length):
            continue
        fraction = length / space.scales[piece] / (stats.x_max - stats.x_min)
        for condition in conditions[0]:
            degree, part_count = space.order - 1 - condition.nu, 1
            if degree > 1 and fraction > 0:
                part_count = max(<int>ceil(fraction * resolution), 2)
            for part in range(part_count):
                for j in range(space.width):
                    convert_to_bernstein(
                        space.terms + piece * space.order * space.width + j, space.width,
                        space.order, condition, start + length * part / part_count,
                        length / part_count, &bernstein[j * space.order],
                    )
                # A coefficient between two parts is the mean of its neighbours, so it is redundant.
                for k in range(part > 0, degree + (part == part_count - 1)):
                    append_inequality(
                        qp, space.first[piece], space.width, &bernstein[k], space.order, 1,
                        condition.limit,
                    )
    return 0


cdef inline bint are_conditions_met(
    ActiveSet* qp, const FunctionSpace* space, const CurveStatistics* stats,
    vector[ShapeCondition]* conditions, const double* alpha,
) except -1 nogil:
    """Test the curve with the coefficients `alpha`. This overwrites the inequalities of `qp`."""
    cdef double terms[MAX_PIECE_FUNCTIONS]
    cdef ShapeCondition condition
    cdef Py_ssize_t piece, k
    cdef double start, length
    set_jump_inequalities(qp, space, stats, conditions)
    for k in range(<Py_ssize_t>qp.inequalities.size()):
        if compute_slack(qp, k, alpha) < -1e-12:
            return False
    for piece in range(space.pieces):
        if not clip_piece(space, piece, stats, &start, &length):
            continue
        for k in range(space.order):
            terms[k] = dot(
                space.terms + (piece * space.order + k) * space.width, alpha + space.first[piece],
                space.width,
            )
        for condition in conditions[0]:
            if not is_condition_met(terms, space.order, condition, start, length, 0):
                return False
    return True
