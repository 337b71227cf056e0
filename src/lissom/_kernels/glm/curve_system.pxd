"""The penalised normal equations of one curve, in coordinates beta that span its functions.

A spline's Hessian H is banded but for a few columns, and `bordered_band.pxd` solves it in linear
time. The dense, pivoted Cholesky factorisation serves other bases, inequalities, and a matrix that
is ill conditioned or rank deficient.
"""

from libc.math cimport exp, sqrt
from libc.string cimport memcpy
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array
from lissom._kernels.core.cholesky cimport (
    CholeskyFactor,
    add_scaled,
    compute_inverse_root,
    compute_log_determinant,
    compute_quadratic_form,
    dot,
    solve_cholesky,
)
from lissom._kernels.core.curves cimport CurveStatistics, check_interrupt
from lissom._kernels.enums cimport UNWEIGHTED
from lissom._kernels.glm.bordered_band cimport (
    BAND_PADDING,
    BandCoordinates,
    BandFactor,
    BorderedBand,
    compute_band_log_determinant,
    expand_beta,
    factorise_band,
    invert_band,
    multiply_band,
    project_band,
    project_vector,
    solve_band,
    substitute_backwards,
)
from lissom._kernels.glm.curve_design cimport CurveDesign
from lissom._kernels.glm.curve_parts cimport CurveParts, sum_design
from lissom._kernels.glm.dispersion cimport Dispersion
from lissom._kernels.glm.families cimport Likelihood
from lissom._kernels.glm.irls cimport IrlsState, StepSolver, factorise_hessian, take_newton_step


cdef struct BandSystem:
    BandCoordinates coordinates
    BorderedBand gram, penalty
    BandFactor factor
    vector[double] operand, product  # padded


cdef struct CurveModel:
    IrlsState irls  # first, so that the step solver can cast a pointer to it
    CurveDesign design
    CurveParts parts
    Likelihood likelihood
    Dispersion dispersion
    # The fields of `RegressionDesign`.
    const double* border
    const double* roughness
    const double* null_space_penalty
    Py_ssize_t null_space_width, penalty_rank
    bint allows_band, is_banded
    BandSystem band
    # For the dense solver: alpha = transform @ beta, which may be preconditioned, and the penalty.
    vector[double] original_transform, transform, transposed_transform, penalty
    double min_log_lam, max_log_lam  # outside this range, lam barely changes the fit
    CholeskyFactor scratch_factor
    vector[double] root, matrix, null_gram
    vector[double] base_beta, base_gradient
    double base_deviance  # with those, a least-squares fit from which other lams are solved
    vector[double] starting_gram  # for the gamma family, X'WX under the expected weights
    bint is_theta_reml  # whether theta minimises REML, and not -2 log L
    double log_det_ratio  # log|H| - log|lam S|, as of the last `compute_score`
    vector[double] capped_weights
    CurveStatistics capped_stats


