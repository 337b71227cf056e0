"""Finds the rows that bias cross-validation: ties, duplicates and isolated rows."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element, sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_writable_doubles
from lissom._kernels.core.curves cimport (
    Curve,
    Curves,
    check_interrupt,
    get_curve,
    get_weight,
    read_curves,
)
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, maximum, minimum, reduce_max
from lissom._kernels.enums cimport OK

cdef enum:
    # With fewer distinct x, the scatter within ties is needed to estimate the noise.
    MIN_MERGED_GROUPS = 30
    # On uneven x, a fit to means whose errors are shared within ties would overshoot.
    MIN_MERGED_UNEVEN_GROUPS = 10
    MIN_GROUPS_FOR_ISOLATION = 5

# A row is isolated if its nearest neighbour is this many times the 90th percentile of the gaps
# away. The 0.01 keeps the gaps of a regular grid off the threshold.
cdef double ISOLATION_RATIO = 4.01
cdef double UNEVEN_RATIO = 4.5  # of adjacent gaps
cdef double X_TOLERANCE = 1e-4  # for a tie, over the 90th percentile of the gaps
cdef double Y_TOLERANCE = 1e-6  # for a copy, over the range of y


cdef struct TieGroups:
    # Group k is the rows from starts[k] to starts[k + 1], of which those with weight share one x.
    vector[Py_ssize_t] starts
    # gaps[k] lies before group k. The first and the last are infinite.
    vector[double] gaps
    Py_ssize_t count
    double isolation_distance
    bint merges_ties  # or else only copies
    const double* complete_x  # the x of the groups, if its curve uses every row; else NULL


cdef struct MergedRows:
    double* y
    double* factors
    double* scored


cdef int find_tie_groups(const Curve* curve, TieGroups* groups) except -1 nogil:
    cdef const double* complete_x = curve.x if curve.stats.n == curve.size else NULL
    if complete_x != NULL and complete_x == groups.complete_x:
        return 0
    groups.starts.resize(curve.size + 1)
    groups.gaps.resize(curve.size + 1 + LANE_COUNT)
    cdef Py_ssize_t* starts = groups.starts.data()
    cdef double* gaps = groups.gaps.data()
    cdef Py_ssize_t i, count = 0
    cdef const double* x = curve.x
    cdef const double* y = curve.y
    cdef const double* w = curve.w
    cdef double gap, previous_x = -INFINITY
    cdef bint is_used
    for i in range(curve.size):  # without a branch, since missing values fall at random
        is_used, gap = (y[i] == y[i]) & (w == NULL or w[i] > 0), x[i] - previous_x
        starts[count], gaps[count] = i, gap
        count += is_used & (gap > 0)
        previous_x = x[i] if is_used else previous_x
    starts[count], gaps[count], groups.count = curve.size, INFINITY, count
    merge_near_ties(groups, (curve.stats.x_max - curve.stats.x_min) / count)
    fill_array(gaps + groups.count + 1, LANE_COUNT, 0)
    groups.isolation_distance, groups.complete_x = compute_isolation_distance(groups), complete_x
    groups.merges_ties = groups.count >= MIN_MERGED_GROUPS
    if MIN_MERGED_UNEVEN_GROUPS <= groups.count < MIN_MERGED_GROUPS:
        for i in range(2, groups.count):
            gap = max(gaps[i - 1], gaps[i])
            groups.merges_ties |= gap > UNEVEN_RATIO * min(gaps[i - 1], gaps[i])
    return 0


cdef Py_ssize_t count_smaller_gaps(const TieGroups* groups, double bound) noexcept nogil:
    cdef const double* gaps = groups.gaps.const_data()
    cdef Py_ssize_t k, smaller_count = 0
    for k in range(1, groups.count):
        smaller_count += gaps[k] < bound
    return smaller_count


cdef inline Py_ssize_t get_percentile_rank(const TieGroups* groups) noexcept nogil:
    return 9 * (groups.count - 2) // 10


cdef double select_percentile_gap(const TieGroups* groups) except -1 nogil:
    """The 90th percentile of the gaps. Callers first count, which is cheaper, to avoid this."""
    cdef vector[double] gaps
    gaps.assign(groups.gaps.const_data() + 1, groups.gaps.const_data() + groups.count)
    nth_element(gaps.begin(), gaps.begin() + get_percentile_rank(groups), gaps.end())
    return gaps[get_percentile_rank(groups)]


cdef int merge_near_ties(TieGroups* groups, double mean_gap) except -1 nogil:
    """Merge groups whose x nearly agree, if over a tenth do, which chance does not explain."""
    cdef Py_ssize_t k, count = 0
    if 10 * count_smaller_gaps(groups, 10 * X_TOLERANCE * mean_gap) <= groups.count:
        return 0
    cdef double tolerance = X_TOLERANCE * select_percentile_gap(groups)
    if 10 * count_smaller_gaps(groups, tolerance) <= groups.count:
        return 0
    for k in range(groups.count + 1):
        groups.starts[count], groups.gaps[count] = groups.starts[k], groups.gaps[k]
        count += groups.gaps[k] >= tolerance
    groups.count = count - 1
    return 0


cdef double compute_isolation_distance(const TieGroups* groups) except -1 nogil:
    """The distance to the nearest neighbour beyond which a group is isolated; inf if none is."""
    cdef Py_ssize_t k
    cdef const double* gap = groups.gaps.const_data()
    cdef Lanes distances = 0
    if groups.count < MIN_GROUPS_FOR_ISOLATION:
        return INFINITY
    for k from 0 <= k < groups.count by LANE_COUNT:
        distances = maximum(minimum(load(gap + k), load(gap + k + 1)), distances)
    cdef double bound = reduce_max(distances) / ISOLATION_RATIO
    if count_smaller_gaps(groups, bound) <= get_percentile_rank(groups):
        return INFINITY
    return ISOLATION_RATIO * select_percentile_gap(groups)


cdef inline bint is_copy(const Curve* curve, double y, double other_y) noexcept nogil:
    return fabs(y - other_y) <= Y_TOLERANCE * (curve.stats.y_max - curve.stats.y_min)


cdef bint needs_merging(const Curve* curve, TieGroups* groups) except -1 nogil:
    """Update `groups`, and return whether `merge_curve` could change any row."""
    cdef Py_ssize_t i, k, first, repeat_count = 0
    if curve.stats.status != OK:
        return False
    find_tie_groups(curve, groups)
    if groups.isolation_distance < INFINITY:
        return True
    if groups.count == curve.stats.n or groups.merges_ties:
        return groups.count < curve.stats.n
    for k in range(groups.count):  # if a group is duplicated, its first y recurs
        first = groups.starts[k]
        for i in range(first + 1, groups.starts[k + 1]):
            repeat_count += is_copy(curve, curve.y[i], curve.y[first])
    return repeat_count > 0


def has_irregular_rows(rows):
    cdef Curves curves = read_curves(rows)
    cdef TieGroups groups
    cdef Curve curve
    cdef Py_ssize_t c = 0
    cdef bint is_irregular = False
    groups.complete_x = NULL
    with nogil:
        while c < curves.count and not is_irregular:
            curve = get_curve(&curves, c)
            is_irregular = needs_merging(&curve, &groups)
            c += 1
    return is_irregular


cdef Py_ssize_t count_copies(
    const Curve* curve, vector[pair[double, Py_ssize_t]]* members
) noexcept nogil:
    """The greatest common divisor of how often each y occurs. Sorts by y if that exceeds 1."""
    cdef Py_ssize_t i, run_length = 0, copy_count = 0, size = members.size()
    for i in range(size):
        run_length += is_copy(curve, members[0][i].first, members[0][0].first)
    if run_length == 1:
        return 1
    sort(members.begin(), members.end())
    run_length = 0
    for i in range(size):
        run_length += 1
        if i + 1 == size or not is_copy(curve, members[0][i + 1].first, members[0][i].first):
            while run_length:
                copy_count, run_length = run_length, copy_count % run_length
    return copy_count


cdef void merge_members(
    const Curve* curve, const pair[double, Py_ssize_t]* members, Py_ssize_t size,
    const MergedRows* out,
) noexcept nogil:
    """The member with the largest weight gets the weighted mean and the total weight."""
    cdef Py_ssize_t i, row, target = members[0].second
    cdef double weight_sum = 0, mean = members[0].first
    for i in range(size):
        row = members[i].second
        weight_sum += get_weight(curve, row)
        mean += (members[i].first - mean) * (get_weight(curve, row) / weight_sum)
        out.factors[row] = 0
        if get_weight(curve, row) > get_weight(curve, target):
            target = row
    out.y[target], out.factors[target] = mean, weight_sum / get_weight(curve, target)


cdef double merge_curve(const Curve* curve, TieGroups* groups, MergedRows out) except -1 nogil:
    """Write one curve's merged rows, and return its duplication."""
    cdef vector[pair[double, Py_ssize_t]] members  # (y, row) of one group
    cdef Py_ssize_t i, k, size, copy_count, merge_size
    cdef double tied_count = 0, copied_count = 0, equal_neighbor_count = 0, duplicate_count = 0
    cdef double previous_y = INFINITY
    for k in range(groups.count):
        members.clear()
        for i in range(groups.starts[k], groups.starts[k + 1]):
            if get_weight(curve, i) > 0:
                members.push_back(pair[double, Py_ssize_t](curve.y[i], i))
                out.scored[i] = min(groups.gaps[k], groups.gaps[k + 1]) <= groups.isolation_distance
        equal_neighbor_count += is_copy(curve, members[0].first, previous_y)
        previous_y, size = members[0].first, members.size()
        if size > 1:
            copy_count = count_copies(curve, &members)
            tied_count += 1
            copied_count += copy_count > 1
            duplicate_count += size - size // copy_count
            merge_size = size if groups.merges_ties else copy_count
            for i from 0 <= i < size by merge_size:
                merge_members(curve, &members[i], merge_size, &out)
    # Discrete y agree by chance, within a tie about as often as between neighbouring x.
    cdef double chance_rate = equal_neighbor_count / (groups.count - 1)
    if not copied_count > chance_rate * tied_count:
        return 1
    duplicate_count *= (1 - chance_rate * tied_count / copied_count) / (1 - chance_rate)
    return curve.stats.n / (curve.stats.n - duplicate_count)


def merge_replicates(rows, y, factors, scored, duplication):
    cdef Curves curves = read_curves(rows)
    cdef MergedRows out = MergedRows(
        get_writable_doubles(y, curves.size), get_writable_doubles(factors, curves.size),
        get_writable_doubles(scored, curves.size),
    )
    cdef double* ratios = get_writable_doubles(duplication, curves.count)
    cdef TieGroups groups
    cdef Curve curve
    cdef Py_ssize_t c, start, work = 0
    groups.complete_x = NULL
    with nogil:
        memcpy(out.y, curves.y, 8 * curves.size)
        fill_array(out.factors, curves.size, 1)
        fill_array(out.scored, curves.size, 1)
        fill_array(ratios, curves.count, 1)
        for c in range(curves.count):
            curve, start = get_curve(&curves, c), curves.starts[c]
            if needs_merging(&curve, &groups):
                ratios[c] = merge_curve(
                    &curve, &groups,
                    MergedRows(out.y + start, out.factors + start, out.scored + start),
                )
            check_interrupt(&work, curve.size)
