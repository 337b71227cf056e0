"""The Kalman smoother for one long curve at one lam, with a block of its rows in each lane.

A first sweep runs the forward filter in one lane and the backward filter in another, and keeps
their states between the blocks. Given those, the blocks are independent.
"""

from libc.math cimport NAN
from libcpp.vector cimport vector

from lissom._kernels.core.curves cimport Curve, Curves, check_interrupt, get_curve
from lissom._kernels.core.simd cimport (
    LANE_COUNT,
    Lanes,
    get_lane,
    mask_first_lanes,
    reduce_sum,
    set_lane,
    store,
    where,
)
from lissom._kernels.spline.curve_pack cimport MAX_PACKED_ROWS, CurvePack, choose_units, scale_rows
from lissom._kernels.spline.kalman cimport (
    COLUMN_COUNT,
    COLUMNS,
    FilterState,
    SmootherTotals,
    SmootherWorkspace,
    clamp_lam,
    get_rescaling_mask,
    make_diffuse_state,
    rescale_state,
    run_backward_filter,
    run_forward_filter,
)

cdef enum:
    BLOCK_ROWS = 128
    MIN_LONG_CURVE_ROWS = 1024
    FORWARD_LANE = 0
    BACKWARD_LANE = 1


cdef inline bint pop_long_curve(CurvePack* pack, const Curves* curves) noexcept nogil:
    """Take the next curve if it is long and would be packed alone. Its rows are not copied."""
    if LANE_COUNT == 1 or pack.period:
        return False
    cdef Py_ssize_t k, size = pack.queue.back().first
    if size <= MAX_PACKED_ROWS and (size < MIN_LONG_CURVE_ROWS or pack.queue.size() > 1):
        return False
    pack.count, pack.stride, pack.size = 1, 1, size
    for k in range(LANE_COUNT):
        pack.curve[k] = get_curve(curves, -pack.queue.back().second)
    pack.queue.pop_back()
    choose_units(pack)
    return True


cdef inline void copy_state(
    const FilterState* source, int source_lane, FilterState* target, int target_lane
) noexcept nogil:
    cdef size_t j
    for j in range(sizeof(FilterState) // sizeof(Lanes)):
        set_lane(<Lanes*>target + j, target_lane, get_lane((<Lanes*>source)[j], source_lane))


cdef inline void load_block(
    CurvePack* blocks, int k, const CurvePack* pack, Py_ssize_t block, int direction
) noexcept nogil:
    """Copy a block and the next row into lane k, for `scale_rows`. Direction -1 mirrors x."""
    cdef Curve curve = pack.curve[0]
    cdef double* x = &blocks.gap[k]
    cdef double* w = &blocks.w[k]
    cdef double* y = &blocks.y[k]
    cdef Py_ssize_t i, row = block * BLOCK_ROWS + (0 if direction > 0 else BLOCK_ROWS - 1)
    set_lane(&blocks.x_min, k, curve.stats.x_min if direction > 0 else -curve.stats.x_max)
    set_lane(&blocks.x_max, k, curve.stats.x_max if direction > 0 else -curve.stats.x_min)
    for i from 0 <= i <= BLOCK_ROWS * LANE_COUNT by LANE_COUNT:
        if row < curve.size:
            x[i], y[i] = direction * curve.x[row], curve.y[row]
            w[i] = 1 if curve.w == NULL else curve.w[row]
        else:  # an unused row. Its gap is 0, or else meets only a diffuse state.
            x[i] = y[i] = NAN
        row += direction


cdef inline void add_totals(
    SmootherTotals* totals, const SmootherTotals* lane_totals, Py_ssize_t lane_count
) noexcept nogil:
    cdef size_t j
    for j in range(sizeof(SmootherTotals) // sizeof(Lanes)):
        (<Lanes*>totals)[j] += reduce_sum(
            where(mask_first_lanes(lane_count), (<Lanes*>lane_totals)[j], 0)
        )


cdef inline int smooth_long_curve(
    const CurvePack* pack, Lanes lam, SmootherWorkspace* space, SmootherTotals* totals
) except -1 nogil:
    """As `run_smoother` for COLUMNS, but without the determinant."""
    lam = clamp_lam(lam)
    cdef Lanes inv_lam = 1 / lam
    cdef Py_ssize_t mask = get_rescaling_mask(lam), count = (pack.size - 1) // BLOCK_ROWS + 1
    cdef Py_ssize_t b, block, i, j, k, lane_count, start
    cdef FilterState p = make_diffuse_state(), q = p
    cdef SmootherTotals lane_totals
    cdef SmootherWorkspace block_space
    cdef vector[double] columns[<int>COLUMN_COUNT]
    cdef CurvePack blocks
    blocks.size, blocks.stride = BLOCK_ROWS + 1, LANE_COUNT
    blocks.x_min, blocks.x_max, blocks.y_centre = pack.x_min, pack.x_max, pack.y_centre
    blocks.x_unit, blocks.y_unit, blocks.w_unit = pack.x_unit, pack.y_unit, pack.w_unit
    blocks.gap.resize((blocks.size + 2) * LANE_COUNT)
    blocks.w = blocks.y = blocks.gap
    block_space.block.resize(BLOCK_ROWS)
    for j in range(<int>COLUMN_COUNT):
        columns[j].resize(BLOCK_ROWS * LANE_COUNT)
        block_space.columns[j] = columns[j].data() if space.columns[j] != NULL else NULL
    space.checkpoints.assign(count, p)
    for b in range(count - 1):
        load_block(&blocks, FORWARD_LANE, pack, b, 1)
        load_block(&blocks, BACKWARD_LANE, pack, count - 1 - b, -1)
        scale_rows(&blocks)
        run_forward_filter(&blocks, inv_lam, mask, 0, BLOCK_ROWS, &p, NULL)
        rescale_state(&p)
        space.checkpoints[b + 1] = p
        check_interrupt(&space.work, BLOCK_ROWS)
    totals[0] = SmootherTotals(0, 0, 0, 0, 0, NAN)
    for b from 0 <= b < count by LANE_COUNT:
        lane_count = min(count - b, <Py_ssize_t>LANE_COUNT)
        for k in range(LANE_COUNT):
            block = b + min(k, lane_count - 1)
            load_block(&blocks, k, pack, block, 1)
            copy_state(&space.checkpoints[block], FORWARD_LANE, &p, k)
            copy_state(&space.checkpoints[count - 1 - block], BACKWARD_LANE, &q, k)
        scale_rows(&blocks)
        store(&blocks.gap[(BLOCK_ROWS - 1) * LANE_COUNT], 0)  # q has crossed this gap already
        lane_totals = SmootherTotals(0, 0, 0, 0, 0, 0)
        run_forward_filter(&blocks, inv_lam, mask, 0, BLOCK_ROWS, &p, block_space.block.data())
        run_backward_filter(
            &blocks, inv_lam, mask, 0, BLOCK_ROWS, &q, &block_space, COLUMNS, &lane_totals
        )
        add_totals(totals, &lane_totals, lane_count)
        for j in range(<int>COLUMN_COUNT):
            for k in range(lane_count if space.columns[j] != NULL else 0):
                start = (b + k) * BLOCK_ROWS
                for i in range(min(pack.size - start, <Py_ssize_t>BLOCK_ROWS)):
                    space.columns[j][start + i] = columns[j][i * LANE_COUNT + k]
        check_interrupt(&space.work, 2 * BLOCK_ROWS)
    return 0
