"""The regression of one curve, at a fixed lam and theta."""

from libc.math cimport INFINITY, exp, fabs, log

from lissom._kernels.basis.function_space cimport MAX_PIECE_FUNCTIONS
from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.cholesky cimport (
    add_scaled,
    compute_inverse_root,
    compute_quadratic_form,
    dot,
    factorise_cholesky,
    solve_cholesky,
)
from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.enums cimport OK, STARTING, UNWEIGHTED
from lissom._kernels.glm.curve_design cimport BUFFER_SIZE, CurveDesign
from lissom._kernels.glm.curve_system cimport (
    CurveModel,
    expand_coefficients,
    factorise_system,
    get_band_entry,
    get_min_pivot,
    get_rank,
    get_system_solver,
    project_gradient,
    project_gram,
    select_band_solver,
    select_dense_solver,
    sum_rows,
    take_system_step,
    update_sums,
)
from lissom._kernels.glm.dominant_weights cimport DominantWeights, find_dominant_weights
from lissom._kernels.glm.families cimport GAUSSIAN_DEVIANCE, configure_irls
from lissom._kernels.glm.irls cimport (
    IrlsState,
    StepSolver,
    get_active_set_solver,
    iterate_irls,
    restart_irls,
)

cdef enum Accuracy:
    APPROXIMATE  # for a trial far from the optimum
    EXACT


cdef inline bint cap_dominant_weights(CurveModel* model) except -1 nogil:
    """See `glm/dominant_weights.pxd`. Returns whether the sums in `irls` were overwritten."""
    cdef Curve* curve = &model.design.rows.curve
    cdef Curve original = curve[0]
    cdef Py_ssize_t i
    cdef DominantWeights dominant
    find_dominant_weights(curve.y, curve.w, curve.size, curve.stats.w_max, &dominant)
    # A floor that scaled with dominant weights would hide the other rows' progress.
    model.irls.deviance_floor = 0.1 * (dominant.median if dominant.row_count else curve.stats.w_max)
    # `precondition_design` is exact for about 1e10 times larger weights, where it applies.
    cdef double factor = (
        1e10 if model.roughness == NULL and model.irls.size <= MAX_PIECE_FUNCTIONS else 1
    )
    if not 0 < dominant.row_count <= model.irls.size or curve.stats.w_max < factor * dominant.cap:
        return False
    model.capped_weights.resize(curve.size)
    curve.w = model.capped_weights.data()
    for i in range(curve.size):
        model.capped_weights[i] = original.w[i] > dominant.threshold
    reset_coordinates(model)
    select_dense_solver(model)
    cdef int inlined = model.likelihood.inlined
    model.likelihood.inlined = GAUSSIAN_DEVIANCE
    sum_rows(model, STARTING)
    model.likelihood.inlined, model.design.rows.has_response = inlined, False
    factorise_cholesky(&model.scratch_factor, model.irls.gram.data(), model.irls.size, NULL, 0)
    if model.scratch_factor.rank < dominant.row_count:
        curve[0] = original
        return True
    model.capped_stats, curve.stats = original.stats[0], &model.capped_stats
    curve.stats.w_max, curve.stats.w_sum = dominant.cap, 0
    for i in range(curve.size):
        model.capped_weights[i] = min(get_weight(&original, i), dominant.cap)
        curve.stats.w_sum += model.capped_weights[i]
    return True


cdef inline int precondition_design(CurveModel* model) except -1 nogil:
    """Change beta so that the columns become nearly orthonormal on this curve's rows.

    Summing the rows again then gives the accuracy of a QR factorisation, as in CholeskyQR2.
    """
    cdef CurveDesign* design = &model.design
    cdef IrlsState* irls = &model.irls
    cdef Py_ssize_t j, k, size = irls.size
    factorise_cholesky(&model.scratch_factor, irls.gram.data(), size, irls.floors.data(), 1e-13)
    compute_inverse_root(&model.scratch_factor, &model.root, False)
    model.transposed_transform.resize(size * design.size)
    for j in range(design.size):
        for k in range(size):
            model.transposed_transform[k * design.size + j] = model.transform[j * size + k] = dot(
                &model.original_transform[j * size], &model.root[k * size], size
            )
    design.transform, design.transformed_count = model.transposed_transform.data(), size
    design.transformed.resize(size * BUFFER_SIZE)
    set_band_width(design, size)
    sum_rows(model, STARTING)
    fill_array(irls.floors.data(), size, 1)
    factorise_system(irls)
    return 0


