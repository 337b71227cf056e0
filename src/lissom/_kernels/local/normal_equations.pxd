"""The weighted polynomial fit in a window, for a window in each lane."""

from libc.math cimport INFINITY

from lissom._kernels.core.simd cimport Lanes, Mask, absolute, maximum, where
from lissom._kernels.core.simd_math cimport simd_exp
from lissom._kernels.enums cimport BIWEIGHT, EPANECHNIKOV, GAUSSIAN, TRIANGULAR, TRICUBE, UNIFORM
from lissom._kernels.local.chebyshev_proxies cimport Sources


cdef struct LocalFitOptions:
    int kernel, degree, nu
    bint variances  # whether `compute_estimates` gives variances
    bint leave_one_out  # whether to leave out the rows at each centre


cdef struct Windows:
    Lanes x, h, inv_h
    Lanes nearest  # the Gaussian weights are 1 at this distance, so that they cannot all underflow
    Lanes a, b  # the basis is 1, (x - a), (x - a)(x - b)


cdef struct Triple:
    Lanes first, second, third


cdef struct NormalEquations:
    # The normal equations: a symmetric matrix, and the right-hand side.
    Lanes g00, g01, g02, g11, g12, g22
    Triple t


cdef struct LDLFactors:
    Lanes l10, l20, l21
    Triple inv_pivot  # 0 beyond the degree
    Lanes pivot_ratio  # the product of each pivot over its diagonal entry


cdef inline int get_kernel_degree(int kernel) noexcept nogil:
    return 9 if kernel == TRICUBE else 4 if kernel == BIWEIGHT else 2


cdef inline Lanes compute_kernel_weight(
    int kernel, Lanes distance, const Windows* window
) noexcept nogil:
    # In terms of the distance s from the edge, a weight is exactly 0 there.
    cdef Lanes s = maximum(window.h - distance, 0) * window.inv_h
    if kernel == TRICUBE:
        s *= (s - 3) * s + 3
        return s * s * s
    if kernel == EPANECHNIKOV:
        return s * (2 - s)
    if kernel == BIWEIGHT:
        s *= 2 - s
        return s * s
    if kernel == TRIANGULAR:
        return s
    if kernel == UNIFORM:
        return where(distance <= window.h, 1, 0)
    s = (window.nearest - distance) * window.inv_h
    s *= 0.5 * (window.nearest + distance) * window.inv_h
    return where(s > -690, simd_exp(s), 0)


cdef inline Lanes compute_source_weight(
    LocalFitOptions options, const Sources* sources, Py_ssize_t i, const Windows* window
) noexcept nogil:
    cdef Lanes distance = absolute((sources.anchor[i] - window.x) + sources.offset[i])
    cdef Lanes weight = compute_kernel_weight(options.kernel, distance, window)
    return where(distance > 0, weight, 0) if options.leave_one_out else weight


cdef inline NormalEquations make_zero_equations() noexcept nogil:
    cdef NormalEquations sums
    sums.g00 = sums.g01 = sums.g02 = sums.g11 = sums.g12 = sums.g22 = 0
    sums.t = Triple(0, 0, 0)
    return sums


cdef inline NormalEquations sum_equations(
    LocalFitOptions options, const Sources* sources, Py_ssize_t start, Py_ssize_t stop,
    Windows window,
) noexcept nogil:
    cdef NormalEquations sums = make_zero_equations()
    cdef Lanes weight, w, wy, linear, square
    cdef Py_ssize_t i
    for i in range(start, stop):
        weight = compute_source_weight(options, sources, i, &window)
        w, wy = weight * sources.w[i], weight * sources.wy[i]
        linear = (sources.anchor[i] - window.a) + sources.offset[i]
        sums.g00 += w
        sums.g01 += w * linear
        sums.g11 += w * linear * linear
        sums.t.first += wy
        sums.t.second += wy * linear
        if options.degree == 2:
            square = linear * ((sources.anchor[i] - window.b) + sources.offset[i])
            sums.g02 += w * square
            sums.g12 += w * linear * square
            sums.g22 += w * square * square
            sums.t.third += wy * square
    return sums


cdef inline NormalEquations sum_centred_equations(
    LocalFitOptions options, const Sources* sources, Py_ssize_t start, Py_ssize_t stop,
    Windows window,
) noexcept nogil:
    """In powers of the distance from each centre. The tricube cases are specialised."""
    cdef LocalFitOptions linear = LocalFitOptions(TRICUBE, 1, 0, False, False)
    cdef LocalFitOptions quadratic = LocalFitOptions(TRICUBE, 2, 0, False, False)
    window.a = window.b = window.x
    if options.kernel != TRICUBE or options.leave_one_out:
        return sum_equations(options, sources, start, stop, window)
    if options.degree < 2:
        return sum_equations(linear, sources, start, stop, window)
    return sum_equations(quadratic, sources, start, stop, window)


