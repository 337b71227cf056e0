"""What the eliminated columns Z add to the products of a chunk of rows; see `model_rows`."""

from lissom._kernels.core.simd cimport Vector4, load_vector4, sum_vector4
from lissom._kernels.gam.model_rows cimport ModelRows
from lissom._kernels.gam.sparse_blocks cimport SparseBlock, add_scaled_vector4


cdef struct Chunk:
    const ModelRows* rows
    const SparseBlock* sparse
    Py_ssize_t start, count


cdef inline Py_ssize_t count_level_columns(Chunk chunk) noexcept nogil:
    return chunk.rows.shape.level_size if chunk.rows.shape.eliminated_size else 0


cdef inline const double* get_level_values(Chunk chunk, Py_ssize_t column) noexcept nogil:
    return chunk.rows.level_values + column * chunk.rows.layout.rows + chunk.start


cdef inline Py_ssize_t get_level_start(Chunk chunk, Py_ssize_t row) noexcept nogil:
    return chunk.rows.codes[chunk.start + row] * chunk.rows.shape.level_size


cdef inline void add_level_products(Chunk chunk, const double* alpha, double* out) noexcept nogil:
    cdef Py_ssize_t i, a
    alpha += chunk.rows.block_shape.dense_size
    for a in range(count_level_columns(chunk)):
        for i in range(chunk.count):
            out[i] += get_level_values(chunk, a)[i] * alpha[get_level_start(chunk, i) + a]


cdef inline void add_level_gradient(Chunk chunk, const double* v, double* gradient) noexcept nogil:
    cdef Py_ssize_t i, a
    gradient += chunk.rows.block_shape.dense_size
    for a in range(count_level_columns(chunk)):
        for i in range(chunk.count):
            gradient[get_level_start(chunk, i) + a] += get_level_values(chunk, a)[i] * v[i]


cdef inline void add_level_gram(Chunk chunk, const double* w, double* gram) noexcept nogil:
    cdef const SparseBlock* sparse = chunk.sparse
    cdef Py_ssize_t i, a, b, index, width = count_level_columns(chunk)
    cdef Py_ssize_t scalar_count = chunk.rows.layout.scalar_count
    cdef double* blocks = gram + chunk.rows.block_shape.blocks_start
    cdef double* cross
    cdef double weighted
    for a in range(width):
        for i in range(chunk.count):
            index, weighted = get_level_start(chunk, i) + a, w[i] * get_level_values(chunk, a)[i]
            cross = gram + chunk.rows.block_shape.cross_start
            cross += index * chunk.rows.block_shape.dense_size
            for b in range(scalar_count):
                cross[sparse[b].column[i]] += weighted * sparse[b].scalar[i]
            for b in range(scalar_count, chunk.rows.layout.sparse_count):
                add_scaled_vector4(
                    cross + sparse[b].column[i], weighted, load_vector4(sparse[b].value[i])
                )
            for b in range(width):
                blocks[index * width + b] += weighted * get_level_values(chunk, b)[i]


cdef inline void add_level_quadratic_forms(
    Chunk chunk, const double* matrix, double* out
) noexcept nogil:
    cdef const SparseBlock* sparse = chunk.sparse
    cdef Py_ssize_t i, a, b, index, width = count_level_columns(chunk)
    cdef Py_ssize_t scalar_count = chunk.rows.layout.scalar_count
    cdef const double* blocks = matrix + chunk.rows.block_shape.blocks_start
    cdef const double* cross
    cdef double total
    cdef Vector4 products
    for a in range(width):
        for i in range(chunk.count):
            index, total = get_level_start(chunk, i) + a, 0
            cross = matrix + chunk.rows.block_shape.cross_start
            cross += index * chunk.rows.block_shape.dense_size
            for b in range(scalar_count):
                total += 2 * cross[sparse[b].column[i]] * sparse[b].scalar[i]
            for b in range(scalar_count, chunk.rows.layout.sparse_count):
                products = load_vector4(cross + sparse[b].column[i])
                total += 2 * sum_vector4(products * load_vector4(sparse[b].value[i]))
            for b in range(width):
                total += blocks[index * width + b] * get_level_values(chunk, b)[i]
            out[i] += total * get_level_values(chunk, a)[i]