cdef inline double get_band_entry(
    const double* band, Py_ssize_t width, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    return band[i * width + j - i if i < j else j * width + i - j]


cdef inline void project_dense(CurveModel* model, const double* band, double* out) noexcept nogil:
    """transform' @ band @ transform."""
    cdef Py_ssize_t i, j, size = model.irls.size, width = model.design.band_width
    cdef const double* transform = model.transform.data()
    cdef double* row = model.irls.scratch.data()
    fill_array(out, size * size, 0)
    for i in range(model.design.size):
        fill_array(row, size, 0)
        for j in range(max(i - width + 1, 0), min(i + width, model.design.size)):
            add_scaled(row, get_band_entry(band, width, i, j), transform + j * size, size)
        for j in range(size):
            add_scaled(out + j * size, transform[i * size + j], row, size)


cdef inline int select_dense_solver(CurveModel* model) except -1 nogil:
    """Its matrices are allocated on first use.

    Here beta starts with the border, so that pivoting never drops the penalty's null space.
    """
    cdef const BandCoordinates* layout = &model.band.coordinates
    cdef Py_ssize_t i, j, size = model.irls.size, border_count = layout.border_count
    if model.transform.empty():
        model.irls.gram.assign(size * size, 0)
        model.transform.assign(layout.size * size, 0)
        for i in range(layout.size):
            for j in range(border_count):
                model.transform[i * size + j] = model.border[i * border_count + j]
        for i in range(layout.core_count):
            model.transform[(layout.core_start + i) * size + border_count + i] = 1
        model.original_transform = model.transform
    if model.penalty.empty() and model.roughness != NULL:
        model.penalty.resize(size * size)
        project_dense(model, model.roughness, model.penalty.data())
        for i in range(size - model.penalty_rank):
            for j in range(size):
                model.penalty[i * size + j] = model.penalty[j * size + i] = 0
    model.is_banded = False
    model.irls.penalty = <double*>NULL if model.roughness == NULL else model.penalty.data()
    return 0


cdef inline void select_band_solver(CurveModel* model) noexcept nogil:
    model.is_banded = True
    model.irls.penalty = NULL


cdef inline void expand_coefficients(
    const CurveModel* model, const double* beta, double* alpha
) noexcept nogil:
    cdef Py_ssize_t j, size = model.irls.size
    if model.is_banded:
        expand_beta(&model.band.coordinates, beta, alpha)
        return
    for j in range(model.design.size):
        alpha[j] = dot(model.transform.const_data() + j * size, beta, size)


cdef inline void project_gradient(CurveModel* model, double* out) noexcept nogil:
    """Convert `design.gradient` to beta."""
    cdef Py_ssize_t j, size = model.irls.size
    if model.is_banded:
        project_vector(&model.band.coordinates, model.design.gradient.data(), out)
        return
    fill_array(out, size, 0)
    for j in range(model.design.size):
        add_scaled(out, model.design.gradient[j], &model.transform[j * size], size)


cdef inline void project_gram(CurveModel* model) noexcept nogil:
    """Convert `design.gram` to beta."""
    cdef const CurveDesign* design = &model.design
    cdef Py_ssize_t i, j, size = model.irls.size
    if model.is_banded:
        project_band(&model.band.coordinates, design.gram.const_data(), &model.band.gram)
    elif not design.transformed_count:
        project_dense(model, design.gram.const_data(), model.irls.gram.data())
    else:
        for i in range(size):
            for j in range(size):
                model.irls.gram[i * size + j] = get_band_entry(
                    design.gram.const_data(), design.band_width, i, j
                )


cdef inline const double* multiply_padded(
    BandSystem* band, const BorderedBand* matrix, const double* x
) noexcept nogil:
    memcpy(band.operand.data(), x, 8 * band.factor.size)
    multiply_band(matrix, band.operand.data(), band.product.data())
    return band.product.data()


cdef inline void update_roughness(CurveModel* model) noexcept nogil:
    """The banded solver keeps `penalty @ beta` in `irls.scratch`."""
    cdef IrlsState* irls = &model.irls
    if model.is_banded:
        memcpy(
            irls.scratch.data(),
            multiply_padded(&model.band, &model.band.penalty, irls.beta.data()), 8 * irls.size,
        )
        irls.roughness = dot(irls.scratch.data(), irls.beta.data(), irls.size)


cdef inline int sum_rows(CurveModel* model, int weighting) except -1 nogil:
    """Write the sums of `irls` at its beta."""
    cdef CurveDesign* design = &model.design
    cdef IrlsState* irls = &model.irls
    expand_coefficients(model, irls.beta.data(), design.alpha.data())
    expand_coefficients(model, irls.step.data(), design.alpha_step.data())
    sum_design(&model.parts, design, model.likelihood, weighting)
    irls.deviance, irls.max_eta_change = design.deviance, design.max_eta_change
    if design.transformed_count:
        memcpy(irls.gradient.data(), design.gradient.data(), 8 * irls.size)
    else:
        project_gradient(model, irls.gradient.data())
    if weighting != UNWEIGHTED:
        project_gram(model)
    update_roughness(model)
    return 0


cdef inline Py_ssize_t factorise_system(IrlsState* irls) except -1 nogil:
    cdef CurveModel* model = <CurveModel*>irls
    if not model.is_banded:
        return factorise_hessian(irls)
    factorise_band(&model.band.factor, &model.band.gram, irls.lam, &model.band.penalty)
    return model.band.factor.rank


cdef inline void solve_system(CurveModel* model, double* x) noexcept nogil:
    if not model.is_banded:
        solve_cholesky(&model.irls.factor, x, model.irls.scratch.data())
        return
    memcpy(model.band.operand.data(), x, 8 * model.irls.size)
    solve_band(&model.band.factor, model.band.operand.data())
    memcpy(x, model.band.operand.data(), 8 * model.irls.size)


cdef inline int take_system_step(IrlsState* irls) except -1 nogil:
    cdef CurveModel* model = <CurveModel*>irls
    cdef Py_ssize_t i
    if not model.is_banded:
        return take_newton_step(irls)
    for i in range(irls.size):
        irls.step[i] = irls.gradient[i] - irls.lam * irls.scratch[i]
    solve_system(model, irls.step.data())
    add_scaled(irls.beta.data(), 1, irls.step.data(), irls.size)
    return 0


cdef inline StepSolver get_system_solver() noexcept nogil:
    return StepSolver(factorise_system, take_system_step)


cdef inline void update_sums(CurveModel* model) noexcept nogil:
    """Move the sums along the last step without the rows, which is exact if W is constant."""
    cdef IrlsState* irls = &model.irls
    cdef const double* product = irls.scratch.data()
    cdef Py_ssize_t i
    if model.is_banded:
        product = multiply_padded(&model.band, &model.band.gram, irls.step.data())
    for i in range(0 if model.is_banded else irls.size):
        irls.scratch[i] = dot(&irls.gram[i * irls.size], irls.step.data(), irls.size)
    for i in range(irls.size):
        irls.deviance -= irls.step[i] * (2 * irls.gradient[i] - product[i])
        irls.gradient[i] -= product[i]
    irls.deviance = max(irls.deviance, 0.0)
    update_roughness(model)


cdef inline Py_ssize_t get_rank(const CurveModel* model) noexcept nogil:
    return model.band.factor.rank if model.is_banded else model.irls.factor.rank


cdef inline double get_min_pivot(const CurveModel* model) noexcept nogil:
    return model.band.factor.min_pivot if model.is_banded else model.irls.factor.min_pivot


cdef inline double compute_hessian_log_determinant(const CurveModel* model) noexcept nogil:
    if model.is_banded:
        return compute_band_log_determinant(&model.band.factor)
    return compute_log_determinant(&model.irls.factor)


cdef inline int compute_root(CurveModel* model) except -1 nogil:
    """Write `root`: rows whose outer products sum to H⁻¹, as in `compute_inverse_root`."""
    cdef BandSystem* band = &model.band
    cdef Py_ssize_t k, size = model.irls.size
    if not model.is_banded:
        return compute_inverse_root(&model.irls.factor, &model.root, False)
    model.root.assign(size * size + BAND_PADDING, 0)
    for k in range(size):  # the rows after this one are still 0, and so pad it
        model.root[k * size + k] = sqrt(band.factor.lower.rows[4 * k])
        substitute_backwards(&band.factor, &model.root[k * size])
        check_interrupt(&model.design.work, size)
    return 0


cdef inline int compute_covariance_band(CurveModel* model) except -1 nogil:
    """Write the band of H⁻¹, as a covariance of alpha, to `matrix`."""
    cdef Py_ssize_t j, k, size = model.design.size, width = model.design.band_width
    cdef double* column = model.design.alpha_step.data()
    model.matrix.assign(size * width, 0)
    if model.is_banded:
        return invert_band(&model.band.factor, &model.band.coordinates, model.matrix.data())
    compute_root(model)
    for k in range(model.irls.factor.rank):
        expand_coefficients(model, &model.root[k * model.irls.size], column)
        for j in range(size):
            add_scaled(&model.matrix[j * width], column[j], column + j, min(width, size - j))
    return 0


cdef inline double compute_df(CurveModel* model) except? -1 nogil:
    """Return tr(H⁻¹ X'WX) for the current sums and factorisation."""
    cdef IrlsState* irls = &model.irls
    cdef double total = 0
    cdef Py_ssize_t k
    if irls.lam == 0:
        return get_rank(model)
    if model.is_banded:
        compute_covariance_band(model)
        for k in range(4 * model.design.size):
            total += (2 if k % 4 else 1) * model.matrix[k] * model.design.gram[k]
        return total
    compute_root(model)
    for k in range(irls.factor.rank):
        total += compute_quadratic_form(irls.gram.data(), &model.root[k * irls.size], irls.size)
    return total


cdef inline double compute_test_df(CurveModel* model, double df) except? -1 nogil:
    """tr(2F - FF) for the smoother F, after `compute_df`. It equals df - d df / d log(lam)."""
    cdef IrlsState* irls = &model.irls
    cdef Py_ssize_t i, j, k, size = irls.size
    cdef double total = 0, entry, lam = irls.lam, h = 0.01
    if lam == 0:
        return df
    if model.is_banded:  # by a five-point difference
        for k in range(4):
            j = k - 2 if k < 2 else k - 1
            irls.lam = lam * exp(j * h)
            factorise_system(irls)
            total += compute_df(model) * (8 * j if j * j == 1 else -0.5 * j) / (12 * h)
        irls.lam = lam
        factorise_system(irls)
        return df - min(total, 0.0)
    for k in range(irls.factor.rank):
        for i in range(size):
            irls.scratch[i] = dot(&irls.gram[i * size], &model.root[k * size], size)
        for j in range(irls.factor.rank):
            entry = dot(irls.scratch.data(), &model.root[j * size], size)
            total += entry * entry
    return 2 * df - total
