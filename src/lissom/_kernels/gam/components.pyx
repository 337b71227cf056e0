"""The principal components behind Wood's test, with a fit in each lane. See `components.pyi`."""

from libc.math cimport NAN, sqrt
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, get_lane, where
from lissom._kernels.core.simd_math cimport simd_sqrt
from lissom._kernels.gam.symmetric_eigen cimport decompose_symmetric

cdef double MIN_RELATIVE_VARIANCE = 1e-14  # of a component; also of a pivot of the Gram matrix


cdef void interleave_fits(
    const double* source, Py_ssize_t size, Py_ssize_t fit_count, Lanes* target
) noexcept nogil:
    """Copy `size` values of each fit into its lane. Lanes beyond `fit_count` repeat the last."""
    cdef double* values = <double*>target
    cdef const double* fit
    cdef Py_ssize_t i, k
    for k in range(LANE_COUNT):
        fit = source + size * min(k, fit_count - 1)
        for i in range(size):
            values[i * LANE_COUNT + k] = fit[i]


cdef inline Lanes compute_dot(const Lanes* a, const Lanes* b, Py_ssize_t size) noexcept nogil:
    cdef Lanes even = 0, odd = 0
    cdef Py_ssize_t i
    for i from 0 <= i < size - 1 by 2:
        even += a[i] * b[i]
        odd += a[i + 1] * b[i + 1]
    if size % 2:
        even += a[size - 1] * b[size - 1]
    return even + odd


cdef int factorise_semidefinite(Lanes* gram, Py_ssize_t size, Py_ssize_t* work) except -1 nogil:
    """Write R with R'R = gram into the upper triangle. A negligible pivot gives a row of zeros."""
    cdef Lanes pivot, inverse
    cdef Py_ssize_t i, j
    for i in range(size):
        pivot = gram[i * size + i] - compute_dot(gram + i * size, gram + i * size, i)
        inverse = where(pivot > MIN_RELATIVE_VARIANCE * gram[i * size + i], 1 / simd_sqrt(pivot), 0)
        gram[i * size + i] = pivot * inverse
        for j in range(i + 1, size):  # the lower triangle holds R', for contiguous products
            gram[i * size + j] = gram[j * size + i] = inverse * (
                gram[j * size + i] - compute_dot(gram + i * size, gram + j * size, i)
            )
        check_interrupt(work, size * size // 16)
    return 0


cdef int apply_root(
    const Lanes* root, Py_ssize_t size, Lanes* beta, Lanes* cov, Lanes* product, Py_ssize_t* work
) except -1 nogil:
    """Replace beta by R beta, and the lower triangle of cov by that of R cov R'."""
    cdef const Lanes* row
    cdef Py_ssize_t i, j
    for i in range(size):
        row = root + i * size + i
        beta[i] = compute_dot(row, beta + i, size - i)
        for j in range(i, size):
            product[i * size + j] = compute_dot(row, cov + j * size + i, size - i)
        check_interrupt(work, size * size // 16)
    for i in range(size):
        for j in range(i + 1):
            cov[i * size + j] = compute_dot(root + i * size + i, product + j * size + i, size - i)
    return 0


def compute_components(beta, cov, gram, components):
    cdef Py_ssize_t first, i, k, fit_count = len(beta), size = beta.shape[1], work = 0
    cdef Py_ssize_t area = size * size
    cdef const double* betas = get_doubles(beta, fit_count * size)
    cdef const double* covs = get_doubles(cov, fit_count * area)
    cdef const double* grams = get_doubles(gram, fit_count * area)
    cdef double* out = get_writable_doubles(components, fit_count * size)
    cdef vector[Lanes] estimates, variances, matrix, root, workspace
    cdef vector[pair[double, Py_ssize_t]] ranked  # (-variance, index)
    cdef Lanes trace, factor
    with nogil:
        estimates.resize(size)
        variances.resize(size)
        ranked.resize(size)
        matrix.resize(area)
        root.resize(area)
        workspace.resize(area)
        for first from 0 <= first < fit_count by LANE_COUNT:
            interleave_fits(betas + first * size, size, fit_count - first, estimates.data())
            interleave_fits(covs + first * area, area, fit_count - first, matrix.data())
            interleave_fits(grams + first * area, area, fit_count - first, root.data())
            factorise_semidefinite(root.data(), size, &work)
            apply_root(root.data(), size, estimates.data(), matrix.data(), workspace.data(), &work)
            trace = 0
            for i in range(size):
                trace += matrix[i * size + i]
            factor = 1 / trace
            for i in range(area):  # a failed fit becomes 0, so that it can be sorted
                matrix[i] = where(trace * factor > 0, matrix[i] * factor, 0)
            decompose_symmetric(
                matrix.data(), size, estimates.data(), variances.data(), workspace.data()
            )
            for k in range(min(fit_count - first, <Py_ssize_t>LANE_COUNT)):
                for i in range(size):
                    ranked[i].first = -get_lane(where(variances[i] > 0, variances[i], 0), k)
                    ranked[i].second = i
                sort(ranked.begin(), ranked.end())
                for i in range(size):
                    out[(first + k) * size + i] = (
                        get_lane(estimates[ranked[i].second], k)
                        / sqrt(-ranked[i].first * get_lane(trace, k))
                        if ranked[i].first < MIN_RELATIVE_VARIANCE * ranked[0].first else NAN
                    )
