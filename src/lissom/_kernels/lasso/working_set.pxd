"""The lasso's working set and its Gram matrix, with screening of the other columns."""

from libc.math cimport fabs, sqrt
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, reduce_sum


cdef struct LassoProblem:
    # The fields of `records.LassoProblem`.
    Py_ssize_t size, rows
    const double* matrix
    const double* w
    const double* centre
    const double* norm
    const double* penalty_factor
    const double* xy
    const double* y
    double yy


cdef struct WorkingSet:
    # The columns that have violated the KKT conditions at any lam so far. Others have beta = 0.
    vector[Py_ssize_t] indices
    vector[vector[double]] gram
    vector[double] beta, gradient
    # For every column: its gradient, or 0 if it is screened out. Then abs(gradient) / threshold
    # when it was last computed, and `dual_distance` at that time.
    vector[char] is_member
    vector[double] outer_gradient, ratio_at_update, distance_at_update
    double dual_distance  # the cumulative weighted norm of the changes in `dual_point`
    double rounding_error  # of the gradient of a column of norm 1
    vector[double] dual_point, scratch  # the dual point is residual / threshold


cdef inline int initialize_working_set(
    WorkingSet* work, const LassoProblem* x
) except -1 nogil:
    work.is_member.assign(x.size, 0)
    work.distance_at_update.assign(x.size, 0)
    work.outer_gradient = work.ratio_at_update = work.distance_at_update
    work.dual_point.assign(x.rows, 0)
    work.scratch.resize(x.rows)
    work.dual_distance = 0
    return 0


cdef inline double dot_columns(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    """As `dot`, with four sums, which hide the latency of additions in long vectors."""
    cdef Lanes sums[4]
    cdef Py_ssize_t i, tail = size - size % (4 * LANE_COUNT)
    cdef int k
    for k in range(4):
        sums[k] = 0
    for i from 0 <= i < tail by 4 * LANE_COUNT:
        for k in range(4):
            sums[k] += load(a + i + k * LANE_COUNT) * load(b + i + k * LANE_COUNT)
    return reduce_sum(sums[0] + sums[1] + sums[2] + sums[3]) + dot(a + tail, b + tail, size - tail)


cdef inline int add_to_working_set(
    WorkingSet* work, const LassoProblem* x, Py_ssize_t j
) except -1 nogil:
    cdef Py_ssize_t i, k, count = work.indices.size()
    cdef double product
    for i in range(x.rows):
        work.scratch[i] = x.w[i] * (x.matrix[j * x.rows + i] - x.centre[j])
    work.gram.resize(count + 1)
    for k in range(count):
        if x.rows:
            product = dot_columns(work.scratch.data(), x.matrix + work.indices[k] * x.rows, x.rows)
        else:
            product = x.matrix[j * x.size + work.indices[k]]
        work.gram[k].push_back(product)
        work.gram[count].push_back(product)
    work.gram[count].push_back(x.norm[j] * x.norm[j])
    work.indices.push_back(j)
    work.beta.push_back(0)
    work.gradient.push_back(work.outer_gradient[j])
    work.is_member[j] = True
    return 0


cdef inline void update_gradients_from_gram(
    WorkingSet* work, const LassoProblem* x
) noexcept nogil:
    cdef Py_ssize_t j
    cdef size_t k
    for j in range(x.size):
        work.outer_gradient[j] = x.xy[j]
    for k in range(work.indices.size()):
        j = work.indices[k]
        add_scaled(work.outer_gradient.data(), -work.beta[k], x.matrix + j * x.size, x.size)


cdef inline void update_gradients_from_rows(
    WorkingSet* work, const LassoProblem* x, double threshold
) noexcept nogil:
    """Recompute each gradient whose Cauchy-Schwarz bound exceeds its threshold.

    Along a path, the dual point moves much less than the residual does.
    """
    cdef Py_ssize_t i, j
    cdef size_t k
    cdef double offset = 0, squared_change = 0, dual_value, max_change
    cdef double* buffer = work.scratch.data()
    for i in range(x.rows):
        buffer[i] = x.y[i]
    for k in range(work.indices.size()):
        add_scaled(buffer, -work.beta[k], x.matrix + work.indices[k] * x.rows, x.rows)
        offset += work.beta[k] * x.centre[work.indices[k]]
    for i in range(x.rows):
        dual_value = (buffer[i] + offset) / threshold
        squared_change += x.w[i] * (dual_value - work.dual_point[i]) ** 2
        work.dual_point[i], buffer[i] = dual_value, x.w[i] * (buffer[i] + offset)
    work.dual_distance += sqrt(squared_change)
    for j in range(x.size):
        max_change = x.norm[j] * (work.dual_distance - work.distance_at_update[j])
        if work.ratio_at_update[j] + max_change <= x.penalty_factor[j] or work.is_member[j]:
            work.outer_gradient[j] = 0
            continue
        work.outer_gradient[j] = dot_columns(x.matrix + j * x.rows, buffer, x.rows)
        work.ratio_at_update[j] = fabs(work.outer_gradient[j]) / threshold
        work.distance_at_update[j] = work.dual_distance


cdef inline int add_kkt_violators(
    WorkingSet* work, const LassoProblem* x, double threshold
) except -1 nogil:
    """Add the columns that most exceed the threshold. Return whether any column exceeds it."""
    cdef vector[pair[double, Py_ssize_t]] violators
    cdef Py_ssize_t j
    cdef double excess
    if x.rows:
        update_gradients_from_rows(work, x, threshold)
    else:
        update_gradients_from_gram(work, x)
    for j in range(x.size):
        excess = fabs(work.outer_gradient[j]) - threshold * x.penalty_factor[j]
        if excess > work.rounding_error * x.norm[j] > 0 and not work.is_member[j]:
            violators.push_back(pair[double, Py_ssize_t](-excess / x.norm[j], j))
    sort(violators.begin(), violators.end())
    for j in range(<Py_ssize_t>min(violators.size(), 16 + work.indices.size() // 4)):
        add_to_working_set(work, x, violators[j].second)
    return not violators.empty()
