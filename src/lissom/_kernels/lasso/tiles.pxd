"""Products of a matrix with a few SIMD vectors, by tiles that stay in the registers.

At these shapes, BLAS spends about half of its time on packing the operands.
"""

from libc.stdint cimport int64_t

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, store

cdef enum:
    TILE_ROWS = 4
    TILE_VECTORS = 3


cdef struct WideTile:
    Lanes sums[TILE_ROWS][TILE_VECTORS]


cdef struct NarrowTile:
    Lanes sums[TILE_ROWS][1]


cdef struct SingleTile:
    Lanes sums[1][1]


ctypedef fused Tile:
    WideTile
    NarrowTile
    SingleTile


cdef struct Product:
    # out[i] += a[i * row_stride + k * inner_stride] * b[k], for each k of `indices`. The rows of
    # `b` have `width` values.
    double* out
    Py_ssize_t out_stride
    const double* a
    Py_ssize_t row_stride, inner_stride
    const double* b
    Py_ssize_t width
    const int64_t* indices
    Py_ssize_t index_count


cdef inline void multiply_tile(
    const Product* p, Py_ssize_t row, Py_ssize_t lane, Tile* tile_type
) noexcept nogil:
    """`tile_type` only selects the shape, which must be a constant for the loops to unroll."""
    cdef Tile tile
    cdef int row_count = sizeof(tile.sums) // sizeof(tile.sums[0])
    cdef int vector_count = sizeof(tile.sums[0]) // sizeof(Lanes)
    cdef Lanes factor
    cdef double* out = p.out + row * p.out_stride + lane
    cdef const double* a
    cdef const double* b
    cdef Py_ssize_t k
    cdef int i, v
    for i in range(row_count):
        for v in range(vector_count):
            tile.sums[i][v] = load(out + i * p.out_stride + v * LANE_COUNT)
    for k in range(p.index_count):
        a = p.a + row * p.row_stride + p.indices[k] * p.inner_stride
        b = p.b + p.indices[k] * p.width + lane
        for i in range(row_count):
            factor = a[i * p.row_stride]
            for v in range(vector_count):
                tile.sums[i][v] += factor * load(b + v * LANE_COUNT)
    for i in range(row_count):
        for v in range(vector_count):
            store(out + i * p.out_stride + v * LANE_COUNT, tile.sums[i][v])


cdef inline void multiply_dense(const Product* p, Py_ssize_t row_count) noexcept nogil:
    cdef Py_ssize_t row, lane, tiled_rows = row_count - row_count % TILE_ROWS
    cdef Py_ssize_t tiled_lanes = p.width - p.width % (TILE_VECTORS * LANE_COUNT)
    for row from 0 <= row < tiled_rows by TILE_ROWS:
        for lane from 0 <= lane < tiled_lanes by TILE_VECTORS * LANE_COUNT:
            multiply_tile(p, row, lane, <WideTile*>NULL)
        for lane from tiled_lanes <= lane < p.width by LANE_COUNT:
            multiply_tile(p, row, lane, <NarrowTile*>NULL)
    for row in range(tiled_rows, row_count):
        for lane from 0 <= lane < p.width by LANE_COUNT:
            multiply_tile(p, row, lane, <SingleTile*>NULL)
