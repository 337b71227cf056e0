"""The correlations of a smoothing spline's errors. See `posterior.pyi` for the API."""

from libc.math cimport NAN, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport Curve, Curves, check_interrupt, get_curve, read_curves
from lissom._kernels.core.query_points cimport QueryPoints, get_points, read_points
from lissom._kernels.enums cimport OK
from lissom._kernels.spline.posterior_chain cimport (
    Chain,
    apply_conditions,
    apply_map,
    apply_transpose,
    build_chain,
    compute_covariance,
    compute_dot,
)


cdef struct Posterior:
    Curves curves
    QueryPoints query
    const double* lam
    int nu
    Py_ssize_t work
    # Of the current curve.
    Py_ssize_t start, count  # its points
    Chain chain
    vector[double] precisions  # 1 / sd at each point
    vector[double] pairs  # two entries for each node


cdef int open_posterior(Posterior* posterior, model) except -1:
    rows, lam, points, posterior.nu = model
    posterior.curves = read_curves(rows)
    posterior.query = read_points(points, posterior.curves.count)
    posterior.lam, posterior.work = get_doubles(lam, posterior.curves.count), 0
    return 0


cdef bint load_curve(Posterior* posterior, Py_ssize_t c) except -1 nogil:
    """Build the chain of curve c; false if it was not fitted."""
    cdef Curve curve = get_curve(&posterior.curves, c)
    cdef double variance
    cdef Py_ssize_t j
    if curve.stats.status != OK or posterior.lam[c] != posterior.lam[c]:
        return False
    posterior.start = posterior.query.starts[c]
    posterior.count = posterior.query.starts[c + 1] - posterior.start
    build_chain(
        &posterior.chain, &curve, posterior.lam[c], posterior.curves.period,
        get_points(&posterior.query, c), posterior.count,
    )
    posterior.precisions.resize(posterior.count)
    for j in range(posterior.count):
        variance = compute_covariance(&posterior.chain, j, j, posterior.nu)
        posterior.precisions[j] = 1 / sqrt(variance) if variance > 0 else 0
    posterior.pairs.assign(2 * posterior.chain.nodes.size(), 0)
    check_interrupt(&posterior.work, 2 * curve.size + 4 * posterior.count)
    return True


cdef inline double* get_entry(Posterior* posterior, Py_ssize_t j) noexcept nogil:
    return &posterior.pairs[2 * posterior.chain.node_indices[j] + posterior.nu]


def compute_adjacent_correlations(model, out):
    cdef Posterior posterior
    open_posterior(&posterior, model)
    cdef double* correlations = get_writable_doubles(out, posterior.query.size)
    cdef Py_ssize_t c, j
    with nogil:
        fill_array(correlations, posterior.query.size, NAN)
        for c in range(posterior.curves.count):
            if not load_curve(&posterior, c):
                continue
            for j in range(posterior.count - 1):
                correlations[posterior.start + j] = (
                    compute_covariance(&posterior.chain, j, j + 1, posterior.nu)
                    * posterior.precisions[j] * posterior.precisions[j + 1]
                )


def compute_sum_variances(model, coefficients, out):
    cdef Posterior posterior
    open_posterior(&posterior, model)
    cdef const double* factors = get_doubles(coefficients, posterior.query.size)
    cdef double* variances = get_writable_doubles(out, posterior.curves.count)
    cdef double* pairs
    cdef Py_ssize_t c, j
    with nogil:
        fill_array(variances, posterior.curves.count, NAN)
        for c in range(posterior.curves.count):
            if not load_curve(&posterior, c):
                continue
            for j in range(posterior.count):
                get_entry(&posterior, j)[0] = factors[posterior.start + j] * posterior.precisions[j]
            pairs = posterior.pairs.data()
            apply_transpose(&posterior.chain, pairs)
            apply_conditions(&posterior.chain, pairs)
            variances[c] = compute_dot(&posterior.chain, pairs, pairs)


def correlate_deviates(model, deviates, out):
    cdef Posterior posterior
    open_posterior(&posterior, model)
    cdef Py_ssize_t c, j, draw, size = len(out), point_count = posterior.query.size
    cdef Py_ssize_t deviate_count = 2 * size * (point_count + 2 * posterior.curves.count)
    cdef const double* source = get_doubles(deviates, deviate_count)
    cdef double* errors = get_writable_doubles(out, size * point_count)
    with nogil:
        fill_array(errors, size * point_count, NAN)
        for c in range(posterior.curves.count):
            if not load_curve(&posterior, c):
                continue
            for draw in range(size):
                for j in range(2 * posterior.count + 4):
                    posterior.pairs[j] = source[j]
                source += 2 * posterior.count + 4
                apply_conditions(&posterior.chain, posterior.pairs.data())
                apply_map(&posterior.chain, posterior.pairs.data())
                for j in range(posterior.count):
                    errors[draw * point_count + posterior.start + j] = (
                        get_entry(&posterior, j)[0] * posterior.precisions[j]
                    )
                check_interrupt(&posterior.work, posterior.count + 1)
