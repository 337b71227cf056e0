from lissom._kernels.lasso.matrix import KernelMatrix
from lissom._kernels.records import Floats, Indices

def round_up_to_lanes(count: int) -> int: ...
def sum_rows(
    x: KernelMatrix,
    family: object,
    y: Floats,
    offset: Floats,
    w: Floats,
    beta: Floats,
    active: Indices,
    linear: Floats,
    sums: Floats,
    start: int,
) -> None:
    """Sum `len(y)` rows of `x` from `start`. Matrices have a column for each fit, padded to lanes.

    `active` indexes the nonzero rows of `beta`, and `linear` is overwritten with `x @ beta`. `sums`
    accumulates X'(score), then a row of deviances, then one of the largest changes of `linear`.
    """
