"""Polynomials on [0, 1], given as `order` coefficients from the constant up."""

from libc.math cimport fabs

cdef enum:
    MAX_ORDER = 32
    MAX_ROOT_STEPS = 100


cdef inline double evaluate_polynomial(
    const double* terms, int order, double t, int nu
) noexcept nogil:
    """The nu-th derivative at t, for nu <= 2."""
    cdef double total = 0
    cdef int k
    for k in range(order - 1, nu - 1, -1):
        total = total * t + terms[k] * (1 if nu == 0 else k if nu == 1 else k * (k - 1))
    return total


cdef inline double solve_monotone(
    const double* terms, int order, double level, double sign, double low, double high
) noexcept nogil:
    """The t in [low, high] nearest to `level`, where `sign` times the polynomial increases.

    Newton's method, which bisects whenever a step leaves the bracket.
    """
    cdef double low_excess = sign * (evaluate_polynomial(terms, order, low, 0) - level)
    cdef double excess = sign * (evaluate_polynomial(terms, order, high, 0) - level)
    if low_excess >= 0 or excess <= 0:
        return low if low_excess >= 0 else high
    cdef double step, t = low + (high - low) * (low_excess / (low_excess - excess))
    for _ in range(<int>MAX_ROOT_STEPS):
        excess = evaluate_polynomial(terms, order, t, 0) - level
        step = excess / evaluate_polynomial(terms, order, t, 1)
        if sign * excess < 0:
            low = t
        else:
            high = t
        if excess == 0 or fabs(step) < 1e-15 or high - low < 1e-15:
            break
        t = t - step if low < t - step < high else 0.5 * (low + high)
    return t


cdef inline int find_turning_points(const double* terms, int order, double* points) noexcept nogil:
    """Write 0, the ascending t at which the slope changes sign, and 1. Return their count.

    The slope is monotone between its own turning points, which bracket its roots.
    """
    cdef double slope[MAX_ORDER]
    cdef double brackets[MAX_ORDER + 1]
    cdef double left, right, variation = 0
    cdef int k, count = 1
    for k in range(1, order):
        slope[k - 1] = k * terms[k]
        variation += fabs(slope[k - 1]) if k > 1 else 0
    points[0], right = 0, slope[0]
    if variation > fabs(slope[0]):
        for k in range(1, find_turning_points(slope, order - 1, brackets)):
            left, right = right, evaluate_polynomial(slope, order - 1, brackets[k], 0)
            if (left < 0) != (right < 0):
                points[count] = solve_monotone(
                    slope, order - 1, 0, 1 if left < 0 else -1, brackets[k - 1], brackets[k]
                )
                count += 1
    points[count] = 1
    return count + 1
