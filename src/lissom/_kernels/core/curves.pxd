"""The kernels' view of `records.CurveRows`."""

from cpython.buffer cimport PyBUF_SIMPLE
from libc.math cimport NAN
from libc.stdint cimport int64_t

from lissom._kernels.core.buffers cimport get_buffer, get_doubles, get_indices


cdef struct CurveStatistics:
    int64_t n, status
    double x_min, x_max, y_min, y_max, w_sum, w_max


cdef struct Curves:
    Py_ssize_t count, size
    const double* x
    const double* y
    const double* w
    const int64_t* starts
    CurveStatistics* stats
    bint shared_x, shared_w
    double period


cdef struct Curve:
    Py_ssize_t index, start, size
    const double* x
    const double* y
    const double* w  # NULL for equal weights
    CurveStatistics* stats


cdef inline Curves read_curves(rows) except *:
    cdef Curves curves
    x, y, w, starts, stats, curves.period = rows
    curves.count = len(starts) - 1
    curves.starts = get_indices(starts, curves.count + 1)
    curves.size = curves.starts[curves.count]
    curves.shared_x = len(x) != curves.size
    curves.shared_w = w is None or len(w) != curves.size
    curves.x = get_doubles(x, curves.starts[1] if curves.shared_x else curves.size)
    curves.w = get_doubles(w, curves.starts[1] if curves.shared_w else curves.size)
    curves.y = get_doubles(y, curves.size)
    curves.stats = <CurveStatistics*>get_buffer(
        stats, curves.count * sizeof(CurveStatistics), PyBUF_SIMPLE
    )
    return curves


cdef inline Curve get_curve(const Curves* curves, Py_ssize_t index) noexcept nogil:
    cdef Curve curve
    curve.index = index
    curve.start = curves.starts[index]
    curve.size = curves.starts[index + 1] - curve.start
    curve.x = curves.x + (0 if curves.shared_x else curve.start)
    curve.w = curves.w + (0 if curves.shared_w else curve.start)
    curve.y = curves.y + curve.start
    curve.stats = curves.stats + index
    return curve


cdef inline double get_weight(const Curve* curve, Py_ssize_t i) noexcept nogil:
    """The weight of a row, which is 0 if the curve does not use it."""
    if curve.y[i] != curve.y[i]:
        return 0
    if curve.w == NULL:
        return 1
    return curve.w[i] if curve.w[i] > 0 else 0


cdef inline void fill_nan_outside_range(const Curve* curve, double* row_values) noexcept nogil:
    """Write NaN for the rows whose x is NaN or outside [x_min, x_max]."""
    cdef Py_ssize_t i = 0
    while curve.x[i] < curve.stats.x_min:
        row_values[curve.start + i] = NAN
        i += 1
    i = curve.size - 1
    while not curve.x[i] <= curve.stats.x_max:
        row_values[curve.start + i] = NAN
        i -= 1


cdef inline int poll_python() except -1 with gil:
    # Separate from `check_interrupt`, because a function with Python objects takes the GIL at every
    # exit.
    from lissom._kernels.interrupt import poll_interrupt
    poll_interrupt()
    return 0


cdef inline int check_interrupt(Py_ssize_t* work, Py_ssize_t increment) except -1 nogil:
    """Add `increment` to `work`, in units of about 10 ns, and poll about every 20 ms."""
    work[0] += increment
    if work[0] > 2_000_000:
        work[0] = 0
        return poll_python()
    return 0
