"""Symmetric block arrowhead matrices [[A, C'], [C, G]], in which G is block diagonal.

One array stores A, then C, then the blocks of G. A vector has the dense columns first, and then
the columns of each level. With B = inv(G), U = B C and V = inv(A - C'U), the inverse is
[[V, -V U'], [-U V, B + U V U']]. Only its entries in the same pattern are computed.
"""

from libc.math cimport NAN, fabs, log
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.gam.linear_algebra cimport (
    LogProduct,
    add_combination,
    add_matrix_product,
    invert_symmetric,
)


cdef struct ArrowShape:
    Py_ssize_t dense_size, level_size
    Py_ssize_t eliminated_size, size  # the columns of all the levels, and those plus `dense_size`
    Py_ssize_t cross_start, blocks_start, entry_count  # of the array


cdef struct Elimination:
    vector[double] block_inverses, multipliers  # B and U
    LogProduct determinant  # of G


cdef struct ArrowInverse:
    Elimination elimination
    vector[double] entries
    double log_determinant  # of the matrix; NaN if that is not positive definite


cdef inline ArrowShape make_arrow_shape(
    Py_ssize_t dense_size, Py_ssize_t eliminated_size, Py_ssize_t level_size
) noexcept nogil:
    cdef Py_ssize_t size = dense_size + eliminated_size
    return ArrowShape(
        dense_size, max(level_size, 1), eliminated_size, size, dense_size * dense_size,
        size * dense_size, size * dense_size + eliminated_size * level_size,
    )


cdef inline double get_diagonal_entry(
    const ArrowShape* shape, const double* matrix, Py_ssize_t index
) noexcept nogil:
    if index < shape.dense_size:
        return matrix[index * shape.dense_size + index]
    index -= shape.dense_size
    if shape.level_size > 1:
        index = index * shape.level_size + index % shape.level_size
    return matrix[shape.blocks_start + index]


cdef inline void add_block_product(
    const ArrowShape* shape, double* target, const double* blocks, const double* source,
    Py_ssize_t column_count,
) noexcept nogil:
    """Add the product of a block diagonal matrix and `source`, which has a row for each column."""
    cdef Py_ssize_t first, i, width = shape.level_size
    for first from 0 <= first < shape.eliminated_size by width:
        for i in range(first, first + width):
            add_combination(
                target + i * column_count, 1, blocks + i * width, source + first * column_count,
                width, column_count,
            )


cdef inline void subtract_level_products(
    const ArrowShape* shape, double* blocks, const double* left, const double* right
) noexcept nogil:
    """Subtract the diagonal blocks of `left @ right.T`, whose operands are shaped like C."""
    cdef Py_ssize_t first, i, j, width = shape.level_size, size = shape.dense_size
    for first from 0 <= first < shape.eliminated_size by width:
        for i in range(first, first + width):
            for j in range(width):
                blocks[i * width + j] -= dot(left + i * size, right + (first + j) * size, size)


cdef inline void multiply_arrow(
    const ArrowShape* shape, const double* matrix, const double* x, double* out
) noexcept nogil:
    cdef Py_ssize_t i, dense_size = shape.dense_size
    fill_array(out, dense_size, 0)
    add_combination(out, 1, x, matrix, shape.size, dense_size)
    for i in range(dense_size, shape.size):
        out[i] = dot(matrix + i * dense_size, x, dense_size)
    add_block_product(shape, out + dense_size, matrix + shape.blocks_start, x + dense_size, 1)


cdef inline bint eliminate_levels(
    const ArrowShape* shape, const double* gram, const double* diagonal, double ridge,
    Elimination* elimination, double* schur,
) except -1 nogil:
    """Write A - C'U of `gram + diag(diagonal)`, with its diagonal scaled by `1 + ridge`.

    Return whether G is positive definite.
    """
    cdef Py_ssize_t i, first, dense_size = shape.dense_size, width = shape.level_size
    cdef double* block
    for i in range(shape.cross_start):
        schur[i] = gram[i]
    for i in range(dense_size):
        add_diagonal_entry(schur + i * dense_size + i, diagonal[i], ridge)
    elimination.determinant = LogProduct(0, 1)
    elimination.block_inverses.assign(gram + shape.blocks_start, gram + shape.entry_count)
    elimination.multipliers.assign(shape.eliminated_size * dense_size, 0)
    for first from 0 <= first < shape.eliminated_size by width:
        block = &elimination.block_inverses[first * width]
        for i in range(width):
            add_diagonal_entry(block + i * width + i, diagonal[dense_size + first + i], ridge)
        if not invert_symmetric(block, width, &elimination.determinant):
            return False
    add_block_product(
        shape, elimination.multipliers.data(), elimination.block_inverses.data(),
        gram + shape.cross_start, dense_size,
    )
    add_matrix_product(
        schur, -1, gram + shape.cross_start, True, elimination.multipliers.data(), dense_size,
        shape.eliminated_size, dense_size,
    )
    return True


cdef inline void add_diagonal_entry(double* entry, double penalty, double ridge) noexcept nogil:
    entry[0] += penalty
    entry[0] += ridge * (fabs(entry[0]) if entry[0] else 1)


