"""The log-gamma function and its derivatives in lanes, by recurrence and Stirling's series.

Likelihoods use the remainder of that series where its leading terms would cancel.
"""

from lissom._kernels.core.simd cimport Lanes, any_lane, where
from lissom._kernels.core.simd_math cimport simd_log, simd_log1p


cdef struct Derivatives:
    Lanes first, second


cdef struct GammaFunctions:
    Lanes log_gamma, divisor  # lgamma(x) is log_gamma - log(divisor)
    Lanes digamma, trigamma, tetragamma


cdef inline Lanes compute_stirling_series(Lanes r) noexcept nogil:
    """`compute_stirling_remainder` at 1 / r, which must be 8 or more."""
    cdef Lanes s = r * r
    return r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680 - s * (
        1.0 / 1188 - s * (691.0 / 360360)
    )))))


cdef inline Derivatives compute_polygamma_series(Lanes r) noexcept nogil:
    """digamma(x) - log(x) and trigamma(x) - 1/x, at x = 1 / r of 8 or more."""
    cdef Lanes s = r * r
    return Derivatives(
        -0.5 * r - s * (
            1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s * (1.0 / 240 - s * (1.0 / 132))))
        ),
        s * (0.5 + r * (1.0 / 6 - s * (1.0 / 30 - s * (1.0 / 42 - s * (1.0 / 30))))),
    )


cdef inline Lanes compute_stirling_remainder(Lanes x) noexcept nogil:
    """lgamma(x) - (x - 1/2) log(x) + x - log(2 pi)/2."""
    if not any_lane(x < 8):
        return compute_stirling_series(1 / x)
    cdef Lanes small = where(x < 8, x, 1), product = 1
    cdef int k
    for k in range(1, 8):
        product *= small + k
    cdef Lanes shift = (
        (small + 7.5) * simd_log(small + 8) - (small + 0.5) * simd_log(small)
        - simd_log(product) - 8
    )
    return compute_stirling_series(1 / where(x < 8, x + 8, x)) + where(x < 8, shift, 0)


cdef inline Derivatives compute_polygamma_remainders(Lanes x) noexcept nogil:
    """digamma(x) - log(x + 8) and trigamma(x) - 1/x."""
    cdef Lanes r = 1 / (x + 8), a, b, inverse_product
    cdef Derivatives remainders = compute_polygamma_series(r)
    cdef int k
    for k in range(0, 8, 2):
        a, b = x + k, x + (k + 1)
        inverse_product = 1 / (a * b)
        a, b = a * inverse_product, b * inverse_product
        remainders.first -= a + b
        remainders.second += a * a + b * b - (8 * r * b if k == 0 else 0 * r)
    return remainders


cdef inline Derivatives differentiate_stirling_remainder(Lanes x) noexcept nogil:
    """In log(x)."""
    cdef Derivatives remainders = compute_polygamma_remainders(x)
    cdef Lanes first = x * (remainders.first + simd_log1p(8 / x)) + 0.5
    return Derivatives(first, first + x * x * remainders.second - 0.5)


cdef inline GammaFunctions compute_gamma_functions(Lanes x) noexcept nogil:
    """For x from 1e-90 to 1e18, with one division for the eight steps of the recurrence."""
    cdef Lanes shifted = x + 8, pair_sum = 2 * x + 7
    cdef Lanes products[4]  # (x + k) (x + 7 - k)
    cdef int k
    for k in range(4):
        products[k] = x * (x + 7) + k * (7 - k)
    cdef Lanes outer = products[0] * products[3], inner = products[1] * products[2]
    cdef Lanes inverse = 1 / (outer * inner * shifted), log_shifted = simd_log(shifted)
    cdef Lanes r = inverse * outer * inner, reciprocal, total
    cdef Lanes s = r * r
    cdef Derivatives series = compute_polygamma_series(r)
    cdef GammaFunctions result = GammaFunctions(
        (x + 7.5) * log_shifted - shifted + 0.9189385332046728 + compute_stirling_series(r),
        outer * inner,
        log_shifted + series.first,
        r + series.second,
        -s * (1 + r + s * (0.5 - s * (1.0 / 6 - s * (1.0 / 6 - s * 0.3)))),
    )
    inverse *= shifted
    for k in range(4):
        reciprocal = inverse * (inner if k == 0 or k == 3 else outer) * products[3 - k]
        total = pair_sum * reciprocal
        result.digamma -= total
        result.trigamma += total * total - 2 * reciprocal
        result.tetragamma -= 2 * total * (total * total - 3 * reciprocal)
    return result


cdef inline Lanes compute_log_gamma(Lanes x) noexcept nogil:
    cdef GammaFunctions functions = compute_gamma_functions(x)
    return functions.log_gamma - simd_log(functions.divisor)
