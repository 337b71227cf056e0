"""The rows of a GAM's model matrix as sparse blocks, evaluated one chunk of rows at a time.

A sparse block holds four adjacent nonzero entries of each row, or a single one (a scalar block).
A cubic spline needs one sparse block, and a tensor product of two needs four. Dense columns
are split into groups of four.
"""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.basis.function_space cimport (
    MAX_LINEAR_SEARCH_PIECES,
    MAX_PIECE_FUNCTIONS,
    FunctionSpace,
    evaluate_cubics,
    evaluate_piece,
    locate_pieces,
    read_space,
)
from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_indices
from lissom._kernels.core.cholesky cimport dot
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    Vector4,
    load_padded,
    load_vector4,
    store,
    store_vector4,
    sum_vector4,
    where,
)

cdef enum:
    CHUNK_ROWS = 128


cdef struct DesignBlock:
    Py_ssize_t first, size  # its columns
    Py_ssize_t first_sparse  # the index of its first sparse block
    const double* scale
    const int64_t* codes
    int dimensions  # 0 for a scalar block, and 1 for dense columns
    FunctionSpace space[3]  # the last `dimensions` are set; the others have size and width 1
    const double* x[3]
    const double* dense  # if not NULL, each row's values of the functions of the last space


cdef struct SparseBlock:
    Py_ssize_t column[CHUNK_ROWS]
    double value[CHUNK_ROWS][4]
    double scalar[CHUNK_ROWS]  # in place of `value`, for a scalar block


cdef struct MatrixLayout:
    Py_ssize_t rows, columns
    # Each count includes the one before. The single columns come first, then the other scalars.
    Py_ssize_t single_count, scalar_count, sparse_count
    vector[DesignBlock] blocks


cdef inline Py_ssize_t count_sparse_blocks(const DesignBlock* block) noexcept nogil:
    return (block.space[2].width + 3) // 4 * block.space[1].width * block.space[0].width


cdef inline int read_layout(MatrixLayout* layout, blocks, Py_ssize_t rows) except -1:
    cdef DesignBlock block
    cdef int d
    layout.rows, layout.columns = rows, 0
    layout.sparse_count = layout.scalar_count = sum([not record.xs for record in blocks])
    layout.single_count = sum([not record.xs and record.codes is None for record in blocks])
    cdef Py_ssize_t next_single = 0, next_scalar = layout.single_count
    for record in blocks:
        block.first, block.size, block.dimensions = layout.columns, record.size, len(record.spaces)
        block.scale, block.codes = get_doubles(record.scale, rows), get_indices(record.codes, rows)
        block.dense = NULL
        for d in range(3):
            block.space[d].size = block.space[d].width = 1
        for d in range(block.dimensions):
            block.space[3 - block.dimensions + d] = read_space(record.spaces[d])
            block.x[3 - block.dimensions + d] = get_doubles(record.xs[d], rows)
        if record.columns is not None:
            block.dimensions = 1
            block.space[2].size = block.space[2].width = record.columns.shape[1]
            block.dense = get_doubles(record.columns, rows * block.space[2].size)
        if block.dimensions:
            block.first_sparse = layout.sparse_count
            layout.sparse_count += count_sparse_blocks(&block)
        elif record.codes is None:
            block.first_sparse, next_single = next_single, next_single + 1
        else:
            block.first_sparse, next_scalar = next_scalar, next_scalar + 1
        layout.columns += block.size
        layout.blocks.push_back(block)
    return 0


cdef inline void fill_products(
    const DesignBlock* block, Py_ssize_t start, Py_ssize_t count, SparseBlock* sparse
) noexcept nogil:
    """The general case: any number of functions on a piece, in up to three dimensions."""
    cdef const FunctionSpace* space = &block.space[0]
    cdef Py_ssize_t piece[3][CHUNK_ROWS]
    cdef double t[3][CHUNK_ROWS]
    cdef double value[3][MAX_PIECE_FUNCTIONS + 4]
    cdef Py_ssize_t first[3]
    cdef Py_ssize_t i, column
    cdef int a, b, k, d
    cdef double outer_value
    cdef SparseBlock* target
    value[0][0], value[1][0], first[0], first[1] = 1, 1, 0, 0
    fill_array(value[2] + space[2].width, 4, 0)
    for d in range(3 - block.dimensions, 3):
        locate_pieces(&space[d], block.x[d] + start, count, piece[d], t[d])
    for i in range(count):
        for d in range(3 - block.dimensions, 3):
            evaluate_piece(&space[d], piece[d][i], t[d][i], 0, value[d])
            first[d] = space[d].first[piece[d][i]]
        target = sparse
        for a in range(space[0].width):
            for b in range(space[1].width):
                outer_value = value[0][a] * value[1][b]
                column = ((first[0] + a) * space[1].size + first[1] + b) * space[2].size + first[2]
                for k from 0 <= k < space[2].width by 4:
                    target.column[i] = block.first + column + k
                    store_vector4(target.value[i], outer_value * load_vector4(value[2] + k))
                    target += 1


