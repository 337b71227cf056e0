"""The lasso at one penalty, by coordinate descent and Newton steps on the active set.

Coordinate descent identifies the active set, but converges slowly on correlated columns. So each
sweep is followed by a Newton step on the active set, which is exact once that set is correct.
Coefficient j is nonzero only if abs(gradient[j]) reaches `threshold * penalty_factor[j]`, where
`threshold = lam / 2`.
"""

from libc.math cimport copysign, fabs, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.lasso.active_set cimport ActiveSet, add_column, remove_column, solve_active
from lissom._kernels.lasso.working_set cimport LassoProblem, WorkingSet, add_kkt_violators

cdef enum:
    MAX_SWEEPS = 2000


cdef inline double compute_tie_threshold(double threshold) noexcept nogil:
    """A gradient above the result is tied with those of the active set."""
    return (1 - 1e-8) * threshold


cdef inline void sweep_coordinates(
    WorkingSet* work, const LassoProblem* x, double threshold
) noexcept nogil:
    """Update each coefficient of the working set by soft thresholding."""
    cdef Py_ssize_t j, k, count = work.indices.size()
    cdef double partial_gradient, excess, beta
    for k in range(count):
        j = work.indices[k]
        partial_gradient = work.gradient[k] + work.gram[k][k] * work.beta[k]
        excess = fabs(partial_gradient) - threshold * x.penalty_factor[j]
        beta = 0
        if excess > work.rounding_error * x.norm[j]:
            beta = copysign(excess, partial_gradient) / work.gram[k][k]
        add_scaled(work.gradient.data(), work.beta[k] - beta, work.gram[k].data(), count)
        work.beta[k] = beta


cdef inline int update_active_set(ActiveSet* active, const WorkingSet* work) except -1 nogil:
    """Update `active` to hold exactly the nonzero coefficients."""
    cdef Py_ssize_t k, count = work.indices.size()
    cdef vector[char] is_active
    is_active.assign(count, 0)
    for k in range(<Py_ssize_t>active.indices.size() - 1, -1, -1):
        is_active[active.indices[k]] = True
        if work.beta[active.indices[k]] == 0:
            remove_column(active, k)
    for k in range(count):
        if work.beta[k] != 0 and not is_active[k]:
            add_column(active, k, work.gram[k].const_data())
    return 0


cdef inline int take_newton_step(
    WorkingSet* work, ActiveSet* active, const LassoProblem* x, double threshold
) except -1 nogil:
    """Minimise with fixed signs. A penalised coefficient that reaches 0 leaves the active set."""
    cdef vector[double] reduced_gradient, step
    cdef Py_ssize_t i, k, blocking_index = 0
    cdef double length, subgradient
    update_active_set(active, work)
    for k in active.indices:
        subgradient = copysign(threshold * x.penalty_factor[work.indices[k]], work.beta[k])
        reduced_gradient.push_back(work.gradient[k] - subgradient)
    while blocking_index >= 0:
        step, length, blocking_index = reduced_gradient, 1, -1
        solve_active(active, step.data())
        for i in range(<Py_ssize_t>step.size()):
            k = active.indices[i]
            if x.penalty_factor[work.indices[k]] == 0:
                continue
            if work.beta[k] * (work.beta[k] + length * step[i]) <= 0:
                length, blocking_index = -work.beta[k] / step[i] if step[i] else 0, i
        for i in range(<Py_ssize_t>step.size()):
            work.beta[active.indices[i]] += length * step[i]
            reduced_gradient[i] *= 1 - length
        if blocking_index >= 0:
            work.beta[active.indices[blocking_index]] = 0
            reduced_gradient.erase(reduced_gradient.begin() + blocking_index)
            remove_column(active, blocking_index)
    return 0


cdef inline void recompute_gradients(WorkingSet* work, const LassoProblem* x) noexcept nogil:
    """Recompute the working set's gradients, and their rounding error."""
    cdef Py_ssize_t k, count = work.indices.size()
    cdef double magnitude = sqrt(x.yy)
    for k in range(count):
        work.gradient[k] = x.xy[work.indices[k]]
    for k in range(count):
        add_scaled(work.gradient.data(), -work.beta[k], work.gram[k].data(), count)
        magnitude += fabs(work.beta[k]) * x.norm[work.indices[k]]
    work.rounding_error = 4e-15 * magnitude


cdef inline bint has_converged(
    const WorkingSet* work, const LassoProblem* x, double threshold
) noexcept nogil:
    """Test the duality gap. The dual point is the residual, scaled to be feasible."""
    cdef double rss = x.yy, penalty = 0, beta_dot_gradient = 0, gap_error = 0, dual_scale = 1
    cdef double gradient, error, limit
    cdef Py_ssize_t j
    cdef size_t k
    for k in range(work.indices.size()):
        j, gradient = work.indices[k], work.gradient[k]
        error, limit = work.rounding_error * x.norm[j], threshold * x.penalty_factor[j]
        rss -= work.beta[k] * (x.xy[j] + gradient)
        penalty += fabs(work.beta[k]) * limit
        beta_dot_gradient += work.beta[k] * gradient
        gap_error += fabs(work.beta[k]) * error
        if dual_scale * (fabs(gradient) - 2 * error) > limit:
            dual_scale = limit / (fabs(gradient) - 2 * error)
    cdef double gap = 0.5 * (1 - dual_scale) ** 2 * max(rss, 0.0)
    gap += penalty - dual_scale * beta_dot_gradient
    return gap <= 1e-12 * penalty + 2 * gap_error


cdef inline int solve_at_threshold(
    WorkingSet* work, ActiveSet* active, const LassoProblem* x, double threshold,
    Py_ssize_t* operation_count,
) except -1 nogil:
    """Solve at one threshold from the current coefficients. Return whether it converged."""
    cdef Py_ssize_t count
    for _ in range(MAX_SWEEPS):
        take_newton_step(work, active, x, threshold)
        recompute_gradients(work, x)
        if has_converged(work, x, threshold):
            if not add_kkt_violators(work, x, compute_tie_threshold(threshold)):
                return True
        sweep_coordinates(work, x, threshold)
        count = work.indices.size()
        check_interrupt(operation_count, (count * count + x.size * x.rows) // 20)
    return False
