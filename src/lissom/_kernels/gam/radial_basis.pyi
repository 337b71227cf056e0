from lissom._kernels.records import Floats

def write_radial_matrix(points: Floats, knots: Floats, power: int, out: Floats) -> None:
    """Write r**power, times log(r) if `power` is even, for each row of `points` and each knot.

    r is their Euclidean distance. `knots` has a row for each coordinate, and `power` is positive.
    """
