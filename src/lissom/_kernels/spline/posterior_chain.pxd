"""A smoothing spline's posterior at some points, as a Markov chain of (value, slope).

The backward information filter gives the distribution of each state given the previous one (Carter
and Kohn 1994). So the errors are a linear map M of two independent normal deviates for each point,
and M and its transpose take linear time. A periodic spline is conditioned on equal states at both
ends of a cycle, by removing two directions from the deviates.
"""

from libc.math cimport sqrt
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, get_weight
from lissom._kernels.core.query_points cimport wrap_point
from lissom._kernels.core.simd cimport get_inverse_scale, get_lane
from lissom._kernels.spline.kalman cimport (
    InformationMatrix,
    add_information,
    make_diffuse_prior,
    propagate_information,
    scale_information,
)


cdef struct Matrix:
    double a, b, c, d  # [[a, b], [c, d]]


cdef struct Event:
    # A row or a node: its distance from the previous event, and the information from it onwards.
    double gap, A, B, C, D, E
    bint is_node


cdef struct Node:
    # state = transition @ (the previous state) + root @ (two deviates)
    Matrix transition, root
    Matrix covariance  # of the state, before the periodic conditions


cdef struct Chain:
    vector[pair[double, Py_ssize_t]] points  # (x, index) of each node, ascending
    vector[Py_ssize_t] node_indices  # of each point
    vector[Event] events
    vector[Node] nodes
    # Each vector below has a pair of entries for each node.
    int condition_count
    vector[double] conditions[2]  # orthonormal directions of the deviates
    vector[double] responses[2]  # M times each


cdef inline Matrix multiply(Matrix p, Matrix q) noexcept nogil:
    return Matrix(
        p.a * q.a + p.b * q.c, p.a * q.b + p.b * q.d, p.c * q.a + p.d * q.c, p.c * q.b + p.d * q.d
    )


cdef inline Matrix propagate_covariance(
    Matrix covariance, Matrix transition, Matrix noise
) noexcept nogil:
    cdef Matrix transposed = Matrix(transition.a, transition.c, transition.b, transition.d)
    cdef Matrix p = multiply(multiply(transition, covariance), transposed)
    return Matrix(p.a + noise.a, p.b + noise.b, p.b + noise.b, p.d + noise.d)


cdef inline Matrix compute_cholesky(Matrix covariance) noexcept nogil:
    cdef double first = sqrt(max(covariance.a, 0.0))
    cdef double coupling = covariance.b / first if first > 0 else 0
    return Matrix(first, 0, coupling, sqrt(max(covariance.d - coupling * coupling, 0.0)))


cdef inline int place_nodes(
    Chain* chain, const Curve* curve, double period, const double* x, Py_ssize_t count
) except -1 nogil:
    """Sort the points and both ends of the curve. A point that is not finite goes to an end."""
    cdef double low = curve.stats.x_min, point
    cdef bint is_sorted = True
    cdef Py_ssize_t j
    chain.points.resize(count + 2)
    chain.points[0] = pair[double, Py_ssize_t](low, -1)
    for j in range(count + 1):
        if j == count:
            point = low + period if period else curve.stats.x_max
        else:
            point = wrap_point(x[j], low, period) if period else x[j]
        chain.points[j + 1] = pair[double, Py_ssize_t](point if point - point == 0 else low, j)
        is_sorted &= chain.points[j].first <= chain.points[j + 1].first
    if not is_sorted:
        sort(chain.points.begin(), chain.points.end())
    chain.node_indices.resize(count + 1)
    for j in range(count + 2):
        if chain.points[j].second >= 0:
            chain.node_indices[chain.points[j].second] = j
    return 0


cdef inline int filter_backward(Chain* chain, const Curve* curve, double lam) except -1 nogil:
    """Write the events from last to first, in units of the curve's width."""
    cdef double width = curve.stats.x_max - curve.stats.x_min, inv_width = 1 / width
    # Beyond these bounds the correlations are those of the interpolant or of the line.
    lam = min(max(lam / (width * width * width) / curve.stats.w_sum, 1e-40), 1e6)
    cdef double weight_scale = 1 / lam / curve.stats.w_sum, weight, gap, x
    cdef Py_ssize_t row = curve.size - 1, node = chain.points.size() - 1
    cdef double previous_x = chain.points[node].first
    cdef InformationMatrix info = make_diffuse_prior()
    cdef bint is_node
    chain.events.clear()
    while node >= 0:
        while row >= 0 and get_weight(curve, row) == 0:
            row -= 1
        is_node = row < 0 or chain.points[node].first > curve.x[row]
        if is_node:
            x, weight, node = chain.points[node].first, 0, node - 1
        else:
            x, weight, row = curve.x[row], get_weight(curve, row), row - 1
        gap, previous_x = (previous_x - x) * inv_width, x
        if not chain.events.empty():
            chain.events[chain.events.size() - 1].gap = gap
        propagate_information(&info, gap)
        scale_information(&info, get_inverse_scale(info.E))
        add_information(&info, weight * weight_scale)
        chain.events.push_back(Event(
            0, get_lane(info.A, 0), get_lane(info.B, 0), get_lane(info.C, 0), get_lane(info.D, 0),
            get_lane(info.E, 0), is_node,
        ))
    return 0


