"""Cubic splines from their values at the knots: Green and Silverman (1994), section 2.1.

Each matrix has a column for each function, and a row for each knot or interval.
"""

from libc.math cimport copysign, sqrt
from libcpp.vector cimport vector
from scipy.linalg.cython_lapack cimport dgesdd

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.cholesky cimport add_scaled, dot


cdef void write_knot_values(
    const double* knots, Py_ssize_t size, int nullity, double* values
) noexcept nogil:
    """Write an orthogonal matrix whose first columns span the polynomials of degree < nullity."""
    cdef vector[double] reflector = vector[double](size)
    cdef Py_ssize_t i, j
    cdef double* v = reflector.data()
    cdef double norm, sign
    for i in range(size):
        values[i * size + i] = 1
    for j in range(nullity):
        fill_array(v, size, 0)
        for i in range(size):
            add_scaled(v + j, knots[i] - knots[0] if j else 1, values + i * size + j, size - j)
        norm, sign = sqrt(dot(v, v, size)), copysign(1, v[j])
        v[j] += sign * norm
        for i in range(size):  # Householder's reflection maps column j to -sign * polynomial
            add_scaled(
                values + i * size, -dot(values + i * size, v, size) / (norm * sign * v[j]), v, size
            )
            values[i * size + j] *= -sign


cdef void solve_curvatures(
    double* matrix, Py_ssize_t size, double* rows, Py_ssize_t width, double* root
) noexcept nogil:
    """With `matrix` = U'U: write inv(U') @ rows to `root`, and replace `rows` by inv(U) @ root."""
    cdef Py_ssize_t i, j
    cdef double pivot
    cdef double* row
    for i in range(size):
        row = matrix + i * size
        pivot = sqrt(row[i])
        for j in range(i, size):
            row[j] /= pivot
        add_scaled(root + i * width, 1 / pivot, rows + i * width, width)
        for j in range(i + 1, size):
            add_scaled(matrix + j * size + j, -row[j], row + j, size - j)
            add_scaled(rows + j * width, -row[j], root + i * width, width)
    for i in range(size - 1, -1, -1):
        row = matrix + i * size
        fill_array(rows + i * width, width, 0)
        add_scaled(rows + i * width, 1 / row[i], root + i * width, width)
        for j in range(i + 1, size):
            add_scaled(rows + i * width, -row[j] / row[i], rows + j * width, width)


cdef int diagonalise_penalty(
    double* root, int root_count, int size, int nullity, double* mapping, Py_ssize_t row_count,
    double* penalty,
) except -1:
    """Rotate the columns of `mapping` from `nullity` on to the right singular vectors of `root`.

    The singular values have twice the accurate digits of the penalty's eigenvalues.
    """
    cdef int error_code = 0, rank = size - nullity, work_size = rank * (4 * rank + 7) + 64 * size
    cdef vector[double] values = vector[double](size), work = vector[double](work_size)
    cdef vector[double] right = vector[double](size * size), left = right
    cdef vector[int] indices = vector[int](8 * size)
    cdef Py_ssize_t i, j
    cdef double* row
    if rank:
        with nogil:
            dgesdd(
                "S", &rank, &root_count, root + nullity, &size, values.data(), right.data(), &rank,
                left.data(), &rank, work.data(), &work_size, indices.data(), &error_code,
            )
    if error_code:
        raise ValueError(f"The SVD of the penalty failed with the LAPACK code {error_code}.")
    fill_array(penalty, nullity, 0)
    for j in range(rank):
        penalty[size - 1 - j] = values[j] * values[j]
    for i in range(row_count):
        row = mapping + i * size + nullity
        for j in range(rank):
            values[j] = dot(row, &right[j * rank], rank)
        for j in range(rank):
            row[rank - 1 - j] = values[j]
    return 0


def place_knots(sorted_x, knots):
    cdef Py_ssize_t i, index, distinct_count = 1, size = len(sorted_x), knot_count = len(knots)
    cdef double* x = get_writable_doubles(sorted_x, size)
    cdef double* out = get_writable_doubles(knots, knot_count)
    cdef double position, high
    with nogil:
        for i in range(1, size):
            if x[i] != x[i - 1]:
                x[distinct_count] = x[i]
                distinct_count += 1
        knot_count = min(knot_count, distinct_count)
        for i in range(knot_count):
            position = <double>(i * (distinct_count - 1)) / max(knot_count - 1, 1)
            index = <Py_ssize_t>position
            high = x[min(index + 1, distinct_count - 1)]
            out[i] = min(x[index] + (position - index) * (high - x[index]), high)
    return distinct_count


def write_cubic_margin(knots, bint is_cyclic, mapping, penalty):
    cdef Py_ssize_t i, j, a, b, near, far, interval, interval_count = len(knots) - 1
    cdef Py_ssize_t size = interval_count + 1 - is_cyclic
    # The second derivative is free at `free_count` knots from `first_free`, and 0 at the others.
    cdef Py_ssize_t first_free = 1 - is_cyclic, free_count = size - 2 * first_free
    cdef int nullity = 2 - is_cyclic
    cdef const double* t = get_doubles(knots, interval_count + 1)
    cdef double* coefficients = get_writable_doubles(mapping, (interval_count + 3) * size)
    cdef vector[double] values = vector[double](size * size), slopes = values, root = values
    cdef vector[double] curvatures = values, gram = vector[double](free_count * free_count)
    cdef double left, right, width, step
    cdef double* row
    write_knot_values(t, size, nullity, values.data())
    for i in range(interval_count):
        width, near, far = t[i + 1] - t[i], i, (i + 1) % size
        for j in range(size):
            slopes[i * size + j] = (values[far * size + j] - values[near * size + j]) / width
        for a in range(2):
            near = (i + a) % size - first_free
            if not 0 <= near < free_count:
                continue
            row = curvatures.data() + (near + first_free) * size
            add_scaled(row + nullity, 1 - 2 * a, &slopes[i * size + nullity], size - nullity)
            for b in range(2):
                far = (i + b) % size - first_free
                if 0 <= far < free_count:
                    gram[near * free_count + far] += width / (3 if a == b else 6)
    solve_curvatures(gram.data(), free_count, &curvatures[first_free * size], size, root.data())
    # A coefficient is the blossom at a knot and its neighbours (Ramshaw, 1989).
    fill_array(coefficients, (interval_count + 3) * size, 0)
    for i in range(-1, interval_count + 2):
        row = coefficients + (i + 1) * size
        near = (i + size) % size if is_cyclic else min(max(i, 0), interval_count)
        add_scaled(row, 1, &values[near * size], size)
        if near != i and not is_cyclic:
            continue
        a = (near + interval_count - 1) % interval_count
        left = t[a + 1] - t[a] if near or is_cyclic else 0
        right = t[near + 1] - t[near] if near < interval_count else 0
        # The first derivative at the knot is most accurate from the longer interval.
        if right >= left:
            interval, far, width = near, (near + 1) % size, right
        else:
            interval, far, width = a, a, -left
        step = (right - left) / 3
        add_scaled(row, step, &slopes[interval * size], size)
        add_scaled(row, -step * width / 3 - left * right / 6, &curvatures[near * size], size)
        add_scaled(row, -step * width / 6, &curvatures[far * size], size)
    diagonalise_penalty(
        root.data(), free_count, size, nullity, coefficients, interval_count + 3,
        get_writable_doubles(penalty, size),
    )