cdef inline void reduce_right_side(
    const ArrowShape* shape, const Elimination* elimination, double* b
) noexcept nogil:
    """Turn the dense part of b into the right-hand side of the Schur complement."""
    add_combination(
        b, -1, b + shape.dense_size, elimination.multipliers.const_data(), shape.eliminated_size,
        shape.dense_size,
    )


cdef inline void substitute_levels(
    const ArrowShape* shape, const Elimination* elimination, const double* b, double* x
) noexcept nogil:
    """Complete the solution x for the right-hand side b, given the dense part of x."""
    cdef Py_ssize_t i, dense_size = shape.dense_size
    for i in range(shape.eliminated_size):
        x[dense_size + i] = -dot(
            elimination.multipliers.const_data() + i * dense_size, x, dense_size
        )
    add_block_product(
        shape, x + dense_size, elimination.block_inverses.const_data(), b + dense_size, 1
    )


cdef inline void solve_arrow(
    const ArrowShape* shape, const ArrowInverse* inverse, double* b, double* x
) noexcept nogil:
    """Write the product of the whole inverse and b, which is overwritten."""
    reduce_right_side(shape, &inverse.elimination, b)
    fill_array(x, shape.dense_size, 0)
    add_combination(x, 1, b, inverse.entries.const_data(), shape.dense_size, shape.dense_size)
    substitute_levels(shape, &inverse.elimination, b, x)


cdef inline bint invert_schur_complement(
    double* schur, Py_ssize_t size, const char* is_included, LogProduct* determinant
) except -1 nogil:
    cdef Py_ssize_t i, j
    for i in range(size if is_included != NULL else 0):
        for j in range(0 if is_included[i] else size):
            schur[i * size + j] = schur[j * size + i] = i == j
    cdef bint is_definite = invert_symmetric(schur, size, determinant)
    for i in range(size if is_included != NULL else 0):
        schur[i * size + i] *= is_included[i]
    return is_definite


cdef inline int invert_arrow(
    const ArrowShape* shape, const double* gram, const double* diagonal, const char* is_included,
    ArrowInverse* inverse,
) except -1 nogil:
    """Invert `gram + diag(diagonal)`, or only the dense columns `is_included` and the levels."""
    cdef Elimination* elimination = &inverse.elimination
    cdef LogProduct determinant
    cdef Py_ssize_t i, dense_size = shape.dense_size
    cdef double ridge = 0
    inverse.entries.assign(shape.entry_count, 0)
    cdef double* entries = inverse.entries.data()
    # Rounding can make the matrix of nearly collinear columns slightly indefinite.
    while True:
        if eliminate_levels(shape, gram, diagonal, ridge, elimination, entries):
            determinant = elimination.determinant
            if invert_schur_complement(entries, dense_size, is_included, &determinant):
                break
        ridge = max(100 * ridge, 1e-14)
        if ridge > 0.1:
            inverse.log_determinant = NAN
            fill_array(entries, shape.entry_count, NAN)
            return 0
    inverse.log_determinant = determinant.logarithm + log(determinant.factor)
    add_matrix_product(
        entries + shape.cross_start, -1, elimination.multipliers.data(), False, entries,
        shape.eliminated_size, dense_size, dense_size,
    )
    for i in range(shape.entry_count - shape.blocks_start):
        entries[shape.blocks_start + i] = elimination.block_inverses[i]
    subtract_level_products(
        shape, entries + shape.blocks_start, entries + shape.cross_start,
        elimination.multipliers.data(),
    )
    return 0


cdef inline int compute_sandwich(
    const ArrowShape* shape, const ArrowInverse* inverse, const double* diagonal,
    vector[double]* sandwich,
) except -1 nogil:
    """Write the entries of `inverse @ diag(diagonal) @ inverse`."""
    cdef Py_ssize_t i, j, dense_size = shape.dense_size, width = shape.level_size
    cdef const double* entries = inverse.entries.const_data()
    cdef const double* block_inverses = inverse.elimination.block_inverses.const_data()
    cdef const double* multipliers = inverse.elimination.multipliers.const_data()
    cdef vector[double] scaled  # `diag(diagonal)` times the dense columns, and times B
    scaled.resize(shape.entry_count)
    for i in range(shape.size):
        for j in range(dense_size):
            scaled[i * dense_size + j] = diagonal[i] * entries[i * dense_size + j]
    for i in range(shape.eliminated_size * width):
        scaled[shape.blocks_start + i] = diagonal[dense_size + i // width] * block_inverses[i]
    sandwich.assign(shape.entry_count, 0)
    cdef double* dense = sandwich.data()
    cdef double* cross = dense + shape.cross_start
    cdef double* blocks = dense + shape.blocks_start
    add_matrix_product(dense, 1, entries, True, scaled.data(), dense_size, shape.size, dense_size)
    add_block_product(shape, cross, block_inverses, scaled.data() + shape.cross_start, dense_size)
    add_block_product(shape, blocks, block_inverses, scaled.data() + shape.blocks_start, width)
    subtract_level_products(shape, blocks, multipliers, cross)
    add_matrix_product(
        cross, -1, multipliers, False, dense, shape.eliminated_size, dense_size, dense_size
    )
    subtract_level_products(shape, blocks, cross, multipliers)
    return 0
