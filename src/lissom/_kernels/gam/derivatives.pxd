"""The derivatives of a criterion in rho, with beta differentiated implicitly (Wood 2011).

The gradient is exact. The Hessian omits the entries of the inverse between different eliminated
levels, whose sum is of the order of 1 / level_count of the rest.
"""

from libc.math cimport exp
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, dot
from lissom._kernels.gam.arrow_matrix cimport (
    ArrowInverse,
    ArrowShape,
    compute_sandwich,
    get_diagonal_entry,
    multiply_arrow,
    solve_arrow,
)
from lissom._kernels.gam.criterion cimport Expansion, Trial, get_complexity_inverse
from lissom._kernels.gam.penalties cimport Penalties, add_penalty, sum_penalised


cdef struct ScoreDerivatives:
    vector[double] total  # the gradient, followed by the rows of the Hessian
    # Workspace. The score combines a misfit, and a complexity: log|H| - log|S|, or the df.
    vector[double] misfit, complexity  # laid out like `total`
    vector[double] lam, jacobian  # row j of `jacobian` is the derivative of beta in rho[j]
    vector[double] operand, product, matrix


cdef inline int compute_jacobian(
    const Expansion* expansion, const Trial* trial, ScoreDerivatives* out
) except -1 nogil:
    cdef const Penalties* penalties = &expansion.smoothing.penalties
    cdef Py_ssize_t i, j, size = expansion.smoothing.shape.size
    out.lam.resize(penalties.count)
    out.jacobian.resize(penalties.count * size)
    for j in range(penalties.count):
        out.lam[j] = exp(trial.rho[j])
        out.operand.assign(size, 0)
        add_penalty(&penalties.items[j], trial.rho[j], out.operand.data())
        for i in range(size):
            out.operand[i] *= -trial.beta[i]
        solve_arrow(
            &expansion.smoothing.shape, &trial.inverse, out.operand.data(), &out.jacobian[j * size]
        )
    return 0


cdef inline void add_linear_derivatives(
    const Expansion* expansion, const Trial* trial, ScoreDerivatives* out, double* target
) noexcept nogil:
    """Differentiate `out.operand @ beta`, and overwrite the operand."""
    cdef const Penalties* penalties = &expansion.smoothing.penalties
    cdef Py_ssize_t j, k, count = penalties.count, size = expansion.smoothing.shape.size
    cdef double cross
    for j in range(count):
        target[j] += dot(&out.jacobian[j * size], out.operand.data(), size)
    solve_arrow(&expansion.smoothing.shape, &trial.inverse, out.operand.data(), out.product.data())
    for j in range(count):
        for k in range(count):
            cross = sum_penalised(
                &penalties.items[j], out.lam[j], out.product.data(), &out.jacobian[k * size]
            )
            target[(j + 1) * count + k] -= cross
            target[(k + 1) * count + j] -= cross


cdef inline void differentiate_misfit(
    const Expansion* expansion, const Trial* trial, ScoreDerivatives* out
) noexcept nogil:
    """Of the deviance for GCV, and otherwise of the penalised deviance."""
    cdef const Penalties* penalties = &expansion.smoothing.penalties
    cdef const ArrowShape* shape = &expansion.smoothing.shape
    cdef const double* beta = trial.beta.const_data()
    cdef Py_ssize_t i, j, k, count = penalties.count, size = shape.size
    if not expansion.smoothing.is_gcv:
        for j in range(count):
            out.misfit[j] = sum_penalised(&penalties.items[j], out.lam[j], beta, beta)
            for k in range(count):
                out.misfit[(j + 1) * count + k] = 2 * sum_penalised(
                    &penalties.items[j], out.lam[j], beta, &out.jacobian[k * size]
                )
        return
    for i in range(size):
        out.operand[i] = -2 * trial.diagonal[i] * beta[i]
    add_linear_derivatives(expansion, trial, out, out.misfit.data())
    for j in range(count):
        multiply_arrow(
            shape, expansion.sums.gram.const_data(), &out.jacobian[j * size], out.product.data()
        )
        for k in range(count):
            out.misfit[(j + 1) * count + k] += 2 * dot(
                out.product.data(), &out.jacobian[k * size], size
            )


