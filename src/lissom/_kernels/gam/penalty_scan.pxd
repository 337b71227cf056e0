"""REML or ML along the whole range of one penalty, at a cost linear in its rank for each rho.

Changing one rho is a low-rank update of H, which one eigendecomposition diagonalises (Demmler and
Reinsch 1975).
"""

from libc.math cimport INFINITY, exp, sqrt
from libcpp.vector cimport vector

from lissom._kernels.core.cholesky cimport dot
from lissom._kernels.core.simd cimport LANE_COUNT, Lanes, load, maximum, store
from lissom._kernels.core.simd_math cimport simd_exp, simd_log
from lissom._kernels.gam.arrow_matrix cimport ArrowInverse, solve_arrow
from lissom._kernels.gam.criterion cimport Expansion, Smoothing, Trial
from lissom._kernels.gam.linear_algebra cimport decompose_symmetric
from lissom._kernels.gam.penalties cimport Penalty

cdef enum:
    MAX_SCANNED_SIZE = 500  # dense coefficients; above this, scanning is too slow


cdef struct PenaltyScan:
    # These do not depend on y. R is the root of the penalty at the trial.
    Py_ssize_t index
    vector[double] root, fractions  # R, and its share of the total penalty
    vector[double] shrinkage, eigenvectors  # of R inv(H) R
    vector[double] determinant_shrinkage  # the same for the H of the log determinant
    # In the eigenvectors: R @ beta, and R @ inv(H) @ weight_gradient.
    vector[double] components, sensitivities
    # A descending grid of rho, and the change of the score at each point.
    Py_ssize_t count
    vector[double] values, changes


cdef inline bint can_scan_penalty(const Smoothing* smoothing, Py_ssize_t index) noexcept nogil:
    cdef const Penalty* penalty = &smoothing.penalties.items[index]
    cdef Py_ssize_t last_column = penalty.columns[penalty.columns.size() - 1]
    return penalty.is_free and last_column < smoothing.shape.dense_size


cdef inline int decompose_block(
    const Smoothing* smoothing, const ArrowInverse* inverse, PenaltyScan* scan,
    vector[double]* values,
) except -1 nogil:
    cdef const Py_ssize_t* columns = smoothing.penalties.items[scan.index].columns.const_data()
    cdef Py_ssize_t i, j, rank = scan.root.size()
    scan.eigenvectors.resize(rank * rank)
    values.resize(rank)
    for i in range(rank):
        for j in range(rank):
            scan.eigenvectors[i * rank + j] = scan.root[i] * scan.root[j] * inverse.entries[
                columns[i] * smoothing.shape.dense_size + columns[j]
            ]
    return decompose_symmetric(scan.eigenvectors.data(), rank, values.data())


cdef inline int diagonalise_penalty(
    const Smoothing* smoothing, const Trial* trial, Py_ssize_t index, PenaltyScan* scan
) except -1 nogil:
    """Needs only `invert_hessian`, so responses with the same X'WX can share the result."""
    cdef const Penalty* penalty = &smoothing.penalties.items[index]
    cdef double lam = exp(trial.rho[index])
    cdef size_t k
    scan.index = index
    scan.root = scan.fractions = penalty.values
    for k in range(penalty.values.size()):
        scan.root[k] = sqrt(lam * penalty.values[k])
        scan.fractions[k] *= lam / trial.diagonal[penalty.columns[k]]
    if smoothing.is_ml:
        decompose_block(smoothing, &trial.second_inverse, scan, &scan.determinant_shrinkage)
    decompose_block(smoothing, &trial.inverse, scan, &scan.shrinkage)
    if not smoothing.is_ml:
        scan.determinant_shrinkage = scan.shrinkage
    return 0


cdef inline int project_vector(
    Smoothing* smoothing, const PenaltyScan* scan, const double* x, vector[double]* out
) except -1 nogil:
    cdef const Py_ssize_t* columns = smoothing.penalties.items[scan.index].columns.data()
    cdef Py_ssize_t k, rank = scan.root.size()
    cdef double* scaled = smoothing.residual.data()
    out.resize(rank)
    for k in range(rank):
        scaled[k] = scan.root[k] * x[columns[k]]
    for k in range(rank):
        out[0][k] = dot(scan.eigenvectors.const_data() + k * rank, scaled, rank)
    return 0


