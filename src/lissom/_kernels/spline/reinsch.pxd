"""Reinsch's (1967) banded solver, with the O(n) leverages of Hutchinson and de Hoog (1985).

With Q the matrix of second divided differences and V = 1/w, it solves (R/lam + Q'VQ) δ = Q'y, and
the residuals are VQδ. That takes about half the arithmetic of `kalman.pxd`, but the system is ill
conditioned at a large lam. So callers first ask `is_reinsch_accurate`.
"""

from libc.math cimport M_LN2, NAN
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport check_interrupt
from lissom._kernels.core.simd cimport (
    Lanes,
    any_lane,
    get_exponent,
    get_inverse_scale,
    maximum,
    where,
)
from lissom._kernels.core.simd_math cimport simd_log
from lissom._kernels.spline.curve_pack cimport (
    CurvePack,
    RowPattern,
    get_row,
    has_pattern,
    set_row,
    store_pattern,
)
from lissom._kernels.spline.kalman cimport LEVERAGE, VALUE, SmootherTotals, SmootherWorkspace

cdef enum:
    MAX_REINSCH_ROWS = 2048  # a longer system would not stay in the cache

cdef extern from *:
    const double MAX_CONDITION "4.5e5"  # 1e-10 over the machine epsilon
    const double MIN_REINSCH_LAM "1e-40"  # keeps the product of four pivots finite


cdef struct BandRow:
    # The entries of R and of Q'VQ at the diagonal, and one and two columns before it.
    Lanes r0, r1, t0, t1, t2
    Lanes is_interior  # 1, or 0 at an end or in a lane's padding, where δ = 0
    Lanes inv_gap, variance  # to the next row; 1/w


cdef struct FactorRow:
    Lanes l1, l2, inv_pivot  # of the LDL' factorisation
    Lanes loo_precision  # the diagonal of Q B⁻¹ Q', which is w (1 - leverage)
    Lanes forward  # the result of the forward substitution


cdef struct ReinschSystem:
    # Curves that share their x and weights share `bands`; if also their lam, the factorisation.
    RowPattern pattern
    vector[BandRow] bands
    vector[FactorRow] factors
    Lanes max_lam, factorised_lam
    Lanes log_scale  # log(Π w h²), which gives the determinant the scale of the Kalman filter's
    Lanes log_determinant


cdef inline void multiply_scaled(Lanes* mantissa, Lanes* exponent, Lanes factor) noexcept nogil:
    """Multiply the number mantissa * 2^exponent by `factor`, without overflow."""
    cdef Lanes product = mantissa[0] * factor
    exponent[0] += get_exponent(product)
    mantissa[0] = product * get_inverse_scale(product)


cdef inline int build_bands(ReinschSystem* system, const CurvePack* pack) except -1 nogil:
    """Also set `max_lam`, which is 0 for a curve with a tie or an unused row."""
    cdef Lanes h, w, g, v, next_v, interior, mantissa = 1, exponent = 0
    cdef Lanes last_h = 0, last_g = 0, last_v = 0, last_interior = 0, last_t2 = 0, last_sum = 0
    cdef Lanes max_ratio = 0, is_regular = where(pack.n > 3, 1, 0)
    cdef BandRow* band
    cdef Py_ssize_t i
    store_pattern(pack, &system.pattern)
    system.bands.resize(pack.size)
    system.factors.resize(pack.size + 1)
    next_v = 1 / get_row(pack.w.const_data(), 0, pack.stride)
    for i in range(pack.size):
        band, v = &system.bands[i], next_v
        h = where(pack.n > i + 1, get_row(pack.gap.const_data(), i, pack.stride), 1)
        w = where(pack.n > i, get_row(pack.w.const_data(), i, pack.stride), 1)
        g = where(pack.n > i + 1, 1 / h, 0)
        next_v = where(pack.n > i + 1, 1 / get_row(pack.w.const_data(), i + 1, pack.stride), 0)
        interior = where(pack.n > i + 1, 1, 0) * (i > 0)
        band.is_interior, band.inv_gap, band.variance = interior, g, v
        band.r0 = interior * (last_h + h) * (1.0 / 3)
        band.r1 = interior * last_interior * last_h * (1.0 / 6)
        band.t0 = last_g * last_g * last_v + (last_g + g) * (last_g + g) * v + g * g * next_v
        band.t1 = -interior * last_interior * last_g * (last_sum * last_v + (last_g + g) * v)
        band.t2 = interior * last_t2
        max_ratio = where(interior > 0, maximum(band.t0 / band.r0, max_ratio), max_ratio)
        band.t0 = where(interior > 0, band.t0, 1)
        is_regular = where(w * h > 1e-60, is_regular, 0)
        multiply_scaled(&mantissa, &exponent, w * h * h)
        last_t2 = last_g * g * v * (i > 1)
        last_h, last_sum, last_g, last_v, last_interior = h, last_g + g, g, v, interior
    # With the diagonal of R scaled to 1, its eigenvalues lie in [1/2, 3/2]. Those of Q'VQ are at
    # most 3 times its largest diagonal entry.
    system.max_lam = where(is_regular > 0, (MAX_CONDITION - 3) / (6 * max_ratio), 0)
    system.log_scale = exponent * M_LN2 + simd_log(mantissa)
    system.factorised_lam = NAN
    return 0


