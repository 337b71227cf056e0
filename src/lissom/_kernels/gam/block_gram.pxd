"""X'WX from sparse blocks. As in `add_transposed_product`, each first column has separate cells."""

from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.cholesky cimport dot
from lissom._kernels.core.simd cimport Vector4, load_vector4
from lissom._kernels.gam.sparse_blocks cimport (
    CHUNK_ROWS,
    DesignBlock,
    MatrixLayout,
    SparseBlock,
    add_scaled_vector4,
)


cdef struct GramAccumulator:
    vector[double] cells
    vector[Py_ssize_t] offsets  # of each column's cells, one for each row of X'WX
    Py_ssize_t padding  # doubles before the first cell, for 64-byte alignment


cdef inline int clear_gram(GramAccumulator* gram, const MatrixLayout* layout) except -1 nogil:
    cdef Py_ssize_t size = 0, rows = layout.columns + 4 - layout.columns % 4 + 4
    cdef size_t k
    for k in range(layout.blocks.size()):
        for _ in range(layout.blocks[k].size):
            gram.offsets.push_back(size)
            size += rows * (4 if layout.blocks[k].dimensions else 1)
    gram.cells.assign(size + 8, 0)
    gram.padding = (64 - <size_t>gram.cells.data() % 64) // 8
    return 0


cdef inline void add_outer_product(
    double* cells, const double* value, Vector4 weighted
) noexcept nogil:
    cdef int j
    for j in range(4):
        add_scaled_vector4(cells + 4 * j, value[j], weighted)


cdef inline void accumulate_gram(
    GramAccumulator* gram, const MatrixLayout* layout, const SparseBlock* sparse, Py_ssize_t count,
    const double* w,
) noexcept nogil:
    """Add the product of each pair of sparse blocks once, and half of each block's square."""
    cdef double* cells = gram.cells.data() + gram.padding
    cdef const Py_ssize_t* offsets = gram.offsets.data()
    cdef Py_ssize_t i, a, b, scalar_count = layout.scalar_count
    cdef double* panel
    cdef double scalar
    cdef Vector4 weighted
    cdef double products[CHUNK_ROWS]
    for b in range(layout.single_count):
        panel = cells + offsets[sparse[b].column[0]]
        for i in range(count):
            products[i] = w[i] * sparse[b].scalar[i]
        for a in range(b + 1):
            scalar = dot(products, sparse[a].scalar, count)
            panel[sparse[a].column[0]] += scalar if a < b else 0.5 * scalar
    for b in range(layout.single_count, scalar_count):
        for i in range(count):
            panel, scalar = cells + offsets[sparse[b].column[i]], w[i] * sparse[b].scalar[i]
            for a in range(b):
                panel[sparse[a].column[i]] += scalar * sparse[a].scalar[i]
            panel[sparse[b].column[i]] += 0.5 * scalar * sparse[b].scalar[i]
    for b in range(scalar_count, layout.sparse_count):
        for i in range(count):
            panel = cells + offsets[sparse[b].column[i]]
            weighted = w[i] * load_vector4(sparse[b].value[i])
            for a in range(scalar_count):
                add_scaled_vector4(panel + 4 * sparse[a].column[i], sparse[a].scalar[i], weighted)
            for a in range(scalar_count, b):
                add_outer_product(panel + 4 * sparse[a].column[i], sparse[a].value[i], weighted)
            add_outer_product(panel + 4 * sparse[b].column[i], sparse[b].value[i], 0.5 * weighted)


cdef inline void write_gram(
    const GramAccumulator* gram, const MatrixLayout* layout, double* out
) noexcept nogil:
    """Write a matrix that gives X'WX when it is added to its transpose."""
    cdef Py_ssize_t i, j, m, width, size = layout.columns
    cdef const double* panel
    cdef const DesignBlock* block
    cdef size_t k
    fill_array(out, size * size, 0)
    for k in range(layout.blocks.size()):
        block = &layout.blocks[k]
        width = 4 if block.dimensions else 1
        for j in range(block.first, block.first + block.size):
            panel = gram.cells.const_data() + gram.padding + gram.offsets[j]
            for m in range(min(width, size - j)):
                for i in range(size):
                    out[(j + m) * size + i] += panel[width * i + m]
