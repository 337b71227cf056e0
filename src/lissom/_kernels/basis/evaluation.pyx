"""Construction and evaluation of function spaces. The stub documents each call."""

from libc.math cimport INFINITY, NAN, fabs, nextafter
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from cpython.buffer cimport PyBUF_WRITABLE

from lissom._kernels.basis.bsplines cimport expand_piece
from lissom._kernels.basis.function_space cimport (
    MAX_PIECE_FUNCTIONS,
    POINT_CHUNK_SIZE,
    FunctionSpace,
    evaluate_piece,
    locate_pieces,
    read_space,
)
from lissom._kernels.core.buffers cimport (
    fill_array,
    get_buffer,
    get_doubles,
    get_writable_doubles,
    get_writable_indices,
)
from lissom._kernels.core.curves cimport CurveStatistics, check_interrupt
from lissom._kernels.core.query_points cimport (
    ClampedPoint,
    QueryPoints,
    clamp_point,
    get_points,
    read_points,
)
from lissom._kernels.enums cimport OK


def expand_bsplines(knots, bint linear_ends, space):
    cdef Py_ssize_t i, j, piece = linear_ends, pieces = len(space.first)
    cdef int order = space.terms.shape[1]
    cdef const double* knot = get_doubles(knots, space.size + order)
    cdef double* breaks = get_writable_doubles(space.breaks, pieces)
    cdef double* origins = get_writable_doubles(space.origins, pieces)
    cdef double* scales = get_writable_doubles(space.scales, pieces)
    cdef int64_t* first = get_writable_indices(space.first, pieces)
    cdef double* terms = get_writable_doubles(space.terms, pieces * order * order)
    cdef double low, high
    for i in range(len(knots) - 2 * order + 1):
        low, high = knot[i + order - 1], knot[i + order]
        if high > low:
            breaks[piece], breaks[piece + 1] = low, min(low + (high - low) / 2, high)
            origins[piece], origins[piece + 1] = low, high
            scales[piece] = scales[piece + 1] = 1 / (high - low)
            first[piece] = first[piece + 1] = i
            piece += 2
    if linear_ends:
        for i, j in ((0, 1), (piece, piece - 1)):
            origins[i], scales[i], first[i] = origins[j], scales[j], first[j]
        breaks[0], breaks[piece] = -INFINITY, nextafter(origins[piece], INFINITY)
    for i in range(pieces):
        expand_piece(knot + first[i] + order - 1, order, origins[i], scales[i], terms)
        if linear_ends and i in (0, pieces - 1):
            fill_array(terms + 2 * order, (order - 2) * order, 0)
        terms += order * order


def write_sparse_rows(space, x, int nu, int skip_count, values, columns):
    cdef FunctionSpace functions = read_space(space)
    cdef Py_ssize_t start, i, count, first, size = len(x)
    cdef int j, width = functions.width
    cdef const double* points = get_doubles(x, size)
    cdef double* value = get_writable_doubles(values, size * width)
    cdef int32_t* column = <int32_t*>get_buffer(columns, 4 * size * width, PyBUF_WRITABLE)
    cdef Py_ssize_t piece[POINT_CHUNK_SIZE]
    cdef double t[POINT_CHUNK_SIZE]
    with nogil:
        for start from 0 <= start < size by POINT_CHUNK_SIZE:
            count = min(size - start, <Py_ssize_t>POINT_CHUNK_SIZE)
            locate_pieces(&functions, points + start, count, piece, t)
            for i in range(count):
                evaluate_piece(&functions, piece[i], t[i], nu, value)
                first = functions.first[piece[i]] - skip_count
                if first < 0:
                    for j in range(width - 1):
                        value[j] = value[j + 1]
                    value[width - 1], first = 0, 0
                for j in range(width):
                    column[j] = first + j
                value, column = value + width, column + width


cdef inline void combine_rows(
    const double* weights, int count, const double* rows, Py_ssize_t size, double* out
) noexcept nogil:
    """Write a weighted sum of consecutive rows."""
    cdef Py_ssize_t k
    cdef int j
    for k in range(size):
        out[k] = weights[0] * rows[k]
    for j in range(1, count):
        for k in range(size):
            out[k] += weights[j] * rows[j * size + k]


def write_dense_rows(space, x, int nu, mapping, out):
    cdef FunctionSpace functions = read_space(space)
    cdef Py_ssize_t start, i, count, size = len(x), columns = mapping.shape[1]
    cdef const double* points = get_doubles(x, size)
    cdef const double* rows = get_doubles(mapping, functions.size * columns)
    cdef double* result = get_writable_doubles(out, size * columns)
    cdef Py_ssize_t piece[POINT_CHUNK_SIZE]
    cdef double t[POINT_CHUNK_SIZE]
    cdef double value[MAX_PIECE_FUNCTIONS]
    with nogil:
        for start from 0 <= start < size by POINT_CHUNK_SIZE:
            count = min(size - start, <Py_ssize_t>POINT_CHUNK_SIZE)
            locate_pieces(&functions, points + start, count, piece, t)
            for i in range(count):
                evaluate_piece(&functions, piece[i], t[i], nu, value)
                combine_rows(
                    value, functions.width, rows + functions.first[piece[i]] * columns, columns,
                    result + (start + i) * columns,
                )


