"""Phases of x, and ties that rounding has separated. See `near_ties.pyi` for the API."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, floor, fma, fmod
from libc.stdint cimport int64_t

from lissom._kernels.core.buffers cimport get_doubles, get_indices, get_writable_doubles

cdef double TIE_TOLERANCE = 4 * DBL_EPSILON  # relative to the largest abs(x) of a curve
cdef double MAX_TIE_FRACTION = 0.01  # the tolerance is at most this fraction of the mean gap


def compute_tolerances(x, starts, double period, out):
    cdef Py_ssize_t c, i, count = len(starts) - 1
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef const double* values = get_doubles(x, start[count])
    cdef double* tolerances = get_writable_doubles(out, count)
    cdef double low, high, mean_gap
    with nogil:
        for c in range(count):
            low, high = INFINITY, -INFINITY
            for i in range(start[c], start[c + 1]):
                if fabs(values[i]) < INFINITY:
                    low, high = min(low, values[i]), values[i]
            mean_gap = (period or max(high - low, 0.0)) / (start[c + 1] - start[c] or 1)
            tolerances[c] = min(TIE_TOLERANCE * max(-low, high, 0.0), MAX_TIE_FRACTION * mean_gap)


cdef inline double compute_phase(double x, double period) noexcept nogil:
    """The remainder in [0, period]. The fused product is exact, and much faster than fmod."""
    cdef double cycle = floor(x / period)
    cdef double phase = fma(-cycle, period, x) if fabs(cycle) < 1e15 else fmod(x, period)
    return phase + period if phase < 0 else phase


def compute_phases(x, starts, double period, tolerances, out):
    cdef Py_ssize_t c, i, count = len(starts) - 1
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef const double* values = get_doubles(x, start[count])
    cdef const double* tolerance = get_doubles(tolerances, count)
    cdef double* phases = get_writable_doubles(out, start[count])
    cdef double phase
    with nogil:
        for c in range(count):
            for i in range(start[c], start[c + 1]):
                phases[i] = fabs(values[i])
                if phases[i] < INFINITY:
                    phase = compute_phase(values[i], period)
                    phases[i] = phase if phase < period - tolerance[c] else 0


def merge_near_ties(x, starts, tolerances):
    cdef Py_ssize_t c, i, count = len(starts) - 1
    cdef const int64_t* start = get_indices(starts, count + 1)
    cdef double* values = get_writable_doubles(x, start[count])
    cdef const double* tolerance = get_doubles(tolerances, count)
    cdef double limit, value
    with nogil:
        for c in range(count):
            limit = -INFINITY
            for i in range(start[c], start[c + 1]):
                value = values[i]
                if -INFINITY < value <= limit:
                    values[i] = values[i - 1]
                limit = value + tolerance[c]
