"""The quadratic model of an IRLS step under an elastic-net penalty, on some columns of X.

In the step d, it is `d'Hd / 2 - gradient'd + Σ l1 |beta + d| + Σ l2 (beta + d)² / 2`. The Hessian
H = X'WX is either a Gram matrix, or is applied through the dense or sparse columns. Column 0 is
the intercept's, which is eliminated by centring the others implicitly.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, dot


cdef struct QuadraticModel:
    Py_ssize_t size
    const int64_t* columns  # of X
    double* gram  # NULL if the next five fields define H
    Py_ssize_t row_count
    const double* values  # X', as a `KernelMatrix`
    const int64_t* indices
    const int64_t* starts
    const double* w
    double weight_sum  # H[0, 0]; 0 without an intercept
    vector[double] centre
    vector[double] curvature  # the diagonal of the centred H; 0 fixes a coefficient
    vector[double] beta, gradient, l1, l2
    Py_ssize_t column_cost, operation_count  # see `check_interrupt`


cdef struct Image:
    # Represents H d: as itself for a Gram matrix, and otherwise as W X d.
    vector[double] values
    double intercept_part  # (H d)[0]


cdef inline int clear_image(const QuadraticModel* model, Image* image) except -1 nogil:
    image.values.assign(model.size if model.gram != NULL else model.row_count, 0)
    image.intercept_part = 0
    return 0


cdef inline void add_to_image(
    const QuadraticModel* model, Image* image, Py_ssize_t k, double step
) noexcept nogil:
    """Add `step` to d[k]."""
    cdef Py_ssize_t i, j = model.columns[k]
    cdef double* target = image.values.data()
    cdef const double* column
    if step == 0:
        return
    image.intercept_part += step * model.centre[k] * model.weight_sum
    if model.gram != NULL:
        add_scaled(target, step, model.gram + k * model.size, model.size)
    elif model.starts == NULL:
        column = model.values + j * model.row_count
        for i in range(model.row_count):
            target[i] += step * model.w[i] * column[i]
    else:
        for i in range(model.starts[j], model.starts[j + 1]):
            target[model.indices[i]] += step * model.w[model.indices[i]] * model.values[i]


cdef inline double read_image(
    const QuadraticModel* model, const Image* image, Py_ssize_t k
) noexcept nogil:
    """Return entry k of the centred H times d."""
    cdef Py_ssize_t i, j = model.columns[k]
    cdef const double* source = image.values.const_data()
    cdef double product = 0
    if model.gram != NULL:
        product = source[k]
    elif model.starts == NULL:
        product = dot(model.values + j * model.row_count, source, model.row_count)
    else:
        for i in range(model.starts[j], model.starts[j + 1]):
            product += model.values[i] * source[model.indices[i]]
    return product - model.centre[k] * image.intercept_part


cdef inline double compute_diagonal(const QuadraticModel* model, Py_ssize_t k) noexcept nogil:
    """Return H[k, k], not centred."""
    cdef Py_ssize_t i, j = model.columns[k]
    cdef double total = 0
    if model.gram != NULL:
        return model.gram[k * model.size + k]
    if model.starts == NULL:
        for i in range(model.row_count):
            total += model.w[i] * model.values[j * model.row_count + i] ** 2
    else:
        for i in range(model.starts[j], model.starts[j + 1]):
            total += model.w[model.indices[i]] * model.values[i] ** 2
    return total


cdef inline int centre_columns(QuadraticModel* model) except -1 nogil:
    """Derive `weight_sum`, `centre` and `curvature` from H."""
    cdef Py_ssize_t k
    cdef double square, centred
    cdef Image image
    model.weight_sum = compute_diagonal(model, 0)
    model.centre.assign(model.size, 0)
    model.curvature.assign(model.size, 0)
    clear_image(model, &image)
    add_to_image(model, &image, 0, 1)
    for k in range(1, model.size):
        if model.weight_sum > 0:
            model.centre[k] = read_image(model, &image, k) / model.weight_sum
        square = compute_diagonal(model, k)
        centred = square - model.weight_sum * model.centre[k] ** 2
        if 1e-13 * square < centred < INFINITY:
            model.curvature[k] = centred
    return 0
