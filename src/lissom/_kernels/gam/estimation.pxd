"""The estimation of a range of responses on one design."""

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.enums cimport NON_FINITE, OK, STARTING, TOO_FEW_POINTS, UNWEIGHTED
from lissom._kernels.gam.arrow_matrix cimport ArrowShape
from lissom._kernels.gam.criterion cimport get_shrinkage
from lissom._kernels.gam.least_squares cimport Diagonalisation, fit_least_squares
from lissom._kernels.gam.likelihood_fit cimport fit_likelihood
from lissom._kernels.gam.observations cimport (
    Observations,
    fill_gaps,
    standardise_response,
    summarise_events,
    summarise_rows,
)
from lissom._kernels.gam.penalties cimport Penalty
from lissom._kernels.gam.problem cimport (
    Fit,
    FitProblem,
    add_constraint_penalty,
    prepare_penalties,
    widen_lower_bounds,
)
from lissom._kernels.gam.row_passes cimport WorkingSums, compute_sums
from lissom._kernels.gam.row_sums cimport Response
from lissom._kernels.glm.dispersion cimport compute_misfit, initialise_dispersion
from lissom._kernels.glm.families cimport Likelihood
from lissom._kernels.glm.gamma_scale cimport Misfit


cdef struct RowValues:
    const double* values  # or NULL
    Py_ssize_t stride  # between responses; 0 if they share the values


cdef struct Hypothesis:
    # See `records.GAMHypothesis`. All are NULL unless the responses are refitted.
    const double* penalty
    const double* diagonal
    const double* theta
    const double* scale
    const double* estimates_theta


cdef struct Responses:
    RowValues y, w, typical_w, offset
    Likelihood likelihood
    double y_min, y_max  # of the family's domain
    bint has_intercept
    Hypothesis hypothesis


cdef struct Estimates:
    # The arrays of `estimation.Estimates`.
    double* beta
    double* rho
    double* theta
    double* scale
    double* deviance
    double* df
    double* score
    double* misfit
    double* y_span
    double* row_count
    double* eta_shift
    double* eta_scale
    double* gram
    double* inverse
    double* separation_direction
    int8_t* status


cdef struct Estimator:
    FitProblem problem
    Fit fit
    vector[double] direction, gram
    WorkingSums design_sums  # the `STARTING` sums under the shared weights
    # Least squares: whether `problem` was prepared from `design_sums`, and can be reused.
    bint has_design_sums
    Diagonalisation diagonalisation


cdef inline const double* get_row_values(RowValues rows, Py_ssize_t index) noexcept nogil:
    return rows.values + index * rows.stride


cdef inline int load_response(
    FitProblem* problem, const Responses* responses, Py_ssize_t index
) except -1 nogil:
    """Return the status, which is OK if the response can be fitted."""
    cdef Observations* data = &problem.data
    problem.index, problem.passes.count = index, 0
    data.response = Response(
        get_row_values(responses.y, index), get_row_values(responses.w, index),
        get_row_values(responses.offset, index), responses.likelihood,
    )
    data.typical_w = get_row_values(responses.typical_w, index)
    data.eta_shift, data.eta_scale = 0, 1
    summarise_rows(data)
    if not data.is_finite or data.y_min < responses.y_min or data.y_max > responses.y_max:
        return NON_FINITE
    if data.row_count < data.size:
        if data.row_count <= (
            problem.smoothing.penalties.unpenalised_count
            - problem.design_identification.aliased_count
        ):
            return TOO_FEW_POINTS
        fill_gaps(data)
    if responses.likelihood.is_least_squares:
        standardise_response(data, responses.has_intercept)
    return OK if data.is_finite else NON_FINITE


cdef inline int prepare_problem(FitProblem* problem) except -1 nogil:
    """`prepare_penalties` under the typical weights, after `problem.start` is summed."""
    cdef Response response = problem.data.response
    cdef WorkingSums typical
    if problem.data.typical_w == NULL:
        return prepare_penalties(problem, &problem.start)
    response.w = problem.data.typical_w
    compute_sums(&problem.passes, response, STARTING, NULL, NULL, &typical)
    return prepare_penalties(problem, &typical)


cdef inline int estimate_least_squares(Estimator* estimator, bint shares_weights) except -1 nogil:
    cdef FitProblem* problem = &estimator.problem
    cdef bint is_shared = shares_weights and problem.data.row_count == problem.data.size
    cdef bint is_prepared = is_shared and estimator.has_design_sums
    if is_shared and not is_prepared:
        problem.start = estimator.design_sums
    compute_sums(
        &problem.passes, problem.data.response, UNWEIGHTED if is_shared else STARTING, NULL, NULL,
        &problem.start,
    )
    if not is_prepared:
        prepare_problem(problem)
        estimator.diagonalisation.is_current = False
    estimator.has_design_sums = is_shared and not problem.has_own_aliasing
    estimator.fit.status, estimator.fit.likelihood = OK, problem.data.response.likelihood
    return fit_least_squares(problem, &estimator.diagonalisation, &estimator.fit)