cdef inline int differentiate_complexity(
    const Expansion* expansion, const Trial* trial, ScoreDerivatives* out
) except -1 nogil:
    """At fixed weights."""
    cdef const Penalties* penalties = &expansion.smoothing.penalties
    cdef const ArrowShape* shape = &expansion.smoothing.shape
    cdef const ArrowInverse* inverse = get_complexity_inverse(expansion, trial)
    cdef const double* diagonal = trial.diagonal.const_data()
    cdef Py_ssize_t i, j, k, count = penalties.count
    cdef bint is_gcv = expansion.smoothing.is_gcv
    # 1. `matrix` is the derivative of log|H|, or of the df, in the total penalty.
    if is_gcv:
        compute_sandwich(shape, inverse, diagonal, &out.matrix)
        add_scaled(out.matrix.data(), -1, inverse.entries.const_data(), shape.entry_count)
    else:
        out.matrix = inverse.entries
    for i in range(shape.size):
        out.product[i] = get_diagonal_entry(shape, out.matrix.data(), i)
        if diagonal[i] > 0 and not is_gcv:
            out.product[i] -= 1 / diagonal[i]
    for j in range(count):
        out.complexity[j] = sum_penalised(&penalties.items[j], out.lam[j], out.product.data(), NULL)
    # 2. With diagonal penalties, each trace of four matrices is a sum of entrywise products.
    for i in range(shape.entry_count):
        out.matrix[i] *= (-2 if is_gcv else -1) * inverse.entries[i]
    for k in range(count):
        out.operand.assign(shape.size, 0)
        add_penalty(&penalties.items[k], trial.rho[k], out.operand.data())
        multiply_arrow(shape, out.matrix.data(), out.operand.data(), out.product.data())
        for i in range(0 if is_gcv else shape.size):
            if out.operand[i] > 0:
                out.product[i] += out.operand[i] / diagonal[i] / diagonal[i]
        for j in range(count):
            out.complexity[(j + 1) * count + k] = sum_penalised(
                &penalties.items[j], out.lam[j], out.product.data(), NULL
            )
    return 0


cdef inline void add_log_derivatives(
    double* target, double factor, const double* source, double value, Py_ssize_t count
) noexcept nogil:
    """Add the derivatives of `factor * log(f)`, given those of f and its `value`."""
    cdef Py_ssize_t j
    add_scaled(target, factor / value, source, count * (count + 1))
    for j in range(count):
        add_scaled(target + (j + 1) * count, -factor * (source[j] / value) / value, source, count)


cdef inline int compute_derivatives(
    const Expansion* expansion, const Trial* trial, ScoreDerivatives* out
) except -1 nogil:
    cdef Py_ssize_t j, count = expansion.smoothing.penalties.count, size = count * (count + 1)
    cdef double scale_df = expansion.scale_df
    cdef bint is_gcv = expansion.smoothing.is_gcv
    out.total.assign(size, 0)
    out.misfit = out.complexity = out.total
    out.product.resize(expansion.smoothing.shape.size)
    compute_jacobian(expansion, trial, out)
    differentiate_misfit(expansion, trial, out)
    differentiate_complexity(expansion, trial, out)
    if expansion.weight_gradient.size():
        out.operand = expansion.weight_gradient
        add_linear_derivatives(expansion, trial, out, out.complexity.data())
    cdef double* total = out.total.data()
    cdef double misfit = trial.deviance if is_gcv else trial.penalised_deviance
    if scale_df < 0:
        add_scaled(total, 1, out.misfit.data(), size)
    else:
        add_log_derivatives(
            total, scale_df, out.misfit.data(), misfit + expansion.deviance_floor, count
        )
    if is_gcv and scale_df >= 0:
        add_log_derivatives(total, -2 * scale_df, out.complexity.data(), trial.df - scale_df, count)
    else:
        add_scaled(total, 2 if is_gcv else 1, out.complexity.data(), size)
    # A function of exp(rho) has its gradient added to the diagonal of its Hessian.
    for j in range(count):
        total[(j + 1) * count + j] += total[j]
    return 0
