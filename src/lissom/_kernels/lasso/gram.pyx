"""X'WX and X'Wy of selected rows and columns, without a copy of them."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_indices, get_writable_doubles
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport LANE_COUNT
from lissom._kernels.lasso.prefetch cimport prefetch_values
from lissom._kernels.lasso.tiles cimport TILE_ROWS, TILE_VECTORS, Product, WideTile, multiply_tile

cdef enum:
    BLOCK_ROWS = 96  # so that two panels fit in the first-level cache


def compute_products(x, rows, columns, sqrt_w, y, out):
    cdef Py_ssize_t row_count = len(rows), size = len(columns), stride = x.shape[1]
    cdef Py_ssize_t response_count = y.shape[1], total = size + response_count
    # A block of rows is packed into panels of `width` columns. A tile never spans two of them.
    cdef Py_ssize_t width = TILE_VECTORS * LANE_COUNT
    cdef Py_ssize_t panel = width * (1 if width % TILE_ROWS == 0 else TILE_ROWS)
    cdef Py_ssize_t padded = (total + panel - 1) // panel * panel
    cdef Py_ssize_t i, j, k, lane, first, next_row, operation_count = 0
    cdef const double* values = get_doubles(x, x.size)
    cdef const int64_t* row_indices = get_indices(rows, row_count)
    cdef const int64_t* column_indices = get_indices(columns, size)
    cdef const double* roots = get_doubles(sqrt_w, row_count)
    cdef const double* responses = get_doubles(y, row_count * response_count)
    cdef double* result = get_writable_doubles(out, size * total)
    cdef vector[double] sums = vector[double]((size + TILE_ROWS) * padded)
    cdef vector[double] buffer = vector[double](BLOCK_ROWS * padded + 8)
    cdef vector[double] row = vector[double](padded)
    cdef double* block = buffer.data() + (64 - <size_t>buffer.data() % 64) // 8
    cdef const double* source
    cdef int64_t block_indices[BLOCK_ROWS]
    cdef Product product = Product(NULL, padded, NULL, 1, panel, NULL, panel, &block_indices[0], 0)
    with nogil:
        for i in range(BLOCK_ROWS):
            block_indices[i] = i
        for first from 0 <= first < row_count by BLOCK_ROWS:
            product.index_count = min(<Py_ssize_t>BLOCK_ROWS, row_count - first)
            for i in range(product.index_count):
                source = values + row_indices[first + i] * stride
                if size == stride:
                    for j in range(size):
                        row[j] = roots[first + i] * source[j]
                else:
                    for j in range(size):
                        row[j] = roots[first + i] * source[column_indices[j]]
                for j in range(response_count):
                    row[size + j] = responses[(first + i) * response_count + j]
                for j from 0 <= j < padded by panel:
                    for k in range(panel):
                        block[j * BLOCK_ROWS + i * panel + k] = row[j + k]
            next_row = first + BLOCK_ROWS
            for lane from 0 <= lane < total by width:
                product.b = block + lane // panel * panel * BLOCK_ROWS + lane % panel
                for j from 0 <= j < min(size, lane + width) by TILE_ROWS:
                    product.a = block + j // panel * panel * BLOCK_ROWS + j % panel
                    product.out = &sums[j * padded + lane]
                    multiply_tile(&product, 0, 0, <WideTile*>NULL)
                    if next_row < min(row_count, first + 2 * BLOCK_ROWS):
                        prefetch_values(values + row_indices[next_row] * stride, stride)
                        next_row += 1
            check_interrupt(&operation_count, size * total // 2)
        for i in range(size):
            for j in range(total):
                result[i * total + j] = sums[min(i, j) * padded + max(i, j)]
