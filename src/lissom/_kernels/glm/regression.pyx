"""Regression of many curves on one space. The stub beside this file documents each call."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.basis.function_space cimport read_space
from lissom._kernels.core.buffers cimport (
    fill_array,
    get_buffer,
    get_doubles,
    get_indices,
    get_writable_doubles,
)
from lissom._kernels.core.cholesky cimport compute_quadratic_form
from lissom._kernels.core.curves cimport Curve, Curves, CurveStatistics, get_curve, read_curves
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    floor_power_of_two,
    get_lane,
    load_padded,
    store_partial,
)
from lissom._kernels.enums cimport EXPECTED, FIXED, NOT_CONVERGED, OK, SEPARATED
from lissom._kernels.glm.bordered_band cimport (
    BAND_PADDING,
    BAND_WIDTH,
    BandCoordinates,
    allocate_band,
    project_band,
)
from lissom._kernels.glm.curve_design cimport CurveDesign, write_predictions
from lissom._kernels.glm.curve_model cimport (
    EXACT,
    cap_dominant_weights,
    initialise_fit,
    set_band_width,
)
from lissom._kernels.glm.curve_parts cimport CurveParts, split_design, sum_design, sum_part
from lissom._kernels.glm.curve_rows cimport DesignRows, partition_rows
from lissom._kernels.glm.curve_system cimport (
    BandSystem,
    CurveModel,
    compute_df,
    compute_root,
    compute_test_df,
    expand_coefficients,
    factorise_system,
    get_rank,
    project_gram,
    select_dense_solver,
)
from lissom._kernels.glm.deviance.counts cimport MAX_SMALL_COUNT
from lissom._kernels.glm.deviance.terms cimport DevianceTerms, ThetaTable
from lissom._kernels.glm.dispersion cimport has_count_theta, has_diverged, initialise_dispersion
from lissom._kernels.glm.divergence cimport has_diverged_between_rows
from lissom._kernels.glm.dual_active_set cimport ActiveSet, activate_binding_inequalities
from lissom._kernels.glm.families cimport (
    COUNT_DEVIANCE,
    Likelihood,
    compute_deviance_terms,
    read_likelihood,
)
from lissom._kernels.glm.irls cimport allocate_irls
from lissom._kernels.glm.lam_search cimport select_lam, select_lam_and_theta
from lissom._kernels.glm.shape_conditions cimport (
    ShapeCondition,
    are_conditions_met,
    list_conditions,
    set_inequalities,
)
from lissom._kernels.glm.theta_search cimport fit_at_lam, refit_at_theta

cdef enum:
    RESOLUTION = 256  # see `set_inequalities`


cdef struct RegressionJob:
    Curves curves
    const double* columns
    const double* offset
    bint shared_offset
    Py_ssize_t last  # the curve that the model was last set to, or -1


cdef struct CurveEstimates:
    double intercept, root_deviance, lam, theta, status


cdef struct CurveTraces:
    double rank, df, test_df


cdef class PartTask:
    """Sums the parts of a long curve in the threads of a `Runner`."""

    cdef CurveParts* parts
    cdef object runner

    def __call__(self, Py_ssize_t index):
        with nogil:
            sum_part(self.parts, index)


cdef int run_parts(CurveParts* parts) except -1 with gil:
    cdef PartTask task = <PartTask>parts.context
    task.runner.map_items(task, range(parts.designs.size()), "parts")
    return 0


cdef int prepare_band(CurveModel* model) except -1 nogil:
    cdef BandSystem* band = &model.band
    cdef BandCoordinates* layout = &band.coordinates
    cdef Py_ssize_t i, j, count = layout.core_count, nullity = model.irls.size - model.penalty_rank
    allocate_band(&band.gram, count)
    band.penalty = band.factor.lower = band.gram
    band.factor.size = model.irls.size
    band.operand.assign(count + BAND_PADDING, 0)
    band.product = band.operand
    layout.border.assign(BAND_WIDTH * (layout.size + 3), 0)
    # The penalty is projected without the columns of its null space, where it is exactly 0.
    for j in range(layout.border_count - 1, -1, -1):
        if j + 1 == nullity and model.roughness != NULL:
            project_band(layout, model.roughness, &band.penalty)
        for i in range(layout.size):
            layout.border[BAND_WIDTH * i + j] = model.border[layout.border_count * i + j]
    return 0


cdef int read_design(CurveModel* model, record, Py_ssize_t row_count) except -1:
    cdef CurveDesign* design = &model.design
    cdef BandCoordinates* layout = &model.band.coordinates
    core, border = record.coordinates
    layout.size, layout.border_count = border.shape
    layout.core_start, layout.core_count = core.start, len(core)
    cdef Py_ssize_t size = layout.size, beta_size = layout.core_count + layout.border_count
    design.size, design.rows.column_stride, design.rows.width = size, row_count, size
    if record.space is not None:
        design.rows.space = read_space(record.space)
        design.rows.width = design.rows.space.width
    set_band_width(design, 0)
    design.alpha.assign(size, 0)
    design.alpha_step = design.gradient = design.alpha
    model.likelihood = read_likelihood(record.family)
    model.border = get_doubles(border, size * layout.border_count)
    model.roughness = get_doubles(record.roughness, size * design.band_width)
    model.null_space_width = record.null_space_penalty.shape[1]
    model.null_space_penalty = get_doubles(record.null_space_penalty, size * model.null_space_width)
    model.penalty_rank = 0 if model.roughness == NULL else beta_size - record.nullity
    allocate_irls(&model.irls, 0)  # without its dense matrix
    model.irls.size = beta_size
    model.irls.beta.assign(beta_size, 0)
    model.irls.step = model.irls.gradient = model.irls.scratch = model.irls.floors = model.irls.beta
    model.allows_band = (
        layout.core_count > 0 and max(design.band_width, layout.border_count) == BAND_WIDTH
    )
    return prepare_band(model) if model.allows_band else 0


cdef RegressionJob read_job(CurveModel* model, rows, offset, record) except *:
    """`model` must be filled with zeros."""
    cdef RegressionJob job
    job.curves, job.last = read_curves(rows), -1
    job.shared_offset = offset is None or len(offset) != job.curves.size
    job.offset = get_doubles(offset, job.curves.starts[1] if job.shared_offset else job.curves.size)
    read_design(model, record, len(rows.x))
    job.columns = get_doubles(record.columns, model.design.size * len(rows.x))
    return job


cdef bint select_curve(CurveModel* model, RegressionJob* job, Py_ssize_t c) except -1 nogil:
    """Set the model to a curve, and return whether its X'WX equals the last curve's."""
    cdef DesignRows* rows = &model.design.rows
    cdef Curve curve = get_curve(&job.curves, c)
    cdef const CurveStatistics* last = job.curves.stats + max(job.last, 0)
    cdef bint same_x = (
        job.last >= 0 and job.curves.shared_x
        and curve.stats.x_min == last.x_min and curve.stats.x_max == last.x_max
    )
    cdef bint same_rows = same_x and curve.stats.n == last.n == curve.size
    cdef double y_radius = 0.5 * curve.stats.y_max - 0.5 * curve.stats.y_min
    rows.curve, rows.has_response, job.last = curve, False, c
    rows.offset = job.offset + (0 if job.shared_offset else curve.start)
    rows.columns = job.columns
    if job.columns != NULL and not job.curves.shared_x:
        rows.columns += curve.start
    rows.y_centre, rows.y_unit = 0, 1
    if model.likelihood.is_least_squares:
        rows.y_centre = 0.5 * curve.stats.y_min + 0.5 * curve.stats.y_max
        if y_radius > 0 and job.offset == NULL:
            rows.y_unit = get_lane(floor_power_of_two(y_radius), 0)
    rows.needs_log_y = (
        model.likelihood.inlined == COUNT_DEVIANCE and curve.stats.y_max <= <double>MAX_SMALL_COUNT
    )
    if not same_x:
        partition_rows(rows)
        split_design(&model.parts, &model.design)
    cdef bint is_overwritten = cap_dominant_weights(model)
    if model.likelihood.is_least_squares:
        return same_rows and job.curves.shared_w and not is_overwritten
    if model.likelihood.has_scale or model.likelihood.has_theta or not model.likelihood.is_convex:
        initialise_dispersion(
            &model.dispersion, &model.likelihood, curve.y, rows.curve.w, curve.size,
            model.irls.size - model.penalty_rank,
        )
    return False


cdef bint impose_constraints(
    CurveModel* model, const double* constraints, ActiveSet* qp
) except -1 nogil:
    """Set `irls.active_set` and return True, unless the unconstrained fit is feasible."""
    cdef CurveDesign* design = &model.design
    cdef vector[ShapeCondition] conditions
    list_conditions(constraints, design.rows.y_centre, design.rows.y_unit, &conditions)
    expand_coefficients(model, model.irls.beta.data(), design.alpha.data())
    if are_conditions_met(
        qp, &design.rows.space, design.rows.curve.stats, &conditions, design.alpha.data()
    ):
        return False
    set_inequalities(qp, &design.rows.space, design.rows.curve.stats, &conditions, RESOLUTION)
    model.irls.active_set, qp.alpha_size = qp, design.size
    return True


cdef double fit_curve(
    CurveModel* model, double lam, int criterion, bint estimate_theta, bint reuse_gram,
    const double* constraints,
) except? -1 nogil:
    """Write the coefficients to `design.alpha`, and return lam."""
    cdef CurveDesign* design = &model.design
    cdef ActiveSet qp
    if criterion != FIXED and estimate_theta:
        lam = select_lam_and_theta(model, criterion)
    elif criterion != FIXED:
        lam = select_lam(model, criterion)
    fit_at_lam(model, lam, estimate_theta, reuse_gram and constraints == NULL)
    if constraints != NULL and impose_constraints(model, constraints, &qp):
        fit_at_lam(model, lam, estimate_theta, False)
        if not qp.is_converged:
            model.irls.status = NOT_CONVERGED
    if has_count_theta(model.likelihood) and model.irls.size > 1 and has_diverged(
        &model.dispersion, model.likelihood,
        write_predictions(design, design.alpha.data(), True, &design.eta),
    ):
        model.irls.status = SEPARATED
        if estimate_theta:  # Poisson's means are bounded, since they sum to the counts
            refit_at_theta(model, INFINITY, EXACT)
            model.irls.status = SEPARATED
    if not model.likelihood.has_boundary and model.irls.status == SEPARATED:
        model.irls.status = NOT_CONVERGED
    expand_coefficients(model, model.irls.beta.data(), design.alpha.data())
    if model.likelihood.is_count and model.irls.status == OK and design.rows.columns == NULL:
        if has_diverged_between_rows(&design.rows, design.alpha.data()):
            model.irls.status = SEPARATED
    model.irls.active_set = NULL
    return lam


def fit_curves(
    rows, offset, record, int criterion, estimates, scales, coefficients, constraints, runner
):
    cdef vector[CurveModel] models = vector[CurveModel](1)
    cdef CurveModel* model = &models[0]
    cdef RegressionJob job = read_job(model, rows, offset, record)
    cdef Py_ssize_t c, j, size = model.design.size
    cdef CurveEstimates* results = <CurveEstimates*>get_buffer(
        estimates, job.curves.count * sizeof(CurveEstimates), PyBUF_WRITABLE
    )
    cdef double* alpha = get_writable_doubles(coefficients, job.curves.count * size)
    cdef vector[double] limits = constraints or ()
    cdef double last_lam = NAN
    cdef double* scale = get_writable_doubles(scales, job.curves.count)
    cdef bint reuse_gram, is_free
    cdef PartTask task = PartTask()
    if runner is not None:
        task.parts, task.runner = &model.parts, runner
        model.parts.context = <void*>task
        model.parts.run_parts = run_parts
    with nogil:
        for c in range(job.curves.count):
            if job.curves.stats[c].status != OK:
                results[c] = CurveEstimates(NAN, NAN, NAN, NAN, job.curves.stats[c].status)
                fill_array(alpha + c * size, size, NAN)
                continue
            if model.likelihood.has_theta:
                model.likelihood.theta = results[c].theta
                model.likelihood.estimates_theta = not results[c].theta > 0
            reuse_gram = (
                select_curve(model, &job, c) and criterion == FIXED and results[c].lam == last_lam
            )
            is_free = model.likelihood.estimates_theta or (scale != NULL and not scale[c] > 0)
            if scale != NULL and not is_free:
                model.likelihood.scale = scale[c]
            last_lam = fit_curve(
                model, results[c].lam, criterion, is_free, reuse_gram,
                <double*>NULL if limits.empty() else limits.data(),
            )
            results[c] = CurveEstimates(
                model.design.rows.y_centre,
                model.design.rows.y_unit * sqrt(max(model.irls.deviance, 0.0)),
                last_lam, model.likelihood.theta if model.likelihood.has_theta else NAN,
                model.irls.status,
            )
            if scale != NULL:
                scale[c] = model.likelihood.scale
            for j in range(size):
                alpha[c * size + j] = model.design.rows.y_unit * model.design.alpha[j]


cdef void set_parameters(Likelihood* likelihood, double theta, double scale) noexcept nogil:
    if likelihood.has_theta:
        likelihood.theta, likelihood.scale = theta, scale


cdef void write_root(CurveModel* model, double* out) noexcept nogil:
    """Write `root` in alpha, transposed, with each null vector scaled to a maximum of 1."""
    cdef CurveDesign* design = &model.design
    cdef Py_ssize_t j, k, size = model.irls.size
    cdef double max_entry
    for k in range(size):
        expand_coefficients(model, &model.root[k * size], design.alpha_step.data())
        max_entry = 1 if k < get_rank(model) else 1e-300
        for j in range(design.size if k >= get_rank(model) else 0):
            max_entry = max(max_entry, fabs(design.alpha_step[j]))
        for j in range(design.size):
            out[j * size + k] = design.alpha_step[j] / max_entry


cdef double allow_for_constraints(
    CurveModel* model, const double* constraints, const double* alpha
) except? -1 nogil:
    """Make `root` that of the mean of the covariances with and without the active constraints.

    Returns the resulting reduction of the df.
    """
    cdef CurveDesign* design = &model.design
    cdef vector[ShapeCondition] conditions
    cdef ActiveSet qp
    cdef Py_ssize_t j, size = model.irls.size
    cdef double reduction = 0
    for j in range(design.size):
        design.alpha[j] = alpha[j] / design.rows.y_unit
    list_conditions(constraints, design.rows.y_centre, design.rows.y_unit, &conditions)
    set_inequalities(&qp, &design.rows.space, design.rows.curve.stats, &conditions, RESOLUTION)
    qp.transform, qp.alpha_size = model.transform.data(), design.size
    activate_binding_inequalities(&qp, &model.irls.factor, design.alpha.data())
    model.root = qp.root
    for j in range(qp.active_count * size):
        model.root[j] *= sqrt(0.5)
    for j in range(qp.active_count):
        reduction += compute_quadratic_form(model.irls.gram.data(), &model.root[j * size], size)
    return reduction


def compute_covariances(
    rows, offset, record, estimates, scales, coefficients, traces, roots, constraints
):
    cdef vector[CurveModel] models = vector[CurveModel](1)
    cdef CurveModel* model = &models[0]
    cdef RegressionJob job = read_job(model, rows, offset, record)
    cdef Py_ssize_t c, j, size = model.design.size, root_size = size * model.irls.size
    cdef const CurveEstimates* results = <const CurveEstimates*>get_buffer(
        estimates, job.curves.count * sizeof(CurveEstimates), PyBUF_SIMPLE
    )
    cdef const double* alpha = get_doubles(coefficients, job.curves.count * size)
    cdef CurveTraces* trace = <CurveTraces*>get_buffer(
        traces, job.curves.count * sizeof(CurveTraces), PyBUF_WRITABLE
    )
    cdef double* root = get_writable_doubles(roots, job.curves.count * root_size)
    cdef vector[double] limits = constraints or ()
    cdef const double* scale = get_doubles(scales, job.curves.count)
    cdef double last_lam = NAN
    cdef bint is_reusable
    cdef CurveTraces last
    model.allows_band &= limits.empty()
    with nogil:
        if root != NULL:
            fill_array(root, job.curves.count * root_size, NAN)
        for c in range(job.curves.count):
            if job.curves.stats[c].status != OK:
                trace[c] = CurveTraces(NAN, NAN, NAN)
                continue
            is_reusable = select_curve(model, &job, c)
            set_parameters(&model.likelihood, results[c].theta, 1 if scale == NULL else scale[c])
            if not is_reusable or results[c].lam != last_lam or not limits.empty():
                last_lam = results[c].lam
                initialise_fit(model, last_lam, False)
                if not model.likelihood.is_least_squares:
                    for j in range(size):
                        model.design.alpha[j] = alpha[c * size + j]
                    sum_design(&model.parts, &model.design, model.likelihood, EXPECTED)
                    project_gram(model)
                    if factorise_system(&model.irls) < model.irls.size and model.is_banded:
                        select_dense_solver(model)  # which finds the null space
                        project_gram(model)
                        factorise_system(&model.irls)
                last.rank, last.df = get_rank(model), compute_df(model)
                last.test_df = compute_test_df(model, last.df)
                if root != NULL or not limits.empty():
                    compute_root(model)
            trace[c] = last
            if not limits.empty() and model.irls.factor.rank == model.irls.size:
                trace[c].df -= allow_for_constraints(model, limits.data(), alpha + c * size)
            if root != NULL:
                write_root(model, root + c * root_size)


def compute_row_terms(family, thetas, scales, starts, y, eta, out):
    cdef Py_ssize_t c, i, remaining, count = len(thetas), size = len(y)
    cdef Likelihood likelihood = read_likelihood(family)
    cdef const double* theta = get_doubles(thetas, count)
    cdef const double* scale = get_doubles(scales, count)
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef const double* response = get_doubles(y, start[count])
    cdef const double* linear = get_doubles(eta, size)
    cdef double* result = get_writable_doubles(out, 4 * size)
    cdef DevianceTerms terms
    with nogil:
        for c in range(count):
            set_parameters(&likelihood, theta[c], scale[c])
            for i from start[c] <= i < start[c + 1] by LANE_COUNT:
                remaining = start[c + 1] - i
                terms = compute_deviance_terms(
                    likelihood,
                    load_padded(response + i, remaining, 0.5),
                    load_padded(linear + i, remaining, 0),
                )
                store_partial(result + i, remaining, terms.deviance)
                store_partial(result + size + i, remaining, terms.score)
                store_partial(result + 2 * size + i, remaining, terms.observed)
                store_partial(result + 3 * size + i, remaining, terms.expected)


def compute_saturated_scores(family, thetas, scales, starts, y, w, out):
    cdef Py_ssize_t c, i, remaining, count = len(thetas), size = len(y)
    cdef Likelihood likelihood = read_likelihood(family)
    cdef const double* theta = get_doubles(thetas, count)
    cdef const double* scale = get_doubles(scales, count)
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef const double* response = get_doubles(y, start[count])
    cdef const double* weights = get_doubles(w, size)
    cdef double* result = get_writable_doubles(out, size)
    cdef ThetaTable table
    with nogil:
        for c in range(count):
            table.values.clear()
            for i from start[c] <= i < start[c + 1] by LANE_COUNT:
                remaining = start[c + 1] - i
                store_partial(result + i, remaining, likelihood.kernel.compute_saturated(
                    load_padded(response + i, remaining, 0.5),
                    load_padded(weights + i, remaining, 1), theta[c], scale[c], &table,
                ))