cdef inline int set_band_width(CurveDesign* design, Py_ssize_t width) except -1 nogil:
    design.band_width = max(width, <Py_ssize_t>design.rows.width, 4)
    design.gram.resize(design.size * design.band_width)
    design.products.resize(design.band_width * (design.band_width + 3) // 2)
    return 0


cdef inline int reset_coordinates(CurveModel* model) except -1 nogil:
    """Undo `precondition_design`."""
    if model.design.transformed_count:
        model.transform, model.design.transformed_count = model.original_transform, 0
        set_band_width(&model.design, 0)
    return 0


cdef inline void find_lam_range(CurveModel* model) noexcept nogil:
    """From the diagonals of the starting X'WX and of the penalty."""
    cdef IrlsState* irls = &model.irls
    cdef Py_ssize_t j, size = irls.size, stride = 4 if model.is_banded else size + 1
    cdef const double* gram = model.band.gram.rows.data() if model.is_banded else irls.gram.data()
    cdef const double* penalty = (
        model.band.penalty.rows.data() if model.is_banded else model.penalty.data()
    )
    cdef double max_entry = 0, min_ratio = INFINITY, max_ratio = 0, ratio
    for j in range(size):
        max_entry = max(max_entry, gram[j * stride])
    fill_array(irls.floors.data(), size, 1e-40 * max_entry)
    if model.roughness == NULL:
        return
    for j in range(size):
        if penalty[j * stride] > 0:
            ratio = max(gram[j * stride], 1e-6 * max_entry) / penalty[j * stride]
            min_ratio, max_ratio = min(min_ratio, ratio), max(max_ratio, ratio)
    model.min_log_lam, model.max_log_lam = log(min_ratio) - 12, log(max_ratio) + 4 * log(size) + 6


cdef inline int factorise_starting_sums(CurveModel* model) except -1 nogil:
    """Change to the dense solver if the banded one, which does not pivot, would be inaccurate."""
    factorise_system(&model.irls)
    if model.is_banded and get_min_pivot(model) < (1e-9 if model.irls.lam else 1e-6):
        select_dense_solver(model)
        project_gram(model)
        project_gradient(model, model.irls.gradient.data())
        factorise_system(&model.irls)
    return 0


cdef inline int initialise_fit(CurveModel* model, double lam, bint reuse_gram) except -1 nogil:
    """Compute the starting sums. With `reuse_gram`, the last curve's X'WX and factor are kept."""
    cdef IrlsState* irls = &model.irls
    fill_array(irls.beta.data(), irls.size, 0)
    fill_array(irls.step.data(), irls.size, 0)
    if reuse_gram:
        return sum_rows(model, UNWEIGHTED)
    reset_coordinates(model)
    # Preconditioning inflates unidentified directions, which inequalities may involve.
    cdef bint can_precondition = lam == 0 and irls.size <= MAX_PIECE_FUNCTIONS
    if model.allows_band and irls.active_set == NULL and not can_precondition:
        select_band_solver(model)
    else:
        select_dense_solver(model)
    sum_rows(model, STARTING)
    find_lam_range(model)
    set_lam(model, lam)
    factorise_starting_sums(model)
    if can_precondition and irls.active_set == NULL:
        if irls.factor.min_pivot < 1e-6 or irls.factor.rank < irls.factor.nonzero_columns:
            precondition_design(model)
    return 0


cdef inline void set_lam(CurveModel* model, double lam) noexcept nogil:
    model.irls.lam = min(lam, exp(model.max_log_lam + 50)) if model.roughness != NULL else 0


cdef inline int resolve_null_space(CurveModel* model) except -1 nogil:
    """Move beta in the Hessian's null space, to minimise `null_space_penalty`."""
    cdef IrlsState* irls = &model.irls
    cdef Py_ssize_t i, j, k, size = irls.size, nullity = size - get_rank(model)
    if nullity == 0 or model.is_banded or irls.active_set != NULL:
        return 0
    compute_inverse_root(&irls.factor, &model.root, True)
    cdef const double* null = &model.root[irls.factor.rank * size]
    cdef Py_ssize_t alpha_size = model.design.size, width = model.null_space_width
    # Work in alpha, since preconditioned coefficients may be ill-scaled.
    model.matrix.resize((2 * nullity + 1) * alpha_size)
    model.null_gram.resize(nullity * (nullity + 2))
    cdef double* direction = model.matrix.data()
    cdef double* penalised = direction + nullity * alpha_size
    cdef double* alpha = penalised + nullity * alpha_size
    cdef double* coordinates = &model.null_gram[nullity * nullity]
    expand_coefficients(model, irls.beta.data(), alpha)
    for i in range(nullity):
        expand_coefficients(model, null + i * size, direction + i * alpha_size)
        for j in range(alpha_size):
            penalised[i * alpha_size + j] = 0
            for k in range(max(j - width + 1, 0), min(j + width, alpha_size)):
                penalised[i * alpha_size + j] += direction[i * alpha_size + k] * get_band_entry(
                    model.null_space_penalty, width, j, k
                )
        coordinates[i] = dot(penalised + i * alpha_size, alpha, alpha_size)
        for j in range(i + 1):
            model.null_gram[i * nullity + j] = model.null_gram[j * nullity + i] = dot(
                penalised + i * alpha_size, direction + j * alpha_size, alpha_size
            )
    factorise_cholesky(&model.scratch_factor, model.null_gram.data(), nullity, NULL, 0)
    solve_cholesky(&model.scratch_factor, coordinates, coordinates + nullity)
    cdef double* move = irls.scratch.data()
    fill_array(move, size, 0)
    for i in range(nullity):
        add_scaled(move, -coordinates[i], null + i * size, size)
    # The penalty of nearly tied knots is so large that rounding hides directions which the rows
    # do determine. A move along those would change the fitted values.
    cdef double change = fabs(compute_quadratic_form(irls.gram.data(), move, size))
    for i in range(size):  # the rounding error of that sum
        change += 1e-16 * irls.gram[i * size + i] * move[i] * move[i]
    if irls.lam == 0 or change <= 1e-8 * (
        irls.deviance + compute_quadratic_form(irls.gram.data(), irls.beta.data(), size)
    ):
        add_scaled(irls.beta.data(), 1, move, size)
    return 0


cdef inline int solve_least_squares(CurveModel* model) except -1 nogil:
    """Solve from the current sums and factorisation, and refine if three digits may be lost."""
    cdef IrlsState* irls = &model.irls
    cdef double initial_deviance = irls.deviance
    take_system_step(irls)
    update_sums(model)
    if get_rank(model) == irls.size and (
        get_min_pivot(model) * irls.deviance > 1e-3 * initial_deviance
    ):
        return 0
    resolve_null_space(model)
    sum_rows(model, UNWEIGHTED)
    take_system_step(irls)
    update_sums(model)
    return 0


cdef inline bint try_short_step(CurveModel* model, double tolerance) except -1 nogil:
    """Take a Newton step without summing the rows again, if it changes alpha by little."""
    cdef CurveDesign* design = &model.design
    cdef IrlsState* irls = &model.irls
    cdef double change
    take_system_step(irls)
    expand_coefficients(model, irls.step.data(), design.alpha_step.data())
    for change in design.alpha_step:
        if not fabs(change) < tolerance:
            add_scaled(irls.beta.data(), -1, irls.step.data(), irls.size)
            return False
    update_sums(model)
    expand_coefficients(model, irls.beta.data(), design.alpha.data())
    return True


cdef inline bint converges_quadratically(const CurveModel* model) noexcept nogil:
    return model.likelihood.is_convex and model.irls.active_set == NULL


cdef inline int run_irls(CurveModel* model, bint from_data, Accuracy accuracy) except -1 nogil:
    """Fit at the current lam and theta, from the sums that `irls` holds."""
    cdef IrlsState* irls = &model.irls
    cdef StepSolver solver = get_system_solver()
    cdef double tolerance = 1e-3 if accuracy == EXACT else 0.04
    if irls.active_set != NULL:
        solver, irls.active_set.transform = get_active_set_solver(), model.transform.data()
    elif model.likelihood.is_least_squares:
        return solve_least_squares(model)
    configure_irls(irls, model.likelihood)
    # If convergence is quadratic, a step of `tolerance` is followed by one of its square.
    irls.tolerance = tolerance if converges_quadratically(model) else tolerance * tolerance
    restart_irls(irls, solver, from_data)
    if from_data:
        resolve_null_space(model)
    while True:
        sum_rows(model, irls.weighting)
        if iterate_irls(irls, solver):
            continue
        if irls.status != OK or accuracy == APPROXIMATE or irls.tolerance < tolerance:
            break
        if try_short_step(model, tolerance * tolerance):
            break
        irls.tolerance = tolerance * tolerance
        take_system_step(irls)
    if irls.status == OK:
        resolve_null_space(model)
    return 0