cdef inline void fill_dense_columns(
    const DesignBlock* block, Py_ssize_t start, Py_ssize_t count, SparseBlock* sparse
) noexcept nogil:
    cdef Py_ssize_t i, j, k, width = block.space[2].width
    cdef const double* row
    for k from 0 <= k < width by 4:
        for i in range(count):
            sparse.column[i], row = block.first + k, block.dense + (start + i) * width
            for j in range(4):
                sparse.value[i][j] = row[k + j] if k + j < width else 0
        sparse += 1


cdef inline void fill_scalars(
    const DesignBlock* block, Py_ssize_t start, Py_ssize_t count, SparseBlock* sparse
) noexcept nogil:
    cdef const int64_t* codes = block.codes
    cdef const double* scale = block.scale
    cdef Py_ssize_t i, first = block.first
    for i in range(count):
        sparse.column[i] = first if codes == NULL else first + codes[start + i]
    for i in range(count):
        sparse.scalar[i] = 1 if scale == NULL else scale[start + i]


cdef inline void fill_cubics(
    const DesignBlock* block, Py_ssize_t start, Py_ssize_t count, SparseBlock* sparse
) noexcept nogil:
    """The common case: four cubics on each of a few pieces, in one dimension, with no period."""
    cdef FunctionSpace space = block.space[2]
    cdef const double* x = block.x[2] + start
    cdef double pieces[CHUNK_ROWS]
    cdef Lanes values[4]  # four at a time, which hides the latency of each sum
    cdef Lanes break_counts[4]
    cdef Py_ssize_t i, j, k, first = block.first
    for i from 0 <= i < count by 4 * LANE_COUNT:
        for k in range(4):
            j = min(i + k * LANE_COUNT, count)
            values[k], break_counts[k] = load_padded(x + j, count - j, 0), 0
        for j in range(1, space.pieces):
            for k in range(4):
                break_counts[k] += where(values[k] >= space.breaks[j], 1, 0)
        for k in range(4):
            store(pieces + i + k * LANE_COUNT, break_counts[k])
    for i in range(count):
        j = <Py_ssize_t>pieces[i]
        sparse.column[i] = first + space.first[j]
        evaluate_cubics(
            space.terms + 16 * j, (x[i] - space.origins[j]) * space.scales[j], sparse.value[i]
        )


cdef inline void fill_design_block(
    const DesignBlock* block, Py_ssize_t start, Py_ssize_t count, SparseBlock* sparse
) noexcept nogil:
    cdef FunctionSpace space = block.space[2]
    cdef Py_ssize_t piece[CHUNK_ROWS]
    cdef double t[CHUNK_ROWS]
    cdef Py_ssize_t i, s, first = block.first
    cdef Py_ssize_t level_size = block.space[0].size * block.space[1].size * space.size
    cdef double* value
    cdef bint is_cubic = block.dimensions == 1 and space.order == 4 and space.width == 4
    if block.dimensions == 0:
        fill_scalars(block, start, count, sparse)
        return
    if block.dense != NULL:
        fill_dense_columns(block, start, count, sparse)
    elif is_cubic and space.pieces <= MAX_LINEAR_SEARCH_PIECES and not space.period:
        fill_cubics(block, start, count, sparse)
    elif is_cubic:
        locate_pieces(&space, block.x[2] + start, count, piece, t)
        for i in range(count):
            sparse.column[i] = first + space.first[piece[i]]
            evaluate_cubics(space.terms + 16 * piece[i], t[i], sparse.value[i])
    else:
        fill_products(block, start, count, sparse)
    for s in range(count_sparse_blocks(block)):
        for i in range(count if block.codes != NULL else 0):
            sparse[s].column[i] += block.codes[start + i] * level_size
        for i in range(count if block.scale != NULL else 0):
            value = sparse[s].value[i]
            store_vector4(value, block.scale[start + i] * load_vector4(value))


cdef inline void fill_chunk(
    const MatrixLayout* layout, Py_ssize_t start, Py_ssize_t count, SparseBlock* sparse
) noexcept nogil:
    cdef size_t k
    for k in range(layout.blocks.size()):
        fill_design_block(&layout.blocks[k], start, count, sparse + layout.blocks[k].first_sparse)


cdef inline void add_scaled_vector4(double* target, double factor, Vector4 source) noexcept nogil:
    store_vector4(target, load_vector4(target) + factor * source)


cdef inline void add_single_column(
    double* target, double factor, const SparseBlock* sparse, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] += factor * sparse.scalar[i]


