from lissom._kernels.records import Floats, QueryPoints, ShapeConstraints

def project_draws(
    points: QueryPoints,
    weights: Floats,
    limits: Floats,
    constraints: ShapeConstraints,
    draws: Floats,
) -> None:
    """Give each row of `draws` the shape of `constraints`, in place.

    Each curve's points are strictly ascending, and `limits` has its range of x as a row. Points
    beyond it do not affect the others. Clipping the result to the bounds preserves its shape within
    that range.
    """
