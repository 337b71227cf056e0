"""The cubic pieces of splines, from their value, slope and curvature at each row."""

from lissom._kernels.core.buffers cimport get_doubles
from lissom._kernels.core.curves cimport Curve, Curves
from lissom._kernels.core.query_points cimport find_intervals


cdef struct CubicPieces:
    const double* value
    const double* slope
    const double* curvature


cdef inline CubicPieces read_cubic_pieces(const Curves* curves, value, slope, curvature) except *:
    return CubicPieces(
        get_doubles(value, curves.size), get_doubles(slope, curves.size),
        get_doubles(curvature, curves.size),
    )


cdef inline double compute_third_derivative(
    const Curve* curve, const CubicPieces* pieces, Py_ssize_t row
) noexcept nogil:
    cdef const double* curvature = pieces.curvature + curve.start + row
    return (curvature[1] - curvature[0]) / (curve.x[row + 1] - curve.x[row])


cdef inline double evaluate_piece(
    const CubicPieces* pieces, Py_ssize_t i, double t, double third, int nu
) noexcept nogil:
    """The nu-th derivative at a distance t from row i, given the third derivative."""
    cdef double second = pieces.curvature[i]
    if nu == 0:
        return pieces.value[i] + t * (pieces.slope[i] + t * (0.5 * second + t * third * (1.0 / 6)))
    if nu == 1:
        return pieces.slope[i] + t * (second + 0.5 * t * third)
    if nu == 2:
        return second + t * third
    return third if nu == 3 else 0


cdef inline void write_piece(
    const CubicPieces* pieces, Py_ssize_t i, double t, double third, int nu, double low,
    double high, double* out,
) noexcept nogil:
    """Write the nu-th derivative from `low`, at a distance t from row i, to `high`."""
    cdef double factor = 1
    cdef int k
    out[0], out[1] = low, high
    for k in range(4):
        out[2 + k] = factor * evaluate_piece(pieces, i, t, third, nu + k)
        factor *= (high - low) * (1.0 / (k + 1))


cdef inline double* write_pieces(
    Curve curve, CubicPieces pieces, int nu, double low, double high, double* out
) noexcept nogil:
    """Write a `PieceTable` for limits within the curve's range, and return its end."""
    cdef Py_ssize_t i, row = 0
    cdef double right, width
    find_intervals(curve.x, curve.size, &low, 1, &row)
    while low < high:
        i, right = curve.start + row, min(curve.x[row + 1], high)
        width = right - low
        if nu == 0 and low == curve.x[row] and right < high:  # a whole piece needs no division
            out[0], out[1], out[2], out[3] = low, right, pieces.value[i], width * pieces.slope[i]
            out[4] = width * pieces.curvature[i] * width * 0.5
            out[5] = width * (pieces.curvature[i + 1] - pieces.curvature[i]) * width * (1.0 / 6)
        else:
            write_piece(
                &pieces, i, low - curve.x[row], compute_third_derivative(&curve, &pieces, row), nu,
                low, right, out,
            )
        out += 6 if width > 0 else 0
        low, row = right, row + 1
    return out