cdef inline bint is_reinsch_accurate(
    ReinschSystem* system, const CurvePack* pack, Lanes lam
) except -1 nogil:
    """Whether the condition bound keeps 1e-10 in every lane. Prepares `system` for the pack."""
    if pack.period or pack.size > MAX_REINSCH_ROWS or any_lane(lam < MIN_REINSCH_LAM):
        return False
    if not has_pattern(pack, &system.pattern):
        build_bands(system, pack)
    return not any_lane(lam > system.max_lam)


cdef inline void substitute_forward(
    ReinschSystem* system, const CurvePack* pack, Lanes inv_lam, bint factorise
) noexcept nogil:
    """The factorisation shares this loop, because its divisions leave the processor idle."""
    cdef const BandRow* band = system.bands.const_data()
    cdef FactorRow* factor = system.factors.data()
    cdef const double* ys = pack.y.const_data()
    cdef Lanes l1 = 0, l2, inverse = 0, last_inverse = 0, entry, pivot
    cdef Lanes slope, last_slope = 0, z = 0, last_z = 0, product = 1, mantissa = 1, exponent = 0
    cdef int stride = pack.stride
    cdef Py_ssize_t i
    for i in range(pack.size - 1):
        if factorise:
            entry = (band[i].t1 + inv_lam * band[i].r1) - band[i].t2 * l1
            l1, l2 = entry * inverse, band[i].t2 * last_inverse
            pivot = (band[i].t0 + inv_lam * band[i].r0 - band[i].t2 * l2) - entry * entry * inverse
            last_inverse, inverse = inverse, band[i].is_interior / pivot
            factor[i].l1, factor[i].l2, factor[i].inv_pivot = l1, l2, inverse
            product *= pivot
            if i & 3 == 0:
                multiply_scaled(&mantissa, &exponent, product)
                product = 1
        slope = band[i].inv_gap * (get_row(ys, i + 1, stride) - get_row(ys, i, stride))
        z, last_z = (slope - last_slope - factor[i].l2 * last_z) - factor[i].l1 * z, z
        factor[i].forward, last_slope = z, slope
    if factorise:
        system.log_determinant = system.log_scale + exponent * M_LN2 + simd_log(mantissa * product)
        factor[pack.size - 1] = factor[pack.size] = FactorRow(0, 0, 0, 0, 0)


cdef inline void substitute_backward(
    ReinschSystem* system, const CurvePack* pack, bint factorise, double** columns,
    SmootherTotals* totals,
) noexcept nogil:
    """Row i needs δ and the band of B⁻¹ at i - 1, i and i + 1, which have the suffixes 0 to 2."""
    cdef const BandRow* band = system.bands.const_data()
    cdef FactorRow* factor = system.factors.data()
    cdef Lanes d0 = 0, d1 = 0, d2, s00 = 0, s01 = 0, s02, s11 = 0, s12, s22
    cdef Lanes l1, l2, inverse, z, a, b, c, difference, residual, loo_error, complement, y
    cdef Lanes press = 0, rss = 0, penalised_rss = 0, residual_df = 0
    cdef int stride = pack.stride
    cdef Py_ssize_t i
    for i in range(pack.size - 1, -1, -1):
        a = inverse = z = 0
        if i > 0:
            a, inverse, z = band[i - 1].inv_gap, factor[i - 1].inv_pivot, factor[i - 1].forward
        l1, l2, c = factor[i].l1, factor[i + 1].l2, band[i].inv_gap
        d2, d1 = d1, d0
        d0 = (z * inverse - l2 * d2) - l1 * d1
        if factorise:
            s22, s12, s11, b = s11, s01, s00, -(a + c)
            s01, s02 = -l2 * s12 - l1 * s11, -l2 * s22 - l1 * s12
            s00 = (inverse - l2 * s02) - l1 * s01
            factor[i].loo_precision = (
                a * (a * s00 + 2 * (b * s01 + c * s02)) + b * (b * s11 + 2 * c * s12) + c * c * s22
            )
        difference = a * (d0 - d1) + c * (d2 - d1)
        residual = band[i].variance * difference
        loo_error = difference / maximum(factor[i].loo_precision, 1e-300)
        complement = band[i].variance * factor[i].loo_precision
        press += get_row(pack.w.const_data(), i, stride) * loo_error * loo_error
        rss += residual * difference
        penalised_rss += z * (z * inverse)
        residual_df += complement
        if columns != NULL:
            y = get_row(pack.y.const_data(), i, stride)
            set_row(columns[<int>VALUE], i, stride, pack.y_centre + pack.y_unit * (y - residual))
            set_row(columns[<int>LEVERAGE], i, stride, 1 - complement)
    totals[0] = SmootherTotals(
        press, rss, penalised_rss, pack.n - residual_df, residual_df, system.log_determinant
    )


cdef inline int run_reinsch(
    ReinschSystem* system, const CurvePack* pack, Lanes lam, SmootherWorkspace* space,
    bint writes_columns, SmootherTotals* totals,
) except -1 nogil:
    """As `run_smoother`, for all the totals, and for the columns VALUE and LEVERAGE."""
    cdef bint factorise = any_lane(lam != system.factorised_lam)
    system.factorised_lam = lam
    substitute_forward(system, pack, 1 / lam, factorise)
    cdef double** columns = NULL
    if writes_columns:
        columns = space.columns
    substitute_backward(system, pack, factorise, columns, totals)
    return check_interrupt(&space.work, pack.size)
