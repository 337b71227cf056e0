"""The REML estimate of the gamma family's scale."""

from libc.math cimport exp, fabs, log

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, reduce_sum, where
from lissom._kernels.glm.gamma_functions cimport (
    Derivatives,
    compute_stirling_remainder,
    differentiate_stirling_remainder,
)
from lissom._kernels.glm.response_rows cimport ResponseRows, load_weights


cdef struct Misfit:
    double score  # the terms of -2 log REML other than log|H| - log|S|, up to a constant
    double scale


cdef inline Misfit estimate_gamma_scale(
    const ResponseRows* rows, double row_count, double penalised_deviance, double residual_df,
    double* log_ratio,
) noexcept nogil:
    """Minimise the terms of REML that contain the scale (Wood 2011), up to a constant.

    They are D/scale + residual_df log(scale) + 2 sum(stirling_remainder(w/scale)), which is
    convex in log(scale). `log_ratio` is log(scale/D): a starting value, then the result.
    """
    cdef Lanes value, first, second, weights, shape, multiplicity
    cdef Derivatives derivatives
    cdef double score = 0, slope, step, scale, scaled_deviance
    cdef Py_ssize_t i
    for _ in range(100):
        scaled_deviance = exp(-log_ratio[0])
        scale = penalised_deviance / scaled_deviance
        value = first = second = 0
        for i from 0 <= i < (1 if rows.w == NULL else rows.count) by LANE_COUNT:
            weights, multiplicity = 1, row_count / LANE_COUNT
            if rows.w != NULL:
                weights = load_weights(rows, i)
                multiplicity = where(weights > 0, 1, 0)
            shape = where(weights > 0, weights * (1 / scale), 8)
            shape = where(shape < 1e100, where(shape > 1e-100, shape, 1e-100), 1e100)
            derivatives = differentiate_stirling_remainder(shape)
            value += multiplicity * compute_stirling_remainder(shape)
            first += multiplicity * derivatives.first
            second += multiplicity * derivatives.second
        slope = residual_df - scaled_deviance - 2 * reduce_sum(first)
        step = min(max(-slope / (scaled_deviance + 2 * reduce_sum(second)), -1.0), 1.0)
        score = scaled_deviance + residual_df * log(scale) + 2 * reduce_sum(value)
        score += 0.5 * slope * step
        log_ratio[0] += step
        if not fabs(step) > 3e-4:
            break
    return Misfit(score, penalised_deviance * exp(log_ratio[0]))
