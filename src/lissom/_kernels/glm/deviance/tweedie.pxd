"""The Tweedie deviance under the log link, with variance `scale * mean**theta / w`.

For 1 < theta < 2, y is the sum of a Poisson number of gamma variables. The density is a series
over that number (Dunn and Smyth 2005).
"""

from libc.math cimport M_PI, log

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    get_lane,
    load,
    maximum,
    minimum,
    reduce_sum,
    set_lane,
    store,
    where,
)
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.glm.deviance.terms cimport (
    LOG_LINK,
    DevianceTerms,
    FamilyKernel,
    ThetaRange,
    ThetaTable,
    compute_clipped_log,
    make_theta_kernel,
)
from lissom._kernels.glm.gamma_functions cimport compute_log_gamma

cdef enum:
    LOG_SERIES_TOLERANCE = -26  # of a term, relative to the central one


cdef inline DevianceTerms compute_tweedie_terms(
    Lanes y, Lanes eta, double theta, double scale
) noexcept nogil:
    cdef double a = theta - 1, b = 2 - theta
    cdef Lanes clipped = maximum(-300, minimum(300, eta))
    cdef Lanes expected = simd_exp(b * clipped), product = y * simd_exp(-a * clipped)
    cdef Lanes power = where(y > 0, simd_exp(b * compute_clipped_log(y)), 0)
    return DevianceTerms(
        (product - power) * (2 / a) + (expected - power) * (2 / b),
        product - expected,
        a * product + b * expected,
        expected,
        b * b * expected - a * a * product,
    )


cdef inline Lanes get_counts(Py_ssize_t index) noexcept nogil:
    """The numbers of gamma variables at the entries of the table from `index` on."""
    cdef double offsets[LANE_COUNT]
    cdef int k
    for k in range(LANE_COUNT):
        offsets[k] = k + 1
    return load(offsets) + <double>index


cdef inline void extend_table(ThetaTable* table, Py_ssize_t size, double shape) noexcept nogil:
    """Tabulate the part of each term's logarithm that does not depend on the row."""
    cdef Py_ssize_t index
    cdef Lanes counts
    while <Py_ssize_t>table.values.size() < size:
        index = table.values.size()
        counts = get_counts(index)
        table.values.resize(index + LANE_COUNT)
        store(
            &table.values[index],
            counts * (shape * log(shape))
            - compute_log_gamma(counts + 1) - compute_log_gamma(counts * shape),
        )


cdef inline double sum_series(
    double rate, double slope, double shape, ThetaTable* table, double* log_unit
) noexcept nogil:
    """Sum outwards from the largest terms, which are near `rate`, in units of exp(`log_unit`)."""
    cdef Py_ssize_t centre = max(<Py_ssize_t>rate - 1, 0), index, direction
    cdef Lanes total = 0, exponents
    extend_table(table, centre + 2, shape)
    log_unit[0] = max(table.values[centre], table.values[centre + 1] + slope) + (centre + 1) * slope
    centre -= centre % LANE_COUNT
    for direction in range(1, -2, -2):
        index = centre if direction > 0 else centre - LANE_COUNT
        while index >= 0:
            extend_table(table, index + LANE_COUNT, shape)
            exponents = load(&table.values[index]) + get_counts(index) * slope - log_unit[0]
            total += simd_exp(exponents)
            if not get_lane(exponents, LANE_COUNT - 1 if direction > 0 else 0) > <double>(
                LOG_SERIES_TOLERANCE
            ) and index != centre:
                break
            index += direction * LANE_COUNT
    return reduce_sum(total)


cdef inline Lanes compute_tweedie_saturated(
    Lanes y, Lanes w, double theta, double scale, ThetaTable* table
) noexcept nogil:
    cdef double a = theta - 1, b = 2 - theta, u = theta * (theta - 3), log_unit
    cdef Lanes log_y = compute_clipped_log(y)
    # The mean number of gamma variables, and the squared coefficient of variation.
    cdef Lanes log_rate = b * log_y + compute_clipped_log(w * (1 / (scale * b)))
    cdef Lanes rate = simd_exp(log_rate)
    cdef Lanes dispersion = 1 / (b * rate)
    # log(y * density), by the saddlepoint expansion. Where that errs by over 3e-8, by the series.
    cdef Lanes log_density = 0.5 * (log_rate + log(b / (2 * M_PI))) + dispersion * (
        u / 24 - dispersion * (u * (u + 2) / 48)
    )
    cdef Lanes sums = 1
    cdef double row_rate
    cdef int k
    for k in range(LANE_COUNT):
        row_rate = get_lane(rate, k)
        if get_lane(y, k) > 0 and row_rate < max(50 / b, 1.2 / a):
            set_lane(
                &sums, k, sum_series(row_rate, get_lane(log_rate, k) / a, b / a, table, &log_unit)
            )
            set_lane(&log_density, k, log_unit - row_rate / a)
    return where(y > 0, 2 * (log_y - log_density - simd_log(sums)), 0)


cdef inline FamilyKernel get_tweedie_kernel() noexcept nogil:
    cdef ThetaRange theta_range = ThetaRange(1.01, 1.5, 1.99, 1, 2)
    return make_theta_kernel(
        LOG_LINK, compute_tweedie_terms, compute_tweedie_saturated, theta_range
    )
