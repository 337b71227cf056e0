"""Pointers into NumPy arrays, checked for size. They are valid while the array is alive."""

from cpython.buffer cimport (
    PyBUF_SIMPLE,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stdint cimport int64_t


cdef inline void* get_buffer(array, Py_ssize_t size, int flags) except? NULL:
    """The start of a contiguous array of `size` bytes; NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, flags)
    cdef void* start = view.buf
    cdef Py_ssize_t actual_size = view.len
    PyBuffer_Release(&view)
    if actual_size != size:
        raise ValueError(f"Expected a kernel buffer of {size} bytes; got {actual_size}.")
    return start


cdef inline const double* get_doubles(array, Py_ssize_t count) except? NULL:
    return <const double*>get_buffer(array, 8 * count, PyBUF_SIMPLE)


cdef inline double* get_writable_doubles(array, Py_ssize_t count) except? NULL:
    return <double*>get_buffer(array, 8 * count, PyBUF_WRITABLE)


cdef inline const int64_t* get_indices(array, Py_ssize_t count) except? NULL:
    return <const int64_t*>get_buffer(array, 8 * count, PyBUF_SIMPLE)


cdef inline int64_t* get_writable_indices(array, Py_ssize_t count) except? NULL:
    return <int64_t*>get_buffer(array, 8 * count, PyBUF_WRITABLE)


cdef inline void fill_array(double* target, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = value
