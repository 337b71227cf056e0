"""The local extrema of monotone segments, with their topographic prominences."""

from libc.math cimport NAN, fabs
from libcpp.vector cimport vector

from lissom._kernels.piecewise.polynomial cimport evaluate_polynomial
from lissom._kernels.piecewise.segments cimport (
    TERMS,
    Crossing,
    Segments,
    Vertex,
    get_width,
    get_x,
    solve_segment,
)


cdef struct Extremum:
    Py_ssize_t vertex
    double height  # the value, times the sign that makes the requested extrema maxima
    double prominence  # 0 for a minimum or an end
    # For a search in one direction: the nearest higher extremum, and the lowest height before it.
    Py_ssize_t higher
    double base


cdef inline int find_extrema(
    const Segments* segments, double sign, vector[Extremum]* extrema
) except -1 nogil:
    """List both ends, and the alternating extrema that differ by more than the tolerance."""
    cdef Extremum candidate = Extremum(0, sign * segments.vertices[0].value, 0, 0, 0)
    cdef double height, trend = 0
    cdef size_t i
    extrema.clear()
    for i in range(1, segments.vertices.size()):
        height = sign * segments.vertices[i].value
        if trend * (height - candidate.height) <= 0:
            if fabs(height - candidate.height) <= segments.tolerance:
                continue
            extrema.push_back(candidate)
            trend = 1 if height > candidate.height else -1
        candidate.vertex, candidate.height = i, height
    extrema.push_back(candidate)
    for i in range(2):
        search_bases(extrema.data(), extrema.size(), -1 if i else 1, segments.tolerance)
    return 0


cdef inline void search_bases(
    Extremum* extrema, Py_ssize_t count, Py_ssize_t step, double tolerance
) noexcept nogil:
    """Limit each prominence by the base on one side. Earlier searches make the time linear."""
    cdef Extremum* current
    cdef Py_ssize_t i, j
    for i in range(count):
        j = i if step > 0 else count - 1 - i
        current, j = extrema + j, j - step
        current.base = current.height
        while 0 <= j < count and extrema[j].height <= current.height + tolerance:
            current.base, j = min(current.base, extrema[j].base), extrema[j].higher
        current.higher = j
        if step > 0 or current.height - current.base < current.prominence:
            current.prominence = current.height - current.base


cdef inline Crossing locate_extremum(const Segments* segments, Py_ssize_t index) noexcept nogil:
    """The root of the slope, and the curvature. For a plateau, its middle and NaN."""
    cdef const Vertex* vertices = segments.vertices.const_data()
    cdef Vertex vertex = vertices[index]
    cdef Py_ssize_t first = index, last = index, count = segments.vertices.size()
    while first > 0 and fabs(vertices[first - 1].value - vertex.value) <= segments.tolerance:
        first -= 1
    while last + 1 < count and fabs(vertices[last + 1].value - vertex.value) <= segments.tolerance:
        last += 1
    cdef double low = get_x(vertices[first].piece, vertices[first].t)
    cdef double high = get_x(vertices[last].piece, vertices[last].t)
    cdef double width = get_width(vertex.piece)
    cdef double curvature = evaluate_polynomial(
        vertex.piece + <int>TERMS, segments.order, vertex.t, 2
    ) / width / width
    return Crossing(low + 0.5 * (high - low), NAN if high - low > 0.5 * width else curvature)


cdef inline Crossing descend_to_level(
    const Segments* segments, Py_ssize_t index, Py_ssize_t step, double sign, double height
) noexcept nogil:
    """The crossing of `height` that is nearest to the peak at the vertex `index`, on one side."""
    cdef Py_ssize_t last = segments.vertices.size() - 1
    index += step
    while 0 < index < last and sign * segments.vertices[index].value > height:
        index += step
    return solve_segment(segments, index - 1 if step > 0 else index, sign * height)


cdef inline Extremum find_base(
    const vector[Extremum]* extrema, Py_ssize_t index, Py_ssize_t step, double min_prominence
) noexcept nogil:
    """The lowest point between a peak and the next that is higher or has `min_prominence`."""
    cdef const Extremum* items = extrema.const_data()
    cdef Extremum base = items[index]
    cdef double height = base.height
    index += step
    while 0 <= index < <Py_ssize_t>extrema.size() and items[index].height <= height:
        if items[index].prominence > 0 and items[index].prominence >= min_prominence:
            break
        if items[index].height < base.height:
            base = items[index]
        index += step
    return base
