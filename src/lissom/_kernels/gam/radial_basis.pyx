"""The radial functions of thin-plate splines. The stub beside this file documents them."""

from libc.math cimport sqrt

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load_padded, maximum, store_partial
from lissom._kernels.core.simd_math cimport simd_log


cdef inline void apply_radial_function(double* row, Py_ssize_t count, int power) noexcept nogil:
    """Replace each squared distance by the function's value."""
    cdef Py_ssize_t j
    cdef Lanes squares, values
    cdef double roots[LANE_COUNT]
    cdef int k
    for j from 0 <= j < count by LANE_COUNT:
        squares = load_padded(row + j, count - j, 0)
        if power % 2:
            store_partial(roots, LANE_COUNT, squares)
            for k in range(LANE_COUNT):
                roots[k] = sqrt(roots[k])
            values = load_padded(roots, LANE_COUNT, 0)
        else:
            values = 0.5 * simd_log(maximum(squares, 1e-300))
        for _ in range(power // 2):
            values = values * squares
        store_partial(row + j, count - j, values)


def write_radial_matrix(points, knots, int power, out):
    cdef Py_ssize_t i, j, d, row_count = len(points)
    cdef Py_ssize_t dimensions = len(knots), knot_count = knots.shape[1]
    cdef const double* point = get_doubles(points, row_count * dimensions)
    cdef const double* knot = get_doubles(knots, dimensions * knot_count)
    cdef double* row = get_writable_doubles(out, row_count * knot_count)
    cdef double coordinate, difference
    with nogil:
        for i in range(row_count):
            fill_array(row, knot_count, 0)
            for d in range(dimensions):
                coordinate = point[i * dimensions + d]
                for j in range(knot_count):
                    difference = coordinate - knot[d * knot_count + j]
                    row[j] += difference * difference
            apply_radial_function(row, knot_count, power)
            row += knot_count
