"""The model matrix X = [B @ mapping, Z], which is never formed.

B has the sparse blocks of the dense terms. Row i of Z is 0 but in the level `codes[i]`. Passes
over the rows work in the columns of [B, Z]; the functions here convert to and from those of X.
"""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_indices
from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.gam.arrow_matrix cimport ArrowShape, make_arrow_shape
from lissom._kernels.gam.linear_algebra cimport add_matrix_product
from lissom._kernels.gam.sparse_blocks cimport (
    CHUNK_ROWS,
    MatrixLayout,
    SparseBlock,
    fill_chunk,
    read_layout,
)

cdef enum:
    PADDING = 3  # columns after those of B, since sparse blocks are read four entries at a time
    MAX_CACHE_BYTES = 8_000_000


cdef struct MappingEntry:
    Py_ssize_t row, column
    double value


cdef struct MappingBlock:
    # The entries of one term. `values` is its matrix if BLAS multiplies that faster, or else NULL.
    size_t entry_start, entry_stop
    Py_ssize_t row, column, height, width
    const double* values


cdef struct ModelRows:
    MatrixLayout layout
    vector[MappingEntry] mapping
    vector[MappingBlock] mapping_blocks
    ArrowShape shape, block_shape  # of X'X, and of [B, Z]'[B, Z] with the padding
    const int64_t* codes
    const double* level_values  # a row for each column of a level
    vector[Py_ssize_t] part_starts  # of the ranges of rows that threads sum, and their end
    vector[SparseBlock] cache  # the chunks of B, or empty


cdef inline int read_model_rows(ModelRows* rows, record) except -1:
    """Read a `records.ModelRows`."""
    cdef Py_ssize_t i, j, level, first_row, first_column, level_count, height, width
    cdef Py_ssize_t row_count = record.row_count
    cdef const double* values
    cdef size_t entry_start
    cdef Py_ssize_t entry_count
    read_layout(&rows.layout, record.blocks, row_count)
    for first_row, first_column, level_count, mapping in record.mappings:
        height, width = mapping.shape
        values = get_doubles(mapping, height * width)
        if (
            first_row + level_count * height > rows.layout.columns
            or first_column + level_count * width > record.dense_size
        ):
            raise ValueError(f"A mapping of shape {mapping.shape} exceeds its block.")
        entry_start = rows.mapping.size()
        for level in range(level_count):
            for i in range(height):
                for j in range(width):
                    if values[i * width + j]:
                        rows.mapping.push_back(MappingEntry(
                            first_row + level * height + i, first_column + level * width + j,
                            values[i * width + j],
                        ))
        entry_count = rows.mapping.size() - entry_start
        if level_count > 1 or entry_count < max(height * width // 4, 500):
            values = NULL
        rows.mapping_blocks.push_back(MappingBlock(
            entry_start, rows.mapping.size(), first_row, first_column, height, width, values
        ))
    level_count, width = record.level_count, len(record.level_values)
    rows.shape = make_arrow_shape(record.dense_size, level_count * width, width)
    rows.block_shape = make_arrow_shape(rows.layout.columns + PADDING, level_count * width, width)
    rows.codes = get_indices(record.codes, row_count)
    rows.level_values = get_doubles(record.level_values, width * row_count)
    rows.part_starts = [part.start // CHUNK_ROWS * CHUNK_ROWS for part in record.parts]
    rows.part_starts.push_back(row_count)
    return 0


cdef inline int cache_chunks(ModelRows* rows) except -1 nogil:
    """Evaluate B once for all later passes, if it is small."""
    cdef Py_ssize_t index, row_count = rows.layout.rows, sparse_count = rows.layout.sparse_count
    cdef Py_ssize_t chunk_count = (row_count + CHUNK_ROWS - 1) // CHUNK_ROWS
    if chunk_count * sparse_count * sizeof(SparseBlock) < MAX_CACHE_BYTES:
        rows.cache.resize(chunk_count * sparse_count)
        for index in range(chunk_count):
            fill_chunk(
                &rows.layout, index * CHUNK_ROWS,
                min(row_count - index * CHUNK_ROWS, <Py_ssize_t>CHUNK_ROWS),
                rows.cache.data() + index * sparse_count,
            )
    return 0


cdef inline const SparseBlock* get_chunk(
    const ModelRows* rows, Py_ssize_t start, Py_ssize_t count, SparseBlock* scratch
) noexcept nogil:
    if rows.cache.size():
        return rows.cache.const_data() + start // CHUNK_ROWS * rows.layout.sparse_count
    fill_chunk(&rows.layout, start, count, scratch)
    return scratch


cdef inline int add_mapped_rows(
    const ModelRows* rows, bint expands, const double* source, Py_ssize_t width, double* target
) except -1 nogil:
    """Add `mapping @ source` if `expands`, or else `mapping.T @ source`, of `width` columns."""
    cdef const MappingBlock* block
    cdef const MappingEntry* entry
    cdef Py_ssize_t source_row, target_row
    cdef size_t b, k
    for b in range(rows.mapping_blocks.size()):
        block = &rows.mapping_blocks[b]
        if block.values != NULL and width > 1:
            add_matrix_product(
                target + width * (block.row if expands else block.column), 1, block.values,
                not expands, source + width * (block.column if expands else block.row),
                block.height if expands else block.width, block.width if expands else block.height,
                width,
            )
            continue
        for k in range(block.entry_start, block.entry_stop):
            entry = &rows.mapping[k]
            source_row = entry.column if expands else entry.row
            target_row = entry.row if expands else entry.column
            add_scaled(target + target_row * width, entry.value, source + source_row * width, width)
    return 0


cdef inline int map_vector(
    const ModelRows* rows, bint expands, const double* source, vector[double]* target
) except -1 nogil:
    """Convert coefficients to the columns of [B, Z] if `expands`, or else a gradient from them."""
    cdef const ArrowShape* before = &rows.shape if expands else &rows.block_shape
    cdef const ArrowShape* after = &rows.block_shape if expands else &rows.shape
    target.assign(after.size, 0)
    add_mapped_rows(rows, expands, source, 1, target.data())
    add_scaled(
        target.data() + after.dense_size, 1, source + before.dense_size, after.eliminated_size
    )
    return 0


cdef inline int map_matrix(
    const ModelRows* rows, bint expands, const double* source, Py_ssize_t source_size,
    vector[double]* target,
) except -1 nogil:
    """`map_vector` on both sides of an arrowhead matrix, whose dense part has `source_size` rows.

    That part is also transposed.
    """
    cdef const ArrowShape* before = &rows.shape if expands else &rows.block_shape
    cdef const ArrowShape* after = &rows.block_shape if expands else &rows.shape
    cdef Py_ssize_t i, j, size = after.dense_size
    cdef vector[double] product, transposed
    product.resize(size * source_size)
    transposed.resize(size * source_size)
    add_mapped_rows(rows, expands, source, source_size, product.data())
    for i in range(size):
        for j in range(source_size):
            transposed[j * size + i] = product[i * source_size + j]
    target.assign(after.entry_count, 0)
    add_mapped_rows(rows, expands, transposed.data(), size, target.data())
    for i in range(after.eliminated_size):
        add_mapped_rows(
            rows, expands, source + before.cross_start + i * before.dense_size, 1,
            target.data() + after.cross_start + i * size,
        )
    add_scaled(
        target.data() + after.blocks_start, 1, source + before.blocks_start,
        after.entry_count - after.blocks_start,
    )
    return 0