cdef inline LDLFactors factorise_ldl(const NormalEquations* sums, int degree) noexcept nogil:
    cdef LDLFactors f
    cdef Lanes pivot, coupling
    f.l10 = f.l20 = f.l21 = 0
    f.inv_pivot = Triple(1 / sums.g00, 0, 0)
    f.pivot_ratio = where(sums.g00 > 0, 1, 0)
    if degree >= 1:
        f.l10 = sums.g01 * f.inv_pivot.first
        pivot = sums.g11 - f.l10 * sums.g01
        f.inv_pivot.second = 1 / pivot
        f.pivot_ratio = maximum(pivot / sums.g11, 0)
    if degree == 2:
        f.l20 = sums.g02 * f.inv_pivot.first
        coupling = sums.g12 - f.l20 * sums.g01
        f.l21 = coupling * f.inv_pivot.second
        pivot = sums.g22 - f.l20 * sums.g02 - f.l21 * coupling
        f.inv_pivot.third = 1 / pivot
        f.pivot_ratio = maximum(f.pivot_ratio * pivot / sums.g22, 0)
    return f


cdef inline Mask is_ill_conditioned(const LDLFactors* f) noexcept nogil:
    """Where the normal equations would lose more than three digits."""
    return f.pivot_ratio < 1e-3


cdef inline Mask is_rounding_dominated(
    const LDLFactors* f, const NormalEquations* sums, Lanes h, double x_tolerance
) noexcept nogil:
    """Where the fit depends on differences in x below `x_tolerance`."""
    return (
        sums.g00 * x_tolerance * x_tolerance * (f.inv_pivot.second + h * h * f.inv_pivot.third)
        > 0.1
    )


cdef inline Triple solve_ldl(const LDLFactors* f, Triple b) noexcept nogil:
    b.second -= f.l10 * b.first
    b.third = (b.third - f.l20 * b.first - f.l21 * b.second) * f.inv_pivot.third
    b.second = b.second * f.inv_pivot.second - f.l21 * b.third
    b.first = b.first * f.inv_pivot.first - f.l10 * b.second - f.l20 * b.third
    return b


cdef inline Lanes dot_triples(Triple a, Triple b) noexcept nogil:
    return a.first * b.first + a.second * b.second + a.third * b.third


cdef inline Triple evaluate_newton_basis(Lanes from_a, Lanes from_b, int nu) noexcept nogil:
    if nu == 0:
        return Triple(1, from_a, from_a * from_b)
    if nu == 1:
        return Triple(0, 1, from_a + from_b)
    return Triple(0, 0, 2.0 if nu == 2 else 0.0)


cdef inline void pivot_basis(
    LocalFitOptions options, const Sources* sources, Py_ssize_t start, Py_ssize_t stop,
    Windows* window,
) noexcept nogil:
    """Make the basis vanish at the sources of largest weight, as pivoting would.

    Its normal equations are then well conditioned, however clustered or graded the window.
    A window with too few distinct x gets an exactly zero diagonal.
    """
    cdef Lanes max_size, size, node, linear
    cdef Py_ssize_t i
    cdef int step
    for step in range(options.degree):
        max_size, node = -INFINITY, window.x
        for i in range(start, stop):
            size = compute_source_weight(options, sources, i, window) * sources.w[i]
            if step:
                linear = (sources.anchor[i] - window.a) + sources.offset[i]
                size *= linear * linear
            node = where(size > max_size, sources.anchor[i] + sources.offset[i], node)
            max_size = maximum(size, max_size)
        window.b = node
        if not step:
            window.a = node


cdef inline Triple compute_estimates(
    LocalFitOptions options, const Sources* sources, Py_ssize_t start, Py_ssize_t stop,
    const Windows* window, const NormalEquations* sums, const LDLFactors* f,
) noexcept nogil:
    """The nu-th derivative, the slope, and the leverage of a unit weight at the centre.

    If `variances`: the derivative's variance, its covariance with the slope, and the slope's
    variance.
    """
    cdef Triple target = evaluate_newton_basis(window.x - window.a, window.x - window.b, options.nu)
    cdef Triple slope = evaluate_newton_basis(window.x - window.a, window.x - window.b, 1)
    cdef Triple target_dual = solve_ldl(f, target), slope_dual = solve_ldl(f, slope)
    if not options.variances:
        return Triple(
            dot_triples(target_dual, sums.t), dot_triples(slope_dual, sums.t),
            dot_triples(target_dual, target),
        )
    cdef Triple total = Triple(0, 0, 0), basis
    cdef Lanes weight, target_term, slope_term
    cdef Py_ssize_t i
    for i in range(start, stop):
        weight = compute_source_weight(options, sources, i, window)
        basis = evaluate_newton_basis(
            (sources.anchor[i] - window.a) + sources.offset[i],
            (sources.anchor[i] - window.b) + sources.offset[i],
            0,
        )
        target_term = weight * dot_triples(target_dual, basis)
        slope_term = weight * dot_triples(slope_dual, basis)
        total.first += sources.w[i] * target_term * target_term
        total.second += sources.w[i] * target_term * slope_term
        total.third += sources.w[i] * slope_term * slope_term
    return total
