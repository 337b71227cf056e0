"""The terms of REML that depend on theta and on the scale, for both curves and GAMs.

Scores are on the scale of -2 log L. Arrays of eta include the offset.
"""

from libc.math cimport INFINITY, NAN, exp, log, pow
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    maximum,
    reduce_max,
    reduce_sum,
    where,
)
from lissom._kernels.glm.deviance.terms cimport IDENTITY_LINK, LOGIT_LINK, ThetaTable
from lissom._kernels.glm.families cimport (
    COUNT_DEVIANCE,
    NOT_INLINED,
    Likelihood,
    is_location_family,
    read_likelihood,
)
from lissom._kernels.glm.gamma_scale cimport Misfit, estimate_gamma_scale
from lissom._kernels.glm.response_rows cimport ResponseRows, load_used, load_weights

cdef enum:
    MAX_MEAN_RATIO = 20  # a mean above this multiple of the largest count has diverged
    LARGE_COUNT = 1000  # above this, Poisson weights overstate a negative binomial's information


cdef struct Dispersion:
    ResponseRows rows
    Py_ssize_t unpenalised_count  # of coefficients; 0 for maximum likelihood
    double row_count, weight_sum, y_max  # y_max is of |y|
    double informative_weight  # of the rows whose y is not at the boundary
    double log_scale_ratio  # see `estimate_gamma_scale`
    vector[double] counts, tallies  # 0 to y_max and their total weights; or empty
    ThetaTable table
    double table_theta
    double saturated_score, saturated_scale  # the last sum, which was at `table_theta`


cdef inline bint has_count_theta(const Likelihood& likelihood) noexcept nogil:
    """Whether theta is a negative binomial's under the log link: see `count_theta.pxd`."""
    return likelihood.has_theta and likelihood.inlined == COUNT_DEVIANCE


cdef inline double compute_median(vector[double]* values) noexcept nogil:
    cdef Py_ssize_t middle = values.size() // 2
    nth_element(values.begin(), values.begin() + middle, values.end())
    return values[0][middle]


cdef inline int initialise_location(
    const Dispersion* dispersion, Likelihood* likelihood
) except -1 nogil:
    """Start at the median of y, with the median of its nonzero squared deviations as the scale."""
    cdef const ResponseRows* rows = &dispersion.rows
    cdef vector[double] values, squares
    cdef double value, median
    cdef Py_ssize_t i
    for i in range(rows.count):
        if rows.y[i] == rows.y[i] and (rows.w == NULL or rows.w[i] > 0):
            values.push_back(rows.y[i])
    median = 0 if values.empty() else compute_median(&values)
    for value in values:
        if value != median:
            squares.push_back((value - median) * (value - median))
    if likelihood.link == IDENTITY_LINK or median > 0:
        likelihood.typical_mean = median
    likelihood.scale = 0 if squares.empty() else compute_median(&squares)
    return 0


cdef inline double clip_scale(
    const Dispersion* dispersion, const Likelihood& likelihood
) noexcept nogil:
    """Below the lower limit the deviance is rounding error, which would drive the scale to 0."""
    if is_location_family(likelihood):
        return max(likelihood.scale, 1e-26 * dispersion.y_max * dispersion.y_max, 1e-290)
    cdef double typical = get_typical_power_scale(dispersion, likelihood)
    return min(max(likelihood.scale, 1e-11 * typical), 1e13 * typical)


cdef inline double get_typical_power_scale(
    const Dispersion* dispersion, const Likelihood& likelihood
) noexcept nogil:
    """The Tweedie scale at which a typical row has a coefficient of variation of 1."""
    cdef double mean_weight = dispersion.weight_sum / dispersion.row_count
    return mean_weight * pow(likelihood.typical_mean, 2 - likelihood.theta)


cdef inline int tally_counts(Dispersion* dispersion) except -1 nogil:
    """If y has few distinct integers, sums that do not depend on the means can run over those."""
    cdef const ResponseRows* rows = &dispersion.rows
    cdef Py_ssize_t i, count
    cdef double w
    dispersion.tallies.assign(<Py_ssize_t>dispersion.y_max + 1, 0)
    for i in range(rows.count):
        w = 1 if rows.w == NULL else rows.w[i]
        if w > 0 and rows.y[i] >= 0:
            count = <Py_ssize_t>rows.y[i]
            if count != rows.y[i]:
                dispersion.tallies.clear()
                return 0
            dispersion.tallies[count] += w
    while dispersion.counts.size() < dispersion.tallies.size():
        dispersion.counts.push_back(dispersion.counts.size())
    return 0


cdef inline ResponseRows get_distinct_rows(Dispersion* dispersion) noexcept nogil:
    if dispersion.tallies.empty():
        return dispersion.rows
    return ResponseRows(
        dispersion.counts.data(), dispersion.tallies.data(), dispersion.tallies.size()
    )


