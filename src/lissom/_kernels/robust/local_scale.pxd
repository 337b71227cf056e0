"""Robust weights from each studentised residual over a running scale.

One scale for a whole curve rejects real peaks, since the rows outside them determine it.
"""

from libc.math cimport fabs, sqrt

from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, maximum, minimum, store
from lissom._kernels.robust.bisquare cimport compute_median, compute_min_scale
from lissom._kernels.robust.workspace cimport WeightWorkspace, copy_to_duplicates, order_rows

cdef enum:
    MEDIAN_WINDOW = 11
    MAXIMUM_WINDOW = 9  # extends a peak's scale to its base
    BOUNDARY_ROWS = 2  # at each end, where a smoother is biased
    Y_MEDIAN_WINDOW = 5
    FULL_WEIGHT_SCALES = 5  # the weight is 1 up to this many scales, and 0 from twice as many

cdef extern from *:
    const double BOUNDARY_SCALE_FACTOR "2.5"
    const double REJECTED_SCALE_FACTOR "0.8"  # hysteresis, for rows that have the weight 0


cdef inline void filter_by_rank(
    const double* values, Py_ssize_t size, int window, int rank, double* out
) noexcept nogil:
    """The value in each window that `rank` others exceed. Windows stay inside the ends."""
    cdef Lanes members[MEDIAN_WINDOW]
    window = min(<Py_ssize_t>window, size)
    rank = min(rank, window // 2)
    cdef Py_ssize_t i, half = window // 2, last = size - window
    cdef int j, k
    for i from 0 <= i <= last by LANE_COUNT:
        for j in range(window):
            members[j] = load(values + i + j)
        for k in range(rank + 1):  # passes of a bubble sort
            for j in range(window - 1, k, -1):
                members[j - 1], members[j] = (
                    maximum(members[j - 1], members[j]), minimum(members[j], members[j - 1])
                )
        store(out + half + i, members[rank])
    for i in range(half):
        out[i] = out[half]
    for i in range(half + last + 1, size):
        out[i] = out[half + last]


cdef inline int estimate_scales(const Curve* curve, WeightWorkspace* space) except -1 nogil:
    """The running maximum of the running median of the residuals, at least their median."""
    cdef Py_ssize_t i, size = space.inlier_residuals.size()
    space.inlier_residuals.resize(size + LANE_COUNT)
    space.medians.resize(size + LANE_COUNT)
    space.scales.resize(size + LANE_COUNT)
    cdef double* residuals = space.inlier_residuals.data()
    cdef double* scales = space.scales.data()
    filter_by_rank(residuals, size, MEDIAN_WINDOW, MEDIAN_WINDOW // 2, space.medians.data())
    filter_by_rank(space.medians.data(), size, MAXIMUM_WINDOW, 0, scales)
    cdef double min_scale = max(compute_median(residuals, size, size), compute_min_scale(curve))
    for i in range(size):
        scales[i] = max(scales[i], min_scale)
        if i < BOUNDARY_ROWS or i >= size - BOUNDARY_ROWS:
            scales[i] *= BOUNDARY_SCALE_FACTOR
    return 0


cdef inline int propose_local_scale_weights(
    const Curve* curve, WeightWorkspace* space
) except -1 nogil:
    cdef Py_ssize_t i, row, left, right, inlier_index = -1, size = order_rows(curve, space)
    cdef double variance, complement, scale, low, high, residual, excess
    cdef double mean_weight = curve.stats.w_sum / curve.stats.n
    space.residuals.resize(size)
    space.inlier_residuals.clear()
    space.inlier_y.clear()
    for i in range(size):
        # The leave-one-out error over its standard deviation, for rows with or without weight.
        row = space.rows[i]
        variance = get_weight(curve, row) * space.variances[row]
        complement = max(1 - space.weights[row] * variance, 1e-9)
        space.residuals[i] = fabs(curve.y[row] - space.values[row]) * sqrt(
            get_weight(curve, row) / mean_weight / (complement * (complement + variance))
        )
        if space.weights[row] > 0:
            space.inlier_residuals.push_back(space.residuals[i])
            space.inlier_y.push_back(curve.y[row])
    cdef Py_ssize_t last_inlier = space.inlier_residuals.size() - 1
    estimate_scales(curve, space)
    space.inlier_y.resize(last_inlier + 1 + LANE_COUNT)
    filter_by_rank(
        space.inlier_y.data(), last_inlier + 1, Y_MEDIAN_WINDOW, Y_MEDIAN_WINDOW // 2,
        space.medians.data(),
    )
    for i in range(size):
        row = space.rows[i]
        inlier_index += space.weights[row] > 0
        left, right = max(inlier_index, 0), min(inlier_index + 1, last_inlier)
        if space.weights[row] > 0:
            scale, low, high = space.scales[left], space.medians[left], space.medians[left]
        else:  # a rejected row is compared with the inliers before and after it
            scale = REJECTED_SCALE_FACTOR * min(space.scales[left], space.scales[right])
            low = min(space.inlier_y[left], space.inlier_y[right])
            high = max(space.inlier_y[left], space.inlier_y[right])
        # Where y is locally monotone, a large residual is the fit's bias and not an outlier.
        residual = min(space.residuals[i], max(low - curve.y[row], curve.y[row] - high))
        excess = min(max(residual / (FULL_WEIGHT_SCALES * scale) - 1, 0.0), 1.0)
        space.proposed[row] = (1 - excess * excess) ** 2
    copy_to_duplicates(space)
    return 0