cdef inline int project_trial(
    const Expansion* expansion, const Trial* trial, PenaltyScan* scan
) except -1 nogil:
    cdef Smoothing* smoothing = expansion.smoothing
    project_vector(smoothing, scan, trial.beta.const_data(), &scan.components)
    scan.sensitivities.assign(scan.root.size(), 0)
    if expansion.weight_gradient.size():
        smoothing.residual = expansion.weight_gradient
        solve_arrow(
            &smoothing.shape, &trial.inverse, smoothing.residual.data(), smoothing.step.data()
        )
        project_vector(smoothing, scan, smoothing.step.data(), &scan.sensitivities)
    return 0


cdef inline Lanes rescale_fraction(double fraction, Lanes ratio) noexcept nogil:
    return max(1 - fraction, 1e-15) + ratio * max(fraction, 1e-300)


cdef inline Lanes compute_score_change(
    const Expansion* expansion, const Trial* trial, const PenaltyScan* scan, Lanes rho
) noexcept nogil:
    cdef Lanes ratio = simd_exp(rho - trial.rho[scan.index])
    cdef Lanes misfit = 0, change = 0, numerator = 1, denominator = 1, update
    cdef size_t k, rank = scan.root.size()
    for k in range(rank):
        update = (ratio - 1) * scan.components[k] / rescale_fraction(scan.shrinkage[k], ratio)
        misfit += update * scan.components[k]
        change -= update * scan.sensitivities[k]
        numerator *= rescale_fraction(scan.determinant_shrinkage[k], ratio)
        denominator *= rescale_fraction(scan.fractions[k], ratio)
        if k % 6 == 5 or k == rank - 1:  # before the products can overflow
            change += simd_log(numerator / denominator)
            numerator = denominator = 1
    if expansion.scale_df >= 0:
        misfit *= 1 / (trial.penalised_deviance + expansion.deviance_floor)
        misfit = expansion.scale_df * simd_log(maximum(1 + misfit, 1e-15))
    return change + misfit


cdef inline int scan_grid(
    const Expansion* expansion, const Trial* trial, PenaltyScan* scan, double first, double step,
    Py_ssize_t count,
) except -1 nogil:
    """Evaluate `count` values of rho, which descend from `first`, after `project_trial`."""
    cdef Py_ssize_t i
    scan.count = count
    scan.values.resize(count + LANE_COUNT)
    scan.changes.resize(count + LANE_COUNT)
    for i in range(count + LANE_COUNT):
        scan.values[i] = first - i * step
    for i from 0 <= i < count by LANE_COUNT:
        store(&scan.changes[i], compute_score_change(expansion, trial, scan, load(&scan.values[i])))
    return 0


cdef inline int scan_range(
    const Expansion* expansion, const Trial* trial, PenaltyScan* scan, double upper_margin
) except -1 nogil:
    cdef const Penalty* penalty = &expansion.smoothing.penalties.items[scan.index]
    cdef double first = penalty.upper - upper_margin, width = first - (penalty.lower + 9)
    project_trial(expansion, trial, scan)
    return scan_grid(
        expansion, trial, scan, first, 0.5, 1 + <Py_ssize_t>(2 * width) if 0 < width < 2000 else 1
    )


cdef inline Py_ssize_t find_lowest_change(const PenaltyScan* scan) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(scan.count):
        if scan.changes[i] < scan.changes[best]:
            best = i
    return best


cdef inline double minimise_along_penalty(
    const Expansion* expansion, const Trial* trial, PenaltyScan* scan
) except? -1 nogil:
    """Return the global minimiser: by a coarse grid, then finer grids, and then a parabola."""
    cdef double step = 0.5, before, at, after
    scan_range(expansion, trial, scan, 4)
    cdef Py_ssize_t best = find_lowest_change(scan)
    for _ in range(3):
        if not 0 < best < scan.count - 1:
            return scan.values[best]
        scan_grid(expansion, trial, scan, scan.values[best] + step, 2 * step / 7, 8)
        best, step = find_lowest_change(scan), 2 * step / 7
    if not 0 < best < scan.count - 1:
        return scan.values[best]
    before, at, after = scan.changes[best - 1], scan.changes[best], scan.changes[best + 1]
    return scan.values[best] + step * (after - before) / (2 * ((before - at) + (after - at)))


cdef inline void exclude_basin(PenaltyScan* scan, double rho, double min_gain) noexcept nogil:
    """Exclude the points from `rho` up to the first local maximum in each direction."""
    cdef Py_ssize_t i, direction, split = 0
    cdef double peak
    while split < scan.count and scan.values[split] > rho:
        split += 1
    for direction in range(-1, 2, 2):
        i, peak = split - (direction < 0), -INFINITY
        while 0 <= i < scan.count:
            peak = max(peak, scan.changes[i])
            if scan.changes[i] > peak - min_gain:
                scan.changes[i] = INFINITY
            i += direction
