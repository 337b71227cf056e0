from lissom._kernels.records import Floats

def place_knots(sorted_x: Floats, knots: Floats) -> int:
    """Return the number of distinct values, which move to the start of `sorted_x`.

    Write their evenly spaced quantiles, from the minimum to the maximum, to `knots`. If there are
    fewer distinct values than knots, write only that many. There must be at least two of each.
    """

def write_cubic_margin(knots: Floats, is_cyclic: bool, mapping: Floats, penalty: Floats) -> None:
    """Write a basis of the natural or cyclic cubic splines on k distinct, sorted `knots`.

    `mapping` has k + 2 rows of B-spline coefficients, and `k - is_cyclic` columns, whose values at
    the knots are orthonormal. The first is constant and, unless `is_cyclic`, the second is linear
    and increasing. Their second derivatives are orthogonal, with the squared norms `penalty`, in
    ascending order.
    """
