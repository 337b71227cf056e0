"""The coordinate-descent step of IRLS: proximal Newton iterations for an elastic-net penalty.

The objective is `deviance + Σ 2 l1 |beta| + Σ l2 beta²`. Between the caller's updates of a Gram
matrix, BFGS updates keep it close to the Hessian (Lee, Sun and Saunders, 2014).
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_indices, get_writable_doubles
from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.glm.irls cimport (
    IrlsState,
    StepSolver,
    allocate_irls,
    iterate_irls,
    restart_irls,
)
from lissom._kernels.lasso.active_set cimport ActiveSet
from lissom._kernels.lasso.active_set_newton cimport (
    compute_tie_threshold,
    recompute_gradients,
    solve_at_threshold,
)
from lissom._kernels.lasso.iterative_step cimport minimise_iteratively
from lissom._kernels.lasso.minimum_norm cimport write_minimum_norm
from lissom._kernels.lasso.quadratic_model cimport (
    Image,
    QuadraticModel,
    add_to_image,
    centre_columns,
    clear_image,
    read_image,
)
from lissom._kernels.lasso.working_set cimport (
    LassoProblem,
    WorkingSet,
    add_to_working_set,
    initialize_working_set,
)

cdef enum:
    MAX_MATRIX_FREE_PRODUCTS = 1000  # in one step
    MAX_EXACT_SIZE = 500  # above which a Gram matrix is factorised only if iteration is slow


cdef struct ElasticNetState:
    # First, so that a `StepSolver` can cast its argument. Its `deviance` includes the penalty.
    IrlsState irls
    QuadraticModel model
    # These have a value for every column of X.
    const double* gradient
    const double* l1
    const double* l2
    double deviance, step_energy
    bint is_exact
    vector[double] previous_beta, previous_gradient  # on the model's columns; empty for a new H


cdef int update_by_bfgs(ElasticNetState* state) except -1 nogil:
    """Make the Gram matrix reproduce the last change of the gradient."""
    cdef QuadraticModel* model = &state.model
    cdef Py_ssize_t k, size = model.size
    cdef vector[double] step = state.previous_beta, actual = state.previous_gradient, predicted
    state.previous_beta.clear()
    state.previous_gradient.clear()
    for k in range(size):
        state.previous_beta.push_back(state.irls.beta[model.columns[k]])
        state.previous_gradient.push_back(state.gradient[model.columns[k]])
    if step.empty():
        return 0
    for k in range(size):
        step[k] = state.previous_beta[k] - step[k]
        actual[k] -= state.previous_gradient[k]
    predicted.assign(size, 0)
    for k in range(size):
        add_scaled(predicted.data(), step[k], model.gram + k * size, size)
    cdef double energy = dot(step.data(), actual.data(), size)
    cdef double predicted_energy = dot(step.data(), predicted.data(), size)
    # A tiny step measures only rounding error, and a large one not the local curvature.
    if energy > 1e-14 * state.deviance and energy / 2 < predicted_energy < 2 * energy:
        for k in range(size):
            add_scaled(model.gram + k * size, actual[k] / energy, actual.data(), size)
            add_scaled(
                model.gram + k * size, -predicted[k] / predicted_energy, predicted.data(), size
            )
    return 0


cdef int minimise_exactly(QuadraticModel* model, double deviance) except -1 nogil:
    """Solve the model as a lasso whose Gram matrix includes l2, starting from `beta`."""
    cdef Py_ssize_t i, k, size = model.size
    cdef vector[double] matrix, norm, xy = model.gradient, start = model.beta
    cdef WorkingSet work
    cdef ActiveSet active
    matrix.assign(model.gram, model.gram + size * size)
    for k in range(size):
        add_scaled(
            &matrix[k * size], -model.weight_sum * model.centre[k], model.centre.data(), size
        )
        if model.curvature[k] > 0:
            add_scaled(xy.data(), start[k], &matrix[k * size], size)
            matrix[k * size + k] += model.l2[k]
        norm.push_back(sqrt(matrix[k * size + k]) if model.curvature[k] > 0 else 0)
    cdef LassoProblem x
    x.size, x.rows, x.matrix, x.xy = size, 0, matrix.data(), xy.data()
    x.norm, x.penalty_factor, x.yy = norm.data(), model.l1.data(), max(deviance, 0.0)
    initialize_working_set(&work, &x)
    for k in range(size):
        if start[k] != 0 and norm[k] > 0:
            add_to_working_set(&work, &x, k)
            work.beta[work.beta.size() - 1] = start[k]
            x.yy += fabs(start[k] * (xy[k] + model.gradient[k]))
    recompute_gradients(&work, &x)
    cdef bint converged = solve_at_threshold(&work, &active, &x, 1, &model.operation_count)
    for i in range(<Py_ssize_t>work.indices.size()):
        model.beta[work.indices[i]] = work.beta[i]
    if converged:
        write_minimum_norm(&work, &active, &x, compute_tie_threshold(1), model.beta.data())
    return 0


cdef Py_ssize_t prepare_model(IrlsState* irls) except -1 nogil:
    cdef ElasticNetState* state = <ElasticNetState*>irls
    cdef QuadraticModel* model = &state.model
    cdef Py_ssize_t j, k
    centre_columns(model)
    model.beta.resize(model.size)
    model.gradient = model.l1 = model.l2 = model.beta
    for k in range(model.size):
        j = model.columns[k]
        model.beta[k], model.l1[k], model.l2[k] = irls.beta[j], state.l1[j], state.l2[j]
        model.gradient[k] = state.gradient[j] - model.centre[k] * state.gradient[0]
        if model.l1[k] + model.l2[k] == INFINITY:
            model.curvature[k] = 0
    return irls.size


cdef int take_elastic_net_step(IrlsState* irls) except -1 nogil:
    cdef ElasticNetState* state = <ElasticNetState*>irls
    cdef QuadraticModel* model = &state.model
    cdef vector[double] start = model.beta
    cdef Py_ssize_t k
    cdef double step
    cdef Image image
    cdef bint is_exact = state.is_exact and model.size <= MAX_EXACT_SIZE
    if model.gram == NULL:
        minimise_iteratively(model, 1e-2, MAX_MATRIX_FREE_PRODUCTS)
    elif is_exact or not minimise_iteratively(model, 1e-3, 10 + model.size // 4):
        model.beta = start
        minimise_exactly(model, state.deviance)
    irls.step.assign(irls.size, 0)
    clear_image(model, &image)
    for k in range(1, model.size):
        irls.step[model.columns[k]] = model.beta[k] - start[k]
        irls.beta[model.columns[k]] = model.beta[k]
        add_to_image(model, &image, k, model.beta[k] - start[k])
    state.step_energy = 0
    for k in range(1, model.size):
        step = model.beta[k] - start[k]
        if step != 0:
            state.step_energy += step * (read_image(model, &image, k) + model.l2[k] * step)
    if model.weight_sum > 0:
        irls.step[0] = (state.gradient[0] - image.intercept_part) / model.weight_sum
        irls.beta[0] += irls.step[0]
        state.step_energy += state.gradient[0] ** 2 / model.weight_sum
    return 0


cdef bint is_optimal(ElasticNetState* state) except -1 nogil:
    """Test the KKT conditions, to 1e-9 of each penalty's derivative or to rounding error."""
    cdef QuadraticModel* model = &state.model
    cdef Py_ssize_t k
    cdef double violation, slope
    prepare_model(&state.irls)
    cdef double magnitude = sqrt(max(state.deviance, 0.0))
    magnitude += sqrt(model.weight_sum) * (1 + fabs(model.beta[0]))
    for k in range(model.size):
        magnitude += fabs(model.beta[k]) * sqrt(model.curvature[k])
    for k in range(model.size):
        if model.curvature[k] == 0:
            continue
        slope = model.l1[k] + model.l2[k] * fabs(model.beta[k])
        violation = fabs(model.gradient[k]) - slope
        if model.beta[k] != 0:
            violation = fabs(model.gradient[k] - copysign(slope, model.beta[k]))
        if not violation <= 1e-9 * slope + 1e-14 * magnitude * sqrt(model.curvature[k]):
            return False
    return fabs(state.gradient[0]) <= 1e-14 * magnitude * sqrt(model.weight_sum)


