"""Prefetching, for access patterns that the processor does not predict."""

cdef extern from * nogil:
    """
    #if defined(__GNUC__)
    #define prefetch_line(address) __builtin_prefetch(address, 0, 2)
    #else
    #define prefetch_line(address)
    #endif
    """
    void prefetch_line(const double* address)

cdef enum:
    MAX_PREFETCH = 384  # values, after which the processor has detected the stream


cdef inline void prefetch_values(const double* start, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < min(count, <Py_ssize_t>MAX_PREFETCH) by 8:
        prefetch_line(start + i)
