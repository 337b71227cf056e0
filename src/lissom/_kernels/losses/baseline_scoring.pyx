"""The terms of the score of a baseline. See `baseline_scoring.pyi` for the API."""

from libc.math cimport INFINITY, NAN, exp, log, sqrt
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport (
    Curve,
    Curves,
    check_interrupt,
    get_curve,
    get_weight,
    read_curves,
)
from lissom._kernels.enums cimport OK


cdef inline double get_y_range(const Curve* curve) noexcept nogil:
    return curve.stats.y_max - curve.stats.y_min or 1


cdef int average_ties(
    const Curve* curve, const double* values, vector[double]* means
) except -1 nogil:
    """Write the mean at each distinct x, over the range of y. Row order has no effect on it."""
    cdef double x = NAN, scale = 1 / get_y_range(curve)
    cdef Py_ssize_t i, count = 0
    means.clear()
    for i in range(curve.size):
        if get_weight(curve, i) > 0:
            if curve.x[i] != x:
                x, count = curve.x[i], 1
                means.push_back(scale * values[i])
            else:
                count += 1
                means[0][means.size() - 1] += (scale * values[i] - means.back()) / count
    return 0


def estimate_noise(rows, noise):
    cdef Curves curves = read_curves(rows)
    cdef double* out = get_writable_doubles(noise, curves.count)
    cdef vector[double] y
    cdef Curve curve
    cdef Py_ssize_t c, i, count, work = 0
    with nogil:
        for c in range(curves.count):
            curve, out[c] = get_curve(&curves, c), 0
            average_ties(&curve, curve.y, &y)
            count = <Py_ssize_t>y.size() - 2
            if curve.stats.status == OK and count > 0:
                for i in range(count):
                    y[i] = abs(y[i] - 2 * y[i + 1] + y[i + 2])
                nth_element(y.begin(), y.begin() + count // 2, y.begin() + count)
                out[c] = y[count // 2] / 1.65  # the median for standard normal noise
            check_interrupt(&work, curve.size)


cdef double compute_geometric_mean(const vector[double]& residuals, double floor) noexcept nogil:
    cdef double total = 0
    cdef size_t i
    for i in range(residuals.size()):
        total += log(abs(residuals[i]) + floor)
    return exp(total / residuals.size())


cdef double compute_end_excess(const vector[double]& residuals) noexcept nogil:
    """The running minima from the two ends exclude every peak, and meet at the least residual."""
    cdef double left = INFINITY, right = INFINITY, total = 0
    cdef Py_ssize_t low = 0, high = residuals.size() - 1
    while low <= high:
        left, right = min(left, residuals[low]), min(right, residuals[high])
        total += max(left, right, 0) ** 2
        if left > right:
            low += 1
        else:
            high -= 1
    return sqrt(total / residuals.size())


cdef double compute_depth(const vector[double]& residuals) noexcept nogil:
    cdef double total = 0
    cdef size_t i, count = 0
    for i in range(residuals.size()):
        total += min(residuals[i], 0) ** 2
        count += residuals[i] < 0
    return sqrt(total / count) if count else 0


cdef double compute_root_penalty(
    const Curve* curve, const double* residuals, const double* factors
) noexcept nogil:
    """By the normal equations, lam times the integral of g''² is the sum of w r g."""
    cdef double value, scale = 1 / get_y_range(curve), total = 0
    cdef Py_ssize_t i
    for i in range(curve.size):
        if get_weight(curve, i) > 0:
            value = scale * (curve.y[i] - curve.stats.y_min - residuals[i])
            total += get_weight(curve, i) * factors[i] * (scale * residuals[i]) * value
    return sqrt(max(total, 0) / curve.stats.w_sum)


def measure_baselines(rows, solution, floors, measures):
    cdef Curves curves = read_curves(rows)
    cdef const double* residuals = get_doubles(solution.residuals, curves.size)
    cdef const double* factors = get_doubles(solution.multipliers, curves.size)
    cdef const double* floor = get_doubles(floors, curves.count)
    cdef double* out = get_writable_doubles(measures, 4 * curves.count)
    cdef vector[double] means
    cdef Curve curve
    cdef Py_ssize_t c, work = 0
    with nogil:
        fill_array(out, 4 * curves.count, NAN)
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status == OK:
                average_ties(&curve, residuals + curve.start, &means)
                out[c] = compute_geometric_mean(means, floor[c])
                out[curves.count + c] = compute_end_excess(means)
                out[2 * curves.count + c] = compute_depth(means)
                out[3 * curves.count + c] = compute_root_penalty(
                    &curve, residuals + curve.start, factors + curve.start
                )
            check_interrupt(&work, 2 * curve.size)
