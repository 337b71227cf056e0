"""The diagonal penalties of a GAM, and the range of rho = log(lam) for each."""

from libc.math cimport INFINITY, exp, isnan, log
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles
from lissom._kernels.gam.arrow_matrix cimport ArrowShape, get_diagonal_entry

cdef enum:
    RHO_MARGIN = 16  # the bounds lie this far beyond the rho that shrink any coefficient by half


cdef struct Penalty:
    # It is `exp(rho) * sum(values * beta[columns]**2)`. The columns ascend.
    vector[Py_ssize_t] columns
    vector[double] values
    double fixed_rho  # NaN unless lam is fixed
    bint is_free  # whether the criterion selects its rho
    # These depend on the response.
    double target_shrinkage  # the df that the penalty must remove; NaN unless df is fixed
    double lower, start, upper  # of rho


cdef struct Penalties:
    vector[Penalty] items
    Py_ssize_t count, free_count
    Py_ssize_t unpenalised_count  # of the coefficients
    bint has_df_targets
    vector[char] is_penalised  # for each coefficient


cdef inline int read_penalties(Penalties* penalties, record, Py_ssize_t size) except -1:
    """Read a `records.GAMProblem`."""
    cdef Py_ssize_t i, j, count = len(record.diagonals)
    cdef const double* diagonals = get_doubles(record.diagonals, count * size)
    cdef const double* fixed_rho = get_doubles(record.fixed_rho, count)
    cdef const double* targets = get_doubles(record.identification.target_shrinkage, count)
    cdef Penalty* penalty
    penalties.count, penalties.free_count, penalties.has_df_targets = count, 0, False
    penalties.items.resize(count)
    penalties.is_penalised.assign(size, False)
    penalties.unpenalised_count = size
    for j in range(count):
        penalty = &penalties.items[j]
        penalty.fixed_rho, penalty.is_free = fixed_rho[j], isnan(fixed_rho[j]) and isnan(targets[j])
        penalties.free_count += penalty.is_free
        penalties.has_df_targets |= not isnan(targets[j])
        for i in range(size):
            if diagonals[j * size + i] > 0:
                penalty.columns.push_back(i)
                penalty.values.push_back(diagonals[j * size + i])
                penalties.unpenalised_count -= not penalties.is_penalised[i]
                penalties.is_penalised[i] = True
    return 0


cdef inline void add_penalty(const Penalty* penalty, double rho, double* diagonal) noexcept nogil:
    cdef double lam = exp(rho)
    cdef size_t k
    for k in range(penalty.columns.size()):
        diagonal[penalty.columns[k]] += lam * penalty.values[k]


cdef inline int compute_diagonal(
    const Penalties* penalties, const double* rho, vector[double]* diagonal
) except -1 nogil:
    """Write the diagonal of the total penalty."""
    cdef Py_ssize_t j
    diagonal.assign(penalties.is_penalised.size(), 0)
    for j in range(penalties.count):
        add_penalty(&penalties.items[j], rho[j], diagonal.data())
    return 0


cdef inline double sum_penalised(
    const Penalty* penalty, double lam, const double* a, const double* b
) noexcept nogil:
    """Return `a @ (lam * penalty) @ b`, where a NULL vector is all 1."""
    cdef double total = 0
    cdef Py_ssize_t column
    cdef size_t k
    for k in range(penalty.columns.size()):
        column = penalty.columns[k]
        total += lam * penalty.values[k] * a[column] * (1 if b == NULL else b[column])
    return total


cdef inline double clip_value(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline int set_bounds(
    Penalty* penalty, const ArrowShape* shape, const double* gram, const double* norm_bounds
) except -1 nogil:
    """Compare the penalty with the diagonal of X'WX."""
    cdef Py_ssize_t k, column, count = penalty.columns.size()
    cdef double floor = 0, smallest = INFINITY, largest = 0
    cdef vector[double] ratios
    ratios.resize(count)
    for k in range(count):
        column = penalty.columns[k]
        ratios[k] = max(get_diagonal_entry(shape, gram, column), 1e-9 * norm_bounds[column] ** 2)
        floor += 1e-3 * ratios[k] / count
    for k in range(count):
        ratios[k] = (max(ratios[k], floor) if floor > 0 else 1) / penalty.values[k]
        smallest, largest = min(smallest, ratios[k]), max(largest, ratios[k])
    nth_element(ratios.begin(), ratios.begin() + count // 2, ratios.end())
    penalty.lower = log(smallest) - <double>RHO_MARGIN
    penalty.upper = log(largest) + <double>RHO_MARGIN
    penalty.start = log(ratios[count // 2])
    if not isnan(penalty.fixed_rho):
        penalty.start = clip_value(penalty.fixed_rho, penalty.lower - 9, penalty.upper + 25)
    return 0
