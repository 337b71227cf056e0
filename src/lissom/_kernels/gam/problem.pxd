"""A design paired with one response at a time, and the workspace for its estimation."""

from cpython.ref cimport PyObject
from libc.math cimport log
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles
from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.gam.criterion cimport Expansion, Smoothing, Trial
from lissom._kernels.gam.irls_step cimport ArrowIrls
from lissom._kernels.gam.linear_algebra cimport LogProduct, invert_symmetric
from lissom._kernels.gam.newton cimport NewtonSearch
from lissom._kernels.gam.observations cimport EventSummary, Observations
from lissom._kernels.gam.penalties cimport set_bounds
from lissom._kernels.gam.row_passes cimport RowPasses, WorkingSums
from lissom._kernels.glm.dispersion cimport Dispersion
from lissom._kernels.glm.families cimport Likelihood


cdef struct Identification:
    # See `records.Identification`.
    vector[double] fixed_penalty  # on the dense columns; empty if it is 0
    Py_ssize_t aliased_count
    vector[double] target_shrinkage
    double information


cdef struct FitProblem:
    # Of the design.
    RowPasses passes
    Smoothing smoothing
    Identification design_identification
    PyObject* aliasing  # a `records.AliasingResolver`
    # Of the response.
    Py_ssize_t index
    Observations data
    EventSummary events
    Dispersion dispersion
    WorkingSums start  # at the family's starting values, without the fixed penalty
    vector[double] fixed_penalty
    bint has_own_aliasing
    bint is_refit  # under a null hypothesis
    Py_ssize_t unpenalised_rank
    # Workspace.
    NewtonSearch search
    ArrowIrls irls
    vector[double] df_gram, eta, variances, sensitivities


cdef struct Fit:
    vector[double] rho
    Likelihood likelihood
    Expansion expansion  # its centre is the result of IRLS at `rho`
    int status
    double decrement  # of the Newton step that IRLS left to the trial; 0 if IRLS converged
    Trial trial
    double score  # with the terms in theta and the scale
    double scale


cdef inline int read_identification(
    Identification* identification, record, const Smoothing* smoothing
) except -1:
    cdef Py_ssize_t size = smoothing.shape.cross_start, count = smoothing.penalties.count
    cdef const double* values = get_doubles(record.fixed_penalty, size)
    identification.fixed_penalty.assign(values, values + size * (values != NULL))
    values = get_doubles(record.target_shrinkage, count)
    identification.target_shrinkage.assign(values, values + count)
    identification.aliased_count = record.aliased_count
    identification.information = record.information
    return 0


cdef inline bytes copy_to_bytes(const double* values, Py_ssize_t count):
    return (<const char*>values)[:8 * count]


cdef inline bint is_identified(const FitProblem* problem, const WorkingSums* sums) except -1 nogil:
    """Whether the design's fixed penalty surely identifies the unpenalised columns of `sums`."""
    cdef const Identification* design = &problem.design_identification
    cdef Py_ssize_t i, j, entry, size = problem.smoothing.shape.dense_size
    cdef const double* norms = sums.norm_bounds.const_data()
    cdef bint has_penalty = design.fixed_penalty.size() > 0
    if design.aliased_count and not 1e-2 < dot(norms, norms, size) / design.information < 1e3:
        return False
    cdef vector[Py_ssize_t] columns
    cdef vector[double] matrix
    cdef LogProduct determinant = LogProduct(0, 1)
    cdef double cancellation = 0
    for i in range(size):
        if not problem.smoothing.penalties.is_penalised[i]:
            columns.push_back(i)
    for i in columns:
        for j in columns:
            entry = i * size + j
            matrix.push_back(sums.gram[entry] + (design.fixed_penalty[entry] if has_penalty else 0))
    size = columns.size()
    if not invert_symmetric(matrix.data(), size, &determinant):
        return False
    for i in range(size):  # an upper bound on the cancellation that `aliasing.py` limits
        cancellation += size * norms[columns[i]] ** 2 * matrix[i * size + i]
    return 0 <= cancellation < 1e12


