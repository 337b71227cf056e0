"""The sums over rows that IRLS needs, for several fits of one X. Each fit has a SIMD lane."""

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport (
    fill_array,
    get_doubles,
    get_indices,
    get_writable_doubles,
)
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, absolute, load, maximum, store, where
from lissom._kernels.enums cimport OBSERVED
from lissom._kernels.glm.families cimport (
    Likelihood,
    WorkingValues,
    compute_working_values,
    read_likelihood,
)
from lissom._kernels.lasso.prefetch cimport prefetch_values
from lissom._kernels.lasso.tiles cimport Product, multiply_dense

cdef enum:
    BLOCK_ROWS = 32  # so that a block of X is still in the cache for its second product


cdef inline void add_scaled_lanes(
    double* target, double factor, const double* source, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane from 0 <= lane < width by LANE_COUNT:
        store(target + lane, load(target + lane) + factor * load(source + lane))


def round_up_to_lanes(Py_ssize_t count):
    return (count + LANE_COUNT - 1) // LANE_COUNT * LANE_COUNT


def sum_rows(x, family, y, offset, w, beta, active, linear, sums, Py_ssize_t start):
    cdef Py_ssize_t row_count = len(y), size = len(beta), width = beta.shape[1]
    cdef Py_ssize_t i, k, lane, first, count, operation_count = 0
    cdef const int64_t* columns = get_indices(x.indices, x.values.size)
    cdef const int64_t* starts = get_indices(x.starts, x.shape[0] + 1)
    cdef const double* values = get_doubles(
        x.values, x.shape[0] * size if starts == NULL else starts[<Py_ssize_t>x.shape[0]]
    )
    cdef const double* response = get_doubles(y, row_count)
    cdef const double* offsets = get_doubles(offset, row_count)
    cdef const double* weights = get_doubles(w, row_count * width)
    cdef const double* coef = get_doubles(beta, size * width)
    cdef double* previous = get_writable_doubles(linear, row_count * width)
    cdef double* gradient = get_writable_doubles(sums, (size + 2) * width)
    cdef double* deviance = gradient + size * width
    cdef double* max_change = deviance + width
    cdef vector[double] buffer = vector[double](BLOCK_ROWS * width)
    cdef double* block = buffer.data()  # the linear predictors, and then the scores
    cdef int64_t block_indices[BLOCK_ROWS]
    cdef Product forward = Product(
        block, width, values, size, 1, coef, width, get_indices(active, len(active)), len(active)
    )
    cdef Product transposed = Product(
        gradient, width, values, 1, size, block, width, &block_indices[0], 0
    )
    cdef Likelihood likelihood = read_likelihood(family)
    cdef WorkingValues working
    cdef Lanes eta, weight, change
    with nogil:
        for i in range(BLOCK_ROWS):
            block_indices[i] = i
        for first from 0 <= first < row_count by BLOCK_ROWS:
            count = min(<Py_ssize_t>BLOCK_ROWS, row_count - first)
            fill_array(block, count * width, 0)
            if starts == NULL:
                forward.a = transposed.a = values + (start + first) * size
                multiply_dense(&forward, count)
            else:
                for i in range(count):
                    for k in range(starts[start + first + i], starts[start + first + i + 1]):
                        add_scaled_lanes(
                            block + i * width, values[k], coef + columns[k] * width, width
                        )
            for i in range(first, first + count):
                if starts == NULL and i + BLOCK_ROWS < row_count:
                    prefetch_values(values + (start + i + BLOCK_ROWS) * size, size)
                for lane from 0 <= lane < width by LANE_COUNT:
                    k = i * width + lane
                    eta, weight = load(block + k - first * width), load(weights + k)
                    working = compute_working_values(
                        likelihood, OBSERVED, response[i], weight, eta, offsets[i]
                    )
                    change = where(weight > 0, absolute(eta - load(previous + k)), 0)
                    store(max_change + lane, maximum(change, load(max_change + lane)))
                    store(deviance + lane, load(deviance + lane) + working.deviance)
                    store(previous + k, eta)
                    store(block + k - first * width, working.score)
            if starts == NULL:
                transposed.index_count = count
                multiply_dense(&transposed, size)
            else:
                for i in range(count):
                    for k in range(starts[start + first + i], starts[start + first + i + 1]):
                        add_scaled_lanes(
                            gradient + columns[k] * width, values[k], block + i * width, width
                        )
            check_interrupt(&operation_count, width * (size if starts == NULL else 20))
