"""Passes over the rows of an additive model, and its estimation. The stub documents each."""

from cpython.buffer cimport PyBUF_WRITABLE
from cpython.ref cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int8_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_buffer, get_doubles, get_writable_doubles
from lissom._kernels.enums cimport OK
from lissom._kernels.gam.arrow_matrix cimport ArrowShape
from lissom._kernels.gam.estimation cimport (
    Estimates,
    Estimator,
    Hypothesis,
    Responses,
    RowValues,
    estimate_response,
    write_estimate,
    write_row,
)
from lissom._kernels.gam.least_squares cimport minimise_from_sums
from lissom._kernels.gam.model_rows cimport ModelRows, cache_chunks, read_model_rows
from lissom._kernels.gam.penalties cimport read_penalties
from lissom._kernels.gam.problem cimport FitProblem, prepare_penalties, read_identification
from lissom._kernels.gam.row_passes cimport (
    RowPasses,
    WorkingSums,
    allocate_passes,
    compute_row_variances,
    compute_sums,
    multiply_coefficients,
)
from lissom._kernels.gam.row_sums cimport Response, sum_part
from lissom._kernels.glm.dispersion cimport Dispersion, read_fitted_likelihood
from lissom._kernels.glm.families cimport read_likelihood


cdef class ModelMatrix:
    cdef ModelRows rows
    cdef object record  # keeps alive what `rows` points to

    def __init__(self, record, bint caches_rows):
        self.record = record
        read_model_rows(&self.rows, record)
        if caches_rows:
            cache_chunks(&self.rows)

    def multiply_coefficients(self, run_parts, beta, offset, out):
        cdef RowPasses passes
        cdef Py_ssize_t row_count = self.rows.layout.rows
        cdef const double* coefficients = get_doubles(beta, self.rows.shape.size)
        cdef const double* offsets = get_doubles(offset, row_count)
        cdef double* result = get_writable_doubles(out, row_count)
        attach_passes(&passes, self, run_parts)
        with nogil:
            multiply_coefficients(&passes, coefficients, offsets, result)

    def compute_quadratic_forms(self, run_parts, matrix, out):
        cdef RowPasses passes
        cdef const double* entries = get_doubles(matrix, self.rows.shape.entry_count)
        cdef double* result = get_writable_doubles(out, self.rows.layout.rows)
        attach_passes(&passes, self, run_parts)
        with nogil:
            compute_row_variances(&passes, entries, result)

    def compute_sums(self, run_parts, record, int weighting, beta, step, gram, gradient, norms):
        cdef RowPasses passes
        cdef WorkingSums sums
        cdef Dispersion dispersion
        cdef const ArrowShape* shape = &self.rows.shape
        cdef Py_ssize_t row_count = self.rows.layout.rows
        cdef Response response = Response(
            get_doubles(record.y, row_count), get_doubles(record.w, row_count),
            get_doubles(record.offset, row_count), read_likelihood(record.family),
        )
        if response.y != NULL:
            response.likelihood = read_fitted_likelihood(record, &dispersion)
        cdef const double* coefficients = get_doubles(beta, shape.size)
        cdef const double* change = get_doubles(step, shape.size)
        attach_passes(&passes, self, run_parts)
        with nogil:
            compute_sums(&passes, response, weighting, coefficients, change, &sums)
        copy_vector(&sums.gram, gram)
        copy_vector(&sums.gradient, gradient)
        copy_vector(&sums.norm_bounds, norms)
        return sums.deviance, sums.max_eta_change


cdef int copy_vector(const vector[double]* source, out) except -1:
    write_row(get_writable_doubles(out, source.size()), 0, source.size(), source)
    return 0


cdef int read_vector(vector[double]* target, array, Py_ssize_t size) except -1:
    cdef const double* values = get_doubles(array, size)
    target.assign(values, values + size * (values != NULL))
    return 0


cdef class PartTask:
    cdef RowPasses* passes

    def __call__(self, size_t index):
        with nogil:
            sum_part(&self.passes.request, index, &self.passes.parts[index])


cdef int call_run_parts(RowPasses* passes) except -1 with gil:
    cdef PartTask task = PartTask()
    task.passes = passes
    (<object>passes.context)(task)
    return 0


cdef int attach_passes(RowPasses* passes, ModelMatrix matrix, run_parts) except -1:
    allocate_passes(passes, &matrix.rows)
    if run_parts is not None:
        passes.run_parts, passes.context = call_run_parts, <void*>run_parts
    return 0


cdef RowValues read_row_values(array, Py_ssize_t count, Py_ssize_t row_count) except *:
    if array is None or array.ndim == 1:
        return RowValues(get_doubles(array, row_count), 0)
    return RowValues(get_doubles(array, count * row_count), row_count)