cdef inline int link_nodes(Chain* chain) except -1 nogil:
    """Compose the transitions between the events, from the first to the last."""
    cdef Event e = chain.events.back()
    cdef Matrix zero = Matrix(0, 0, 0, 0), transition = zero, covariance = zero, step
    cdef Matrix noise = Matrix(e.C / e.D, -e.B / e.D, -e.B / e.D, e.A / e.D)
    cdef double h, h2, h3, h4, factor
    cdef Py_ssize_t i
    chain.nodes.clear()
    for i in range(<Py_ssize_t>chain.events.size() - 1, -1, -1):
        e = chain.events[i]
        # With the prior's transition F and noise Q, and the information J, these are
        # (I + Q J)⁻¹ F and (Q⁻¹ + J)⁻¹.
        h = e.gap
        h2, h3, h4 = 0.5 * h * h, h * h * h * (1.0 / 3), h * h * h * h * (1.0 / 12)
        factor = 1 / (e.E + h3 * e.A + 2 * h2 * e.B + h * e.C + h4 * e.D)
        step = Matrix(
            factor * (e.E + h2 * e.B + h * e.C), factor * (h * e.E + 0.5 * h3 * e.B + h2 * e.C),
            -factor * (h2 * e.A + h * e.B), factor * (e.E - 0.5 * h3 * e.A - h2 * e.B),
        )
        transition = multiply(step, transition)
        noise = propagate_covariance(noise, step, Matrix(
            factor * (h3 * e.E + h4 * e.C), factor * (h2 * e.E - h4 * e.B), 0,
            factor * (h * e.E + h4 * e.A),
        ))
        if e.is_node:
            covariance = propagate_covariance(covariance, transition, noise)
            chain.nodes.push_back(Node(transition, compute_cholesky(noise), covariance))
            transition, noise = Matrix(1, 0, 0, 1), zero
    return 0


cdef inline void apply_map(const Chain* chain, double* pairs) noexcept nogil:
    """Overwrite deviates with M times them."""
    cdef double value = 0, slope = 0
    cdef const Node* node
    cdef size_t j
    for j in range(chain.nodes.size()):
        node = chain.nodes.const_data() + j
        value, slope = (
            node.transition.a * value + node.transition.b * slope + node.root.a * pairs[0],
            node.transition.c * value + node.transition.d * slope
            + (node.root.c * pairs[0] + node.root.d * pairs[1]),
        )
        pairs[0], pairs[1] = value, slope
        pairs += 2


cdef inline void apply_transpose(const Chain* chain, double* pairs) noexcept nogil:
    """Overwrite coefficients of the states with those of the deviates."""
    cdef double value = 0, slope = 0
    cdef const Node* node
    cdef Py_ssize_t j
    for j in range(<Py_ssize_t>chain.nodes.size() - 1, -1, -1):
        node = chain.nodes.const_data() + j
        value, slope = value + pairs[2 * j], slope + pairs[2 * j + 1]
        pairs[2 * j] = node.root.a * value + node.root.c * slope
        pairs[2 * j + 1] = node.root.d * slope
        value, slope = (
            node.transition.a * value + node.transition.c * slope,
            node.transition.b * value + node.transition.d * slope,
        )


cdef inline double compute_dot(const Chain* chain, const double* p, const double* q) noexcept nogil:
    cdef double total = 0
    cdef size_t j
    for j in range(2 * chain.nodes.size()):
        total += p[j] * q[j]
    return total


cdef inline void apply_conditions(const Chain* chain, double* pairs) noexcept nogil:
    cdef double projection
    cdef size_t j
    cdef int k
    for k in range(chain.condition_count):
        projection = compute_dot(chain, chain.conditions[k].const_data(), pairs)
        for j in range(2 * chain.nodes.size()):
            pairs[j] -= projection * chain.conditions[k][j]


cdef inline int add_periodic_condition(Chain* chain, int nu) except -1 nogil:
    """Require the same nu-th derivative at the first and the last node."""
    cdef size_t j, size = 2 * chain.nodes.size()
    chain.conditions[nu].assign(size, 0)
    cdef double* direction = chain.conditions[nu].data()
    direction[nu], direction[size - 2 + nu] = -1, 1
    apply_transpose(chain, direction)
    apply_conditions(chain, direction)
    cdef double norm = sqrt(compute_dot(chain, direction, direction))
    for j in range(size):
        direction[j] /= norm
    chain.responses[nu] = chain.conditions[nu]
    apply_map(chain, chain.responses[nu].data())
    chain.condition_count += 1
    return 0


cdef inline int build_chain(
    Chain* chain, const Curve* curve, double lam, double period, const double* x, Py_ssize_t count
) except -1 nogil:
    cdef int nu
    place_nodes(chain, curve, period, x, count)
    filter_backward(chain, curve, lam)
    link_nodes(chain)
    chain.condition_count = 0
    for nu in range(2 if period else 0):
        add_periodic_condition(chain, nu)
    return 0


cdef inline double compute_covariance(
    const Chain* chain, Py_ssize_t first, Py_ssize_t second, int nu
) noexcept nogil:
    """Of the nu-th derivatives at two points, in time linear in the nodes between them."""
    cdef Py_ssize_t j, start = min(chain.node_indices[first], chain.node_indices[second])
    cdef Py_ssize_t end = max(chain.node_indices[first], chain.node_indices[second])
    cdef Matrix product = chain.nodes[start].covariance
    for j in range(start + 1, end + 1):
        product = multiply(chain.nodes[j].transition, product)
    cdef double covariance = product.d if nu else product.a
    for j in range(chain.condition_count):
        covariance -= chain.responses[j][2 * start + nu] * chain.responses[j][2 * end + nu]
    return covariance
