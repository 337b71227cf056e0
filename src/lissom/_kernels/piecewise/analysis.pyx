"""Peaks, crossings and areas of piecewise polynomials. See `analysis.pyi` for the API."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.piecewise.extrema cimport (
    Extremum,
    descend_to_level,
    find_base,
    find_extrema,
    locate_extremum,
)
from lissom._kernels.piecewise.polynomial cimport MAX_ORDER
from lissom._kernels.piecewise.segments cimport (
    TERMS,
    Crossing,
    Segments,
    compute_value_range,
    find_segments,
    get_width,
    solve_segment,
)
from lissom._kernels.piecewise.source cimport Pieces, load_pieces, open_pieces

# Without a minimum prominence, a peak with less than this fraction of its neighbour's prominence
# is part of that neighbour's flank.
cdef double MINOR_PEAK_RATIO = 0.25


cdef struct Feature:  # FEATURE_DTYPE
    int64_t curve_index
    double x, y, slope, direction, prominence, width
    double fraction, peak_x, base_x  # of a relative crossing


cdef bint load_segments(
    Segments* segments, Pieces* pieces, Py_ssize_t c, double atol, double rtol
) except -1 nogil:
    """Divide curve c into monotone segments; false if it has no pieces."""
    if not load_pieces(pieces, c):
        return False
    cdef const double* first = pieces.first
    cdef const double* stop = pieces.stop
    segments.order = pieces.order
    segments.tolerance = atol + rtol * compute_value_range(first, stop, pieces.order)
    if pieces.order == 4:  # the constant unrolls the loop for cubics
        find_segments(segments, first, stop, 4)
    else:
        find_segments(segments, first, stop, pieces.order)
    return True


cdef bytes to_bytes(vector[Feature]* features):
    return PyBytes_FromStringAndSize(<char*>features.data(), features.size() * sizeof(Feature))


cdef int append_peak(
    vector[Feature]* features, const Segments* segments, Py_ssize_t c, Extremum peak, double sign
) except -1 nogil:
    cdef Crossing root = locate_extremum(segments, peak.vertex)
    cdef double height = peak.height - 0.5 * peak.prominence
    cdef double width = descend_to_level(segments, peak.vertex, 1, sign, height).x
    width -= descend_to_level(segments, peak.vertex, -1, sign, height).x
    features.push_back(
        Feature(
            c, root.x, sign * peak.height, root.slope, NAN, peak.prominence, width, NAN, NAN, NAN
        )
    )
    return 0


cdef int append_flanks(
    vector[Feature]* features, const Segments* segments, Py_ssize_t c,
    const vector[Extremum]* extrema, Py_ssize_t index, double min_prominence, double fraction,
) except -1 nogil:
    cdef Extremum base, peak = extrema[0][index]
    cdef Crossing crossing
    cdef double level
    cdef int step
    if min_prominence == 0:
        min_prominence = MINOR_PEAK_RATIO * peak.prominence
    for step in range(-1, 2, 2):
        base = find_base(extrema, index, step, min_prominence)
        level = base.height + fraction * (peak.height - base.height)
        crossing = descend_to_level(segments, peak.vertex, step, 1, level)
        features.push_back(Feature(
            c, crossing.x, level, crossing.slope, -step, peak.prominence, NAN, fraction,
            locate_extremum(segments, peak.vertex).x, locate_extremum(segments, base.vertex).x,
        ))
    return 0


def find_peaks(record, atol, double rtol, double sign, min_prominence, fraction=None):
    cdef Pieces pieces
    open_pieces(&pieces, record)
    cdef const double* atols = get_doubles(atol, pieces.curve_count)
    cdef const double* minimums = get_doubles(min_prominence, pieces.curve_count)
    cdef const double* fractions = get_doubles(fraction, pieces.curve_count)
    cdef Segments segments
    cdef vector[Extremum] extrema
    cdef vector[Feature] features
    cdef Py_ssize_t c, i
    with nogil:
        for c in range(pieces.curve_count):
            if not load_segments(&segments, &pieces, c, atols[c], rtol):
                continue
            find_extrema(&segments, sign, &extrema)
            for i in range(<Py_ssize_t>extrema.size()):
                if not (extrema[i].prominence > 0 and extrema[i].prominence >= minimums[c]):
                    continue
                if fractions == NULL:
                    append_peak(&features, &segments, c, extrema[i], sign)
                elif fractions[c] == fractions[c]:
                    append_flanks(&features, &segments, c, &extrema, i, minimums[c], fractions[c])
                check_interrupt(&pieces.work, 50)
    return to_bytes(&features)


def find_crossings(record, atol, double rtol, level):
    cdef Pieces pieces
    open_pieces(&pieces, record)
    cdef const double* atols = get_doubles(atol, pieces.curve_count)
    cdef const double* levels = get_doubles(level, pieces.curve_count)
    cdef Segments segments
    cdef vector[Feature] features
    cdef Crossing crossing
    cdef double excess, side, previous_side
    cdef Py_ssize_t c, i, previous = 0
    with nogil:
        for c in range(pieces.curve_count):
            if not load_segments(&segments, &pieces, c, atols[c], rtol):
                continue
            previous_side = 0  # of the last vertex that is not at the level
            for i in range(<Py_ssize_t>segments.vertices.size()):
                excess = segments.vertices[i].value - levels[c]
                if not fabs(excess) > segments.tolerance:
                    continue
                side = 1 if excess > 0 else -1
                if side == -previous_side:
                    crossing = solve_segment(&segments, previous, levels[c])
                    features.push_back(Feature(
                        c, crossing.x, levels[c], crossing.slope, side, NAN, NAN, NAN, NAN, NAN
                    ))
                previous, previous_side = i, side
    return to_bytes(&features)


def integrate_pieces(record, out):
    cdef Pieces pieces
    open_pieces(&pieces, record)
    cdef double* areas = get_writable_doubles(out, pieces.curve_count)
    cdef const double* piece
    cdef double area, mean
    cdef double factors[MAX_ORDER]
    cdef Py_ssize_t c
    cdef int k
    for k in range(pieces.order):
        factors[k] = 1.0 / (k + 1)
    with nogil:
        for c in range(pieces.curve_count):
            area = 0 if load_pieces(&pieces, c) else NAN
            piece = pieces.first
            while piece < pieces.stop:
                mean = 0
                for k in range(pieces.order):
                    mean += piece[<int>TERMS + k] * factors[k]
                area += mean * get_width(piece)
                piece += <int>TERMS + pieces.order
            areas[c] = area
