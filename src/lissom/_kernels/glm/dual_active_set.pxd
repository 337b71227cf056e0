"""Strictly convex quadratic programs, by the dual active-set method of Goldfarb and Idnani (1983).

It starts at the unconstrained minimum, and activates one violated inequality at a time. The active
inequalities stay linearly independent, so redundant ones are allowed.
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport CholeskyFactor, add_scaled, compute_inverse_root, dot
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport load_vector4, sum_vector4


cdef struct Inequality:
    # values[offset : offset + count] @ alpha[first : first + count] >= limit
    Py_ssize_t first, count, offset
    double limit


cdef struct ActiveSet:
    vector[Inequality] inequalities
    vector[double] values
    const double* transform  # alpha = transform @ beta; NULL for the identity
    Py_ssize_t alpha_size, size, rank, active_count
    # The rows of `root` factorise the inverse Hessian. Those from `active_count` on span the
    # active face. The others, times the active normals, give the upper triangle `triangle`.
    vector[double] root, triangle  # the triangle is stored by columns
    vector[double] multipliers, dual_step, primal_step, coordinates, alpha, normal
    bint is_converged


cdef inline double dot_normal(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    """`dot`, without its loops for the four coefficients of a cubic piece."""
    return sum_vector4(load_vector4(a) * load_vector4(b)) if size == 4 else dot(a, b, size)


cdef inline double compute_slack(
    const ActiveSet* qp, Py_ssize_t index, const double* alpha
) noexcept nogil:
    cdef const Inequality* row = qp.inequalities.const_data() + index
    cdef const double* normal = qp.values.const_data() + row.offset
    return dot_normal(normal, alpha + row.first, row.count) - row.limit


cdef inline Py_ssize_t find_most_violated(
    ActiveSet* qp, const double* beta, double tolerance, double* min_slack
) noexcept nogil:
    """Return an index, or -1 if no violation exceeds `tolerance` times the largest coefficient."""
    cdef const double* alpha = beta if qp.transform == NULL else qp.alpha.const_data()
    cdef Py_ssize_t i, index = -1
    cdef double slack, lowest, max_alpha = 1
    for i in range(qp.alpha_size):
        if qp.transform != NULL:
            qp.alpha[i] = dot(qp.transform + i * qp.size, beta, qp.size)
        max_alpha = max(max_alpha, fabs(alpha[i]))
    lowest = -tolerance * max_alpha
    for i in range(<Py_ssize_t>qp.inequalities.size()):
        slack = compute_slack(qp, i, alpha)
        if slack < lowest:
            index, lowest = i, slack
    min_slack[0] = lowest
    return index


cdef inline double compute_steps(ActiveSet* qp, Py_ssize_t index) noexcept nogil:
    """Write the steps per unit of an inequality's multiplier, and return the change of its slack.

    That is 0 if its normal is a combination of the active normals.
    """
    cdef Inequality row = qp.inequalities[index]
    cdef const double* normal = &qp.values[row.offset]
    cdef double* coordinates = qp.coordinates.data()
    cdef Py_ssize_t k, size = qp.size, count = qp.active_count
    if qp.transform != NULL:
        qp.normal.assign(size, 0)
        for k in range(row.count):
            add_scaled(qp.normal.data(), normal[k], qp.transform + (row.first + k) * size, size)
        normal, row.first, row.count = qp.normal.data(), 0, size
    for k in range(qp.rank):
        coordinates[k] = dot_normal(&qp.root[k * size + row.first], normal, row.count)
        qp.dual_step[k] = coordinates[k]
    for k in range(count - 1, -1, -1):
        qp.dual_step[k] /= qp.triangle[k * size + k]
        add_scaled(qp.dual_step.data(), -qp.dual_step[k], &qp.triangle[k * size], k)
    qp.primal_step.assign(size, 0)
    cdef double rate = dot(coordinates + count, coordinates + count, qp.rank - count)
    if rate <= 1e-22 * dot(coordinates, coordinates, count):
        return 0
    for k in range(count, qp.rank):
        add_scaled(qp.primal_step.data(), coordinates[k], &qp.root[k * size], size)
    return rate


cdef inline void rotate_pair(double* a, double* b, double cosine, double sine) noexcept nogil:
    a[0], b[0] = cosine * a[0] + sine * b[0], cosine * b[0] - sine * a[0]


cdef inline void activate_inequality(ActiveSet* qp, double rate, double multiplier) noexcept nogil:
    """Update the factors by a pivoted Householder reflection, after `compute_steps`."""
    cdef Py_ssize_t k, size = qp.size, count = qp.active_count, pivot = count
    cdef double* coordinates = qp.coordinates.data()
    cdef double* root = qp.root.data()
    for k in range(count, qp.rank):
        pivot = k if fabs(coordinates[k]) > fabs(coordinates[pivot]) else pivot
    coordinates[count], coordinates[pivot] = coordinates[pivot], coordinates[count]
    for k in range(size):
        root[count * size + k], root[pivot * size + k] = (
            root[pivot * size + k], root[count * size + k]
        )
    cdef double norm = copysign(sqrt(rate), coordinates[count])
    coordinates[count] += norm
    add_scaled(qp.primal_step.data(), norm, root + count * size, size)
    cdef double factor = -1 / (norm * coordinates[count])
    for k in range(count, qp.rank):
        add_scaled(root + k * size, factor * coordinates[k], qp.primal_step.data(), size)
    for k in range(count):
        qp.triangle[count * size + k] = coordinates[k]
    qp.triangle[count * size + count], qp.multipliers[count] = -norm, multiplier
    qp.active_count += 1


cdef inline void deactivate_inequality(ActiveSet* qp, Py_ssize_t position) noexcept nogil:
    """Delete a column of the triangle, and restore its form by Givens rotations."""
    cdef Py_ssize_t j, k, size = qp.size
    cdef double* entry
    cdef double norm, cosine, sine
    qp.active_count -= 1
    for k in range(position, qp.active_count):
        qp.multipliers[k] = qp.multipliers[k + 1]
        for j in range(k + 2):
            qp.triangle[k * size + j] = qp.triangle[(k + 1) * size + j]
    for k in range(position, qp.active_count):
        entry = &qp.triangle[k * size + k]
        norm = sqrt(entry[0] * entry[0] + entry[1] * entry[1])
        cosine, sine = entry[0] / norm, entry[1] / norm
        for j in range(qp.active_count - k):
            rotate_pair(entry + j * size, entry + j * size + 1, cosine, sine)
        entry = &qp.root[k * size]
        for j in range(size):
            rotate_pair(entry + j, entry + size + j, cosine, sine)


cdef inline bint enforce_inequality(
    ActiveSet* qp, Py_ssize_t index, double slack, double* beta, Py_ssize_t* work
) except -1 nogil:
    """Raise an inequality's multiplier until its slack is 0. Returns False if it cannot be."""
    cdef Py_ssize_t k, blocking
    cdef double rate, length, multiplier = 0
    while True:
        check_interrupt(work, qp.size * qp.size // 16)
        rate, blocking = compute_steps(qp, index), -1
        length = -slack / rate if rate > 0 else INFINITY
        for k in range(qp.active_count):
            if qp.dual_step[k] > 0 and qp.multipliers[k] < length * qp.dual_step[k]:
                blocking, length = k, qp.multipliers[k] / qp.dual_step[k]
        if not length < INFINITY:
            return False
        add_scaled(beta, length, qp.primal_step.data(), qp.size)
        add_scaled(qp.multipliers.data(), -length, qp.dual_step.data(), qp.active_count)
        slack, multiplier = slack + length * rate, multiplier + length
        if blocking < 0:
            activate_inequality(qp, rate, multiplier)
            return True
        deactivate_inequality(qp, blocking)


cdef inline int clear_active_set(ActiveSet* qp, CholeskyFactor* hessian) except -1 nogil:
    cdef Py_ssize_t size = hessian.size
    qp.size, qp.rank, qp.active_count = size, hessian.rank, 0
    compute_inverse_root(hessian, &qp.root, False)
    qp.triangle.resize(size * size)
    qp.multipliers.resize(size)
    qp.dual_step.resize(size)
    qp.coordinates.resize(size)
    qp.alpha.resize(qp.alpha_size)
    return 0


cdef inline int activate_binding_inequalities(
    ActiveSet* qp, CholeskyFactor* hessian, const double* alpha
) except -1 nogil:
    """Recover the active face of a solution, without its multipliers."""
    cdef Py_ssize_t index
    cdef double rate
    clear_active_set(qp, hessian)
    for index in range(<Py_ssize_t>qp.inequalities.size()):
        if fabs(compute_slack(qp, index, alpha)) < 1e-10:
            check_interrupt(&hessian.work, qp.size * qp.size // 16)
            rate = compute_steps(qp, index)
            if rate > 0:
                activate_inequality(qp, rate, 0)
    return 0


cdef inline int project_onto_feasible_set(
    ActiveSet* qp, CholeskyFactor* hessian, double* beta
) except -1 nogil:
    """Move `beta` to the nearest feasible point in the norm of `hessian`."""
    cdef Py_ssize_t iteration, index
    cdef double slack
    clear_active_set(qp, hessian)
    for iteration in range(1, 50 * qp.size + 200):
        # The tolerance grows with the accumulated rounding error, which prevents cycling.
        index = find_most_violated(qp, beta, 1e-14 * iteration, &slack)
        if index < 0 or not enforce_inequality(qp, index, slack, beta, &hessian.work):
            break
    qp.is_converged = index < 0 or find_most_violated(qp, beta, 1e-9, &slack) < 0
    return 0
