"""Splines of many curves under asymmetric losses. See `asymmetric.pyi` for the API."""

from libc.math cimport NAN, cbrt, log
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.core.curves cimport (
    Curve,
    Curves,
    check_interrupt,
    get_curve,
    get_weight,
    read_curves,
)
from lissom._kernels.core.simd cimport Lanes, mask_first_lanes, maximum, where
from lissom._kernels.enums cimport OK
from lissom._kernels.losses.interior_point cimport (
    INTERIOR_POINT_COLUMNS,
    finish_interior_point,
    start_interior_point,
    update_interior_point,
)
from lissom._kernels.losses.iteration cimport LossState, UpdateFunction, iterate_solves
from lissom._kernels.losses.weight_functions cimport (
    update_airpls_weights,
    update_arpls_weights,
    update_expectile_weights,
    write_hull_factors,
)
from lissom._kernels.spline.curve_pack cimport (
    CurvePack,
    gather_lam,
    get_row,
    load_next_pack,
    queue_curves,
    scatter_curves,
    scatter_rows,
    set_row,
)

cdef double MAX_SIDE_FRACTION = 0.6  # of the residuals of one sign, whose rest may be outliers


cdef int iterate_pack(LossState* state, UpdateFunction update) except -1 nogil:
    cdef CurvePack* pack = &state.pack
    cdef Py_ssize_t i, cells = pack.w.size()
    cdef Lanes residual, w
    cdef bint is_quantile = update == update_interior_point
    state.active = where(mask_first_lanes(pack.count), 1, 0)
    state.prior_w = pack.w
    state.residual.resize(cells)
    state.multiplier.assign(cells, 1)
    state.scratch.resize(cells * (<int>INTERIOR_POINT_COLUMNS if is_quantile else 2))
    if is_quantile:
        state.lam = maximum(state.lam * pack.y_unit, 1e-50)  # the loss is linear in y
        start_interior_point(state)
    elif update == update_arpls_weights:
        write_hull_factors(state)
    iterate_solves(state, update)
    if is_quantile:
        finish_interior_point(state)
    for i in range(pack.size):
        residual = pack.y_unit * get_row(state.residual.data(), i, pack.stride)
        w = get_row(state.prior_w.data(), i, pack.stride)
        set_row(state.residual.data(), i, pack.stride, where(w > 0, residual, NAN))
    return 0


cdef int solve_curves(UpdateFunction update, rows, lam, double level, solution) except -1:
    cdef Curves curves = read_curves(rows)
    cdef const double* penalty = get_doubles(lam, curves.count)
    cdef double* residuals = get_writable_doubles(solution.residuals, curves.size)
    cdef double* multipliers = get_writable_doubles(solution.multipliers, curves.size)
    cdef double* unconverged = get_writable_doubles(solution.unconverged, curves.count)
    cdef LossState state
    with nogil:
        state.level, state.space.work = level, 0
        fill_array(residuals, curves.size, NAN)
        fill_array(multipliers, curves.size, 1)
        fill_array(unconverged, curves.count, 0)
        queue_curves(&state.pack, &curves, penalty, compact=False)
        while load_next_pack(&state.pack, &curves):
            state.lam = gather_lam(&state.pack, penalty)
            iterate_pack(&state, update)
            scatter_rows(&state.pack, state.residual.data(), residuals)
            scatter_rows(&state.pack, state.multiplier.data(), multipliers)
            scatter_curves(&state.pack, state.active, unconverged)
    return 0


def solve_expectiles(rows, lam, level, solution):
    solve_curves(update_expectile_weights, rows, lam, level, solution)


def solve_quantiles(rows, lam, level, solution):
    solve_curves(update_interior_point, rows, lam, level, solution)


def solve_arpls(rows, lam, hull_factor, solution):
    solve_curves(update_arpls_weights, rows, lam, hull_factor, solution)


def solve_airpls(rows, lam, solution):
    solve_curves(update_airpls_weights, rows, lam, NAN, solution)


cdef double estimate_density(
    const Curve* curve, const double* residuals, double bandwidth, vector[double]* sides
) except -1 nogil:
    cdef double y_range = curve.stats.y_max - curve.stats.y_min, width = 0, logit_width = 0, tail
    cdef Py_ssize_t i, side, rank, count, n = curve.stats.n
    if y_range == 0:
        return 1
    for side in range(2):
        sides[side].clear()
    for i in range(curve.size):
        if get_weight(curve, i) > 0 and abs(residuals[i]) > 1e-10 * y_range:
            sides[residuals[i] > 0].push_back(abs(residuals[i]))
    count = sides[0].size() + sides[1].size()
    if count == 0:
        return 1 / y_range
    for side in range(2):
        rank = <Py_ssize_t>(MAX_SIDE_FRACTION * sides[side].size() + 0.5)
        rank = min(<Py_ssize_t>(bandwidth * n / cbrt(n)) + 2, rank)
        if rank:
            nth_element(sides[side].begin(), sides[side].begin() + (rank - 1), sides[side].end())
            width += sides[side][rank - 1]
        tail = (sides[side].size() - rank + (1 if rank else 0.5)) / (count + 1)
        logit_width += log((1 - tail) / tail)
    tail = (sides[0].size() + 0.5) / (count + 1)
    return tail * (1 - tail) * logit_width / width * count / n


def estimate_densities(rows, residuals, double bandwidth, densities):
    cdef Curves curves = read_curves(rows)
    cdef const double* all_residuals = get_doubles(residuals, curves.size)
    cdef double* out = get_writable_doubles(densities, curves.count)
    cdef vector[double] sides[2]
    cdef Curve curve
    cdef Py_ssize_t c, work = 0
    with nogil:
        fill_array(out, curves.count, 1)
        for c in range(curves.count):
            curve = get_curve(&curves, c)
            if curve.stats.status == OK:
                out[c] = estimate_density(&curve, all_residuals + curve.start, bandwidth, sides)
            check_interrupt(&work, curve.size)
