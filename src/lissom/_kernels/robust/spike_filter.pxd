"""Detects spikes without a fit, as the rows that the most likely path through the data skips.

Along the path, each step in y has a Student t distribution whose scale follows the steps before
it. The steps of a real peak grow gradually; a spike or a short run begins with one large step.
The Viterbi algorithm finds the path, with the scale carried along each surviving path
(per-survivor processing). Costs are negative log-likelihoods, with constants fitted to simulated
peaks, chirps and waves under spikes, runs and one-sided outliers.
"""

from libc.math cimport INFINITY, fabs, log, pow
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve
from lissom._kernels.robust.bisquare cimport compute_min_scale
from lissom._kernels.robust.workspace cimport WeightWorkspace, copy_to_duplicates, order_rows

cdef enum:
    MAX_RUN = 5  # consecutive rows that a path may skip
    MAX_BOUNDARY_RUN = 3  # the same at either end of the curve
    INITIAL_SCALE_ROWS = 8  # the first step scale is their median step

cdef extern from *:  # a Cython enum cannot hold a double
    const double FIRST_SKIP_COST "1.8"
    const double NEXT_SKIP_COST "2.8"
    const double BOUNDARY_SKIP_COST "0.5"  # no return step can confirm an outlier at either end
    const double TAIL_EXPONENT "2.3"  # (nu + 1) / 2 of the t distribution
    const double NOISE_QUANTILE "0.35"  # of the absolute steps
    const double NOISE_FACTOR "1.3"  # times that quantile is the minimum scale
    const double SCALE_DECAY "0.65"  # next scale = SCALE_DECAY * scale + SCALE_GAIN * abs(step)
    const double SCALE_GAIN "0.7"
    const double GAP_WEIGHT "0.2"  # of the relative gap in x, in a step's length
    const double MAX_GAP "10.0"
    const double GAP_EXPONENT "0.8"  # the scale grows as this power of a gap above the mean
    const double STEP_GROWTH "3.0"  # of successive steps in one direction, on the flank of a peak
    const double STEP_GROWTH_MARGIN "2.5"  # in noise scales


cdef struct PathEnd:
    # The best path that ends at a row. `cost` grows as later rows are skipped.
    double x, y  # x in units of the mean gap
    double cost, step_scale, last_step
    Py_ssize_t previous  # the path's row before this one, or -1


cdef inline double compute_step_quantile(
    const PathEnd* ends, Py_ssize_t size, double fraction, vector[double]* steps
) except -1 nogil:
    """A quantile of the absolute steps between the first `size` rows."""
    cdef Py_ssize_t i, rank = <Py_ssize_t>(fraction * (size - 1))
    steps.resize(size - 1)
    for i in range(size - 1):
        steps[0][i] = fabs(ends[i + 1].y - ends[i].y)
    nth_element(steps.begin(), steps.begin() + rank, steps.end())
    return steps[0][rank]


cdef inline double compute_skip_cost(double step, double scale, bint is_first) noexcept nogil:
    """An outlier may have any size, so its density is inversely proportional to its step."""
    return log(max(fabs(step), scale)) + (FIRST_SKIP_COST if is_first else NEXT_SKIP_COST)


cdef inline void start_path(
    PathEnd* ends, Py_ssize_t row, double step_scale, double noise_scale
) noexcept nogil:
    """Initialise `ends[row]` with the path that skips all earlier rows."""
    cdef PathEnd* target = &ends[row]
    cdef double scale = max(step_scale, noise_scale)
    cdef Py_ssize_t i
    target.step_scale, target.last_step, target.previous, target.cost = step_scale, 0, -1, INFINITY
    if row <= MAX_BOUNDARY_RUN:
        target.cost = log(scale) + BOUNDARY_SKIP_COST * row
        for i in range(row):
            target.cost += compute_skip_cost(ends[i].y - target.y, scale, i == 0)


cdef inline void extend_path(
    PathEnd* ends, Py_ssize_t start, Py_ssize_t row, double noise_scale
) noexcept nogil:
    """Relax the edge from `start` to `row`, then add the cost of skipping `row` to `start`."""
    cdef PathEnd* source = &ends[start]
    cdef PathEnd* target = &ends[row]
    cdef double step = target.y - source.y, gap = (target.x - source.x) / (row - start)
    cdef double length = (row - start) * (1 - GAP_WEIGHT + GAP_WEIGHT * min(gap, MAX_GAP))
    cdef double scale = max(noise_scale, source.step_scale * 0.5 * (1 + length))
    if (step > 0) == (source.last_step > 0):
        scale = max(scale, STEP_GROWTH * fabs(source.last_step) - STEP_GROWTH_MARGIN * noise_scale)
    if gap > 1:
        scale *= pow(gap, GAP_EXPONENT)
    cdef double cost = source.cost + log(scale) + TAIL_EXPONENT * log(1 + (step / scale) ** 2)
    if cost < target.cost:
        target.cost, target.previous, target.last_step = cost, start, step / length
        target.step_scale = SCALE_DECAY * source.step_scale + SCALE_GAIN * fabs(target.last_step)
    source.cost += compute_skip_cost(step, scale, row == start + 1)


cdef inline int propose_spike_weights(const Curve* curve, WeightWorkspace* space) except -1 nogil:
    """Propose 1 for the rows on the most likely path, and 0 for the rows that it skips."""
    cdef Py_ssize_t row, start, size = order_rows(curve, space)
    cdef double mean_gap = (curve.stats.x_max - curve.stats.x_min) / (size - 1)
    cdef vector[PathEnd] path_ends = vector[PathEnd](size)
    cdef PathEnd* ends = path_ends.data()
    for row in range(size):
        ends[row].x, ends[row].y = curve.x[space.rows[row]] / mean_gap, curve.y[space.rows[row]]
        space.proposed[space.rows[row]] = 0
    cdef double noise_scale = max(
        NOISE_FACTOR * compute_step_quantile(ends, size, NOISE_QUANTILE, &space.residuals),
        1e3 * compute_min_scale(curve),
    )
    cdef double initial_scale = compute_step_quantile(
        ends, min(size, <Py_ssize_t>INITIAL_SCALE_ROWS), 0.5, &space.residuals
    )
    for row in range(size):
        start_path(ends, row, initial_scale, noise_scale)
        for start in range(max(row - MAX_RUN - 1, 0), row):
            extend_path(ends, start, row, noise_scale)
    row = size - 1
    for start in range(max(size - 1 - MAX_BOUNDARY_RUN, 0), size - 1):
        ends[start].cost += BOUNDARY_SKIP_COST * (size - 1 - start)
        if ends[start].cost < ends[row].cost:
            row = start
    while row >= 0:
        space.proposed[space.rows[row]] = 1
        row = ends[row].previous
    copy_to_duplicates(space)
    return 0
