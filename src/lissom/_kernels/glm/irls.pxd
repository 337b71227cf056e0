"""Penalised, iteratively reweighted least squares (Green 1984), with step halving (Marschner 2011).

It never reads the rows. Its caller sums them at `beta` into the fields marked below, and calls
`iterate_irls` for as long as that returns true. A `StepSolver` minimises each quadratic model.
"""

from libc.math cimport INFINITY, fabs
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport (
    CholeskyFactor,
    add_scaled,
    compute_quadratic_form,
    dot,
    factorise_cholesky,
    solve_cholesky,
)
from lissom._kernels.enums cimport NOT_CONVERGED, OBSERVED, OK, POSITIVE, SEPARATED
from lissom._kernels.glm.dual_active_set cimport ActiveSet, project_onto_feasible_set

cdef enum:
    MAX_IRLS_ITERATIONS = 200
    MAX_STALLED_ITERATIONS = 4


cdef struct IrlsState:
    Py_ssize_t size
    const double* penalty  # or NULL, if the caller sets `roughness` with the sums
    double lam, roughness
    vector[double] beta, step
    # The sums over the rows: X'WX, X'(score), and the largest change of eta in the last step.
    vector[double] gram, gradient
    double deviance, max_eta_change
    vector[double] hessian, scratch
    vector[double] floors  # see `factorise_cholesky`
    CholeskyFactor factor
    ActiveSet* active_set  # the inequalities on beta, or NULL
    Py_ssize_t initial_rank  # under the starting weights
    double objective, tolerance, deviance_floor
    double eta_unit, deviance_unit  # of the tolerances and the floor
    bint is_convex  # whether the observed weights are positive, and the deviance always finite
    int weighting  # the `Weighting` of the next sums
    bint is_at_boundary  # whether the last step was shortened to keep the means valid
    int iteration_count, stalled_count, status


cdef struct StepSolver:
    # Prepare for the current `gram` and `lam`, and return the rank of the Hessian.
    Py_ssize_t (*prepare)(IrlsState*) except -1 nogil
    # Write `step`, and add it to `beta`.
    int (*take_step)(IrlsState*) except -1 nogil


cdef inline Py_ssize_t factorise_hessian(IrlsState* irls) except -1 nogil:
    irls.hessian = irls.gram
    add_scaled(irls.hessian.data(), irls.lam, irls.penalty, irls.size * irls.size)
    factorise_cholesky(&irls.factor, irls.hessian.data(), irls.size, irls.floors.data(), 0)
    return irls.factor.rank


cdef inline int take_newton_step(IrlsState* irls) except -1 nogil:
    cdef Py_ssize_t i, size = irls.size
    for i in range(size):
        irls.step[i] = irls.gradient[i]
        if irls.lam:
            irls.step[i] -= irls.lam * dot(irls.penalty + i * size, irls.beta.data(), size)
    solve_cholesky(&irls.factor, irls.step.data(), irls.scratch.data())
    add_scaled(irls.beta.data(), 1, irls.step.data(), size)
    return 0


cdef inline Py_ssize_t factorise_proximal_hessian(IrlsState* irls) except -1 nogil:
    """Add a small ridge on the step, so that inequalities can move unidentified coefficients."""
    cdef Py_ssize_t i, size = irls.size
    cdef double trace = 0
    irls.hessian = irls.gram
    add_scaled(irls.hessian.data(), irls.lam, irls.penalty, size * size)
    for i in range(size):
        trace += irls.gram[i * size + i]
    for i in range(size):
        irls.hessian[i * size + i] += 1e-13 * trace / size
    factorise_cholesky(&irls.factor, irls.hessian.data(), size, NULL, 1e-15)
    return size


cdef inline int take_constrained_step(IrlsState* irls) except -1 nogil:
    take_newton_step(irls)
    add_scaled(irls.step.data(), -1, irls.beta.data(), irls.size)
    project_onto_feasible_set(irls.active_set, &irls.factor, irls.beta.data())
    add_scaled(irls.step.data(), 1, irls.beta.data(), irls.size)
    return 0


