"""Extends a compressed core by the rows beside it, one row at a time, at fixed nodes.

A row adds its weight, times each node's Lagrange polynomial at its x, to that node's proxy.
Cumulative sums outwards from both ends of the core then give the proxies of every extension,
without subtraction. The polynomials extrapolate, so the rows must be near the core.
"""

from libc.math cimport fabs
from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    absolute,
    load,
    mask_first_lanes,
    reduce_sum,
    store,
    where,
)
from lissom._kernels.local.barycentric cimport (
    LagrangeBasis,
    evaluate_node_polynomial,
    set_lagrange_nodes,
)
from lissom._kernels.local.chebyshev_proxies cimport IndexRange, Sources, WeightedRows, add_rows

cdef enum:
    MAX_EXTENSION = 16  # times the core's width over order²; the polynomials stay below about 1500
    MAX_WEIGHT_GAIN = 100  # the absolute weights that one end adds, over the core's weight


cdef struct ProxyWeights:
    Lanes w, wy


cdef struct CoreExtension:
    LagrangeBasis basis
    IndexRange core  # of rows
    int vector_count  # for one set of proxies
    Sources rows
    vector[ProxyWeights] before, after  # entry i: what the i nearest rows on that side add


cdef inline bint is_extensible(
    const Sources* core, int order, double first_x, double last_x
) noexcept nogil:
    """Whether `core` is one set of proxies, with nodes that reach from first_x to last_x."""
    if core.size != order or core.anchor[0] != core.anchor[order - 1]:
        return False
    cdef double low = core.offset[0], high = core.offset[order - 1], origin = core.anchor[0]
    cdef double distance = max(low - (first_x - origin), (last_x - origin) - high)
    return distance * order * order < MAX_EXTENSION * (high - low)


cdef inline void add_weights(ProxyWeights* sums, Lanes factor, double w, double wy) noexcept nogil:
    sums.w += factor * w
    sums.wy += factor * wy


cdef inline double tabulate_end(
    CoreExtension* extension, const WeightedRows* data, double anchor, IndexRange rows,
    bint is_before,
) except -1 nogil:
    """Write `before` or `after`. Return the sum over the rows of w * |l(t)|."""
    cdef const LagrangeBasis* basis = &extension.basis
    cdef vector[ProxyWeights]* table = &extension.before if is_before else &extension.after
    cdef Py_ssize_t i, j, row, next_row
    cdef Py_ssize_t count = rows.stop - rows.start, stride = extension.vector_count
    extension.rows.size = 0
    add_rows(&extension.rows, data, rows.start, rows.stop)
    if table.size() < <size_t>((count + 2) * stride):
        table.resize(2 * (count + 2) * stride)
    cdef double* t = extension.rows.anchor.data()
    cdef double* w = extension.rows.w.data()
    cdef double* wy = extension.rows.wy.data()
    cdef Lanes factor, node, weight, total = 0
    for i from 0 <= i < count by LANE_COUNT:
        store(t + i, ((load(t + i) - anchor) - basis.origin) * basis.inv_width)
        factor = evaluate_node_polynomial(basis, load(t + i))
        store(w + i, load(w + i) * factor)
        store(wy + i, load(wy + i) * factor)
        total += where(mask_first_lanes(count - i), absolute(load(w + i)), 0)
    cdef ProxyWeights sums
    cdef ProxyWeights* entry
    for j in range(stride):
        node, weight = load(basis.t + j * LANE_COUNT), load(basis.weight + j * LANE_COUNT)
        entry = table.data() + j
        entry[0] = sums = ProxyWeights(0, 0)
        for i from 0 <= i < count by 2:  # two rows share a division, which limits this loop
            row, next_row = i, min(i + 1, count - 1)
            if is_before:
                row, next_row = count - 1 - row, count - 1 - next_row
            factor = weight / ((t[row] - node) * (t[next_row] - node))
            add_weights(&sums, factor * (t[next_row] - node), w[row], wy[row])
            entry[(i + 1) * stride] = sums
            add_weights(&sums, factor * (t[row] - node), w[next_row], wy[next_row])
            entry[(i + 2) * stride] = sums
    return reduce_sum(total)


cdef inline bint tabulate_extensions(
    CoreExtension* extension, const WeightedRows* data, const Sources* proxies, IndexRange core,
    IndexRange rows,
) except -1 nogil:
    """Prepare the extensions of `core` within `rows`; false if their weights would cancel."""
    cdef double gain = 0, core_weight = 0, anchor = proxies.anchor[0]
    cdef int j
    set_lagrange_nodes(&extension.basis, proxies.offset.const_data(), proxies.size)
    extension.core, extension.vector_count = core, (proxies.size + LANE_COUNT - 1) // LANE_COUNT
    for j in range(proxies.size):
        gain += fabs(extension.basis.weight[j])
        core_weight += proxies.w[j]
    return gain * max(
        tabulate_end(extension, data, anchor, IndexRange(rows.start, core.start), True),
        tabulate_end(extension, data, anchor, IndexRange(core.stop, rows.stop), False),
    ) < MAX_WEIGHT_GAIN * core_weight


cdef inline void write_extended_weights(
    const CoreExtension* extension, const Sources* proxies, IndexRange rows, double* w, double* wy
) noexcept nogil:
    """Write the weights of the proxies for `rows`, padded to whole vectors."""
    cdef Py_ssize_t i, j, stride = extension.vector_count
    cdef IndexRange core = extension.core
    cdef const ProxyWeights* before = &extension.before[stride * (core.start - rows.start)]
    cdef const ProxyWeights* after = &extension.after[stride * (rows.stop - core.stop)]
    for j in range(stride):
        i = j * LANE_COUNT
        store(w + i, load(proxies.w.const_data() + i) + (before[j].w + after[j].w))
        store(wy + i, load(proxies.wy.const_data() + i) + (before[j].wy + after[j].wy))
