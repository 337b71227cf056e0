"""The step solver of `glm/irls.pxd` for a block arrowhead Hessian and a diagonal penalty."""

from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, factorise_cholesky, solve_cholesky
from lissom._kernels.gam.arrow_matrix cimport (
    ArrowShape,
    Elimination,
    eliminate_levels,
    reduce_right_side,
    substitute_levels,
)
from lissom._kernels.gam.row_passes cimport WorkingSums
from lissom._kernels.glm.irls cimport IrlsState, StepSolver, allocate_irls


cdef struct ArrowIrls:
    IrlsState state  # first, so that the solver can cast a pointer to it; its lam is 0
    const ArrowShape* shape
    const WorkingSums* sums
    vector[double] diagonal, residual
    Elimination elimination
    bint is_eliminated  # whether the levels' blocks were positive definite
    double decrement  # of the last step: step @ H @ step


cdef inline int reset_irls(ArrowIrls* irls, const ArrowShape* shape) except -1 nogil:
    allocate_irls(&irls.state, 0)  # without its dense matrices
    irls.shape, irls.state.size, irls.state.initial_rank = shape, shape.size, shape.dense_size
    irls.state.beta.assign(shape.size, 0)
    irls.state.step.assign(shape.size, 0)
    irls.state.scratch.resize(shape.size)
    irls.state.hessian.resize(shape.cross_start)
    irls.residual.resize(shape.size)
    return 0


cdef inline Py_ssize_t factorise_schur_complement(IrlsState* state) except -1 nogil:
    cdef ArrowIrls* irls = <ArrowIrls*>state
    irls.is_eliminated = eliminate_levels(
        irls.shape, irls.sums.gram.const_data(), irls.diagonal.data(), 0, &irls.elimination,
        state.hessian.data(),
    )
    if not irls.is_eliminated:
        return 0
    factorise_cholesky(&state.factor, state.hessian.data(), irls.shape.dense_size, NULL, 0)
    return state.factor.rank


cdef inline int take_arrow_step(IrlsState* state) except -1 nogil:
    cdef ArrowIrls* irls = <ArrowIrls*>state
    cdef Py_ssize_t i
    if not irls.is_eliminated:
        state.step.assign(state.size, 0)
        return 0
    for i in range(state.size):
        irls.residual[i] = irls.sums.gradient[i] - irls.diagonal[i] * state.beta[i]
    reduce_right_side(irls.shape, &irls.elimination, irls.residual.data())
    state.step = irls.residual
    solve_cholesky(&state.factor, state.step.data(), state.scratch.data())
    substitute_levels(irls.shape, &irls.elimination, irls.residual.data(), state.step.data())
    irls.decrement = 0
    for i in range(state.size):
        irls.decrement += state.step[i] * (irls.sums.gradient[i] - irls.diagonal[i] * state.beta[i])
    add_scaled(state.beta.data(), 1, state.step.data(), state.size)
    return 0


cdef inline StepSolver get_arrow_solver() noexcept nogil:
    return StepSolver(factorise_schur_complement, take_arrow_step)
