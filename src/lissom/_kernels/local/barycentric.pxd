"""The Lagrange basis on given nodes, in barycentric form (Berrut and Trefethen 2004).

With l(t) the product of all t - t[j], the basis polynomial j is l(t) * weight[j] / (t - t[j]).
"""

from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, store, where
from lissom._kernels.local.chebyshev_proxies cimport MAX_PROXY_ORDER


cdef struct LagrangeBasis:
    int order
    double origin, inv_width  # t = (x - origin) * inv_width runs from 0 to 1 over the nodes
    double t[MAX_PROXY_ORDER]
    double weight[MAX_PROXY_ORDER]


cdef inline void set_lagrange_nodes(
    LagrangeBasis* basis, const double* x, int order
) noexcept nogil:
    """`x` is ascending. Coincident nodes give weights that are not finite."""
    cdef Lanes product
    cdef int i, j
    basis.order, basis.origin, basis.inv_width = order, x[0], 1 / (x[order - 1] - x[0])
    for j in range(MAX_PROXY_ORDER):
        basis.t[j] = (x[j] - x[0]) * basis.inv_width if j < order else 0.5
        basis.weight[j] = j
    for j from 0 <= j < order by LANE_COUNT:
        product = 1
        for i in range(order):
            product *= where(load(basis.weight + j) == i, 1, load(basis.t + j) - basis.t[i])
        store(basis.weight + j, 1 / product)


cdef inline Lanes evaluate_node_polynomial(const LagrangeBasis* basis, Lanes t) noexcept nogil:
    cdef Lanes product = 1
    cdef int j
    for j in range(basis.order):
        product *= t - basis.t[j]
    return product
