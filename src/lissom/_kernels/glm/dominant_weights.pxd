"""Weights so large that X'WX would lose the other rows to rounding.

If such rows are linearly independent, the fit interpolates them, and converges as their weights
grow. Capping each at `CAP_RATIO` times the other rows' total weight therefore changes the fit by
about the inverse of that ratio. The caller checks the independence.
"""

from libc.math cimport INFINITY
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

cdef enum:
    DOMINANCE_RATIO = 10_000  # of a dominant weight to the median, at least
    CAP_RATIO = 1_000_000


cdef struct DominantWeights:
    Py_ssize_t row_count
    double threshold  # weights above this are dominant
    double median, cap


cdef inline int find_dominant_weights(
    const double* y, const double* w, Py_ssize_t count, double w_max, DominantWeights* result
) except -1 nogil:
    """Among the rows with a positive weight and a y. `w_max` is their largest weight."""
    cdef vector[double] weights
    cdef Py_ssize_t i, small_count = 0
    cdef double weight
    result[0] = DominantWeights(0, INFINITY, 0, 0)
    for i in range(count if w != NULL else 0):
        small_count += (0 < w[i]) & (w[i] * <double>DOMINANCE_RATIO < w_max)
    if small_count == 0:
        return 0
    for i in range(count):
        if w[i] > 0 and y[i] == y[i]:
            weights.push_back(w[i])
    i = weights.size() // 2
    nth_element(weights.begin(), weights.begin() + i, weights.end())
    result.median, result.threshold = weights[i], weights[i] * <double>DOMINANCE_RATIO
    for weight in weights:
        if weight > result.threshold:
            result.row_count += 1
        else:
            result.cap += weight * <double>CAP_RATIO
    return 0