cdef inline void multiply_chunk(
    const MatrixLayout* layout, const SparseBlock* sparse, Py_ssize_t count, const double* alpha,
    double* out,
) noexcept nogil:
    """Write X @ alpha. Three entries beyond the end of alpha are read, and multiplied by 0."""
    cdef Py_ssize_t i, s, scalar_count = layout.scalar_count, last = layout.sparse_count - 1
    cdef Vector4 sums
    fill_array(out, count, 0)
    for i in range(count if scalar_count <= last else 0):
        sums = load_vector4(sparse[last].value[i]) * load_vector4(alpha + sparse[last].column[i])
        for s in range(scalar_count, last):
            sums = (
                sums + load_vector4(sparse[s].value[i]) * load_vector4(alpha + sparse[s].column[i])
            )
        out[i] = sum_vector4(sums)
    for s in range(layout.single_count):
        add_single_column(out, alpha[sparse[s].column[0]], sparse + s, count)
    for s in range(layout.single_count, scalar_count):
        for i in range(count):
            out[i] += sparse[s].scalar[i] * alpha[sparse[s].column[i]]


cdef inline void add_transposed_product(
    const MatrixLayout* layout, const SparseBlock* sparse, Py_ssize_t count, const double* v,
    double* cells,
) noexcept nogil:
    """Add X' @ v to cells of four, one cell for each column where a sparse block can start.

    Overlapping writes to one vector would stall store-to-load forwarding.
    """
    cdef Py_ssize_t i, s, scalar_count = layout.scalar_count, total = layout.sparse_count
    cdef Py_ssize_t single_count = layout.single_count
    for s in range(single_count):
        cells[4 * sparse[s].column[0]] += dot(v, sparse[s].scalar, count)
    for i in range(count):
        for s in range(single_count, scalar_count):
            cells[4 * sparse[s].column[i]] += v[i] * sparse[s].scalar[i]
        for s in range(scalar_count, total):
            add_scaled_vector4(
                cells + 4 * sparse[s].column[i], v[i], load_vector4(sparse[s].value[i])
            )


cdef inline void fold_cells(const double* cells, Py_ssize_t size, double* out) noexcept nogil:
    cdef Py_ssize_t j, m
    for j in range(size):
        out[j] = 0
        for m in range(min(j + 1, 4)):
            out[j] += cells[4 * (j - m) + m]


cdef inline Vector4 multiply_square_block(
    const double* value, const double* corner, Py_ssize_t stride
) noexcept nogil:
    return (value[0] * load_vector4(corner) + value[1] * load_vector4(corner + stride)) + (
        value[2] * load_vector4(corner + 2 * stride) + value[3] * load_vector4(corner + 3 * stride)
    )


cdef inline void compute_quadratic_forms(
    const MatrixLayout* layout, const SparseBlock* sparse, Py_ssize_t count, const double* matrix,
    double* out,
) noexcept nogil:
    """Write x' @ matrix @ x for each row x. The symmetric matrix has three rows of padding."""
    cdef Py_ssize_t i, a, b, scalar_count = layout.scalar_count, stride = layout.columns + 3
    cdef const double* column
    cdef double half_sum
    cdef double products[CHUNK_ROWS]
    cdef Vector4 half_sums
    fill_array(out, count, 0)
    for b in range(layout.single_count):
        column = matrix + sparse[b].column[0] * stride
        fill_array(products, count, 0)
        for a in range(b + 1):
            add_single_column(
                products, (1 + (a < b)) * column[sparse[a].column[0]], sparse + a, count
            )
        for i in range(count):
            out[i] += products[i] * sparse[b].scalar[i]
    for b in range(layout.single_count, scalar_count):
        for i in range(count):
            column = matrix + sparse[b].column[i]
            half_sum = 0.5 * sparse[b].scalar[i] * column[sparse[b].column[i] * stride]
            for a in range(b):
                half_sum += sparse[a].scalar[i] * column[sparse[a].column[i] * stride]
            out[i] += 2 * half_sum * sparse[b].scalar[i]
    for b in range(scalar_count, layout.sparse_count):
        for i in range(count):
            column = matrix + sparse[b].column[i]
            half_sums = multiply_square_block(
                sparse[b].value[i], column + sparse[b].column[i] * stride, stride
            )
            half_sums = 0.5 * half_sums
            for a in range(scalar_count):
                half_sums = half_sums + sparse[a].scalar[i] * load_vector4(
                    column + sparse[a].column[i] * stride
                )
            for a in range(scalar_count, b):
                half_sums = half_sums + multiply_square_block(
                    sparse[a].value[i], column + sparse[a].column[i] * stride, stride
                )
            out[i] += 2 * sum_vector4(half_sums * load_vector4(sparse[b].value[i]))
