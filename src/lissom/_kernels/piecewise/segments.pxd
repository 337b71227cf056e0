"""A piecewise polynomial, divided into segments that increase, decrease or are constant."""

from libc.math cimport INFINITY, NAN, fabs
from libcpp.vector cimport vector

from lissom._kernels.piecewise.polynomial cimport (
    MAX_ORDER,
    evaluate_polynomial,
    find_turning_points,
    solve_monotone,
)

cdef enum:
    LOW, HIGH, TERMS  # the columns of a piece: see `pieces.PieceTable`


cdef struct Vertex:
    const double* piece
    double t, value


cdef struct Segments:
    int order  # of the polynomials
    double tolerance  # smaller differences of values are rounding errors
    double direction  # of the last segment
    vector[Vertex] vertices  # the ends of the segments


cdef struct Crossing:
    double x, slope  # the slope is NaN at a jump or a constant segment


cdef inline double get_x(const double* piece, double t) noexcept nogil:
    return min(piece[<int>LOW] + t * get_width(piece), piece[<int>HIGH])


cdef inline double get_width(const double* piece) noexcept nogil:
    return piece[<int>HIGH] - piece[<int>LOW]


cdef inline double compute_value_range(
    const double* first, const double* stop, int order
) noexcept nogil:
    """The range of the values at the left ends of the pieces."""
    cdef double low = INFINITY, high = -INFINITY
    while first < stop:
        low, high = min(low, first[<int>TERMS]), max(high, first[<int>TERMS])
        first += <int>TERMS + order
    return high - low


cdef inline int set_direction(
    Segments* segments, double direction, const double* piece, double t
) except -1 nogil:
    """Start a segment at t, unless the last one has this direction."""
    if direction != segments.direction:
        segments.direction = direction
        segments.vertices.push_back(
            Vertex(piece, t, evaluate_polynomial(piece + <int>TERMS, segments.order, t, 0))
        )
    return 0


cdef inline int split_piece(Segments* segments, const double* piece) except -1 nogil:
    cdef double points[MAX_ORDER + 1]
    cdef const double* terms = piece + <int>TERMS
    cdef double slope
    cdef int k
    for k in range(find_turning_points(terms, segments.order, points) - 1):
        slope = evaluate_polynomial(terms, segments.order, 0.5 * (points[k] + points[k + 1]), 1)
        set_direction(segments, 1 if slope > 0 else -1, piece, points[k])
    return 0


cdef inline int find_segments(
    Segments* segments, const double* first, const double* stop, int order
) except -1 nogil:
    """Divide the pieces from `first` to `stop`. A jump between two is a vertical segment."""
    cdef Py_ssize_t stride = <int>TERMS + order
    cdef const double* piece = first
    cdef const double* terms
    cdef double variation, jump, end_value = first[<int>TERMS], max_jump = 10 * segments.tolerance
    cdef double max_slope = segments.tolerance / ((stop - stride)[<int>HIGH] - first[<int>LOW])
    cdef int k
    segments.vertices.clear()
    segments.direction = NAN
    while piece < stop:
        terms = piece + <int>TERMS
        jump = terms[0] - end_value
        if fabs(jump) > max_jump:
            set_direction(segments, 1 if jump > 0 else -1, piece - stride, 1)
        variation, end_value = 0, terms[0] + terms[1]  # `variation` bounds that of the slope
        for k in range(2, order):
            variation += k * fabs(terms[k])
            end_value += terms[k]
        if segments.direction * terms[1] > variation + max_slope * get_width(piece):
            pass  # the usual case: the segment continues
        elif fabs(terms[1]) + variation <= max_slope * get_width(piece):
            set_direction(segments, 0, piece, 0)
        elif fabs(terms[1]) > variation:
            set_direction(segments, 1 if terms[1] > 0 else -1, piece, 0)
        else:
            split_piece(segments, piece)
        piece += stride
    return set_direction(segments, NAN, stop - stride, 1)


cdef inline Crossing solve_segment(
    const Segments* segments, Py_ssize_t index, double level
) noexcept nogil:
    """Where the segment from the vertex `index` reaches `level`."""
    cdef Vertex start = segments.vertices[index], end = segments.vertices[index + 1]
    cdef int order = segments.order
    cdef Py_ssize_t half, stride = <int>TERMS + order
    cdef Py_ssize_t count = (end.piece - start.piece) // stride + 1
    cdef const double* piece = start.piece
    cdef double sign = 1 if end.value > start.value else -1
    while count > 1:
        half = count >> 1
        if sign * (piece[half * stride + <int>TERMS] - level) < 0:
            piece += half * stride
        count -= half
    cdef const double* terms = piece + <int>TERMS
    cdef double t = solve_monotone(
        terms, order, level, sign, start.t if piece == start.piece else 0,
        end.t if piece == end.piece else 1,
    )
    if fabs(evaluate_polynomial(terms, order, t, 0) - level) > 10 * segments.tolerance:
        return Crossing(get_x(piece, t), NAN)
    return Crossing(get_x(piece, t), evaluate_polynomial(terms, order, t, 1) / get_width(piece))