cdef inline StepSolver get_active_set_solver() noexcept nogil:
    """Newton steps subject to `active_set`: sequential quadratic programming."""
    return StepSolver(factorise_proximal_hessian, take_constrained_step)


cdef inline int allocate_irls(IrlsState* irls, Py_ssize_t size) except -1 nogil:
    irls.size, irls.lam, irls.roughness = size, 0, 0
    irls.penalty = NULL
    irls.active_set = NULL
    irls.tolerance, irls.deviance_floor, irls.factor.work = 1e-6, 0.1, 0
    irls.eta_unit, irls.deviance_unit, irls.is_convex = 1, 1, True
    irls.weighting, irls.is_at_boundary = OBSERVED, False
    irls.objective, irls.initial_rank = INFINITY, size
    irls.iteration_count, irls.stalled_count, irls.status = 0, 0, OK
    irls.beta.assign(size, 0)
    irls.step = irls.gradient = irls.scratch = irls.floors = irls.beta
    irls.gram.assign(size * size, 0)
    return 0


cdef inline double compute_penalised_deviance(const IrlsState* irls) noexcept nogil:
    if irls.lam == 0:
        return irls.deviance
    if irls.penalty == NULL:
        return irls.deviance + irls.lam * irls.roughness
    return irls.deviance + irls.lam * compute_quadratic_form(
        irls.penalty, irls.beta.const_data(), irls.size
    )


cdef inline int restart_irls(IrlsState* irls, StepSolver solver, bint from_data) except -1 nogil:
    """Take the first step: from the sums at `beta`, or from `STARTING` sums at beta = 0."""
    irls.objective = INFINITY if from_data else compute_penalised_deviance(irls)
    irls.iteration_count, irls.stalled_count, irls.status = 0, 0, OK
    irls.weighting, irls.is_at_boundary = OBSERVED, False
    cdef Py_ssize_t rank = solver.prepare(irls)
    if from_data:
        irls.initial_rank = rank
    solver.take_step(irls)
    return 0


cdef inline bint iterate_irls(IrlsState* irls, StepSolver solver) except -1 nogil:
    """Return whether the rows must be summed again, at `beta` and with `weighting`."""
    cdef double objective = compute_penalised_deviance(irls)
    cdef double eta_change = irls.max_eta_change / irls.eta_unit
    cdef Py_ssize_t i
    irls.iteration_count += 1
    cdef bint is_last = irls.iteration_count >= MAX_IRLS_ITERATIONS
    # 1. Halve a step that raised the objective. For a short step, that can only be rounding.
    cdef bint is_invalid = objective != objective and not irls.is_convex
    cdef bint is_long = eta_change > (0.1 if irls.is_convex else irls.tolerance)
    if (is_invalid or (is_long and not objective <= irls.objective)) and not is_last:
        for i in range(irls.size):
            irls.step[i] *= 0.5
            irls.beta[i] -= irls.step[i]
        irls.is_at_boundary |= is_invalid
        return True
    # 2. If the observed weights make the Hessian indefinite, take one step with positive weights.
    cdef Py_ssize_t rank = solver.prepare(irls)
    if not irls.is_convex and rank < irls.initial_rank and irls.weighting == OBSERVED:
        irls.weighting = POSITIVE
        return True
    irls.weighting = OBSERVED
    # 3. Detect separation: the objective converges while eta diverges, until the weights vanish.
    cdef bint is_flat = fabs(irls.objective - objective) < 1e-9 * (
        objective + irls.deviance_floor * irls.deviance_unit
    )
    irls.stalled_count = irls.stalled_count + 1 if is_flat and eta_change > 0.01 else 0
    irls.objective = objective
    # 4. Test for convergence.
    cdef bint is_converged = eta_change < irls.tolerance and not irls.stalled_count
    if is_converged or is_last or irls.stalled_count == MAX_STALLED_ITERATIONS:
        if irls.stalled_count or rank < irls.initial_rank or irls.is_at_boundary:
            irls.status = SEPARATED
        elif not is_converged:
            irls.status = NOT_CONVERGED
        return False
    # 5. Minimise the quadratic model at the current weights.
    irls.is_at_boundary = False
    solver.take_step(irls)
    return True
