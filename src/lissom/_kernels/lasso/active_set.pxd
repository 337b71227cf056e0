"""The Cholesky factor of the active set's Gram matrix, updated as columns enter and leave."""

from libc.math cimport hypot, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport add_scaled, dot


cdef struct ActiveSet:
    vector[Py_ssize_t] indices
    vector[vector[double]] rows  # of the upper triangular factor, with their leading zeros


cdef inline void substitute_forward(const ActiveSet* active, double* b) noexcept nogil:
    cdef Py_ssize_t k, size = active.indices.size()
    cdef const double* row
    for k in range(size):
        row = active.rows[k].const_data()
        b[k] /= row[k]
        add_scaled(b + k + 1, -b[k], row + k + 1, size - k - 1)


cdef inline void substitute_backward(const ActiveSet* active, double* b) noexcept nogil:
    cdef Py_ssize_t k, size = active.indices.size()
    cdef const double* row
    for k in range(size - 1, -1, -1):
        row = active.rows[k].const_data()
        b[k] = (b[k] - dot(row + k + 1, b + k + 1, size - k - 1)) / row[k]


cdef inline void solve_active(const ActiveSet* active, double* b) noexcept nogil:
    substitute_forward(active, b)
    substitute_backward(active, b)


cdef inline int add_column(
    ActiveSet* active, Py_ssize_t column_index, const double* products
) except -1 nogil:
    """Append a column. A diagonal shift of 1e-13 keeps the factor of collinear columns regular."""
    cdef Py_ssize_t k, size = active.indices.size()
    cdef vector[double] column
    column.resize(size + 1)
    for k in range(size):
        column[k] = products[active.indices[k]]
    substitute_forward(active, column.data())
    cdef double pivot = products[column_index] - dot(column.data(), column.data(), size)
    column[size] = sqrt(max(pivot, 0.0) + 1e-13 * products[column_index])
    active.indices.push_back(column_index)
    active.rows.resize(size + 1)
    active.rows[size].assign(size, 0)
    for k in range(size + 1):
        active.rows[k].push_back(column[k])
    return 0


cdef inline int remove_column(ActiveSet* active, Py_ssize_t index) except -1 nogil:
    """Delete column `index`, and restore the triangular form by Givens rotations."""
    cdef Py_ssize_t i, k, size = active.indices.size() - 1
    cdef double norm, cosine, sine, upper_value
    cdef double* upper
    cdef double* lower
    active.indices.erase(active.indices.begin() + index)
    for k in range(size + 1):
        active.rows[k].erase(active.rows[k].begin() + index)
    for k in range(index, size):
        upper, lower = active.rows[k].data(), active.rows[k + 1].data()
        norm = hypot(upper[k], lower[k])
        cosine, sine = upper[k] / norm, lower[k] / norm
        for i in range(k, size):
            upper_value = upper[i]
            upper[i] = cosine * upper_value + sine * lower[i]
            lower[i] = cosine * lower[i] - sine * upper_value
    active.rows.pop_back()
    return 0
