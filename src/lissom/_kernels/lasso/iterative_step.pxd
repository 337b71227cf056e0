"""Minimising a `QuadraticModel` with no factorisation, so that its size can be large.

Coordinate descent identifies the nonzero coefficients. Between its sweeps, conjugate gradients
with a Jacobi preconditioner solve for them with their signs fixed (Wen, Yin, Goldfarb and Zhang,
2010). An energy is a squared norm of a step or a gradient, in the units of the objective.
"""

from libc.math cimport copysign, fabs
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.lasso.quadratic_model cimport (
    Image,
    QuadraticModel,
    add_to_image,
    clear_image,
    read_image,
)


cdef struct IterativeSolver:
    QuadraticModel* model
    Image total, trial  # of the step so far, and of a trial step
    vector[Py_ssize_t] free  # the coefficients that conjugate gradients move
    Py_ssize_t remaining_products


cdef inline int count_product(IterativeSolver* solver) except -1 nogil:
    cdef QuadraticModel* model = solver.model
    solver.remaining_products -= 1
    return check_interrupt(&model.operation_count, model.size * model.column_cost // 20)


cdef inline double sweep_model(IterativeSolver* solver) except -1 nogil:
    """Update each coefficient by soft thresholding. Return the energy, beyond rounding error."""
    cdef QuadraticModel* model = solver.model
    cdef double partial_gradient, diagonal, beta, energy = 0
    cdef Py_ssize_t k
    for k in range(model.size):
        if model.curvature[k] == 0:
            continue
        partial_gradient = model.gradient[k] - read_image(model, &solver.total, k)
        partial_gradient += model.curvature[k] * model.beta[k]
        diagonal, beta = model.curvature[k] + model.l2[k], 0
        if fabs(partial_gradient) > model.l1[k]:
            beta = (partial_gradient - copysign(model.l1[k], partial_gradient)) / diagonal
        if fabs(beta - model.beta[k]) > 1e-15 * fabs(beta):
            add_to_image(model, &solver.total, k, beta - model.beta[k])
            energy += diagonal * (beta - model.beta[k]) ** 2
            model.beta[k] = beta
    count_product(solver)
    return energy


cdef inline int multiply_hessian(
    IterativeSolver* solver, const double* step, double* product
) except -1 nogil:
    """Apply H + l2 to a step of the free coefficients, and keep its image in `trial`."""
    cdef QuadraticModel* model = solver.model
    cdef size_t i
    clear_image(model, &solver.trial)
    for i in range(solver.free.size()):
        add_to_image(model, &solver.trial, solver.free[i], step[i])
    for i in range(solver.free.size()):
        product[i] = read_image(model, &solver.trial, solver.free[i])
        product[i] += model.l2[solver.free[i]] * step[i]
    return count_product(solver)


cdef inline double find_first_crossing(
    const IterativeSolver* solver, const double* step
) noexcept nogil:
    """Return the fraction of `step`, at most 1, at which a coefficient with a kink reaches 0."""
    cdef double beta, length = 1
    cdef size_t i
    for i in range(solver.free.size()):
        beta = solver.model.beta[solver.free[i]]
        if solver.model.l1[solver.free[i]] > 0 and beta * (beta + length * step[i]) < 0:
            length = -beta / step[i]
    return length


cdef inline int run_conjugate_gradients(
    IterativeSolver* solver, vector[double] residual, double target, double* step
) except -1 nogil:
    """Stop at the energy `target`, or soon after a sign has changed."""
    cdef Py_ssize_t i, k, iteration = 0, count = residual.size()
    cdef vector[double] direction, product, inverse_diagonal
    cdef double energy, previous_energy = 1, curvature
    direction.assign(count, 0)
    product = direction
    for k in solver.free:
        inverse_diagonal.push_back(1 / (solver.model.curvature[k] + solver.model.l2[k]))
    while solver.remaining_products > 0:
        energy = 0
        for i in range(count):
            energy += residual[i] ** 2 * inverse_diagonal[i]
        if energy <= target or (iteration >= 8 and find_first_crossing(solver, step) < 1):
            break
        for i in range(count):
            direction[i] *= energy / previous_energy
            direction[i] += residual[i] * inverse_diagonal[i]
        multiply_hessian(solver, direction.data(), product.data())
        curvature = dot(direction.data(), product.data(), count)
        if not curvature > 1e-13 * energy:  # a null direction of collinear columns
            break
        add_scaled(step, energy / curvature, direction.data(), count)
        add_scaled(residual.data(), -energy / curvature, product.data(), count)
        previous_energy, iteration = energy, iteration + 1
    return 0


cdef inline int take_projected_step(IterativeSolver* solver, double target) except -1 nogil:
    """Solve for the nonzero coefficients, and backtrack until the projected step is a descent."""
    cdef QuadraticModel* model = solver.model
    cdef vector[double] residual, step, projected, product
    cdef Py_ssize_t i, k
    cdef double beta, length = 1
    solver.free.clear()
    for k in range(model.size):
        if model.curvature[k] > 0 and model.beta[k] != 0:
            solver.free.push_back(k)
            residual.push_back(
                model.gradient[k] - read_image(model, &solver.total, k)
                - copysign(model.l1[k], model.beta[k]) - model.l2[k] * model.beta[k]
            )
    cdef Py_ssize_t count = residual.size()
    step.assign(count, 0)
    projected = product = step
    run_conjugate_gradients(solver, residual, target, step.data())
    cdef double crossing = find_first_crossing(solver, step.data())
    while True:
        for i in range(count):
            beta, projected[i] = model.beta[solver.free[i]], length * step[i]
            if model.l1[solver.free[i]] > 0 and (beta + projected[i]) / beta < 1e-15:
                projected[i] = -beta
        multiply_hessian(solver, projected.data(), product.data())
        add_scaled(product.data(), -2, residual.data(), count)
        if length <= crossing or dot(projected.data(), product.data(), count) < 0:
            break
        length = max(length / 4, crossing)
    for i in range(count):
        model.beta[solver.free[i]] += projected[i]
    add_scaled(
        solver.total.values.data(), 1, solver.trial.values.data(), solver.total.values.size()
    )
    solver.total.intercept_part += solver.trial.intercept_part
    return 0


cdef inline bint minimise_iteratively(
    QuadraticModel* model, double tolerance, Py_ssize_t max_products
) except -1 nogil:
    """Update `beta`. Return whether the gradient fell by `tolerance` in `max_products` with H."""
    cdef IterativeSolver solver
    solver.model, solver.remaining_products = model, max_products
    clear_image(model, &solver.total)
    cdef double energy = sweep_model(&solver)
    cdef double target = tolerance * tolerance * energy
    while energy > target and solver.remaining_products > 0:
        take_projected_step(&solver, target / 4)
        energy = sweep_model(&solver)
    return energy <= target