cdef class ElasticNetSolver:
    cdef ElasticNetState state
    cdef vector[double] gram
    cdef object arrays  # keeps alive what the model points to

    def __init__(self, Py_ssize_t size):
        allocate_irls(&self.state.irls, 0)  # without its dense Gram matrix
        self.state.irls.size = self.state.irls.initial_rank = size
        self.state.irls.tolerance = 1e-12

    def set_gram(self, columns, gram):
        cdef QuadraticModel* model = &self.state.model
        self.arrays, model.size, model.column_cost = columns, len(columns), len(columns)
        cdef const double* entries = get_doubles(gram, model.size * model.size)
        self.gram.assign(entries, entries + model.size * model.size)
        model.columns, model.gram = get_indices(columns, model.size), self.gram.data()
        self.state.previous_beta.clear()

    def set_weights(self, columns, transposed_x, w):
        cdef QuadraticModel* model = &self.state.model
        self.arrays, model.size, model.row_count = (columns, transposed_x, w), len(columns), len(w)
        cdef Py_ssize_t value_count = transposed_x.values.size
        model.columns, model.w = get_indices(columns, model.size), get_doubles(w, len(w))
        model.values = get_doubles(transposed_x.values, value_count)
        model.indices = get_indices(transposed_x.indices, value_count)
        model.starts = get_indices(transposed_x.starts, self.state.irls.size + 1)
        model.gram = NULL
        model.column_cost = 20 + value_count // self.state.irls.size

    def take_step(
        self, beta, gradient, double deviance, double max_eta_change, l1, l2, bint is_first,
        bint is_exact,
    ):
        cdef ElasticNetState* state = &self.state
        cdef IrlsState* irls = &state.irls
        cdef StepSolver solver = StepSolver(prepare_model, take_elastic_net_step)
        cdef double* coef = get_writable_doubles(beta, irls.size)
        cdef Py_ssize_t j
        cdef bint has_stepped = True
        state.gradient, state.deviance = get_doubles(gradient, irls.size), deviance
        state.l1, state.l2 = get_doubles(l1, irls.size), get_doubles(l2, irls.size)
        state.is_exact, state.step_energy = is_exact, INFINITY
        with nogil:
            irls.beta.assign(coef, coef + irls.size)
            irls.deviance, irls.max_eta_change = deviance, max_eta_change
            # Only unpenalised columns can diverge. Without them, a flat objective is no separation.
            irls.deviance_floor = -INFINITY
            for j in range(1, irls.size):
                if state.l1[j] + state.l2[j] == 0:
                    irls.deviance_floor = 0.1
                if coef[j] != 0:
                    irls.deviance += fabs(coef[j]) * (2 * state.l1[j] + state.l2[j] * fabs(coef[j]))
            if state.model.gram != NULL:
                update_by_bfgs(state)
            if is_first:
                restart_irls(irls, solver, False)
            elif is_exact and max_eta_change < 0.01 and is_optimal(state):
                has_stepped = False
            else:
                has_stepped = iterate_irls(irls, solver)
            for j in range(irls.size):
                coef[j] = irls.beta[j]
        return sqrt(fabs(state.step_energy) / max(deviance, 1e-300)) if has_stepped else 0.0

    @property
    def status(self):
        return self.state.irls.status
