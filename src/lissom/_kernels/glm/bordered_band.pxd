"""Symmetric matrices with a band and a few dense rows, and their LDL' factorisation.

A band is stored by rows: entry `4 * i + k` is at row i and column i + k. The 4 × 4 corner of the
border follows the band as four more rows, so that one recurrence serves both.
"""

from libc.math cimport log
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.simd cimport Vector4, load_vector4, store_vector4, sum_vector4

cdef enum:
    BAND_WIDTH = 4  # of the band, and of the border
    BAND_PADDING = 7  # the rows of the corner, and three of zeros


cdef struct BandCoordinates:
    # alpha = border @ beta[core_count:], plus beta[:core_count] from index `core_start` on.
    Py_ssize_t size, core_start, core_count, border_count
    vector[double] border  # with `BAND_WIDTH` columns, and three more rows of zeros


cdef struct BorderedBand:
    Py_ssize_t core_count
    vector[double] rows
    vector[double] cross  # the entries of each core row in the border


cdef struct BandFactor:
    BorderedBand lower  # the columns of L, with 1 / D on the diagonal
    Py_ssize_t size, rank
    double min_pivot  # relative to the matrix's diagonal


cdef inline int allocate_band(BorderedBand* matrix, Py_ssize_t core_count) except -1 nogil:
    matrix.core_count = core_count
    matrix.rows.assign(4 * (core_count + BAND_PADDING), 0)
    matrix.cross.assign(4 * (core_count + BAND_PADDING), 0)
    return 0


cdef inline Vector4 get_zeros() noexcept nogil:
    cdef double zeros[4]
    fill_array(zeros, 4, 0)
    return load_vector4(zeros)


cdef inline void expand_beta(
    const BandCoordinates* coordinates, const double* beta, double* alpha
) noexcept nogil:
    cdef const double* border = coordinates.border.const_data()
    cdef double tail[4]
    cdef Py_ssize_t i
    for i in range(4):
        tail[i] = beta[coordinates.core_count + i] if i < coordinates.border_count else 0
    for i in range(coordinates.size):
        alpha[i] = (
            border[4 * i] * tail[0] + border[4 * i + 1] * tail[1]
            + border[4 * i + 2] * tail[2] + border[4 * i + 3] * tail[3]
        )
    for i in range(coordinates.core_count):
        alpha[coordinates.core_start + i] += beta[i]


cdef inline void project_vector(
    const BandCoordinates* coordinates, const double* values, double* out
) noexcept nogil:
    """The transpose of `expand_beta`."""
    cdef Vector4 total = get_zeros()
    cdef double tail[4]
    cdef Py_ssize_t i
    for i in range(coordinates.size):
        total = total + values[i] * load_vector4(coordinates.border.const_data() + 4 * i)
    store_vector4(tail, total)
    for i in range(coordinates.core_count):
        out[i] = values[coordinates.core_start + i]
    for i in range(coordinates.border_count):
        out[coordinates.core_count + i] = tail[i]


cdef inline void add_to_corner(BorderedBand* matrix, const Vector4* corner) noexcept nogil:
    cdef double row[4]
    cdef int a, k
    for a in range(4):
        store_vector4(row, corner[a])
        for k in range(4 - a):
            matrix.rows[4 * (matrix.core_count + a) + k] += row[a + k]


cdef inline void project_band(
    const BandCoordinates* coordinates, const double* band, BorderedBand* out
) noexcept nogil:
    """Convert a quadratic form in alpha to one in beta."""
    cdef const double* border = coordinates.border.const_data()
    cdef Py_ssize_t i, row, count = coordinates.core_count
    cdef Vector4 corner[4]
    cdef Vector4 product
    cdef int k
    for k in range(4):
        corner[k] = get_zeros()
    for i in range(coordinates.size):
        product = band[4 * i] * load_vector4(border + 4 * i)
        for k in range(1, 4):
            product = product + band[4 * i + k] * load_vector4(border + 4 * (i + k))
            if k <= i:
                product = product + band[4 * (i - k) + k] * load_vector4(border + 4 * (i - k))
        for k in range(4):
            corner[k] = corner[k] + border[4 * i + k] * product
        row = i - coordinates.core_start
        if 0 <= row < count:
            store_vector4(&out.cross[4 * row], product)
            store_vector4(&out.rows[4 * row], load_vector4(band + 4 * i))
    for row in range(max(count - 3, 0), count):
        fill_array(&out.rows[4 * row + count - row], 4 - (count - row), 0)
    fill_array(&out.rows[4 * count], 16, 0)
    add_to_corner(out, corner)


cdef inline void multiply_band(
    const BorderedBand* matrix, const double* x, double* out
) noexcept nogil:
    """Both vectors have `BAND_PADDING` entries after the core, of which the unused ones are 0."""
    cdef const double* rows = matrix.rows.const_data()
    cdef Py_ssize_t i, count = matrix.core_count
    cdef Vector4 cross, tail = load_vector4(x + count), total = get_zeros()
    cdef double value
    cdef int k
    for i in range(count + 4):
        cross = load_vector4(matrix.cross.const_data() + 4 * i)
        value = sum_vector4(load_vector4(rows + 4 * i) * load_vector4(x + i) + cross * tail)
        for k in range(1, 4):
            if k <= i:
                value += rows[4 * (i - k) + k] * x[i - k]
        out[i], total = value, total + x[i] * cross
    store_vector4(out + count, load_vector4(out + count) + total)


