"""The lasso solution of minimum norm, which does not depend on the order of the columns.

All solutions have the same fit and the same equicorrelation set: the columns whose gradient is at
the threshold. They differ by null vectors of those columns that preserve the signs (Tibshirani,
2013, "The lasso problem and uniqueness"). Vectors here hold `sign * norm * beta`, so the sign
constraints are nonnegativity. A dual active-set method solves that quadratic programme.
"""

from libc.math cimport copysign, fabs, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.lasso.active_set cimport (
    ActiveSet,
    add_column,
    remove_column,
    solve_active,
    substitute_backward,
)
from lissom._kernels.lasso.working_set cimport LassoProblem, WorkingSet


cdef inline bint has_small_pivot(
    const ActiveSet* active, const WorkingSet* work, Py_ssize_t index
) noexcept nogil:
    cdef Py_ssize_t k = active.indices[index]
    return active.rows[index][index] ** 2 < 1e-8 * work.gram[k][k]


cdef inline int find_null_space(
    const ActiveSet* tied, const WorkingSet* work, const double* scale,
    vector[vector[double]]* basis,
) except -1 nogil:
    """Append an orthonormal basis of the null space of the `tied` columns to `basis`."""
    cdef Py_ssize_t i, k, size = tied.indices.size()
    cdef size_t previous
    cdef vector[double] null_vector
    cdef double* v
    cdef double norm
    for k in range(size):
        if not has_small_pivot(tied, work, k):
            continue
        null_vector.assign(size, 0)
        v = null_vector.data()
        v[k] = 1
        substitute_backward(tied, v)
        for i in range(size):
            v[i] *= scale[i]
        # The Rayleigh quotient is 1 / v'v, of which the factor's regularisation makes 1e-13.
        if 4e-13 * dot(v, v, size) < 1:
            continue
        for previous in range(basis.size()):
            norm = dot(v, basis[0][previous].data(), size)
            add_scaled(v, -norm, basis[0][previous].data(), size)
        norm = sqrt(dot(v, v, size))
        for i in range(size):
            v[i] /= norm
        basis.push_back(null_vector)
    return 0


cdef inline int enforce_bounds(
    ActiveSet* bounds, const vector[vector[double]]* projector, double* multipliers, double* point
) except -1 nogil:
    """Move `point` to 0 at `bounds`, and release each bound whose multiplier reaches 0."""
    cdef Py_ssize_t i, k, blocking_index = 0
    cdef vector[double] step
    cdef double length
    while blocking_index >= 0:
        step.clear()
        for k in bounds.indices:
            step.push_back(-point[k])
        solve_active(bounds, step.data())
        length, blocking_index = 1, -1
        for i in range(<Py_ssize_t>step.size()):
            if multipliers[bounds.indices[i]] + length * step[i] < 0:
                length, blocking_index = -multipliers[bounds.indices[i]] / step[i], i
        for i in range(<Py_ssize_t>step.size()):
            k = bounds.indices[i]
            multipliers[k] = max(multipliers[k] + length * step[i], 0.0)
            add_scaled(point, length * step[i], projector[0][k].const_data(), projector.size())
        if blocking_index >= 0:
            remove_column(bounds, blocking_index)
    return 0


cdef inline int minimise_norm(
    const vector[vector[double]]* basis, double* point, Py_ssize_t size
) except -1 nogil:
    """Move `point` along `basis` to its nonnegative minimum norm. Return whether it converged."""
    cdef Py_ssize_t i, k
    cdef vector[vector[double]] projector
    cdef vector[double] multipliers
    cdef ActiveSet bounds
    cdef double tolerance = 1e-12 * sqrt(dot(point, point, size))
    cdef const double* v
    multipliers.assign(size, 0)
    projector.assign(size, multipliers)
    for k in range(<Py_ssize_t>basis.size()):
        v = basis[0][k].const_data()
        add_scaled(point, -dot(point, v, size), v, size)
        for i in range(size):
            add_scaled(projector[i].data(), v[i], v, size)
    for _ in range(10 * size):
        k = 0
        for i in range(size):
            if point[i] < point[k]:
                k = i
        if point[k] >= -tolerance:
            for i in range(size):
                if point[i] < 10 * tolerance:
                    point[i] = 0
            return True
        add_column(&bounds, k, projector[k].const_data())
        enforce_bounds(&bounds, &projector, multipliers.data(), point)
    return False


cdef inline int write_minimum_norm(
    const WorkingSet* work, const ActiveSet* active, const LassoProblem* x, double threshold,
    double* coef,
) except -1 nogil:
    """Replace the solution in `coef` by that of minimum norm. Return whether it is unique.

    A column is in the equicorrelation set if its gradient reaches `threshold`.
    """
    cdef Py_ssize_t i, k, size = active.indices.size(), count = work.indices.size()
    cdef vector[Py_ssize_t] inactive
    cdef bint is_singular = False
    cdef double limit
    for k in range(count):
        limit = threshold * x.penalty_factor[work.indices[k]]
        if work.beta[k] == 0 and fabs(work.gradient[k]) >= limit:
            # Ties cannot be detected if the threshold is near the rounding error.
            if limit > 1e3 * work.rounding_error * x.norm[work.indices[k]]:
                inactive.push_back(k)
    for i in range(size):
        is_singular |= has_small_pivot(active, work, i)
    if size == 0 or (inactive.empty() and not is_singular):
        return True

    cdef ActiveSet tied = active[0]
    cdef vector[double] scale, point, gradient_change
    cdef vector[vector[double]] basis
    for k in inactive:
        add_column(&tied, k, work.gram[k].const_data())
    for k in tied.indices:
        scale.push_back(copysign(x.norm[work.indices[k]], work.beta[k] or work.gradient[k]))
        point.push_back(scale.back() * work.beta[k])
    size = tied.indices.size()
    find_null_space(&tied, work, scale.data(), &basis)
    if basis.empty():
        return True
    if not minimise_norm(&basis, point.data(), size):
        return False

    # Columns that are only nearly dependent would change the fit, and so the gradients.
    gradient_change.assign(count, 0)
    for i in range(size):
        k = tied.indices[i]
        point[i] /= scale[i]
        add_scaled(
            gradient_change.data(), point[i] - work.beta[k], work.gram[k].const_data(), count
        )
    for k in range(count):
        if fabs(gradient_change[k]) > (
            1e-10 * threshold * x.penalty_factor[work.indices[k]]
            + 1e-12 * sqrt(x.yy) * x.norm[work.indices[k]]
        ):
            return False
    for i in range(size):
        coef[work.indices[tied.indices[i]]] = point[i] or 0
    return False
