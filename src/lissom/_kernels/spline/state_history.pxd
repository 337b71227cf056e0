"""Storage for one filter state of each row. A state is a struct of `Lanes`, viewed as an array."""

from libcpp.vector cimport vector

from lissom._kernels.core.simd cimport Lanes, set_lane
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row, set_row


cdef struct StateHistory:
    vector[double] values  # laid out like a column of the pack, with `field_count` rows a state
    int field_count, stride


cdef inline int allocate_history(
    StateHistory* history, const CurvePack* pack, size_t state_size
) except -1 nogil:
    history.field_count, history.stride = state_size // sizeof(Lanes), pack.stride
    history.values.resize(pack.size * history.field_count * pack.stride)
    return 0


cdef inline void store_state(StateHistory* history, Py_ssize_t i, const void* state) noexcept nogil:
    cdef Py_ssize_t j, start = i * history.field_count
    for j in range(history.field_count):
        set_row(history.values.data(), start + j, history.stride, (<const Lanes*>state)[j])


cdef inline void load_state(const StateHistory* history, Py_ssize_t i, void* state) noexcept nogil:
    cdef Py_ssize_t j, start = i * history.field_count
    for j in range(history.field_count):
        (<Lanes*>state)[j] = get_row(history.values.const_data(), start + j, history.stride)


cdef inline void load_state_lane(
    const StateHistory* history, Py_ssize_t i, int c, void* state, int k
) noexcept nogil:
    """Copy the state of curve c at row i into lane k of `state`."""
    cdef Py_ssize_t j, start = i * history.field_count
    for j in range(history.field_count):
        set_lane(<Lanes*>state + j, k, history.values[(start + j) * history.stride + c])