cdef inline int prepare_penalties(FitProblem* problem, const WorkingSums* sums) except -1 nogil:
    """Identify the model and bound each rho, from the `STARTING` sums."""
    cdef Smoothing* smoothing = &problem.smoothing
    cdef Identification own
    cdef const Identification* identification = &problem.design_identification
    cdef Py_ssize_t j
    problem.has_own_aliasing = not is_identified(problem, sums)
    if problem.has_own_aliasing:
        with gil:
            record = (<object>problem.aliasing).resolve_response(
                problem.index, copy_to_bytes(sums.gram.const_data(), smoothing.shape.cross_start),
                copy_to_bytes(sums.norm_bounds.const_data(), smoothing.shape.dense_size),
            )
            read_identification(&own, record, smoothing)
        identification = &own
    problem.fixed_penalty = identification.fixed_penalty
    smoothing.aliased_count = identification.aliased_count
    problem.unpenalised_rank = smoothing.penalties.unpenalised_count - smoothing.aliased_count
    for j in range(smoothing.penalties.count):
        smoothing.penalties.items[j].target_shrinkage = identification.target_shrinkage[j]
        set_bounds(
            &smoothing.penalties.items[j], &smoothing.shape, sums.gram.const_data(),
            sums.norm_bounds.const_data(),
        )
    return 0


cdef inline void widen_lower_bounds(FitProblem* problem) noexcept nogil:
    """At a known scale, the rho that minimises REML does not grow with a row's information."""
    cdef double information = get_mean_weight(problem) * max(problem.events.y_mean, 1.0)
    cdef Py_ssize_t j
    for j in range(problem.smoothing.penalties.count):
        problem.smoothing.penalties.items[j].lower -= log(max(information, 1.0))


cdef inline int add_constraint_penalty(FitProblem* problem, const double* penalty) except -1 nogil:
    """Scale `penalty` from the information of the design to that of the response."""
    cdef const double* norms = problem.start.norm_bounds.data()
    cdef Py_ssize_t size = problem.smoothing.shape.dense_size
    cdef double ratio = dot(norms, norms, size) / problem.design_identification.information
    problem.fixed_penalty.resize(size * size)
    add_scaled(problem.fixed_penalty.data(), ratio, penalty, size * size)
    return 0


cdef inline int add_separation_ridge(FitProblem* problem) except -1 nogil:
    """Keep beta finite where the unpenalised columns separate y."""
    cdef const char* is_penalised = problem.smoothing.penalties.is_penalised.data()
    cdef Py_ssize_t i, j, size = problem.smoothing.shape.dense_size
    problem.fixed_penalty.resize(size * size)
    for i in range(size):
        for j in range(size):
            if not (is_penalised[i] or is_penalised[j]):
                problem.fixed_penalty[i * size + j] += 1e-10 * problem.start.gram[i * size + j]
    with gil:
        (<object>problem.aliasing).set_fixed_penalty(
            problem.index, copy_to_bytes(problem.fixed_penalty.data(), size * size)
        )
    return 0


cdef inline void add_fixed_penalty(
    const FitProblem* problem, const double* beta, WorkingSums* sums
) noexcept nogil:
    """Count the fixed penalty as part of the deviance in the sums at `beta`."""
    cdef const double* penalty = problem.fixed_penalty.const_data()
    cdef Py_ssize_t i, size = problem.smoothing.shape.dense_size
    cdef double product
    for i in range(size if problem.fixed_penalty.size() else 0):
        product = dot(penalty + i * size, beta, size)
        sums.gradient[i] -= product
        sums.deviance += beta[i] * product
        add_scaled(&sums.gram[i * size], 1, penalty + i * size, size)


cdef inline double get_mean_weight(const FitProblem* problem) noexcept nogil:
    return problem.data.weight_sum / problem.data.row_count


cdef inline int set_starting_rho(const FitProblem* problem, vector[double]* rho) except -1 nogil:
    cdef Py_ssize_t j
    rho.resize(problem.smoothing.penalties.count)
    for j in range(problem.smoothing.penalties.count):
        rho[0][j] = problem.smoothing.penalties.items[j].start
    return 0