cdef inline int initialise_dispersion(
    Dispersion* dispersion, Likelihood* likelihood, const double* y, const double* w,
    Py_ssize_t count, Py_ssize_t unpenalised_count,
) except -1 nogil:
    """Set the typical mean, and the initial values of the scale and of an estimated theta."""
    cdef Lanes row_count = 0, weight_sum = 0, positive_weight = 0, total = 0, y_max = 0
    cdef Lanes weights, magnitudes
    cdef Py_ssize_t i
    dispersion.rows, dispersion.unpenalised_count = ResponseRows(y, w, count), unpenalised_count
    for i from 0 <= i < count by LANE_COUNT:
        weights = load_weights(&dispersion.rows, i)
        magnitudes = absolute(load_used(&dispersion.rows, y, i, weights, 0))
        row_count += where(weights > 0, 1, 0)
        weight_sum += weights
        total += weights * magnitudes
        y_max = maximum(magnitudes, y_max)
        if likelihood.has_scale:  # the weights are precisions, and not numbers of rows
            weights = 1
        positive_weight += where(magnitudes > 0, weights, 0)
    dispersion.row_count, dispersion.weight_sum = reduce_sum(row_count), reduce_sum(weight_sum)
    dispersion.y_max, dispersion.log_scale_ratio = reduce_max(y_max), -log(dispersion.row_count)
    dispersion.informative_weight = reduce_sum(
        positive_weight if likelihood.has_boundary else weight_sum
    )
    dispersion.table_theta = NAN
    dispersion.tallies.clear()
    if has_count_theta(likelihood[0]) and dispersion.y_max < dispersion.row_count:
        tally_counts(dispersion)
    likelihood.typical_mean = reduce_sum(total) / dispersion.weight_sum
    if likelihood.kernel.base_link == LOGIT_LINK:
        likelihood.typical_mean = min(max(likelihood.typical_mean, 1e-10), 1 - 1e-10)
    elif not likelihood.typical_mean > 0:
        likelihood.typical_mean = 1
    if likelihood.estimates_theta:
        likelihood.theta = likelihood.kernel.theta_range.initial
        if likelihood.inlined != NOT_INLINED and dispersion.y_max <= <double>LARGE_COUNT:
            likelihood.theta = INFINITY
    if likelihood.has_likelihood_scale:
        if is_location_family(likelihood[0]):
            initialise_location(dispersion, likelihood)
        else:
            likelihood.scale = get_typical_power_scale(dispersion, likelihood[0])
        likelihood.scale = clip_scale(dispersion, likelihood[0])
    return 0


cdef inline Likelihood read_fitted_likelihood(response, Dispersion* dispersion) except *:
    """Read a `records.Response`, whose theta and scale are known."""
    cdef Likelihood likelihood = read_likelihood(response.family)
    cdef Py_ssize_t count = len(response.y)
    if not likelihood.is_least_squares:
        initialise_dispersion(
            dispersion, &likelihood, get_doubles(response.y, count), get_doubles(response.w, count),
            count, 0,
        )
    if likelihood.has_theta:
        likelihood.theta, likelihood.scale = response.theta, response.scale
    return likelihood


cdef inline bint has_reml_theta(
    const Dispersion* dispersion, const Likelihood& likelihood
) noexcept nogil:
    """Whether the informative rows have more weight than there are unpenalised coefficients.

    With too little, REML is unbounded as the dispersion grows. Maximum likelihood is not.
    """
    return likelihood.has_theta and dispersion.informative_weight > dispersion.unpenalised_count


cdef inline double compute_saturated_score(
    Dispersion* dispersion, const Likelihood& likelihood
) noexcept nogil:
    """The score at a deviance of 0, for a family that has a theta."""
    cdef ResponseRows distinct = get_distinct_rows(dispersion)
    cdef const ResponseRows* rows = &distinct
    cdef Lanes total = 0, w
    cdef Py_ssize_t i
    if likelihood.theta != dispersion.table_theta:
        dispersion.table.values.clear()
    elif likelihood.scale == dispersion.saturated_scale:
        return dispersion.saturated_score
    for i from 0 <= i < rows.count by LANE_COUNT:
        w = load_weights(rows, i)
        total += where(w > 0, likelihood.kernel.compute_saturated(
            load_used(rows, rows.y, i, w, 0 if likelihood.has_boundary else 0.5), w,
            likelihood.theta, likelihood.scale, &dispersion.table,
        ), 0)
    dispersion.table_theta, dispersion.saturated_scale = likelihood.theta, likelihood.scale
    dispersion.saturated_score = reduce_sum(total)
    return dispersion.saturated_score


cdef inline Misfit compute_misfit(
    Dispersion* dispersion, const Likelihood& likelihood, double penalised_deviance
) noexcept nogil:
    """A scale is profiled out, unless it is estimated together with theta."""
    cdef double score, residual_df = max(dispersion.row_count - dispersion.unpenalised_count, 1.0)
    if likelihood.has_theta:
        score = penalised_deviance / likelihood.scale
        score += compute_saturated_score(dispersion, likelihood)
        score -= dispersion.unpenalised_count * log(likelihood.scale)
        return Misfit(score, likelihood.scale)
    if not likelihood.has_scale:
        return Misfit(penalised_deviance, 1)
    if likelihood.has_gamma_scale:
        return estimate_gamma_scale(
            &dispersion.rows, dispersion.row_count, penalised_deviance, residual_df,
            &dispersion.log_scale_ratio,
        )
    return Misfit(residual_df * log(penalised_deviance), penalised_deviance / residual_df)


cdef inline bint has_diverged(
    const Dispersion* dispersion, const Likelihood& likelihood, double eta_max
) noexcept nogil:
    """Whether a negative binomial fit has means far above every count.

    At a small theta, such a mean costs a zero count almost no likelihood, so a fit of a few
    positive counts can diverge upwards, as it diverges to means of 0 under separation.
    """
    return (
        has_count_theta(likelihood) and likelihood.theta < INFINITY
        and exp(eta_max) > <double>MAX_MEAN_RATIO * dispersion.y_max > 0
    )


cdef inline Likelihood get_poisson_limit(Likelihood likelihood) noexcept nogil:
    """The model that replaces one that `has_diverged`: its means sum to the counts."""
    likelihood.theta, likelihood.estimates_theta = INFINITY, False
    likelihood.has_free_parameters = False
    return likelihood
