"""The pieces of each curve in turn: from a table, or from the knots of cubic splines."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_indices
from lissom._kernels.core.curves cimport Curve, Curves, check_interrupt, get_curve, read_curves
from lissom._kernels.piecewise.polynomial cimport MAX_ORDER
from lissom._kernels.piecewise.segments cimport TERMS
from lissom._kernels.spline.cubic_pieces cimport CubicPieces, read_cubic_pieces, write_pieces


cdef struct Pieces:
    Py_ssize_t curve_count, work
    int order
    # The current curve's rows of the table.
    const double* first
    const double* stop
    # Of a `PieceTable`.
    const double* table
    const int64_t* starts
    # Of `SplineKnots`, whose table is built for one curve at a time, so that it stays in the cache.
    Curves curves
    CubicPieces cubics
    const double* low
    const double* high
    int nu
    vector[double] buffer


cdef inline int open_pieces(Pieces* pieces, record) except -1:
    pieces.work = 0
    pieces.starts = NULL
    if len(record) > 2:
        rows, value, slope, curvature, low, high, pieces.nu = record
        pieces.curves = read_curves(rows)
        pieces.cubics = read_cubic_pieces(&pieces.curves, value, slope, curvature)
        pieces.curve_count, pieces.order = pieces.curves.count, 4
        pieces.low = get_doubles(low, pieces.curve_count)
        pieces.high = get_doubles(high, pieces.curve_count)
        return 0
    table, starts = record
    pieces.curve_count, pieces.order = len(starts) - 1, table.shape[1] - <int>TERMS
    if not 2 <= pieces.order <= MAX_ORDER:
        raise ValueError(f"Expected from 2 to {MAX_ORDER} terms a piece; got {pieces.order}.")
    pieces.starts = get_indices(starts, pieces.curve_count + 1)
    pieces.table = get_doubles(table, pieces.starts[pieces.curve_count] * table.shape[1])
    return 0


cdef inline bint load_pieces(Pieces* pieces, Py_ssize_t c) except -1 nogil:
    """Make curve c the current one; false if it has no pieces."""
    cdef Py_ssize_t stride = <int>TERMS + pieces.order
    cdef Curve curve
    if pieces.starts != NULL:
        pieces.first = pieces.table + stride * pieces.starts[c]
        pieces.stop = pieces.table + stride * pieces.starts[c + 1]
    else:
        curve = get_curve(&pieces.curves, c)
        pieces.buffer.resize(stride * curve.size)
        pieces.first = pieces.buffer.data()
        pieces.stop = write_pieces(
            curve, pieces.cubics, pieces.nu, pieces.low[c], pieces.high[c], pieces.buffer.data()
        )
    check_interrupt(&pieces.work, (pieces.stop - pieces.first) // stride)
    return pieces.first < pieces.stop