cdef inline void fix_parameters(FitProblem* problem, const Hypothesis* hypothesis) noexcept nogil:
    cdef Likelihood* likelihood = &problem.data.response.likelihood
    cdef Penalty* penalty = problem.smoothing.penalties.items.data()  # there is at most one
    cdef Py_ssize_t k, index = problem.index, size = problem.smoothing.shape.size
    for k in range(<Py_ssize_t>penalty.columns.size() if problem.smoothing.penalties.count else 0):
        penalty.values[k] = hypothesis.diagonal[index * size + penalty.columns[k]]
    if likelihood.has_theta:
        likelihood.theta = hypothesis.theta[index]
    if likelihood.has_likelihood_scale:
        likelihood.scale = hypothesis.scale[index]
    if not hypothesis.estimates_theta[index]:
        likelihood.estimates_theta = likelihood.has_free_parameters = False


cdef inline int estimate_likelihood(
    Estimator* estimator, const Responses* responses
) except -1 nogil:
    cdef FitProblem* problem = &estimator.problem
    cdef Response* response = &problem.data.response
    problem.events = summarise_events(&problem.data, responses.y_max)
    initialise_dispersion(
        &problem.dispersion, &response.likelihood, response.y, response.w, problem.data.size, 0
    )
    problem.is_refit = responses.hypothesis.penalty != NULL
    if problem.is_refit:
        fix_parameters(problem, &responses.hypothesis)
    compute_sums(&problem.passes, response[0], STARTING, NULL, NULL, &problem.start)
    prepare_problem(problem)
    if problem.is_refit:
        add_constraint_penalty(problem, responses.hypothesis.penalty)
    if not problem.smoothing.is_ml:
        problem.dispersion.unpenalised_count = problem.unpenalised_rank
    if not (problem.smoothing.is_gcv or response.likelihood.has_scale):
        widen_lower_bounds(problem)
    return fit_likelihood(problem, &estimator.fit, &estimator.direction, &estimator.gram)


cdef inline void write_row(
    double* target, Py_ssize_t index, Py_ssize_t size, const vector[double]* source
) noexcept nogil:
    if source == NULL:
        fill_array(target + index * size, size, NAN)
    elif source.size():
        memcpy(target + index * size, source.const_data(), 8 * size)


cdef inline int write_estimate(Estimator* estimator, int status, Estimates* out) except -1 nogil:
    """Write `estimator.fit`, or NaN if `status` is not OK or the fit is not finite."""
    cdef FitProblem* problem = &estimator.problem
    cdef const ArrowShape* shape = &problem.smoothing.shape
    cdef const Fit* fit = &estimator.fit
    cdef Py_ssize_t i, index = problem.index, penalty_count = problem.smoothing.penalties.count
    cdef bint is_fitted = status == OK and fabs(fit.trial.log_determinant) < INFINITY
    cdef bint is_least_squares = problem.data.response.likelihood.is_least_squares
    cdef const vector[double]* gram = &problem.start.gram if is_least_squares else &estimator.gram
    cdef const vector[double]* inverse = &fit.trial.inverse.entries
    write_row(out.beta, index, shape.size, &fit.trial.beta if is_fitted else NULL)
    write_row(out.rho, index, penalty_count, &fit.trial.rho if is_fitted else NULL)
    write_row(out.gram, index, shape.entry_count, gram if is_fitted else NULL)
    write_row(out.inverse, index, shape.entry_count, inverse if is_fitted else NULL)
    out.row_count[index] = problem.data.row_count
    out.status[index] = fit.status if is_fitted else status or NON_FINITE
    if not is_fitted:
        return 0
    write_row(out.separation_direction, index, shape.size, &estimator.direction)
    out.theta[index], out.score[index] = fit.likelihood.theta, fit.score
    out.eta_shift[index], out.eta_scale[index] = problem.data.eta_shift, problem.data.eta_scale
    out.deviance[index] = fit.trial.deviance
    out.df[index] = shape.size - problem.smoothing.aliased_count
    for i in range(shape.size):
        out.df[index] -= get_shrinkage(&problem.smoothing, &fit.trial, i)
    out.misfit[index] = fit.trial.penalised_deviance
    out.y_span[index] = problem.data.y_max - problem.data.y_min
    if is_least_squares:
        return 0
    cdef Misfit misfit = compute_misfit(
        &problem.dispersion, fit.likelihood,
        fit.trial.penalised_deviance + fit.expansion.deviance_floor,
    )
    out.scale[index] = misfit.scale
    if fit.likelihood.has_theta:
        out.misfit[index] = misfit.score * misfit.scale
    return 0


cdef inline int estimate_response(
    Estimator* estimator, const Responses* responses, Py_ssize_t index, Estimates* out
) except -1 nogil:
    cdef int status = load_response(&estimator.problem, responses, index)
    estimator.direction.clear()
    if status == OK and responses.likelihood.is_least_squares:
        estimate_least_squares(estimator, responses.w.stride == 0)
    elif status == OK:
        estimate_likelihood(estimator, responses)
    return write_estimate(estimator, status, out)
