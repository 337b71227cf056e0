"""REML, ML, GCV and UBRE near a fit, as functions of rho = log(lam) (Wood 2011).

The deviance is replaced by its quadratic expansion in beta, so no pass over the rows is needed.
For least squares that is exact. Otherwise the dependence of the weights on beta enters to first
order, as `weight_gradient`, which makes the gradient exact at the fit. Scores are on the scale of
-2 log L. H is the penalised Hessian, and S the total penalty.
"""

from libc.math cimport INFINITY, log
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.gam.arrow_matrix cimport (
    ArrowInverse,
    ArrowShape,
    get_diagonal_entry,
    invert_arrow,
    multiply_arrow,
    solve_arrow,
)
from lissom._kernels.gam.linear_algebra cimport LogProduct, multiply_product
from lissom._kernels.gam.penalties cimport Penalties, compute_diagonal
from lissom._kernels.gam.row_passes cimport WorkingSums


cdef struct Trial:
    # The penalised fit of the expansion at one rho.
    vector[double] rho, diagonal, beta  # `diagonal` is that of S
    ArrowInverse inverse  # of H
    ArrowInverse second_inverse  # see `get_complexity_inverse`
    double score, deviance, penalised_deviance
    double log_determinant  # log|H| - log|S|
    double df


cdef struct Smoothing:
    # What all the expansions of one response share.
    ArrowShape shape
    Penalties penalties
    bint is_gcv, is_ml  # if neither, the criterion is REML
    Py_ssize_t aliased_count
    # Workspace.
    Trial candidate
    vector[double] residual, step
    Py_ssize_t work


cdef struct Expansion:
    Smoothing* smoothing
    vector[double] beta  # the centre
    WorkingSums sums  # at beta, with the fixed penalty counted as part of the deviance
    double deviance_floor  # smaller deviances are rounding error
    double scale_df  # the degrees of freedom of the scale; negative if the scale is known
    # The gradient in beta, through the weights, of the df for GCV and else of log|H|; or empty.
    vector[double] weight_gradient
    const double* df_gram  # X'WX for the df if it is not that of `sums`, or else NULL


cdef inline const ArrowInverse* get_df_inverse(
    const Expansion* expansion, const Trial* trial
) noexcept nogil:
    return &trial.inverse if expansion.df_gram == NULL else &trial.second_inverse


cdef inline const ArrowInverse* get_complexity_inverse(
    const Expansion* expansion, const Trial* trial
) noexcept nogil:
    """Return the inverse that defines GCV's df, or the log determinant.

    ML integrates over the penalised coefficients only, so its H has only their columns.
    """
    if expansion.smoothing.is_ml:
        return &trial.second_inverse
    return get_df_inverse(expansion, trial)


cdef inline double get_shrinkage(
    const Smoothing* smoothing, const Trial* trial, Py_ssize_t index
) noexcept nogil:
    """Return 1 minus the edf of a coefficient."""
    cdef const double* inverse = trial.inverse.entries.const_data()
    return trial.diagonal[index] * get_diagonal_entry(&smoothing.shape, inverse, index)


cdef inline int invert_hessian(const Expansion* expansion, Trial* trial) except -1 nogil:
    """The part of a trial at `trial.rho` that does not depend on y."""
    cdef Smoothing* smoothing = expansion.smoothing
    cdef const ArrowShape* shape = &smoothing.shape
    cdef const char* is_penalised = smoothing.penalties.is_penalised.data()
    cdef const double* gram = expansion.sums.gram.const_data()
    cdef LogProduct determinant = LogProduct(0, 1)
    cdef Py_ssize_t i
    compute_diagonal(&smoothing.penalties, trial.rho.data(), &trial.diagonal)
    cdef const double* diagonal = trial.diagonal.data()
    invert_arrow(shape, gram, diagonal, NULL, &trial.inverse)
    if smoothing.is_ml:
        invert_arrow(shape, gram, diagonal, is_penalised, &trial.second_inverse)
    elif expansion.df_gram != NULL:
        invert_arrow(shape, expansion.df_gram, diagonal, NULL, &trial.second_inverse)
    for i in range(shape.size):
        if is_penalised[i]:
            multiply_product(&determinant, diagonal[i])
    trial.log_determinant = (
        trial.second_inverse.log_determinant if smoothing.is_ml else trial.inverse.log_determinant
    ) - (determinant.logarithm + log(determinant.factor))
    return check_interrupt(&smoothing.work, shape.entry_count * (8 + shape.dense_size) // 32)


cdef inline int solve_trial(const Expansion* expansion, Trial* trial) except -1 nogil:
    """Complete a trial after `invert_hessian`."""
    cdef Smoothing* smoothing = expansion.smoothing
    cdef const ArrowShape* shape = &smoothing.shape
    cdef const double* gradient = expansion.sums.gradient.const_data()
    cdef const double* diagonal = trial.diagonal.data()
    cdef double* residual = smoothing.residual.data()
    cdef double* step = smoothing.step.data()
    cdef const double* df_inverse = get_df_inverse(expansion, trial).entries.const_data()
    cdef double reduction = 0, penalty = 0, shrinkage = 0
    cdef Py_ssize_t i
    for i in range(shape.size):
        residual[i] = gradient[i] - diagonal[i] * expansion.beta[i]
    solve_arrow(shape, &trial.inverse, residual, step)
    multiply_arrow(shape, expansion.sums.gram.const_data(), step, residual)
    trial.beta.resize(shape.size)
    for i in range(shape.size):
        trial.beta[i] = expansion.beta[i] + step[i]
        reduction += step[i] * (2 * gradient[i] - residual[i])
        penalty += diagonal[i] * trial.beta[i] * trial.beta[i]
        shrinkage += diagonal[i] * get_diagonal_entry(shape, df_inverse, i)
    trial.deviance = max(expansion.sums.deviance - reduction, 0.0)
    trial.penalised_deviance = trial.deviance + penalty
    trial.df = shape.size - smoothing.aliased_count - shrinkage
    score_trial(expansion, trial)
    return 0


cdef inline int evaluate_trial(const Expansion* expansion, Trial* trial) except -1 nogil:
    """Fit at `trial.rho`. The score is NaN if H is not positive definite."""
    invert_hessian(expansion, trial)
    return solve_trial(expansion, trial)


cdef inline double compute_weight_correction(
    const Expansion* expansion, const Trial* trial
) noexcept nogil:
    cdef double correction = 0
    cdef size_t i
    for i in range(expansion.weight_gradient.size()):
        correction += expansion.weight_gradient[i] * (trial.beta[i] - expansion.beta[i])
    return correction


cdef inline void score_trial(const Expansion* expansion, Trial* trial) noexcept nogil:
    """Score a trial whose df does not yet include the effect of `weight_gradient`."""
    cdef double correction = compute_weight_correction(expansion, trial)
    cdef double scale_df = expansion.scale_df, floor = expansion.deviance_floor
    if not expansion.smoothing.is_gcv:
        trial.score = trial.log_determinant + correction + (
            trial.penalised_deviance if scale_df < 0
            else scale_df * log(trial.penalised_deviance + floor)
        )
        return
    trial.df += correction
    if scale_df < 0:  # UBRE
        trial.score = trial.deviance + 2 * trial.df
    elif scale_df - trial.df > 1e-6:  # n log(GCV)
        trial.score = scale_df * (log(trial.deviance + floor) - 2 * log(scale_df - trial.df))
    else:
        trial.score = INFINITY