cdef Hypothesis read_hypothesis(record, Py_ssize_t count, const FitProblem* problem) except *:
    if record is None:
        return Hypothesis(NULL, NULL, NULL, NULL, NULL)
    return Hypothesis(
        get_doubles(record.penalty, problem.smoothing.shape.cross_start),
        get_doubles(record.diagonal, count * problem.smoothing.shape.size),
        get_doubles(record.theta, count), get_doubles(record.scale, count),
        get_doubles(record.estimates_theta, count),
    )


cdef Estimates read_estimates(record, gram, inverse, const FitProblem* problem) except *:
    cdef const ArrowShape* shape = &problem.smoothing.shape
    cdef Py_ssize_t count = len(record.status)
    cdef Estimates out
    out.beta = get_writable_doubles(record.beta, count * shape.size)
    out.rho = get_writable_doubles(record.rho, count * problem.smoothing.penalties.count)
    out.gram = get_writable_doubles(gram, count * shape.entry_count)
    out.inverse = get_writable_doubles(inverse, count * shape.entry_count)
    out.separation_direction = get_writable_doubles(record.separation_direction, count * shape.size)
    out.theta = get_writable_doubles(record.theta, count)
    out.scale = get_writable_doubles(record.scale, count)
    out.deviance = get_writable_doubles(record.deviance, count)
    out.df = get_writable_doubles(record.df, count)
    out.score = get_writable_doubles(record.score, count)
    out.misfit = get_writable_doubles(record.misfit, count)
    out.y_span = get_writable_doubles(record.y_span, count)
    out.row_count = get_writable_doubles(record.row_count, count)
    out.eta_shift = get_writable_doubles(record.eta_shift, count)
    out.eta_scale = get_writable_doubles(record.eta_scale, count)
    out.status = <int8_t*>get_buffer(record.status, count, PyBUF_WRITABLE)
    return out


cdef int read_problem(Estimator* estimator, ModelMatrix matrix, record) except -1:
    cdef FitProblem* problem = &estimator.problem
    cdef const ArrowShape* shape = &matrix.rows.shape
    problem.aliasing, problem.data.size = <PyObject*>record.aliasing, matrix.rows.layout.rows
    problem.smoothing.shape, problem.smoothing.work = shape[0], 0
    problem.smoothing.is_gcv = record.method == "gcv"
    problem.smoothing.is_ml = record.method == "ml"
    problem.smoothing.residual.resize(shape.size)
    problem.smoothing.step.resize(shape.size)
    read_penalties(&problem.smoothing.penalties, record, shape.size)
    read_identification(&problem.design_identification, record.identification, &problem.smoothing)
    read_vector(&estimator.design_sums.gram, record.gram, shape.entry_count)
    read_vector(&estimator.design_sums.norm_bounds, record.norm_bounds, shape.size)
    estimator.has_design_sums = estimator.diagonalisation.is_current = False
    estimator.fit.expansion.smoothing = &problem.smoothing
    estimator.fit.expansion.df_gram = NULL
    return 0


def fit_responses(ModelMatrix matrix, run_parts, problem, record, part, estimates, gram, inverse):
    cdef Estimator estimator
    read_problem(&estimator, matrix, problem)
    cdef Estimates out = read_estimates(estimates, gram, inverse, &estimator.problem)
    cdef Py_ssize_t index, count = len(estimates.status), row_count = matrix.rows.layout.rows
    cdef Py_ssize_t start = part.start, stop = min(part.stop, count)
    cdef Responses responses = Responses(
        read_row_values(record.y, count, row_count), read_row_values(record.w, count, row_count),
        read_row_values(record.typical_w, count, row_count),
        read_row_values(record.offset, count, row_count), read_likelihood(record.family),
        record.family.y_min, record.family.y_max, record.has_intercept,
        read_hypothesis(record.hypothesis, count, &estimator.problem),
    )
    attach_passes(&estimator.problem.passes, matrix, run_parts)
    with nogil:
        for index in range(start, stop):
            estimate_response(&estimator, &responses, index, &out)


def fit_sums(
    ModelMatrix matrix, record, family, beta, gradient, double deviance, Py_ssize_t row_count,
    estimates, gram, inverse,
):
    cdef Estimator estimator
    cdef FitProblem* problem = &estimator.problem
    read_problem(&estimator, matrix, record)
    cdef Estimates out = read_estimates(estimates, gram, inverse, problem)
    problem.start = estimator.design_sums
    read_vector(&problem.start.gradient, gradient, matrix.rows.shape.size)
    read_vector(&estimator.fit.expansion.beta, beta, matrix.rows.shape.size)
    problem.index, problem.start.deviance, problem.data.row_count = 0, deviance, row_count
    problem.data.y_min = problem.data.y_max = NAN
    problem.data.eta_shift, problem.data.eta_scale, estimator.fit.status = 0, 1, OK
    problem.data.response.likelihood = estimator.fit.likelihood = read_likelihood(family)
    with nogil:
        prepare_penalties(problem, &problem.start)
        minimise_from_sums(problem, &estimator.diagonalisation, &estimator.fit, 1e-300)
        write_estimate(&estimator, OK, &out)