def write_truncated_powers(x, knots, powers, int nu, out):
    cdef Py_ssize_t i, j, k, size = len(x), columns = len(knots)
    cdef const double* points = get_doubles(x, size)
    cdef const double* knot = get_doubles(knots, columns)
    cdef const double* power = get_doubles(powers, columns)
    cdef double* row = get_writable_doubles(out, size * columns)
    cdef vector[double] factor = vector[double](columns, 1), base = vector[double](columns)
    cdef int max_power = powers.max()
    with nogil:
        for j in range(columns):
            for k in range(nu):
                factor[j] *= max(power[j] - k, 0.0)
        for i in range(size):
            for j in range(columns):
                base[j] = points[i] - (knot[j] if knot[j] > -INFINITY else 0)
                row[j] = factor[j] if points[i] >= knot[j] else 0 if points[i] == points[i] else NAN
            for k in range(nu, max_power):
                for j in range(columns):
                    row[j] *= base[j] if k < power[j] and row[j] != 0 else 1
            row += columns


cdef struct Functionals:
    # For each point of a chunk, the weights of the coefficients from index `first` on.
    Py_ssize_t first[POINT_CHUNK_SIZE]
    double weights[POINT_CHUNK_SIZE][MAX_PIECE_FUNCTIONS]


cdef void compute_functionals(
    const FunctionSpace* space, const CurveStatistics* stats, const double* x, Py_ssize_t count,
    int nu, int extrapolation, Functionals* chunk,
) noexcept nogil:
    cdef ClampedPoint queries[POINT_CHUNK_SIZE]
    cdef double clamped_x[POINT_CHUNK_SIZE]
    cdef double t[POINT_CHUNK_SIZE]
    cdef double slope[MAX_PIECE_FUNCTIONS]
    cdef Py_ssize_t piece[POINT_CHUNK_SIZE]
    cdef Py_ssize_t i
    cdef int j
    for i in range(count):
        queries[i] = clamp_point(x[i], stats, nu, extrapolation)
        clamped_x[i] = queries[i].x
    locate_pieces(space, clamped_x, count, piece, t)
    for i in range(count):
        chunk.first[i] = space.first[piece[i]]
        evaluate_piece(space, piece[i], t[i], nu, chunk.weights[i])
        if queries[i].derivative_factor != 1 or queries[i].slope_factor != 0:
            evaluate_piece(space, piece[i], t[i], 1, slope)
            for j in range(space.width):
                chunk.weights[i][j] *= queries[i].derivative_factor
                chunk.weights[i][j] += queries[i].slope_factor * slope[j] if slope[j] else 0


cdef inline double apply_functional(
    const double* weights, int width, const double* values
) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(width):
        total += weights[j] * values[j]
    return total


cdef double compute_variance(
    const double* weights, int width, const double* root, Py_ssize_t rank, Py_ssize_t size,
    double* scratch,
) noexcept nogil:
    cdef double total = 0, null_norm = 0
    cdef Py_ssize_t k
    combine_rows(weights, width, root, size, scratch)
    for k in range(rank):
        total += scratch[k] * scratch[k]
    for k in range(rank, size):
        null_norm += fabs(scratch[k])
    cdef double squared_norm = apply_functional(weights, width, weights)
    return INFINITY if null_norm * null_norm > 1e-14 * squared_norm else total


def evaluate_curves(space, stats, coefficients, ranks, points, int nu, int extrapolation, out):
    cdef FunctionSpace functions = read_space(space)
    cdef Py_ssize_t c, start, i, count, chunk_size, work = 0, curves = len(stats)
    cdef Py_ssize_t stride = 1 if ranks is None else coefficients.shape[2]
    cdef const CurveStatistics* statistics = <CurveStatistics*>get_buffer(
        stats, curves * sizeof(CurveStatistics), 0
    )
    cdef const double* table = get_doubles(coefficients, curves * functions.size * stride)
    cdef const double* rank = get_doubles(ranks, curves)
    cdef QueryPoints query = read_points(points, curves)
    cdef double* result = get_writable_doubles(out, query.size)
    cdef vector[double] scratch = vector[double](stride)
    cdef vector[Functionals] cache
    cdef Functionals* chunk
    cdef const double* block
    cdef const CurveStatistics* last = NULL
    cdef bint is_cached, is_cacheable = query.shared and query.starts[1] < 4096
    with nogil:
        # Curves with the same points and range share the functionals.
        cache.resize(query.starts[1] // POINT_CHUNK_SIZE + 1 if is_cacheable else 1)
        for c in range(curves):
            count = query.starts[c + 1] - query.starts[c]
            if statistics[c].status != OK:
                fill_array(result + query.starts[c], count, NAN)
                continue
            is_cached = (
                is_cacheable and last != NULL
                and last.x_min == statistics[c].x_min and last.x_max == statistics[c].x_max
            )
            last = statistics + c
            for start from 0 <= start < count by POINT_CHUNK_SIZE:
                chunk_size = min(count - start, <Py_ssize_t>POINT_CHUNK_SIZE)
                chunk = &cache[(start // POINT_CHUNK_SIZE) % cache.size()]
                if not is_cached:
                    compute_functionals(
                        &functions, last, get_points(&query, c) + start,
                        chunk_size, nu, extrapolation, chunk,
                    )
                for i in range(chunk_size):
                    block = table + (c * functions.size + chunk.first[i]) * stride
                    result[query.starts[c] + start + i] = (
                        apply_functional(chunk.weights[i], functions.width, block) if rank == NULL
                        else compute_variance(
                            chunk.weights[i], functions.width, block, <Py_ssize_t>rank[c], stride,
                            scratch.data(),
                        )
                    )
                check_interrupt(&work, POINT_CHUNK_SIZE + stride)
