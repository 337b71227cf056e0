"""The kernels' view of `records.FunctionSpace`."""

from libc.math cimport INFINITY, floor
from libc.stdint cimport int64_t

from lissom._kernels.core.buffers cimport get_doubles, get_indices
from lissom._kernels.core.query_points cimport find_intervals
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    Vector4,
    get_lane,
    load_padded,
    load_vector4,
    store_vector4,
    where,
)

cdef enum:
    MAX_PIECE_FUNCTIONS = 64  # functions on one piece
    POINT_CHUNK_SIZE = 64  # points that are located in one call
    MAX_LINEAR_SEARCH_PIECES = 6 * LANE_COUNT  # up to here, a SIMD linear search beats bisection


cdef struct FunctionSpace:
    Py_ssize_t pieces, size
    int order, width  # the terms of a polynomial, and the functions on a piece
    const double* breaks
    const double* origins
    const double* scales
    const int64_t* first
    const double* terms
    double period


cdef inline FunctionSpace read_space(record) except *:
    cdef FunctionSpace space
    breaks, origins, scales, first, terms, space.size, space.period = record
    space.pieces, space.order, space.width = terms.shape
    space.breaks = get_doubles(breaks, space.pieces)
    space.origins = get_doubles(origins, space.pieces)
    space.scales = get_doubles(scales, space.pieces)
    space.first = get_indices(first, space.pieces)
    space.terms = get_doubles(terms, space.pieces * space.order * space.width)
    return space


cdef inline double get_period_start(const FunctionSpace* space, double x) noexcept nogil:
    """Return the multiple of the period whose subtraction puts x in [0, period)."""
    return space.period * floor(x / space.period) if space.period else 0


cdef inline double get_piece_end(const FunctionSpace* space, Py_ssize_t piece) noexcept nogil:
    return space.breaks[piece + 1] if piece + 1 < space.pieces else space.period or INFINITY


cdef inline void locate_pieces(
    const FunctionSpace* space, const double* x, Py_ssize_t count, Py_ssize_t* piece, double* t
) noexcept nogil:
    """Write the piece of each x, and its local coordinate t."""
    cdef Py_ssize_t i, j
    cdef Lanes values, break_count
    if space.period:
        for i in range(count):
            t[i] = x[i] - get_period_start(space, x[i])
        x = t
    if space.pieces > MAX_LINEAR_SEARCH_PIECES:
        find_intervals(space.breaks, space.pieces, x, count, piece)
    else:
        for i from 0 <= i < count by LANE_COUNT:
            values, break_count = load_padded(x + i, count - i, 0), 0
            for j in range(1, space.pieces):
                break_count = where(values >= space.breaks[j], break_count + 1, break_count)
            for j in range(LANE_COUNT):
                piece[i + j] = <Py_ssize_t>get_lane(break_count, j)
    for i in range(count):
        t[i] = (x[i] - space.origins[piece[i]]) * space.scales[piece[i]]


cdef inline void evaluate_cubics(const double* terms, double t, double* out) noexcept nogil:
    """`evaluate_piece` for the values of four cubics."""
    cdef Vector4 values = t * load_vector4(terms + 12) + load_vector4(terms + 8)
    store_vector4(out, t * (t * values + load_vector4(terms + 4)) + load_vector4(terms))


cdef inline void evaluate_piece(
    const FunctionSpace* space, Py_ssize_t piece, double t, int nu, double* out
) noexcept nogil:
    """Write derivative `nu` of each function of a piece."""
    cdef const double* terms = space.terms + piece * space.order * space.width
    cdef double factor
    cdef int j, k, m
    if nu == 0 and space.order == 4 and space.width == 4:
        evaluate_cubics(terms, t, out)
        return
    for j in range(space.width):
        out[j] = 0
    for k in range(space.order - 1, nu - 1, -1):
        factor = 1
        for m in range(nu):
            factor *= (k - m) * space.scales[piece]
        for j in range(space.width):
            out[j] = out[j] * t + factor * terms[k * space.width + j]
    if t != t:
        for j in range(space.width):
            out[j] = t
