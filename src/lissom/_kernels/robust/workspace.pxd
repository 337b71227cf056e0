"""The arguments and buffers of a weight function, and the row order of running statistics."""

from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, get_weight

cdef enum:
    TIE_INTERLEAVE_LENGTH = 5  # tied rows in one ascending run


cdef struct WeightWorkspace:
    # For each row of one curve: the fit, its leverage per unit of weight, and the robust weight.
    const double* values
    const double* variances
    double* weights
    vector[double] proposed  # the output, initially equal to `weights`
    # The rows of distinct (x, y), in an order that is independent of the input order.
    vector[Py_ssize_t] rows
    vector[pair[Py_ssize_t, Py_ssize_t]] duplicates  # (row, an equal row in `rows`)
    vector[pair[double, Py_ssize_t]] ties  # (y, row) at one x
    vector[double] residuals, inlier_residuals, inlier_y, medians, scales


cdef inline int append_ties(WeightWorkspace* space) except -1 nogil:
    """Interleave the ranks of tied rows, so that outliers among them are not adjacent."""
    cdef pair[double, Py_ssize_t]* ties = space.ties.data()
    cdef Py_ssize_t i, first, size = 0
    sort(space.ties.begin(), space.ties.end())
    for i in range(<Py_ssize_t>space.ties.size()):
        if size and ties[i].first == ties[size - 1].first:
            space.duplicates.push_back(
                pair[Py_ssize_t, Py_ssize_t](ties[i].second, ties[size - 1].second)
            )
        else:
            ties[size] = ties[i]
            size += 1
    cdef Py_ssize_t stride = (size + TIE_INTERLEAVE_LENGTH - 1) // TIE_INTERLEAVE_LENGTH
    for first in range(stride):
        for i from first <= i < size by stride:
            space.rows.push_back(ties[i].second)
    space.ties.clear()
    return 0


cdef inline Py_ssize_t order_rows(const Curve* curve, WeightWorkspace* space) except -1 nogil:
    """Write `space.rows` and `space.duplicates`, and return the size of `space.rows`."""
    cdef Py_ssize_t i
    cdef bint is_tied
    space.rows.clear()
    space.duplicates.clear()
    for i in range(curve.size):
        is_tied = i + 1 < curve.size and curve.x[i + 1] == curve.x[i]
        if get_weight(curve, i) > 0:
            if is_tied or not space.ties.empty():
                space.ties.push_back(pair[double, Py_ssize_t](curve.y[i], i))
            else:
                space.rows.push_back(i)
        if not is_tied and not space.ties.empty():
            append_ties(space)
    return space.rows.size()


cdef inline void copy_to_duplicates(WeightWorkspace* space) noexcept nogil:
    cdef size_t i
    for i in range(space.duplicates.size()):
        space.proposed[space.duplicates[i].first] = space.proposed[space.duplicates[i].second]