cdef inline void factorise_band(
    BandFactor* factor, const BorderedBand* matrix, double lam, const BorderedBand* penalty
) noexcept nogil:
    """Factorise `matrix + lam * penalty`. A column whose pivot is rounding error is dropped."""
    cdef double* rows = factor.lower.rows.data()
    cdef double* cross = factor.lower.cross.data()
    cdef double* row
    cdef Py_ssize_t i, count = matrix.core_count
    cdef double diagonal, inverse, multiplier
    cdef Vector4 corner[4]
    cdef Vector4 coupling
    cdef int j, k
    for i in range(4 * (count + 4)):
        rows[i] = matrix.rows[i] + lam * penalty.rows[i]
        cross[i] = matrix.cross[i] + lam * penalty.cross[i]
    for k in range(4):
        corner[k] = get_zeros()
    factor.rank, factor.min_pivot = 0, 1
    for i in range(factor.size):
        if i == count:
            add_to_corner(&factor.lower, corner)
        row, diagonal = rows + 4 * i, matrix.rows[4 * i] + lam * penalty.rows[4 * i]
        inverse = 1 / row[0] if row[0] > 1e-12 * diagonal > 0 else 0
        factor.rank += inverse > 0
        factor.min_pivot = min(factor.min_pivot, row[0] / diagonal if inverse > 0 else 0)
        coupling = load_vector4(cross + 4 * i)
        for k in range(4):
            corner[k] = corner[k] + (-inverse * cross[4 * i + k]) * coupling
        for k in range(1, 4):
            multiplier = row[k] * inverse
            for j in range(k, 4):
                row[4 * k + j - k] -= multiplier * row[j]
            store_vector4(
                cross + 4 * (i + k), load_vector4(cross + 4 * (i + k)) + (-multiplier) * coupling
            )
            row[k] = multiplier
        row[0] = inverse
        store_vector4(cross + 4 * i, inverse * coupling)


cdef inline double compute_band_log_determinant(const BandFactor* factor) noexcept nogil:
    cdef double total = 0, product = 1
    cdef Py_ssize_t i
    for i in range(factor.size):
        product *= factor.lower.rows[4 * i] or 1
        if not 1e-50 < product < 1e50:
            total, product = total + log(product), 1
    return -total - log(product)


cdef inline void substitute_backwards(const BandFactor* factor, double* x) noexcept nogil:
    """Overwrite x, which is padded as in `multiply_band`, with the solution of L' z = x."""
    cdef const double* row
    cdef Vector4 tail = get_zeros()
    cdef Py_ssize_t i
    for i in range(factor.size - 1, -1, -1):
        if i + 1 == factor.lower.core_count:
            tail = load_vector4(x + i + 1)
        row = factor.lower.rows.const_data() + 4 * i
        x[i] -= sum_vector4(load_vector4(factor.lower.cross.const_data() + 4 * i) * tail)
        x[i] = x[i] - row[3] * x[i + 3] - row[2] * x[i + 2] - row[1] * x[i + 1]


cdef inline void solve_band(const BandFactor* factor, double* x) noexcept nogil:
    """Overwrite x, which is padded as in `multiply_band`, with a solution."""
    cdef const double* row
    cdef Vector4 total = get_zeros()
    cdef double value
    cdef Py_ssize_t i
    cdef int k
    for i in range(factor.size):
        if i == factor.lower.core_count:
            store_vector4(x + i, load_vector4(x + i) + total)
        row, value = factor.lower.rows.const_data() + 4 * i, x[i]
        total = total + (-value) * load_vector4(factor.lower.cross.const_data() + 4 * i)
        x[i] = value * row[0]
        for k in range(1, 4):
            x[i + k] -= row[k] * value
    substitute_backwards(factor, x)


cdef inline int invert_band(
    const BandFactor* factor, const BandCoordinates* coordinates, double* out
) except -1 nogil:
    """Write the band of the inverse as a covariance of alpha (Takahashi et al. 1973)."""
    cdef Py_ssize_t i, count = coordinates.core_count, start = coordinates.core_start
    cdef const double* row
    cdef BorderedBand inverse  # of the core and of its Schur complement; and core⁻¹ @ cross
    cdef vector[double] residuals = coordinates.border  # the border less its core projection
    cdef double corner[16]
    cdef Vector4 product
    cdef int j, k
    allocate_band(&inverse, count)
    for i in range(factor.size - 1, -1, -1):
        row = factor.lower.rows.const_data() + 4 * i
        product = load_vector4(factor.lower.cross.const_data() + 4 * i)
        inverse.rows[4 * i] = row[0]
        for k in range(1, 4):
            for j in range(1, 4):
                inverse.rows[4 * i + k] -= row[j] * inverse.rows[4 * (i + min(j, k)) + abs(j - k)]
            inverse.rows[4 * i] -= row[k] * inverse.rows[4 * i + k]
            product = product + (-row[k]) * load_vector4(&inverse.cross[4 * (i + k)])
        store_vector4(&inverse.cross[4 * i], product)
    for i in range(4 * count):
        residuals[4 * start + i] -= inverse.cross[i]
    for j in range(4):
        for k in range(4):
            corner[4 * j + k] = inverse.rows[4 * (count + min(j, k)) + abs(j - k)]
    for i in range(coordinates.size):
        product = get_zeros()
        for k in range(4):
            product = product + residuals[4 * i + k] * load_vector4(corner + 4 * k)
        for k in range(4):
            out[4 * i + k] = sum_vector4(product * load_vector4(&residuals[4 * (i + k)]))
    for i in range(4 * count):
        out[4 * start + i] += inverse.rows[i]
    return 0
